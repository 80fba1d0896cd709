package stealing_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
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

// newPool returns a pool that is closed when the test ends.
func newPool(t testing.TB, workers, queue int) *stealing.Pool {
	t.Helper()
	return newPoolWithConfig(t, impls.Config{Workers: workers, Queue: queue})
}

func newPoolWithConfig(t testing.TB, cfg impls.Config) *stealing.Pool {
	t.Helper()
	pool, err := stealing.New(cfg)
	requireNoError(t, err)
	if test, ok := t.(*testing.T); ok {
		startWatchdog(test)
	}
	t.Cleanup(func() { testwait.Call(t, "Close", pool.Close) })
	return pool
}

// startWatchdog ends the process, with every goroutine's stack, if the test is stuck
// in a call that has no timeout of its own, such as Submit or Run. Inside
// testing/synctest it measures fake time.
func startWatchdog(t *testing.T) {
	const timeout = 3 * testwait.Timeout
	watchdog := time.AfterFunc(timeout, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("%s: still running after %v, expected it to finish", t.Name(), timeout))
	})
	t.Cleanup(func() { watchdog.Stop() })
}

// scaleCount reduces a count of repetitions under -short. The runs under the race
// detector use -short, and repeat every test for three values of GOMAXPROCS.
func scaleCount(count int) int {
	if testing.Short() {
		return count / 3
	}
	return count
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newBarrier returns a task that blocks until n calls of it are running. After a timeout
// it fails the test and returns, early enough that a wait for the task does not time out.
func newBarrier(t *testing.T, n int) func() {
	const timeout = testwait.Timeout / 2
	var running atomic.Int64
	opened := make(chan struct{})
	var once sync.Once
	return func() {
		if running.Add(1) == int64(n) {
			once.Do(func() { close(opened) })
		}
		select {
		case <-opened:
		case <-time.After(timeout):
			once.Do(func() {
				t.Errorf("tasks running at once = %d after %v, expected %d", running.Load(), timeout, n)
				close(opened)
			})
		}
	}
}

// checkConcurrentTasks stops the test unless the pool runs n submitted tasks at once.
func checkConcurrentTasks(t *testing.T, pool *stealing.Pool, n int) {
	t.Helper()
	barrier := newBarrier(t, n)
	var unfinished sync.WaitGroup
	unfinished.Add(n)
	for range n {
		requireNoError(t, pool.Submit(func() { barrier(); unfinished.Done() }))
	}
	testwait.Call(t, fmt.Sprintf("%d submitted tasks", n), unfinished.Wait)
	if t.Failed() {
		t.FailNow()
	}
}

func TestTasksThatWaitForEachOtherAllFinish(t *testing.T) {
	for _, workers := range []int{2, 3, 64, 500} {
		for _, queue := range []int{impls.Unbuffered, 1, 0} {
			pool := newPool(t, workers, queue)
			for range scaleCount(20) {
				checkConcurrentTasks(t, pool, workers)
			}
		}
	}
}

func TestALoneTaskIsNeverLeftWaiting(t *testing.T) {
	pool, ran := newPool(t, 3, 0), make(chan struct{}, 1)
	for i := range scaleCount(20_000) {
		requireNoError(t, pool.Submit(func() { ran <- struct{}{} }))
		select {
		case <-ran: // the next Submit races with this worker's parking
		case <-time.After(testwait.Timeout):
			t.Fatalf("finished tasks = %d after %v, expected %d", i, testwait.Timeout, i+1)
		}
	}
}

func TestItHoldsExactlyWorkersPlusQueue(t *testing.T) {
	for _, c := range []impls.Config{{Workers: 3, Queue: impls.Unbuffered}, {Workers: 1, Queue: 1}, {Workers: 8, Queue: 1}, {Workers: 5, Queue: 1001}} {
		pool, release := newPool(t, c.Workers, c.Queue), make(chan struct{})
		var started atomic.Int64
		for range c.Workers {
			requireNoError(t, pool.TrySubmit(func() { started.Add(1); <-release }))
		}
		testwait.Until(t, "started tasks", started.Load, int64(c.Workers))
		queued := 0
		for queued <= c.QueueSize() && pool.TrySubmit(func() {}) == nil {
			queued++
		}
		if err := pool.TrySubmit(func() {}); queued != c.QueueSize() || !errors.Is(err, stealing.ErrFull) {
			t.Errorf("%+v: queued %d tasks and then returned %v, expected %d and ErrFull", c, queued, err, c.QueueSize())
		}
		close(release)
	}
}

func TestBlockedSubmittersAreAdmittedInOrderOrCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, release := newPool(t, 1, 1), make(chan struct{})
		requireNoError(t, pool.Submit(func() { <-release }))
		requireNoError(t, pool.Submit(func() {}))
		ctx, cancel := context.WithCancel(t.Context())
		order, errs := "", make([]error, 3)
		for i, ctx := range []context.Context{t.Context(), ctx, t.Context()} {
			go func() { errs[i] = pool.SubmitContext(ctx, func() { order += string(rune('a' + i)) }) }()
			synctest.Wait()
		}
		cancel()
		synctest.Wait()
		close(release)
		synctest.Wait()
		if order != "ac" || errs[0] != nil || !errors.Is(errs[1], context.Canceled) || errs[2] != nil {
			t.Errorf(`ran %q with errors %v, expected "ac" and only the second cancelled`, order, errs)
		}
	})
}

func TestAFloodStarvesNoOtherSubmitter(t *testing.T) {
	pool := newPool(t, 2, 256)
	var stop atomic.Bool
	defer stop.Store(true)
	var flood sync.WaitGroup
	for range 4 {
		flood.Go(func() {
			for !stop.Load() && pool.Submit(runtime.Gosched) == nil {
			}
		})
	}
	var finished atomic.Int64
	for i := range int64(20) {
		go func() { _ = pool.Submit(func() { finished.Add(1) }) }()
		testwait.Until(t, "finished tasks of the other submitter", finished.Load, i+1)
	}
	stop.Store(true)
	testwait.Call(t, "the flooding submitters", flood.Wait)
}

func TestPanicAndGoexitCostNoWorker(t *testing.T) {
	pool, failures := newPool(t, 2, 0), make(chan *stealing.PanicError, 10)
	pool.OnPanic(func(p *stealing.PanicError) { failures <- p })
	for range 10 {
		requireNoError(t, pool.Submit(raisePanic))
		requireNoError(t, pool.Submit(runtime.Goexit))
	}
	checkConcurrentTasks(t, pool, 2)
	testwait.Call(t, "Close", pool.Close)
	if len(failures) != 10 {
		t.Fatalf("calls of the panic handler = %d, expected 10", len(failures))
	}
	if p := <-failures; !errors.Is(p, errPlanted) || !strings.Contains(string(p.Stack), "raisePanic") {
		t.Errorf("the handler received %v, expected %v with raisePanic on its stack", p, errPlanted)
	}
}

var errPlanted = errors.New("exploded")

func raisePanic() { panic(errPlanted) }

func TestStats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, release := newPool(t, 3, 4), make(chan struct{})
		expect := func(running, queued int) {
			t.Helper()
			synctest.Wait()
			if got := pool.Stats(); got.Running != running || got.Queued != queued {
				t.Errorf("got %+v, expected %d running and %d queued", got, running, queued)
			}
		}
		expect(0, 0)
		go run(t, pool, do(func() { <-release }))
		expect(1, 0)
		for range 10 {
			go func() { _ = pool.Submit(func() { <-release }) }()
		}
		expect(3, 4)
		for range 6 {
			release <- struct{}{}
		}
		expect(3, 2)
		close(release)
		expect(0, 0)
	})
}

func TestUnusedWorkersCostNothing(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	pool, ran := newPool(t, 100_000, 0), make(chan struct{})
	requireNoError(t, pool.Submit(func() { close(ran) }))
	testwait.Receive(t, "the task", ran)
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > 256<<10 {
		t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}
