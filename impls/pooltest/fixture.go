package pooltest

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/impls"
)

// A fixture is a new pool and counters of what its tasks and submitters did. Every
// call into the pool is made on a goroutine of its own, since any may hang.
type fixture struct {
	pool impls.Pool
	cfg  impls.Config

	started, finished atomic.Int64 // calls of blockingTask and shortTask
	accepted          atomic.Int64 // Submit calls that returned nil
	rejected          atomic.Int64 // Submit calls that returned an error
	activeSubmitters  atomic.Int64 // goroutines that are still submitting
	firstPanic        atomic.Pointer[string]

	unblocked    chan struct{}
	unblockTasks func() // lets every blockingTask return
}

func newFixture(pool impls.Impl, workers, queue int) *fixture {
	fx := &fixture{cfg: impls.Config{Workers: workers, Queue: queue}, unblocked: make(chan struct{})}
	fx.unblockTasks = sync.OnceFunc(func() { close(fx.unblocked) })
	var err error
	fx.pool, err = pool.New(fx.cfg)
	if err != nil {
		panic(fmt.Sprintf("building %s with %+v: %v", pool.Name, fx.cfg, err))
	}
	return fx
}

// blockingTask blocks until unblockTasks is called.
func (fx *fixture) blockingTask() {
	fx.started.Add(1)
	<-fx.unblocked
	fx.finished.Add(1)
}

func (fx *fixture) shortTask() {
	fx.started.Add(1)
	fx.finished.Add(1)
}

// submitTask submits task on this goroutine, and reports whether it was accepted.
func (fx *fixture) submitTask(task func()) (accepted bool) {
	defer fx.recordPanic("Submit")
	if fx.pool.Submit(task) != nil {
		fx.rejected.Add(1)
		return false
	}
	fx.accepted.Add(1)
	return true
}

// recordPanic recovers and records a panic from a call into the pool. It must be deferred.
func (fx *fixture) recordPanic(call string) {
	if v := recover(); v != nil {
		text := fmt.Sprintf("%s panicked: %.80q", call, fmt.Sprint(v))
		fx.firstPanic.CompareAndSwap(nil, &text)
	}
}

// startSubmitter calls submit on a new goroutine, which submittersReturned accounts for.
func (fx *fixture) startSubmitter(submit func()) {
	fx.activeSubmitters.Add(1)
	go func() {
		defer fx.activeSubmitters.Add(-1)
		submit()
	}()
}

// submitRepeatedly submits task n times from one new goroutine, or until it is rejected.
func (fx *fixture) submitRepeatedly(n int, task func()) {
	fx.startSubmitter(func() {
		for i := 0; i < n && fx.submitTask(task); i++ {
		}
	})
}

// submitConcurrently submits task once from each of n new goroutines.
func (fx *fixture) submitConcurrently(n int, task func()) {
	for range n {
		fx.submitRepeatedly(1, task)
	}
}

func (fx *fixture) submittersReturned() bool { return fx.activeSubmitters.Load() == 0 }

// saturateWorkers submits a blockingTask for every worker, and reports whether all of them started.
func (fx *fixture) saturateWorkers() bool {
	expected := fx.started.Load() + int64(fx.cfg.Workers)
	fx.submitConcurrently(fx.cfg.Workers, fx.blockingTask)
	return waitUntil(func() bool { return fx.started.Load() >= expected })
}

// startClose calls Close on a new goroutine, and returns a function that reports whether
// Close has returned. It sets returnedEarly if previously accepted tasks were unfinished then.
func (fx *fixture) startClose(returnedEarly *atomic.Bool) (closed func() bool) {
	var returned atomic.Bool
	acceptedBefore := fx.accepted.Load()
	go func() {
		defer returned.Store(true)
		defer fx.recordPanic("Close")
		fx.pool.Close()
		returnedEarly.Store(fx.finished.Load() < acceptedBefore)
	}()
	return returned.Load
}

// closePool unblocks the tasks and closes the pool, and reports whether Close returned.
func (fx *fixture) closePool() bool {
	fx.unblockTasks()
	return waitUntil(fx.submittersReturned) && waitUntil(fx.startClose(new(atomic.Bool)))
}

// waitUntil reports whether condition became true before the process had been idle for
// about 300 ms, or busy for some seconds. It counts its own wake-ups rather than
// time, so a slow or stalled machine does not change the result.
func waitUntil(condition func() bool) bool { return pollUntil(condition, 300, 4000) }

// waitForIdle returns when the process has been idle for about 10 ms, or busy for about 100 ms.
func waitForIdle() { pollUntil(func() bool { return false }, 10, 100) }

func pollUntil(condition func() bool, maxIdleTicks, maxTicks int) bool {
	for range 200 { // most conditions become true in less time than the shortest sleep
		if condition() {
			return true
		}
		runtime.Gosched()
	}
	busy := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	for idleTicks := 0; !condition(); maxTicks-- {
		if idleTicks >= maxIdleTicks || maxTicks == 0 {
			return false
		}
		time.Sleep(time.Millisecond)
		metrics.Read(busy)
		if busy[0].Value.Uint64()+busy[1].Value.Uint64() <= 1 {
			idleTicks++
		}
	}
	return true
}
