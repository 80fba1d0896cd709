package runner

import (
	"context"
	"fmt"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/schema"
)

func (r Benchmark) usesBulkAPI() bool {
	return r.Feed == schema.LoopFeed && r.Pool.RunLoop != nil || r.Feed == schema.StreamFeed && r.Pool.RunStream != nil
}

// callBulkAPI gives the pool the IDs from 0 to count-1, as a loop or a stream, and the functions in bodies.
func (r Benchmark) callBulkAPI(count int, bodies impls.Stream) error {
	if r.Feed == schema.LoopFeed {
		return r.Pool.RunLoop(r.getConfig(), impls.Loop{Count: count, Body: bodies.Body, BodyWithError: bodies.BodyWithError})
	}
	bodies.Values = func(yield func(int) bool) {
		for id := 0; id < count && yield(id); id++ {
		}
	}
	return r.Pool.RunStream(r.getConfig(), bodies)
}

// runBulk gives the pool all the tasks in one call.
func (r Benchmark) runBulk(startClock func()) error {
	ledger := r.Ledger
	bodies := impls.Stream{
		// Each is runTask with its calls inlined, since each call would add a tenth to an empty task.
		Body: func(id int) {
			if active.work != nil {
				active.work(uint64(id))
			}
			count := ledger.addToShard(procPin(), uint64(id))
			procUnpin()
			if ledger.needsReport(count) && ledger.report(count) {
				active.finish()
			}
		},
		BodyWithError: func(id int) error {
			if active.work != nil {
				active.work(uint64(id))
			}
			count := ledger.addToShard(procPin(), uint64(id))
			procUnpin()
			if ledger.needsReport(count) && ledger.report(count) {
				active.finish()
			}
			return nil
		},
		BodyWithContext: func(_ context.Context, id int) error {
			if active.work != nil {
				active.work(uint64(id))
			}
			count := ledger.addToShard(procPin(), uint64(id))
			procUnpin()
			if ledger.needsReport(count) && ledger.report(count) {
				active.finish()
			}
			return nil
		},
	}
	startClock()
	if err := r.callBulkAPI(int(r.Tasks), bodies); err != nil {
		return fmt.Errorf("running the %s: %w", r.Feed, err)
	}
	active.finish() // in case the ledger missed the last task
	return r.Ledger.verify(r.Tasks)
}
