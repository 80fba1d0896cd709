//go:build e2e

package harness_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// sampleTimeoutFlag replaces the default timeout of a sample, which a slow machine could reach.
const sampleTimeoutFlag = " --timeout 2m "

func TestFaultyPoolsGetAStatusAndNoResult(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	expectedStatuses := map[string]string{
		"drop-task": "wrong", "repeat-task": "wrong", "drop-and-repeat": "wrong",
		"panic-in-submit": "crashed", "exit-in-submit": "crashed", "block-forever": "deadlock",
		"channel": "ok", specialName: "ok",
	}
	pools := "drop-task,repeat-task,drop-and-repeat,panic-in-submit,exit-in-submit,block-forever,channel," + specialName
	output := runPoolbench(t, directory, 1, "run --workload noop --tasks 1000 --procs 2 --count 1 --out o"+sampleTimeoutFlag+"--pools", pools)
	assertContains(t, output, "panic: on purpose", "999 had run", "ran twice", "It had done 2 tasks")
	for _, s := range readSamples(t, len(expectedStatuses), directory, "o") {
		assertEqual(t, fmt.Sprintf("status of %s (detail %q)", s.Pool, s.Detail), s.Status, expectedStatuses[s.Pool])
	}
	benchText := readFile(t, directory, "o", "bench.txt")
	assertContains(t, benchText, "pool=channel-", "pool=%3D1+1%20<b>|x*y%2Fz-2-")
	assertEqual(t, "results in bench.txt", strings.Count(benchText, "Benchmark"), 2)

	assertContains(t, runPoolbench(t, directory, 0, "run --workload fib:5 --pools channel --count 1"+sampleTimeoutFlag), "channel: unsupported")
	assertContains(t, runPoolbench(t, directory, 1, "run --workload setup-error --pools channel --count 1"+sampleTimeoutFlag), "no database")
}

func TestSamplesRecordMemoryAndAllocations(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector's shadow memory changes the resident size")
	}
	t.Parallel()
	const taskCount, rssTolerance = 1000, 12 << 20
	directory := t.TempDir()
	// With three rounds, a sample of inline always follows one of touch-memory.
	runPoolbench(t, directory, 0, "run --workload noop --tasks 1000 --procs 2 --count 3 --out o --pools inline,touch-memory"+sampleTimeoutFlag)
	samples := sortByCase(readSamples(t, 6, directory, "o"))
	baselineRSS := samples[0].PeakRSS
	for _, s := range samples {
		var expectedBytes int64
		if s.Pool == "touch-memory" {
			expectedBytes = touchedBytes
		}
		assertInRange(t, s.Pool+": peak_rss_bytes above the baseline", s.PeakRSS-baselineRSS, expectedBytes-rssTolerance, expectedBytes+rssTolerance)
		assertAtLeast(t, s.Pool+": peak_heap_bytes", s.PeakHeap, expectedBytes)
		assertAtLeast(t, s.Pool+": alloc_bytes", s.AllocBytes, expectedBytes)
		assertInRange(t, s.Pool+": allocs", s.Allocs, taskCount, taskCount*11/10)
		assertAtLeast(t, s.Pool+": peak_goroutines", s.PeakGoroutines, 1)
		assertEqual(t, s.Pool+": done", s.Done, taskCount)
		assertEqual(t, s.Pool+": done at the end of the timeline", s.getLastPoint().Done, taskCount)
	}
}

// Every bound is a CPU time that the same processes used, so none depends on the machine's speed.
func TestSampleCPUTimeExcludesSetupAndOtherSamples(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	run := newCommand(t, directory, "run --workload setup-spin --tasks 9 --count 2 --out o --pools spin-cpu,inline"+sampleTimeoutFlag)
	requireNoError(t, run.Start())
	run.waitForStatus(t, 0)
	var totalProcessCPU time.Duration
	for _, s := range readSamples(t, 4, directory, "o") {
		var poolCPU time.Duration
		if s.Pool == "spin-cpu" {
			poolCPU = spinDuration
		}
		processCPU := s.getLastPoint().CPU
		assertInRange(t, s.Pool+": CPU time", s.UserCPU+s.SystemCPU, poolCPU, processCPU-spinDuration)
		totalProcessCPU += processCPU
	}
	if runtime.GOOS != "windows" { // where the times of a process exclude its children
		assertAtMost(t, "CPU time of all sample processes", totalProcessCPU, run.ProcessState.UserTime()+run.ProcessState.SystemTime())
	}
}

// The pool exceed-memory passes the limit by the process's initial size and then
// sleeps, so a limit that is enforced too high or only at exit gives a timeout.
func TestMemoryLimitStopsASampleAndTheRunContinues(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	runPoolbench(t, directory, 0, "run --workload noop --tasks 9 --count 1 --pools exceed-memory,inline --out o"+sampleTimeoutFlag,
		fmt.Sprintf("--max-memory=%dMiB", memoryLimitBytes>>20))
	samples := sortByCase(readSamples(t, 2, directory, "o"))
	assertEqual(t, "status of exceed-memory", samples[0].Status, "memory-limit")
	assertAtLeast(t, "peak_rss_bytes of exceed-memory", samples[0].PeakRSS, memoryLimitBytes)
	assertEqual(t, "status of inline", samples[1].Status, "ok")
}

func TestTimeoutStopsASampleAndEstimatesItsDuration(t *testing.T) {
	t.Parallel()
	// The estimate needs a finished task, for which a slow machine needs a longer timeout.
	var output string
	for _, timeout := range []string{"2s", "8s", "32s"} {
		output = runPoolbench(t, t.TempDir(), 0, "run --workload sleep:50ms --tasks 1e9 --workers 10 --count 1 --pools sleep-forever,channel --timeout "+timeout)
		// A sleeping goroutine can wake, so sleep-forever is not deadlocked.
		assertContains(t, output, "sleep-forever: timeout", "channel: timeout")
		if strings.Contains(output, "tasks/s") {
			break
		}
	}
	assertContains(t, output, "tasks/s it would finish in about")
}

func TestSleepingGoroutineAmongBlockedSubmittersIsNotADeadlock(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a timeout of 4 s")
	}
	t.Parallel()
	arguments := fmt.Sprintf("run --workload noop --tasks %d --submitters %[1]d --pools block-submitters --count 1 --timeout 4s", blockedSubmitterCount)
	assertContains(t, runPoolbench(t, t.TempDir(), 0, arguments), "block-submitters: timeout")
}

func TestInvalidInputIsRejectedBeforeAnythingRuns(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	suitePath := filepath.Join(directory, "typo.toml")
	writeFile(t, suitePath, "[[scenario]]\nworkload = 'noop'\nwokers = 2\n")
	for arguments, expectedError := range map[string]string{
		"run --pools stealng":                  `did you mean "stealing"`,
		"run quik":                             `did you mean "quick"`,
		"run typo.toml":                        `did you mean "workers"`,
		"run missing.toml":                     "missing.toml",
		"run --worker 2":                       `did you mean "--workers"`,
		"run --workload cpu:5parsecs":          "not a duration",
		"run --tasks 0":                        "greater than zero",
		"run --workers -1":                     "greater than zero",
		"run --queue 1.5":                      "whole",
		"run --tasks 1e99":                     "too large",
		"run --tasks 1,000,000":                "separator",
		"run --max-memory 5":                   "too small",
		"run --timeout 5":                      "not a duration",
		"run --count 1e6":                      "limit is 1,000,000",
		"run --shard 3/2":                      "I/N",
		"run --profile cpus":                   `did you mean "cpu"`,
		"run --burst 5":                        "needs a rate",
		"run --resume":                         "no run",
		"check --pools antz":                   `did you mean "ants"`,
		"explain --fib 99":                     "too large",
		"advise --workload noop --max-p99 1ms": "needs a --rate",
		"compare a b --threshold 0.05":         "0.05% or 5%",
		"report nowhere":                       "holds no run",
		"history":                              "no history",
	} {
		assertContains(t, runPoolbench(t, directory, 2, arguments), expectedError)
	}
	assertEqual(t, "files in the working directory", strings.Join(globFiles(t, directory, "*"), ", "), suitePath)
}

func TestOutputFitsTheWidthAndRoundsAreShuffled(t *testing.T) {
	t.Parallel()
	const maxWidth, roundCount, poolCount = 100, 6, 4
	directory := t.TempDir()
	output := runPoolbench(t, directory, 0, "run --workload noop --tasks 20 --count 6 --pools inline,unbounded,scheduler-polling,tunny --out o"+sampleTimeoutFlag) +
		runPoolbench(t, directory, 0, "run --workload cpu:1us --tasks 20 --rate 2000 --count 6 --pools unbounded,scheduler-polling"+sampleTimeoutFlag) +
		runPoolbench(t, directory, 0, "list")
	assertContains(t, output, "time/task", "p99.9", "no worker limit", "via callers")
	for line := range strings.SplitSeq(output, "\n") {
		assertAtMost(t, fmt.Sprintf("width of %q", line), utf8.RuneCountInString(line), maxWidth)
	}
	poolOrders := make([]string, roundCount)
	for _, s := range readSamples(t, roundCount*poolCount, directory, "o") {
		poolOrders[s.Round-1] += s.Pool + " "
	}
	if distinct := slices.Compact(poolOrders); len(distinct) == 1 {
		t.Errorf("got the pool order %q in every round, expected at least two orders", distinct[0])
	}
}

func TestShardsMergeIntoOneRun(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	for _, shard := range []string{"1", "2"} {
		runPoolbench(t, directory, 0, "run --workload noop --tasks 10,20,30 --count 1 --pools inline,channel --shard "+shard+"/2 --out shards/"+shard+sampleTimeoutFlag)
	}
	assertContains(t, runPoolbench(t, directory, 2, "report shards/1 --out merged"), "2/2 is missing")
	assertContains(t, runPoolbench(t, directory, 2, "report shards shards/2 --out merged"), "2/2 is given twice")
	runPoolbench(t, directory, 0, "report shards --out merged")
	readSamples(t, 4, directory, "shards", "1")
	readSamples(t, 6, directory, "merged")
	assertEqual(t, "merged run.json", readHeader(t, directory, "merged"), runHeader{RoundCount: 1, CaseCount: 6})
}

func TestShardsWithABudgetMergeIntoOneRun(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	for _, shard := range []string{"1", "2"} {
		runPoolbench(t, directory, 0, "run --workload fib:5,fib:6 --budget 200ms --pools inline,stealing,conc --shard "+shard+"/2 --out shards/"+shard+sampleTimeoutFlag)
	}
	runPoolbench(t, directory, 0, "report shards --out merged")
	results := getResultsByPool(t, directory, "merged")
	assertEqual(t, "pools", len(results), 4)
	assertEqual(t, "stealing is ranked", results["stealing"].Standing != "", true)
	assertAtLeast(t, "samples of recursion", results["recursion"].SampleCount, 1)
	assertEqual(t, "samples of conc, which is unsupported", results["conc"].SampleCount, 1)
	if ratio := results["conc"].Ratio; ratio != nil {
		t.Errorf("ratio of conc: got %v, expected null", *ratio)
	}
}

func TestProfiledSampleIsNotStored(t *testing.T) {
	t.Parallel()
	const gzipMagic, traceMagic = "\x1f\x8b", "go 1."
	directory := t.TempDir()
	runPoolbench(t, directory, 0, "run --workload lock:1us --tasks 500 --count 1 --pools channel --out o --profile cpu,heap,mutex,block,trace"+sampleTimeoutFlag)
	paths := globFiles(t, directory, "o", "profiles", "*", "*")
	assertEqual(t, "profile files", len(paths), 5)
	for _, path := range paths {
		if content := readFile(t, path); !strings.HasPrefix(content, gzipMagic) && !strings.HasPrefix(content, traceMagic) {
			t.Errorf("%s starts with %.8q, expected %q or %q", path, content, gzipMagic, traceMagic)
		}
	}
	readSamples(t, 1, directory, "o")
}

func TestPoolMemoryExcludesSetup(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector's shadow memory changes the resident size")
	}
	t.Parallel()
	directory := t.TempDir()
	runPoolbench(t, directory, 0, "run --workload setup-garbage --tasks 1000 --procs 2 --count 5 --out o --pools inline,reserve-memory"+sampleTimeoutFlag)
	results := getResultsByPool(t, directory, "o")
	baseline := results["inline"].MemoryBytes
	assertAtMost(t, "memory_bytes of inline", baseline, 1<<20)
	assertInRange(t, "memory_bytes of reserve-memory above inline", results["reserve-memory"].MemoryBytes-baseline, reservedBytes*9/10, reservedBytes*11/10)
	assertContains(t, readFile(t, directory, "o", "bench.txt"), "peak-memory-bytes", "peak-RSS-bytes")
}

func TestReportIncludesCheckFindings(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many processes")
	}
	t.Parallel()
	directory := t.TempDir()
	assertContains(t, runPoolbench(t, directory, 0, "check --pools channel --json --out o"), `"pool": "channel", "probe": "panic", "outcome": "crashes", "hazard": true`)
	runPoolbench(t, directory, 0, "run --workload custom --tasks 5 --count 1 --pools channel --out o"+sampleTimeoutFlag)
	assertContains(t, readFile(t, directory, "o", "report.md"), "## Behaviour", "crashes !")
}

func TestCheckReportsPondWithAndWithoutItsOption(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many processes")
	}
	t.Parallel()
	assertContains(t, runPoolbench(t, t.TempDir(), 0, "check --pools pond,ants --json"),
		`"pool": "pond", "probe": "backpressure", "outcome": "grows"`,
		`"pool": "pond WithQueueSize, WithoutPanicRecovery", "probe": "backpressure", "outcome": "blocks"`,
		`"pool": "pond", "probe": "panic", "outcome": "vanishes", "hazard": true`,
		`"pool": "ants", "probe": "panic", "outcome": "recovered"`)
}

func TestAdviseAcceptsACustomWorkload(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many processes")
	}
	t.Parallel()
	directory := t.TempDir()
	// The backlog growth that advise tolerates rises with the headroom, so a loaded machine also meets this goal.
	assertContains(t, runPoolbench(t, directory, 0, "advise --workload custom --rate 50 --headroom 1000% --max-p99 1h --pools channel,drop-task --budget 2s --json"),
		`{ "pool": "channel", "workers":`, `"queue":`, `"utilisation":`, `"headroom":`, `"runners_up":`, `"probe": "panic"`, "package main")
	assertContains(t, runPoolbench(t, directory, 1, "advise --workload cpu:1ms --rate 1e7"), "Nothing meets the goal", "cores")
}
