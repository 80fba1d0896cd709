package sizing

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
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
	s.noteExcludedPools()
	s.recommendSimulated(ctx)
	if ctx.Err() != nil {
		s.advice.Headroom = s.Headroom // the search for extra headroom was interrupted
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
		s.addNote("Samples take too long here to compare pools, so only one is tried.")
	}
	for increaseCount := 0; ; {
		best, err := s.measureRecommended(ctx)
		switch {
		case err != nil:
			return err
		case !best.missesGoal():
			return s.recommendMeasured(ctx, best)
		case !best.row.IsFinished() && len(s.candidates) > 1:
			s.addNote("%s is ruled out (%s).", best.Pool, best.MissReason)
			s.candidates = slices.DeleteFunc(s.candidates, func(setup Setup) bool { return setup.Pool == best.Pool })
		case !best.row.IsFinished() || increaseCount == len(workerGrowthFactors) || best.Unlimited:
			return s.explainMeasuredMiss(best)
		default:
			s.increaseSize(best, workerGrowthFactors[increaseCount])
			increaseCount++
		}
		s.recommendSimulated(ctx)
	}
}

// getTopChoices returns the first count candidates, at the current size.
func (s *pacedSearch) getTopChoices(count int) (choices []Choice) {
	for _, setup := range s.candidates[:min(count, len(s.candidates))] {
		setup.MaxWait = s.size.maxWait
		choices = append(choices, setup.withSize(s.size.workers, s.size.queue))
	}
	return choices
}

// measureSegment samples choices on segment.
func (s *pacedSearch) measureSegment(ctx context.Context, segment trafficSegment, request roundsRequest, choices ...Choice) ([]Choice, error) {
	e := s.newSegmentEntry(segment, s.size)
	e.Timeout = 10*time.Second + 4*s.simulateSegment(ctx, segment, s.size, s.OnFull).Wall
	if s.Work.Opaque() { // a custom task's durations differ from the simulated ones
		e.Timeout += 10 * s.model.tail
	}
	return s.measureChoices(ctx, e, request, choices...)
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
	measure := func(rounds int, choices []Choice) ([]Choice, error) {
		segment := s.getShortSegment(s.divideBudget(8) / time.Duration(rounds*len(choices)))
		choices, err := s.measureSegment(ctx, segment, roundsRequest{rounds: rounds}, choices...)
		for i, c := range choices {
			choices[i].MissReason = findViolation(s.getLimits(), c.row.GetTypicalSample())
		}
		return choices, err
	}
	choices, err := measure(1, s.getTopChoices(len(s.candidates)))
	if err != nil {
		return err
	}
	sortChoices(choices, getCPUCost)
	if i := slices.IndexFunc(choices, func(c Choice) bool { return c.stdlibOnly && c.row.IsFinished() }); i > 0 {
		choices = slices.Concat(choices[i:i+1], choices[:i], choices[i+1:])
	}
	finalists, err := measure(roundsPerCheck, choices[:2])
	if err != nil {
		return err
	}
	rankChoices(finalists, cpuCriterion)
	s.finalists = finalists
	for i, c := range slices.Concat(finalists, choices[2:]) {
		s.candidates[i] = c.Setup
	}
	return nil
}

// measureRecommended samples the first candidate at the current size.
func (s *pacedSearch) measureRecommended(ctx context.Context) (Choice, error) {
	// The peak load comes first, as a size is most likely to fail there.
	atPeak, err := s.measureAtPeak(ctx, s.getTopChoices(1)[0])
	if err != nil || atPeak.missesGoal() {
		return atPeak, err
	}
	choice, status, err := s.measureAtGoal(ctx, atPeak)
	if err == nil && !choice.missesGoal() {
		s.measured = map[condition]Choice{{load: s.getPeakLoad()}: atPeak}
		s.measured[condition{load: s.LoadFactor()}], s.advice.Status = choice, status
		if i := slices.IndexFunc(s.finalists, func(c Choice) bool { return c.Pool == choice.Pool }); i >= 0 {
			s.advice.Compared, s.advice.RunnersUp = &s.finalists[i], slices.Delete(slices.Clone(s.finalists), i, i+1)
		}
		s.noteEvidence(s.getLimitsWithBacklog(ctx, s.LoadFactor()), choice)
	}
	return choice, err
}

// measureAtGoal samples c at the goal's load, twice as often if that leaves doubt.
func (s *pacedSearch) measureAtGoal(ctx context.Context, c Choice) (_ Choice, status Status, _ error) {
	segment := s.getBusiestSegment(s.LoadFactor())
	limits := s.getLimitsWithBacklog(ctx, segment.load)
	rounds := roundsRequest{rounds: roundsPerCheck, stopEarly: func(samples []schema.Sample) bool { return isFutile(limits, samples) }}
	var samples []schema.Sample
	for range 2 {
		measured, err := s.measureSegment(ctx, segment, rounds, c)
		if err != nil {
			return c, status, err
		}
		samples = append(samples, measured[0].row.Samples...)
		if c, status = judgeChoice(limits, c.withSamples(samples)); status != Undecided {
			break
		}
	}
	return c, status, nil
}

// measureOnce takes one sample of c, and sets MissReason if it misses the goal.
func (s *pacedSearch) measureOnce(ctx context.Context, c Choice, under condition) (Choice, error) {
	measured, err := s.measureSegment(ctx, s.getSegment(under), roundsRequest{rounds: 1}, c)
	if err != nil {
		return c, err
	}
	c = measured[0]
	c.MissReason = findViolation(s.getLimitsWithBacklog(ctx, under.load), c.row.GetTypicalSample())
	return c, nil
}

// measureAtPeak samples c at the peak load. It retries a miss once, as a machine stall can cause one.
func (s *pacedSearch) measureAtPeak(ctx context.Context, c Choice) (Choice, error) {
	c, err := s.measureOnce(ctx, c, condition{load: s.getPeakLoad()})
	if err == nil && c.missesGoal() && c.row.IsFinished() {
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
func judgeChoice(limits []limit, c Choice) (Choice, Status) {
	if !c.row.IsFinished() {
		return c, Unconfirmed
	}
	status := Confirmed
	for _, l := range limits {
		switch _, verdict := stats.JudgeLimit(c.row.GetValues(l.Metric), l.maximum); verdict {
		case stats.Regression:
			c.MissReason = l.formatViolation(c.row.GetMedian(l.Metric))
			return c, Unconfirmed
		case stats.Inconclusive:
			status = Undecided
		}
	}
	return c, status
}

// noteEvidence notes the upper confidence bound of each limited metric.
func (s *pacedSearch) noteEvidence(limits []limit, c Choice) {
	var bounds []string
	var rejections string
	for _, l := range limits {
		interval, verdict := stats.JudgeLimit(c.row.GetValues(l.Metric), l.maximum)
		switch {
		case !interval.IsBounded(), l.Title == backlogGrowthMetric.Title && verdict == stats.Unchanged:
		case l.Title == schema.Rejected.Title && slices.Max(c.row.GetValues(l.Metric)) == 0:
			rejections = " No task was rejected."
		default:
			bounds = append(bounds, fmt.Sprintf("%s at most %s (limit %s)", l.Title, l.Format(max(interval.High, 0)), l.Format(l.maximum)))
		}
	}
	sample := c.row.Samples[0]
	tasks := sample.Tasks - sample.Warmup
	s.addNote("%s of the busiest stretch (%s over %s, after %s to warm up) show, with 95%% confidence: %s.%s",
		units.Pluralize(c.Samples, "sample"), units.Pluralize(tasks, "task"), units.FormatSeconds(float64(tasks)/sample.Offered),
		units.FormatCount(sample.Warmup), cmp.Or(strings.Join(bounds, ", "), "nothing"), rejections)
}

// increaseSize multiplies the worker count by factor. It also doubles an automatic queue size if too many
// tasks were rejected.
func (s *pacedSearch) increaseSize(missed Choice, factor float64) {
	sample := missed.row.GetTypicalSample()
	s.addNote("The simulation and the measurement disagree: with %s at %s the load, %s. The size was raised.",
		units.Pluralize(s.size.workers, "worker"), units.FormatLoad(sample.LoadFactor()), missed.MissReason)
	s.size.workers = min(int64(math.Ceil(float64(s.size.workers)*factor)), max(s.getMaxUsefulWorkers(), s.size.workers))
	if s.MaxWait == 0 && missed.row.GetMedian(schema.Rejected) > maxRejectedFraction {
		s.size.maxWait = scaleDuration(s.size.maxWait, factor).Round(time.Millisecond)
	}
	if s.Queue == 0 && missed.row.GetMedian(schema.Rejected) > maxRejectedFraction {
		s.size.queue = min(2*s.size.queue, impls.MaxQueue)
	}
}
