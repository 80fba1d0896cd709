//go:build !poolbench_no_ants

package libs

import (
	"errors"
	"time"

	"github.com/panjf2000/ants/v2"

	"github.com/poolbench/poolbench/impls"
)

func init() {
	All = append(All, Ants, AntsMulti)
	Rejecting[Ants.Name] = Variant{Option: "WithNonblocking", New: withValidation(newNonblockingAnts)}
	Rejecting[AntsMulti.Name] = Variant{Option: "WithNonblocking, tries each pool", New: withValidation(newNonblockingAntsMulti)}
}

const antsModule = "github.com/panjf2000/ants/v2"

// Ants is ants.Pool.
var Ants = impls.Impl{
	Name: "ants", Module: antsModule, Queue: impls.NoQueue, About: "panjf2000/ants: the submitter waits for an idle worker, and wakes it for each task", Forks: "WithNonblocking",
	Usage: impls.Usage{Imports: []string{"context", antsModule}, Code: `
		pool, _ := ants.NewPool(workers)

		_ = pool.Submit(task)

		_ = pool.ReleaseContext(context.Background())`, Rejecting: `
		pool, _ := ants.NewPool(workers, ants.WithNonblocking(true))

		if pool.Submit(task) != nil { reject() }

		_ = pool.ReleaseContext(context.Background())`},
	New:     withValidation(func(cfg impls.Config) (impls.Pool, error) { return newAnts(cfg) }),
	Streams: "NewPoolWithFuncGeneric, Invoke",
	RunStream: withBulkValidation(func(cfg impls.Config, stream impls.Stream) error {
		pool, err := ants.NewPoolWithFuncGeneric(cfg.Workers, stream.Body)
		if err != nil {
			return err
		}
		return invokeEach(stream, pool.Invoke, pool.ReleaseTimeout)
	}),
}

func newAnts(cfg impls.Config, options ...ants.Option) (impls.Pool, error) {
	pool, err := ants.NewPool(cfg.Workers, options...)
	return antsForkJoiner{antsPool{pool}}, err
}

// AntsMulti is ants.MultiPool with RoundRobin, as in ants' own examples and benchmarks.
// LeastTasks is not used, because it counts idle workers as tasks: once every worker
// has started, it always picks the first pool.
var AntsMulti = impls.Impl{
	Name: "ants-multi", Module: antsModule, Queue: impls.NoQueue, About: "panjf2000/ants' MultiPool: several ants pools in round robin, for less lock contention",
	Options: "RoundRobin, up to 10 pools of 5+ workers",
	Usage: impls.Usage{Imports: []string{"context", antsModule}, Code: antsPoolCountCode + `
		pool, _ := ants.NewMultiPool(pools, workers/pools, ants.RoundRobin)

		_ = pool.Submit(task)

		_ = pool.ReleaseContext(context.Background())`, Rejecting: antsPoolCountCode + `
		pool, _ := ants.NewMultiPool(pools, workers/pools, ants.RoundRobin, ants.WithNonblocking(true))

		err := pool.Submit(task)
		for attempt := 1; err != nil && attempt < pools; attempt++ {
			err = pool.Submit(task) // the next pool may have an idle worker
		}
		if err != nil { reject() }

		_ = pool.ReleaseContext(context.Background())`},
	New: withValidation(func(cfg impls.Config) (impls.Pool, error) {
		return newAntsMulti(cfg.Workers, countAntsPools(cfg.Workers, antsMinPoolSize))
	}),
	Streams: "NewMultiPoolWithFuncGeneric, Invoke, RoundRobin, up to 10 pools of 5+ workers",
	RunStream: withBulkValidation(func(cfg impls.Config, stream impls.Stream) error {
		poolCount := countAntsPools(cfg.Workers, antsMinPoolSize)
		pool, err := ants.NewMultiPoolWithFuncGeneric(poolCount, cfg.Workers/poolCount, stream.Body, ants.RoundRobin)
		if err != nil {
			return err
		}
		return invokeEach(stream, pool.Invoke, pool.ReleaseTimeout)
	}),
	// check uses few workers, which New would put in one pool. This shows it several pools.
	NewDefault: withValidation(func(cfg impls.Config) (impls.Pool, error) {
		return newAntsMulti(cfg.Workers, countAntsPools(cfg.Workers, 1))
	}),
}

const antsPoolCountCode = `
		pools := min(max(workers/5, 1), 10)
		for workers%pools != 0 {
			pools--
		}`

// ants' examples, tests and benchmarks use 10 pools, of 5 workers or more.
const antsMaxPoolCount, antsMinPoolSize = 10, 5

// countAntsPools returns how many pools of equal size the workers are split into.
func countAntsPools(workers, minPoolSize int) int {
	poolCount := min(max(workers/minPoolSize, 1), antsMaxPoolCount)
	for workers%poolCount != 0 {
		poolCount--
	}
	return poolCount
}

func newAntsMulti(workers, poolCount int, options ...ants.Option) (impls.Pool, error) {
	pool, err := ants.NewMultiPool(poolCount, workers/poolCount, ants.RoundRobin, options...)
	return antsPool{pool}, err
}

func newNonblockingAnts(cfg impls.Config) (impls.Pool, error) {
	pool, err := newAnts(cfg, ants.WithNonblocking(true))
	return nonblockingPool{pool, ants.ErrPoolOverload}, err
}

func newNonblockingAntsMulti(cfg impls.Config) (impls.Pool, error) {
	poolCount := countAntsPools(cfg.Workers, antsMinPoolSize)
	pool, err := newAntsMulti(cfg.Workers, poolCount, ants.WithNonblocking(true))
	return antsRetryingPool{nonblockingPool{pool, ants.ErrPoolOverload}, poolCount}, err
}

// antsRetryingPool is a non-blocking MultiPool. One Submit tries the next pool and the
// LeastTasks pool, so it can fail while another pool has an idle worker.
type antsRetryingPool struct {
	nonblockingPool
	poolCount int
}

// TrySubmit makes an attempt for each pool. Concurrent calls share the round robin's
// index, so one of them can still skip a pool.
func (p antsRetryingPool) TrySubmit(task func()) error {
	for range p.poolCount {
		if err := p.nonblockingPool.TrySubmit(task); !errors.Is(err, impls.ErrFull) {
			return err
		}
	}
	return impls.ErrFull
}

// antsPool is either kind of pool.
type antsPool struct {
	pool interface {
		Submit(func()) error
		ReleaseTimeout(time.Duration) error
		Cap() int
	}
}

func (p antsPool) Submit(task func()) error {
	return translateClosedError(p.pool.Submit(task), ants.ErrPoolClosed)
}

const antsNoTimeout = 100 * 365 * 24 * time.Hour

// Close uses a form of Release that waits. Its only error is "already closed".
func (p antsPool) Close() { _ = p.pool.ReleaseTimeout(antsNoTimeout) }

// invokeEach runs stream on either kind of generic pool.
func invokeEach(stream impls.Stream, invoke func(int) error, release func(time.Duration) error) error {
	for value := range stream.Values {
		if err := invoke(value); err != nil {
			return err
		}
	}
	return release(antsNoTimeout)
}

// antsForkJoiner is the plain Pool. A MultiPool could reject a fork while it had a free worker.
type antsForkJoiner struct{ antsPool }

// Walk needs a pool whose Submit does not wait for a worker.
func (p antsForkJoiner) Walk(tree impls.Tree) (impls.Sum, error) {
	pool, err := ants.NewPool(p.pool.Cap(), ants.WithNonblocking(true))
	if err != nil {
		return impls.Sum{}, err
	}
	defer pool.Release()
	return walkTree(tree, func(f *fork) bool { return pool.Submit(f.run) == nil })
}
