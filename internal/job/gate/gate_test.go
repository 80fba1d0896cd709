package gate

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/input/benchlog"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/sampling/progress"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // the simulations allocate quickly on a small heap
	m.Run()
}

// A simulatedMachine produces samples without using real time. It has the noise of a
// shared machine: a drifting speed, a bias for each layout, jitter, and 10% outliers.
type simulatedMachine struct {
	random       *rand.Rand
	logSpeed     float64
	timeSlice    time.Duration
	changesState bool
	isFar        bool
}

// A simulatedSubject takes one time slice at the base. At the head it takes factor
// times as long, or farFactor times while the cores are far apart.
type simulatedSubject struct {
	*simulatedMachine
	factor, farFactor float64
	bias              map[[2]int]float64 // by side and layout
}

func (s *simulatedSubject) measure(_ context.Context, side, layout int) (sample, error) {
	key := [2]int{side, layout}
	if s.bias[key] == 0 {
		s.bias[key] = 0.015 * s.random.NormFloat64()
	}
	s.logSpeed = 0.98*s.logSpeed + 0.02*s.random.NormFloat64()
	seconds := s.timeSlice.Seconds() * math.Exp(s.logSpeed+s.bias[key]+0.03*s.random.NormFloat64())
	if s.random.IntN(10) == 0 {
		seconds *= 1 + s.random.Float64()
	}
	if side == head && s.isFar {
		seconds *= s.farFactor
	} else if side == head {
		seconds *= s.factor
	}
	values := []benchlog.Value{{Value: seconds, Unit: "sec/op"}, {Value: 1, Unit: "allocs/op"}}
	return sample{Measurement: compare.Measurement{Values: values}, elapsed: time.Duration(seconds*1e9) + 5*time.Millisecond}, nil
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

// runGate compares the changed subject and otherCount unchanged ones. changed is at index otherCount/2.
func (m *simulatedMachine) runGate(t *testing.T, threshold float64, budget time.Duration, changed simulatedSubject, otherCount int) (compare.Result, *session) {
	t.Helper()
	prog := &program{layout: 1}
	m.timeSlice = min(max(budget/time.Duration(80*(otherCount+1)), 2*time.Millisecond), 20*time.Millisecond)
	gateSession := newSession(Options{Thresholds: compare.Thresholds{Default: threshold}})
	for i := range otherCount + 1 {
		s := simulatedSubject{factor: 1, farFactor: 1}
		if i == otherCount/2 {
			s = changed
		}
		s.simulatedMachine, s.bias = m, map[[2]int]float64{}
		gateSession.addPairedTrial(fmt.Sprint(i), &s, prog)
	}
	gateSession.probeCores = m.probeCores
	gateSession.relink = func(_ context.Context, prog *program) error {
		prog.layout, prog.linkTime = prog.layout+1, 500*time.Millisecond
		return nil
	}
	result, err := gateSession.run(t.Context(), sampling.NewScheduler(budget, m.random.Uint64(), progress.New(io.Discard)))
	if err != nil {
		t.Fatal(err)
	}
	return result, gateSession
}

func newSimulatedMachine(seed uint64) *simulatedMachine {
	return &simulatedMachine{random: rand.New(rand.NewPCG(seed, 1))}
}

func newSlowdown(factor float64) simulatedSubject {
	return simulatedSubject{factor: factor, farFactor: factor}
}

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
				if result, _ := newSimulatedMachine(seed).runGate(t, test.threshold, test.budget, newSlowdown(test.factor), test.otherCount); test.matches(result) {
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
					if result, _ := newSimulatedMachine(seed).runGate(t, 0.05, budget, newSlowdown(factor), otherCount); isPass(result) {
						t.Errorf("%vx among %d cases, budget %v, seed %d: got a pass, expected a failure", factor, otherCount, budget, seed)
					}
				}
			}
		}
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
	result, _ := machine.runGate(t, 0.001, 4*time.Minute, simulatedSubject{factor: 1, farFactor: 1.2}, 0)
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
