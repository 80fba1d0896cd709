package sizing

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/exec/simulator"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// A pacedSearch finds the smallest pool that meets the goal, for traffic with an arrival rate.
type pacedSearch struct {
	*search
	candidates []impls.Impl // the pools that can serve the goal, the preferred one first
	model      trafficModel
	meanError  float64         // the relative standard error of a custom task's measured mean duration
	finalists  []advice.Choice // with the samples that ranked them
	window     timeWindow      // that samples replay
	minute     timeWindow      // the busiest, if there are classes
	size       poolSize
	// hasNoMargin is set if no size meets the goal with the allowance for the simulator's error. Real samples then decide.
	hasNoMargin bool
	// measured holds the recommended pool's samples at the current size, by condition.
	measured           map[condition]advice.Choice
	achievableGoodputs []float64 // on each of listOverloadConditions
	// simulations caches the results of simulateSegment, which is deterministic.
	simulations map[schema.Scenario]schema.Sample
}

// A poolSize has the meanings of impls.Config.
type poolSize struct {
	workers, queue int64
	maxWait        time.Duration
	classLimit     schema.ClassLimit
	isTight        bool // a simulation may reject more, since a shorter queue is the point
}

func (s *pacedSearch) findAdvice(ctx context.Context) error {
	defer func() { s.model.Close() }()
	if err := s.selectStrategy(ctx); err != nil {
		return err
	}
	if err := s.checkAgainstLog(ctx); err != nil {
		return err
	}
	if err := s.buildTaskModel(ctx); err != nil {
		return err
	}
	if s.MaxP99 == 0 && s.Deadline == 0 {
		s.MaxP99 = max(100*time.Millisecond, secondsToDuration(s.model.mean/s.GetMeanFanOut()))
		s.evidence.HasDefaultGoal = true
	}
	if err := s.checkCapacity(); err != nil {
		return err
	}
	if err := s.findWindow(); err != nil {
		return err
	}
	if s.Classes != nil {
		s.minute = s.findBusiestMinute()
	}
	load := s.getPeakLoad() * (1 + stats.OneSidedZ*s.meanError) // the profile may include too few slow tasks
	segments := []trafficSegment{s.getBusiestSegment(load), {tasks: s.model.tasks, condition: condition{load: load}}}
	err := s.findSize(ctx, segments)
	if b, isBottleneck := errors.AsType[*advice.Bottleneck](err); isBottleneck && s.FixedWorkers {
		s.evidence.Bottleneck = b
	} else if err != nil {
		return err
	}
	if s.FixedWorkers {
		s.evaluateSize(ctx, err == nil)
	}
	s.adjustSizeForOverload(ctx, segments)
	s.limitCostliestClass(ctx, segments)
	if s.ReplaysTrace() && s.Trace.Max > s.Cutoff+s.window.length {
		s.evidence.Cutoff = s.Cutoff
	}
	return s.confirmSize(ctx)
}

// getPeakLoad returns the goal's load factor with the requested headroom.
func (s *pacedSearch) getPeakLoad() float64 { return s.getLoadWithHeadroom(s.Headroom) }

func (s *pacedSearch) getLoadWithHeadroom(headroom float64) float64 {
	return schema.RoundMetric(s.LoadFactor() * (1 + headroom))
}

// The estimated memory of a goroutine, and of a task in a queue.
const goroutineBytes, queuedBytes = 2800, 32

// simulateSegment returns the sample that a pool with no overhead would produce.
func (s *pacedSearch) simulateSegment(ctx context.Context, segment trafficSegment, size poolSize, onFull schema.OverflowPolicy) schema.Sample {
	e := s.newSegmentEntry(segment, size)
	e.OnFull = onFull
	if sample, found := s.simulations[e.Scenario]; found {
		return sample
	}
	scenario := e.Scenario
	scenario.Queue = max(size.queue, 0)
	arrivals := arrival.NewSubschedule(s.model.Schedule, uint64(segment.first), segment.load)
	steps, stride, lastArrival := slices.Clone(s.model.steps), uint64(s.FanOut.GetStride()), arrivals.Due(uint64(max(segment.tasks-1, 0)))
	for i, step := range s.model.steps {
		steps[i].Duration = func(id uint64) time.Duration {
			duration := step.Duration(uint64(segment.first)*stride + id)
			if i == 0 && s.Trace.Max > 0 && duration > scenario.Cutoff { // the trace's own step
				duration = scenario.ApplyCutoff(duration, lastArrival-arrivals.Due(id/stride))
			}
			return scaleDuration(duration, cmp.Or(segment.slowdown, 1))
		}
	}
	result := simulator.Config{Scenario: scenario, Steps: steps, Arrivals: arrivals, CPUQuota: s.Machine.CPUQuota}.Run(ctx)

	queued := min(result.PeakWaiting, scenario.Queue)
	memory := goroutineBytes*(result.PeakRunning+result.PeakWaiting-queued) + queuedBytes*queued
	usage := schema.Usage{Wall: result.Wall, StartMemory: 1, PeakMemory: memory}
	sample := schema.Sample{Entry: e, Outcome: schema.Outcome{Status: schema.OK, Usage: usage, Latency: result.Latency, Completion: result.Completion}}
	if ctx.Err() == nil { // a cancelled simulation is incomplete
		s.simulations[e.Scenario] = sample
	}
	return sample
}

// simulateCondition simulates the busiest segment with the current size.
func (s *pacedSearch) simulateCondition(ctx context.Context, c condition) schema.Sample {
	return s.simulateSegment(ctx, s.getSegment(c), s.size, s.OnFull)
}

func (s *pacedSearch) simulateLoad(ctx context.Context, load float64) schema.Sample {
	return s.simulateCondition(ctx, condition{load: load})
}

// meetsGoal reports whether size meets the goal in a simulation. It returns true once ctx is cancelled, so
// that a search ends.
func (s *pacedSearch) meetsGoal(ctx context.Context, segment trafficSegment, size poolSize, onFull schema.OverflowPolicy) bool {
	sample := s.simulateSegment(ctx, segment, size, onFull)
	isExceeded := func(l limit) bool {
		const tightFraction = 0.5
		if size.isTight {
			l.simulatedFraction = max(l.simulatedFraction, tightFraction)
		}
		return l.Value(sample) > l.Maximum*l.simulatedFraction
	}
	return !slices.ContainsFunc(s.getLimits(), isExceeded) || ctx.Err() != nil
}

// maxUtilisation is the largest fraction of the workers that may be busy at the peak load. Above it, a pool
// recovers too slowly from a pause.
const maxUtilisation = 0.97

// findSize finds the fewest workers, and then the shortest queue, that meet the goal on segments:
// the busiest one first, and then the whole model, which is slower to simulate.
func (s *pacedSearch) findSize(ctx context.Context, segments []trafficSegment) error {
	busySeconds := s.model.mean / maxUtilisation
	if s.Queue == impls.Unbuffered && s.OnFull == schema.Reject {
		busySeconds += time.Millisecond.Seconds() // with no queue, only spare workers absorb a late wake-up
	}
	maxUseful := s.getMaxUsefulWorkers()
	size := poolSize{workers: min(max(int64(math.Ceil(s.MeanRate()*(1+s.Headroom)*busySeconds)), 1), maxUseful), queue: s.Queue, maxWait: s.MaxWait}
	if s.candidates[0].NoWorkerLimit {
		size.workers, maxUseful = maxWorkers, maxWorkers
	}
	if s.Queue == 0 {
		size.queue = impls.MaxQueue
	}
	for _, segment := range segments {
		size.workers = searchMinimum(size.workers, maxUseful, func(workers int64) bool {
			size.workers = workers
			return s.meetsGoal(ctx, segment, size, s.OnFull)
		})
		if size.workers > maxUseful {
			size.workers = maxUseful
			s.hasNoMargin = true
			if !s.meetsGoal(ctx, segment, size, s.OnFull) {
				return s.explainSimulatedMiss(ctx, segment, size)
			}
		}
	}
	if s.Queue == 0 {
		size.queue = s.findQueueSize(ctx, segments, size)
	}
	s.size = size
	return context.Cause(ctx)
}

// maxPause is how long the process may not run, which the simulation does not model.
const maxPause = 25 * time.Millisecond

// findQueueSize returns the shortest queue that meets the goal with size's workers. It holds at least
// the tasks that arrive during the longest allowed wait, or during a pause, and no more if no queue meets it.
func (s *pacedSearch) findQueueSize(ctx context.Context, segments []trafficSegment, size poolSize) int64 {
	wait := max(s.MaxP99, maxPause)
	if spare := s.Deadline - s.model.p99; s.Deadline > 0 && (s.MaxP99 == 0 || spare < wait) {
		wait = spare // a longer queue would only make every task late
	}
	size.queue = impls.MaxQueue
	queue := s.countArrivalsIn(ctx, segments[0], size, wait)
	for _, segment := range segments {
		size.queue = impls.MaxQueue
		if s.meetsGoal(ctx, segment, size, schema.Reject) {
			queue = searchMinimum(queue, impls.MaxQueue, func(queue int64) bool {
				size.queue = queue
				return s.meetsGoal(ctx, segment, size, schema.Reject)
			})
		}
	}
	return queue
}

// countArrivalsIn returns the tasks that arrive during wait, or that size's workers can start if that is fewer.
func (s *pacedSearch) countArrivalsIn(ctx context.Context, busiest trafficSegment, size poolSize, wait time.Duration) int64 {
	rate := s.simulateSegment(ctx, busiest, size, s.OnFull).Offered * s.LoadFactor() / busiest.load
	if s.model.mean > 0 {
		rate = min(rate, float64(size.workers)/s.model.mean)
	}
	return min(max(int64(rate*s.GetMeanFanOut()*wait.Seconds()), 1), impls.MaxQueue)
}

// findHeadroom returns the largest fraction of extra load at which the current size meets the goal.
func (s *pacedSearch) findHeadroom(ctx context.Context) float64 {
	const maxHeadroomPercent = 200
	if s.FixedWorkers { // the requested headroom may not be there
		return max(schema.RoundMetric(min(s.result.MaxLoad/s.LoadFactor()-1, s.Headroom)), 0)
	}
	if s.Trace.Max > 0 { // the log shows no more
		return s.Headroom
	}
	requestedPercent := int64(math.Round(100 * s.Headroom))
	meetsOnBusiest := func(percent int64) bool {
		return s.meetsGoal(ctx, s.getBusiestSegment(s.getLoadWithHeadroom(float64(percent)/100)), s.size, s.OnFull)
	}
	meetsOnAllTraffic := func(percent int64) bool {
		allTasks := trafficSegment{tasks: s.model.tasks, condition: condition{load: s.getLoadWithHeadroom(float64(percent) / 100)}}
		return percent <= requestedPercent || s.meetsGoal(ctx, allTasks, s.size, s.OnFull)
	}
	capacity := min(s.findLimitingResource().capacity, maxUtilisation*float64(s.size.workers)/s.model.mean)
	maximum := int64(min(100*(capacity/s.MeanRate()-1), maxHeadroomPercent))
	percent := min(searchMinimum(requestedPercent+1, maximum, func(percent int64) bool { return !meetsOnBusiest(percent) })-1, max(maximum, requestedPercent))
	percent -= searchMinimum(0, percent, func(reduction int64) bool { return meetsOnAllTraffic(percent - reduction) })
	return max(float64(percent)/100, s.Headroom)
}

// searchMinimum returns the smallest number from low to high that is sufficient, to within 1%. Every larger
// number must be sufficient too. If none is, the result exceeds high.
func searchMinimum(low, high int64, isSufficient func(int64) bool) int64 {
	if low > high || isSufficient(low) {
		return low
	}
	next := low
	for step := max(low/50, 1); ; step *= 2 {
		if next == high {
			return high + 1
		}
		low, next = next, min(next+step, high)
		if isSufficient(next) {
			break
		}
	}
	for next-low > max(low/100, 1) {
		if middle := (low + next) / 2; isSufficient(middle) {
			next = middle
		} else {
			low = middle
		}
	}
	return next
}
