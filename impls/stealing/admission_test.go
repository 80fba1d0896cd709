package stealing_test

import (
	"errors"
	"math"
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

func TestStatsShowsABacklogOfRequests(t *testing.T) {
	const workers, queue, requestCount = 4, 8, 500
	for _, name := range waitingAPIs {
		synctest.Test(t, func(t *testing.T) {
			pool := newPool(t, workers, queue)
			var requests sync.WaitGroup
			for range requestCount {
				requests.Go(func() { _ = apis[name](pool, 1, sleep(10*time.Millisecond)) })
			}
			time.Sleep(5 * time.Millisecond)
			if err := pool.TrySubmit(func() {}); !errors.Is(err, stealing.ErrFull) {
				t.Errorf("%s: TrySubmit returned %v, expected ErrFull", name, err)
			}
			time.Sleep(100 * time.Millisecond)
			const completed = 10 * workers
			actual := pool.Stats()
			expected := stealing.Stats{
				Running: workers, Queued: queue, Blocked: requestCount - completed - workers - queue,
				Completed: completed, Rejected: 1, Wait: actual.Wait,
			}
			if actual != expected || actual.Wait < time.Second || actual.Wait > 1300*time.Millisecond {
				t.Errorf("%s: Stats = %+v, expected %+v with a Wait of about 1.15s", name, actual, expected)
			}
			requests.Wait()
		})
	}
}

// A service sends a request every millisecond to a pool whose tasks take serviceTime.
type service struct {
	pool        *stealing.Pool
	serviceTime atomic.Int64
	call        func(s *service, task func()) error
}

type phaseResult struct {
	accepted, refused int
	longestWait       time.Duration
}

func (s *service) runPhase(t *testing.T, serviceTime, duration time.Duration) *phaseResult {
	const interval = time.Millisecond // 62% of the capacity when tasks are fast
	s.serviceTime.Store(int64(serviceTime))
	var mu sync.Mutex
	result := new(phaseResult)
	for start := time.Now(); time.Since(start) < duration; time.Sleep(interval) {
		arrival := time.Now()
		go func() {
			err := s.call(s, func() {
				mu.Lock()
				result.accepted++
				result.longestWait = max(result.longestWait, time.Since(arrival))
				mu.Unlock()
				time.Sleep(time.Duration(s.serviceTime.Load()))
			})
			if errors.Is(err, stealing.ErrFull) && time.Since(arrival) == 0 {
				mu.Lock()
				result.refused++
				mu.Unlock()
			} else if err != nil {
				t.Errorf("got %v after %v, expected ErrFull at once", err, time.Since(arrival))
			}
		}()
	}
	return result
}

func TestMaxWaitKeepsWaitsShortAndWorkersBusy(t *testing.T) {
	const workers, maxWait, fast, slow = 8, 50 * time.Millisecond, 5 * time.Millisecond, 20 * time.Millisecond
	for name, api := range apis {
		synctest.Test(t, func(t *testing.T) {
			pool := newPoolWithConfig(t, impls.Config{Workers: workers, MaxWait: maxWait})
			s := &service{pool: pool, call: func(s *service, task func()) error { return api(s.pool, 1, task) }}
			before := s.runPhase(t, fast, 200*time.Millisecond)
			onset := s.runPhase(t, slow, 200*time.Millisecond)
			overload := s.runPhase(t, slow, time.Second)
			s.runPhase(t, fast, 2*slow)
			after := s.runPhase(t, fast, 200*time.Millisecond)
			time.Sleep(time.Second)
			pool.Close()
			if before.refused+after.refused > 0 {
				t.Errorf("%s: refused %d before and %d after the slowdown, expected 0", name, before.refused, after.refused)
			}
			const capacity = int(workers * time.Second / slow)
			if overload.accepted < capacity*95/100 || overload.accepted+overload.refused != 1000 {
				t.Errorf("%s: got %+v, expected about %d of 1000 accepted", name, overload, capacity)
			}
			if overload.longestWait > maxWait*12/10 || onset.longestWait > 2*maxWait {
				t.Errorf("%s: longest wait = %v, and %v at the onset, expected about %v", name, overload.longestWait, onset.longestWait, maxWait)
			}
		})
	}
}

func TestMaxWaitRefusesWhileTheBackendHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPoolWithConfig(t, impls.Config{Workers: 100, MaxWait: 50 * time.Millisecond})
		requireNoError(t, apis["Submit"](pool, 100, sleep(time.Second)))
		time.Sleep(60 * time.Millisecond)
		if err := pool.Submit(func() {}); !errors.Is(err, stealing.ErrFull) {
			t.Errorf("Submit returned %v, expected ErrFull", err)
		}
		time.Sleep(time.Second)
		requireNoError(t, apis["Submit"](pool, 100, func() {}))
	})
}

func TestConcurrentRequestsCannotTakeTheSameCapacity(t *testing.T) {
	const workers, queue, fanOut, callerCount = 2, 4, 8, 32
	for range 300 {
		pool := newPool(t, workers, queue)
		start, release := make(chan struct{}), make(chan struct{})
		var admittedCount atomic.Int64
		var callers sync.WaitGroup
		for range callerCount {
			callers.Go(func() {
				if <-start; pool.TrySubmitAll(slices.Repeat([]func(){func() { <-release }}, fanOut)) == nil {
					admittedCount.Add(1)
				}
			})
		}
		close(start)
		callers.Wait()
		close(release)
		if pool.Close(); admittedCount.Load() != 1 {
			t.Fatalf("admitted %d requests of %d tasks, expected 1", admittedCount.Load(), fanOut)
		}
	}
}

func TestTryGroupAdmitsOrRefusesWholeRequests(t *testing.T) {
	const workers, queue, fanOut = 2, 3, 20
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, workers, queue)
		for range 10 { // a group with no task uses no capacity
			_, _, err := pool.TryGroup(t.Context())
			requireNoError(t, err)
		}
		var groups []*stealing.Group
		elapsed := measureTime(func() {
			for range 3 {
				group, _, err := pool.TryGroup(t.Context())
				if errors.Is(err, stealing.ErrFull) {
					continue
				}
				for range fanOut {
					group.Go(func() error { time.Sleep(time.Millisecond); return nil })
				}
				groups = append(groups, group)
				synctest.Wait()
			}
		})
		if len(groups) != 1 || elapsed != 0 {
			t.Fatalf("admitted %d groups, whose Go blocked for %v, expected 1 and 0s", len(groups), elapsed)
		}
		if groups[0].TryGo(func() error { return errPlanted }) {
			t.Error("TryGo on a full pool = true, expected false")
		}
		for _, group := range groups {
			requireNoError(t, group.Wait())
		}
		group, _, err := pool.TryGroup(t.Context())
		requireNoError(t, err)
		if isAccepted := group.TryGo(func() error { return errPlanted }); !isAccepted || !errors.Is(group.Wait(), errPlanted) {
			t.Errorf("TryGo on an idle pool = %v and Wait = %v, expected true and %v", isAccepted, group.Wait(), errPlanted)
		}
		pool.Close()
		if stats := pool.Stats(); stats.Completed != fanOut+1 || stats.Rejected != 3 {
			t.Errorf("Stats = %+v, expected %d completed and 3 rejected", stats, fanOut+1)
		}
		if _, _, err := pool.TryGroup(t.Context()); !errors.Is(err, impls.ErrClosed) {
			t.Errorf("TryGroup on a closed pool returned %v, expected ErrClosed", err)
		}
	})
}

func TestMaxWaitRefusesTasksBesideALoopOnlyIfItHangs(t *testing.T) {
	for _, callTime := range []time.Duration{200 * time.Microsecond, 5 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			pool := newPoolWithConfig(t, impls.Config{Workers: 2, MaxWait: 50 * time.Millisecond})
			var isHung atomic.Bool
			go func() {
				_ = stealing.For(withTimeout(t, time.Second), pool, math.MaxInt, func(int) error {
					if time.Sleep(callTime); isHung.Load() {
						time.Sleep(time.Second)
					}
					return nil
				})
			}()
			time.Sleep(200 * time.Millisecond)
			requireNoError(t, pool.Submit(func() {}))
			time.Sleep(10 * time.Millisecond)
			isHung.Store(true)
			time.Sleep(10 * time.Millisecond)
			pool.Stats()
			time.Sleep(100 * time.Millisecond)
			if err := pool.Submit(func() {}); !errors.Is(err, stealing.ErrFull) {
				t.Errorf("calls of %v: Submit during the hang returned %v, expected ErrFull", callTime, err)
			}
		})
	}
}

func TestMaxWaitDoesNotRefuseTheWorkOfATask(t *testing.T) {
	for name, api := range apis {
		synctest.Test(t, func(t *testing.T) {
			pool, result := newPoolWithConfig(t, impls.Config{Workers: 1, MaxWait: time.Millisecond}), make(chan error)
			outsideGroup, _ := pool.Group(t.Context())
			requireNoError(t, pool.Submit(func() {
				time.Sleep(time.Second)
				outsideGroup.Go(func() error { return nil })
				result <- errors.Join(api(pool, 3, func() {}), outsideGroup.Wait())
			}))
			if err := testwait.Receive(t, name, result); err != nil {
				t.Errorf("%s returned %v, expected nil", name, err)
			}
		})
	}
}
