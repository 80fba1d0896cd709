package stats

import "math"

// A Standing is what has been shown about a pool, relative to the leader.
type Standing string

// The standings.
const (
	Leads     Standing = "leads"     // it has the best estimate, and another pool is Tied with it or Behind it
	Tied      Standing = "tied"      // shown to be within TieMargin of the leader
	Behind    Standing = "behind"    // shown to be worse, and not shown to be Tied
	Undecided Standing = "undecided" // neither is shown
)

var logTieMargin = math.Log1p(TieMargin)

// JudgeStanding judges the logarithm of a pool's ratio to the leader.
func JudgeStanding(logRatio Interval) Standing {
	switch {
	case logRatio.IsAtLeast(-logTieMargin) && IsTiedOrBetter(logRatio):
		return Tied
	case logRatio.IsAbove(0):
		return Behind
	}
	return Undecided
}

// IsTiedOrBetter reports whether a ratio is shown to be at most 1 + TieMargin.
func IsTiedOrBetter(logRatio Interval) bool { return logRatio.IsAtMost(logTieMargin) }

// IsClearlyBehind reports whether a ratio is shown to exceed 1 + TieMargin.
func IsClearlyBehind(logRatio Interval) bool { return logRatio.IsAbove(logTieMargin) }

// IsPlottable reports whether a ratio is known to a factor of 1.5 either way, so that a chart may draw it as a point.
func IsPlottable(logRatio Interval) bool { return logRatio.High-logRatio.Low <= 2*math.Log(1.5) }

// LooksTied reports whether the point estimate cost is at most 1 + TieMargin times
// bestCost. It chooses among candidates, and shows nothing: a claim needs an Interval.
func LooksTied(cost, bestCost float64) bool { return cost <= bestCost*(1+TieMargin) }

// JudgeLimit compares the location of values with an upper limit. It returns their
// interval, and Unchanged if that is within limit, Regression if their median exceeds
// limit, and otherwise Inconclusive. The interval misses on the high side once in 40
// times, so a caller may look twice: after MinSamples values, and after twice as many.
func JudgeLimit(values []float64, limit float64) (Interval, Verdict) {
	interval := Rule{Alpha: Alpha}.Interval(EstimateLocation(values))
	switch {
	case Median(values) > limit:
		return interval, Regression
	case interval.IsAtMost(limit) && len(values)%MinSamples == 0:
		return interval, Unchanged
	}
	return interval, Inconclusive
}
