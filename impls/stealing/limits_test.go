package stealing_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/internal/testwait"
)

func TestResizeChangesTheTasksThatRunAtOnce(t *testing.T) {
	for _, name := range []string{"Submit", "Group", "For"} {
		synctest.Test(t, func(t *testing.T) {
			pool := newPool(t, 2, 4)
			var running gauge
			go func() {
				_ = apis[name](pool, 40, func() { running.add(1); time.Sleep(time.Second); running.add(-1) })
			}()
			time.Sleep(time.Second / 2)
			for _, workers := range []int{6, 1, 3} {
				requireNoError(t, pool.Resize(workers))
				time.Sleep(1100 * time.Millisecond)
				running.mu.Lock()
				if running.current != workers {
					t.Errorf("%s: running = %d, expected %d", name, running.current, workers)
				}
				running.mu.Unlock()
			}
			time.Sleep(time.Minute)
			if err := pool.Resize(0); err == nil {
				t.Error("Resize(0) returned nil, expected an error")
			}
		})
	}
}

func TestSetLimitHoldsAGroupToFewerWorkers(t *testing.T) {
	for _, isNested := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			pool := newPool(t, 8, 0)
			var running gauge
			runGroup := func() {
				group, _ := pool.Group(t.Context())
				group.SetLimit(2)
				task := func() error { running.add(1); time.Sleep(time.Second); running.add(-1); return t.Context().Err() }
				addTime := measureTime(func() {
					for range 6 {
						group.Go(task)
					}
				})
				if isAccepted := group.TryGo(task); isAccepted || !isNested && addTime != 2*time.Second {
					t.Errorf("TryGo = %v after Go blocked for %v, expected false after 2s", isAccepted, addTime)
				}
				_ = group.Wait()
			}
			actual := measureTime(func() {
				if isNested {
					_ = apis["For"](pool, 1, runGroup)
				} else {
					runGroup()
				}
			})
			if running.peak != 2 || actual != 3*time.Second {
				t.Errorf("got %d at once for %v, expected 2 for 3s", running.peak, actual)
			}
		})
	}
}

func TestStatsCountsFailuresPanicsAndTheCallsOfALoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 1, 0)
		pool.OnPanic(func(*stealing.PanicError) {})
		_, _ = pool.Submit(raisePanic), apis["Group"](pool, 2, raisePanic)
		group, _ := pool.Group(t.Context())
		group.Go(func() error { return errPlanted })
		_, _ = group.Wait(), stealing.For(t.Context(), pool, 5, func(int) error { return errPlanted })
		go func() { _ = apis["For"](pool, 10, sleep(time.Second)) }()
		time.Sleep(4500 * time.Millisecond)
		if actual := pool.Stats(); actual.Completed != 9 || actual.Failed != 2 || actual.Panicked != 3 {
			t.Errorf("Stats = %+v, expected 9 completed, 2 failed and 3 panicked", actual)
		}
		time.Sleep(time.Minute)
	})
}

func TestOneRequestAfterAnotherIsNeverRefused(t *testing.T) {
	pool := newPoolWithConfig(t, impls.Config{Workers: 1, Queue: impls.Unbuffered, MaxWait: time.Nanosecond})
	for index := range scaleCount(20_000) {
		group, _, err := pool.TryGroup(t.Context())
		requireNoError(t, err)
		if index%2 == 0 {
			group.Go(func() error { return nil })
		}
		requireNoError(t, errors.Join(group.Wait(), apis["For"](pool, 1, func() {})))
	}
}

func TestASequenceThatOutlivesItsTaskIsOutsideThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 1, 0)
		var running gauge
		work := func() { running.add(1); time.Sleep(time.Second); running.add(-1) }
		var next func() (int, bool)
		requireNoError(t, apis["For"](pool, 1, func() { next, _ = iter.Pull(func(func(int) bool) { _ = apis["For"](pool, 1, work) }) }))
		requireNoError(t, pool.Submit(work))
		if next(); running.peak != 1 {
			t.Errorf("calls running at once = %d, expected 1", running.peak)
		}
	})
}

func TestALateShutdownCancelsGroupsAndLoops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, loopResult, runCount := newPool(t, 2, 0), make(chan error), 0
		go func() {
			loopResult <- stealing.ForContext(withTimeout(t, time.Hour), pool, 1, func(ctx context.Context, _ int) error { <-ctx.Done(); return ctx.Err() })
		}()
		synctest.Wait()
		group, ctx := pool.Group(withTimeout(t, time.Hour))
		group.Go(func() error { <-ctx.Done(); return nil })
		group.Go(func() error { runCount++; return nil })
		var groupErr, loopErr error
		elapsed := measureTime(func() {
			_ = pool.Shutdown(withTimeout(t, time.Second))
			groupErr, loopErr = group.Wait(), <-loopResult
		})
		if elapsed != time.Second || runCount != 1 || !errors.Is(groupErr, impls.ErrClosed) || !errors.Is(loopErr, impls.ErrClosed) {
			t.Errorf("got %v and %v after %v and %d runs, expected ErrClosed for both after 1s and 1 run", groupErr, loopErr, elapsed, runCount)
		}
	})
}

func TestShutdownWaitsForAGroupThatPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, result := newPool(t, 1, 0), make(chan error, 1)
		group, _ := pool.Group(t.Context())
		go func() {
			time.Sleep(time.Minute)
			group.Go(func() error { return nil })
			result <- group.Wait()
		}()
		requireNoError(t, errors.Join(pool.Shutdown(withTimeout(t, time.Hour)), <-result))
	})
}

func TestALimitedGroupsOwnTasksCanAddToIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 8, 8)
		group, _ := pool.Group(t.Context())
		group.SetLimit(1)
		var submitErr error
		group.Go(func() error {
			for range 3000 {
				group.Go(func() error { return nil })
			}
			synctest.Wait()
			submitErr = pool.TrySubmit(func() {}) // those tasks do not fill the queue
			return nil
		})
		testwait.Call(t, "Wait", func() { requireNoError(t, errors.Join(group.Wait(), submitErr)) })
	})
}

func TestTrySubmitAllReportsTasksThatAShutdownRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, ctx := newPool(t, 1, 1), withTimeout(t, time.Millisecond)
		go func() { time.Sleep(time.Microsecond); _ = pool.Shutdown(ctx) }()
		if err := pool.TrySubmitAll(slices.Repeat([]func(){sleep(time.Millisecond)}, 3000)); !errors.Is(err, impls.ErrClosed) {
			t.Errorf("got %v, expected ErrClosed", err)
		}
	})
}

// A loop that is listed and then cancelled wakes no worker, so its removal must wake the task that is closing the pool.
func TestCloseFromATaskRacesWithACancelledLoop(t *testing.T) {
	for round := range scaleCount(1500) {
		pool := newPool(t, 2, 0)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _ = stealing.For(ctx, pool, 2, func(int) error { return nil }) }()
		go cancel()
		testwait.Call(t, fmt.Sprint("Close in round ", round), func() { _ = apis["For"](pool, 1, pool.Close) })
	}
}

func TestRequestsThatHaveNotStartedFillTheQueue(t *testing.T) {
	for limit, taskCount := range map[int]int{4: 1, -1: 2000} {
		synctest.Test(t, func(t *testing.T) {
			pool, admittedCount := newPool(t, 1, 2), 0
			requireNoError(t, pool.Submit(sleep(time.Second)))
			var requests sync.WaitGroup
			for range 10 {
				synctest.Wait()
				if group, _, err := pool.TryGroup(t.Context()); err == nil {
					admittedCount++
					group.SetLimit(limit)
					requests.Go(func() {
						for range taskCount {
							group.Go(func() error { return nil })
						}
						_ = group.Wait()
					})
				}
			}
			if requests.Wait(); admittedCount > 2 {
				t.Errorf("limit %d: got %d admitted requests, expected at most 2", limit, admittedCount)
			}
		})
	}
}
