package stats

import (
	"math"
	"time"
)

// Evidence is what a run has measured of one pool's ratio to the leader.
type Evidence struct {
	LogRatio   Interval
	RoundCount int           // in which both ran
	IsRanked   bool          // it needs a standing, not only a ratio
	SampleCost time.Duration // the mean of the pool's samples
	// IsDivergent is set if the ratio depends on the length of a sample, so precision is useless.
	IsDivergent bool
}

// GetSamplingNeed is the stopping rule of a run. It returns 0 if the ratio is settled, and
// otherwise a number that grows with the samples that it lacks.
//
// With a precision, the ratio is settled when it is known to that fraction. Without one, an
// open standing comes first. Spare time then narrows each ratio to 5%, or less if it is large: 20% at 100x.
func GetSamplingNeed(e Evidence, precision float64) float64 {
	const (
		tooFewRounds    = 12    // the need of a ratio with few rounds, however well they agree
		farBehind       = 20    // times the leader
		decisiveMargin  = 0.024 // any interval this narrow is Tied or Behind
		marginPerDecade = 0.1
		decidedWeight   = 0.2 // of a ratio whose standing is not open
	)
	var need float64
	switch standing := JudgeStanding(e.LogRatio); {
	case e.IsDivergent:
	case precision > 0:
		need = getGrowthFactor(e.LogRatio, math.Log1p(precision))
	case e.LogRatio.IsAbove(math.Log(farBehind)) && e.SampleCost > time.Second:
		return 0
	case e.IsRanked && standing == Undecided:
		need = getGrowthFactor(e.LogRatio, decisiveMargin)
	case e.IsRanked && standing == Tied:
	case e.IsRanked && !IsClearlyBehind(e.LogRatio): // it may yet be tied
		need = decidedWeight * getGrowthFactor(e.LogRatio, decisiveMargin)
	default:
		need = decidedWeight * getGrowthFactor(e.LogRatio, max(logTieMargin, marginPerDecade*math.Abs(e.LogRatio.Center)/math.Ln10))
	}
	if e.RoundCount < MinSettledSamples {
		return max(need, tooFewRounds)
	}
	return need
}

// getGrowthFactor returns roughly the factor by which the samples must grow for the
// interval's half-width to reach targetMargin, or 0 if it has.
func getGrowthFactor(interval Interval, targetMargin float64) float64 {
	const unboundedMargin = 0.5
	margin := min((interval.High-interval.Low)/2, max(unboundedMargin, 2*targetMargin))
	if margin <= targetMargin {
		return 0
	}
	return (margin / targetMargin) * (margin / targetMargin)
}

// IsFutile is the stopping rule for confirming a goal: at least two samples, and most, missed it.
func IsFutile(missCount, sampleCount int) bool { return missCount >= 2 && 2*missCount > sampleCount }
