//go:build !poolbench_no_errgroup

package libs

import (
	"golang.org/x/sync/errgroup"

	"github.com/poolbench/poolbench/impls"
)

func init() { All = append(All, Errgroup) }

// Errgroup is errgroup.Group with a limit.
var Errgroup = impls.Impl{
	Name: "errgroup", Module: "golang.org/x/sync", Queue: impls.NoQueue, About: "x/sync's errgroup with SetLimit: a new goroutine for each task, behind a semaphore", Forks: "TryGo",
	Loops: "Go for each index",
	Usage: impls.Usage{Imports: []string{"golang.org/x/sync/errgroup"}, Code: `
		var group errgroup.Group
		group.SetLimit(workers)

		group.Go(func() error { task(); return nil })

		_ = group.Wait()`, Rejecting: `
		var group errgroup.Group
		group.SetLimit(workers)

		if !group.TryGo(func() error { task(); return nil }) { reject() }

		_ = group.Wait()`},
	New: withValidation(func(cfg impls.Config) (impls.Pool, error) {
		group := new(errgroup.Group)
		group.SetLimit(cfg.Workers)
		return errgroupPool{group}, nil
	}),
	// RunLoop allocates one closure for each index, where Submit would need two.
	RunLoop: withBulkValidation(func(cfg impls.Config, loop impls.Loop) error {
		var group errgroup.Group
		group.SetLimit(cfg.Workers)
		body := loop.BodyWithError
		for index := range loop.Count {
			group.Go(func() error { return body(index) })
		}
		return group.Wait()
	}),
	Streams: "Go for each value",
	RunStream: withBulkValidation(func(cfg impls.Config, stream impls.Stream) error {
		var group errgroup.Group
		group.SetLimit(cfg.Workers)
		body := stream.BodyWithError
		for value := range stream.Values {
			group.Go(func() error { return body(value) })
		}
		return group.Wait()
	}),
}

type errgroupPool struct{ group *errgroup.Group }

// Submit allocates a wrapper, because Go takes only a func() error.
func (p errgroupPool) Submit(task func()) error {
	p.group.Go(func() error {
		task()
		return nil
	})
	return nil
}

func (p errgroupPool) TrySubmit(task func()) error {
	started := p.group.TryGo(func() error {
		task()
		return nil
	})
	if !started {
		return impls.ErrFull
	}
	return nil
}

func (p errgroupPool) Walk(tree impls.Tree) (impls.Sum, error) {
	return walkTree(tree, func(f *fork) bool { return p.group.TryGo(f.runWithError) })
}

func (p errgroupPool) Close() { _ = p.group.Wait() } // no task returns an error
