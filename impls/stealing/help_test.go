package stealing_test

import (
	"iter"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/internal/testwait"
)

// waitingAPIs are those that return when their calls have finished.
var waitingAPIs = []string{"Group", "For", "Run"}

func TestTheWorkerLimitBoundsTasksThatWaitForChildren(t *testing.T) {
	const workers = 2
	for _, name := range waitingAPIs {
		pool := newPool(t, workers, 0)
		var inProgress gauge
		requireNoError(t, apis["Group"](pool, scaleCount(6000), func() {
			inProgress.add(1)
			defer inProgress.add(-1)
			_ = apis[name](pool, 1, runtime.Gosched)
		}))
		if inProgress.peak > workers {
			t.Errorf("%s: tasks in progress = %d, expected at most %d", name, inProgress.peak, workers)
		}
	}
}

func TestATaskCanWaitUnderALockThatItsSiblingsTake(t *testing.T) {
	for _, outer := range waitingAPIs {
		for _, inner := range waitingAPIs {
			pool := newPool(t, 4, 8)
			var mu sync.Mutex
			callCount := atomic.Int64{}
			testwait.Call(t, inner+" in "+outer, func() {
				_ = apis[outer](pool, 50, func() {
					mu.Lock()
					defer mu.Unlock()
					_ = apis[inner](pool, 20, func() { runtime.Gosched(); callCount.Add(1) })
				})
			})
			if actual := callCount.Load(); actual != 50*20 {
				t.Errorf("%s in %s: calls = %d, expected %d", inner, outer, actual, 50*20)
			}
		}
	}
}

func TestANestedWaitEndsWithItsOwnCalls(t *testing.T) {
	for _, name := range waitingAPIs {
		synctest.Test(t, func(t *testing.T) {
			pool, elapsed := newPool(t, 2, 0), make(chan time.Duration)
			requireNoError(t, pool.Submit(func() {
				var callCount atomic.Int64
				elapsed <- measureTime(func() {
					_ = apis[name](pool, 2, func() { time.Sleep(time.Duration(callCount.Add(1)) * time.Millisecond) })
				})
			}))
			synctest.Wait()
			requireNoError(t, apis["Submit"](pool, 4, sleep(time.Second)))
			if actual := testwait.Receive(t, name, elapsed); actual != 2*time.Millisecond {
				t.Errorf("%s took %v, expected 2ms", name, actual)
			}
		})
	}
}

func TestATaskCanWaitForAGroupThatIsBehindItInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, result := newPool(t, 1, 0), make(chan error)
		group, _ := pool.Group(t.Context())
		requireNoError(t, pool.Submit(func() { time.Sleep(time.Millisecond); result <- group.Wait() }))
		runCount := 0
		for range 3 {
			group.Go(func() error { runCount++; return nil })
		}
		requireNoError(t, testwait.Receive(t, "Wait", result))
		pool.Close()
		if completed := pool.Stats().Completed; runCount != 3 || completed != 4 {
			t.Errorf("runs = %d and Completed = %d, expected 3 and 4", runCount, completed)
		}
	})
}

func TestTheLimitHoldsForCallersThatAreNotTasks(t *testing.T) {
	for name, callSite := range map[string]func(*stealing.Pool, func()){
		"an iter.Pull": func(_ *stealing.Pool, f func()) {
			next, stop := iter.Pull(func(func(int) bool) { f() })
			defer stop()
			next()
		},
		"a deferred call after a Goexit and a panic in For": func(pool *stealing.Pool, f func()) {
			defer f()
			defer func() { _ = recover() }()
			_ = apis["For"](pool, 1, func() { defer raisePanic(); runtime.Goexit() })
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			pool := newPool(t, 1, 0)
			var running gauge
			var callers sync.WaitGroup
			for range 10 {
				callers.Go(func() {
					callSite(pool, func() {
						_ = apis["For"](pool, 2, func() { running.add(1); time.Sleep(time.Millisecond); running.add(-1) })
					})
				})
			}
			if callers.Wait(); running.peak != 1 {
				t.Errorf("%s: calls running at once = %d, expected 1", name, running.peak)
			}
		})
	}
}

func TestATaskThatAddsManyTasksHasABoundedBacklog(t *testing.T) {
	const queue, taskCount, maxBacklog = 4, 5000, 1100
	for _, name := range []string{"Submit", "Group"} {
		pool := newPool(t, 1, queue)
		var backlog gauge
		requireNoError(t, pool.Submit(func() {
			group, _ := pool.Group(t.Context())
			for range taskCount {
				if backlog.add(1); name == "Group" {
					group.Go(func() error { backlog.add(-1); return nil })
				} else {
					_ = pool.Submit(func() { backlog.add(-1) })
				}
			}
			_ = group.Wait()
		}))
		testwait.Call(t, "Close", pool.Close)
		if backlog.current != 0 || backlog.peak > maxBacklog {
			t.Errorf("%s: %d never ran and %d waited at once, expected 0 and at most %d", name, backlog.current, backlog.peak, maxBacklog)
		}
	}
}

func TestATaskThatResubmitsItselfToAFullQueueNestsToABoundedDepth(t *testing.T) {
	const roundCount, maxDepth = 5000, 1100
	pool := newPool(t, 1, 1)
	var depth gauge
	var resubmit func()
	round := 0
	resubmit = func() {
		depth.add(1)
		defer depth.add(-1)
		if round++; round < roundCount {
			_, _ = pool.Submit(func() {}), pool.Submit(func() {})
			_ = pool.Submit(resubmit)
		}
	}
	for range 2 {
		requireNoError(t, pool.Submit(func() { _ = apis["Submit"](pool, 2000, func() {}); resubmit() }))
	}
	testwait.Call(t, "Close", pool.Close)
	if round < roundCount || depth.peak > maxDepth {
		t.Errorf("%d rounds at a depth of %d, expected %d rounds and at most %d", round, depth.peak, roundCount, maxDepth)
	}
}

func TestARecursiveGroupNestsNoDeeperThanItsTree(t *testing.T) {
	const workers, depth = 2, 13
	pool := newPool(t, workers, 8)
	var inProgress gauge
	requireNoError(t, apis["For"](pool, 1, func() {
		group, _ := pool.Group(t.Context())
		var visit func(depth int) error
		visit = func(depth int) error {
			inProgress.add(1)
			defer inProgress.add(-1)
			for child := 0; depth > 0 && child < 2; child++ {
				group.Go(func() error { return visit(depth - 1) })
			}
			return nil
		}
		_, _ = visit(depth), group.Wait()
	}))
	if expected := workers * (depth + 1); inProgress.peak > expected {
		t.Errorf("tasks in progress = %d, expected at most %d", inProgress.peak, expected)
	}
}
