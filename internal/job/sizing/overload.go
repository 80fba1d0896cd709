package sizing

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

const (
	// overloadFactor multiplies the goal's load on a bad day.
	overloadFactor = 3
	// minGoodputShare is the part of the achievable goodput that a size must keep on a bad day.
	minGoodputShare = 0.9
	// simulatedGoodputShare allows for the simulator's error.
	simulatedGoodputShare = 0.93
)

// listBadDays returns the two conditions that a size must survive: more load, and slower tasks.
func (s *pacedSearch) listBadDays() []condition {
	return []condition{{load: schema.RoundMetric(overloadFactor * s.LoadFactor())}, {s.LoadFactor(), s.BadDaySlowdown}}
}

// getBadDayConcurrency returns the mean number of tasks in progress on the worse day, if none is rejected.
func (s *pacedSearch) getBadDayConcurrency() float64 {
	return s.MeanRate() * s.model.mean * max(overloadFactor, s.BadDaySlowdown)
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
	for _, day := range s.listBadDays() {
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
	for i, day := range s.listBadDays() {
		if s.achievableGoodputs[i] > 0 {
			share = min(share, s.simulateSegment(ctx, s.getSegment(day), size, s.OnFull).Goodput/s.achievableGoodputs[i])
		}
	}
	return share
}

// hardenSize replaces a size that loses goodput on a bad day by the first alternative that keeps
// it, or else by the best. Each still meets the goal on segments.
func (s *pacedSearch) hardenSize(ctx context.Context, segments []trafficSegment) {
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
	canBoundWait := s.MaxWait == 0 && original.queue > 0 && slices.ContainsFunc(s.candidates, func(c Setup) bool { return c.hasMaxWait })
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
		s.addNote("On a good day, %s and a queue of %s would do. On a bad day they would keep %.0f%% of the achievable goodput.",
			units.Pluralize(original.workers, "worker"), units.FormatCount(max(original.queue, 0)), 100*s.getGoodputShare(ctx, original))
	}
	if s.size.maxWait != original.maxWait {
		s.candidates = slices.DeleteFunc(s.candidates, func(c Setup) bool { return !c.hasMaxWait })
		s.strategy.requirement = "a queue that is bounded in time"
	}
}

// noteBadDays says how much of the achievable goodput the recommendation keeps, by measurement where there is one.
func (s *pacedSearch) noteBadDays(ctx context.Context) {
	var shares [2]float64
	var phrases [2]string
	for i, day := range s.listBadDays() {
		goodput := s.simulateCondition(ctx, day).Goodput
		if measured, found := s.measured[day]; found && measured.row.IsFinished() {
			goodput = measured.Throughput
		}
		shares[i], phrases[i] = 1, "no queue gives these workers any goodput"
		if s.achievableGoodputs[i] > 0 {
			shares[i] = min(goodput/s.achievableGoodputs[i], 1)
			phrases[i] = fmt.Sprintf("it keeps %.0f%% of the achievable goodput of %s/s", 100*shares[i], formatRate(s.achievableGoodputs[i]))
		}
	}
	s.addNote("At %s the load, %s. When tasks are %s slower, %s.", units.FormatLoad(overloadFactor), phrases[0], units.FormatLoad(s.BadDaySlowdown), phrases[1])
	if min(shares[0], shares[1]) < minGoodputShare && !s.FixedWorkers {
		s.addNote("No size was found that both meets the goal and keeps %s. A longer --deadline, or a pool with a bounded wait, may allow one.", units.FormatPercent(minGoodputShare))
	}
	if needed := math.Ceil(s.getBadDayConcurrency()); !s.hasKnownCapacity() && needed > float64(s.size.workers) {
		s.addNote("Achievable is with these workers. To reject nothing on such a day takes over %s, and a backend that can serve as many at once.", units.FormatNumber(needed))
	}
}
