package bench_test

import (
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/testwait"
)

const sampleCount = 200_000

func isWithin3Percent(actual, expected time.Duration) bool {
	return math.Abs(float64(actual)/float64(expected)-1) < 0.03
}

func TestDurationDistributionsMatchTheirSpec(t *testing.T) {
	const ms = time.Millisecond
	for spec, expected := range map[string]struct{ median, p99 time.Duration }{
		"sleep:5ms":                 {5 * ms, 5 * ms},
		"sleep:2ms-20ms":            {11 * ms, 19820 * time.Microsecond},
		"CPU:2ms - 20ms":            {11 * ms, 19820 * time.Microsecond},
		"sleep:5ms@p99=200ms":       {5 * ms, 200 * ms},
		"backend:10x5ms@P99=50ms":   {5 * ms, 50 * ms},
		"sleep:1ms-9ms+cpu:1ms-9ms": {10 * ms, 16870 * time.Microsecond}, // the sum of independent draws
	} {
		work := parseWork(t, spec)
		durations := make([]time.Duration, sampleCount)
		var total time.Duration
		for id := range durations {
			for _, step := range work.Steps {
				durations[id] += step.Duration(uint64(id))
			}
			total += durations[id]
		}
		slices.Sort(durations)
		median, p99, mean := durations[sampleCount/2], durations[sampleCount*99/100], total/sampleCount
		if !isWithin3Percent(median, expected.median) || !isWithin3Percent(p99, expected.p99) {
			t.Errorf("%s: median = %v and p99 = %v, expected %v and %v", spec, median, p99, expected.median, expected.p99)
		}
		if !isWithin3Percent(mean, work.CPU+work.Wait) {
			t.Errorf("%s: mean = %v, expected %v", spec, mean, work.CPU+work.Wait)
		}
		if longest := slices.Max(durations); longest > work.Longest {
			t.Errorf("%s: longest = %v, expected at most %v", spec, longest, work.Longest)
		}
	}
}

func TestBackendLimitsConcurrencyToItsConnections(t *testing.T) {
	task, err := parseWork(t, "backend:2x5ms").Prepare(1)
	if err != nil {
		t.Fatal(err)
	}
	start := time.Now()
	var finished atomic.Int64
	for id := range uint64(10) {
		go func() {
			task(id)
			finished.Add(1)
		}()
	}
	testwait.Until(t, "finished tasks", finished.Load, 10)
	if elapsed := time.Since(start); elapsed < 25*time.Millisecond {
		t.Errorf("10 tasks of 5ms on 2 connections took %v, expected at least 25ms", elapsed)
	}
}
