package stats_test

import (
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/stats"
)

// readTestData reads lines of numbers from a real run on two shared cores: in
// times.txt the samples of one pool in one scenario, and in probes.txt the round
// trips around one sample.
func readTestData(t *testing.T, name string) (lines [][]float64) {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		var values []float64
		for field := range strings.FieldsSeq(line) {
			value, err := strconv.ParseFloat(field, 64)
			if err != nil {
				t.Fatal(err)
			}
			values = append(values, value)
		}
		lines = append(lines, values)
	}
	return lines
}

// getNoiseModels returns generators of the logarithm of a sample's time.
func getNoiseModels(t *testing.T) map[string]func(*rand.Rand) float64 {
	models := map[string]func(*rand.Rand) float64{
		"normal": func(r *rand.Rand) float64 { return 0.08 * r.NormFloat64() },
		"outliers": func(r *rand.Rand) float64 {
			if r.IntN(10) == 0 {
				return r.Float64()
			}
			return 0.04 * r.NormFloat64()
		},
	}
	for i, times := range readTestData(t, "times.txt") {
		models["recorded "+strconv.Itoa(i)] = func(r *rand.Rand) float64 { return math.Log(times[r.IntN(len(times))]) }
	}
	return models
}

// missesAtAnyLook reports whether the rule's interval, computed after each of 60 pairs
// of equal distributions, ever excludes 0.
func missesAtAnyLook(rule stats.Rule, random *rand.Rand, noise func(*rand.Rand) float64) bool {
	var differences []float64
	for range 60 {
		differences = append(differences, noise(random)-noise(random))
		if interval := rule.Interval(stats.EstimateLocation(differences)); interval.Low > 0 || interval.High < 0 {
			return true
		}
	}
	return false
}

func TestSequentialIntervalCoverage(t *testing.T) {
	t.Parallel()
	const runCount = 1000
	for name, noise := range getNoiseModels(t) {
		random := rand.New(rand.NewPCG(1, 2))
		sequentialMisses, fixedMisses := 0, 0
		for range runCount {
			if missesAtAnyLook(stats.Rule{Alpha: 0.05, Sequential: true}, random, noise) {
				sequentialMisses++
			}
			if missesAtAnyLook(stats.Rule{Alpha: 0.05}, random, noise) {
				fixedMisses++
			}
		}
		if sequentialMisses > runCount/20 || fixedMisses < runCount/5 {
			t.Errorf("%s: got %d sequential and %d fixed-count misses in %d runs, expected at most 5%% and at least 20%%", name, sequentialMisses, fixedMisses, runCount)
		}
	}
}

func TestFixedCountIntervalCoverage(t *testing.T) {
	t.Parallel()
	const runCount = 2000
	for name, noise := range getNoiseModels(t) {
		for _, count := range []int{4, 6, 10, 30} {
			random := rand.New(rand.NewPCG(3, 4))
			var pairedMisses, unpairedMisses int
			for range runCount {
				a, b, differences := make([]float64, count), make([]float64, count), make([]float64, count)
				for i := range count {
					a[i], b[i] = math.Exp(noise(random)), math.Exp(noise(random))
					differences[i] = math.Log(a[i] / b[i])
				}
				rule := stats.Rule{Alpha: 0.05}
				if interval := rule.Interval(stats.EstimateLocation(differences)); interval.Low > 0 || interval.High < 0 {
					pairedMisses++
				}
				if interval := rule.Interval(stats.CompareUnpaired(a, b, stats.Scale{}).Estimate); interval.Low > 0 || interval.High < 0 {
					unpairedMisses++
				}
			}
			if maxMisses := runCount * 7 / 100; pairedMisses > maxMisses || unpairedMisses > maxMisses {
				t.Errorf("%s, %d samples: got %d paired and %d unpaired misses, expected at most %d", name, count, pairedMisses, unpairedMisses, maxMisses)
			}
		}
	}
}

func TestKnownIntervals(t *testing.T) {
	values := []float64{4, 1, 3, 2}
	actual := stats.Rule{Alpha: 0.05}.Interval(stats.EstimateLocation(values))
	if actual.Center != 2.5 || math.Abs(actual.High-4.5543) > 1e-3 || values[0] != 4 { // t is 3.182 at 3 degrees of freedom
		t.Errorf("got %+v and input %v, expected center 2.5, high 4.5543 and unmodified input", actual, values)
	}
	if actual := stats.EstimateLocation([]float64{1, 2, 3, 4, 5, 9000}).Center; actual != 3.5 {
		t.Errorf("with an outlier: got center %v, expected 3.5", actual)
	}
	for count := 1; count < 4; count++ {
		if actual := (stats.Rule{Alpha: 0.05}).Interval(stats.EstimateLocation(make([]float64, count))); actual.IsBounded() {
			t.Errorf("%d equal values: got %+v, expected an unbounded interval", count, actual)
		}
	}
}

func TestFindStates(t *testing.T) {
	var recorded []stats.Probe
	for _, pair := range readTestData(t, "probes.txt") {
		recorded = append(recorded, stats.Probe{Before: time.Duration(pair[0]), After: time.Duration(pair[1])})
	}
	states := stats.FindStates(recorded)
	if len(states.RoundTrips) != 2 || states.RoundTrips[0] > 100 || states.RoundTrips[1] < 350 {
		t.Fatalf("recorded probes: got %+v, expected one state under 100ns and one over 350ns", states)
	}
	for probe, expected := range map[stats.Probe]int{{60, 80}: 0, {380, 540}: 1, {60, 400}: stats.NoState, {0, 60}: stats.NoState} {
		if actual := states.Classify(probe.RoundTrips()); actual != expected {
			t.Errorf("%v: got state %d, expected %d", probe, actual, expected)
		}
	}

	random := rand.New(rand.NewPCG(5, 6))
	generateProbes := func(reading func(i int) float64) (probes []stats.Probe) {
		for i := range 500 {
			probes = append(probes, stats.Probe{Before: time.Duration(reading(i)), After: time.Duration(reading(i))})
		}
		return probes
	}
	for name, probes := range map[string][]stats.Probe{
		"none":       nil,
		"one core":   make([]stats.Probe, 100),
		"only far":   slices.DeleteFunc(slices.Clone(recorded), func(p stats.Probe) bool { return min(p.Before, p.After) < 200 }),
		"many cores": generateProbes(func(int) float64 { return []float64{60, 300, 310}[random.IntN(3)] }),
		"a drift":    generateProbes(func(i int) float64 { return 60 * math.Pow(1.005, float64(i)) }),
	} {
		if states := stats.FindStates(probes); len(states.RoundTrips) != 1 || states.Classify(60, 400) != 0 {
			t.Errorf("%s: got %+v, expected one state", name, states)
		}
	}
}

func TestJudgeStandingAndSamplingNeed(t *testing.T) {
	for _, test := range []struct {
		low, high float64
		standing  stats.Standing
		settled   bool
	}{
		{0.98, 1.04, stats.Tied, true}, {1.01, 1.04, stats.Tied, true}, {0.9, 1.04, stats.Undecided, false},
		{0.99, 1.06, stats.Undecided, false}, {0, math.Inf(1), stats.Undecided, false},
		{1.01, 1.09, stats.Behind, false}, {1.03, 1.06, stats.Behind, true}, {1.06, 1.14, stats.Behind, true},
		{2, 3, stats.Behind, false}, {150, 210, stats.Behind, true},
	} {
		logRatio := stats.Interval{Low: math.Log(test.low), High: math.Log(test.high)}
		if logRatio.IsBounded() {
			logRatio.Center = (logRatio.Low + logRatio.High) / 2
		}
		standing := stats.JudgeStanding(logRatio)
		settled := stats.GetSamplingNeed(stats.Evidence{LogRatio: logRatio, RoundCount: 100, IsRanked: true}, 0) == 0
		if standing != test.standing || settled != test.settled {
			t.Errorf("%v to %v: got %s and settled=%t, expected %s and %t", test.low, test.high, standing, settled, test.standing, test.settled)
		}
	}
}

func TestEstimateNewAgreesWithThePairedRatio(t *testing.T) {
	// The median falls from 150 to 130, although all pairs but one rise by 10%.
	var pairs []stats.Pair
	for i, old := range []float64{100, 100, 118, 150, 182, 200, 200} {
		pairs = append(pairs, stats.Pair{Block: i, Old: old, New: 1.1 * old})
	}
	pairs[6].New = 100
	if actual := stats.ComparePaired(pairs, stats.Scale{}).EstimateNew(); math.Abs(actual-165) > 0.5 {
		t.Errorf("EstimateNew = %v, expected 165", actual)
	}
}
