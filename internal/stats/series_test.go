package stats_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/poolbench/poolbench/internal/stats"
)

func TestFindShifts(t *testing.T) {
	step := func(index int, size float64) func(int) float64 {
		return func(i int) float64 { return map[bool]float64{true: size}[i >= index] }
	}
	for name, test := range map[string]struct {
		level    func(commit int) float64
		expected string
	}{
		"noise":         {step(0, 0), ""},
		"one outlier":   {func(i int) float64 { return step(20, 0.5)(i) - step(21, 0.5)(i) }, ""},
		"a small step":  {step(20, 0.02), ""},
		"a step":        {step(25, 0.2), "25-25 "},
		"a step undone": {func(i int) float64 { return step(10, 0.3)(i) - step(25, 0.3)(i) }, "10-10 25-25 "},
		"drift":         {func(i int) float64 { return 0.006 * float64(i) }, "0-39 "},
	} {
		matchCount := 0
		for seed := range uint64(100) {
			random := rand.New(rand.NewPCG(seed, 0))
			ratios := make([]float64, 40)
			for i := range ratios {
				ratios[i] = 0.5 * math.Exp(test.level(i)+0.02*random.NormFloat64())
			}
			actual := ""
			for _, s := range stats.NewSeries(stats.LinkRatios(ratios)).FindShifts(0.05) {
				if s.To-s.From >= 25 {
					s.From, s.To = 0, 39 // noise decides the ends of a drift
				}
				actual += fmt.Sprintf("%d-%d ", s.From, s.To)
			}
			if actual == test.expected {
				matchCount++
			}
		}
		if matchCount < 90 {
			t.Errorf("%s: got shifts %q in %d of 100 runs, expected at least 90", name, test.expected, matchCount)
		}
	}
}
