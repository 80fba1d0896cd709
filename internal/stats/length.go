package stats

import "math"

// A Tolerance is how far long samples of a benchmark may be from its short ones by noise alone.
type Tolerance struct {
	Ratio float64 // the fraction by which their ratios of new to old may differ, at least
	Level float64 // the factor by which their values may differ, as a machine's speed does
}

// The tolerances.
var (
	CountTolerance       = Tolerance{Ratio: 0.03, Level: math.Inf(1)}
	SharedCoreTolerance  = Tolerance{Ratio: 0.15, Level: 2}
	AlternatingTolerance = Tolerance{Ratio: 0.3, Level: 4}
)

// DisagreesWith reports whether longer, from a few long samples, measures something else than c: its
// ratio is outside the prediction interval for one of c's observations, or both sides have other values.
func (c Comparison) DisagreesWith(longer Comparison, tolerance Tolerance) bool {
	const alpha, relativeMargin = 0.01, 0.25 // the size of a large change need not agree exactly
	observation := c.Estimate
	observation.variance *= c.degreesOfFreedom + 2
	margin := max(c.toLogRatio(tolerance.Ratio), Rule{Alpha: alpha}.Interval(observation).High-c.Center, relativeMargin*math.Abs(c.Center))
	differ := func(a, b float64) bool { return max(a, b) > tolerance.Level*min(a, b) }
	return math.Abs(longer.Center-c.Center) > margin || differ(c.OldMedian, longer.OldMedian) && differ(c.NewMedian, longer.NewMedian)
}
