package sizing

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

const (
	roundsPerCheck = stats.MinSamples // rounds before each of the two checks of the confidence interval
	// Confirmation also takes one sample each at the peak load, at the headroom limit and on the two bad days.
	minConfirmationSamples = roundsPerCheck + 4
)

// workerGrowthFactors multiply the worker count, one after each attempt in which real pools miss the goal.
var workerGrowthFactors = []float64{1.1, 1.25, 2}

// confirmSize runs the simulated size on real pools, and increases it until it meets the goal.
func (s *pacedSearch) confirmSize(ctx context.Context) error {
	s.recommendSimulated(ctx)
	if ctx.Err() != nil {
		s.result.Headroom = s.Headroom // the search for extra headroom was interrupted
		return context.Cause(ctx)
	}
	sampleTime := s.simulateLoad(ctx, s.LoadFactor()).Wall
	remainingTime, comparesPools := minConfirmationSamples*sampleTime, false
	if timeWithRanking := remainingTime + s.divideBudget(4); len(s.candidates) > 1 && !s.FixedWorkers && timeWithRanking < s.scheduler.GetRemaining() {
		remainingTime, comparesPools = timeWithRanking, true
	}
	s.showPreview(remainingTime)
	if s.FixedWorkers {
		return s.measureFixedSize(ctx)
	}
	if comparesPools {
		if err := s.rankCandidates(ctx); err != nil {
			return err
		}
		s.recommendSimulated(ctx)
	} else if len(s.candidates) > 1 {
		s.evidence.IsOnlyPoolTried = true
	}
	for increaseCount := 0; ; {
		best, err := s.measureRecommended(ctx)
		switch {
		case err != nil:
			return err
		case !best.MissesGoal():
			return s.recommendMeasured(ctx, best)
		case !best.Row.IsFinished() && len(s.candidates) > 1:
			s.evidence.Failed = append(s.evidence.Failed, best)
			s.candidates = slices.DeleteFunc(s.candidates, func(pool impls.Impl) bool { return pool.Name == best.Pool })
		case !best.Row.IsFinished() || increaseCount == len(workerGrowthFactors) || best.Unlimited:
			return s.explainMeasuredMiss(best)
		default:
			s.increaseSize(best, workerGrowthFactors[increaseCount])
			increaseCount++
		}
		s.recommendSimulated(ctx)
	}
}

// getTopChoices returns the first count candidates, at the current size.
func (s *pacedSearch) getTopChoices(count int) (choices []advice.Choice) {
	for _, pool := range s.candidates[:min(count, len(s.candidates))] {
		c := newChoice(pool, s.size.workers, s.size.queue)
		c.OnFull, c.MaxWait, c.ClassLimit = s.OnFull, s.size.maxWait, s.size.classLimit
		choices = append(choices, c)
	}
	return choices
}

// newMeasuredEntry returns the entry for real samples of segment, at the current size.
func (s *pacedSearch) newMeasuredEntry(ctx context.Context, segment trafficSegment) schema.Entry {
	e := s.newSegmentEntry(segment, s.size)
	e.Timeout = 10*time.Second + 4*s.simulateSegment(ctx, segment, s.size, s.OnFull).Wall
	if s.Work.Opaque() { // a custom task's durations differ from the simulated ones
		e.Timeout += 10 * s.model.tail
	}
	return e
}

// getShortSegment returns the start of the busiest segment, for a sample that lasts about length.
func (s *pacedSearch) getShortSegment(length time.Duration) trafficSegment {
	segment := s.getBusiestSegment(s.LoadFactor())
	segment.first, segment.warmup = segment.first+segment.warmup, 0
	end := s.model.getArrivalTime(segment.first) + min(scaleDuration(length, segment.load), s.window.length/3)
	segment.tasks = min(s.model.findTaskAt(end)-segment.first, segment.tasks)
	return segment
}

// rankCandidates runs every candidate briefly, and then the best standard-library pool against the
// best other one. It sorts them by CPU time. The winner is confirmed on other samples than these.
func (s *pacedSearch) rankCandidates(ctx context.Context) error {
	rank := func(rounds int, choices []advice.Choice) ([]advice.Choice, error) {
		segment := s.getShortSegment(s.divideBudget(8) / time.Duration(rounds*len(choices)))
		choices, _, err := s.rankChoices(ctx, contest{entry: s.newMeasuredEntry(ctx, segment), rankedBy: schema.CPU, rounds: rounds}, choices)
		for i, c := range choices {
			choices[i].MissReason = findViolation(s.getLimits(), c.Row.GetTypicalSample())
		}
		return choices, err
	}
	choices, err := rank(1, s.getTopChoices(len(s.candidates)))
	if err != nil {
		return err
	}
	s.preferSimplest(choices, func(advice.Choice) bool { return false })
	if i := slices.IndexFunc(choices, func(c advice.Choice) bool { return getDependencyRank(s.getPool(c.Pool)) == 0 && c.Row.IsFinished() }); i > 0 {
		choices = slices.Concat(choices[i:i+1], choices[:i], choices[i+1:])
	}
	if s.finalists, err = rank(roundsPerCheck, choices[:2]); err != nil {
		return err
	}
	s.preferSimplest(s.finalists, func(c advice.Choice) bool { return c.Row.Standing != stats.Behind })
	for i, c := range slices.Concat(s.finalists, choices[2:]) {
		s.candidates[i] = s.getPool(c.Pool)
	}
	return nil
}

// measureRecommended samples the first candidate at the current size.
func (s *pacedSearch) measureRecommended(ctx context.Context) (advice.Choice, error) {
	// The peak load comes first, as a size is most likely to fail there.
	atPeak, err := s.measureAtPeak(ctx, s.getTopChoices(1)[0])
	if err != nil || atPeak.MissesGoal() {
		return atPeak, err
	}
	choice, status, err := s.measureAtGoal(ctx, atPeak)
	if err == nil && !choice.MissesGoal() {
		s.measured = map[condition]advice.Choice{{load: s.getPeakLoad()}: atPeak}
		s.measured[condition{load: s.LoadFactor()}], s.result.Status = choice, status
		if i := slices.IndexFunc(s.finalists, func(c advice.Choice) bool { return c.Pool == choice.Pool }); i >= 0 {
			s.result.Compared, s.result.RunnersUp = &s.finalists[i], slices.Delete(slices.Clone(s.finalists), i, i+1)
		}
		s.recordBounds(ctx, choice)
	}
	return choice, err
}

// measureAtGoal samples c at the goal's load, twice as often if that leaves doubt.
func (s *pacedSearch) measureAtGoal(ctx context.Context, c advice.Choice) (_ advice.Choice, status advice.Status, _ error) {
	segment := s.getBusiestSegment(s.LoadFactor())
	limits := s.getLimitsWithBacklog(ctx, segment.load)
	rounds := roundsRequest{rounds: roundsPerCheck, stopEarly: func(samples []schema.Sample) bool { return isFutile(limits, samples) }}
	var samples []schema.Sample
	for range 2 {
		measured, err := s.measureChoice(ctx, s.newMeasuredEntry(ctx, segment), rounds, c)
		if err != nil {
			return c, status, err
		}
		samples = append(samples, measured.Row.Samples...)
		if c, status = judgeChoice(limits, c.WithSamples(samples)); status != advice.Undecided {
			break
		}
	}
	return c, status, nil
}

// measureOnce takes one sample of c, and sets MissReason if it misses the goal.
func (s *pacedSearch) measureOnce(ctx context.Context, c advice.Choice, under condition) (advice.Choice, error) {
	c, err := s.measureChoice(ctx, s.newMeasuredEntry(ctx, s.getSegment(under)), roundsRequest{rounds: 1}, c)
	if err != nil {
		return c, err
	}
	c.MissReason = findViolation(s.getLimitsWithBacklog(ctx, under.load), c.Row.GetTypicalSample())
	return c, nil
}

// measureAtPeak samples c at the peak load. It retries a miss once, as a machine stall can cause one.
func (s *pacedSearch) measureAtPeak(ctx context.Context, c advice.Choice) (advice.Choice, error) {
	c, err := s.measureOnce(ctx, c, condition{load: s.getPeakLoad()})
	if err == nil && c.MissesGoal() && c.Row.IsFinished() {
		return s.measureOnce(ctx, c, condition{load: s.getPeakLoad()})
	}
	return c, err
}

// isFutile reports whether so many samples have missed the goal that sampling should stop.
func isFutile(limits []limit, samples []schema.Sample) bool {
	misses := 0
	for _, sample := range samples {
		if findViolation(limits, sample) != "" {
			misses++
		}
	}
	return stats.IsFutile(misses, len(samples))
}

// judgeChoice returns the status that c's samples support. A median over its limit sets MissReason.
func judgeChoice(limits []limit, c advice.Choice) (advice.Choice, advice.Status) {
	if !c.Row.IsFinished() {
		return c, advice.Unconfirmed
	}
	status := advice.Confirmed
	for _, l := range limits {
		switch _, verdict := stats.JudgeLimit(c.Row.GetValues(l.Metric), l.Maximum); verdict {
		case stats.Regression:
			c.MissReason = l.FormatViolation(c.Row.GetMedian(l.Metric))
			return c, advice.Unconfirmed
		case stats.Inconclusive:
			status = advice.Undecided
		}
	}
	return c, status
}

// recordBounds records the upper confidence bound of each limited metric, and the classes of which c's samples show too little.
func (s *pacedSearch) recordBounds(ctx context.Context, c advice.Choice) {
	const minClassRequests = 10
	for _, l := range s.getLimitsWithBacklog(ctx, s.LoadFactor()) {
		if interval, _ := stats.JudgeLimit(c.Row.GetValues(l.Metric), l.Maximum); interval.IsBounded() {
			s.evidence.Bounds = append(s.evidence.Bounds, advice.Bound{Limit: l.Limit, High: max(interval.High, 0)})
		}
	}
	for index, class := range c.Row.Samples[0].Classes {
		if class.Requests < minClassRequests {
			s.evidence.UnsampledClasses = append(s.evidence.UnsampledClasses, s.Classes[index].Name)
		}
	}
}

// increaseSize multiplies the worker count, and any limit of a class, by factor. It also doubles an automatic
// queue size if too many tasks were rejected.
func (s *pacedSearch) increaseSize(missed advice.Choice, factor float64) {
	scale := func(count int64) int64 { return int64(math.Ceil(float64(count) * factor)) }
	s.evidence.Undersized = append(s.evidence.Undersized, missed)
	s.size.workers = min(scale(s.size.workers), max(s.getMaxUsefulWorkers(), s.size.workers))
	s.size.classLimit.Running, s.size.classLimit.Waiting = scale(s.size.classLimit.Running), scale(s.size.classLimit.Waiting)
	if !slices.ContainsFunc(s.getLimits(), func(l limit) bool {
		return l.Unit == schema.Rejected.Unit && missed.Row.GetMedian(l.Metric) > l.Maximum
	}) {
		return
	}
	if s.MaxWait == 0 {
		s.size.maxWait = scaleDuration(s.size.maxWait, factor).Round(time.Millisecond)
	}
	if s.Queue == 0 {
		s.size.queue = min(2*s.size.queue, impls.MaxQueue)
	}
}
