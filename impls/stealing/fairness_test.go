package stealing_test

import (
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/channel"
	"github.com/poolbench/poolbench/impls/stealing"
)

// These tests run in fake time, where a sleep stands for work.

func sleep(d time.Duration) func() { return func() { time.Sleep(d) } }

func measureTime(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

// keepQueueFull keeps the pool's queue full of task until the test ends.
func keepQueueFull(t *testing.T, pool *stealing.Pool, task func()) {
	var stop atomic.Bool
	t.Cleanup(func() { stop.Store(true) })
	unlessStopped := func() {
		if !stop.Load() {
			task()
		}
	}
	for range 16 { // enough that a task is waiting even where there is no queue
		go func() {
			for !stop.Load() {
				_ = pool.Submit(unlessStopped)
			}
		}()
	}
	synctest.Wait()
}

// A gauge is a count and its highest value.
type gauge struct {
	mu            sync.Mutex
	current, peak int
}

func (p *gauge) add(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current += n
	p.peak = max(p.peak, p.current)
}

// forEachConfig runs test on fresh pools with few workers and each kind of queue.
func forEachConfig(t *testing.T, test func(t *testing.T, pool *stealing.Pool, workers int)) {
	for _, workers := range []int{1, 2, 8} {
		for _, queue := range []int{200, 1, impls.Unbuffered} {
			t.Run(fmt.Sprintf("workers=%d,queue=%d", workers, queue), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { test(t, newPool(t, workers, queue), workers) })
			})
		}
	}
}

func TestARunStartsWithinOneTask(t *testing.T) {
	const task = 100 * time.Millisecond
	forEachConfig(t, func(t *testing.T, pool *stealing.Pool, _ int) {
		keepQueueFull(t, pool, sleep(task))
		for range 3 {
			time.Sleep(5*task + task/10)
			if waited := measureTime(func() { run(t, pool, do(func() {})) }); waited > task {
				t.Errorf("Run took %v, expected at most %v", waited, task)
			}
		}
	})
}

func TestARunStartsAmongTasksThatPanic(t *testing.T) {
	const task = 10 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 1, 0)
		pool.OnPanic(func(*stealing.PanicError) {})
		for i := range 1000 {
			requireNoError(t, pool.Submit(func() {
				time.Sleep(task)
				if i%10 == 0 {
					raisePanic()
				}
			}))
		}
		time.Sleep(task / 2)
		if waited := measureTime(func() { run(t, pool, do(func() {})) }); waited > task {
			t.Errorf("Run took %v, expected at most %v", waited, task)
		}
	})
}

// measureLongestWait is the longest time from Submit to the start of a task, under overload.
func measureLongestWait(t *testing.T, impl impls.Impl, queue, submitters int) (longest time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		pool, err := impl.New(impls.Config{Workers: 8, Queue: queue})
		requireNoError(t, err)
		var mu sync.Mutex
		var submitting sync.WaitGroup
		for range submitters {
			submitting.Go(func() {
				for i := range 4 * queue / submitters {
					submitted := time.Now()
					_ = pool.Submit(func() {
						mu.Lock()
						longest = max(longest, time.Since(submitted))
						mu.Unlock()
						time.Sleep(time.Duration(1+i%3) * time.Millisecond)
					})
				}
			})
		}
		submitting.Wait()
		pool.Close()
	})
	return longest
}

func TestNoTaskWaitsMuchLongerThanInOneQueue(t *testing.T) {
	for _, queue := range []int{256, 2048} {
		for _, submitters := range []int{1, 16} {
			got, single := measureLongestWait(t, stealing.Impl, queue, submitters), measureLongestWait(t, channel.Impl, queue, submitters)
			if got > single+single/4 {
				t.Errorf("queue %d, %d submitters: %v, against %v on a channel", queue, submitters, got, single)
			}
		}
	}
}

func TestJoinWaitsInFakeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 2, 0)
		took := measureTime(func() {
			run(t, pool, func(w *worker) int { return w.Join(forkStolen(t, w, do(sleep(time.Minute)))) })
		})
		if took != time.Minute {
			t.Errorf("Run took %v, expected %v", took, time.Minute)
		}
	})
}

// On one processor, a TrySubmit that waited for a worker would let that worker run.
func TestTrySubmitWaitsForNoWorker(t *testing.T) {
	const workers, queue = 1000, 64
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	fewest := int64(workers)
	for try := 0; try < 10 && fewest > 0; try++ { // the runtime may also preempt it
		pool, release := newPool(t, workers, queue), make(chan struct{})
		var started atomic.Int64
		task := func() { started.Add(1); <-release }
		accepted := 0
		for accepted <= workers+queue && pool.TrySubmit(task) == nil {
			accepted++
		}
		fewest = min(fewest, started.Load())
		close(release)
		if accepted != workers+queue {
			t.Fatalf("accepted tasks = %d, expected %d", accepted, workers+queue)
		}
	}
	if fewest > 0 {
		t.Errorf("%d tasks ran during the calls", fewest)
	}
}

func TestALoopAndSubmittedTasksGetEqualTime(t *testing.T) {
	const long, short, total = 10 * time.Millisecond, 500 * time.Microsecond, 640 * time.Millisecond
	for taskTime, callTime := range map[time.Duration]time.Duration{long: short, short: long} {
		t.Run(fmt.Sprint(callTime), func(t *testing.T) {
			forEachConfig(t, func(t *testing.T, pool *stealing.Pool, _ int) {
				var taskCount atomic.Int64
				keepQueueFull(t, pool, func() { time.Sleep(taskTime); taskCount.Add(1) })
				requireNoError(t, apis["For"](pool, int(total/callTime), sleep(callTime)))
				if actual := time.Duration(taskCount.Load()) * taskTime; actual < total/2 || actual > 2*total {
					t.Errorf("time of the tasks = %v, expected about the loop's %v", actual, total)
				}
			})
		})
	}
}

func TestRequestsFinishInOrderOfArrival(t *testing.T) {
	const workers, requestCount, callCount, callTime = 4, 50, 20, time.Millisecond
	for _, name := range []string{"For", "Group"} {
		synctest.Test(t, func(t *testing.T) {
			pool := newPool(t, workers, 0)
			var requests sync.WaitGroup
			for i := range requestCount {
				requests.Go(func() {
					actual := measureTime(func() { _ = apis[name](pool, callCount, sleep(callTime)) })
					if expected := time.Duration(i+1) * callCount / workers * callTime; actual > expected+callTime {
						t.Errorf("%s: request %d took %v, expected %v", name, i, actual, expected)
					}
				})
				synctest.Wait()
			}
			requests.Wait()
		})
	}
}

func TestAShortLoopPassesEndlessOnes(t *testing.T) {
	const workers, callTime = 2, time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, workers, 0)
		for range workers {
			go func() {
				_ = stealing.For(withTimeout(t, 2*time.Second), pool, math.MaxInt, func(int) error { time.Sleep(callTime); return nil })
			}()
		}
		time.Sleep(time.Second)
		if actual := measureTime(func() { _ = apis["For"](pool, 4, sleep(callTime)) }); actual > 6*callTime {
			t.Errorf("the short loop took %v, expected at most %v", actual, 6*callTime) // a third of the workers' time
		}
	})
}
