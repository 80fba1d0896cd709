package stealing_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
)

// Every service in these benchmarks has a backend of its own, and all get the same arrivals
// at the same time. The overload follows a healthy period, and its onset is measured too.
const (
	backendConnections = 20
	healthyCallTime    = 10 * time.Millisecond
	requestDeadline    = 100 * time.Millisecond
	overloadMaxWait    = 40 * time.Millisecond
	overloadQueue      = 160 // 80 ms of healthy calls, so a full queue still meets the deadline
)

type (
	backendCall    func(context.Context) error
	requestHandler func(ctx context.Context, call backendCall) error
)

// A trafficPhase has Poisson arrivals, and calls that take from 0.5 to 1.5 times callTime.
type trafficPhase struct {
	requestRate float64
	callTime    time.Duration
}

// reportGoodput reports the requests that each handler answered within the deadline, as
// a percentage of those that the backend could answer during the overload.
func reportGoodput(b *testing.B, callsPerRequest int, healthy, overload trafficPhase, handlers map[string]requestHandler) {
	healthyPeriod, overloadPeriod := 5*time.Second, 20*time.Second
	if testing.Short() {
		healthyPeriod, overloadPeriod = healthyPeriod/50, overloadPeriod/50
	}
	backends, answered := map[string]*semaphore.Weighted{}, map[string]*atomic.Int64{}
	for name := range handlers {
		backends[name], answered[name] = semaphore.NewWeighted(backendConnections), new(atomic.Int64)
	}
	random, start := rand.New(rand.NewPCG(1, 1)), time.Now()
	getPhase := func(elapsed time.Duration) trafficPhase {
		if elapsed < healthyPeriod {
			return healthy
		}
		return overload
	}
	var requests sync.WaitGroup
	for due := time.Duration(0); due < healthyPeriod+overloadPeriod; {
		time.Sleep(time.Until(start.Add(due)))
		isMeasured, deadline := due >= healthyPeriod, start.Add(due+requestDeadline)
		for name, handle := range handlers {
			requests.Go(func() {
				ctx, cancel := context.WithDeadline(b.Context(), deadline)
				defer cancel()
				err := handle(ctx, func(ctx context.Context) error {
					if err := backends[name].Acquire(ctx, 1); err != nil {
						return err
					}
					defer backends[name].Release(1)
					callTime := getPhase(time.Since(start)).callTime
					time.Sleep(callTime/2 + rand.N(callTime)) // a backend finishes a call that it has begun
					return nil
				})
				if isMeasured && err == nil && time.Now().Before(deadline) {
					answered[name].Add(1)
				}
			})
		}
		due += time.Duration(random.ExpFloat64() / getPhase(due).requestRate * float64(time.Second))
	}
	requests.Wait()
	capacity := float64(backendConnections*overloadPeriod/overload.callTime) / float64(callsPerRequest)
	b.ReportMetric(0, "ns/op")
	for name, count := range answered {
		b.ReportMetric(100*float64(count.Load())/capacity, name+"-%")
	}
}

// newSubmittingHandler makes one call in a task that submit accepts.
func newSubmittingHandler(submit func(task func()) error) requestHandler {
	return func(ctx context.Context, call backendCall) error {
		result := make(chan error, 1)
		if err := submit(func() { result <- call(ctx) }); err != nil {
			return err
		}
		return <-result
	}
}

// addFailsafeHandlers puts next behind failsafe-go's adaptive limiter: once with its defaults, and once
// with what the pools are told, which is the backend's limit and the longest wait.
func addFailsafeHandlers(handlers map[string]requestHandler, limit uint, next requestHandler) {
	for name, limiter := range map[string]adaptivelimiter.AdaptiveLimiter[struct{}]{
		"failsafe":       adaptivelimiter.NewWithDefaults[struct{}](),
		"failsafe-tuned": adaptivelimiter.NewBuilder[struct{}]().WithLimits(limit, limit, limit).WithQueueing(1, 1).Build(),
	} {
		handlers[name] = func(ctx context.Context, call backendCall) error {
			permit, err := limiter.AcquirePermitWithMaxWait(ctx, overloadMaxWait)
			if err != nil {
				return err
			}
			defer permit.Record()
			return next(ctx, call)
		}
	}
}

func newOverloadPool(b *testing.B, maxWait time.Duration) *stealing.Pool {
	return newPoolWithConfig(b, impls.Config{Workers: backendConnections, Queue: overloadQueue, MaxWait: maxWait})
}

// BenchmarkSlowBackend makes the backend four times as slow under a steady load.
func BenchmarkSlowBackend(b *testing.B) {
	pondPool := pond.NewPool(backendConnections, pond.WithQueueSize(overloadQueue), pond.WithNonBlocking(true))
	defer pondPool.StopAndWait()
	handlers := map[string]requestHandler{
		"MaxWait":    newSubmittingHandler(newOverloadPool(b, overloadMaxWait).TrySubmit),
		"no-MaxWait": newSubmittingHandler(newOverloadPool(b, 0).TrySubmit),
		"pond":       newSubmittingHandler(pondPool.Go),
	}
	addFailsafeHandlers(handlers, backendConnections, func(ctx context.Context, call backendCall) error { return call(ctx) })
	reportGoodput(b, 1, trafficPhase{1500, healthyCallTime}, trafficPhase{1500, 4 * healthyCallTime}, handlers)
}

// BenchmarkFanOut sends requests of ten calls at twice the rate that the backend can answer.
func BenchmarkFanOut(b *testing.B) {
	const fanOut = 10
	runWithErrgroup := func(ctx context.Context, call backendCall) error {
		group, ctx := errgroup.WithContext(ctx)
		for range fanOut {
			group.Go(func() error { return call(ctx) })
		}
		return group.Wait()
	}
	groupPool, loopPool, permits := newOverloadPool(b, overloadMaxWait), newOverloadPool(b, overloadMaxWait), semaphore.NewWeighted(backendConnections)
	handlers := map[string]requestHandler{
		"errgroup": runWithErrgroup,
		"semaphore": func(ctx context.Context, call backendCall) error {
			group, ctx := errgroup.WithContext(ctx)
			for range fanOut {
				if err := permits.Acquire(ctx, 1); err != nil {
					return errors.Join(err, group.Wait())
				}
				group.Go(func() error { defer permits.Release(1); return call(ctx) })
			}
			return group.Wait()
		},
		"TryGroup": func(ctx context.Context, call backendCall) error {
			group, ctx, err := groupPool.TryGroup(ctx)
			if err != nil {
				return err
			}
			for range fanOut {
				group.Go(func() error { return call(ctx) })
			}
			return group.Wait()
		},
		"ForContext": func(ctx context.Context, call backendCall) error {
			return stealing.ForContext(ctx, loopPool, fanOut, func(ctx context.Context, _ int) error { return call(ctx) })
		},
	}
	addFailsafeHandlers(handlers, 2*backendConnections/fanOut, runWithErrgroup)
	reportGoodput(b, fanOut, trafficPhase{100, healthyCallTime}, trafficPhase{400, healthyCallTime}, handlers)
}
