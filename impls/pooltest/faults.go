package pooltest

import (
	"bytes"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/poolbench/poolbench/impls"
)

// probeAbnormalExit runs one task for each worker that ends by calling exit. The
// finding is a hazard if the pool then has fewer workers or cannot be closed.
func probeAbnormalExit(pool impls.Impl, description string, exit func()) (*fixture, Finding) {
	const workers = 2
	fx := newFixture(pool, workers, 0)
	for i := range int64(workers) {
		fx.submitConcurrently(1, func() {
			fx.started.Add(1)
			exit()
		})
		waitUntil(func() bool { return fx.started.Load() > i })
		waitForIdle()
	}
	saturated, running := fx.saturateWorkers(), max(fx.started.Load()-workers, 0)
	switch closed := fx.closePool(); {
	case !saturated:
		return fx, newHazard("loses workers", "after %d tasks %s, %d of %d workers took a task", workers, description, running, workers)
	case !closed:
		return fx, newHazard("hangs Close", "after %d tasks %s, Close did not return", workers, description)
	}
	return fx, Finding{}
}

const panicValue, outcomeRecovered = "a task panicked on purpose", "recovered"

// GivenOutput completes a finding with what the probe's process printed. A panic
// that is recovered and never printed is a hazard: the task fails silently.
func (f Finding) GivenOutput(output []byte) Finding {
	switch {
	case f.Outcome != outcomeRecovered:
	case bytes.Contains(output, []byte(panicValue)):
		f.Evidence += "; the panic was printed"
	default:
		f.Outcome, f.Hazard = "vanishes", true
		f.Evidence += "; nothing printed the panic"
	}
	return f
}

func probePanic(pool impls.Impl) Finding {
	fx, finding := probeAbnormalExit(pool, "panicked", func() { panic(panicValue) })
	switch firstPanic := fx.firstPanic.Load(); {
	case finding.Hazard:
		return finding
	case firstPanic == nil:
		return newFinding(outcomeRecovered, "the process lived, no call panicked, and every worker still took a task")
	case strings.HasPrefix(*firstPanic, "Close"):
		return newHazard("raised later", "every worker still took a task, and then %s", *firstPanic)
	default:
		return newHazard("raised", "%s; every worker still took a task", *firstPanic)
	}
}

func probeGoexit(pool impls.Impl) Finding {
	fx, finding := probeAbnormalExit(pool, "called runtime.Goexit", runtime.Goexit)
	if finding.Hazard {
		return finding
	}
	if firstPanic := fx.firstPanic.Load(); firstPanic != nil {
		return newHazard("panics", "%s", *firstPanic)
	}
	return newFinding("survives", "every worker still took a task, and Close returned")
}

func probeClose(pool impls.Impl) Finding {
	const workers, queue = 2, 2
	fx := newFixture(pool, workers, queue)
	fx.saturateWorkers()
	fx.submitConcurrently(queue+2, fx.blockingTask) // fills the queue and leaves two blocked
	waitForIdle()
	var returnedEarly atomic.Bool
	closed := fx.startClose(&returnedEarly)
	waitForIdle()
	during := fx.observeSubmit(fx.unblockTasks)
	if !waitUntil(closed) {
		return newHazard("hangs", "Close did not return; a Submit during it %s", during)
	}
	returned := waitUntil(fx.submittersReturned)
	after := fx.observeSubmit(func() {})
	calls := "a Submit during Close " + during + ", and one after it " + after
	switch {
	case returnedEarly.Load():
		return newHazard("abandons", "Close returned before the accepted tasks had finished; %s", calls)
	case fx.firstPanic.Load() != nil:
		return newHazard("panics", "Close drained, but %s; %s", *fx.firstPanic.Load(), calls)
	case !returned || !fx.submittersReturned():
		return newHazard("strands callers", "Close drained, but a Submit never returned; %s", calls)
	case !waitUntil(func() bool { return fx.finished.Load() == fx.accepted.Load() }):
		return newHazard("loses tasks", "%d tasks were accepted and %d ran; %s", fx.accepted.Load(), fx.finished.Load(), calls)
	case after != submitRefused:
		return newFinding("stays open", "Close drained and blocked submitters returned; %s", calls)
	}
	return newFinding("drains", "Close drained and blocked submitters returned; %s", calls)
}

const submitRefused = "was refused"

// observeSubmit starts a Submit, calls whilePending, and describes how the Submit ended.
func (fx *fixture) observeSubmit(whilePending func()) string {
	results := make(chan string, 1)
	fx.startSubmitter(func() {
		result := "panicked"
		defer func() { results <- result }()
		defer fx.recordPanic("Submit")
		if fx.pool.Submit(fx.shortTask) != nil {
			result = submitRefused
		} else {
			fx.accepted.Add(1)
			result = "was accepted"
		}
	})
	waitForIdle()
	whilePending()
	if !waitUntil(func() bool { return len(results) > 0 }) {
		return "blocked for good"
	}
	return <-results
}
