package stats_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/poolbench/poolbench/internal/stats"
)

func TestRoundedValuesNeedMoreThanFourEqualSamples(t *testing.T) {
	repeat := func(value float64, count int) []float64 { return slices.Repeat([]float64{value}, count) }
	gate := stats.Gate{Threshold: 0.05, ComparisonCount: 2}
	for _, test := range []struct {
		before, after []float64
		expected      stats.Verdict
	}{
		{[]float64{10, 10, 10, 11, 10, 10}, []float64{11, 11, 10, 11, 11, 11}, stats.Inconclusive},
		{repeat(10, 4), repeat(11, 4), stats.Inconclusive},
		{repeat(10, 6), repeat(11, 6), stats.Regression},
		{repeat(10, 4), repeat(20, 4), stats.Regression},
		{repeat(0, 6), repeat(1, 6), stats.Regression},
		{repeat(2, 4), repeat(2, 4), stats.Inconclusive},
		{repeat(0, 6), repeat(0, 6), stats.Unchanged},
		{repeat(2, 6), repeat(2, 6), stats.Unchanged},
	} {
		var pairs []stats.Pair
		for i := range test.before {
			pairs = append(pairs, stats.Pair{Block: i, Old: test.before[i], New: test.after[i]})
		}
		scale := stats.Scale{Negligible: 0.05}
		if actual := gate.Judge(stats.CompareUnpaired(test.before, test.after, scale), false); actual.Verdict != test.expected {
			t.Errorf("%v to %v: got %+v, expected %s", test.before, test.after, actual, test.expected)
		}
		if actual := gate.Judge(stats.ComparePaired(pairs, scale), false); test.expected != stats.Regression && actual.Verdict != test.expected {
			t.Errorf("%v to %v in pairs: got %+v, expected %s", test.before, test.after, actual, test.expected)
		}
	}
}

func TestFalseRegressionRateOfRoundedCounts(t *testing.T) {
	const runCount = 20_000
	random := rand.New(rand.NewPCG(1, 1))
	for _, sampleCount := range []int{4, 6, 10} {
		regressions := 0
		for range runCount {
			var sides [2][]float64
			for i := range 2 * sampleCount {
				sides[i%2] = append(sides[i%2], float64(2+random.IntN(2)))
			}
			gate := stats.Gate{Threshold: 0.05, ComparisonCount: 1}
			if gate.Judge(stats.CompareUnpaired(sides[0], sides[1], stats.Scale{}), false).Verdict == stats.Regression {
				regressions++
			}
		}
		if limit := runCount * 6 / 1000; regressions > limit {
			t.Errorf("%d samples: got %d regressions in %d runs, expected at most %d", sampleCount, regressions, runCount, limit)
		}
	}
}

// deriveVerdict applies the rule that is printed with every comparison.
func deriveVerdict(change stats.Interval, threshold float64, higherIsBetter bool) (_ stats.Verdict, reachesLarge bool) {
	if higherIsBetter {
		invert := func(fraction float64) float64 { return 1/(1+fraction) - 1 }
		change = stats.Interval{Center: invert(change.Center), Low: invert(change.High), High: invert(change.Low)}
	}
	switch {
	case change.Center > threshold && change.Low > 0:
		return stats.Regression, false
	case change.Center < 1/(1+threshold)-1 && change.High < 0:
		return stats.Improvement, false
	case change.High <= threshold:
		return stats.Unchanged, false
	}
	return stats.Inconclusive, change.High >= stats.LargeChange
}

func TestVerdictFollowsFromPrintedInterval(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	verdictCounts := map[stats.Verdict]int{}
	for range 20_000 {
		gate := stats.Gate{Threshold: 0.05, ComparisonCount: 1 << random.IntN(10), Sequential: random.IntN(2) == 0}
		gate.FinalLook = gate.Sequential && random.IntN(2) == 0
		shift, noise, higherIsBetter := 0.2*random.NormFloat64(), 0.3*random.Float64(), random.IntN(2) == 0
		var before, after []float64
		for range 1 + random.IntN(15) {
			before = append(before, math.Exp(noise*random.NormFloat64()))
			after = append(after, math.Exp(shift+noise*random.NormFloat64()))
		}
		actual := gate.Judge(stats.CompareUnpaired(before, after, stats.Scale{}), higherIsBetter)
		if verdict, reachesLarge := deriveVerdict(actual.Change, gate.Threshold, higherIsBetter); actual.Verdict != verdict || actual.ReachesLarge != reachesLarge {
			t.Fatalf("%+v: got %+v, expected %s and ReachesLarge=%t", gate, actual, verdict, reachesLarge)
		}
		verdictCounts[actual.Verdict]++
	}
	if len(verdictCounts) != 4 {
		t.Errorf("got the verdicts %v, expected all four", verdictCounts)
	}
}
