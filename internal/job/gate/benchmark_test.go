package gate

import (
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/job/gate/testhook"
)

// newCalibration describes a benchmark that computes for 1 µs an iteration.
func newCalibration() *outcome {
	single := testhook.HookRun{Iterations: 1, Time: time.Microsecond, Elapsed: time.Microsecond}
	const duration = 20 * time.Millisecond
	long := testhook.HookRun{Iterations: 20000, Time: duration, Elapsed: duration, ProcessCPU: duration, GoroutineCPU: duration, TimerStarts: 1}
	return &outcome{HookEvent: testhook.HookEvent{Runs: []testhook.HookRun{single, single, long, long}}}
}

func newCalibratedBenchmark(editHead func(*outcome)) *trial {
	b := (&session{cores: []int{0}}).addTrial("name")
	b.calibrations, b.gatedUnits = [2]*outcome{newCalibration(), newCalibration()}, []string{"sec/op"}
	editHead(b.calibrations[head])
	b.chooseMethod()
	b.calibrate(100*time.Millisecond, time.Second)
	return b
}

func TestCalibrationChoosesTheMethodAndLength(t *testing.T) {
	for _, test := range []struct {
		editHead           func(*outcome)
		expectedMethod     string
		expectedIterations int
	}{
		{func(*outcome) {}, "shared core", 1e5},
		{func(o *outcome) { o.Runs[0].Time = time.Second / 2 }, "shared core", 1e5},
		{func(o *outcome) { o.Runs[0].Time, o.UsesLoop = time.Second/2, true }, "shared core", 1e6},
		{func(o *outcome) { o.Runs[2].Bytes, o.CollectionTime = 1e6, 20*time.Millisecond }, "shared core", 5e5},
		{func(o *outcome) { o.Runs[3].ProcessCPU *= 2 }, "alternating: it uses several cores", 1e5},
		{func(o *outcome) { o.Runs[3].GoroutineCPU = 0 }, "alternating: it blocks or waits for goroutines", 1e5},
		{func(o *outcome) { o.Runs[3].TimerStarts = 20000 }, "alternating: it stops its timer in its loop", 1e5},
		{func(o *outcome) { o.Metrics = map[string]float64{"p99-ns": 1} }, "alternating: it reports its own metrics", 1e5},
		{func(o *outcome) { o.Runs = o.Runs[:1] }, "alternating: one iteration is a whole run", 0},
	} {
		if b := newCalibratedBenchmark(test.editHead); b.method != test.expectedMethod || b.iterations[head] != test.expectedIterations {
			t.Errorf("got %q and %d iterations, expected %q and %d", b.method, b.iterations[head], test.expectedMethod, test.expectedIterations)
		}
	}
}

func TestSamplesCanChangeTheMethod(t *testing.T) {
	newSample := func(run testhook.HookRun, nanoseconds time.Duration, layout int) sample {
		run.Iterations, run.ProcessCPU, run.Elapsed = 1, nanoseconds+time.Duration(layout), time.Second
		s := (&outcome{HookEvent: testhook.HookEvent{Runs: []testhook.HookRun{run}}}).getSample(true)
		s.Block = layout
		return s
	}
	for _, test := range []struct {
		headRun           testhook.HookRun
		reference         [2]time.Duration // short samples take 1,000 ns on both sides
		expectedMethod    string
		expectedPairCount int
	}{
		{testhook.HookRun{}, [2]time.Duration{1200, 1250}, "shared core", 5},
		{testhook.HookRun{}, [2]time.Duration{1000, 1300}, "shared core, long runs", 1},
		{testhook.HookRun{}, [2]time.Duration{5000, 5000}, "shared core, long runs", 1},
		{testhook.HookRun{IdleShare: 0.05}, [2]time.Duration{1000, 1000}, "alternating: it blocks", 0},
		{testhook.HookRun{GCShare: 0.1}, [2]time.Duration{1000, 1000}, "alternating: its garbage collection changed", 0},
	} {
		b := newCalibratedBenchmark(func(*outcome) {})
		for layout := range 4 {
			b.addPair(&pair{newSample(testhook.HookRun{}, 1000, layout), newSample(test.headRun, 1000, layout)}, false, true, true)
		}
		b.addPair(&pair{newSample(testhook.HookRun{}, test.reference[base], 4), newSample(test.headRun, test.reference[head], 4)}, true, true, true)
		b.selectPairs()
		if b.method != test.expectedMethod || len(b.pairs) != test.expectedPairCount {
			t.Errorf("%+v: got %q with %d pairs, expected %q with %d", test.reference, b.method, len(b.pairs), test.expectedMethod, test.expectedPairCount)
		}
	}
}
