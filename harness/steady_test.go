//go:build e2e

package harness_test

import (
	"strings"
	"testing"
)

func TestSamplesAreWarmAndSizedByTimeUnlessTasksIsGiven(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	const run = "run --workload sleep:1ms --workers 100 --pools channel,inline --count 2" + sampleTimeoutFlag
	assertContains(t, runPoolbench(t, directory, 0, run+"--duration 20ms --out warm"), "20 ms samples")
	for _, s := range readSamples(t, 4, directory, "warm") {
		assertEqual(t, "start of "+s.Pool, s.Start, "warm")
		assertEqual(t, "tasks done by "+s.Pool, s.Done, s.Tasks)
		// inline completes at most one task in a millisecond, and channel gives each worker whole tasks.
		assertEqual(t, "whether "+s.Pool+" got 100 tasks or more", s.Tasks >= 100, s.Pool == "channel")
	}
	assertEqual(t, "samples of channel in one scenario", strings.Count(readFile(t, directory, "warm", "bench.txt"), "/submitters=1/start=warm/duration=20ms/pool=channel"), 2)
	runPoolbench(t, directory, 0, run+"--duration 20ms --count 3 --resume --out warm")
	readSamples(t, 6, directory, "warm")

	assertContains(t, runPoolbench(t, directory, 0, run+"--tasks 7 --out cold"), "7 tasks", "cold start")
	for _, s := range readSamples(t, 4, directory, "cold") {
		assertEqual(t, "tasks done", s.Done, 7)
		assertEqual(t, "start", s.Start, "")
	}
	assertContains(t, runPoolbench(t, directory, 2, "compare cold warm"), "warm samples cannot be compared with cold ones")
}

func TestAWarmSampleCountsOnlyItsMeasuredTasks(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	runPoolbench(t, directory, 0, "run --workload noop --tasks 10000 --start warm --pools inline --count 1 --out o"+sampleTimeoutFlag)
	s := readSamples(t, 1, directory, "o")[0]
	if s.Done != 10_000 || s.Allocs < 10_000 || s.Allocs > 10_500 {
		t.Errorf("got %d tasks and %d allocations, expected 10,000 of each", s.Done, s.Allocs)
	}
}

func TestABlockingOverloadHasNoGoodputInSteadyState(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	const overload = "run --workload sleep:10ms --workers 2 --queue 1 --rate 600 --deadline 20ms --on-full block --duration 100ms --pools channel --count 1 --out o"
	runPoolbench(t, directory, 0, overload+sampleTimeoutFlag)
	s := readSamples(t, 1, directory, "o")[0]
	assertEqual(t, "tasks in the warm-up", s.Warmup, 120)
	assertEqual(t, "tasks on time", s.OnTime, 0)
}

func TestAPoolThatExceedsItsWorkerLimitIsNotRanked(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	output := runPoolbench(t, directory, 0, "run --workload noop --tasks 100 --workers 3 --pools double-workers,channel,unbounded,read-queue --count 2 --out o"+sampleTimeoutFlag)
	assertContains(t, output, "double-workers: over-limit", "ran at once on 3 workers")
	assertEqual(t, "results of double-workers in bench.txt", strings.Count(readFile(t, directory, "o", "bench.txt"), "double-workers"), 0)
	results := getResultsByPool(t, directory, "o")
	assertEqual(t, "standing of double-workers", results["double-workers"].Standing, "")
	for _, pool := range []string{"channel", "unbounded", "read-queue"} {
		assertEqual(t, "whether "+pool+" has a ratio", results[pool].Ratio != nil, true)
	}
}

func TestALoopAccountsForEveryIndexAndNamesItsCall(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	output := runPoolbench(t, directory, 1, "run --workload ramp:10ns --feed loop --tasks 1001 --workers 2 --pools inline,channel,stealing,skip-index --count 1 --out o"+sampleTimeoutFlag)
	assertContains(t, output, "as a loop", "For", "Submit for each index", "a range for each worker", "skip-index: wrong")
	for _, s := range readSamples(t, 5, directory, "o") {
		assertEqual(t, "whether "+s.Pool+" ran every index", s.Done == 1001, s.Pool != "skip-index")
	}
}

func TestStreamFeedAccountsForEachValue(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	output := runPoolbench(t, directory, 1, "run --workload noop --feed stream --tasks 1001 --workers 2 --pools pond,channel,stealing,rill,skip-index --count 1 --out o"+sampleTimeoutFlag)
	assertContains(t, output, "as a stream", "ForSeq", "Submit for each value", "a channel of values", "skip-index: wrong")
	for _, s := range readSamples(t, 5, directory, "o") {
		assertEqual(t, "whether "+s.Pool+" failed", s.Status != "ok", s.Pool == "skip-index")
	}
}

func TestTaskThatReturnsAnErrorFailsItsSample(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	const flags = " --pools channel --count 1" + sampleTimeoutFlag
	runPoolbench(t, directory, 0, "run --workload query --tasks 50 --out passes"+flags)
	output := runPoolbench(t, directory, 1, "run --workload query,cpu:1us+query --feed submit,stream --tasks 51 --out fails"+flags)
	assertContains(t, output, "channel: task-failed in 1 of 1 sample; no such table.")
	for _, s := range readSamples(t, 4, directory, "fails") {
		assertEqual(t, "the failure", s.Status+": "+s.Detail, "task-failed: no such table")
	}
}

func TestIncompatibleSamplingOptionsAreRejected(t *testing.T) {
	t.Parallel()
	for arguments, expected := range map[string]string{
		"--workload noop --feed loop --rate 5":       "feed loop needs",
		"--workload fib:5 --feed loop":               "feed loop needs",
		"--workload noop --feed lop":                 `did you mean "loop"`,
		"--workload noop --tasks 5 --duration 1s":    "give only one",
		"--workload noop --precision 5% --count 3":   "count must not be set",
		"--workload noop --precision 0.05":           "0.05% or 5%",
		"--workload noop --start cold --duration 1s": "duration needs a warm-up",
		"--workload noop --precision 0":              "greater than 0%",
	} {
		assertContains(t, runPoolbench(t, t.TempDir(), 2, "run "+arguments), expected)
	}
}

func TestLazySetUpDoesNotEndTheWarmUp(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	runPoolbench(t, directory, 0, "run --workload lazy-setup --workers 2 --pools channel --count 1 --out o"+sampleTimeoutFlag)
	assertAtLeast(t, "tasks", readSamples(t, 1, directory, "o")[0].Tasks, 9) // a count from the first task alone is 8 at most
}
