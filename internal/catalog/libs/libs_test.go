package libs

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/testwait"
)

// countGoroutines returns the number of goroutines whose stack trace matches.
func countGoroutines(matches func(stack string) bool) (count int64) {
	buffer := make([]byte, 1<<20)
	stacks := string(buffer[:runtime.Stack(buffer, true)])
	for stack := range strings.SplitSeq(stacks, "\n\n") {
		if matches(stack) {
			count++
		}
	}
	return count
}

// A callRecorder counts the calls for each index, and the calls that exceed a worker limit.
type callRecorder struct {
	workers            int64
	callCounts         []atomic.Int64
	running, excessive atomic.Int64
}

func newCallRecorder(workers, count int) *callRecorder {
	return &callRecorder{workers: int64(workers), callCounts: make([]atomic.Int64, count)}
}

func (r *callRecorder) recordCall(index int) {
	if running := r.running.Add(1); running > r.workers {
		r.excessive.Store(running)
	}
	runtime.Gosched() // lets calls overlap on one processor too
	r.callCounts[index].Add(1)
	r.running.Add(-1)
}

func (r *callRecorder) assertCalls(t *testing.T) {
	t.Helper()
	if actual := r.excessive.Load(); actual > 0 {
		t.Errorf("concurrent calls = %d, expected at most %d", actual, r.workers)
	}
	for index := range r.callCounts {
		if actual := r.callCounts[index].Load(); actual != 1 {
			t.Fatalf("calls for index %d = %d, expected 1", index, actual)
		}
	}
}

// listLoopLibraries returns each bulk call of each library, a RunStream in the form of a RunLoop.
func listLoopLibraries() (libraries []impls.Impl) {
	for _, library := range slices.Concat(All, BulkOnly) {
		if library.RunLoop != nil {
			libraries = append(libraries, library)
		}
		if library.RunStream != nil {
			libraries = append(libraries, impls.Impl{Name: library.Name + "/stream", Loops: library.Streams, RunLoop: func(cfg impls.Config, loop impls.Loop) error {
				return library.RunStream(cfg, newStream(loop))
			}})
		}
	}
	return libraries
}

func newStream(loop impls.Loop) impls.Stream {
	return impls.Stream{
		Values: func(yield func(int) bool) {
			for index := 0; index < loop.Count && yield(index); index++ {
			}
		},
		Body: loop.Body, BodyWithError: loop.BodyWithError, BodyWithContext: func(_ context.Context, value int) error { return loop.BodyWithError(value) },
	}
}

func newLoop(count int, body func(int)) impls.Loop {
	return impls.Loop{Count: count, Body: body, BodyWithError: func(index int) error { body(index); return nil }}
}

func TestRunLoopRunsEachIndexOnceWithinTheWorkerLimit(t *testing.T) {
	for _, library := range listLoopLibraries() {
		for _, workers := range []int{1, 3, 20} {
			for _, count := range []int{0, 1, 2, 61, 10_007} {
				t.Run(fmt.Sprintf("%s/workers=%d/count=%d", library.Name, workers, count), func(t *testing.T) {
					recorder := newCallRecorder(workers, count)
					testwait.Call(t, "RunLoop", func() {
						if err := library.RunLoop(impls.Config{Workers: workers}, newLoop(count, recorder.recordCall)); err != nil {
							t.Errorf("RunLoop returned %v, expected nil", err)
						}
					})
					recorder.assertCalls(t)
				})
			}
		}
	}
}

func TestRunLoopUsesEveryWorker(t *testing.T) {
	const workers = 20
	for _, library := range listLoopLibraries() {
		t.Run(library.Name, func(t *testing.T) {
			var started atomic.Int64
			release, result := make(chan struct{}), make(chan error, 1)
			loop := newLoop(workers, func(int) { started.Add(1); <-release })
			go func() { result <- library.RunLoop(impls.Config{Workers: workers}, loop) }()
			testwait.Until(t, "concurrent calls", started.Load, workers)
			close(release)
			if err := testwait.Receive(t, "RunLoop", result); err != nil {
				t.Errorf("RunLoop returned %v, expected nil", err)
			}
		})
	}
}

func TestRunLoopRejectsZeroWorkersAndNamesItsCall(t *testing.T) {
	for _, library := range listLoopLibraries() {
		if err := library.RunLoop(impls.Config{}, newLoop(1, func(int) {})); err == nil {
			t.Errorf("%s: RunLoop with 0 workers returned nil, expected an error", library.Name)
		}
		if library.Loops == "" {
			t.Errorf("%s: Loops is empty, expected the name of its call", library.Name)
		}
	}
}
