package impls_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/channel"
	"github.com/poolbench/poolbench/impls/reflectselect"
	"github.com/poolbench/poolbench/impls/scheduler"
	"github.com/poolbench/poolbench/impls/semaphore"
	"github.com/poolbench/poolbench/impls/stealing"
)

func TestQueueSize(t *testing.T) {
	for queue, expected := range map[int]int{0: impls.DefaultQueue, 1: 1, impls.Unbuffered: 0} {
		cfg := impls.Config{Workers: 1, Queue: queue}
		if actual, err := cfg.QueueSize(), cfg.Validate(); actual != expected || err != nil {
			t.Errorf("%+v: QueueSize() = %d and Validate() = %v, expected %d and nil", cfg, actual, err, expected)
		}
	}
}

func TestUnbufferedPoolQueuesNoTasks(t *testing.T) {
	const workers = 3
	cfg := impls.Config{Workers: workers, Queue: impls.Unbuffered}
	for _, impl := range []impls.Impl{channel.Impl, reflectselect.Impl, scheduler.Impl, semaphore.Impl, stealing.Impl} {
		synctest.Test(t, func(t *testing.T) {
			pool, err := impl.New(cfg)
			if err != nil {
				t.Fatal(err)
			}
			defer pool.Close()
			release := make(chan struct{})
			var accepted, finished atomic.Int64
			for range 2 * workers {
				go func() {
					if pool.Submit(func() { <-release; finished.Add(1) }) == nil {
						accepted.Add(1)
					}
				}()
			}
			synctest.Wait()
			acceptedWhileBlocked := accepted.Load()
			close(release)
			synctest.Wait()
			if acceptedWhileBlocked != workers || finished.Load() != 2*workers {
				t.Errorf("%s accepted %d tasks with every worker blocked and finished %d, expected %d and %d",
					impl.Name, acceptedWhileBlocked, finished.Load(), workers, 2*workers)
			}
		})
	}
	if _, err := scheduler.NewPolling(cfg); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("NewPolling returned %v, expected ErrUnsupported", err)
	}
}

func TestTrySubmitAcceptsTasksUpToCapacity(t *testing.T) {
	const workers, queue = 3, 5
	for _, impl := range []impls.Impl{channel.Impl, scheduler.Impl, semaphore.Impl, stealing.Impl} {
		synctest.Test(t, func(t *testing.T) {
			pool, err := impl.New(impls.Config{Workers: workers, Queue: queue})
			if err != nil {
				t.Fatal(err)
			}
			trySubmit := pool.(impls.TrySubmitter).TrySubmit
			if err := trySubmit(nil); !errors.Is(err, impls.ErrNilTask) {
				t.Errorf("%s: TrySubmit(nil) = %v, expected ErrNilTask", impl.Name, err)
			}
			capacity := workers + queue
			if impl.Queue == impls.NoQueue {
				capacity = workers
			}
			release := make(chan struct{})
			for i := range capacity {
				if err := trySubmit(func() { <-release }); err != nil {
					t.Errorf("%s: TrySubmit of task %d = %v, expected nil", impl.Name, i, err)
				}
				synctest.Wait()
			}
			if err := trySubmit(func() {}); !errors.Is(err, impls.ErrFull) {
				t.Errorf("%s: TrySubmit on a full pool = %v, expected ErrFull", impl.Name, err)
			}
			close(release)
			pool.Close()
			if err := trySubmit(func() {}); !errors.Is(err, impls.ErrClosed) {
				t.Errorf("%s: TrySubmit on a closed pool = %v, expected ErrClosed", impl.Name, err)
			}
		})
	}
}
