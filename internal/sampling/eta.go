package sampling

import (
	"fmt"
	"time"
)

// showProgress shows that a step starts now, and returns the callback for its progress.
func (s *Scheduler) showProgress(label string, total Demand) func(fraction float64) {
	start := time.Now()
	show := func(fraction float64) {
		s.Status.Show(func() string {
			elapsed := time.Since(start)
			if elapsed < time.Second || fraction == 0 {
				return s.formatPosition(total, elapsed, 0) + ": " + label
			}
			stepTime := time.Duration(float64(elapsed) / fraction)
			return fmt.Sprintf("%s: %.3g%% of %s", s.formatPosition(total, elapsed, stepTime), 100*fraction, label)
		})
	}
	show(0)
	return show
}

// formatPosition says how far sampling has got and how long it may take. The current
// step has run for elapsed, and is projected to take stepTime; 0 is unknown.
func (s *Scheduler) formatPosition(total Demand, elapsed, stepTime time.Duration) string {
	sampleCount := len(s.probes)
	position, qualifier := fmt.Sprint("sample ", sampleCount+1), "about"
	var remaining time.Duration
	switch {
	case !s.ExpectedEnd.IsZero():
		remaining = time.Until(s.ExpectedEnd)
	case total.RemainingSamples > 0:
		position += fmt.Sprint("/", sampleCount+total.RemainingSamples)
		meanTime := stepTime
		if sampleCount > 0 {
			meanTime = s.Used / time.Duration(sampleCount)
		}
		remaining = meanTime*time.Duration(total.RemainingSamples-1) + max(stepTime, meanTime) - elapsed
	default:
		position += fmt.Sprintf(", %d undecided", total.UndecidedCases)
		qualifier, remaining = "at most", s.GetRemaining()-elapsed
	}
	if remaining = remaining.Round(time.Second); remaining > 0 {
		position += fmt.Sprintf(", %s %v left", qualifier, remaining)
	}
	return position
}
