//go:build !poolbench_no_tunny

package libs

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/Jeffail/tunny"

	"github.com/poolbench/poolbench/impls"
)

func init() { All = append(All, Tunny) }

// Tunny is tunny's callback pool, which is synchronous.
var Tunny = impls.Impl{
	Name: "tunny", Module: "github.com/Jeffail/tunny", Queue: impls.CallerQueue, About: "Jeffail/tunny: each call waits for a worker and then for the result, in three channel operations",
	Loops: "NewFunc, Process for each index",
	Usage: impls.Usage{Imports: []string{"github.com/Jeffail/tunny"}, Code: `
		pool := tunny.NewCallback(workers)

		pool.Process(task) // blocks, so call it from as many goroutines as there are workers

		pool.Close()`},
	New: withValidation(func(cfg impls.Config) (impls.Pool, error) {
		pool := tunny.NewCallback(cfg.Workers)
		call := func(task func()) { pool.Process(task) }
		return tunnyPool{impls.NewCallers(cfg, call, pool.Close), call}, nil
	}),
	RunLoop: withBulkValidation(runTunnyLoop),
}

// runTunnyLoop starts a caller for each worker, because Process blocks until its index has run.
func runTunnyLoop(cfg impls.Config, loop impls.Loop) error {
	pool := tunny.NewFunc(cfg.Workers, func(index any) any {
		loop.Body(index.(int))
		return nil
	})
	defer pool.Close()
	var claimedCount atomic.Int64
	claimIndex := func() int { return int(claimedCount.Add(1) - 1) }
	var callers sync.WaitGroup
	for range cfg.Workers {
		callers.Go(func() {
			for index := claimIndex(); index < loop.Count; index = claimIndex() {
				pool.Process(index)
			}
		})
	}
	callers.Wait()
	return nil
}

type tunnyPool struct {
	*impls.Callers
	call func(func())
}

// Submit calls tunny directly once the callers are closed, so that a Submit after
// Close shows tunny's own behaviour.
func (p tunnyPool) Submit(task func()) error {
	err := p.Callers.Submit(task)
	if err != nil && errors.Is(err, impls.ErrClosed) {
		p.call(task)
		return nil
	}
	return err
}
