package sizing

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls/inline"
	"github.com/poolbench/poolbench/impls/unbounded"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/arith"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/timer"
)

// runInline runs tasks of the goal's workload sequentially, with no pool.
func (s *search) runInline(ctx context.Context, tasks int64) (schema.Sample, error) {
	e := s.Entry
	e.Pool = inline.Impl.Name
	e.Scenario = schema.Scenario{Workload: s.Workload, Tasks: tasks, Workers: s.Workers, Submitters: 1, Procs: s.Procs}
	e.Timeout = time.Minute + plan.GetDefaultTimeout(e.Scenario, s.Work)
	sample, err := s.takeRequiredSample(ctx, e)
	if err == nil && sample.Failed() {
		err = &advice.Bottleneck{Name: advice.TaskItself, Failure: sample.Failure()}
	}
	return sample, err
}

// newProfileEntry returns an entry that records task durations, with one goroutine per task.
func (s *search) newProfileEntry(workload string, rate float64, length time.Duration) schema.Entry {
	e := s.Entry
	e.Pool, e.RecordDurations = unbounded.Impl.Name, true
	e.Scenario = schema.Scenario{
		Workload: workload, Workers: s.Workers, Submitters: s.Submitters, Procs: s.Procs,
		Rate: max(int64(math.Round(rate)), 1), OnFull: schema.Block,
	}
	e.Tasks = max(int64(length.Seconds()*e.MeanRate()), 4)
	e.Timeout = 15*time.Second + secondsToDuration(2*e.ArrivalSeconds())
	return e
}

// calibrateSteps returns the built-in steps with the durations that they really take on this machine.
func (s *pacedSearch) calibrateSteps(ctx context.Context, steps []bench.Step) ([]bench.Step, error) {
	const sleepTime, cpuTime, length = 500 * time.Microsecond, 200 * time.Microsecond, 300 * time.Millisecond
	// measureMean returns 0 if no step is of that kind, or if the sample fails.
	measureMean := func(computes bool, workload string, rate float64) (time.Duration, error) {
		if !slices.ContainsFunc(steps, func(step bench.Step) bool { return step.Computes == computes }) {
			return 0, nil
		}
		sample, err := s.takeRequiredSample(ctx, s.newProfileEntry(workload, rate, min(length, s.divideBudget(20))))
		if err != nil || sample.Failed() {
			return 0, err
		}
		return durationHistogram(sample.Durations).getTrimmedMean(), nil
	}
	measuredSleep, err := measureMean(false, "sleep:500us", min(max(s.MeanRate(), 500), 20_000))
	if err != nil {
		return nil, err
	}
	measuredCPU, err := measureMean(true, "cpu:200us", 0.5*s.GetCPUCapacity()/cpuTime.Seconds()) // half of the CPU capacity
	wakeUpDelay := max(measuredSleep-timer.EstimateSleepDuration(sleepTime), 0)
	cpuSlowdown := max(float64(measuredCPU)/float64(cpuTime), 1)
	calibrated := slices.Clone(steps)
	for i, step := range steps {
		calibrated[i].Duration = func(id uint64) time.Duration {
			d := step.Duration(id)
			switch {
			case step.Computes:
				return scaleDuration(d, cpuSlowdown)
			case d > 0:
				return timer.EstimateSleepDuration(d) + wakeUpDelay
			}
			return 0
		}
	}
	return calibrated, err
}

// profileWorkload measures a custom task, whose steps are unknown, at the peak load. It returns steps with
// the same distribution of durations.
func (s *pacedSearch) profileWorkload(ctx context.Context) ([]bench.Step, error) {
	const (
		targetError = 0.05 // relative standard error of the mean
		maxStages   = 3
	)
	singleTask, err := s.runInline(ctx, 1)
	if err != nil {
		return nil, err
	}
	var histogram durationHistogram
	var cpu time.Duration
	for stage := 0; stage < maxStages && (stage < 2 || histogram.getRelativeError() > targetError); stage++ {
		length := s.divideBudget(7)
		if stage == 0 { // a short first sample detects a large overload quickly
			length = s.divideBudget(60)
		}
		sample, err := s.takeProfileSample(ctx, length, singleTask.Wall)
		if err != nil {
			return nil, err
		}
		histogram, cpu = append(histogram, sample.Durations...), cpu+sample.CPU()
	}
	s.meanError = histogram.getRelativeError()
	slices.SortFunc(histogram, func(a, b schema.DurationBin) int { return cmp.Compare(a.Mean, b.Mean) })
	s.evidence.Profile = &advice.Profile{TaskCount: histogram.countTasks(), Mean: histogram.getMean(), Max: histogram[len(histogram)-1].Mean}
	return histogram.newSteps(cpu / time.Duration(histogram.countTasks())), nil
}

// takeProfileSample returns an advice.Bottleneck if a backlog grows although each task has its own goroutine.
func (s *pacedSearch) takeProfileSample(ctx context.Context, length, taskTime time.Duration) (schema.Sample, error) {
	e := s.newProfileEntry(s.Workload, s.MeanRate()*s.GetMeanFanOut()*(1+s.Headroom), length)
	e.Timeout += 10 * taskTime
	sample, err := s.takeRequiredSample(ctx, e)
	if err == nil && sample.Status == schema.Timeout && sample.Done > e.Tasks*9/10 { // only the slowest tasks were unfinished
		e.Timeout *= 10
		sample, err = s.takeRequiredSample(ctx, e)
	}
	if err != nil {
		return sample, err
	}
	capacity := float64(sample.Done) / max(sample.Wall, 1).Seconds()
	if !sample.Failed() {
		if sample.BacklogGrowth <= max(s.Headroom/4, getBacklogNoise(sample)) {
			return sample, nil
		}
		capacity = e.MeanRate() / (1 + sample.BacklogGrowth)
	}
	name := advice.TaskItself
	if s.isCPUSaturated(sample) {
		name = advice.Processors
	}
	return sample, &advice.Bottleneck{Name: name, Capacity: capacity / s.GetMeanFanOut()}
}

// isCPUSaturated reports whether sample used most of the CPU capacity.
func (s *search) isCPUSaturated(sample schema.Sample) bool {
	const minUtilisation = 0.8
	return (sample.User + sample.System).Seconds() > minUtilisation*s.GetCPUCapacity()*sample.Wall.Seconds()
}

// A durationHistogram holds measured task durations.
type durationHistogram []schema.DurationBin

func (d durationHistogram) countTasks() (tasks int64) {
	for _, bin := range d {
		tasks += bin.Count
	}
	return tasks
}

// getMoment returns the mean of the durations in seconds, each raised to power.
func (d durationHistogram) getMoment(power float64) (total float64) {
	for _, bin := range d {
		total += math.Pow(bin.Mean.Seconds(), power) * float64(bin.Count)
	}
	return total / float64(d.countTasks())
}

func (d durationHistogram) getMean() time.Duration { return secondsToDuration(d.getMoment(1)) }

// getRelativeError returns the standard error of the mean, as a fraction of the mean.
func (d durationHistogram) getRelativeError() float64 {
	mean := d.getMoment(1)
	return math.Sqrt(max(d.getMoment(2)/(mean*mean)-1, 0) / float64(d.countTasks()))
}

// getTrimmedMean omits the slowest 5%, which a stall may have lengthened. d must be sorted.
func (d durationHistogram) getTrimmedMean() time.Duration {
	keptCount := d.countTasks() * 95 / 100
	end := 1
	for d[:end].countTasks() < keptCount {
		end++
	}
	return d[:end].getMean()
}

// newSteps returns steps whose total duration is drawn from d, and of which cpu is CPU time.
func (d durationHistogram) newSteps(cpu time.Duration) []bench.Step {
	cumulativeCounts := make([]int64, len(d))
	for i := range d {
		cumulativeCounts[i] = d[:i+1].countTasks()
	}
	drawDuration := func(id uint64) time.Duration {
		i, _ := slices.BinarySearch(cumulativeCounts, 1+int64(arith.DrawUniform(id)*float64(cumulativeCounts[len(cumulativeCounts)-1])))
		return d[i].Mean
	}
	const cpuBoundFraction = 0.7
	if cpu.Seconds() > cpuBoundFraction*d.getMoment(1) {
		return []bench.Step{{Computes: true, Duration: drawDuration}}
	}
	return []bench.Step{
		{Computes: true, Duration: func(id uint64) time.Duration { return min(cpu, drawDuration(id)) }},
		{Duration: func(id uint64) time.Duration { return max(drawDuration(id)-cpu, 0) }},
	}
}
