package stealing_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/internal/testwait"
)

// An api runs f n times in the pool. It may return before they have run.
type api func(pool *stealing.Pool, n int, f func()) error

var apis = map[string]api{
	"Submit": func(pool *stealing.Pool, n int, f func()) (err error) {
		for range n {
			err = errors.Join(err, pool.Submit(f))
		}
		return err
	},
	"SubmitContext": func(pool *stealing.Pool, n int, f func()) (err error) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		for range n {
			err = errors.Join(err, pool.SubmitContext(ctx, f))
		}
		return err
	},
	"Run": func(pool *stealing.Pool, n int, f func()) error {
		_, err := stealing.Run(pool, call, newReduceJob(n, do(f)))
		return err
	},
	"Group": func(pool *stealing.Pool, n int, f func()) error {
		group, _ := pool.Group(context.Background())
		for range n {
			group.Go(func() error { f(); return nil })
		}
		return group.Wait()
	},
	"For": func(pool *stealing.Pool, n int, f func()) error {
		return stealing.For(context.Background(), pool, n, func(int) error { f(); return nil })
	},
	"ForSeq": func(pool *stealing.Pool, n int, f func()) error {
		return stealing.ForSeq(context.Background(), pool, countTo(n), func(context.Context, int) error { f(); return nil })
	},
	"MapSeq": func(pool *stealing.Pool, n int, f func()) error {
		return streamAPIs["MapSeq"](context.Background(), pool, countTo(n), func(context.Context, int) error { f(); return nil })
	},
	"Map": func(pool *stealing.Pool, n int, f func()) error {
		_, err := stealing.Map(context.Background(), pool, make([]int, n), func(int) (int, error) { f(); return 0, nil })
		return err
	},
}

// A deadlock in these tests fails at once, because their timeouts are in fake time.
func TestEveryCallNestsInEveryOtherWithinTheLimit(t *testing.T) {
	const n = 3
	for outerName, outer := range apis {
		for innerName, inner := range apis {
			t.Run(outerName+"/"+innerName, func(t *testing.T) {
				forEachConfig(t, func(t *testing.T, pool *stealing.Pool, workers int) {
					var working gauge
					var pending sync.WaitGroup
					work := func() {
						working.add(1)
						time.Sleep(time.Millisecond)
						working.add(-1)
					}
					var level func(apis ...api) func()
					level = func(apis ...api) func() {
						return func() {
							defer pending.Done()
							work()
							if len(apis) > 0 {
								pending.Add(n)
								if err := apis[0](pool, n, level(apis[1:]...)); err != nil {
									t.Error(err)
								}
								work()
							}
						}
					}
					pending.Add(n)
					requireNoError(t, outer(pool, n, level(inner, outer)))
					testwait.Call(t, "the nested calls", pending.Wait)
					if working.peak > workers {
						t.Errorf("tasks running at once = %d, expected at most %d", working.peak, workers)
					}
				})
			})
		}
	}
}

// Neither a task of another pool nor a goroutine that a task started is a task of this pool.
func TestOnlyThePoolsOwnTasksOverflowItsQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pools []*stealing.Pool
		for range 7 {
			pools = append(pools, newPool(t, 1, impls.Unbuffered))
		}
		for _, full := range pools {
			release := make(chan struct{})
			var ran atomic.Int64
			submit := func() { _ = full.Submit(func() { ran.Add(1) }) }
			requireNoError(t, full.Submit(func() { go submit(); <-release }))
			for _, other := range pools {
				if other != full {
					requireNoError(t, other.Submit(submit))
				}
			}
			synctest.Wait()
			early := ran.Load()
			close(release)
			synctest.Wait()
			if early != 0 || ran.Load() != int64(len(pools)) {
				t.Errorf("%d ran beside the held worker, and %d in all", early, ran.Load())
			}
		}
	})
}

func TestNestingFromUnusualCallSites(t *testing.T) {
	var deep func(frames int, f func())
	deep = func(frames int, f func()) {
		if frames == 0 {
			f()
		} else {
			deep(frames-1, f)
		}
	}
	for name, callSite := range map[string]func(*testing.T, *stealing.Pool, func()){
		"a deep stack": func(_ *testing.T, _ *stealing.Pool, f func()) { deep(1000, f) },
		"a Goexit":     func(_ *testing.T, _ *stealing.Pool, f func()) { defer f(); runtime.Goexit() },
		"a panic handler": func(_ *testing.T, pool *stealing.Pool, f func()) {
			pool.OnPanic(func(*stealing.PanicError) { f() })
			raisePanic()
		},
		"a fork left by a Goexit": func(t *testing.T, pool *stealing.Pool, f func()) {
			run(t, pool, func(w *worker) int { w.Fork(call, do(f)); runtime.Goexit(); return 0 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool, done := newPool(t, 1, impls.Unbuffered), make(chan error)
				requireNoError(t, pool.Submit(func() {
					callSite(t, pool, func() { done <- errors.Join(apis["Group"](pool, 3, func() {}), apis["For"](pool, 3, func() {})) })
				}))
				requireNoError(t, testwait.Receive(t, "the nested Group", done))
			})
		})
	}
}

func TestTasksCanCloseTheirOwnPool(t *testing.T) {
	for name, api := range apis {
		for _, workers := range []int{1, 3} {
			t.Run(fmt.Sprint(name, workers), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					pool := newPool(t, workers, 0)
					var ran, closed atomic.Int64
					_ = api(pool, 2, func() {
						time.Sleep(time.Millisecond)
						accepted := pool.Submit(func() { time.Sleep(time.Second); ran.Add(1) }) == nil
						pool.Close()
						if accepted && ran.Load() == 0 {
							t.Error("Close returned before the queue had drained")
						}
						closed.Add(1)
					})
					time.Sleep(time.Minute)
					if closed.Load() != 2 {
						t.Errorf("%d calls of Close returned", closed.Load())
					}
				})
			})
		}
	}
}
