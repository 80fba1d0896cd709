package runner

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/catalog/baseline"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/timer"
)

// A submitter submits the tasks of a flat workload to a pool.
type submitter struct {
	Benchmark
	pool      impls.Pool
	poolReady chan struct{}    // closed once pool is set
	latencies *latencyRecorder // nil without Arrivals
	server    *httpServer      // nil unless tasks arrive over HTTP

	submitting sync.WaitGroup // the submitters, and the arrivals that are inside Submit
	failure    atomic.Pointer[error]
}

// A singleSubmitterPool has a leaner Submit that is not safe for concurrent use.
type singleSubmitterPool interface {
	ForSingleSubmitter() impls.Pool
}

// runFlat runs a flat workload. Everything but the pool is ready before the clock starts.
func (r Benchmark) runFlat(startClock func()) (Result, error) {
	r.Submitters = min(r.Submitters, r.Tasks)
	f := &submitter{Benchmark: r, poolReady: make(chan struct{})}
	if err := f.prepareTasks(); err != nil {
		return Result{}, err
	}
	if f.server != nil {
		defer f.server.close()
	}
	for first := range uint64(r.Submitters) {
		f.submitting.Go(func() {
			<-f.poolReady
			if f.failure.Load() == nil {
				f.recordFailure(f.submitShare(first))
			}
		})
	}
	startClock()
	var err error
	buildStart := timer.ReadClock()
	f.pool, err = r.buildPool()
	buildTime := timer.ReadClock() - buildStart
	if err == nil && r.OnFull == schema.Reject && !canReject(f.pool, r.Scenario) {
		err = fmt.Errorf("%w: it has no call that rejects a task when it is full", errors.ErrUnsupported)
	}
	if pool, ok := f.pool.(singleSubmitterPool); ok && r.Submitters == 1 && r.OnFull == "" && f.server == nil {
		f.pool = pool.ForSingleSubmitter()
	}
	f.recordFailure(err)
	if f.latencies != nil {
		f.latencies.start = timer.ReadClock()
	}
	close(f.poolReady)
	f.submitting.Wait()
	if failed := f.failure.Load(); failed != nil {
		return Result{}, *failed // without Close, which may hang on a pool in this state
	}
	callIfSet(r.OnSubmitted)
	f.pool.Close()
	active.finish() // in case the ledger missed the last task
	result := f.latencies.getResult()
	result.BuildTime = buildTime
	return result, r.Ledger.verify(r.Tasks)
}

// recordFailure keeps the first error.
func (f *submitter) recordFailure(err error) {
	if err != nil {
		first := err // only a failure allocates
		f.failure.CompareAndSwap(nil, &first)
	}
}

func (f *submitter) prepareTasks() (err error) {
	if f.Arrivals != nil {
		f.latencies = newLatencyRecorder(f.Benchmark)
	}
	if f.Work.Served > 0 {
		f.server, err = startHTTPServer(f.Speed.Steps(f.Work.Served), int(f.Submitters), func(id uint64, compute func()) error {
			<-f.poolReady
			return f.submitWait(func() { f.latencies.runTask(id, compute) })
		})
	}
	return err
}

// submitShare sends one submitter's share of the tasks.
func (f *submitter) submitShare(first uint64) error {
	switch {
	case f.Arrivals != nil:
		return f.submitWhenDue(first)
	case f.server != nil:
		return f.forEachTask(first, f.server.sendRequest)
	}
	// This loop is what noop measures, so it calls nothing but the pool.
	pool, end, stride := f.pool, uint64(f.Tasks), uint64(f.Submitters)
	if _, plain := pool.(baseline.Loop); plain {
		for id := first; id < end; id += stride {
			runTask(id)
		}
		return nil
	}
	for next := first; next < end; next += stride {
		id := next // never assigned to, so the closure holds it by value
		if err := pool.Submit(func() { runTask(id) }); err != nil {
			return wrapSubmitError(err)
		}
	}
	return nil
}

func (f *submitter) submitWhenDue(first uint64) error {
	pacer, err := arrival.NewPacer(f.Arrivals, f.latencies.start, uint64(f.Submitters))
	if err != nil {
		return err
	}
	defer pacer.Close()
	err = f.forEachTask(first, func(id uint64) error {
		if err := pacer.WaitUntilDue(id); err != nil {
			return err
		}
		if f.OnFull == "" {
			return f.submitArrival(id)
		}
		// As in a server, each arrival has a goroutine and waits for no other.
		f.submitting.Go(func() { f.recordFailure(f.submitArrival(id)) })
		if failed := f.failure.Load(); failed != nil {
			return *failed
		}
		return nil
	})
	f.latencies.pacerCPU.Add(int64(pacer.SpinTime))
	return err
}

// submitArrival submits a task that is due.
func (f *submitter) submitArrival(id uint64) (err error) {
	if !f.latencies.enterClass(id) {
		return nil
	}
	if f.FanOut.Max > 0 {
		return f.submitRequest(id)
	}
	if f.server != nil {
		err = f.server.sendRequest(id)
	} else {
		err = f.submitByPolicy(func() { f.latencies.runTask(id, nil) })
	}
	switch {
	case f.MayReject() && errors.Is(err, impls.ErrFull):
		f.latencies.rejectTask(id)
		return nil
	case f.server != nil:
		return err
	}
	return wrapSubmitError(err)
}

// submitByPolicy makes the call that OnFull asks for. The tasks of an admitted request are never rejected.
func (f *submitter) submitByPolicy(task func()) error {
	if f.OnFull == schema.Reject && !f.RejectsRequests() {
		return f.pool.(impls.TrySubmitter).TrySubmit(task)
	}
	return f.pool.Submit(task)
}

// forEachTask calls send for each task of the submitter that begins with first.
func (f *submitter) forEachTask(first uint64, send func(id uint64) error) error {
	for id := first; id < uint64(f.Tasks); id += uint64(f.Submitters) {
		if err := send(id); err != nil {
			return err
		}
	}
	return nil
}

func wrapSubmitError(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("%w: it takes no such tasks", errors.ErrUnsupported)
	}
	if err != nil {
		return fmt.Errorf("%w: Submit failed: %s", ErrWrong, err.Error())
	}
	return nil
}
