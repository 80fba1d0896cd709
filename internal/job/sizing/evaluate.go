package sizing

import (
	"context"

	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/schema"
)

// evaluateSize sets the size to the user's, in place of the one that the search has found, if hasSize.
func (s *pacedSearch) evaluateSize(ctx context.Context, hasSize bool) {
	evaluation := new(advice.Evaluation)
	if hasSize {
		evaluation.NeededWorkers = s.size.workers
	}
	s.size = poolSize{workers: s.Workers, queue: s.Queue, maxWait: s.MaxWait}
	if s.Queue == 0 {
		s.size.queue = s.findQueueSize(ctx, []trafficSegment{s.getBusiestSegment(s.getPeakLoad())}, s.size)
		s.evidence.IsQueueChosen = true
	}
	// findLimit returns the highest factor, in steps of 5%, that meets the goal and that the workers can sustain.
	findLimit := func(getCondition func(factor float64) condition) float64 {
		const stepsPerUnit = 20
		capacity := min(s.findLimitingResource().capacity, float64(s.size.workers)/s.model.mean)
		maxSteps := int64(stepsPerUnit * min(capacity/s.MeanRate(), advice.MaxEvaluatedFactor))
		steps := searchMinimum(1, maxSteps, func(steps int64) bool {
			sample := s.simulateCondition(ctx, getCondition(float64(steps)/stepsPerUnit))
			return findViolation(s.getLimits(), sample) != "" || ctx.Err() != nil
		})
		return float64(steps-1) / stepsPerUnit
	}
	evaluation.MaxLoad = schema.RoundMetric(s.LoadFactor() * findLimit(func(factor float64) condition { return condition{load: schema.RoundMetric(factor * s.LoadFactor())} }))
	evaluation.MaxSlowdown = findLimit(func(factor float64) condition { return condition{s.LoadFactor(), factor} })
	s.result.Evaluation = evaluation
}

// measureFixedSize judges the user's configuration on real samples, and leaves its size as it is.
func (s *pacedSearch) measureFixedSize(ctx context.Context) error {
	choice, status, err := s.measureAtGoal(ctx, s.getTopChoices(1)[0])
	if err != nil {
		return err
	}
	if s.result.Status = status; choice.MissesGoal() {
		s.result.Status, s.result.Headroom = advice.Missed, 0
	} else {
		s.recordBounds(ctx, choice)
	}
	s.measured = map[condition]advice.Choice{{load: s.LoadFactor()}: choice}
	return s.recommendMeasured(ctx, choice)
}
