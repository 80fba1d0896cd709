package stats

import (
	"math"
	"slices"
)

// A Scale describes the values of one metric.
type Scale struct {
	// Negligible is the largest difference that is never significant. It is added
	// to each value before the logarithm is taken, so a count can rise from 0.
	Negligible float64
	// Resolution is the step to which values were rounded. If it is 0, it is inferred.
	Resolution float64
}

// A Comparison is the estimated logarithm of the ratio of new values to old ones.
type Comparison struct {
	Estimate
	OldMedian, NewMedian float64
	Count                int // of pairs, or of values on the side that has fewer

	scale    Scale
	isLinear bool // a value is negative, so values are divided by OldMedian in place of taking logarithms
}

// A Pair is an old and a new value that were measured together.
type Pair struct {
	// Pairs of one Block share a source of noise, such as a round or a code layout.
	// A block is one observation, so more pairs in it cannot pass for a change.
	Block    int
	Old, New float64
}

// ComparePaired compares the values within each pair. There must be at least one.
func ComparePaired(pairs []Pair, scale Scale) Comparison {
	oldValues, newValues := make([]float64, len(pairs)), make([]float64, len(pairs))
	for i, pair := range pairs {
		oldValues[i], newValues[i] = pair.Old, pair.New
	}
	c := newComparison(oldValues, newValues, scale)
	differences := make(map[int][]float64, len(pairs))
	for _, pair := range pairs {
		differences[pair.Block] = append(differences[pair.Block], c.transform(pair.New)-c.transform(pair.Old))
	}
	observations := make([]float64, 0, len(differences))
	for _, block := range differences {
		observations = append(observations, Median(block))
	}
	variance := c.getRoundingVariance(oldValues, c.OldMedian) + c.getRoundingVariance(newValues, c.NewMedian)
	c.Estimate = estimateWithMinVariance(observations, variance)
	return c
}

// CompareUnpaired compares values that were measured independently. Neither side may be empty.
func CompareUnpaired(oldValues, newValues []float64, scale Scale) Comparison {
	c := newComparison(oldValues, newValues, scale)
	estimateSide := func(values []float64, median float64) Estimate {
		transformed := make([]float64, len(values))
		for i, value := range values {
			transformed[i] = c.transform(value)
		}
		return estimateWithMinVariance(transformed, c.getRoundingVariance(values, median))
	}
	c.Estimate = estimateSide(newValues, c.NewMedian).subtract(estimateSide(oldValues, c.OldMedian))
	return c
}

func newComparison(oldValues, newValues []float64, scale Scale) Comparison {
	c := Comparison{OldMedian: Median(oldValues), NewMedian: Median(newValues), Count: min(len(oldValues), len(newValues)), scale: scale}
	distinct := slices.Concat(oldValues, newValues)
	slices.Sort(distinct)
	distinct = slices.Compact(distinct)
	c.isLinear = distinct[0] < 0
	if len(distinct) == 1 && c.Count >= MinSettledSamples { // fewer can be equal by chance
		c.scale.Resolution = 0 // both sides always gave the same value
	} else if scale.Resolution == 0 {
		c.scale.Resolution = inferResolution(distinct, c.OldMedian)
	}
	return c
}

// inferResolution returns 1 for integers. Otherwise it returns the smallest gap between
// the sorted, distinct values, up to the 1% of median to which a histogram rounds latencies.
func inferResolution(distinct []float64, median float64) float64 {
	if !slices.ContainsFunc(distinct, func(value float64) bool { return value != math.Trunc(value) }) {
		return 1
	}
	resolution := math.Abs(median) / 100
	for i := 1; i < len(distinct); i++ {
		resolution = min(resolution, distinct[i]-distinct[i-1])
	}
	return resolution
}

// EstimateNew returns OldMedian after the estimated change. Unlike NewMedian, it agrees with the ratio.
func (c Comparison) EstimateNew() float64 {
	if c.OldMedian == 0 {
		return c.toFraction(c.Center)
	}
	return c.OldMedian + c.toFraction(c.Center)*math.Abs(c.OldMedian)
}

// A ComparisonRecord is all that a Gate needs of a Comparison, in a form that can be stored.
type ComparisonRecord struct {
	LogRatio         float64 `json:"log_ratio"`
	Variance         float64 `json:"variance"`
	DegreesOfFreedom float64 `json:"degrees_of_freedom"`
	Negligible       float64 `json:"negligible"`
	Resolution       float64 `json:"resolution"`
}

// ToRecord returns c without its medians.
func (c Comparison) ToRecord() ComparisonRecord {
	return ComparisonRecord{c.Center, c.variance, c.degreesOfFreedom, c.scale.Negligible, c.scale.Resolution}
}

// Restore is the inverse of ToRecord.
func (e ComparisonRecord) Restore(oldMedian float64, count int) Comparison {
	return Comparison{
		Estimate: Estimate{Center: e.LogRatio, variance: e.Variance, degreesOfFreedom: e.DegreesOfFreedom}, OldMedian: oldMedian, Count: count, scale: Scale{e.Negligible, e.Resolution},
	}
}

// IsSmallCount reports whether the values are integers, and a step of 1 is over 5% of the old median.
func (c Comparison) IsSmallCount() bool { return c.scale.Resolution == 1 && math.Abs(c.OldMedian) < 20 }

// epsilon keeps the logarithm of 0 finite.
const epsilon = 1e-18

// transform maps a value to a scale on which differences are relative changes.
func (c Comparison) transform(value float64) float64 {
	if c.isLinear {
		return value / c.getBase()
	}
	return math.Log(value + c.scale.Negligible + epsilon)
}

// getBase returns the amount to which a difference on the transformed scale is relative.
func (c Comparison) getBase() float64 { return math.Abs(c.OldMedian) + c.scale.Negligible + epsilon }

// getRoundingVariance returns the variance that values have on the transformed scale
// because they were rounded. A few rounded values can be equal by chance, so the
// probability of a value one step from the median is estimated by the rule of succession.
func (c Comparison) getRoundingVariance(values []float64, median float64) float64 {
	otherCount := 0
	for _, value := range values {
		if value != median {
			otherCount++
		}
	}
	probability := min(float64(otherCount+1)/float64(len(values)+2), 0.5)
	step := c.transform(median+c.scale.Resolution) - c.transform(median)
	if otherCount > 0 { // trimming can hide the other values, and then moves the estimate by a whole step
		step *= float64(len(values)) / float64(len(values)-2*getTrimCount(len(values)))
	}
	return step * step * probability * (1 - probability)
}

// estimateWithMinVariance is EstimateLocation for values whose variance is at least minVariance.
func estimateWithMinVariance(values []float64, minVariance float64) Estimate {
	estimate, count := EstimateLocation(values), float64(len(values))
	if minVariance/count > estimate.variance {
		estimate.variance, estimate.degreesOfFreedom = minVariance/count, count-1
	}
	return estimate
}

// Invert returns the estimate of the inverse ratio.
func (e Estimate) Invert() Estimate {
	e.Center = -e.Center
	return e
}

// AssumeExact returns e for a metric that has no noise, so that one value is enough.
func (e Estimate) AssumeExact() Estimate { return Estimate{Center: e.Center, degreesOfFreedom: 1000} }
