package stats

import "math"

// GetSimultaneousIntervals returns an interval for each pool's log ratio to the leader.
// The chance that any pool is wrongly shown to be behind is at most r.Alpha.
//
// The leader is chosen from the same samples, so any pair of pools could have become a
// comparison, and Alpha is divided by the number of pairs. A pool that is shown to be
// behind cannot be the best, so it is no longer counted, as in Holm's step-down method.
func (r Rule) GetSimultaneousIntervals(logRatios []Estimate) []Interval {
	moderated := make([]Estimate, len(logRatios))
	for i := range logRatios {
		moderated[i] = moderateVariance(logRatios, i)
	}
	intervals := make([]Interval, len(logRatios))
	for rivalCount := len(logRatios); ; {
		pairCount := max(rivalCount*(rivalCount+1)/2, 1)
		notBehindCount := 0
		for i, estimate := range moderated {
			intervals[i] = Rule{r.Alpha / float64(pairCount), r.Sequential}.Interval(estimate)
			if !intervals[i].IsAbove(0) {
				notBehindCount++
			}
		}
		if notBehindCount == rivalCount {
			return intervals
		}
		rivalCount = notBehindCount
	}
}

// moderateVariance returns estimates[index] with degrees of freedom borrowed from the
// other estimates, which share the machine's noise. With its own few values alone, even
// a pool at three times the leader would be undecided after the correction. Borrowing
// can raise a variance that is small by chance, and never lowers one.
func moderateVariance(estimates []Estimate, index int) Estimate {
	const maxBorrowedDegrees, maxVarianceRatio = 6, 3
	var otherVariances []float64 // of one value
	otherDegrees := 0.0
	for i, other := range estimates {
		if i != index && other.degreesOfFreedom >= minDegreesOfFreedom {
			otherVariances = append(otherVariances, other.variance*(other.degreesOfFreedom+1))
			otherDegrees += other.degreesOfFreedom
		}
	}
	e := estimates[index]
	if otherVariances == nil {
		return e
	}
	typical := Median(otherVariances) / (e.degreesOfFreedom + 1)
	e.borrowedDegrees = math.Floor(min(otherDegrees/2, maxBorrowedDegrees))
	if e.variance > maxVarianceRatio*typical { // the others say less about a pool that is much noisier
		e.borrowedDegrees = math.Floor(e.borrowedDegrees / 2)
	}
	pooled := (e.degreesOfFreedom*e.variance + e.borrowedDegrees*typical) / (e.degreesOfFreedom + e.borrowedDegrees)
	e.variance = max(e.variance, pooled)
	e.degreesOfFreedom += e.borrowedDegrees
	return e
}
