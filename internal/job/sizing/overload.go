package sizing

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/schema"
)

// simulatedGoodputShare is advice.MinGoodputShare with an allowance for the simulator's error.
const simulatedGoodputShare = 0.93

// listOverloadConditions returns the two conditions that a size must survive: more load, and slower tasks.
func (s *pacedSearch) listOverloadConditions() []condition {
	return []condition{{load: schema.RoundMetric(advice.OverloadFactor * s.LoadFactor())}, {s.LoadFactor(), s.BadDaySlowdown}}
}

// getBadDayConcurrency returns the mean number of tasks in progress on the worse day, if none is rejected.
func (s *pacedSearch) getBadDayConcurrency() float64 {
	return s.MeanRate() * s.model.mean * max(advice.OverloadFactor, s.BadDaySlowdown)
}

// hasKnownCapacity reports whether the model says how far all that a task uses can scale.
func (s *pacedSearch) hasKnownCapacity() bool {
	hasSlots := slices.ContainsFunc(s.model.steps, func(step bench.Step) bool { return step.Slots > 0 })
	return hasSlots || !slices.ContainsFunc(s.model.steps, func(step bench.Step) bool { return !step.Computes })
}

// getBadDayWorkers returns the workers with which the achievable goodput is found. If a backend's
// capacity is unknown, more workers may only overload it, so they are those of the good day.
func (s *pacedSearch) getBadDayWorkers() int64 {
	if !s.hasKnownCapacity() || s.FixedWorkers {
		return s.size.workers
	}
	const spareFactor = 1.15
	needed := spareFactor * s.getBadDayConcurrency()
	useful := math.Ceil(s.findLimitingResource().capacity * s.model.mean)
	return max(s.size.workers, int64(min(math.Ceil(needed), max(useful, 1), float64(s.getMaxUsefulWorkers()))))
}

// findAchievableGoodputs sets s.achievableGoodputs to the best that any queue gives on each bad day.
func (s *pacedSearch) findAchievableGoodputs(ctx context.Context) {
	s.achievableGoodputs = nil
	workers := s.getBadDayWorkers()
	for _, day := range s.listOverloadConditions() {
		segment, best := s.getSegment(day), 0.0
		for queue := s.size.queue; ; queue /= 3 {
			size := poolSize{workers: workers, queue: queue}
			best = max(best, s.simulateSegment(ctx, segment, size, schema.Reject).Goodput)
			if queue <= workers/10 || s.Deadline == 0 {
				break
			}
		}
		s.achievableGoodputs = append(s.achievableGoodputs, best)
	}
}

// getGoodputShare returns the part of the achievable goodput that size keeps on its worst day.
func (s *pacedSearch) getGoodputShare(ctx context.Context, size poolSize) float64 {
	share := 1.0
	for i, day := range s.listOverloadConditions() {
		if s.achievableGoodputs[i] > 0 {
			share = min(share, s.simulateSegment(ctx, s.getSegment(day), size, s.OnFull).Goodput/s.achievableGoodputs[i])
		}
	}
	return share
}

// adjustSizeForOverload replaces a size that loses goodput on a bad day by the first alternative that keeps
// it, or else by the best. Each still meets the goal on segments.
func (s *pacedSearch) adjustSizeForOverload(ctx context.Context, segments []trafficSegment) {
	s.findAchievableGoodputs(ctx)
	if s.OnFull != schema.Reject || s.FixedWorkers {
		return
	}
	meetsGoal := func(size poolSize) bool {
		size.isTight = true
		return !slices.ContainsFunc(segments, func(segment trafficSegment) bool { return !s.meetsGoal(ctx, segment, size, schema.Reject) })
	}
	original, bestShare := s.size, s.getGoodputShare(ctx, s.size)
	try := func(size poolSize) {
		const minGain = 0.02 // a smaller one is not worth a larger or less common pool
		if share := s.getGoodputShare(ctx, size); (share > bestShare+minGain || share >= simulatedGoodputShare) && meetsGoal(size) {
			s.size, bestShare = size, share
		}
	}
	// A few more workers shorten the good day's waits, which allows a shorter queue.
	moreWorkers := max(s.getBadDayWorkers(), min(original.workers+original.workers/5+1, s.getMaxUsefulWorkers()))
	canBoundWait := s.MaxWait == 0 && original.queue > 0 && slices.ContainsFunc(s.candidates, func(c impls.Impl) bool { return c.HasMaxWait })
	for _, workers := range slices.Compact([]int64{original.workers, (original.workers + moreWorkers + 1) / 2, moreWorkers}) {
		size := poolSize{workers: workers, queue: original.queue, maxWait: original.maxWait}
		if bestShare < simulatedGoodputShare {
			try(size)
		}
		if bestShare < simulatedGoodputShare && s.Queue == 0 {
			shortest := size
			shortest.queue = searchMinimum(min(s.countArrivalsIn(ctx, segments[0], size, maxPause), size.queue), size.queue, func(queue int64) bool {
				shortest.queue = queue
				return meetsGoal(shortest)
			})
			try(shortest)
		}
		if bestShare < simulatedGoodputShare && canBoundWait {
			if s.Queue == 0 {
				size.queue = min(2*size.queue, impls.MaxQueue) // the wait is what bounds it
			}
			longest := max(s.Deadline, 4*s.MaxP99, 2*maxPause).Milliseconds()
			size.maxWait = time.Millisecond * time.Duration(searchMinimum(maxPause.Milliseconds(), longest, func(milliseconds int64) bool {
				size.maxWait = time.Duration(milliseconds) * time.Millisecond
				return meetsGoal(size)
			}))
			try(size)
		}
	}
	if s.size != original {
		s.evidence.GoodDay = &advice.GoodDay{Workers: original.workers, Queue: max(original.queue, 0), GoodputShare: s.getGoodputShare(ctx, original)}
	}
	if s.size.maxWait != original.maxWait {
		s.candidates = slices.DeleteFunc(s.candidates, func(c impls.Impl) bool { return !c.HasMaxWait })
	}
}

// recordBadDays records the recommendation's goodput on each, by measurement where there is one.
func (s *pacedSearch) recordBadDays(ctx context.Context) {
	for i, day := range s.listOverloadConditions() {
		goodput := s.simulateCondition(ctx, day).Goodput
		if measured, found := s.measured[day]; found && measured.Row.IsFinished() {
			goodput = measured.Throughput
		}
		s.evidence.BadDays = append(s.evidence.BadDays, advice.BadDay{Goodput: goodput, Achievable: s.achievableGoodputs[i]})
	}
	if needed := math.Ceil(s.getBadDayConcurrency()); !s.hasKnownCapacity() && needed > float64(s.size.workers) {
		s.evidence.BadDayWorkers = needed
	}
}
