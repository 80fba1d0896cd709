//go:build e2e

package harness_test

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// The types in this file repeat the JSON keys of the stored format on purpose:
// they are independent of the program's types, so renaming a key fails a test.

// A runHeader is the file run.json.
type runHeader struct {
	RoundCount int `json:"rounds"`
	CaseCount  int `json:"cases"`
}

// A sample is a line of samples.jsonl.
type sample struct {
	Pool      string `json:"pool"`
	CaseIndex int    `json:"order"`
	Tasks     int64  `json:"tasks"`
	Start     string `json:"start"`
	Warmup    int64  `json:"warmup"`
	Round     int    `json:"round"`
	Status    string `json:"status"`
	Detail    string `json:"detail"`
	Done      int64  `json:"done"`

	UserCPU        time.Duration `json:"user_cpu_ns"`
	SystemCPU      time.Duration `json:"system_cpu_ns"`
	PeakMemory     int64         `json:"peak_memory_bytes"`
	PeakRSS        int64         `json:"peak_rss_bytes"`
	PeakHeap       int64         `json:"peak_heap_bytes"`
	PeakGoroutines int64         `json:"peak_goroutines"`
	Allocs         int64         `json:"allocs"`
	AllocBytes     int64         `json:"alloc_bytes"`

	Rejected    int64         `json:"rejected"`
	OnTime      int64         `json:"on_time"`
	ResponseP99 time.Duration `json:"response_p99_ns"`

	Trace struct {
		Requests int `json:"requests"`
	} `json:"trace"`
	Timeline []timelinePoint `json:"timeline"`
}

// A timelinePoint holds the totals of a sample's process since it started.
type timelinePoint struct {
	CPU  time.Duration `json:"cpu_ns"`
	Done int64         `json:"done"`
}

func (s sample) getLastPoint() timelinePoint { return s.Timeline[len(s.Timeline)-1] }

// A result is an element of the array that report --json prints.
type result struct {
	Pool        string   `json:"pool"`
	SampleCount int      `json:"samples"`
	MemoryBytes int64    `json:"memory_bytes"`
	Standing    string   `json:"standing"`
	Ratio       *float64 `json:"ratio"`
}

// getResultsByPool returns each pool's first result, which is for the machine's main state.
func getResultsByPool(t *testing.T, directory, runDirectory string) map[string]result {
	t.Helper()
	var results []result
	requireNoError(t, json.Unmarshal([]byte(runPoolbench(t, directory, 0, "report --json", runDirectory)), &results))
	resultsByPool := map[string]result{}
	for _, r := range slices.Backward(results) {
		resultsByPool[r.Pool] = r
	}
	return resultsByPool
}

func readHeader(t *testing.T, runDirectory ...string) (header runHeader) {
	t.Helper()
	requireNoError(t, json.Unmarshal([]byte(readFile(t, filepath.Join(runDirectory...), "run.json")), &header))
	return header
}

// readSamples checks that a run has expectedCount samples, and returns them in the
// order in which they were taken.
func readSamples(t *testing.T, expectedCount int, runDirectory ...string) (samples []sample) {
	t.Helper()
	for line := range strings.Lines(readFile(t, filepath.Join(runDirectory...), "samples.jsonl")) {
		var decoded sample
		requireNoError(t, json.Unmarshal([]byte(line), &decoded))
		samples = append(samples, decoded)
	}
	if len(samples) != expectedCount {
		t.Fatalf("got %d samples, expected %d: %+v", len(samples), expectedCount, samples)
	}
	return samples
}

// sortByCase sorts samples in the order in which the command listed their cases.
func sortByCase(samples []sample) []sample {
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(a.CaseIndex, b.CaseIndex) })
	return samples
}
