package stealing_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/internal/testwait"
)

func add(a, b int) int { return a + b }

// newReduceJob returns a job that does j n times with Reduce.
func newReduceJob(n int, j job) job {
	loop := &stealing.Loop[job, int]{Body: func(w *worker, j job, _ int) int { return j(w) }, Combine: add}
	return func(w *worker) int { return w.Reduce(loop, j, n) }
}

func TestReduceCombinesEachCallOnceAndInOrder(t *testing.T) {
	type worker = stealing.Worker[int, string]
	loop := &stealing.Loop[int, string]{
		Body:    func(_ *worker, _, i int) string { runtime.Gosched(); return fmt.Sprint(i, " ") },
		Combine: func(earlier, later string) string { return earlier + later },
	}
	for _, workers := range []int{1, 2, 7} {
		pool := newPool(t, workers, 0)
		for _, n := range []int{-1, 0, 1, 2, 3, 4, 5, 17, 2000} {
			var expected strings.Builder
			for i := range n {
				fmt.Fprint(&expected, i, " ")
			}
			got, err := stealing.Run(pool, func(w *worker, n int) string { return w.Reduce(loop, 0, n) }, n)
			if got != expected.String() || err != nil {
				t.Errorf("%d calls on %d workers gave %q, %v", n, workers, got, err)
			}
		}
	}
}

func TestCallsThatWaitForEachOtherAllFinish(t *testing.T) {
	for _, n := range []int{2, 3, 20} {
		pool := newPool(t, n, 0)
		for range scaleCount(50) {
			if actual := run(t, pool, newReduceJob(n, do(newBarrier(t, n)))); actual != n || t.Failed() {
				t.Fatalf("sum = %d, expected %d from calls that all run at once", actual, n)
			}
		}
	}
}

func TestFailuresInALoopReachTheCallerAndSkipNoCall(t *testing.T) {
	const n = 300
	for name, fail := range map[string]func(){
		"panic":               raisePanic,
		"Goexit":              runtime.Goexit,
		"panic during Goexit": func() { defer raisePanic(); runtime.Goexit() },
	} {
		for _, c := range []struct{ workers, every int }{{1, 1}, {3, 1}, {1, 7}, {3, 7}, {3, n}} {
			pool, ended := newPool(t, c.workers, 0), make(chan error, 1)
			var calls, deep atomic.Int64
			go func() {
				defer func() { err, _ := recover().(error); ended <- err }()
				run(t, pool, newReduceJob(n, do(func() {
					deep.Add(int64(runtime.Callers(200, make([]uintptr, 1))))
					if int(calls.Add(1))%c.every == 0 {
						fail()
					}
				})))
				t.Error("Run returned")
			}()
			if err := testwait.Receive(t, "the caller of Run", ended); errors.Is(err, errPlanted) == (name == "Goexit") || calls.Load() != n || deep.Load() > 0 {
				t.Errorf("%s, %+v: recovered %v after %d calls, %d of them on a deep stack", name, c, err, calls.Load(), deep.Load())
			}
			run(t, pool, newReduceJob(c.workers, do(newBarrier(t, c.workers)))) // every worker is still there
			if t.Failed() {
				return
			}
		}
	}
}

func TestALoopPastTheLimitIsRefused(t *testing.T) {
	if math.MaxInt <= stealing.MaxLoop {
		t.Skip("no int is past the limit")
	}
	v := recoverFrom(func() { run(t, newPool(t, 1, 0), newReduceJob(math.MaxInt, do(func() { panic("called") }))) })
	if !strings.Contains(fmt.Sprint(v), "more than MaxLoop") {
		t.Errorf("recovered %v", v)
	}
}

func TestALoopMixesWithForks(t *testing.T) {
	for _, workers := range []int{1, 3} {
		var unjoined atomic.Int64
		got := run(t, newPool(t, workers, 0), func(root *worker) int {
			outer := root.Fork(call, newReduceJob(5, do(func() {})))
			return root.Reduce(&stealing.Loop[job, int]{Combine: add, Body: func(w *worker, _ job, i int) int {
				if w.Fork(call, do(func() { unjoined.Add(1) })); i == 0 {
					return w.Join(outer) // may run the rest of the loop, which is newer
				}
				return 1
			}}, nil, 100)
		})
		if got != 5+99 || unjoined.Load() != 100 {
			t.Errorf("got %d, and %d unjoined forks ran", got, unjoined.Load())
		}
	}
}

func TestALoopDoesNotAllocate(t *testing.T) {
	pool, nested := newPool(t, 1, 0), newReduceJob(1000, newReduceJob(10, do(func() {})))
	if allocs := testing.AllocsPerRun(3, func() { run(t, pool, nested) }); allocs > 20 {
		t.Errorf("%v allocations for 1,001 loops", allocs)
	}
}

func TestAFinishedLoopCanBeCollected(t *testing.T) {
	for _, workers := range []int{1, 3} {
		run(t, newPool(t, workers, 0), func(w *worker) int {
			data, all := new([1024]byte), newBarrier(t, workers)
			seen := weak.Make(data)
			newReduceJob(3, do(func() {
				runtime.KeepAlive(data)
				if workers == 3 {
					all()
				}
			}))(w)
			runtime.GC()
			if seen.Value() != nil {
				t.Errorf("the argument is still held on %d workers", workers)
			}
			return 0
		})
	}
}
