package stealing_test

import (
	"errors"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/internal/testwait"
)

func TestIdleWorkersAreLetGo(t *testing.T) {
	const workers, few = 1000, 100 // NumGoroutine can be out by some dozens
	synctest.Test(t, func(t *testing.T) {
		pool, before := newPool(t, workers, 0), runtime.NumGoroutine()
		for range 2 { // the second burst shows that they come back
			task := newBarrier(t, workers)
			for range workers {
				requireNoError(t, pool.Submit(task))
			}
			for range 300 { // a trickle keeps only the workers that it needs
				requireNoError(t, pool.Submit(func() {}))
				time.Sleep(10 * time.Millisecond)
			}
			synctest.Wait()
			if kept := runtime.NumGoroutine() - before; kept > few {
				t.Errorf("%d goroutines are left", kept)
			}
			time.Sleep(3 * time.Second)
		}
	})
}

func countAllocatedBytes(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestPanicsThatNobodySeesAreCheap(t *testing.T) {
	const calls = 2000
	pool := newPool(t, 2, 0)
	var v any
	bytes := countAllocatedBytes(func() { v = recoverFrom(func() { run(t, pool, newReduceJob(calls, do(raisePanic))) }) })
	p, ok := v.(*stealing.PanicError)
	if !ok || !errors.Is(p, errPlanted) || !strings.Contains(string(p.Stack), "raisePanic") || bytes > calls<<10 {
		t.Errorf("allocated %d bytes a call, and recovered %.100v", bytes/calls, v)
	}
}

func TestALongTaskKeepsNoLaterOnesInMemory(t *testing.T) {
	tasks := scaleCount(100_000)
	pool, release := newPool(t, 2, 100), make(chan struct{})
	defer close(release)
	requireNoError(t, pool.Submit(func() { <-release }))
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := live()
	for range tasks {
		requireNoError(t, pool.Submit(func() {}))
	}
	if grown := live() - before; grown > int64(8*tasks) {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

// readOwnLabels returns the calling goroutine's line of labels in the goroutine profile, or "".
func readOwnLabels() string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder does not fail
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		if _, rest, found := strings.Cut(record, "# labels: "); found && strings.Contains(record, "readOwnLabels") {
			labels, _, _ := strings.Cut(rest, "\n")
			return labels
		}
	}
	return ""
}

func TestATaskHasOnlyTheLabelsOfItsContext(t *testing.T) {
	const expectedLabels = `{"request":"mine"}`
	pool := newPool(t, 1, 0)
	ctx := pprof.WithLabels(t.Context(), pprof.Labels("request", "mine"))
	leakLabels := func() { pprof.SetGoroutineLabels(pprof.WithLabels(t.Context(), pprof.Labels("request", "other"))) }
	labels := make(chan string, 2)
	report := func() { labels <- readOwnLabels(); leakLabels() }
	for name, test := range map[string]struct {
		submitTwo func()
		expected  string
	}{
		"Submit":        {func() { _, _ = pool.Submit(report), pool.Submit(report) }, ""},
		"SubmitContext": {func() { _, _ = pool.SubmitContext(ctx, report), pool.SubmitContext(ctx, report) }, expectedLabels},
		"For":           {func() { _ = stealing.For(ctx, pool, 2, func(int) error { report(); return nil }) }, expectedLabels},
		"Group": {func() {
			group, _ := pool.Group(ctx)
			for range 2 {
				group.Go(func() error { report(); return nil })
			}
			_ = group.Wait()
		}, expectedLabels},
		"the parent of a nested For": {func() {
			_ = pool.SubmitContext(ctx, func() {
				for range 2 {
					_ = apis["For"](pool, 1, leakLabels)
					labels <- readOwnLabels()
				}
			})
		}, expectedLabels},
	} {
		requireNoError(t, pool.Submit(leakLabels))
		test.submitTwo()
		for range 2 {
			if actual := testwait.Receive(t, name, labels); actual != test.expected {
				t.Errorf("%s: labels = %q, expected %q", name, actual, test.expected)
			}
		}
	}
}
