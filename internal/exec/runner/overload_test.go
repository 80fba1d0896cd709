package runner_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/channel"
	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/exec/runner"
	"github.com/poolbench/poolbench/internal/schema"
)

// newBlockingWork is work that does not end until release is closed.
func newBlockingWork(release <-chan struct{}) bench.Work {
	return bench.Work{Prepare: func(bench.Speed) (func(uint64), error) { return func(uint64) { <-release }, nil }}
}

func TestAFullPoolRejectsThroughItsOwnCall(t *testing.T) {
	available := catalog.Catalog{Pools: catalog.BuiltInPools()}
	for _, listed := range available.Pools {
		pool, _ := available.FindPoolForEntry(schema.Entry{Case: schema.Case{Pool: listed.Name, Scenario: schema.Scenario{OnFull: schema.Reject}}})
		r := newBenchmark(t, pool, "noop", 100)
		r.Arrivals, r.OnFull, r.Workers, r.Queue = arrival.NewEvenSchedule(1e5, 1), schema.Reject, 2, 4
		release := make(chan struct{})
		r.Work, r.OnSubmitted = newBlockingWork(release), func() { close(release) }
		result, err := r.Run()
		if slices.Contains([]string{"inline", "unbounded", "reflectselect", "tunny", "conc", "workerpool", "bytedance", "go-pkgz"}, pool.Name) {
			if !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("%s: got error %v, expected errors.ErrUnsupported", pool.Name, err)
			}
			continue
		}
		if err != nil {
			t.Fatal(pool.Name, err)
		}
		capacity := map[impls.QueueKind]int64{impls.BoundedQueue: 6, impls.NoQueue: 2, impls.UnboundedQueue: 100}[pool.Queue]
		if d := result.Completion; d.OnTime < 1 || d.OnTime > capacity || d.OnTime+d.Rejected != 100 || r.Ledger.CountCompleted() != d.OnTime {
			t.Errorf("%s: got %+v, expected 1 to %d of 100 on time and the rest rejected", pool.Name, d, capacity)
		}
	}
}

func TestEveryPoolRunsWithNoQueueOrSaysThatItCannot(t *testing.T) {
	for _, pool := range catalog.BuiltInPools() {
		for _, spec := range []string{"sleep:50us", "http:1us"} {
			r := newBenchmark(t, pool, spec, 40)
			r.Arrivals, r.OnFull, r.Queue = arrival.NewEvenSchedule(1e5, 1), schema.Block, impls.Unbuffered
			if result, err := r.Run(); !errors.Is(err, errors.ErrUnsupported) && (err != nil || result.Completion.OnTime != 40) {
				t.Errorf("%s on %s: got %+v and error %v, expected 40 on time", pool.Name, spec, result.Completion, err)
			}
		}
	}
}

// rejectingPool is a pool whose TrySubmit is given each task, and says whether it was full.
type rejectingPool struct {
	fakePool
	isFull func(task func()) bool
}

func (p *rejectingPool) TrySubmit(task func()) error {
	if p.isFull(task) {
		return impls.ErrFull
	}
	return nil
}

func TestTheLedgerAccountsForRejectedTasks(t *testing.T) {
	for name, c := range map[string]struct {
		full  func(task func()) bool
		wrong bool
	}{
		"it rejects all":          {func(func()) bool { return true }, false},
		"it runs what it rejects": {func(task func()) bool { task(); return true }, true},
		"it drops what it takes":  {func(func()) bool { return false }, true},
	} {
		for _, spec := range []string{"noop", "http:1us"} {
			if c.wrong && strings.HasPrefix(spec, "http") {
				continue // its handler would wait for ever
			}
			pool := impls.Impl{New: func(impls.Config) (impls.Pool, error) { return &rejectingPool{isFull: c.full}, nil }}
			r := newBenchmark(t, pool, spec, 20)
			r.Arrivals, r.OnFull = arrival.NewEvenSchedule(1e5, 1), schema.Reject
			if result, err := r.Run(); errors.Is(err, runner.ErrWrong) != c.wrong || err == nil && result.Completion.Rejected != 20 {
				t.Errorf("%s on %s: got %+v and error %v, expected ErrWrong=%t or 20 rejected", name, spec, result.Completion, err, c.wrong)
			}
		}
	}
}

func TestEachBlockedArrivalHoldsAGoroutine(t *testing.T) {
	const tasks = 500
	var entered atomic.Int64
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	goroutines := make(chan int, tasks)
	pool := &fakePool{submit: func(_ int64, task func()) {
		goroutines <- runtime.NumGoroutine()
		if entered.Add(1) == tasks {
			cancel()
		}
		<-ctx.Done() // a single submitter passes this only at the timeout
		task()
	}}
	r := newBenchmark(t, pool.asImpl(), "noop", tasks)
	r.Arrivals, r.OnFull = arrival.NewEvenSchedule(1e6, 1), schema.Block
	if _, err := r.Run(); err != nil {
		t.Fatal(err)
	}
	peak := 0
	for range tasks {
		peak = max(peak, <-goroutines)
	}
	if peak < tasks {
		t.Errorf("got %d goroutines, expected at least %d", peak, tasks)
	}
}

func TestATaskPastItsDeadlineIsNotOnTime(t *testing.T) {
	for deadline, expected := range map[time.Duration]int64{time.Millisecond: 0, time.Hour: 6} {
		r := newBenchmark(t, channel.Impl, "sleep:2ms", 10)
		r.Arrivals, r.Deadline, r.Warmup = arrival.NewEvenSchedule(1000, 1), deadline, 4
		result, err := r.Run()
		if err != nil || result.Completion.OnTime != expected || result.Completion.ResponseP99 < 2*time.Millisecond {
			t.Errorf("deadline %v: got %+v and error %v, expected %d on time", deadline, result.Completion, err, expected)
		}
	}
}

func TestARecorderDetectsABacklogButNotASlowTail(t *testing.T) {
	for name, c := range map[string]struct {
		response func(id uint64) time.Duration
		growth   float64
	}{
		"1,005/s into 1,000/s": {func(id uint64) time.Duration { return time.Millisecond + time.Duration(id)*4975 }, 0.005},
		"slow tasks at the end": {func(id uint64) time.Duration {
			return time.Millisecond + time.Duration(id/3000*(id%2))*time.Second
		}, 0},
	} {
		schedule := arrival.NewEvenSchedule(1005, 1)
		recorder := runner.NewTaskRecorder(schedule, schema.Scenario{Tasks: 4000, OnFull: schema.Block})
		for id := range uint64(4000) {
			due := schedule.Due(id)
			recorder.RecordFinish(id, due, due, due+c.response(id))
		}
		if actual := recorder.GetCompletion().BacklogGrowth; actual < c.growth*0.99 || actual > c.growth*1.01 {
			t.Errorf("%s: got a growth of %v, expected %v", name, actual, c.growth)
		}
	}
}

func TestATaskThatIsRefusedForMaxWaitCountsAsRejected(t *testing.T) {
	for _, pool := range []impls.Impl{stealing.Impl, channel.Impl} {
		r := newBenchmark(t, pool, "noop", 100)
		r.Arrivals, r.OnFull, r.Workers, r.MaxWait = arrival.NewEvenSchedule(1e4, 1), schema.Block, 2, time.Nanosecond
		release := make(chan struct{})
		r.Work, r.OnSubmitted = newBlockingWork(release), func() { close(release) }
		result, err := r.Run()
		if err != nil {
			t.Fatal(pool.Name, err)
		}
		if actual := result.Completion; actual.OnTime+actual.Rejected != 100 || (actual.Rejected > 0) != pool.HasMaxWait {
			t.Errorf("%s: got %+v, expected 100 in all, and rejections only with HasMaxWait", pool.Name, actual)
		}
	}
}

// serialPool counts the calls of its Submit for a single submitter.
type serialPool struct {
	impls.Pool
	callCount *int
}

func (p serialPool) ForSingleSubmitter() impls.Pool { return countingPool(p) }

type countingPool serialPool

func (p countingPool) Submit(task func()) error {
	*p.callCount++
	return p.Pool.Submit(task)
}

func TestOnlyASingleSubmitterUsesTheUnlockedSubmit(t *testing.T) {
	for submitters, expected := range map[int64]int{1: 100, 2: 0} {
		actual := 0
		r := newBenchmark(t, impls.Impl{Name: "serial", New: func(cfg impls.Config) (impls.Pool, error) {
			pool, err := channel.New(cfg)
			return serialPool{pool, &actual}, err
		}}, "noop", 100)
		r.Submitters = submitters
		if _, err := r.Run(); err != nil || actual != expected {
			t.Errorf("%d submitters: %d unlocked calls and error %v, expected %d and nil", submitters, actual, err, expected)
		}
	}
}

func TestEveryPoolAdmitsARequestWholeOrNotAtAll(t *testing.T) {
	available := catalog.Catalog{Pools: catalog.BuiltInPools()}
	for _, listed := range available.Pools {
		for _, maxWait := range []time.Duration{0, time.Hour} {
			r := newBenchmark(t, listed, "noop", 20)
			r.Arrivals, r.OnFull, r.Workers, r.Queue, r.MaxWait = arrival.NewEvenSchedule(1e5, 1), schema.Reject, 2, 4, maxWait
			r.FanOut = schema.FanOut{Min: 8, Max: 8} // which fills the pool even while each worker is taking a task
			r.Pool, _ = available.FindPoolForEntry(schema.Entry{Case: schema.Case{Pool: listed.Name, Scenario: r.Scenario}})
			// The first request fills the pool until the other 19 have been rejected.
			var taskCount atomic.Int64
			deadline := time.Now().Add(time.Minute)
			r.Work.Prepare = func(bench.Speed) (func(uint64), error) {
				return func(uint64) {
					for r.Ledger.CountFinished() < 19 && time.Now().Before(deadline) {
						time.Sleep(time.Millisecond)
					}
					taskCount.Add(1)
				}, nil
			}
			result, err := r.Run()
			if listed.NoWorkerLimit && errors.Is(err, errors.ErrUnsupported) {
				continue
			}
			if d := result.Completion; err != nil || d.OnTime != 1 || d.Rejected != 19 || taskCount.Load() != 8 {
				t.Errorf("%s: got %+v and error %v after %d tasks, expected 1 request of 8 tasks and 19 rejected", listed.Name, d, err, taskCount.Load())
			}
		}
	}
}

func TestRatesIncludeTheBacklogOfTheWarmUp(t *testing.T) {
	// One worker finishes 100 tasks a second, and 200 arrive.
	schedule := arrival.NewEvenSchedule(200, 1)
	recorder := runner.NewTaskRecorder(schedule, schema.Scenario{Tasks: 400, Warmup: 200, OnFull: schema.Block})
	for id := range uint64(400) {
		started := time.Duration(id) * 10 * time.Millisecond
		recorder.RecordStart(id, schedule.Due(id), started)
		recorder.RecordFinish(id, schedule.Due(id), started, started+10*time.Millisecond)
	}
	if rate, busy := recorder.GetLatency().Rate, recorder.GetCompletion().BusyWorkers; math.Abs(rate-100) > 1 || math.Abs(busy-1) > 0.01 {
		t.Errorf("got %v starts a second and %v busy workers, expected 100 and 1", rate, busy)
	}
}
