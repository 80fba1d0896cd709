// Package reflectselect is a synchronous pool in which the caller picks the
// worker. Each worker has its own ready, job and result channels. A caller waits
// on all the ready channels at once with [reflect.Select], sends its job to the
// worker that is ready, and waits for the result.
//
// Workers can hold state and decide when they are ready. In exchange, each
// call locks every ready channel, so it costs more with every worker added.
package reflectselect

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/poolbench/poolbench/impls"
)

// Impl describes this strategy to the harness.
var Impl = impls.Impl{
	Name: "reflectselect", New: impls.Constructor(New), Queue: impls.CallerQueue,
	Design: "Each worker has channels of its own. " +
		"A caller picks a ready one with reflect.Select, which locks them all, and waits for the result. To keep the workers busy it is given a caller for each, fed from a queue.",
	About: "callers pick a worker with reflect.Select, which locks every worker's channel, so each added worker slows every task", Usage: impls.StrategyUsage("reflectselect", "New"),
}

// MaxWorkers is the maximum number of cases that reflect.Select accepts.
const MaxWorkers = 65536

// A Worker turns jobs into results. Only Process is required. All four run on
// the worker's own goroutine, so they can share state without a lock.
type Worker[J, R any] struct {
	Initialize func()                // before anything else
	Ready      func(context.Context) // before each job; blocks until the worker can take one, or the context ends at Close
	Process    func(job J) R         // a panic ends the program
	Terminate  func()                // during Close
}

// Pool runs jobs of type J that have results of type R.
type Pool[J, R any] struct {
	gate    impls.Gate
	ready   []reflect.SelectCase
	jobs    []chan J
	results []chan R
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// New returns a pool of plain tasks, with a caller for each worker.
func New(cfg impls.Config) (*impls.Callers, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	p, err := NewFunc(cfg.Workers, func(task func()) struct{} {
		task()
		return struct{}{}
	})
	if err != nil {
		return nil, err
	}
	// Process cannot fail here: Callers closes p only after its last call.
	return impls.NewCallers(cfg, func(task func()) { _, _ = p.Process(task) }, p.Close), nil
}

// NewFunc starts n workers that all run process.
func NewFunc[J, R any](n int, process func(J) R) (*Pool[J, R], error) {
	return NewWorkers(n, func(int) Worker[J, R] { return Worker[J, R]{Process: process} })
}

// NewWorkers starts the workers that build returns for 0 to n-1.
func NewWorkers[J, R any](n int, build func(i int) Worker[J, R]) (*Pool[J, R], error) {
	if err := (impls.Config{Workers: n}).Validate(); err != nil {
		return nil, err
	}
	if n > MaxWorkers {
		return nil, fmt.Errorf("%w: workers must be at most %d for reflect.Select, got %d", errors.ErrUnsupported, MaxWorkers, n)
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &Pool[J, R]{cancel: cancel}
	for i := range n {
		w := build(i)
		if w.Process == nil {
			p.Close()
			return nil, fmt.Errorf("the Process function of worker %d must not be nil", i)
		}
		ready, jobs, results := make(chan struct{}, 1), make(chan J), make(chan R)
		p.ready = append(p.ready, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ready)})
		p.jobs, p.results = append(p.jobs, jobs), append(p.results, results)
		p.running.Go(func() { w.processJobs(ctx, ready, jobs, results) })
	}
	return p, nil
}

func (w Worker[J, R]) processJobs(ctx context.Context, ready chan<- struct{}, jobs <-chan J, results chan<- R) {
	if w.Initialize != nil {
		w.Initialize()
	}
	if w.Terminate != nil {
		defer w.Terminate()
	}
	for {
		if w.Ready != nil {
			w.Ready(ctx)
			if ctx.Err() != nil {
				close(ready) // callers that are still waiting get ErrClosed
				return
			}
		}
		ready <- struct{}{}
		job, open := <-jobs
		if !open {
			return
		}
		results <- w.Process(job)
	}
}

// Process blocks until a worker has run job, and returns the result. It returns
// impls.ErrClosed once Close has begun.
func (p *Pool[J, R]) Process(job J) (result R, err error) {
	pass, err := p.gate.Enter()
	if err != nil {
		return result, err
	}
	defer pass.Leave()
	i, _, open := reflect.Select(p.ready)
	if !open {
		return result, impls.ErrClosed
	}
	p.jobs[i] <- job
	return <-p.results[i], nil
}

// Close waits for the jobs in progress, then for every worker to terminate.
func (p *Pool[J, R]) Close() {
	p.cancel()
	p.gate.Shut(func() {
		for _, jobs := range p.jobs {
			close(jobs)
		}
		p.running.Wait()
	})
}
