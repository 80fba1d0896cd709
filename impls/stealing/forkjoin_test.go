package stealing_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/internal/testwait"
)

// These tests fork closures.
type (
	worker = stealing.Worker[job, int]
	job    func(*worker) int
)

func call(w *worker, j job) int { return j(w) }

func do(f func()) job { return func(*worker) int { f(); return 1 } }

func run(t testing.TB, pool *stealing.Pool, j job) int {
	t.Helper()
	result, err := stealing.Run(pool, call, j)
	requireNoError(t, err)
	return result
}

// forkStolen forks j and returns once another worker has started it.
func forkStolen(t *testing.T, w *worker, j job) stealing.Fork[job, int] {
	started := make(chan struct{})
	fork := w.Fork(call, func(w *worker) int { close(started); return j(w) })
	select {
	case <-started:
	case <-time.After(testwait.Timeout):
		t.Errorf("stolen forks = 0 after %v, expected 1", testwait.Timeout)
	}
	return fork
}

func recoverFrom(f func()) (v any) {
	defer func() { v = recover() }()
	f()
	return nil
}

func TestForksThatWaitForEachOtherAllFinish(t *testing.T) {
	for _, n := range []int{2, 3, 20} {
		pool := newPool(t, n, 0)
		forkAll := func(w *worker) (sum int) {
			var forks []stealing.Fork[job, int]
			task := do(newBarrier(t, n))
			for range n {
				forks = append(forks, w.Fork(call, task))
			}
			for _, fork := range forks {
				sum += w.Join(fork)
			}
			return sum
		}
		// Here the root is waiting at a join and must still help.
		joinStolen := func(w *worker) int { return w.Join(forkStolen(t, w, forkAll)) }
		for range scaleCount(50) {
			for _, root := range []job{forkAll, joinStolen} {
				if actual := run(t, pool, root); actual != n || t.Failed() {
					t.Fatalf("sum = %d, expected %d from forks that all run at once", actual, n)
				}
			}
		}
	}
}

func TestAFloodOfTasksDoesNotStarveARun(t *testing.T) {
	pool := newPool(t, 2, 0)
	var stop atomic.Bool
	defer stop.Store(true)
	var again func()
	again = func() {
		if !stop.Load() {
			_ = pool.TrySubmit(again)
		}
	}
	for range 100 {
		requireNoError(t, pool.Submit(again))
	}
	task := do(newBarrier(t, 2)) // the fork needs a thief, which has tasks to run instead
	run(t, pool, func(w *worker) int { w.Fork(call, task); return task(w) })
}

func TestAPanicInAForkReachesTheCaller(t *testing.T) {
	pool := newPool(t, 2, 0)
	var others atomic.Int64
	for name, fail := range map[string]job{
		"run in callSite": func(w *worker) int { return w.Join(w.Fork(call, do(raisePanic))) },
		"stolen":          func(w *worker) int { return w.Join(forkStolen(t, w, do(raisePanic))) },
		"never joined":    func(w *worker) int { w.Fork(call, do(raisePanic)); return 0 },
	} {
		others.Store(0)
		v := recoverFrom(func() {
			run(t, pool, func(w *worker) int {
				for range 100 {
					w.Fork(call, do(func() { others.Add(1) }))
				}
				return fail(w)
			})
		})
		if p, ok := v.(*stealing.PanicError); !ok || !errors.Is(p, errPlanted) || !strings.Contains(string(p.Stack), "raisePanic") || others.Load() != 100 {
			t.Errorf("%s: recovered %v with %d other forks done", name, v, others.Load())
		}
		task := do(newBarrier(t, 2)) // both workers are still there
		run(t, pool, func(w *worker) int { w.Fork(call, task); return task(w) })
	}
}

func TestATaskCanRecoverAtItsJoinAndCarryOn(t *testing.T) {
	got := run(t, newPool(t, 2, 0), func(w *worker) int {
		good := w.Fork(call, func(*worker) int { return 42 })
		bad := w.Fork(call, func(w *worker) int {
			w.Fork(call, func(*worker) int { return 7 })
			panic("bad")
		})
		if recoverFrom(func() { w.Join(bad) }) == nil {
			t.Error("Join did not panic")
		}
		return w.Join(good)
	})
	if got != 42 {
		t.Errorf("got %d", got)
	}
}

func TestGoexitInAForkEndsTheCallerAndCostsNoWorker(t *testing.T) {
	pool, ended := newPool(t, 2, 0), make(chan struct{})
	go func() {
		defer close(ended)
		run(t, pool, func(w *worker) int { return w.Join(forkStolen(t, w, do(runtime.Goexit))) })
		t.Error("Run returned")
	}()
	testwait.Receive(t, "the caller of Run", ended)
	checkConcurrentTasks(t, pool, 2)
}

func TestJoiningTwicePanics(t *testing.T) {
	run(t, newPool(t, 1, 0), func(w *worker) int {
		first := w.Fork(call, do(func() {}))
		w.Join(first)
		second := w.Fork(call, do(func() {})) // in the same slot
		if v := recoverFrom(func() { w.Join(first) }); !strings.Contains(fmt.Sprint(v), "already joined") {
			t.Errorf("recovered %v", v)
		}
		return w.Join(second)
	})
}

func TestDeepAndWideTrees(t *testing.T) {
	size := scaleCount(50_000)
	var chain stealing.Func[int, int]
	chain = func(w *stealing.Worker[int, int], n int) int {
		if n == 0 {
			return 0
		}
		side := w.Fork(fib, 1)
		return chain(w, n-1) + w.Join(side)
	}
	wide := func(w *stealing.Worker[int, int], n int) (sum int) {
		forks := make([]stealing.Fork[int, int], n)
		for i := range forks {
			forks[i] = w.Fork(fib, 1)
		}
		for _, fork := range forks {
			sum += w.Join(fork)
		}
		return sum
	}
	pool := newPool(t, 4, 0)
	for _, tree := range []stealing.Func[int, int]{chain, wide} {
		if got, err := stealing.Run(pool, tree, size); got != size || err != nil {
			t.Error(got, err)
		}
	}
}

func TestAForkDoesNotAllocate(t *testing.T) {
	pool := newPool(t, 1, 0)
	if allocs := testing.AllocsPerRun(3, func() { _, _ = stealing.Run(pool, fib, 22) }); allocs > 20 {
		t.Errorf("%v allocations for 17,710 forks", allocs)
	}
}

func TestAJoinedForkCanBeCollected(t *testing.T) {
	run(t, newPool(t, 2, 0), func(w *worker) int {
		for _, fork := range []func(job) stealing.Fork[job, int]{
			func(j job) stealing.Fork[job, int] { return forkStolen(t, w, j) },
			func(j job) stealing.Fork[job, int] { return w.Fork(call, j) },
		} {
			data := new([1024]byte)
			seen := weak.Make(data)
			w.Join(fork(do(func() { data[0]++ })))
			runtime.GC()
			if seen.Value() != nil {
				t.Error("the closure is still held")
			}
		}
		return 0
	})
}

func TestCloseWaitsForARunAndRefusesTheNext(t *testing.T) {
	pool, closed := newPool(t, 2, 0), make(chan struct{})
	run(t, pool, func(w *worker) int {
		go func() { pool.Close(); close(closed) }()
		isClosed := func() bool {
			result := make(chan error)
			go func() { result <- pool.TrySubmit(func() {}) }() // not from the task, which may still submit
			return errors.Is(<-result, impls.ErrClosed)
		}
		testwait.Until(t, "TrySubmit returns ErrClosed", isClosed, true)
		return w.Join(forkStolen(t, w, do(func() {
			select {
			case <-closed:
				t.Error("Close returned during a Run")
			default:
			}
		})))
	})
	testwait.Receive(t, "Close", closed)
	if _, err := stealing.Run(pool, fib, 3); !errors.Is(err, impls.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestShouldForkIsFalseWhileEnoughCanBeStolen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, release := newPool(t, 2, 0), make(chan struct{})
		requireNoError(t, pool.Submit(func() { <-release }))
		synctest.Wait()
		run(t, pool, func(w *worker) int {
			var forks []stealing.Fork[job, int]
			for w.ShouldFork() && len(forks) < 1000 {
				forks = append(forks, w.Fork(call, do(func() {})))
			}
			if len(forks) == 0 || len(forks) == 1000 {
				t.Fatalf("ShouldFork was true for %d forks, expected from 1 to 999", len(forks))
			}
			for _, fork := range slices.Backward(forks) {
				w.Join(fork)
			}
			if !w.ShouldFork() {
				t.Error("ShouldFork after the joins = false, expected true")
			}
			for w.ShouldFork() {
				w.Fork(call, do(func() {}))
			}
			close(release)
			synctest.Wait()
			if !w.ShouldFork() {
				t.Error("ShouldFork after the forks were stolen = false, expected true")
			}
			return 0
		})
	})
}

func TestManyPanicsDoNotPileUpOnTheStack(t *testing.T) {
	deepest := 0
	_ = recoverFrom(func() {
		run(t, newPool(t, 1, 0), func(w *worker) int {
			for range 1000 {
				w.Fork(call, do(func() { deepest = max(deepest, runtime.Callers(0, make([]uintptr, 100))); raisePanic() }))
			}
			return 0
		})
	})
	if deepest == 0 || deepest > 50 {
		t.Errorf("the stack reached %d frames", deepest)
	}
}

func TestABlockedJoinWakesForANewForkOfItsThief(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 2, 0)
		actual := measureTime(func() {
			run(t, pool, func(w *worker) int {
				return w.Join(forkStolen(t, w, func(thief *worker) int {
					for range 3 {
						time.Sleep(time.Second) // the joiner blocks meanwhile
						fork := thief.Fork(call, do(sleep(time.Second)))
						time.Sleep(time.Second)
						thief.Join(fork)
					}
					return 0
				}))
			})
		})
		if expected := 6 * time.Second; actual != expected {
			t.Errorf("Run took %v, expected %v", actual, expected)
		}
	})
}
