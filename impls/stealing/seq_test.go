package stealing_test

import (
	"context"
	"errors"
	"iter"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
)

func countTo(count int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < count && yield(i); i++ {
		}
	}
}

// countReads returns a sequence far longer than any test should read, which records how many values it has yielded.
func countReads(readCount *atomic.Int64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for readCount.Load() < 1e6 && yield(int(readCount.Add(1)-1)) {
		}
	}
}

func returnValue(_ context.Context, value int) (int, error) { return value, nil }

// takeUntilError yields results up to the first error, which it stores in err.
func takeUntilError(results iter.Seq2[int, error], err *error) iter.Seq[int] {
	return func(yield func(int) bool) {
		for result, resultErr := range results {
			if *err = resultErr; resultErr != nil || !yield(result) {
				return
			}
		}
	}
}

type streamAPI func(ctx context.Context, pool *stealing.Pool, values iter.Seq[int], body func(context.Context, int) error) error

var streamAPIs = map[string]streamAPI{
	"ForSeq": stealing.ForSeq[int],
	"MapSeq": func(ctx context.Context, pool *stealing.Pool, values iter.Seq[int], body func(context.Context, int) error) (err error) {
		results := stealing.MapSeq(ctx, pool, values, func(ctx context.Context, value int) (int, error) { return value, body(ctx, value) })
		for range takeUntilError(results, &err) {
		}
		return err
	},
}

// forEachCaller runs test on each pool of forEachConfig, from outside the pool and from a task.
func forEachCaller(t *testing.T, test func(t *testing.T, pool *stealing.Pool, workers int)) {
	t.Run("outside", func(t *testing.T) { forEachConfig(t, test) })
	t.Run("task", func(t *testing.T) {
		forEachConfig(t, func(t *testing.T, pool *stealing.Pool, workers int) {
			requireNoError(t, apis["Group"](pool, 1, func() { test(t, pool, workers) }))
		})
	})
}

func forEachStream(t *testing.T, test func(t *testing.T, stream streamAPI, pool *stealing.Pool, workers int)) {
	for name, stream := range streamAPIs {
		t.Run(name, func(t *testing.T) {
			forEachCaller(t, func(t *testing.T, pool *stealing.Pool, workers int) { test(t, stream, pool, workers) })
		})
	}
}

func TestStreamCallsEachValueOnce(t *testing.T) {
	forEachStream(t, func(t *testing.T, stream streamAPI, pool *stealing.Pool, _ int) {
		for _, count := range []int{0, 1, 12, 13, 1000} {
			callCounts := make([]int, count)
			err := stream(t.Context(), pool, countTo(count), func(_ context.Context, i int) error { callCounts[i]++; return nil })
			if expected := slices.Repeat([]int{1}, count); !slices.Equal(callCounts, expected) || err != nil {
				t.Errorf("calls = %v, error = %v; expected one for each of %d values", callCounts, err, count)
			}
		}
	})
}

func TestChainedStagesKeepTheOrderAndTheWorkerLimit(t *testing.T) {
	const count = 500
	forEachCaller(t, func(t *testing.T, pool *stealing.Pool, workers int) {
		var running gauge
		var errs [2]error
		values := countTo(count)
		for stage := range errs {
			values = takeUntilError(stealing.MapSeq(t.Context(), pool, values, func(_ context.Context, i int) (int, error) {
				running.add(1)
				defer running.add(-1)
				time.Sleep(time.Duration((i*7+stage)%5) * time.Millisecond)
				return i, nil
			}), &errs[stage])
		}
		if actual := slices.Collect(values); !slices.Equal(actual, slices.Collect(countTo(count))) || errors.Join(errs[:]...) != nil {
			t.Errorf("results = %v, errors = %v; expected 0 to %d", actual, errs, count-1)
		}
		if running.peak != workers {
			t.Errorf("calls at once = %d, expected %d", running.peak, workers)
		}
	})
}

func TestLongMapSeqKeepsTheOrder(t *testing.T) {
	count := scaleCount(300_000)
	for _, workers := range []int{1, 3, 50} {
		var err error
		actual := slices.Collect(takeUntilError(stealing.MapSeq(t.Context(), newPool(t, workers, 0), countTo(count), returnValue), &err))
		if !slices.Equal(actual, slices.Collect(countTo(count))) || err != nil {
			t.Errorf("%d workers: %d results, sorted = %t, error = %v; expected 0 to %d", workers, len(actual), slices.IsSorted(actual), err, count-1)
		}
	}
}

func TestAValueStartsAtOnceWhenTheSequenceStalls(t *testing.T) {
	const count = 100
	forEachStream(t, func(t *testing.T, stream streamAPI, pool *stealing.Pool, _ int) {
		var callCount atomic.Int64
		values := func(yield func(int) bool) {
			for i := 1; i <= count && yield(i); i++ {
				if time.Sleep(time.Nanosecond); callCount.Load() != int64(i) {
					t.Errorf("calls = %d after value %d, expected %[2]d", callCount.Load(), i)
				}
			}
		}
		if err := stream(t.Context(), pool, values, func(context.Context, int) error { callCount.Add(1); return nil }); err != nil {
			t.Errorf("error = %v, expected nil", err)
		}
	})
}

func TestMapSeqYieldsWhileTheSequenceStalls(t *testing.T) {
	forEachConfig(t, func(t *testing.T, pool *stealing.Pool, _ int) {
		start := time.Now()
		values := func(yield func(int) bool) {
			for i := 0; i < 40 && yield(i); i++ {
				time.Sleep(time.Second)
			}
		}
		for i, err := range stealing.MapSeq(t.Context(), pool, values, returnValue) {
			if expected := time.Duration(i) * time.Second; time.Since(start) != expected || err != nil {
				t.Fatalf("result %d came after %v with error %v, expected %v", i, time.Since(start), err, expected)
			}
		}
	})
}

func TestNoValueWaitsBehindACallThatBlocks(t *testing.T) {
	const count, workers, queue, blockTime = 100_000, 120, 1000, time.Second
	for name, isBlocked := range map[string]func(int) bool{
		"consecutive": func(i int) bool { return i >= 30_003 && i < 30_103 },
		"scattered":   func(i int) bool { return i%1000 == 7 },
	} {
		synctest.Test(t, func(t *testing.T) {
			pool := newPool(t, workers, queue)
			runStream := func() {
				_ = stealing.ForSeq(t.Context(), pool, countTo(count), func(_ context.Context, i int) error {
					if isBlocked(i) {
						time.Sleep(blockTime)
					}
					return nil
				})
			}
			if outside, inTask := measureTime(runStream), measureTime(func() { _ = apis["Group"](pool, 1, runStream) }); outside != blockTime || inTask != blockTime {
				t.Errorf("%s: 100 blocked calls on %d workers took %v, and %v from a task; expected %v", name, workers, outside, inTask, blockTime)
			}
		})
	}
}

func TestStreamReadsOnlyAsFarAsThePoolsCapacity(t *testing.T) {
	const workers, queue = 4, 1000
	checkReads := func(t *testing.T, name string, readCount *atomic.Int64) {
		time.Sleep(time.Second)
		if actual := readCount.Load(); actual < queue/2 || actual > workers+queue {
			t.Errorf("%s: values read = %d, expected %d to %d", name, actual, queue/2, workers+queue)
		}
	}
	for name, stream := range streamAPIs {
		synctest.Test(t, func(t *testing.T) {
			var readCount atomic.Int64
			_ = stream(t.Context(), newPool(t, workers, queue), countReads(&readCount), func(ctx context.Context, i int) error {
				if i == 0 {
					checkReads(t, name, &readCount)
					return errPlanted
				}
				if name == "ForSeq" { // which does not wait for one call
					<-ctx.Done()
				}
				return nil
			})
		})
	}
	synctest.Test(t, func(t *testing.T) {
		var readCount atomic.Int64
		for _, err := range stealing.MapSeq(t.Context(), newPool(t, workers, queue), countReads(&readCount), returnValue) {
			requireNoError(t, err)
			checkReads(t, "slow consumer", &readCount)
			break
		}
	})
}

func TestStreamStopsAtTheFirstFailure(t *testing.T) {
	const failingValue = 300
	for name, c := range map[string]struct {
		fail     func(context.CancelFunc) error
		expected error
	}{
		"error":  {func(context.CancelFunc) error { return errPlanted }, errPlanted},
		"panic":  {func(context.CancelFunc) error { raisePanic(); return nil }, errPlanted},
		"cancel": {func(cancel context.CancelFunc) error { cancel(); return nil }, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			forEachStream(t, func(t *testing.T, stream streamAPI, pool *stealing.Pool, _ int) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var running gauge
				var err error
				recovered := recoverFrom(func() {
					err = stream(ctx, pool, countTo(math.MaxInt), func(ctx context.Context, i int) error {
						running.add(1)
						defer running.add(-1)
						if time.Sleep(time.Millisecond); i == failingValue {
							return c.fail(cancel)
						} else if i > failingValue {
							<-ctx.Done()
							time.Sleep(time.Second)
						}
						return ctx.Err()
					})
				})
				if panicErr, ok := recovered.(*stealing.PanicError); ok {
					err = panicErr
				}
				if !errors.Is(err, c.expected) || running.current != 0 || (recovered != nil) != (name == "panic") {
					t.Errorf("error = %v, panic = %v, running calls = %d; expected %v and none running", err, recovered, running.current, c.expected)
				}
			})
		})
	}
}

func TestMapSeqYieldsTheResultsBeforeAnError(t *testing.T) {
	const failingValue = 50
	forEachCaller(t, func(t *testing.T, pool *stealing.Pool, _ int) {
		var err error
		actual := slices.Collect(takeUntilError(stealing.MapSeq(t.Context(), pool, countTo(math.MaxInt), func(_ context.Context, i int) (int, error) {
			if time.Sleep(time.Duration(3-i%3) * time.Millisecond); i == failingValue {
				return 0, errPlanted
			}
			return i, nil
		}), &err))
		if !slices.Equal(actual, slices.Collect(countTo(failingValue))) || !errors.Is(err, errPlanted) {
			t.Errorf("results = %v, error = %v; expected 0 to %d and %v", actual, err, failingValue-1, errPlanted)
		}
	})
}

func TestConsumerThatStopsLeavesNothingRunning(t *testing.T) {
	for _, how := range []string{"break", "panic", "cancel"} {
		t.Run(how, func(t *testing.T) {
			forEachCaller(t, func(t *testing.T, pool *stealing.Pool, _ int) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var running gauge
				values := func(yield func(int) bool) {
					running.add(1)
					defer running.add(-1)
					countTo(math.MaxInt)(yield)
					time.Sleep(time.Second)
				}
				var errs []error
				recovered := recoverFrom(func() {
					for _, err := range stealing.MapSeq(ctx, pool, values, func(context.Context, int) (int, error) {
						running.add(1)
						defer running.add(-1)
						time.Sleep(time.Millisecond)
						return 0, nil
					}) {
						if errs = append(errs, err); how == "break" {
							break
						} else if how == "panic" {
							raisePanic()
						}
						cancel()
					}
				})
				expected := []error{nil}
				if how == "cancel" {
					expected = append(expected, context.Canceled)
				}
				if !slices.Equal(errs, expected) || running.current != 0 || (recovered != nil) != (how == "panic") {
					t.Errorf("errors = %v, panic = %v, running = %d; expected %v and none running", errs, recovered, running.current, expected)
				}
			})
		})
	}
}

func TestSequenceThatEndsAbnormallyFailsTheStream(t *testing.T) {
	forEachStream(t, func(t *testing.T, stream streamAPI, pool *stealing.Pool, _ int) {
		doNothing := func(context.Context, int) error { return nil }
		recovered := recoverFrom(func() {
			_ = stream(t.Context(), pool, func(yield func(int) bool) { yield(0); raisePanic() }, doNothing)
		})
		if err, _ := recovered.(error); !errors.Is(err, errPlanted) {
			t.Errorf("panic = %v, expected %v", recovered, errPlanted)
		}
		ctx := withTimeout(t, time.Second)
		if err := stream(ctx, pool, func(yield func(int) bool) { yield(0); <-ctx.Done() }, doNothing); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v after a sequence that ends with its context, expected %v", err, context.DeadlineExceeded)
		}
	})
}

func TestRefusedStreamReadsNothing(t *testing.T) {
	for name, stream := range streamAPIs {
		var readCount atomic.Int64
		pool := newPool(t, 1, 0)
		pool.Close()
		err := stream(t.Context(), pool, countReads(&readCount), func(context.Context, int) error { return nil })
		if !errors.Is(err, impls.ErrClosed) || readCount.Load() != 0 {
			t.Errorf("%s: error = %v after %d values, expected %v after 0", name, err, readCount.Load(), impls.ErrClosed)
		}
	}
}

func TestShutdownTimeoutStopsAStream(t *testing.T) {
	for name, stream := range streamAPIs {
		synctest.Test(t, func(t *testing.T) {
			pool := newPool(t, 2, 100)
			time.AfterFunc(time.Second, func() { _ = pool.Shutdown(withTimeout(t, time.Second)) })
			err := stream(t.Context(), pool, countTo(math.MaxInt), func(ctx context.Context, _ int) error { <-ctx.Done(); return ctx.Err() })
			if !errors.Is(err, impls.ErrClosed) {
				t.Errorf("%s: error = %v, expected %v", name, err, impls.ErrClosed)
			}
		})
	}
}

func TestStreamDoesNotAllocateForEachValue(t *testing.T) {
	const count = 20_000
	for name, stream := range streamAPIs {
		for _, queue := range []int{1, 0} {
			pool := newPool(t, 4, queue)
			values := func(yield func(int) bool) {
				for i := 0; i < count && yield(i); i++ {
					runtime.Gosched() // so that the workers find one value at a time
				}
			}
			actual := testing.AllocsPerRun(1, func() {
				requireNoError(t, stream(t.Context(), pool, values, func(context.Context, int) error { return nil }))
			})
			if actual > count/50 {
				t.Errorf("%s, queue %d: allocations = %v for %d values, expected at most %d", name, queue, actual, count, count/50)
			}
		}
	}
}
