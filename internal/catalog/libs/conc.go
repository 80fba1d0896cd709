//go:build !poolbench_no_conc

package libs

import (
	"github.com/sourcegraph/conc/iter"
	"github.com/sourcegraph/conc/pool"

	"github.com/poolbench/poolbench/impls"
)

func init() { All = append(All, Conc) }

// Conc is conc's pool.Pool, and its iter.Iterator for loops.
var Conc = impls.Impl{
	Name: "conc", Module: "github.com/sourcegraph/conc", Queue: impls.NoQueue, About: "sourcegraph/conc: the submitter passes each task to a worker on an unbuffered channel",
	Loops: "iter.ForEachIdx",
	Usage: impls.Usage{Imports: []string{"github.com/sourcegraph/conc/pool"}, Code: `
		p := pool.New().WithMaxGoroutines(workers)

		p.Go(task)

		p.Wait()`},
	New: withValidation(func(cfg impls.Config) (impls.Pool, error) {
		return concPool{pool.New().WithMaxGoroutines(cfg.Workers)}, nil
	}),
	RunLoop: withBulkValidation(func(cfg impls.Config, loop impls.Loop) error {
		// ForEachIdx takes a slice. One of empty structs uses no memory, whatever its length.
		body, iterator := loop.Body, iter.Iterator[struct{}]{MaxGoroutines: cfg.Workers}
		iterator.ForEachIdx(make([]struct{}, loop.Count), func(index int, _ *struct{}) { body(index) })
		return nil
	}),
}

type concPool struct{ pool *pool.Pool }

func (p concPool) Submit(task func()) error {
	p.pool.Go(task)
	return nil
}

func (p concPool) Close() { p.pool.Wait() }
