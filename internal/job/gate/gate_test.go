package gate

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/input/benchlog"
	"github.com/poolbench/poolbench/internal/sampling/progress"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // the simulations allocate quickly on a small heap
	m.Run()
}

// A simulatedMachine is a program that produces samples without using real time. It has the noise of a
// shared machine: a drifting speed, a bias for each layout, jitter, and 10% outliers. On a shared core,
// only the bias and a third of the jitter differ between the sides.
type simulatedMachine struct {
	random       *rand.Rand
	sideRandom   [2]*rand.Rand // since the sides of a shared core run at once
	biases       [2]map[[2]int]float64
	elapsed      atomic.Int64
	logSpeed     float64
	timeSlice    time.Duration
	changesState bool
	isFar        bool

	isShared, isScreened bool // of every trial
	precision            float64
	changed              *trial
	slowdown             slowdown
}

// A slowdown is the head's time as a multiple of the base's, with the cores near and far apart.
type slowdown struct{ factor, farFactor float64 }

func (m *simulatedMachine) link(context.Context, int, int) error {
	m.elapsed.Add(int64(250 * time.Millisecond))
	return nil
}

func (m *simulatedMachine) run(_ context.Context, side int, work batch) (samples []*sample, _ error) {
	random := m.sideRandom[side]
	for _, t := range work.trials {
		key := [2]int{t.iterations[side], work.number}
		if m.biases[side][key] == 0 {
			m.biases[side][key] = 0.015 * random.NormFloat64()
		}
		seconds := m.timeSlice.Seconds() * math.Exp(m.biases[side][key]+0.01*random.NormFloat64())
		if !m.isShared {
			m.logSpeed = 0.98*m.logSpeed + 0.02*random.NormFloat64()
			if seconds *= math.Exp(m.logSpeed + 0.028*random.NormFloat64()); random.IntN(10) == 0 {
				seconds *= 1 + random.Float64()
			}
		}
		if side == head && t == m.changed && m.isFar {
			seconds *= m.slowdown.farFactor
		} else if side == head && t == m.changed {
			seconds *= m.slowdown.factor
		}
		m.elapsed.Add(int64(seconds*1e9) + int64(5*time.Millisecond))
		samples = append(samples, &sample{Measurement: compare.Measurement{Values: []benchlog.Value{{Value: seconds, Unit: "sec/op"}, {Value: 1, Unit: "allocs/op"}}}})
	}
	return samples, nil
}

func (m *simulatedMachine) probeCores() time.Duration {
	if !m.changesState {
		return 0 // no reading, which gives one state without the cost of clustering
	}
	if m.random.IntN(150) == 0 {
		m.isFar = !m.isFar
	}
	if m.isFar {
		return 400
	}
	return 80
}

// runGate compares a changed case and otherCount unchanged ones. The changed one is at index otherCount/2.
func (m *simulatedMachine) runGate(t *testing.T, threshold float64, budget time.Duration, change slowdown, otherCount int) (compare.Result, *session) {
	t.Helper()
	m.timeSlice, m.slowdown = min(max(budget/time.Duration(80*(otherCount+1)), 2*time.Millisecond), 20*time.Millisecond), change
	s := newSession(Options{Thresholds: compare.Thresholds{Default: threshold}, Budget: budget, Precision: m.precision, Status: progress.New(io.Discard)}, m.random.Uint64())
	s.now, s.probeCores, s.cores = func() time.Time { return time.Unix(0, m.elapsed.Load()) }, m.probeCores, []int{0}
	g := s.addGroup(m, 0)
	if m.isShared {
		g.maxBatchCost = 2 * time.Second
	}
	for i := range otherCount + 1 {
		trial := s.addTrial(fmt.Sprint(i))
		trial.iterations, trial.sampleCost = [2]int{i, i}, m.timeSlice // the iterations identify it
		trial.usesOneCore, trial.isScreened, g.trials = m.isShared, m.isScreened, append(g.trials, trial)
	}
	m.changed = g.trials[otherCount/2]
	result, err := s.run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result, s
}

func newSimulatedMachine(seed uint64) *simulatedMachine {
	newRandom := func(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }
	return &simulatedMachine{random: newRandom(1), sideRandom: [2]*rand.Rand{newRandom(2), newRandom(3)}, biases: [2]map[[2]int]float64{{}, {}}}
}

func newSlowdown(factor float64) slowdown { return slowdown{factor, factor} }

func isPass(r compare.Result) bool {
	return !r.HasRegression() && r.CountMayBeLarge() == 0 && !r.IsEmpty()
}

func TestVerdictRates(t *testing.T) {
	t.Parallel()
	const runCount = 200
	isUnchanged := func(r compare.Result) bool { return r.Changes[0].Verdict == compare.Unchanged }
	for _, test := range []struct {
		name              string
		factor, threshold float64
		budget            time.Duration
		otherCount        int
		matches           func(compare.Result) bool
		minRate, maxRate  float64
	}{
		{"no change passes", 1, 0.01, 30 * time.Second, 2, isPass, 0.99, 1},
		{"5% is a regression at a threshold of 2%", 1.05, 0.02, time.Minute, 2, compare.Result.HasRegression, 0.95, 1},
		{"3% is a regression at a threshold of 1%", 1.03, 0.01, 30 * time.Second, 0, compare.Result.HasRegression, 0.9, 1},
		{"5.1% is rarely unchanged at a threshold of 5%", 1.051, 0.05, time.Minute, 0, isUnchanged, 0, 0.05},
		{"3% is rarely a regression at a threshold of 5%", 1.03, 0.05, time.Minute, 0, compare.Result.HasRegression, 0, 0.01},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			matchCount := 0
			for seed := range uint64(runCount) {
				machine := newSimulatedMachine(seed)
				machine.isShared = seed%2 == 1
				if result, _ := machine.runGate(t, test.threshold, test.budget, newSlowdown(test.factor), test.otherCount); test.matches(result) {
					matchCount++
				}
			}
			if rate := float64(matchCount) / runCount; rate < test.minRate || rate > test.maxRate {
				t.Errorf("got a rate of %v, expected %v to %v", rate, test.minRate, test.maxRate)
			}
		})
	}
}

func TestLargeSlowdownNeverPasses(t *testing.T) {
	t.Parallel()
	for _, factor := range []float64{1.25, 3, 300} {
		for _, otherCount := range []int{0, 10, 267} {
			for _, budget := range []time.Duration{1, time.Second, 5 * time.Second, 30 * time.Second} {
				for seed := range uint64(10) {
					machine := newSimulatedMachine(seed)
					machine.isShared = seed%2 == 1
					if result, _ := machine.runGate(t, 0.05, budget, newSlowdown(factor), otherCount); isPass(result) {
						t.Errorf("%vx among %d cases, budget %v, seed %d: got a pass, expected a failure", factor, otherCount, budget, seed)
					}
				}
			}
		}
	}
}

func TestScreeningPassesOnlyWhatHasNotChanged(t *testing.T) {
	t.Parallel()
	const otherCount = 40
	for seed := range uint64(40) {
		machine := newSimulatedMachine(seed)
		machine.isShared, machine.isScreened = seed%2 == 1, true
		result, _ := machine.runGate(t, 0.05, 2*time.Minute, newSlowdown(1.25), otherCount)
		if machine.changed.outcome != nil || isPass(result) || result.CountVerdict(compare.Unaffected) < otherCount-4 {
			t.Errorf("seed %d: got %+v for a slowdown of 25%%, and %d unaffected; expected a failure, and most of %d",
				seed, machine.changed.outcome, result.CountVerdict(compare.Unaffected), otherCount)
		}
	}
}

func TestPrecisionNarrowsTheInterval(t *testing.T) {
	machine := newSimulatedMachine(1)
	machine.isShared, machine.precision = true, 0.01
	result, _ := machine.runGate(t, 0.05, time.Hour, newSlowdown(0.5), 0)
	if actual := result.Changes[0].Change; actual.Low < -0.515 || actual.High > -0.485 {
		t.Errorf("got %+v, expected -0.5 to within 0.015", actual)
	}
}

func TestLargeSlowdownNeedsFewPairs(t *testing.T) {
	result, gateSession := newSimulatedMachine(1).runGate(t, 0.05, 4*time.Minute, newSlowdown(300), 0)
	if pairCount := len(gateSession.trials[0].pairs); !result.HasRegression() || pairCount > 6 {
		t.Errorf("got %+v after %d pairs, expected a regression after at most 6", result.Changes[0], pairCount)
	}
}

func TestSuspectedRegressionGetsMoreBlocks(t *testing.T) {
	t.Parallel()
	const otherCount, changedIndex = 299, 299 / 2
	detectedCount := 0
	for seed := range uint64(10) {
		result, gateSession := newSimulatedMachine(seed).runGate(t, 0.05, 2*time.Minute, newSlowdown(1.15), otherCount)
		if result.Changes[2*changedIndex].Verdict == compare.Regression && gateSession.trials[changedIndex].blockCount > gateSession.trials[0].blockCount {
			detectedCount++
		}
	}
	if detectedCount < 9 {
		t.Errorf("15%% among 300 cases: got a regression in %d of 10 runs, expected at least 9", detectedCount)
	}
}

func TestSlowdownInOneMachineStateIsRegression(t *testing.T) {
	machine := newSimulatedMachine(2)
	machine.changesState = true
	result, _ := machine.runGate(t, 0.001, 4*time.Minute, slowdown{1, 1.2}, 0)
	if actual := result.Changes[0]; actual.Verdict != compare.Regression {
		t.Errorf("got %+v, expected a regression", actual)
	}
}

func TestOutcomeOfFailedOrMissingCase(t *testing.T) {
	var ok, crash, timeout, absent, skipped, unsupported sample
	crash.Failure, crash.IsFault = "crashed", true
	timeout.Failure = "timeout"
	absent.IsAbsent = true
	skipped.SkipReason = "short"
	unsupported.SkipReason, unsupported.Failure = "no join", "unsupported"
	for name, test := range map[string]struct {
		pairs    []pair
		expected compare.Verdict
	}{
		"a crash":             {[]pair{{ok, crash}}, compare.Regression},
		"one timeout":         {[]pair{{ok, timeout}, {ok, ok}}, ""},
		"two timeouts":        {[]pair{{ok, timeout}, {ok, timeout}}, compare.Regression},
		"a flaky base":        {[]pair{{crash, ok}, {ok, ok}}, ""},
		"a fix":               {[]pair{{crash, ok}, {crash, ok}}, compare.Improvement},
		"broken on both":      {[]pair{{crash, crash}}, compare.Failing},
		"added":               {[]pair{{absent, ok}}, compare.Added},
		"added, and broken":   {[]pair{{absent, crash}}, compare.Regression},
		"now skips":           {[]pair{{ok, skipped}}, compare.Skipped},
		"never supported":     {[]pair{{unsupported, unsupported}}, compare.Skipped},
		"no longer supported": {[]pair{{ok, unsupported}, {ok, unsupported}}, compare.Regression},
	} {
		trial := new(session).addTrial(name)
		for _, samples := range test.pairs {
			trial.checkAvailability(&samples)
		}
		var actual compare.Verdict
		if trial.outcome != nil {
			actual = trial.outcome.Verdict
		}
		if actual != test.expected {
			t.Errorf("%s: got %q, expected %q", name, actual, test.expected)
		}
	}
}
