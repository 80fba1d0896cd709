//go:build !poolbench_no_workerpool

package libs

import (
	"github.com/gammazero/workerpool"

	"github.com/poolbench/poolbench/impls"
)

func init() { All = append(All, Workerpool) }

// Workerpool is workerpool.WorkerPool. Do is its Submit that returns an error.
var Workerpool = impls.Impl{
	Name: "workerpool", Module: "github.com/gammazero/workerpool", Queue: impls.UnboundedQueue, About: "gammazero/workerpool: every task passes through a dispatcher goroutine with an unbounded queue",
	Usage: impls.Usage{Imports: []string{"github.com/gammazero/workerpool"}, Code: `
		pool := workerpool.New(workers)

		_ = pool.Do(task)

		pool.StopWait()`},
	New: withValidation(func(cfg impls.Config) (impls.Pool, error) {
		return workerPool{workerpool.New(cfg.Workers)}, nil
	}),
}

type workerPool struct{ pool *workerpool.WorkerPool }

func (p workerPool) Submit(task func()) error {
	return translateClosedError(p.pool.Do(task), workerpool.ErrStopped)
}

func (p workerPool) SubmitWait(task func()) error {
	return translateClosedError(p.pool.DoWait(task), workerpool.ErrStopped)
}

func (p workerPool) Close() { p.pool.StopWait() }
