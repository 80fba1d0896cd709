package stats

// The constants that standings and verdicts depend on.
const (
	// Alpha is the error rate of a 95% confidence interval.
	Alpha = 0.05
	// OneSidedZ is the standard errors from a mean to its one-sided 95% bound.
	OneSidedZ = 1.645
	// TieMargin is the fraction by which two pools may differ and be tied.
	TieMargin = 0.05
	// LargeChange is the slowdown that a gate must rule out before it passes.
	LargeChange = 0.25
	// falseRegressionRate is the probability that an unchanged program has a regression,
	// over all of a gate's comparisons. The look at the end of the budget adds as much again.
	falseRegressionRate = 0.005
	// largeChangeAlpha is the error rate of a fixed-count interval that shows a
	// LargeChange or rules one out.
	largeChangeAlpha = 0.01

	// MinSamples is the fewest samples that have a confidence interval.
	MinSamples          = 4
	minDegreesOfFreedom = MinSamples - 1
	// MinScreeningSamples is the fewest with which a comparison can pass a screening.
	MinScreeningSamples = 2
	// MinSettledSamples is the fewest with which a ratio is settled. benchstat needs as many.
	MinSettledSamples = 6
)
