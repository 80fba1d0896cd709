//go:build !poolbench_no_gopkgz

package libs

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-pkgz/pool"

	"github.com/poolbench/poolbench/impls"
)

func init() {
	All = append(All, GoPkgz)
	Batching[GoPkgz.Name] = Variant{
		Option: "WithBatchSize(up to 100), WithWorkerChanSize",
		New:    withValidation(func(cfg impls.Config) (impls.Pool, error) { return newPkgzPool(cfg, pkgzMaxBatchSize) }),
		RunStream: withBulkValidation(func(cfg impls.Config, stream impls.Stream) error {
			return runPkgzStream(cfg, stream, pkgzMaxLoopBatchSize)
		}),
	}
}

const (
	// go-pkgz's README gives these two values for high throughput.
	pkgzChannelSize  = 100
	pkgzMaxBatchSize = 100

	pkgzMaxLoopBatchSize = 1000
)

// GoPkgz is go-pkgz's WorkerGroup. A partly filled batch does not run until Close, so New
// turns batching off, and the Batching variant serves the scenarios that allow it.
var GoPkgz = impls.Impl{
	Name: "go-pkgz", Module: "github.com/go-pkgz/pool", About: "go-pkgz/pool: workers read channels, and short tasks are sent in batches",
	Options: "WithBatchSize(0), WithWorkerChanSize",
	Loops:   "Submit, WithBatchSize(up to 1000), WithWorkerChanSize",
	Usage: impls.Usage{Imports: []string{"context", "github.com/go-pkgz/pool"}, Code: `
		worker := pool.WorkerFunc[func()](func(_ context.Context, task func()) error { task(); return nil })
		group := pool.New(workers, worker).WithBatchSize(0).WithWorkerChanSize(min(queue, max(queue/workers, 100)))
		_ = group.Go(context.Background())

		group.Send(task)

		_ = group.Close(context.Background())`},
	New: withValidation(func(cfg impls.Config) (impls.Pool, error) { return newPkgzPool(cfg, 0) }),
	NewDefault: withValidation(func(cfg impls.Config) (impls.Pool, error) {
		return startPkgz(newPkgzGroup(cfg))
	}),
	RunLoop:   withBulkValidation(runPkgzLoop),
	Streams:   "Submit, WithBatchSize(up to 1000 for short tasks), WithWorkerChanSize",
	RunStream: withBulkValidation(func(cfg impls.Config, stream impls.Stream) error { return runPkgzStream(cfg, stream, 0) }),
}

func newPkgzGroup(cfg impls.Config) *pool.WorkerGroup[func()] {
	return pool.New(cfg.Workers, pool.WorkerFunc[func()](func(_ context.Context, task func()) error {
		task()
		return nil
	}))
}

// setPkgzSizes keeps the waiting tasks within the queue's bound. They are in the
// channel, or in two batches for each worker: one that is filling and one that is running.
func setPkgzSizes[T any](group *pool.WorkerGroup[T], cfg impls.Config, maxBatchSize int) error {
	const minBatchesPerWorker = 3 // those two, and one in the channel
	queue := cfg.QueueSize()
	if queue == 0 {
		return fmt.Errorf("%w: its queue holds at least 1 task", errors.ErrUnsupported)
	}
	if batchSize := min(queue/cfg.Workers/minBatchesPerWorker, maxBatchSize); batchSize >= 2 {
		group.WithBatchSize(batchSize).WithWorkerChanSize(min(queue/batchSize-2*cfg.Workers, pkgzChannelSize))
		return nil
	}
	// go-pkgz allocates two more channels of this size for each worker, so the whole
	// default queue would cost 256 KiB a worker.
	group.WithBatchSize(0).WithWorkerChanSize(min(queue, max(queue/cfg.Workers, pkgzChannelSize)))
	return nil
}

func newPkgzPool(cfg impls.Config, maxBatchSize int) (impls.Pool, error) {
	group := newPkgzGroup(cfg)
	if err := setPkgzSizes(group, cfg, maxBatchSize); err != nil {
		return nil, err
	}
	return startPkgz(group)
}

func startPkgz(group *pool.WorkerGroup[func()]) (impls.Pool, error) {
	return pkgzPool{group}, group.Go(context.Background())
}

type pkgzPool struct{ group *pool.WorkerGroup[func()] }

// Submit calls Send, because go-pkgz's Submit is not safe for concurrent use.
func (p pkgzPool) Submit(task func()) error {
	p.group.Send(task)
	return nil
}

// ForSingleSubmitter returns the same pool with a Submit that takes no lock.
func (p pkgzPool) ForSingleSubmitter() impls.Pool { return unlockedPkgzPool{p} }

type unlockedPkgzPool struct{ pkgzPool }

func (p unlockedPkgzPool) Submit(task func()) error {
	p.group.Submit(task)
	return nil
}

func (p pkgzPool) Close() { _ = p.group.Close(context.Background()) } // no task returns an error

// runPkgzLoop has one producer, so it can call Submit, which takes no lock.
func runPkgzLoop(cfg impls.Config, loop impls.Loop) error {
	const minBatchesPerWorker = 32 // so that the last batches leave workers idle only briefly
	batchSize := min(loop.Count/cfg.Workers/minBatchesPerWorker, pkgzMaxLoopBatchSize)
	body := loop.BodyWithError
	group := pool.New(cfg.Workers, pool.WorkerFunc[int](func(_ context.Context, index int) error { return body(index) })).
		WithBatchSize(batchSize).WithWorkerChanSize(pkgzChannelSize)
	if err := group.Go(context.Background()); err != nil {
		return err
	}
	for index := range loop.Count {
		group.Submit(index)
	}
	return group.Close(context.Background())
}

func runPkgzStream(cfg impls.Config, stream impls.Stream, maxBatchSize int) error {
	group := pool.New(cfg.Workers, pool.WorkerFunc[int](stream.BodyWithContext))
	if err := setPkgzSizes(group, cfg, maxBatchSize); err != nil {
		return err
	}
	if err := group.Go(context.Background()); err != nil {
		return err
	}
	for value := range stream.Values {
		group.Submit(value)
	}
	return group.Close(context.Background())
}
