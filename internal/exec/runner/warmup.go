package runner

import (
	"cmp"
	"math"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/poolbench/poolbench/internal/exec/proc"
	"github.com/poolbench/poolbench/internal/timer"
)

const (
	// warmupShare is the part of a sample's duration that the last warm-up pass should take.
	warmupShare = 0.3
	// fixedCountDuration is the duration by which the warm-up for a fixed task count is sized.
	fixedCountDuration = 100 * time.Millisecond
	// maxExtendedDuration limits how far a sample is lengthened to include costs that are rare or paid once.
	maxExtendedDuration = 3 * time.Second
	// A larger tree lasts so long that start-up costs are negligible.
	maxWarmupNodes = 50_000_000
)

// warmUp runs the workload on the pool, which starts the process's threads, grows its
// stacks and faults in its heap. It returns the task count of the measured pass: r.Tasks
// or, if that is 0, as many as take r.Duration.
func (r Benchmark) warmUp() (taskCount int64, err error) {
	r.OnFinish = nil
	defer runtime.GC() // the measured pass does not pay for the warm-up's garbage
	switch {
	case r.Work.Tree != nil:
		if r.Tasks <= maxWarmupNodes {
			_, err = r.runPass()
		}
		return r.Tasks, err
	case r.Pool.NoWorkerLimit && !r.Pool.Baseline && r.Work.Wait > 0:
		// All tasks wait at once, so the time of a pass says little about its size.
		const goroutineCost, maxGoroutines = time.Microsecond, 200_000
		taskCount = cmp.Or(r.Tasks, max(min(int64(r.Duration/(goroutineCost+r.Work.CPU)), maxGoroutines), r.Workers))
		r.Tasks = min(taskCount, maxGoroutines)/3 + 1
		_, err = r.runPass()
		return taskCount, err
	}
	profile, err := r.profileTask()
	if err != nil {
		return 0, err
	}
	taskCount, err = r.calibrateCount(profile)
	return cmp.Or(r.Tasks, taskCount), err
}

// A taskProfile is what one task takes alone.
type taskProfile struct {
	total, cpu time.Duration
	fixedCost  time.Duration // of a call of the bulk API, which has no separate step that builds the pool
}

// profileTask takes what the workload declares, and measures the rest on single tasks.
func (r Benchmark) profileTask() (taskProfile, error) {
	profile := taskProfile{total: r.Work.CPU + r.Work.Wait + r.Work.Served, cpu: r.Work.CPU + r.Work.Served}
	if !r.Work.Unknown && !r.usesBulkAPI() {
		return profile, nil
	}
	r.Tasks = 1
	var result Result
	var cpu time.Duration
	for range 2 { // the first call may include lazy initialization
		before := proc.GetOwnUsage()
		var err error
		if result, err = r.runPass(); err != nil {
			return profile, err
		}
		after := proc.GetOwnUsage()
		cpu = after.User + after.System - before.User - before.System
	}
	if r.Work.Unknown {
		profile.total = result.Wall - result.BuildTime
		profile.cpu = min(max(cpu-result.BuildTime, 0), profile.total)
	} else {
		profile.fixedCost = max(result.Wall-3*profile.total, 0)
	}
	return profile, nil
}

// calibrateCount runs passes of growing size, and returns the task count that takes a sample's duration.
func (r Benchmark) calibrateCount(profile taskProfile) (int64, error) {
	const (
		dispatchTime      = time.Microsecond     // assumed for the first pass, which should take a millisecond
		maxGrowth         = 30                   // a short pass predicts a long one badly
		buildTimeFactor   = 30                   // building the pool must be a small part of a steady state
		workerStartTime   = 2 * time.Microsecond // a pool that starts its workers on demand pays this after it is built
		minTasksPerWorker = 4                    // the first and last tasks leave workers idle
	)
	maxCount, batchSize := cmp.Or(r.Tasks, 1e12), r.getParallelism(profile)
	workerCount := batchSize // that a sample must be able to use, even if the cores limit how many make progress
	if !r.Pool.NoWorkerLimit {
		workerCount = max(r.Workers, batchSize)
	}
	collector := newCollectorModel()
	// The least of all passes, since a stall can lengthen any one.
	buildTime, minTimePerTask := time.Duration(math.MaxInt64), math.Inf(1)
	count := float64(time.Millisecond) / float64(profile.total+dispatchTime)
	for isFirstPass := true; ; isFirstPass = false {
		r.Tasks = min(roundUp(count, batchSize), maxCount)
		allocatedBefore := readMetric(allocatedBytesMetric)
		result, err := r.runPass()
		if err != nil {
			return 0, err
		}
		buildTime = min(buildTime, result.BuildTime+profile.fixedCost)
		taskTime := max(result.Wall-result.BuildTime-profile.fixedCost, time.Microsecond)
		timePerTask := min(float64(taskTime)/float64(r.Tasks), 3*minTimePerTask)
		if profile.fixedCost < taskTime { // otherwise the tasks' time is lost in the noise of that cost
			minTimePerTask = min(minTimePerTask, timePerTask)
		}
		extended := max(buildTimeFactor*max(buildTime, time.Duration(batchSize)*workerStartTime), collector.getMinDuration(readMetric(allocatedBytesMetric)-allocatedBefore, taskTime))
		sampleCount := float64(max(cmp.Or(r.Duration, fixedCountDuration), min(extended, maxExtendedDuration))) / timePerTask

		count = min(warmupShare*sampleCount, maxGrowth*float64(r.Tasks))
		mayHaveStalled := isFirstPass && timePerTask > 3*float64(profile.total+dispatchTime)
		if r.Tasks == maxCount || count <= 1.5*float64(r.Tasks) && !mayHaveStalled {
			minCount := min(minTasksPerWorker*float64(workerCount), float64(time.Second)/timePerTask)
			return roundUp(max(sampleCount, minCount), batchSize), nil
		}
	}
}

// getParallelism returns how many tasks can make progress at once. Task counts are multiples of it.
func (r Benchmark) getParallelism(profile taskProfile) int64 {
	procs := int64(runtime.GOMAXPROCS(0))
	switch {
	case r.Pool.Baseline && r.Pool.NoWorkerLimit:
		return r.Submitters
	case profile.cpu == profile.total && !r.Work.Unknown:
		return max(min(r.Workers, procs), r.Submitters)
	}
	// Tasks that wait can use every worker, unless that many would keep the cores busy for long.
	const maxCPUTime = 250 * time.Millisecond
	return min(r.Workers, procs*int64(max(profile.total, maxCPUTime)/max(profile.cpu, 1)))
}

func roundUp(count float64, multiple int64) int64 {
	return multiple * int64(math.Ceil(count/float64(multiple)))
}

// A collectorModel predicts the garbage collector's work. With a large live heap, as a
// user's set-up may leave, collections are expensive and too rare for a short sample to have one.
type collectorModel struct {
	cycleTime  time.Duration
	cycleBytes float64 // that are allocated between two collections
}

const allocatedBytesMetric = "/gc/heap/allocs:bytes"

func newCollectorModel() collectorModel {
	start := timer.ReadClock()
	runtime.GC()
	return collectorModel{timer.ReadClock() - start, readMetric("/gc/heap/goal:bytes") - readMetric("/gc/heap/live:bytes")}
}

// getMinDuration returns the time that several collections take to come, at the given rate
// of allocation. It returns 0 if the heap is small, or they would be a negligible part of that time.
func (c collectorModel) getMinDuration(allocatedBytes float64, elapsed time.Duration) time.Duration {
	const minCycles, negligibleShare, smallHeapBytes = 4, 0.03, 8 << 20
	period := float64(elapsed) * c.cycleBytes / max(allocatedBytes, 1)
	if c.cycleBytes < smallHeapBytes || float64(c.cycleTime) < negligibleShare*period {
		return 0
	}
	return time.Duration(minCycles * period)
}

func readMetric(name string) float64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}
