package sizing

import (
	"context"
	"math"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// An Evaluation is what the simulation says of a configuration that the user already has.
type Evaluation struct {
	// MaxLoad and MaxSlowdown are the highest factors at which it meets the goal, up to maxEvaluatedFactor.
	MaxLoad     float64 `json:"max_load"`
	MaxSlowdown float64 `json:"max_slowdown"`
	// NeededWorkers is the fewest that meet the goal with its headroom, or 0 if no number does.
	NeededWorkers int64 `json:"needed_workers"`
}

const maxEvaluatedFactor = 10

// evaluateSize sets the size to the user's, in place of the one that the search has found, if hasSize.
func (s *pacedSearch) evaluateSize(ctx context.Context, hasSize bool) {
	evaluation := new(Evaluation)
	if hasSize {
		evaluation.NeededWorkers = s.size.workers
	}
	s.size = poolSize{workers: s.Workers, queue: s.Queue, maxWait: s.MaxWait}
	if s.Queue == 0 {
		s.size.queue = s.findQueueSize(ctx, []trafficSegment{s.getBusiestSegment(s.getPeakLoad())}, s.size)
		s.addNote("With no --queue, a queue of %s was chosen for these workers. Give your own, since a longer one can make every task late.", units.FormatCount(s.size.queue))
	}
	// findLimit returns the highest factor, in steps of 5%, that meets the goal and that the workers can sustain.
	findLimit := func(getCondition func(factor float64) condition) float64 {
		const stepsPerUnit = 20
		capacity := min(s.findLimitingResource().capacity, float64(s.size.workers)/s.model.mean)
		maxSteps := int64(stepsPerUnit * min(capacity/s.MeanRate(), maxEvaluatedFactor))
		steps := searchMinimum(1, maxSteps, func(steps int64) bool {
			sample := s.simulateCondition(ctx, getCondition(float64(steps)/stepsPerUnit))
			return findViolation(s.getLimits(), sample) != "" || ctx.Err() != nil
		})
		return float64(steps-1) / stepsPerUnit
	}
	evaluation.MaxLoad = schema.RoundMetric(s.LoadFactor() * findLimit(func(factor float64) condition { return condition{load: schema.RoundMetric(factor * s.LoadFactor())} }))
	evaluation.MaxSlowdown = findLimit(func(factor float64) condition { return condition{s.LoadFactor(), factor} })
	s.advice.Evaluation = evaluation

	formatLimit := func(factor, unit float64) string {
		if factor >= maxEvaluatedFactor*unit {
			return "at least " + units.FormatLoad(factor)
		}
		return units.FormatLoad(factor)
	}
	if evaluation.MaxLoad == 0 {
		s.addNote("In the simulation it meets the goal at no load.")
	} else {
		s.addNote("In the simulation it meets the goal up to %s the load, or until tasks take %s as long.", formatLimit(evaluation.MaxLoad, s.LoadFactor()), formatLimit(evaluation.MaxSlowdown, 1))
	}
	if s.MaxWait == 0 && s.FanOut.Max > s.Workers+max(s.size.queue, 0) && s.OnFull == schema.Reject {
		s.addNote("A request of %d tasks does not fit in its workers and queue.", s.FanOut.Max)
	}
	switch surplus := s.Workers - evaluation.NeededWorkers; {
	case !hasSize:
	case surplus > 0:
		s.addNote("%s would meet the goal with its headroom, so %s (%.0f%%, about %s) are spare on a good day.", units.Pluralize(evaluation.NeededWorkers, "worker"),
			units.FormatCount(surplus), math.Round(100*float64(surplus)/float64(s.Workers)), units.FormatBytes(float64(surplus*goroutineBytes)))
	case surplus < 0:
		s.addNote("The goal with its headroom needs %s.", units.Pluralize(evaluation.NeededWorkers, "worker"))
	}
}

// measureFixedSize judges the user's configuration on real samples, and leaves its size as it is.
func (s *pacedSearch) measureFixedSize(ctx context.Context) error {
	choice, status, err := s.measureAtGoal(ctx, s.getTopChoices(1)[0])
	if err != nil {
		return err
	}
	if s.advice.Status = status; choice.missesGoal() {
		s.advice.Status, s.advice.Headroom = Missed, 0
		s.addNote("At the goal's load, %s.", choice.MissReason)
	} else {
		s.noteEvidence(s.getLimitsWithBacklog(ctx, s.LoadFactor()), choice)
	}
	s.measured = map[condition]Choice{{load: s.LoadFactor()}: choice}
	return s.recommendMeasured(ctx, choice)
}
