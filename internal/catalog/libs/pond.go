//go:build !poolbench_no_pond

package libs

import (
	"context"

	"github.com/alitto/pond/v2"

	"github.com/poolbench/poolbench/impls"
)

func init() {
	All = append(All, Pond)
	// pond's own TrySubmit makes a future, so Go with this option is leaner.
	Rejecting[Pond.Name] = Variant{Option: "WithNonBlocking", New: withValidation(func(cfg impls.Config) (impls.Pool, error) {
		pool := pond.NewPool(cfg.Workers, pond.WithQueueSize(cfg.QueueSize()), pond.WithoutPanicRecovery(), pond.WithNonBlocking(true))
		return nonblockingPool{pondPool{pool}, pond.ErrQueueFull}, nil
	})}
}

// Pond is pond.Pool. Go is its call that makes no future. Its queue is unbounded
// by default, and is given the scenario's bound as every other queue is. Its
// panic recovery costs about 7% of an empty task, so it is turned off.
var Pond = impls.Impl{
	Name: "pond", Module: "github.com/alitto/pond/v2", About: "alitto/pond: a queue under a mutex, with workers that exit when it is empty",
	Options: "WithQueueSize, WithoutPanicRecovery", Forks: "WithNonBlocking, no queue",
	Usage: impls.Usage{Imports: []string{"github.com/alitto/pond/v2"}, Code: `
		pool := pond.NewPool(workers, pond.WithQueueSize(queue), pond.WithoutPanicRecovery())

		_ = pool.Go(task)

		pool.StopAndWait()`, Rejecting: `
		pool := pond.NewPool(workers, pond.WithQueueSize(queue), pond.WithoutPanicRecovery(), pond.WithNonBlocking(true))

		if pool.Go(task) != nil { reject() }

		pool.StopAndWait()`},
	New: withValidation(func(cfg impls.Config) (impls.Pool, error) {
		return pondPool{pond.NewPool(cfg.Workers, pond.WithQueueSize(cfg.QueueSize()), pond.WithoutPanicRecovery())}, nil
	}),
	NewDefault: withValidation(func(cfg impls.Config) (impls.Pool, error) {
		return pondPool{pond.NewPool(cfg.Workers)}, nil
	}),
}

type pondPool struct{ pool pond.Pool }

func (p pondPool) Submit(task func()) error { return translatePondError(p.pool.Go(task)) }

func (p pondPool) SubmitWait(task func()) error {
	return translatePondError(p.pool.Submit(task).Wait())
}

// translatePondError also translates context.Canceled, which a call returns if it is
// blocked when the pool stops.
func translatePondError(err error) error {
	return translateClosedError(translateClosedError(err, pond.ErrPoolStopped), context.Canceled)
}

// Walk needs a pool without a queue, where a child could wait behind its parent.
func (p pondPool) Walk(tree impls.Tree) (impls.Sum, error) {
	pool := pond.NewPool(p.pool.MaxConcurrency(), pond.WithQueueSize(0), pond.WithNonBlocking(true))
	defer pool.StopAndWait()
	return walkTree(tree, func(f *fork) bool { return pool.Go(f.run) == nil })
}

func (p pondPool) Close() { p.pool.StopAndWait() }
