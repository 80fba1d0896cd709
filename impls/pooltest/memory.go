package pooltest

import (
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/units"
)

// The probes of the memory that a pool uses. They submit one func value throughout,
// so that no closure is counted as the pool's.
const (
	PerWorker  = "per-worker"
	PerQueued  = "per-queued"
	AfterBurst = "after-burst"
)

// collectGarbage runs two cycles, because an item of a sync.Pool survives the first.
func collectGarbage() {
	runtime.GC()
	runtime.GC()
}

// measureLiveBytes returns the heap and stack memory in use after garbage collection.
func measureLiveBytes() int64 {
	collectGarbage()
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}

func newMemoryFinding(bytes int64, format string, args ...any) Finding {
	bytes = max(bytes, 0)
	f := newFinding(units.FormatBytes(float64(bytes)), format, args...)
	f.Bytes = &bytes
	return f
}

func probePerWorker(pool impls.Impl) Finding {
	const workers = 1000
	before := measureLiveBytes()
	fx := newFixture(pool, workers, 1)
	defer fx.closePool()
	fx.submitRepeatedly(workers, fx.blockingTask)
	if !waitUntil(func() bool { return fx.started.Load() == workers }) {
		return newFinding("no workers", "%d of %d tasks from one submitter ran together", fx.started.Load(), workers)
	}
	return newMemoryFinding((measureLiveBytes()-before)/workers, "live heap and stacks, with %d tasks running and a queue of 1", workers)
}

func probePerQueued(pool impls.Impl) Finding {
	const queue = 20_000
	before := measureLiveBytes()
	fx := newFixture(pool, 1, queue)
	defer fx.closePool()
	fx.submitRepeatedly(queue, fx.blockingTask)
	if !waitUntil(func() bool { return fx.accepted.Load() == queue }) {
		return newFinding("no queue", "Submit took %d of %d tasks; each further one would hold its submitter's goroutine", fx.accepted.Load(), queue)
	}
	return newMemoryFinding((measureLiveBytes()-before)/queue, "live heap and stacks, with %d tasks accepted by a pool of 1 worker", queue)
}

func probeAfterBurst(pool impls.Impl) Finding {
	const workers, queue, idle = 500, 10_000, 3 * time.Second
	before := measureLiveBytes()
	fx := newFixture(pool, workers, queue)
	defer fx.closePool()
	fx.submitRepeatedly(workers+queue, fx.blockingTask)
	waitUntil(fx.submittersReturned) // or until Submit blocks
	fx.unblockTasks()
	if !waitUntil(func() bool { return fx.finished.Load() == workers+queue }) {
		return newFinding("unfinished", "%d of %d tasks had finished", fx.finished.Load(), workers+queue)
	}
	time.Sleep(idle)
	return newMemoryFinding(measureLiveBytes()-before, "live heap and stacks of the open pool, %v after %d tasks on %d workers; the runtime itself keeps about 500 B for each goroutine there has been at once",
		idle, workers+queue, workers)
}
