package pooltest

import (
	"sync"

	"github.com/poolbench/poolbench/impls"
)

// probeOvertaking keeps the queue full, and lets one task finish at a time. Only one
// worker is then ever looking for a task, so the order is the pool's own and not
// that of the runtime's scheduler.
func probeOvertaking(pool impls.Impl) Finding {
	const workers, queue, tasks = 8, 256, 2000
	fx := newFixture(pool, workers, queue)
	defer fx.closePool()
	var mu sync.Mutex
	var order []int
	finishOne := make(chan struct{}, tasks)
	fx.startSubmitter(func() {
		for i := range tasks {
			fx.submitTask(func() {
				mu.Lock()
				order = append(order, i)
				mu.Unlock()
				fx.started.Add(1)
				select {
				case <-finishOne:
				case <-fx.unblocked:
				}
			})
		}
	})
	if waitUntil(func() bool { return fx.started.Load() == tasks }) { // otherwise the queue fills meanwhile
		return newFinding("no queue", "all %d tasks started at once on %d workers", tasks, workers)
	}
	for started := fx.started.Load(); started < tasks-fx.rejected.Load(); started = fx.started.Load() {
		finishOne <- struct{}{}
		if !waitUntil(func() bool { return fx.started.Load() > started }) {
			return newHazard("incomplete", "only %d of %d tasks started", started, tasks)
		}
	}

	mu.Lock()
	defer mu.Unlock()
	const evidence = "with %d workers and a queue of %d, at most %d later tasks started before an earlier one"
	maxOvertakes := countMaxOvertakes(order)
	if maxOvertakes >= workers { // the first few all start together
		return newFinding("overtakes", evidence, workers, queue, maxOvertakes)
	}
	return newFinding("in order", evidence, workers, queue, maxOvertakes)
}

// countMaxOvertakes returns the maximum count of higher numbers that precede an element of order.
func countMaxOvertakes(order []int) (maxOvertakes int) {
	for i, task := range order {
		overtaken := 0
		for _, earlier := range order[:i] {
			if earlier > task {
				overtaken++
			}
		}
		maxOvertakes = max(maxOvertakes, overtaken)
	}
	return maxOvertakes
}
