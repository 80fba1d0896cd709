package stats

import "math"

// A Verdict is what has been shown about the change in a metric.
type Verdict string

// The verdicts. Each follows from a Judgement's Change and the gate's threshold.
const (
	Regression   Verdict = "regression"  // worse by more than the threshold, and the interval excludes 0
	Improvement  Verdict = "improvement" // the same, in the other direction
	Unchanged    Verdict = "unchanged"   // the interval ends within the threshold
	Inconclusive Verdict = "undecided"
)

// A Gate judges the comparisons of one command.
type Gate struct {
	Threshold       float64 // the fraction by which a metric may get worse
	ComparisonCount int     // each one is a chance of a false regression
	Sequential      bool    // samples are taken until the verdict is settled
	// FinalLook marks the look at the end of the budget. That time was fixed in
	// advance, so this look can test for a change as if it were the only one.
	FinalLook bool
	// Precision, if positive, is the fraction to which a change must be known before it is settled.
	Precision float64
	// Noise is that of all the comparisons. It can rule out a LargeChange with fewer samples than one's own noise can.
	Noise Noise
}

// A Judgement is a verdict with its evidence.
type Judgement struct {
	Verdict Verdict
	// Change is a fraction of the old median or, if that is 0, an absolute difference.
	// Its bounds are the ones that decided the verdict; each has at least 95% confidence.
	Change Interval
	// IsNegligible is set if the verdict is Unchanged only because of Scale.Negligible.
	IsNegligible bool
	// LooksLarge is set if the estimate is worse by LargeChange. ReachesLarge is set
	// if the verdict is Inconclusive and the interval reaches LargeChange.
	LooksLarge, ReachesLarge bool
	// PassesScreening is set if the estimate is within the threshold and, given Gate.Noise,
	// a LargeChange is ruled out. That is enough only for code that the change is not known to affect.
	PassesScreening bool
	// Priority is the comparison's relative need of more samples. It is 0 if the verdict is settled.
	Priority int
	// GrowthFactor estimates how many times as many samples would decide an Inconclusive verdict.
	GrowthFactor float64
}

// Judge decides whether the new values of c are worse than the old.
func (g Gate) Judge(c Comparison, higherIsBetter bool) Judgement {
	worsening := c.Estimate
	if higherIsBetter {
		worsening = worsening.Invert()
	}
	limit := c.toLogRatio(g.Threshold)
	large := max(c.toLogRatio(LargeChange), limit)
	verdict, interval, settled := g.decide(worsening, limit, large)
	pooled := g.Noise.applyTo(worsening)
	if c.scale.Negligible > 0 { // a count, which has next to no noise
		pooled.variance = 0
	} else if verdict == Inconclusive && interval.IsBounded() && !interval.IsBelow(large) {
		interval.High = min(interval.High, max(Rule{Alpha: largeChangeAlpha}.Interval(pooled).High, limit))
	}
	j := Judgement{
		Verdict: verdict, LooksLarge: interval.Center >= large,
		ReachesLarge: verdict == Inconclusive && !interval.IsBelow(large),
	}
	if verdict == Inconclusive {
		const maxGrowth = 16 // a change that is close to the threshold needs any number
		distance := limit - interval.Center
		if j.ReachesLarge && interval.Center < limit { // what the gate needs first
			distance = large - interval.Center
		}
		margin := interval.High - interval.Center
		if distance < 0 { // it must be shown to exceed 0
			distance, margin = interval.Center, interval.Center-interval.Low
		}
		j.GrowthFactor = min(math.Pow(margin/max(distance, epsilon), 2), maxGrowth)
	}
	const screeningZ = 2.33 // one-sided 99%
	j.PassesScreening = verdict == Unchanged || -large < worsening.Center && worsening.Center < limit && worsening.Center+screeningZ*math.Sqrt(pooled.variance) < large
	switch {
	case settled && g.Precision > 0 && interval.High-interval.Low > 2*c.toLogRatio(g.Precision):
		j.Priority = 1
	case settled:
	case j.LooksLarge:
		j.Priority = 32
	case interval.Center > limit || !interval.IsBounded():
		j.Priority = 8
	case j.ReachesLarge:
		j.Priority = 3
	default:
		j.Priority = 1
	}
	if higherIsBetter {
		interval = interval.Negate()
	}
	j.Change = Interval{c.toFraction(interval.Center), c.toFraction(interval.Low), c.toFraction(interval.High)}
	j.IsNegligible = verdict == Unchanged && !higherIsBetter && !j.Change.IsAtMost(g.Threshold)
	return j
}

// decide takes log ratios in which higher is worse. It returns the verdict, the
// interval from which the verdict follows, and whether more samples could change it.
func (g Gate) decide(worsening Estimate, limit, large float64) (_ Verdict, _ Interval, settled bool) {
	isFixedCount := !g.Sequential || g.FinalLook
	plain := Rule{Alpha, g.Sequential}.Interval(worsening)
	// A change is tested with a Bonferroni correction, unless it is shown to be large.
	changeTest := Rule{2 * falseRegressionRate / float64(max(g.ComparisonCount, 1)), !isFixedCount}.Interval(worsening)
	largeTest := plain // at any one look, a confidence sequence has more than 99% confidence
	if isFixedCount {
		largeTest = Rule{Alpha: largeChangeAlpha}.Interval(worsening)
	}
	if largeTest.IsAbove(large) || largeTest.IsBelow(-large) {
		changeTest = largeTest
	}

	interval := plain
	looksWorse, looksBetter := worsening.Center > limit, worsening.Center < -limit
	if looksWorse {
		interval.Low = changeTest.Low
	}
	switch {
	case looksWorse && changeTest.IsAbove(0):
		return Regression, interval, plain.IsAbove(limit) // near the threshold, it may yet fall below it
	case looksBetter && changeTest.IsBelow(0):
		interval.High = changeTest.High
		return Improvement, interval, true
	case looksBetter && plain.IsAtMost(limit):
		interval.High = max(plain.High, 0) // the corrected test does not exclude 0
		return Unchanged, interval, false
	case plain.IsAtMost(limit):
		return Unchanged, interval, true
	}
	interval.High = max(plain.High, largeTest.High)
	return Inconclusive, interval, false
}

// toLogRatio converts a fraction of the old median, but at least the negligible difference.
func (c Comparison) toLogRatio(fraction float64) float64 {
	return math.Log1p(max(fraction*(math.Abs(c.OldMedian)+epsilon), c.scale.Negligible) / c.getBase())
}

// toFraction converts a log ratio to the unit of Judgement.Change.
func (c Comparison) toFraction(logRatio float64) float64 {
	difference := math.Expm1(logRatio) * c.getBase()
	if c.OldMedian == 0 {
		return difference
	}
	return max(difference/math.Abs(c.OldMedian), -1)
}

// IsShareLarger reports whether a share of count random samples is significantly larger than oldShare of oldCount, divided by ratio.
func IsShareLarger(share, count, oldShare, oldCount, ratio float64) bool {
	const minStandardErrors = 3
	getVariance := func(share, count float64) float64 { return max(share*(1-share), 0) / max(count, 1) }
	return share-oldShare/ratio >= minStandardErrors*math.Sqrt(getVariance(share, count)+getVariance(oldShare, oldCount)/(ratio*ratio))
}
