package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/exec/timer"
)

// A groupAdmitter admits or refuses all the tasks of a request together.
type groupAdmitter interface {
	TryGroup(context.Context) (*stealing.Group, context.Context, error)
}

// A request is one arrival that fans out. It is the unit that the ledger and the metrics count.
type request struct {
	*latencyRecorder
	id uint64

	mu             sync.Mutex
	remainingCount uint64 // of its tasks, and of the call that submits them
	isRejected     bool
	lastStart      time.Duration
}

// submitRequest submits the tasks of request id. Once one is rejected, those that
// have not started do nothing, as under a context that the handler has cancelled.
func (f *submitter) submitRequest(id uint64) (err error) {
	first, count := arrival.GetTaskRange(f.Scenario, id)
	r := &request{latencyRecorder: f.latencies, id: id, remainingCount: count + 1}
	submit := f.submitByPolicy
	var group *stealing.Group
	if pool, ok := f.pool.(groupAdmitter); ok && f.MaxWait > 0 {
		group, _, err = pool.TryGroup(context.Background())
		submit = func(task func()) error {
			group.Go(func() error { task(); return nil })
			return nil
		}
	}
	var acceptedCount uint64
	for err == nil && acceptedCount < count {
		taskID := first + acceptedCount
		if err = submit(func() { r.runTask(taskID) }); err == nil {
			acceptedCount++
		}
	}
	isRejected := f.MayReject() && errors.Is(err, impls.ErrFull)
	if err != nil && !isRejected {
		return wrapSubmitError(err)
	}
	r.finishTasks(1+count-acceptedCount, isRejected)
	if group != nil { // this goroutine may be the one that paces arrivals
		f.submitting.Go(func() { f.recordFailure(wrapSubmitError(group.Wait())) })
	}
	return nil
}

func (r *request) runTask(taskID uint64) {
	started := timer.ReadClock() - r.start
	r.mu.Lock()
	r.lastStart = max(r.lastStart, started)
	isRejected := r.isRejected
	r.mu.Unlock()
	if active.work != nil && !isRejected {
		active.work(taskID)
	}
	ended := timer.ReadClock() - r.start
	shard := r.lockShard()
	shard.RecordServiceTime(r.id, ended-started)
	shard.Unlock()
	r.finishTasks(1, false)
}

func (r *request) finishTasks(count uint64, isRejected bool) {
	r.mu.Lock()
	r.remainingCount, r.isRejected = r.remainingCount-count, r.isRejected || isRejected
	isLast := r.remainingCount == 0
	r.mu.Unlock()
	switch {
	case !isLast:
	case r.isRejected:
		r.rejectTask(r.id)
	default:
		due, ended := r.Arrivals.Due(r.id), timer.ReadClock()-r.start
		shard := r.lockShard()
		shard.RecordStart(r.id, due, r.lastStart)
		shard.RecordResponse(r.id, due, r.lastStart, ended)
		shard.Unlock()
		recordFinished(r.id)
	}
}
