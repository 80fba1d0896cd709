package runner

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/timer"
)

// A countingPool admits whole requests to a pool that has no call for that, as its user would:
// it counts the unfinished tasks, and refuses a request while they fill the pool.
type countingPool struct {
	impls.Pool
	capacity        int64
	unfinishedCount atomic.Int64
}

func (p *countingPool) TrySubmitAll(tasks []func()) error {
	for isCounted := false; !isCounted; {
		count := p.unfinishedCount.Load()
		if count >= p.capacity {
			return impls.ErrFull
		}
		isCounted = p.unfinishedCount.CompareAndSwap(count, count+int64(len(tasks)))
	}
	return submitEach(p.Pool, tasks, func() { p.unfinishedCount.Add(-1) })
}

// submitEach submits tasks, each of which ends by calling onFinish if that is not nil.
func submitEach(pool impls.Pool, tasks []func(), onFinish func()) error {
	for _, task := range tasks {
		if err := pool.Submit(func() { task(); callIfSet(onFinish) }); err != nil {
			return err
		}
	}
	return nil
}

// addRequestAdmission puts a countingPool in front of pool, if the scenario needs one.
func (r Benchmark) addRequestAdmission(pool impls.Pool) impls.Pool {
	if _, hasOwn := pool.(impls.RequestSubmitter); hasOwn || !r.RejectsRequests() || r.Pool.NoWorkerLimit {
		return pool
	}
	capacity := r.Workers
	if r.Pool.Queue != impls.NoQueue {
		capacity += int64(r.getConfig().QueueSize())
	}
	return &countingPool{Pool: pool, capacity: capacity}
}

// A request is one arrival that fans out. It is the unit that the ledger and the metrics count.
type request struct {
	*latencyRecorder
	id uint64

	mu             sync.Mutex
	remainingCount uint64 // tasks that have not finished
	lastStart      time.Duration
}

// submitRequest submits all the tasks of request id, or records that it was rejected.
func (f *submitter) submitRequest(id uint64) (err error) {
	first, count := arrival.GetTaskRange(&f.Scenario, f.Arrivals, id)
	r := &request{latencyRecorder: f.latencies, id: id, remainingCount: count}
	tasks := make([]func(), count)
	for i := range count {
		tasks[i] = func() { r.runTask(first + i) }
	}
	if pool, ok := f.pool.(impls.RequestSubmitter); ok && f.MayReject() {
		err = pool.TrySubmitAll(tasks)
	} else {
		err = submitEach(f.pool, tasks, nil)
	}
	if f.MayReject() && errors.Is(err, impls.ErrFull) {
		r.rejectTask(id)
		return nil
	}
	return wrapSubmitError(err)
}

func (r *request) runTask(taskID uint64) {
	started := timer.ReadClock() - r.start
	if active.work != nil {
		active.work(taskID)
	}
	ended := timer.ReadClock() - r.start
	r.mu.Lock()
	r.remainingCount, r.lastStart = r.remainingCount-1, max(r.lastStart, started)
	isLast := r.remainingCount == 0
	r.mu.Unlock()

	shard := r.lockShard()
	shard.RecordServiceTime(r.id, started, ended)
	if isLast {
		due := r.Arrivals.Due(r.id)
		shard.RecordStart(r.id, due, r.lastStart)
		shard.RecordResponse(r.id, due, r.lastStart, ended)
	}
	shard.Unlock()
	if isLast {
		r.finishArrival(r.id)
	}
}

// canReject reports whether pool has the call with which the scenario rejects work.
func canReject(pool impls.Pool, scenario schema.Scenario) bool {
	_, rejectsRequests := pool.(impls.RequestSubmitter)
	_, rejectsTasks := pool.(impls.TrySubmitter)
	if scenario.RejectsRequests() {
		return rejectsRequests
	}
	return rejectsTasks
}
