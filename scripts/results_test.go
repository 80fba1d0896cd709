//go:build e2e && unix

package scripts_test

import (
	"strings"
	"testing"
)

// makeBench returns a command that stores a small run in outputDirectory, or in results/local if that is empty.
func makeBench(outputDirectory, flags string) string {
	return `make -s bench OUT="` + outputDirectory + `" ARGS="` + smallScenario + `--count 4 --pools channel,stealing ` + flags + `"`
}

func TestHistoryAndStatReadStoredRuns(t *testing.T) {
	t.Parallel()
	clone := newClone(t)
	assertContains(t, runShell(t, clone, "make -s stat", 2), "no run")

	runShell(t, clone, makeBench("../run one", "")+"; scripts/history.sh '../run one'; git commit -qm third --allow-empty")
	assertContains(t, runShell(t, clone, makeBench("", "")+"; scripts/history.sh results/local/2*"), "against channel")
	assertCount(t, runShell(t, clone, "git -C ../origin show poolbench-data:history.jsonl"), "\n", 2)
	assertEqual(t, "git status", runShell(t, clone, "git status --short"), "")

	for _, command := range []string{"make -s stat", "make -s stat OLD='../run one' NEW=$(echo results/local/2*)"} {
		output := runShell(t, clone, command)
		assertContains(t, output, "vs base")
		assertCount(t, output, " sec/op", 2) // one table, with two columns
		if count := strings.Count(output, "goos:"); count > 1 {
			t.Errorf("%s: got %d configuration headers, expected at most 1\n%s", command, count, output)
		}
	}
}

func TestMergeWritesEveryShardToTheStepSummary(t *testing.T) {
	t.Parallel()
	clone := newClone(t)
	for _, shard := range []string{"1", "2"} {
		runShell(t, clone, makeBench("../shards/"+shard, "--queue 1,2 --shard "+shard+"/2"))
	}
	runShell(t, clone, "GITHUB_STEP_SUMMARY=../summary scripts/merge.sh ../shards ../merged")
	assertContains(t, runShell(t, clone, "cat ../summary"), "queue 1,", "queue 2,")
}
