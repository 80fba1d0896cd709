package pooltest

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/impls"
)

func probeLimit(pool impls.Impl) Finding {
	const trials, workers, submitters = 300, 2, 16
	for trial := 1; trial <= trials; trial++ {
		fx := newFixture(pool, workers, 0)
		var running, excessRunning atomic.Int64
		task := func() {
			if n := running.Add(1); n > workers {
				excessRunning.Store(n)
			}
			<-fx.unblocked
			runtime.Gosched()
			running.Add(-1)
		}
		for range submitters {
			fx.submitRepeatedly(2, task)
		}
		if trial == 1 {
			waitForIdle() // detects a limit that is exceeded even without a race condition
		}
		runtime.Gosched()
		if !fx.closePool() {
			return newHazard("hangs", "the pool did not drain and close, in try %d", trial)
		}
		if n := excessRunning.Load(); n > 0 {
			return newHazard("exceeded", "%d tasks ran at once on %d workers, in try %d", n, workers, trial)
		}
	}
	return newFinding("not seen", "not seen in %d tries, each of %d submitters on a fresh pool of %d workers", trials, submitters, workers)
}

func probeSaturation(pool impls.Impl) Finding {
	const trials, workers = 20, 8
	for trial := 1; trial <= trials; trial++ {
		fx := newFixture(pool, workers, 0)
		saturated, started := fx.saturateWorkers(), fx.started.Load()
		fx.closePool()
		if !saturated {
			return newHazard("falls short", "only %d of %d tasks ran together, in try %d", started, workers, trial)
		}
	}
	return newFinding("reached", "%d tasks ran together on %d workers in each of %d tries", workers, workers, trials)
}

func probeStranding(pool impls.Impl) Finding {
	const shortTasks = 200
	const idleTime = 2200 * time.Millisecond // past the 1 or 2 s after which pools retire workers
	fx := newFixture(pool, 2, 0)
	defer fx.closePool()
	fx.submitConcurrently(1, fx.blockingTask)
	waitUntil(func() bool { return fx.started.Load() == 1 })
	fx.submitRepeatedly(shortTasks, fx.shortTask)
	if !waitUntil(func() bool { return fx.finished.Load() == shortTasks }) {
		return newHazard("strands", "%d of %d short tasks finished while one of 2 workers was blocked", fx.finished.Load(), shortTasks)
	}
	fx.unblockTasks()
	time.Sleep(idleTime)
	fx.submitConcurrently(1, fx.shortTask)
	if !waitUntil(func() bool { return fx.finished.Load() == shortTasks+2 }) {
		return newHazard("strands", "a lone task did not run after %v idle", idleTime)
	}
	return newFinding("not seen", "not seen in 1 try: %d short tasks passed a blocked one, and a lone task ran after %v idle", shortTasks, idleTime)
}

func probeBackpressure(pool impls.Impl) Finding {
	const workers, queue, taskCount = 2, 4, 50_000
	fx := newFixture(pool, workers, queue)
	fx.saturateWorkers()
	fx.submitRepeatedly(taskCount, fx.blockingTask)
	returned := waitUntil(fx.submittersReturned)
	extra := max(fx.accepted.Load()-workers, 0)
	if fx.closePool() && fx.finished.Load() < fx.accepted.Load() {
		return newHazard("drops", "%d tasks were accepted and %d ran", fx.accepted.Load(), fx.finished.Load())
	}
	switch {
	case !returned:
		return newFinding("blocks", "with every worker held and a queue of %d, Submit blocked after %d more tasks", queue, extra)
	case extra < taskCount:
		return newFinding("rejects", "with every worker held and a queue of %d, Submit failed after %d more tasks", queue, extra)
	}
	return newHazard("grows", "with every worker held and a queue of %d, it accepted all of %d more tasks", queue, taskCount)
}

func probeNested(pool impls.Impl) Finding {
	const workers, queue, children = 2, 4, 32
	fx := newFixture(pool, workers, queue)
	var parents atomic.Int64
	fx.submitConcurrently(workers, func() {
		fx.blockingTask()
		for range children {
			fx.submitTask(fx.shortTask)
		}
		parents.Add(1)
	})
	waitUntil(func() bool { return fx.started.Load() == workers })
	fx.unblockTasks()
	if !waitUntil(func() bool {
		return parents.Load() == workers && fx.submittersReturned() && fx.finished.Load() == fx.accepted.Load()
	}) {
		return newHazard("deadlocks", "each of %d workers submitted %d tasks to a queue of %d, and the pool stopped", workers, children, queue)
	}
	fx.closePool()
	if fx.accepted.Load() < workers*(1+children) {
		return newFinding("rejected", "%d of %d nested submissions were refused", workers*(1+children)-fx.accepted.Load(), workers*children)
	}
	return newFinding("runs", "all %d nested tasks ran", workers*children)
}

func probeOrder(pool impls.Impl) Finding {
	const tasks = 10
	fx := newFixture(pool, 1, 2*tasks)
	fx.saturateWorkers()
	var mu sync.Mutex
	var order []int
	fx.startSubmitter(func() {
		for i := range tasks {
			fx.submitTask(func() {
				mu.Lock()
				defer mu.Unlock()
				order = append(order, i+1)
			})
		}
	})
	waitForIdle()
	fx.closePool()
	mu.Lock()
	defer mu.Unlock()
	outcome := "mixed"
	switch {
	case len(order) != tasks:
		return newHazard("incomplete", "of %d tasks on one worker, these started: %v", tasks, order)
	case slices.IsSorted(order):
		outcome = "FIFO"
	case slices.IsSortedFunc(order, func(a, b int) int { return b - a }):
		outcome = "LIFO"
	}
	return newFinding(outcome, "tasks behind a held worker started in the order %v", order)
}
