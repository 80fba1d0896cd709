package pooltest

import (
	"runtime"
	"time"

	"github.com/poolbench/poolbench/impls"
)

// probeBurst finds whether the workers that a burst needed stay in the open pool.
// Keeping them is not a hazard, because Workers bounds their number.
func probeBurst(pool impls.Impl) Finding {
	const workers, maxRemaining = 500, 25
	const tick, ticks = 100 * time.Millisecond, 40 // past the 1 or 2 s after which pools retire workers
	waitForIdle()
	before := runtime.NumGoroutine()
	fx := newFixture(pool, workers, 0)
	defer fx.closePool()
	fx.saturateWorkers()
	startedCount := fx.started.Load()
	fx.unblockTasks()
	waitUntil(func() bool { return fx.finished.Load() == workers && fx.submittersReturned() })

	const evidence = "after %d tasks had run together and %v idle, the pool had %d goroutines"
	for idle := tick; ; idle += tick {
		time.Sleep(tick)
		remaining := max(runtime.NumGoroutine()-before, 0)
		if remaining <= maxRemaining {
			return newFinding("shrinks", evidence, startedCount, idle, remaining)
		}
		if idle == ticks*tick {
			return newFinding("keeps workers", evidence, startedCount, idle, remaining)
		}
	}
}
