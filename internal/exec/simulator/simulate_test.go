package simulator_test

import (
	"math"
	"testing"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/arith"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/exec/simulator"
	"github.com/poolbench/poolbench/internal/schema"
)

const (
	meanDuration = time.Millisecond
	// taskCount keeps the sampling error of a p99 well below the tolerance of 2%.
	taskCount = 2_000_000
)

// newMarkovQueue returns an M/M/c queue: Poisson arrivals and exponential durations.
// offeredLoad is the arrival rate times meanDuration.
func newMarkovQueue(t testing.TB, offeredLoad float64, workers, tasks int64) simulator.Config {
	t.Helper()
	stream, err := arrival.OpenTraffic(schema.Scenario{Tasks: tasks, Rate: int64(offeredLoad / meanDuration.Seconds()), Pattern: schema.Poisson}, bench.Work{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stream.Close)
	exponential := func(id uint64) time.Duration {
		return time.Duration(-float64(meanDuration) * math.Log(arith.DrawUniform(id)))
	}
	return simulator.Config{
		Scenario: schema.Scenario{Workers: workers, Procs: 1, Tasks: tasks, OnFull: schema.Block}, Arrivals: stream.Schedule,
		Steps: []bench.Step{{Duration: exponential}},
	}
}

func computeErlangB(offeredLoad float64, workers int64) float64 {
	lossProbability := 1.0
	for n := range workers {
		lossProbability = offeredLoad * lossProbability / (float64(n+1) + offeredLoad*lossProbability)
	}
	return lossProbability
}

func computeErlangC(offeredLoad float64, workers int64) float64 {
	lossProbability := computeErlangB(offeredLoad, workers)
	return lossProbability / (1 - offeredLoad/float64(workers)*(1-lossProbability))
}

var systems = []struct {
	offeredLoad float64
	workers     int64
}{{0.5, 1}, {3, 4}, {8, 10}, {45, 50}}

func checkWithin2Percent(t *testing.T, metric string, actual, expected float64) {
	t.Helper()
	t.Logf("%s: %.5g, expected %.5g, %+.2f%%", metric, actual, expected, 100*(actual/expected-1))
	if !(math.Abs(actual/expected-1) <= 0.02) { // NaN must fail too
		t.Errorf("%s = %.5g, expected %.5g ± 2%%", metric, actual, expected)
	}
}

func TestWaitsAgreeWithErlangC(t *testing.T) {
	t.Parallel()
	for _, s := range systems[:3] {
		result := newMarkovQueue(t, s.offeredLoad, s.workers, taskCount).Run(t.Context())
		// The probability of waiting longer than t is C·exp(-t·(workers-offeredLoad)/meanDuration).
		p99 := meanDuration.Seconds() * math.Log(100*computeErlangC(s.offeredLoad, s.workers)) / (float64(s.workers) - s.offeredLoad)
		checkWithin2Percent(t, "p99 wait", result.Latency.P99.Seconds(), p99)
		checkWithin2Percent(t, "busy workers", result.Completion.BusyWorkers, s.offeredLoad)
	}
}

func TestRejectionsAgreeWithErlangB(t *testing.T) {
	t.Parallel()
	for _, s := range systems {
		r := newMarkovQueue(t, s.offeredLoad, s.workers, taskCount)
		r.OnFull = schema.Reject
		completion := r.Run(t.Context()).Completion
		lossProbability := computeErlangB(s.offeredLoad, s.workers)
		checkWithin2Percent(t, "fraction rejected", float64(completion.Rejected)/float64(r.Tasks), lossProbability)
		checkWithin2Percent(t, "goodput", completion.Goodput, (1-lossProbability)*s.offeredLoad/meanDuration.Seconds())
	}
}

// A limit of 4 workers, 4 slots or 4 cores gives the same M/M/4 queue.
func TestSlotAndCoreLimitsAreEquivalentToAWorkerLimit(t *testing.T) {
	r := newMarkovQueue(t, 3, 4, 200_000)
	expected := r.Run(t.Context())
	r.Workers, r.Steps[0].Slots = 1000, 4
	slotLimited := r.Run(t.Context())
	r.Procs, r.Steps[0].Slots, r.Steps[0].Computes = 4, 0, true
	coreLimited := r.Run(t.Context())
	if slotLimited.Latency.P99 != 0 || slotLimited.Completion.ResponseP99 != expected.Completion.ResponseP99 {
		t.Errorf("with 4 slots: p99 wait %v and p99 response %v, expected 0s and %v",
			slotLimited.Latency.P99, slotLimited.Completion.ResponseP99, expected.Completion.ResponseP99)
	}
	checkWithin2Percent(t, "p99 wait for a core", coreLimited.Latency.P99.Seconds(), expected.Latency.P99.Seconds())
}

func TestBurstOverflowsTheQueueAndMissesTheDeadline(t *testing.T) {
	r := simulator.Config{
		Scenario: schema.Scenario{Workers: 2, Queue: 5, Tasks: 10, OnFull: schema.Reject, Deadline: 2 * meanDuration}, Arrivals: arrival.NewEvenSchedule(10, 10),
		Steps: []bench.Step{{Duration: func(uint64) time.Duration { return meanDuration }}},
	}
	if actual := r.Run(t.Context()); actual.Completion.Rejected != 3 || actual.Completion.OnTime != 4 || actual.Wall != 4*meanDuration || actual.PeakWaiting != 5 {
		t.Errorf("Rejected, OnTime, Wall, PeakWaiting = %d, %d, %v, %d, expected 3, 4, 4ms, 5",
			actual.Completion.Rejected, actual.Completion.OnTime, actual.Wall, actual.PeakWaiting)
	}
}

func BenchmarkTask(b *testing.B) {
	r := newMarkovQueue(b, 80, 100, min(int64(b.N), schema.MaxTraceRequests))
	b.ResetTimer()
	r.Run(b.Context())
}
