package pooltest_test

import (
	"errors"
	"flag"
	"log"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/channel"
	"github.com/poolbench/poolbench/impls/pooltest"
	"github.com/poolbench/poolbench/impls/scheduler"
	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/impls/unbounded"
)

// TestMain shortens the time that the tests spend waiting for the probes' processes.
func TestMain(m *testing.M) {
	// Most probes sleep, so more of them than GOMAXPROCS can run in parallel.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	// By default a process that is built with the race detector sleeps for 1 s at exit.
	if err := os.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

var getFirstProcs = sync.OnceValue(func() int { return runtime.GOMAXPROCS(0) })

// skipRepeatedCPURun skips a test for all but the first value of -cpu. That flag does not
// reach the processes that Each starts, so the other runs would be identical.
func skipRepeatedCPURun(t *testing.T) {
	if runtime.GOMAXPROCS(0) != getFirstProcs() {
		t.Skip("-cpu does not affect the probes' processes")
	}
}

type fakePool struct {
	submit func(func()) error
	close  func()
}

func (f *fakePool) Submit(task func()) error { return f.submit(task) }
func (f *fakePool) Close()                   { f.close() }

// newFaultyImpl returns a correct pool that injectFault has modified.
func newFaultyImpl(injectFault func(f *fakePool, inner *stealing.Pool)) impls.Impl {
	return impls.Impl{Name: "broken", New: func(cfg impls.Config) (impls.Pool, error) {
		inner, err := stealing.New(cfg)
		if err != nil {
			return nil, err
		}
		f := &fakePool{inner.Submit, inner.Close}
		injectFault(f, inner)
		return f, nil
	}}
}

func newResizedImpl(extraWorkers int) impls.Impl {
	return impls.Impl{Name: "resized", New: func(cfg impls.Config) (impls.Pool, error) {
		if cfg.Workers > 1 {
			cfg.Workers += extraWorkers
		}
		return stealing.Impl.New(cfg)
	}}
}

var (
	closeReturnsEarly = newFaultyImpl(func(f *fakePool, p *stealing.Pool) { f.close = func() { go p.Close() } })
	leaksGoroutine    = newFaultyImpl(func(*fakePool, *stealing.Pool) { go func() { select {} }() })
	rejectsWhenFull   = newFaultyImpl(func(f *fakePool, p *stealing.Pool) { f.submit = p.TrySubmit })
	dropsWhenFull     = newFaultyImpl(func(f *fakePool, p *stealing.Pool) {
		f.submit = func(task func()) error {
			if err := p.TrySubmit(task); !errors.Is(err, stealing.ErrFull) {
				return err
			}
			return nil
		}
	})
	retainsTasks = newFaultyImpl(func(f *fakePool, p *stealing.Pool) {
		var mu sync.Mutex
		var retained []func()
		f.submit = func(task func()) error {
			mu.Lock()
			retained = append(retained, task)
			mu.Unlock()
			return p.Submit(task)
		}
	})
	// pinned gives tasks to its workers in rotation, whether or not they are busy.
	roundRobin = newFaultyImpl(func(f *fakePool, _ *stealing.Pool) {
		workers := make(chan impls.Pool, 2)
		for range 2 {
			worker, _ := channel.New(impls.Config{Workers: 1})
			workers <- worker
		}
		f.submit = func(task func()) error {
			worker := <-workers
			workers <- worker
			return worker.Submit(task)
		}
	})
	// newestFirst has each free worker take the task that was submitted last.
	newestFirst = newFaultyImpl(func(f *fakePool, p *stealing.Pool) {
		var mu sync.Mutex
		var stack []func()
		runNewest := func() {
			mu.Lock()
			task := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			mu.Unlock()
			task()
		}
		f.submit = func(task func()) error {
			mu.Lock()
			stack = append(stack, task)
			mu.Unlock()
			return p.Submit(runNewest)
		}
	})
	printsPanics     = newFaultyImpl(func(_ *fakePool, p *stealing.Pool) { p.OnPanic(func(e *stealing.PanicError) { log.Print(e) }) })
	ignoresPanics    = newFaultyImpl(func(_ *fakePool, p *stealing.Pool) { p.OnPanic(func(*stealing.PanicError) {}) })
	blocksAfterPanic = newFaultyImpl(func(_ *fakePool, p *stealing.Pool) { p.OnPanic(func(*stealing.PanicError) { select {} }) })
	panicsInClose    = newFaultyImpl(func(f *fakePool, p *stealing.Pool) {
		p.OnPanic(func(*stealing.PanicError) {})
		f.close = func() { p.Close(); panic("a task had panicked") }
	})
	closeHangs                  = newFaultyImpl(func(f *fakePool, _ *stealing.Pool) { f.close = func() { select {} } })
	newImplWithSubmitAfterClose = func(respond func() error) impls.Impl {
		return newFaultyImpl(func(f *fakePool, p *stealing.Pool) {
			f.submit = func(task func()) error {
				if err := p.Submit(task); !errors.Is(err, impls.ErrClosed) {
					return err
				}
				return respond()
			}
		})
	}
)

func TestEachProbeDetectsItsFault(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many processes")
	}
	skipRepeatedCPURun(t)
	t.Parallel()
	for _, c := range []struct {
		probe, outcome string
		hazard         bool
		pool           impls.Impl
	}{
		{"limit", "exceeded", true, newResizedImpl(+1)},
		{"saturation", "falls short", true, newResizedImpl(-1)},
		{"stranding", "strands", true, roundRobin},
		{"backpressure", "grows", true, unbounded.Impl},
		{"backpressure", "drops", true, dropsWhenFull},
		{"backpressure", "rejects", false, rejectsWhenFull},
		{"nested", "deadlocks", true, channel.Impl},
		{"nested", "rejected", false, rejectsWhenFull},
		{"nested", "runs", false, unbounded.Impl},
		{"panic", "crashes", true, channel.Impl},
		{"panic", "recovered", false, printsPanics},
		{"panic", "vanishes", true, ignoresPanics},
		{"panic", "raised later", true, panicsInClose},
		{"panic", "loses workers", true, blocksAfterPanic},
		{"goexit", "loses workers", true, channel.Impl},
		{"goexit", "hangs Close", true, closeHangs},
		{"close", "abandons", true, closeReturnsEarly},
		{"close", "hangs", true, closeHangs},
		{"close", "panics", true, newImplWithSubmitAfterClose(func() error { panic("closed") })},
		{"close", "loses tasks", true, newImplWithSubmitAfterClose(func() error { return nil })},
		{"close", "strands callers", true, newImplWithSubmitAfterClose(func() error { select {} })},
		{"leak", "leaks", true, leaksGoroutine},
		{"retention", "retains", true, retainsTasks},
		{"idle", "spins", true, scheduler.PollingImpl},
		{"order", "LIFO", false, scheduler.PollingImpl},
		{"overtaking", "overtakes", false, newestFirst},
		{"overtaking", "in order", false, channel.Impl},
		{"overtaking", "no queue", false, unbounded.Impl},
		{"burst", "keeps workers", false, channel.Impl},
	} {
		t.Run(c.outcome, func(t *testing.T) {
			t.Parallel()
			pooltest.Each(t, c.pool, func(t *testing.T, f pooltest.Finding) {
				if f.Outcome != c.outcome || f.Hazard != c.hazard || f.Evidence == "" {
					t.Errorf("finding = %+v, expected outcome %q with hazard %v", f, c.outcome, c.hazard)
				}
			}, c.probe)
		})
	}
}

func TestProbesFindNoFaultInCorrectPool(t *testing.T) {
	skipRepeatedCPURun(t)
	t.Parallel()
	outcomes := map[string]string{"nested": "runs", "overtaking": "in order", "burst": "shrinks"}
	pooltest.Each(t, stealing.Impl, func(t *testing.T, f pooltest.Finding) {
		// A panic with no handler crashes.
		if expected := f.Probe == "panic"; f.Hazard != expected {
			t.Errorf("finding = %+v, expected hazard %v", f, expected)
		}
		if expected, ok := outcomes[f.Probe]; ok && f.Outcome != expected {
			t.Errorf("finding = %+v, expected outcome %q", f, expected)
		}
	})
}

func TestConformReportsViolations(t *testing.T) {
	for expected, pool := range map[string]impls.Impl{
		"limit: exceeded":  newResizedImpl(+1),
		"saturation":       newResizedImpl(-1),
		"close: abandons":  closeReturnsEarly,
		"leak":             leaksGoroutine,
		"had not run":      newRepeatingImpl(0),
		"than ErrClosed":   newImplWithSubmitAfterClose(func() error { return errors.New("other") }),
		"nil task":         newRepeatingImpl(1),
		"a task ran twice": newRepeatingImpl(2),
		"config":           {New: func(impls.Config) (impls.Pool, error) { return stealing.Impl.New(impls.Config{Workers: 8}) }},
	} {
		t.Run(expected, func(t *testing.T) {
			if err := pooltest.Conform(pool); err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("Conform returned %v, expected an error containing %q", err, expected)
			}
		})
	}
}

// newRepeatingImpl returns a pool that accepts a nil task, and runs any other task count times.
func newRepeatingImpl(count int) impls.Impl {
	return newFaultyImpl(func(f *fakePool, p *stealing.Pool) {
		f.submit = func(task func()) error {
			return p.Submit(func() {
				for i := 0; task != nil && i < count; i++ {
					task()
				}
			})
		}
	})
}
