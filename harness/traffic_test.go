//go:build e2e

package harness_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// writeRequestLog writes requests that are 1 µs apart and take 100 µs.
func writeRequestLog(t *testing.T, path string, requestCount int) {
	t.Helper()
	var log strings.Builder
	log.WriteString("offset_us,url,took_us\nrestarting\n")
	for i := range requestCount {
		fmt.Fprintf(&log, "%d,/secret,100\n", i)
	}
	writeFile(t, path, log.String())
}

const columnFlags = " --time-column offset_us --duration-column took_us "

func TestSuiteReplaysATraceAndStoresNoneOfItsText(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	writeRequestLog(t, filepath.Join(directory, "suites", "a,b.csv"), 50)
	suite := "trace = 'a,b.csv'\ntime-column = 'offset_us'\nduration-column = 'took_us'\nload = [0.5, 1]\nworkload = 'sleep:1ms'\nqueue = 'none'"
	writeFile(t, filepath.Join(directory, "suites", "s.toml"), suite)
	output := runPoolbench(t, directory, 0, "run suites/s.toml --pools ants,conc --on-full reject --deadline 1m --count 1 --out o"+sampleTimeoutFlag)
	assertContains(t, output, "50 tasks", "no queue", "load 0.5x, reject when full, deadline 1 min", "goodput", "rejected p99 wait p99 total",
		"ants (queue: none; WithNonblocking)", "conc: unsupported", "include any queueing")
	for _, s := range readSamples(t, 4, directory, "o") {
		if s.Pool != "ants" {
			continue
		}
		assertEqual(t, "trace.requests", s.Trace.Requests, 50)
		assertEqual(t, "rejected + on_time", s.Rejected+s.OnTime, 50)
		assertEqual(t, "done, with every task on time", s.Done, s.OnTime)
		assertAtLeast(t, "response_p99_ns", s.ResponseP99, time.Millisecond+100*time.Microsecond) // the workload and the logged duration
	}
	assertContains(t, readFile(t, directory, "o", "samples.jsonl"), `"rejected":`, `"on_time":`)
	assertContains(t, readFile(t, directory, "o", "bench.txt"), "/queue=none/load=0.5/on-full=reject/deadline=1m0s/trace=", "on-time-tasks/s")
	assertContains(t, readFile(t, directory, "o", "report.html"), "By load")
	for _, path := range globFiles(t, directory, "o", "*") {
		for _, logText := range []string{"secret", "restarting"} {
			assertEqual(t, fmt.Sprintf("occurrences of %q in %s", logText, path), strings.Count(readFile(t, path), logText), 0)
		}
	}
}

func TestInvalidTrafficIsRejected(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	writeRequestLog(t, filepath.Join(directory, "log"), 5)
	for arguments, expectedError := range map[string]string{
		"--trace log" + columnFlags + "--rate 5":         "its own arrivals",
		"--trace log" + columnFlags + "--workload fib:5": "tree",
		"--trace nowhere":                                        "nowhere",
		"--workload noop --time-column at":                       "need a trace",
		"--workload noop --on-full reject":                       "on-full needs a rate or a trace",
		"--workload noop --rate 5 --on-full drop":                "block, reject",
		"--workload noop --rate 5 --load NaN":                    "not a factor",
		"--workload noop --queue 0":                              "write none",
		"--workload noop --rate 5 --arrivals poisson --tasks 1G": "at most 20,000,000",
	} {
		assertContains(t, runPoolbench(t, directory, 2, "run "+arguments), expectedError)
	}
}

func TestPoolMemoryExcludesPrecomputedArrivals(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector's shadow memory changes the resident size")
	}
	t.Parallel()
	directory := t.TempDir()
	// Poisson arrivals are precomputed, in 32 MB here. Even ones are not.
	runPoolbench(t, directory, 0, "run --workload noop --rate 1G --tasks 2M --arrivals even,poisson --pools inline --count 1 --out o"+sampleTimeoutFlag)
	samples := sortByCase(readSamples(t, 2, directory, "o"))
	even, poisson := samples[0], samples[1]
	assertAtMost(t, "peak_memory_bytes with poisson arrivals", poisson.PeakMemory, even.PeakMemory+8<<20)
	assertAtMost(t, "peak_rss_bytes with poisson arrivals", poisson.PeakRSS, even.PeakRSS+16<<20)
}
