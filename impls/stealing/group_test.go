package stealing_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/internal/testwait"
)

func TestAGroupFailsWithItsFirstErrorAndWaitsForAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 2, 0)
		group, ctx := pool.Group(t.Context())
		other, otherCtx := pool.Group(t.Context())
		var ran atomic.Int64
		group.Go(func() error { <-ctx.Done(); return ctx.Err() })
		group.Go(func() error { return errPlanted })
		for range 5 {
			group.Go(func() error { time.Sleep(time.Second); ran.Add(1); return nil })
		}
		if err := group.Wait(); !errors.Is(err, errPlanted) || !errors.Is(context.Cause(ctx), errPlanted) || ran.Load() != 5 {
			t.Errorf("got %v with cause %v after %d tasks", err, context.Cause(ctx), ran.Load())
		}
		other.Go(otherCtx.Err)
		if err := other.Wait(); err != nil || otherCtx.Err() == nil {
			t.Errorf("the other group gave %v, and its context %v", err, otherCtx.Err())
		}
	})
}

func TestGroupsShareThePoolsLimit(t *testing.T) {
	forEachConfig(t, func(t *testing.T, pool *stealing.Pool, workers int) {
		var working gauge
		var requests sync.WaitGroup
		for range 8 {
			requests.Go(func() {
				_ = apis["Group"](pool, 5, func() { working.add(1); time.Sleep(time.Second); working.add(-1) })
			})
		}
		if took := measureTime(requests.Wait); working.peak != workers || took != 40*time.Second/time.Duration(workers) {
			t.Errorf("%d ran at once, for %v", working.peak, took)
		}
	})
}

func TestAGroupOutlivesItsTasksFaults(t *testing.T) {
	pool := newPool(t, 1, 0)
	var handled atomic.Int64
	pool.OnPanic(func(*stealing.PanicError) { handled.Add(1) })
	err := apis["Group"](pool, 3, raisePanic)
	if p, ok := errors.AsType[*stealing.PanicError](err); !ok || !strings.Contains(string(p.Stack), "raisePanic") || handled.Load() != 3 {
		t.Errorf("got %v, and the handler had %d", err, handled.Load())
	}
	requireNoError(t, apis["Group"](pool, 3, runtime.Goexit))
	group, _ := pool.Group(t.Context())
	group.Go(nil)
	if !errors.Is(group.Wait(), impls.ErrNilTask) {
		t.Errorf("a nil task gave %v", group.Wait())
	}
}

func TestAnUnhandledPanicInAGroupEndsTheProgram(t *testing.T) {
	const inChild = "STEALING_TEST_CHILD"
	if os.Getenv(inChild) != "" {
		_ = apis["Group"](newPool(t, 1, 0), 1, raisePanic)
		return
	}
	child := exec.CommandContext(withTimeout(t, testwait.Timeout), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"=1")
	if output, err := child.CombinedOutput(); err == nil || !strings.Contains(string(output), ".raisePanic(") {
		t.Errorf("the process ended with %v, expected a panic in raisePanic: %s", err, output)
	}
}

func TestAGroupWhoseContextHasEndedDoesNotWaitForTheBacklog(t *testing.T) {
	const timeout, taskCount = 50 * time.Millisecond, 5
	for _, test := range []struct {
		backlogTaskTime, maxElapsed time.Duration
	}{
		{20 * time.Millisecond, 80 * time.Millisecond},
		{200 * time.Millisecond, 200 * time.Millisecond},
	} {
		for _, queue := range []int{98, 1000} { // Go blocks in the first
			synctest.Test(t, func(t *testing.T) {
				pool := newPool(t, 2, queue)
				requireNoError(t, apis["Submit"](pool, 100, sleep(test.backlogTaskTime)))
				var runCount atomic.Int64
				var err error
				elapsed := measureTime(func() {
					group, _ := pool.Group(withTimeout(t, timeout))
					for range taskCount {
						group.Go(func() error { runCount.Add(1); return nil })
					}
					err = group.Wait()
				})
				pool.Close()
				if elapsed > test.maxElapsed || runCount.Load() != taskCount || err != nil {
					t.Errorf("queue %d: got %v after %v and %d runs, expected nil within %v after %d", queue, err, elapsed, runCount.Load(), test.maxElapsed, taskCount)
				}
			})
		}
	}
}

func TestEveryTaskOfACancelledGroupRunsIfItHasAWorker(t *testing.T) {
	const taskCount = 3000
	synctest.Test(t, func(t *testing.T) {
		var runCount atomic.Int64
		group, _ := newPool(t, 2, 8).Group(withTimeout(t, time.Millisecond))
		for index := range taskCount {
			group.Go(func() error {
				if runCount.Add(1); index < 10 {
					time.Sleep(time.Second)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil || runCount.Load() != taskCount {
			t.Errorf("got %v after %d runs, expected nil after %d", err, runCount.Load(), taskCount)
		}
	})
}

func TestACancelledGroupKeepsItsPriorityOverManyTasks(t *testing.T) {
	const taskCount, taskTime = 5, 120 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 1, 0)
		requireNoError(t, apis["Submit"](pool, 500, sleep(time.Millisecond)))
		synctest.Wait()
		group, _ := pool.Group(withTimeout(t, time.Microsecond))
		for range taskCount {
			group.Go(func() error { time.Sleep(taskTime); return nil })
		}
		var err error
		if actual, expected := measureTime(func() { err = group.Wait() }), time.Millisecond+taskCount*taskTime; err != nil || actual != expected {
			t.Errorf("got %v after %v, expected nil after %v", err, actual, expected)
		}
	})
}
