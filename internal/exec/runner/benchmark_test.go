package runner_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/channel"
	"github.com/poolbench/poolbench/impls/inline"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/catalog/baseline"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/exec/runner"
	"github.com/poolbench/poolbench/internal/schema"
)

func newBenchmark(t *testing.T, pool impls.Impl, spec string, tasks int64) runner.Benchmark {
	t.Helper()
	work, err := bench.Parse(spec, bench.Workloads())
	if err != nil {
		t.Fatal(err)
	}
	return runner.Benchmark{Pool: pool, Scenario: schema.Scenario{Workers: 3, Tasks: tasks, Submitters: 1}, Work: work, Speed: 1, Ledger: new(runner.Ledger)}
}

// fakePool is a pool without workers, whose Submit is given each task and its number.
type fakePool struct {
	submit func(n int64, task func())
	close  func()
	n      atomic.Int64
}

func (d *fakePool) Submit(task func()) error { d.submit(d.n.Add(1), task); return nil }

func (d *fakePool) Close() {
	if d.close != nil {
		d.close()
	}
}

func (d *fakePool) asImpl() impls.Impl {
	return impls.Impl{Name: "direct", New: func(impls.Config) (impls.Pool, error) { return d, nil }}
}

func TestEveryPoolRunsEveryKindOfWorkload(t *testing.T) {
	for _, pool := range catalog.BuiltInPools() {
		for _, spec := range []string{"noop", "cpu:1us+sleep:1us+backend:2x1us-2us+alloc:4KiB+stack:32KiB+lock:200ns+skewed:10ns", "http:1us", "fib:12", "skynet:1000", "nqueens:8"} {
			r := newBenchmark(t, pool, spec, 30)
			r.Submitters = 4
			joins := slices.Contains([]string{"inline", "unbounded", "semaphore", "stealing", "ants", "pond", "errgroup"}, pool.Name)
			if result, err := r.Run(); r.Work.Tree != nil && !joins {
				if !errors.Is(err, errors.ErrUnsupported) {
					t.Errorf("%s on %s: got error %v, expected errors.ErrUnsupported", pool.Name, spec, err)
				}
			} else if err != nil || result.Wall <= 0 {
				t.Errorf("%s on %s: got %+v and error %v, expected a wall time and no error", pool.Name, spec, result, err)
			}
		}
	}
}

func TestTreesHaveTheirPublishedAnswers(t *testing.T) {
	for spec, expected := range map[string]impls.Sum{
		"fib:1": {Value: 1, Nodes: 1}, "fib:4": {Value: 3, Nodes: 5}, "fib:30": {Value: 832_040, Nodes: 1_664_079},
		"skynet:1e6": {Value: 499_999_500_000, Nodes: 1_111_111}, "nqueens:3": {Value: 0, Nodes: 6}, "nqueens:8": {Value: 92, Nodes: 2057},
		"uts:T1": {Value: 3_305_118, Nodes: 4_130_071}, "uts:T3": {Value: 3_599_034, Nodes: 4_112_897},
	} {
		if testing.Short() && expected.Nodes > 1e6 {
			continue
		}
		r := newBenchmark(t, inline.Impl, spec, 0)
		if _, err := r.Run(); err != nil || r.Work.Tree.Answer != expected {
			t.Errorf("%s: got %+v and error %v, expected %+v", spec, r.Work.Tree.Answer, err, expected)
		}
		if _, err := newBenchmark(t, baseline.RecursionImpl, spec, 0).Run(); err != nil {
			t.Errorf("%s by recursion: got error %v, expected none", spec, err)
		}
		if done := r.Ledger.CountFinished(); expected.Nodes > 1e6 && (done < expected.Nodes*8/10 || done > expected.Nodes*12/10) {
			t.Errorf("%s: got a progress of %d nodes, expected within 20%% of %d", spec, done, expected.Nodes)
		}
	}
	r := newBenchmark(t, inline.Impl, "fib:5", 0)
	r.Work.Tree.Answer.Nodes++
	if _, err := r.Run(); !errors.Is(err, runner.ErrWrong) {
		t.Errorf("a wrong answer: got error %v, expected ErrWrong", err)
	}
}

func TestTheLedgerSeesLostAndRepeatedTasks(t *testing.T) {
	for name, runs := range map[string]map[int64]int{
		"one lost": {7: 0}, "one twice": {7: 2}, "one of each": {7: 0, 8: 2}, "sums that cancel": {5: 0, 6: 2, 7: 2, 8: 0}, "none": {},
	} {
		pool := &fakePool{submit: func(n int64, task func()) {
			times, odd := runs[n]
			for i := 0; i < times || !odd && i == 0; i++ {
				task()
			}
		}}
		if _, err := newBenchmark(t, pool.asImpl(), "noop", 5000).Run(); errors.Is(err, runner.ErrWrong) != (len(runs) > 0) {
			t.Errorf("%s: got error %v, expected ErrWrong=%t", name, err, len(runs) > 0)
		}
	}
}

func TestTheClockRunsFromBeforeNewToTheLastTask(t *testing.T) {
	for _, tasks := range []int64{1, 128, 100_000} {
		var events []string
		var last func()
		pool := &fakePool{
			submit: func(n int64, task func()) {
				if last = task; n < tasks {
					task()
				}
			},
			close: func() { events = append(events, "Close"); last(); events = append(events, "closed") },
		}
		r := newBenchmark(t, impls.Impl{New: func(impls.Config) (impls.Pool, error) {
			events = append(events, "New")
			time.Sleep(5 * time.Millisecond)
			return pool, nil
		}}, "noop", tasks)
		r.OnFinish = func() { events = append(events, "stop") }
		result, err := r.Run()
		if actual := strings.Join(events, " "); err != nil || actual != "New Close stop closed" || result.Wall < 5*time.Millisecond {
			t.Errorf("%d tasks: got %q in %v and error %v, expected New Close stop closed in 5ms or more", tasks, actual, result.Wall, err)
		}
	}
}

func TestAStallCountsAgainstEveryTaskThatItDelays(t *testing.T) {
	pool := &fakePool{submit: func(n int64, task func()) {
		if n == 100 {
			time.Sleep(200 * time.Millisecond)
		}
		task()
	}}
	r := newBenchmark(t, pool.asImpl(), "noop", 2000)
	r.Arrivals = arrival.NewEvenSchedule(1000, 1)
	result, err := r.Run()
	if err != nil || result.Latency.P99 < 170*time.Millisecond || result.Wall < 1999*time.Millisecond {
		t.Errorf("got %+v in %v and error %v, expected a p99 of 170ms or more in 2s", result.Latency, result.Wall, err)
	}
}

func TestARateThatCannotBeHeldIsReported(t *testing.T) {
	r := newBenchmark(t, channel.Impl, "sleep:10ms", 100)
	r.Arrivals, r.Submitters = arrival.NewEvenSchedule(1000, 10), 3
	if result, err := r.Run(); err != nil || !result.Latency.FellBehind || result.Latency.Rate > 310 {
		t.Errorf("got %+v and error %v, expected FellBehind at 310/s or less", result.Latency, err)
	}
}

// A join must finish even on one worker, which its parent holds.
func TestEveryJoinKeepsTheWorkerLimit(t *testing.T) {
	for _, impl := range catalog.BuiltInPools() {
		for _, workers := range []int{1, 3} {
			pool, err := impl.New(impls.Config{Workers: workers})
			if err != nil {
				t.Fatal(err)
			}
			if joiner, ok := pool.(impls.ForkJoiner); ok && !impl.NoWorkerLimit {
				var running, over atomic.Int64
				sum, err := joiner.Walk(func(parent impls.Node, _ int) (impls.Node, int64, int) {
					if running.Add(1) > int64(workers) {
						over.Add(1)
					}
					time.Sleep(time.Microsecond)
					running.Add(-1)
					return impls.Node{A: parent.A + 1}, 1, 3 - int(parent.A)
				})
				if err != nil || sum.Nodes != 16 || over.Load() > 0 {
					t.Errorf("%s on %d workers: got %+v, error %v and %d over the limit, expected 16 nodes and none over", impl.Name, workers, sum, err, over.Load())
				}
			}
			pool.Close()
		}
	}
}

func TestASampleHasTasksForEveryWorker(t *testing.T) {
	const workers = 20
	r := newBenchmark(t, channel.Impl, "cpu:1us", 0)
	r.Start, r.Duration, r.Workers = schema.Warm, time.Microsecond, workers
	if _, err := r.Run(); err != nil || r.Ledger.CountPlanned() < 4*workers {
		t.Errorf("got %d tasks and error %v, expected at least %d", r.Ledger.CountPlanned(), err, 4*workers)
	}
}
