package sizing

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/inline"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// A throughputSearch finds the smallest pool whose throughput is within 5% of the best.
type throughputSearch struct {
	*search
	taskSeconds, cpuSeconds float64 // the wall time and CPU time of one task, in seconds
}

const (
	maxSweptPools      = 3 // and the best that needs no library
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
	pools := slices.Clone(s.Pools)
	slices.SortStableFunc(pools, func(a, b impls.Impl) int { // a bounded queue comes first
		return cmp.Or(getDependencyRank(a)-getDependencyRank(b), cmp.Compare(a.Queue, b.Queue))
	})
	var candidates []advice.Choice
	for _, pool := range pools {
		candidates = append(candidates, newChoice(pool, saturatingWorkers, s.Queue))
	}
	if err := s.recommendChoice(candidates[0], nil); err != nil {
		return err
	}

	sampleCount := 2 * (len(pools) + min(len(pools), maxSweptPools+1)*len(sweepFactors) + confirmationRounds)
	if time.Duration(sampleCount)*sampleTime < s.scheduler.Budget {
		s.showPreview(s.scheduler.GetRemaining())
		return s.compareCandidates(ctx, candidates)
	}
	// The budget only allows a check of whether twice the workers would do better.
	candidates = slices.CompactFunc([]advice.Choice{candidates[0], newChoice(pools[0], clampWorkers(2*float64(saturatingWorkers)), s.Queue)}, hasSameSetup)
	rounds := 1 + (len(candidates)-1)*stats.MinSamples
	s.evidence.IsOnlyPoolTried = true
	s.showPreview(time.Duration(rounds*len(candidates)) * sampleTime)
	ranked, err := s.runStage(ctx, contest{entry: s.Entry, rounds: 1}, candidates)
	if err != nil {
		return err
	}
	return s.confirmChoice(ctx, ranked, stats.MinSamples)
}

func hasSameSetup(a, b advice.Choice) bool { return a.Setup == b.Setup }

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
	s.evidence.TaskSeconds, s.evidence.CPUSeconds = s.taskSeconds, s.cpuSeconds
	return nil
}

// estimateSaturatingWorkers returns the worker count that saturates the processors, or another resource
// that the tasks share.
func (s *throughputSearch) estimateSaturatingWorkers() int64 {
	saturatingWorkers := s.GetCPUCapacity() * s.taskSeconds / s.cpuSeconds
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
			saturatingWorkers, s.evidence.SaturatedResource = workerCount, step.Shared
		}
	}
	if s.evidence.SaturatingWorkers = math.Round(saturatingWorkers); saturatingWorkers > maxThroughputWorkers {
		s.evidence.WorkerLimit = maxThroughputWorkers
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
	sampleTime = max(sampleTime, secondsToDuration(float64(s.Tasks)*s.cpuSeconds/s.GetCPUCapacity())) // one worker can exceed a CPU quota
	s.Timeout = 2*time.Second + 6*sampleTime + s.Work.Longest
	if s.Work.Unknown { // one slow task can take longer than all the others together
		s.Timeout += s.divideBudget(6)
	}
	return sampleTime + startupTime
}

// compareCandidates ranks the pools, then the best of them at each size, and confirms the result.
func (s *throughputSearch) compareCandidates(ctx context.Context, candidates []advice.Choice) error {
	ranked, err := s.runStage(ctx, contest{entry: s.Entry, duration: s.divideBudget(4)}, candidates)
	if err != nil {
		return err
	}
	plainIndex := slices.IndexFunc(ranked, func(c advice.Choice) bool { return getDependencyRank(s.getPool(c.Pool)) == 0 })
	var sizes []advice.Choice
	for i, c := range ranked {
		for _, factor := range sweepFactors {
			if !c.MissesGoal() && (i < maxSweptPools || i == plainIndex) && (!c.Unlimited || factor == 1) {
				sizes = append(sizes, newChoice(s.getPool(c.Pool), clampWorkers(float64(c.Workers)*factor), s.Queue))
			}
		}
	}
	if ranked, err = s.runStage(ctx, contest{entry: s.Entry, duration: s.divideBudget(2)}, slices.CompactFunc(sizes, hasSameSetup)); err != nil {
		return err
	}
	return s.confirmChoice(ctx, ranked, confirmationRounds)
}

// runStage ranks choices, recommends the simplest that may be within 5% of the leader, and returns them fastest first.
func (s *throughputSearch) runStage(ctx context.Context, c contest, choices []advice.Choice) ([]advice.Choice, error) {
	const maxRunnersUp = 4
	ranked, _, err := s.rankChoices(ctx, c, choices)
	if err != nil {
		return nil, err
	}
	preferred := slices.Clone(ranked)
	s.preferSimplest(preferred, func(c advice.Choice) bool {
		return c.Row.HasRatio() && c.Row.Standing != stats.Behind && stats.LooksTied(c.Row.GetRatio().Center, 1)
	})
	others := slices.DeleteFunc(slices.Clone(ranked), func(c advice.Choice) bool { return hasSameSetup(c, preferred[0]) })
	return ranked, s.recommendChoice(preferred[0], others[:min(len(others), maxRunnersUp)])
}

// recommendChoice sets the advice to best. It returns an advice.Bottleneck if best did not finish.
func (s *throughputSearch) recommendChoice(best advice.Choice, runnersUp []advice.Choice) error {
	if best.MissesGoal() {
		s.result.RunnersUp = append([]advice.Choice{best}, runnersUp...)
		return &advice.Bottleneck{Name: advice.PoolItself, LastAttempt: &best}
	}
	if best.Samples == 0 {
		best.Throughput = schema.RoundMetric(min(float64(best.Workers)/s.taskSeconds, s.GetCPUCapacity()/s.cpuSeconds))
	}
	s.result.Recommended, s.result.RunnersUp, s.result.Status = &best, runnersUp, advice.Unconfirmed
	s.result.Utilisation = schema.RoundMetric(min(best.Throughput*s.taskSeconds/getConcurrency(best), 1))
	return nil
}

// confirmChoice compares the recommendation with the fastest other choice of ranked and, if one sample suggests that it is as
// fast, with a plain loop. It takes new samples, as those that ranked them are biased toward the winner.
func (s *throughputSearch) confirmChoice(ctx context.Context, ranked []advice.Choice, rounds int) error {
	const maxPlausibleRatio = 1.3
	choices := []advice.Choice{*s.result.Recommended}
	i := slices.IndexFunc(ranked, func(c advice.Choice) bool { return !c.MissesGoal() && !hasSameSetup(c, choices[0]) })
	if i < 0 {
		return nil
	}
	if choices = append(choices, ranked[i]); s.taskSeconds*choices[0].Throughput <= maxPlausibleRatio {
		choices = append(choices, newChoice(inline.Impl, choices[0].Workers, 0))
	}
	measured, board, err := s.rankChoices(ctx, contest{entry: s.Entry, rounds: rounds}, choices)
	if err != nil {
		return err
	}
	for i, c := range choices {
		choices[i] = measured[slices.IndexFunc(measured, func(other advice.Choice) bool { return hasSameSetup(other, c) })]
	}
	if choices[0].MissesGoal() {
		s.evidence.Failed = append(s.evidence.Failed, choices[0])
		return s.recommendChoice(choices[1], nil)
	}
	for _, other := range choices[1:] {
		logRatio, roundCount := board.Compare(choices[0].Row, other.Row)
		switch comparison := (&advice.Comparison{Other: other, Ratio: logRatio.Exp(), RoundCount: roundCount}); {
		case roundCount == 0 || !logRatio.IsBounded():
		case !other.Row.Baseline:
			if s.evidence.Alternative, s.result.Status = comparison, advice.Undecided; stats.IsTiedOrBetter(logRatio) {
				s.result.Status = advice.Confirmed
			}
		case stats.IsTiedOrBetter(logRatio.Negate()):
			s.evidence.PlainLoop = comparison
		}
	}
	return nil
}
