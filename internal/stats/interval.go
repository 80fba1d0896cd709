// Package stats is the only code that decides what samples show: confidence intervals,
// standings, verdicts, stopping rules and the machine's states. It does no I/O and
// modifies none of its arguments.
package stats

import (
	"math"
	"slices"
	"sync"

	moremath "github.com/aclements/go-moremath/stats"
)

// An Interval is an estimate with its confidence interval. The bounds are infinite
// if there were too few values.
type Interval struct{ Center, Low, High float64 }

// IsBounded reports whether both bounds are finite.
func (i Interval) IsBounded() bool { return !math.IsInf(i.Low, 0) && !math.IsInf(i.High, 0) }

// IsAbove reports whether the true value is shown to be greater than limit.
func (i Interval) IsAbove(limit float64) bool { return i.Low > limit }

// IsBelow reports whether the true value is shown to be less than limit.
func (i Interval) IsBelow(limit float64) bool { return i.High < limit }

// IsAtLeast reports whether the true value is shown to be limit or more.
func (i Interval) IsAtLeast(limit float64) bool { return i.Low >= limit }

// IsAtMost reports whether the true value is shown to be limit or less.
func (i Interval) IsAtMost(limit float64) bool { return i.High <= limit }

// DiffersFrom reports whether the two intervals are disjoint.
func (i Interval) DiffersFrom(other Interval) bool {
	return i.IsAbove(other.High) || i.IsBelow(other.Low)
}

// Negate converts an interval of log ratios to that of the inverse ratio.
func (i Interval) Negate() Interval { return Interval{-i.Center, -i.High, -i.Low} }

// Exp converts an interval of logarithms to one of ratios.
func (i Interval) Exp() Interval {
	return Interval{math.Exp(i.Center), math.Exp(i.Low), math.Exp(i.High)}
}

// An Estimate is the location of some values, with its standard error.
type Estimate struct {
	Center           float64
	variance         float64 // of Center
	degreesOfFreedom float64 // of that variance
	// borrowedDegrees is the part of degreesOfFreedom that comes from other estimates; see moderateVariance.
	borrowedDegrees float64
}

// EstimateLocation returns the 20% trimmed mean of values, which must not be empty. An
// outlier therefore moves it little. The variance is winsorized, as in Yuen's test.
func EstimateLocation(values []float64) Estimate {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	count := len(sorted)
	trimCount := getTrimCount(count)
	middle := sorted[trimCount : count-trimCount]
	keptCount := float64(len(middle))
	estimate := Estimate{Center: moremath.Mean(middle), degreesOfFreedom: keptCount - 1}
	if count == 1 {
		return estimate
	}
	for i := range trimCount {
		sorted[i] = middle[0]
		sorted[count-1-i] = middle[len(middle)-1]
	}
	sumOfSquares := moremath.Variance(sorted) * float64(count-1)
	estimate.variance = sumOfSquares / (keptCount * (keptCount - 1))
	return estimate
}

// GetStandardError returns the standard error of e.Center, or NaN if there were too few values.
func (e Estimate) GetStandardError() float64 {
	if e.degreesOfFreedom < minDegreesOfFreedom {
		return math.NaN()
	}
	return math.Sqrt(e.variance)
}

// getTrimCount returns how many of count values are trimmed from each end.
func getTrimCount(count int) int { return (count - 1) / 5 }

// subtract returns the difference of two independent estimates, with Welch's degrees of freedom.
func (e Estimate) subtract(other Estimate) Estimate {
	difference := Estimate{Center: e.Center - other.Center, variance: e.variance + other.variance}
	switch {
	case e.degreesOfFreedom == 0 || other.degreesOfFreedom == 0:
		difference.degreesOfFreedom = 0
	case difference.variance == 0:
		difference.degreesOfFreedom = e.degreesOfFreedom + other.degreesOfFreedom
	default:
		a, b := e.variance/difference.variance, other.variance/difference.variance
		difference.degreesOfFreedom = 1 / (a*a/e.degreesOfFreedom + b*b/other.degreesOfFreedom)
	}
	return difference
}

// A Rule is the confidence level of an interval.
type Rule struct {
	Alpha float64 // the probability that the interval misses the true value
	// Sequential makes Alpha the probability that it ever misses, however often it is
	// recomputed as values arrive, so sampling may stop at any time. Such a confidence
	// sequence is about 1.7 times as wide as the interval for a fixed count.
	Sequential bool
}

// Interval returns the confidence interval of estimate.
func (r Rule) Interval(estimate Estimate) Interval {
	degreesOfFreedom := math.Floor(estimate.degreesOfFreedom + 1e-9)
	ownDegrees := degreesOfFreedom - estimate.borrowedDegrees
	margin := math.Inf(1)
	switch {
	case ownDegrees < minDegreesOfFreedom:
	case r.Sequential:
		margin = sequentialQuantile(ownDegrees+1, degreesOfFreedom, r.Alpha)
	default:
		margin = studentQuantile(degreesOfFreedom, r.Alpha)
	}
	if !math.IsInf(margin, 0) {
		margin *= math.Sqrt(estimate.variance)
	}
	return Interval{estimate.Center, estimate.Center - margin, estimate.Center + margin}
}

// sequentialQuantile returns the t statistic at which the evidence against a mean
// reaches 1/alpha. The evidence is the Bayes factor of Student's t-test, with a
// normal prior on the mean in units of the noise:
//
//	sqrt(share) * (1 - (1-share) * t²/(degreesOfFreedom+t²)) ^ (-(degreesOfFreedom+1)/2)
//
// Where the mean is right, that is a martingale. By Ville's inequality the
// probability that it ever reaches 1/alpha is at most alpha.
func sequentialQuantile(count, degreesOfFreedom, alpha float64) float64 {
	const prior = 0.25 // its precision, in samples
	share := prior / (count + prior)
	base := math.Pow(alpha*alpha*share, 1/(degreesOfFreedom+1))
	explained := (1 - base) / (1 - share) // t²/(degreesOfFreedom+t²)
	if explained >= 1 {
		return math.Inf(1)
	}
	return math.Sqrt(degreesOfFreedom * explained / (1 - explained))
}

// quantileCache memoizes studentQuantile, which takes a numerical search.
var quantileCache = struct {
	sync.Mutex
	values map[[2]float64]float64
}{values: map[[2]float64]float64{}}

func studentQuantile(degreesOfFreedom, alpha float64) float64 {
	quantileCache.Lock()
	defer quantileCache.Unlock()
	key := [2]float64{degreesOfFreedom, alpha}
	if _, found := quantileCache.values[key]; !found {
		quantileCache.values[key] = moremath.InvCDF(moremath.TDist{V: degreesOfFreedom})(1 - alpha/2)
	}
	return quantileCache.values[key]
}

// Noise is the variance of one observation, pooled over several comparisons.
type Noise struct{ variance, degreesOfFreedom float64 }

// EstimateNoise pools the variance of values about the mean of their group. It starts
// from a deviation of 10%, so that a few values which agree by chance do not make it small.
func EstimateNoise(groups [][]float64) Noise {
	const priorDeviation, priorWeight = 0.1, 4.0
	sumOfSquares, degreesOfFreedom := priorWeight*priorDeviation*priorDeviation, 0.0
	for _, values := range groups {
		if count := float64(len(values)); count > 1 {
			sumOfSquares, degreesOfFreedom = sumOfSquares+moremath.Variance(values)*(count-1), degreesOfFreedom+count-1
		}
	}
	return Noise{sumOfSquares / (priorWeight + degreesOfFreedom), degreesOfFreedom}
}

// applyTo returns e with at least the variance that n gives it, and with the degrees of freedom of n.
// Those are limited, since the comparisons are not equally noisy.
func (n Noise) applyTo(e Estimate) Estimate {
	const maxDegreesOfFreedom = 12
	e.variance = max(e.variance, n.variance/(e.degreesOfFreedom+1))
	e.degreesOfFreedom = max(e.degreesOfFreedom, min(n.degreesOfFreedom, maxDegreesOfFreedom))
	return e
}

// Median returns the median of values, which must not be empty.
func Median(values []float64) float64 {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
