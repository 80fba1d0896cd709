package stealing_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/internal/testwait"
)

func withTimeout(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestShutdownDrainsIfThereIsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 2, 0)
		requireNoError(t, apis["Submit"](pool, 10, sleep(time.Second)))
		if took := measureTime(func() { requireNoError(t, pool.Shutdown(withTimeout(t, time.Hour))) }); took != 5*time.Second {
			t.Errorf("took %v", took)
		}
		requireNoError(t, pool.Shutdown(withTimeout(t, 0))) // nothing is left to be late
		for name, api := range apis {
			if err := api(pool, 1, raisePanic); !errors.Is(err, impls.ErrClosed) {
				t.Errorf("%s gave %v", name, err)
			}
		}
	})
}

func TestShutdownHandsBackWhatNeverStarted(t *testing.T) {
	const tasks = 300
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 1, tasks)
		var order []int
		var started atomic.Int64
		for i := range tasks {
			requireNoError(t, pool.Submit(func() {
				started.Add(1)
				order = append(order, i)
				if i < 10 { // enough to outlast the deadline
					time.Sleep(time.Second)
				}
			}))
		}
		var err error
		took := measureTime(func() { err = pool.Shutdown(withTimeout(t, 2500*time.Millisecond)) })
		late, ok := errors.AsType[*stealing.ShutdownError](err)
		if !ok || !errors.Is(err, context.DeadlineExceeded) || took != 2500*time.Millisecond {
			t.Fatalf("got %v after %v", err, took)
		}
		if again, _ := errors.AsType[*stealing.ShutdownError](pool.Shutdown(withTimeout(t, 0))); again == nil || again.Unstarted != nil {
			t.Errorf("a second call gave %v", again)
		}
		if took := measureTime(pool.Close); took != 500*time.Millisecond || started.Load() != 3 {
			t.Errorf("Close took %v, and %d had started", took, started.Load())
		}
		for _, task := range late.Unstarted {
			task()
		}
		if len(order) != tasks || !slices.IsSorted(order) {
			t.Errorf("ran %v", order)
		}
	})
}

func TestALateShutdownFailsEveryLoopThatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, errs := newPool(t, 1, 2), make(chan error)
		requireNoError(t, pool.Submit(sleep(time.Second)))
		synctest.Wait()
		waiting := []string{"Run", "For", "Run"}
		for _, name := range waiting {
			go func() { errs <- apis[name](pool, 2, raisePanic) }()
			synctest.Wait()
		}
		took := measureTime(func() {
			if late, ok := errors.AsType[*stealing.ShutdownError](pool.Shutdown(withTimeout(t, time.Millisecond))); !ok || late.Unstarted != nil {
				t.Errorf("got %v", late)
			}
			for range waiting {
				if err := <-errs; !errors.Is(err, impls.ErrClosed) {
					t.Errorf("got %v", err)
				}
			}
		})
		if took != time.Millisecond {
			t.Errorf("took %v", took)
		}
	})
}

func TestALateShutdownStopsALoopAndLetsARunFinish(t *testing.T) {
	for name, expected := range map[string]struct {
		calls int64
		err   error
	}{"For": {4, impls.ErrClosed}, "Run": {10, nil}} {
		synctest.Test(t, func(t *testing.T) {
			pool := newPool(t, 2, 0)
			ctx := withTimeout(t, 1500*time.Millisecond)
			go func() { time.Sleep(time.Millisecond); _ = pool.Shutdown(ctx) }()
			var calls atomic.Int64
			err := apis[name](pool, 10, func() { calls.Add(1); time.Sleep(time.Second) })
			if !errors.Is(err, expected.err) || calls.Load() != expected.calls {
				t.Errorf("%s gave %v after %d calls", name, err, calls.Load())
			}
		})
	}
}

func TestAcceptedTasksCanAddWorkDuringClose(t *testing.T) {
	for name, api := range apis {
		t.Run(name, func(t *testing.T) {
			forEachConfig(t, func(t *testing.T, pool *stealing.Pool, _ int) {
				var callCount atomic.Int64
				var err error
				requireNoError(t, pool.Submit(func() {
					time.Sleep(time.Second)
					err = api(pool, 20, func() { time.Sleep(time.Millisecond); callCount.Add(1) })
				}))
				pool.Close()
				if err != nil || callCount.Load() != 20 {
					t.Errorf("got %v after %d calls, expected nil after 20", err, callCount.Load())
				}
			})
		})
	}
}

func TestCloseWaitsForAGroupThatHasBegun(t *testing.T) {
	forEachConfig(t, func(t *testing.T, pool *stealing.Pool, _ int) {
		var callCount atomic.Int64
		group, _ := pool.Group(t.Context())
		result := make(chan error, 1)
		go func() {
			for range 4 {
				time.Sleep(500 * time.Millisecond) // the pool is idle meanwhile
				for range 5 {
					group.Go(func() error { time.Sleep(time.Millisecond); callCount.Add(1); return nil })
				}
			}
			result <- group.Wait()
		}()
		pool.Close()
		if actual := callCount.Load(); actual != 20 {
			t.Errorf("calls when Close returned = %d, expected 20", actual)
		}
		requireNoError(t, testwait.Receive(t, "Wait", result))
	})
}

func TestCloseDoesNotWaitLongForAnAbandonedGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 1, 0)
		group, _, err := pool.TryGroup(t.Context())
		requireNoError(t, err)
		var traffic sync.WaitGroup
		defer traffic.Wait()
		traffic.Go(func() { // refused calls are not activity
			for range 30 {
				time.Sleep(100 * time.Millisecond)
				_, _, _ = pool.TryGroup(t.Context())
			}
		})
		if actual := measureTime(pool.Close); actual != time.Second {
			t.Errorf("Close took %v, expected 1s", actual)
		}
		group.Go(func() error { return errPlanted })
		if err := group.Wait(); !errors.Is(err, impls.ErrClosed) {
			t.Errorf("Wait returned %v, expected ErrClosed", err)
		}
	})
}

func TestATimeoutInATaskIsNotDelayedByLongTasks(t *testing.T) {
	for name, call := range map[string]func(context.Context, *stealing.Pool){
		"Shutdown":      func(ctx context.Context, pool *stealing.Pool) { _ = pool.Shutdown(ctx) },
		"SubmitContext": func(ctx context.Context, pool *stealing.Pool) { _ = pool.SubmitContext(ctx, func() {}) },
	} {
		for _, workers := range []int{1, 2} {
			synctest.Test(t, func(t *testing.T) {
				pool, elapsed := newPool(t, workers, 2), make(chan time.Duration)
				requireNoError(t, pool.Submit(func() {
					time.Sleep(time.Millisecond)
					elapsed <- measureTime(func() { call(withTimeout(t, time.Second), pool) })
				}))
				requireNoError(t, apis["Submit"](pool, workers+1, sleep(5*time.Second)))
				if actual := testwait.Receive(t, name, elapsed); actual > time.Second {
					t.Errorf("%s on %d workers took %v, expected at most 1s", name, workers, actual)
				}
			})
		}
	}
}

func TestShutdownFailsIfItCutsAGroupShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 1, 0)
		pool.Group(t.Context())
		if err := pool.Shutdown(withTimeout(t, time.Millisecond)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Shutdown returned %v, expected DeadlineExceeded", err)
		}
	})
}

func TestATaskCanCloseAPoolWhoseOtherTasksWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 1, 0)
		group, _ := pool.Group(t.Context())
		var hasRun atomic.Bool
		group.Go(func() error {
			time.Sleep(time.Millisecond)
			if pool.Close(); !hasRun.Load() {
				t.Error("Close returned before the last task ran, expected it to drain the queue")
			}
			return nil
		})
		requireNoError(t, pool.Submit(func() { _ = group.Wait() }))
		requireNoError(t, pool.Submit(func() { hasRun.Store(true) }))
		testwait.Call(t, "Wait", func() { _ = group.Wait() })
	})
}

func TestCloseRacesWithSubmittersThatBlock(t *testing.T) {
	for round := range scaleCount(600) {
		pool := newPool(t, 1, []int{impls.Unbuffered, 16}[round%2])
		var submitters sync.WaitGroup
		var acceptedCount, runCount atomic.Int64
		for range 8 {
			submitters.Go(func() {
				for pool.Submit(func() { runCount.Add(1) }) == nil {
					acceptedCount.Add(1)
				}
			})
		}
		for runCount.Load() < int64(round%200) {
			runtime.Gosched()
		}
		testwait.Call(t, "Close", pool.Close)
		if submitters.Wait(); runCount.Load() != acceptedCount.Load() {
			t.Fatalf("tasks run = %d, expected the %d that were accepted", runCount.Load(), acceptedCount.Load())
		}
	}
}
