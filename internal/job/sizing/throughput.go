package sizing

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/impls/inline"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// A throughputSearch finds the smallest pool whose throughput is within 5% of the best.
type throughputSearch struct {
	*search
	taskSeconds, cpuSeconds float64 // the wall time and CPU time of one task, in seconds
}

const (
	finalRounds        = 5
	sweepRounds        = 2
	confirmationRounds = 12
	// With no rate, the throughput of tasks that only wait grows with every worker, so the search needs a limit.
	maxThroughputWorkers = 100_000
)

// sweepFactors multiply the saturating worker count, to give the sizes that are compared.
var sweepFactors = []float64{0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 4}

func clampWorkers(n float64) int64 { return int64(min(max(math.Ceil(n), 1), maxThroughputWorkers)) }

// findAdvice benchmarks every pool at the size that should just saturate the processors, and then the best
// pools at sizes around it.
func (s *throughputSearch) findAdvice(ctx context.Context) error {
	if err := s.measureTaskTime(ctx); err != nil {
		return err
	}
	saturatingWorkers := s.estimateSaturatingWorkers()
	sampleTime := s.planSamples(float64(saturatingWorkers))
	var candidates []Choice
	for _, p := range s.Pools {
		candidates = append(candidates, newSetup(p).withSize(saturatingWorkers, s.Queue))
	}
	sortChoices(candidates, func(c Choice) float64 { return float64(c.queueKind) }) // a bounded queue first
	sortChoices(candidates, Choice.getDependencyRank)
	if err := s.recommendChoice(candidates[0], nil); err != nil {
		return err
	}

	samples := len(candidates) + min(len(candidates), maxFinalists+2)*(len(sweepFactors)*sweepRounds+2*finalRounds)
	if remainingTime := time.Duration(samples) * sampleTime; remainingTime < 2*s.scheduler.Budget {
		s.showPreview(remainingTime)
		return s.compareCandidates(ctx, candidates)
	}
	// The budget only allows a check of whether twice the workers would do better.
	candidates = slices.CompactFunc([]Choice{candidates[0], candidates[0].withSize(clampWorkers(2*float64(saturatingWorkers)), s.Queue)}, hasSameSetup)
	rounds := 1 + (len(candidates)-1)*stats.MinSamples
	s.addNote("Samples take too long here to compare pools, so only one is tried.")
	s.showPreview(time.Duration(rounds*len(candidates)) * sampleTime)
	candidates, err := s.measureChoices(ctx, s.Entry, roundsRequest{rounds: 1}, candidates...)
	if err != nil {
		return err
	}
	rankChoices(candidates, newCriterion(getSecondsPerTask), newCriterion(getConcurrency))
	if err := s.recommendChoice(candidates[0], candidates[1:]); err != nil {
		return err
	}
	return s.confirmChoice(ctx, nil, stats.MinSamples)
}

func hasSameSetup(a, b Choice) bool { return a.Setup == b.Setup }

// measureTaskTime sets taskSeconds and cpuSeconds: from the workload if it declares its wait, or else by
// running tasks with no pool.
func (s *throughputSearch) measureTaskTime(ctx context.Context) error {
	if s.Work.Wait > 0 && !s.Work.Unknown {
		const wakeUpSeconds = 2e-6 // assumed, not measured: a single sleeping task pays for a thread wake-up that concurrent tasks share
		s.taskSeconds, s.cpuSeconds = (s.Work.CPU + s.Work.Wait).Seconds(), s.Work.CPU.Seconds()+wakeUpSeconds
		return nil
	}
	const minTasksForTail = 500
	tasks := int64(1)
	if s.Work.Tree != nil {
		tasks = s.Tasks
	}
	for ; ; tasks *= 8 {
		sample, err := s.runInline(ctx, tasks)
		if err != nil {
			return err
		}
		s.taskSeconds = schema.Time.Value(sample) / 1e9
		s.cpuSeconds = min(max(schema.CPU.Value(sample)/1e9, 1e-9), s.taskSeconds)
		isSufficient := sample.Wall > 50*time.Millisecond && (tasks > minTasksForTail || !s.Work.Unknown)
		if isSufficient || sample.Wall > s.divideBudget(30) || s.Work.Tree != nil {
			break
		}
	}
	s.addNote("With no pool, one task takes %s, of which roughly %s is CPU.", units.FormatSeconds(s.taskSeconds), units.FormatSeconds(s.cpuSeconds))
	return nil
}

// estimateSaturatingWorkers returns the worker count that saturates the processors, or another resource
// that the tasks share.
func (s *throughputSearch) estimateSaturatingWorkers() int64 {
	saturatingWorkers, resourceName := s.getCPUCapacity()*s.taskSeconds/s.cpuSeconds, units.Pluralize(s.Procs, "processor")
	if s.Machine.CanThrottle(s.Procs) {
		resourceName = units.FormatCPUQuota(s.Machine)
	}
	for _, step := range s.Work.Steps {
		if step.Slots == 0 {
			continue
		}
		const drawCount = 1000
		var totalDuration time.Duration
		for id := range uint64(drawCount) {
			totalDuration += step.Duration(id)
		}
		if workerCount := float64(step.Slots) * s.taskSeconds * drawCount / totalDuration.Seconds(); workerCount < saturatingWorkers {
			saturatingWorkers, resourceName = workerCount, step.Shared
		}
	}
	s.addNote("By Little's law, about %s workers keep %s busy.", units.FormatNumber(math.Round(saturatingWorkers)), resourceName)
	if saturatingWorkers > maxThroughputWorkers {
		s.addNote("The search is limited to %s workers, where throughput still grows with each worker: give --rate to size for a load.", units.FormatCount(maxThroughputWorkers))
	}
	return clampWorkers(math.Round(saturatingWorkers))
}

// planSamples sets the task count and timeout of a sample, and returns its estimated duration.
func (s *throughputSearch) planSamples(saturatingWorkers float64) time.Duration {
	const sampleSeconds, maxTasksPerWorker, startupTime = 0.1, 20, 20 * time.Millisecond
	if s.Work.Tree == nil {
		tasksPerWorker := min(maxTasksPerWorker, max(2, 0.5/s.taskSeconds))
		s.Tasks = int64(max(min(sampleSeconds*saturatingWorkers/s.taskSeconds, 5e5), tasksPerWorker*saturatingWorkers))
	}
	sampleTime := secondsToDuration(float64(s.Tasks) * s.taskSeconds / saturatingWorkers)
	sampleTime = max(sampleTime, secondsToDuration(float64(s.Tasks)*s.cpuSeconds/s.getCPUCapacity())) // one worker can exceed a CPU quota
	s.Timeout = 2*time.Second + 6*sampleTime + s.Work.Longest
	if s.Work.Unknown { // one slow task can take longer than all the others together
		s.Timeout += s.divideBudget(6)
	}
	return sampleTime + startupTime
}

// compareCandidates selects the fastest pools, sweeps their worker counts, ranks the best sizes and
// confirms the first.
func (s *throughputSearch) compareCandidates(ctx context.Context, candidates []Choice) error {
	saturatingWorkers := float64(candidates[0].Workers)
	candidates, err := s.runStage(ctx, 1, candidates)
	if err != nil {
		return err
	}
	var sizes []Choice
	for _, c := range selectFinalists(candidates) {
		for _, factor := range sweepFactors {
			if !c.Unlimited {
				c.Workers = clampWorkers(saturatingWorkers * factor)
			}
			sizes = append(sizes, c)
		}
	}
	if sizes, err = s.runStage(ctx, sweepRounds, slices.CompactFunc(sizes, hasSameSetup)); err != nil {
		return err
	}
	// The finalists are each pool's fastest size, and its smaller ones that may be
	// as good: two samples cannot tell 5% from 10%.
	var finalists []Choice
	for i, c := range sizes {
		fastest := slices.IndexFunc(sizes, func(other Choice) bool { return other.Pool == c.Pool })
		isNearBest := stats.LooksTied(getSecondsPerTask(c), getSecondsPerTask(sizes[0])*(1+stats.TieMargin))
		if !c.missesGoal() && (i == fastest || isNearBest && c.Workers < sizes[fastest].Workers) {
			finalists = append(finalists, c)
		}
	}
	if finalists, err = s.runStage(ctx, finalRounds, finalists); err != nil {
		return err
	}
	rankChoices(finalists, newCriterion(getSecondsPerTask), newCriterion(getConcurrency), cpuCriterion, newCriterion(getMemoryCost))
	if err := s.recommendChoice(finalists[0], finalists[1:]); err != nil {
		return err
	}
	return s.confirmChoice(ctx, sizes, confirmationRounds)
}

// runStage samples choices, recommends the fastest for now, and returns them fastest first.
func (s *throughputSearch) runStage(ctx context.Context, rounds int, choices []Choice) ([]Choice, error) {
	choices, err := s.measureChoices(ctx, s.Entry, roundsRequest{rounds: rounds}, choices...)
	if err != nil {
		return nil, err
	}
	sortChoices(choices, getSecondsPerTask)
	return choices, s.recommendChoice(choices[0], choices[1:min(len(choices), maxFinalists+1)])
}

// recommendChoice sets the advice to best. It returns a bottleneckError if best did not finish.
func (s *throughputSearch) recommendChoice(best Choice, runnersUp []Choice) error {
	if best.missesGoal() {
		s.advice.RunnersUp = append([]Choice{best}, runnersUp...)
		return bottleneckError{"the pools", fmt.Sprintf("No pool finished; %s failed with %s.", best.Pool, best.MissReason)}
	}
	if best.Samples == 0 {
		best.Throughput = schema.RoundMetric(min(float64(best.Workers)/s.taskSeconds, s.getCPUCapacity()/s.cpuSeconds))
	}
	s.advice.Recommended, s.advice.RunnersUp, s.advice.Status = &best, runnersUp, Unconfirmed
	s.advice.Utilisation = schema.RoundMetric(min(best.Throughput*s.taskSeconds/getConcurrency(best), 1))
	return nil
}

// confirmChoice compares the recommendation with the fastest alternative. It takes new samples, as those
// that ranked them are biased toward the winner.
func (s *throughputSearch) confirmChoice(ctx context.Context, earlier []Choice, rounds int) error {
	recommended := *s.advice.Recommended
	alternatives := slices.Clone(s.advice.RunnersUp)
	sortChoices(alternatives, getSecondsPerTask)
	alternatives = append(alternatives, earlier...)
	i := slices.IndexFunc(alternatives, func(c Choice) bool { return !c.missesGoal() && c.Setup != recommended.Setup })
	if i < 0 {
		return nil
	}
	pair, err := s.measureChoices(ctx, s.Entry, roundsRequest{rounds: rounds}, recommended, alternatives[i])
	if err != nil {
		return err
	}
	if pair[0].missesGoal() {
		s.addNote("%s is ruled out (%s).", recommended.Pool, pair[0].MissReason)
		return s.recommendChoice(pair[1], nil)
	}
	s.judgeAgainstAlternative(pair[0], pair[1])
	return s.compareWithPlainLoop(ctx, pair[0], rounds)
}

// compareWithPlainLoop notes whether tasks run as fast with no pool, if one sample of that suggests so.
func (s *throughputSearch) compareWithPlainLoop(ctx context.Context, recommended Choice, rounds int) error {
	const maxPlausibleRatio = 1.3
	if s.taskSeconds > maxPlausibleRatio*getSecondsPerTask(recommended) {
		return nil
	}
	e := s.Entry
	e.Submitters = 1 // more would run the loop in parallel
	pair, err := s.measureChoices(ctx, e, roundsRequest{rounds: rounds}, newSetup(inline.Impl).withSize(recommended.Workers, 0), recommended)
	if err != nil {
		return err
	}
	if interval, pairs := estimateLogRatio(pair[0], pair[1], schema.Time); pairs > 0 && stats.IsTiedOrBetter(interval) {
		times := interval.Exp()
		s.addNote("A plain loop is as fast, at %s tasks/s: over %s it took %.2f to %.2f times as long as the recommended pool.",
			units.FormatNumber(pair[0].Throughput), units.Pluralize(pairs, "round"), times.Low, times.High)
	}
	return nil
}

// judgeAgainstAlternative confirms recommended if it is shown to be within 5% of alternative.
func (s *throughputSearch) judgeAgainstAlternative(recommended, alternative Choice) {
	if interval, pairs := estimateLogRatio(recommended, alternative, schema.Time); pairs > 0 && interval.IsBounded() {
		s.advice.Status = Undecided
		if stats.IsTiedOrBetter(interval) {
			s.advice.Status = Confirmed
		}
		times := interval.Exp()
		s.addNote("Over %s, the recommended pool took %.2f to %.2f times as long (95%% interval) as the fastest alternative, %s with %s.",
			units.Pluralize(pairs, "round"), times.Low, times.High, alternative.Pool, units.Pluralize(alternative.Workers, "worker"))
	}
	s.noteStdlibAlternatives(*s.advice.Recommended, schema.Time, alternative.Pool)
}
