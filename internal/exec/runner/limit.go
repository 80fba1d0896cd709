package runner

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/units"
)

// CheckWorkerLimit builds the pool again, and offers it more tasks than its workers and
// queue can hold. Those tasks never end, so the number that start is the number that run
// at once. It returns an error if that exceeds the workers. Nothing is timed.
// The process must exit afterwards, as the pool is left blocked.
func (r Benchmark) CheckWorkerLimit() error {
	if r.Pool.NoWorkerLimit || r.Work.Tree != nil {
		return nil
	}
	const (
		maxWorkers, maxQueue = 100_000, 100_000 // a larger pool could pass the memory limit
		pollInterval         = 2 * time.Millisecond
		idlePolls, maxPolls  = 10, 500
	)
	if r.Workers > maxWorkers {
		return nil
	}
	var started, submitted atomic.Int64
	go r.offerTasks(2*r.Workers+int64(min(r.getConfig().QueueSize(), maxQueue))+r.Submitters, &submitted, func() {
		started.Add(1)
		time.Sleep(time.Hour)
	})
	var lastProgress int64
	for poll, idle := 0, 0; poll < maxPolls && idle < idlePolls; poll++ {
		time.Sleep(pollInterval)
		if count := started.Load(); count > r.Workers {
			return fmt.Errorf("%s ran at once on %s", units.Pluralize(count, "task"), units.Pluralize(r.Workers, "worker"))
		}
		idle++
		if progress := started.Load() + submitted.Load(); progress != lastProgress || progress == 0 {
			lastProgress, idle = progress, 0
		}
	}
	return nil
}

// offerTasks gives a new pool taskCount calls of task, in the way that the scenario does.
// Errors are ignored: the measured pass has reported those that matter.
func (r Benchmark) offerTasks(taskCount int64, submitted *atomic.Int64, task func()) {
	if r.usesBulkAPI() {
		_ = r.callBulkAPI(int(taskCount), impls.Stream{
			Body:            func(int) { task() },
			BodyWithError:   func(int) error { task(); return nil },
			BodyWithContext: func(context.Context, int) error { task(); return nil },
		})
		return
	}
	pool, err := r.buildPool()
	if err != nil {
		return
	}
	s := &submitter{Benchmark: r, pool: pool}
	submitterCount := r.Submitters
	if r.OnFull != "" { // each arrival has a goroutine
		submitterCount = r.Workers + 1
	}
	for range submitterCount {
		go func() {
			for submitted.Add(1) <= taskCount {
				_ = s.submitByPolicy(task)
			}
		}()
	}
}
