package runner

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/timer"
)

// latencyRecorder is what the tasks of a paced benchmark have recorded.
type latencyRecorder struct {
	Benchmark
	start    time.Duration   // as timer.ReadClock gives it
	shards   []recorderShard // by processor
	pacerCPU atomic.Int64
	// Of the class that ClassLimit limits: its requests that run or wait, and a value for each that runs.
	limitedCount atomic.Int64
	running      chan struct{}
}

type recorderShard struct {
	sync.Mutex
	*TaskRecorder
	_ [112]byte
}

func newLatencyRecorder(r Benchmark) *latencyRecorder {
	w := &latencyRecorder{Benchmark: r, shards: make([]recorderShard, runtime.GOMAXPROCS(0)), running: make(chan struct{}, r.ClassLimit.Running)}
	for i := range w.shards {
		w.shards[i].TaskRecorder = NewTaskRecorder(r.Arrivals, r.Scenario)
		if r.RecordDurations {
			w.shards[i].durations = new(durationHistogram)
		}
	}
	return w
}

// enterClass waits until the limit of its class lets arrival id run, which it does until finishArrival. Otherwise it rejects it and returns false.
func (w *latencyRecorder) enterClass(id uint64) bool {
	if !arrival.IsLimited(&w.Scenario, w.Arrivals, id) {
		return true
	}
	if w.limitedCount.Add(1) > w.ClassLimit.Running+w.ClassLimit.Waiting {
		w.limitedCount.Add(-1)
		w.recordRejection(id)
		recordFinished(id)
		return false
	}
	w.running <- struct{}{}
	return true
}

// finishArrival is called when an arrival has ended, or the pool has rejected it.
func (w *latencyRecorder) finishArrival(id uint64) {
	if arrival.IsLimited(&w.Scenario, w.Arrivals, id) {
		<-w.running
		w.limitedCount.Add(-1)
	}
	recordFinished(id)
}

// lockShard returns the caller's shard, which it must unlock.
func (w *latencyRecorder) lockShard() *recorderShard {
	shard := &w.shards[getProcessorID()%uint32(len(w.shards))]
	shard.Lock()
	return shard
}

// runTask is the body of task id, which begins by calling first if that is not nil.
// It records nothing if w is nil.
func (w *latencyRecorder) runTask(id uint64, first func()) {
	if w == nil {
		callIfSet(first)
		runTask(id)
		return
	}
	started, due := timer.ReadClock()-w.start, w.Arrivals.Due(id)
	shard := w.lockShard()
	shard.RecordStart(id, due, started)
	shard.Unlock()

	callIfSet(first)
	if active.work != nil {
		active.work(id)
	}
	if w.TracksCompletion() {
		ended := timer.ReadClock() - w.start
		shard = w.lockShard()
		shard.RecordFinish(id, due, started, ended)
		shard.Unlock()
	}
	w.finishArrival(id)
}

// rejectTask accounts for a task that the pool rejected.
func (w *latencyRecorder) rejectTask(id uint64) {
	w.recordRejection(id)
	w.finishArrival(id)
}

func (w *latencyRecorder) recordRejection(id uint64) {
	shard := w.lockShard()
	shard.RecordRejection(id)
	shard.Unlock()
	w.Ledger.rejected.Add(1)
}

// getResult is empty for a benchmark that was not paced.
func (w *latencyRecorder) getResult() Result {
	if w == nil {
		return Result{}
	}
	all := NewTaskRecorder(w.Arrivals, w.Scenario)
	for i := range w.shards {
		shard := &w.shards[i]
		shard.Lock()
		all.merge(shard.TaskRecorder)
		shard.Unlock()
	}
	result := Result{Latency: all.GetLatency(), Completion: all.GetCompletion()}
	result.Latency.PacerCPU = time.Duration(w.pacerCPU.Load())
	return result
}
