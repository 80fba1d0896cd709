package sizing

import (
	"context"
	"slices"

	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/schema"
)

// findCostliestClass returns the class whose requests each need most work, among those that have a good part of it.
func (s *pacedSearch) findCostliestClass() (costliest int) {
	const minWorkShare = 0.1
	maxCost := 0.0
	for index, class := range s.Classes {
		if cost := class.WorkShare / float64(class.Requests); class.WorkShare >= minWorkShare && cost > maxCost {
			costliest, maxCost = index, cost
		}
	}
	return costliest
}

// getOnTimeShares returns the share of the requests that is on time, on average over the bad days: of one class, and of the rest.
func (s *pacedSearch) getOnTimeShares(ctx context.Context, size poolSize, class int) (own, others float64) {
	days := s.listOverloadConditions()
	for _, day := range days {
		sample := s.simulateSegment(ctx, s.getSegment(day), size, s.OnFull)
		inClass := sample.Classes[class]
		own += min(inClass.Goodput/max(inClass.Offered, 1e-9), 1) / float64(len(days))
		others += min((sample.Goodput-inClass.Goodput)/max(sample.Offered-inClass.Offered, 1e-9), 1) / float64(len(days))
	}
	return own, others
}

// limitCostliestClass adds the limit that protects the other classes best on a bad day, if they gain much and the goal is still met on segments.
func (s *pacedSearch) limitCostliestClass(ctx context.Context, segments []trafficSegment) {
	const (
		minGain, minFurtherGain = 0.1, 0.02
		minOwnFraction          = 0.5 // of its goodput, which the limited class must keep
	)
	if len(s.Classes) < 2 || s.OnFull != schema.Reject || s.FixedWorkers {
		return
	}
	class := s.findCostliestClass()
	ownShare, share := s.getOnTimeShares(ctx, s.size, class)
	if share > 1-minGain {
		return
	}
	meetsGoal := func(size poolSize, running, waiting int64) bool {
		size.classLimit, size.isTight = schema.ClassLimit{Class: class, Running: running, Waiting: waiting}, true
		return !slices.ContainsFunc(segments, func(segment trafficSegment) bool { return !s.meetsGoal(ctx, segment, size, schema.Reject) })
	}
	size, maxRequests, neededShare := s.size, s.size.workers+max(s.size.queue, 0), share+minGain
	fewest := searchMinimum(1, maxRequests, func(running int64) bool { return meetsGoal(size, running, maxWorkers) })
	for _, running := range slices.Compact([]int64{fewest, fewest + fewest/4 + 1, 2*fewest + 1}) {
		waiting := searchMinimum(0, maxRequests, func(waiting int64) bool { return meetsGoal(size, running, waiting) })
		size.classLimit = schema.ClassLimit{Class: class, Running: running, Waiting: waiting}
		if own, others := s.getOnTimeShares(ctx, size, class); waiting <= maxRequests && others >= neededShare && own >= minOwnFraction*ownShare {
			s.size, s.evidence.Harm, neededShare = size, &advice.Harm{Without: share, With: others}, others+minFurtherGain
		}
	}
}
