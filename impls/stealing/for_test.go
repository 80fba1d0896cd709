package stealing_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/internal/testwait"
)

func TestForCallsEachIndexOnce(t *testing.T) {
	for _, workers := range []int{1, 2, 7} {
		pool := newPool(t, workers, 0)
		for _, n := range []int{-1, 0, 1, 2, 3, 100, 50_000} {
			calls := make([]int, max(n, 0))
			requireNoError(t, stealing.For(t.Context(), pool, n, func(i int) error { calls[i]++; return nil }))
			if i := slices.IndexFunc(calls, func(c int) bool { return c != 1 }); i >= 0 {
				t.Errorf("%d workers: index %d of %d was called %d times", workers, i, n, calls[i])
			}
		}
	}
}

func TestMapKeepsOrder(t *testing.T) {
	pool := newPool(t, 4, 0)
	var in []string
	var expected []int
	for i := range 5000 {
		in, expected = append(in, fmt.Sprint(i)), append(expected, i)
	}
	if got, err := stealing.Map(t.Context(), pool, in, strconv.Atoi); !slices.Equal(got, expected) || err != nil {
		t.Errorf("got %d results, %v", len(got), err)
	}
	in[4000] = "x"
	if got, err := stealing.Map(t.Context(), pool, in, strconv.Atoi); got != nil || !errors.Is(err, strconv.ErrSyntax) {
		t.Errorf("got %d results, %v", len(got), err)
	}
	_, err := stealing.Map[string, int](t.Context(), pool, in, nil)
	if !errors.Is(err, impls.ErrNilTask) || !errors.Is(stealing.For(t.Context(), pool, 1, nil), impls.ErrNilTask) {
		t.Error("a nil function was accepted")
	}
}

func TestForSpreadsSlowCalls(t *testing.T) {
	const workers, slow = 100, 10 * time.Millisecond
	for _, c := range []struct{ n, from, to, every int }{
		{1000, 0, 1000, 1},
		{200_000, 0, 500, 1},
		{200_000, 77_777, 78_277, 1},
		{200_000, 199_500, 200_000, 1},
		{200_000, 0, 200_000, 100},
	} {
		synctest.Test(t, func(t *testing.T) {
			pool := newPool(t, workers, 0)
			took := measureTime(func() {
				requireNoError(t, stealing.For(t.Context(), pool, c.n, func(i int) error {
					if i >= c.from && i < c.to && i%c.every == 0 {
						time.Sleep(slow)
					}
					return nil
				}))
			})
			if ideal := time.Duration((c.to-c.from)/c.every) * slow / workers; took > ideal*13/10 {
				t.Errorf("%+v took %v, against %v at best", c, took, ideal)
			}
		})
	}
}

// The calls turn slow in the middle of a large chunk, and the loop has no end.
func TestForStopsPromptly(t *testing.T) {
	const fast, slow = 20_000, 10 * time.Millisecond
	for name, c := range map[string]struct {
		fail     func(context.CancelFunc) error
		expected error
	}{
		"error":  {func(context.CancelFunc) error { return errPlanted }, errPlanted},
		"panic":  {func(context.CancelFunc) error { raisePanic(); return nil }, errPlanted},
		"cancel": {func(cancel context.CancelFunc) error { cancel(); return nil }, context.Canceled},
		"Goexit": {func(context.CancelFunc) error { runtime.Goexit(); return nil }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			forEachConfig(t, func(t *testing.T, pool *stealing.Pool, workers int) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var slowCalls atomic.Int64
				var running gauge
				ended := make(chan error)
				go func() {
					var err error
					defer func() {
						if p, ok := recover().(*stealing.PanicError); ok && strings.Contains(string(p.Stack), "raisePanic") {
							err = p
						}
						ended <- err
					}()
					err = stealing.For(ctx, pool, math.MaxInt, func(i int) error {
						if i < fast {
							return nil
						}
						running.add(1)
						defer running.add(-1)
						first := slowCalls.Add(1) == 1
						time.Sleep(slow)
						if first {
							return c.fail(cancel)
						}
						return nil
					})
					if name == "panic" || name == "Goexit" {
						t.Error("For returned")
					}
				}()
				if err := testwait.Receive(t, "For", ended); !errors.Is(err, c.expected) || running.current != 0 || slowCalls.Load() > int64(2*workers) {
					t.Errorf("got %v after %d slow calls, with %d running", err, slowCalls.Load(), running.current)
				}
				requireNoError(t, apis["Group"](pool, workers, newBarrier(t, workers))) // every worker is still there
			})
		})
	}
}

func TestForStopsWaitingForAWorkerWhenItsContextEnds(t *testing.T) {
	const timeout = 10 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 1, 0)
		for _, phase := range []string{"after its first call", "before its first call"} {
			var err error
			elapsed := measureTime(func() {
				err = stealing.For(withTimeout(t, timeout), pool, 100, func(int) error {
					time.Sleep(time.Millisecond)
					return pool.Submit(sleep(time.Second))
				})
			})
			if !errors.Is(err, context.DeadlineExceeded) || elapsed != timeout {
				t.Errorf("%s: got %v after %v, expected DeadlineExceeded after %v", phase, err, elapsed, timeout)
			}
		}
	})
}

func TestSlowCallsAfterFastOnesRunInParallel(t *testing.T) {
	const missCount, missTime = 10, 100 * time.Millisecond
	for hitCount, callCount := range map[int]int{10: 20, 1000: 100_000, 50_000: 50_010} {
		synctest.Test(t, func(t *testing.T) {
			pool := newPool(t, 64, 0)
			actual := measureTime(func() {
				requireNoError(t, stealing.For(t.Context(), pool, callCount, func(index int) error {
					if index >= hitCount && index < hitCount+missCount {
						time.Sleep(missTime)
					}
					return nil
				}))
			})
			if actual != missTime {
				t.Errorf("%d hits and %d misses took %v, expected %v", hitCount, missCount, actual, missTime)
			}
		})
	}
}

func TestAnErrorAfterCancellationIsReported(t *testing.T) {
	for _, othersReturnContextError := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			err := stealing.For(ctx, newPool(t, 4, 0), 100, func(index int) error {
				if index == 0 {
					time.Sleep(time.Millisecond)
					cancel()
					time.Sleep(time.Millisecond)
					return errPlanted
				}
				if <-ctx.Done(); othersReturnContextError {
					return fmt.Errorf("call %d: %w", index, ctx.Err())
				}
				return nil
			})
			if !errors.Is(err, errPlanted) {
				t.Errorf("For returned %v, expected %v", err, errPlanted)
			}
		})
	}
}

func TestTheFirstFailureCancelsTheContextOfOtherCalls(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error": func() error { return errPlanted },
		"panic": func() error { raisePanic(); return nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			var err error
			recovered := recoverFrom(func() {
				_, err = stealing.MapContext(t.Context(), newPool(t, 4, 0), []int{0, 1, 2, 3}, func(ctx context.Context, index int) (int, error) {
					if index == 2 {
						time.Sleep(time.Millisecond)
						return 0, fail()
					}
					if <-ctx.Done(); !errors.Is(context.Cause(ctx), errPlanted) {
						t.Errorf("%s: cause = %v, expected %v", name, context.Cause(ctx), errPlanted)
					}
					return 0, ctx.Err()
				})
			})
			if panicErr, ok := recovered.(error); ok {
				err = panicErr
			}
			if !errors.Is(err, errPlanted) {
				t.Errorf("%s: got %v, expected %v", name, err, errPlanted)
			}
		})
	}
}
