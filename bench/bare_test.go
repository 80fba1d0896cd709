package bench_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/panjf2000/ants/v2"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/channel"
	"github.com/poolbench/poolbench/internal/catalog/libs"
	"github.com/poolbench/poolbench/internal/exec/runner"
	"github.com/poolbench/poolbench/internal/schema"
)

const bareTasks, bareWorkers = 200_000, 2

// BenchmarkOverhead times noop through the harness and in a bare program,
// alternately, and reports the median ratio. The bare program has no adapter and no
// ledger. Its tasks either count themselves, as the harness's do, or are empty.
func BenchmarkOverhead(b *testing.B) {
	for _, c := range []struct {
		pool impls.Impl
		bare func()
	}{{channel.Impl, runBareChannel}, {libs.Ants, runBareAnts}} {
		for _, tasks := range []string{"counting", "empty"} {
			b.Run(c.pool.Name+"/"+tasks, func(b *testing.B) {
				counting = tasks == "counting"
				var ratios []float64
				for b.Loop() {
					runtime.GC()
					start := time.Now()
					c.bare()
					bare := time.Since(start)
					runtime.GC()
					result, err := runner.Benchmark{Pool: c.pool, Scenario: schema.Scenario{Workers: bareWorkers, Tasks: bareTasks, Submitters: 1}, Ledger: new(runner.Ledger)}.Run()
					if err != nil {
						b.Fatal(err)
					}
					ratios = append(ratios, float64(result.Wall)/float64(bare))
				}
				slices.Sort(ratios)
				b.ReportMetric(ratios[len(ratios)/2], "harness/bare")
			})
		}
	}
}

func runBareChannel() {
	queue := make(chan func(), impls.DefaultQueue)
	var workers sync.WaitGroup
	for range bareWorkers {
		workers.Go(func() {
			for task := range queue {
				task()
			}
		})
	}
	for id := range bareTasks {
		queue <- func() { runBareTask(id) }
	}
	close(queue)
	workers.Wait()
}

func runBareAnts() {
	pool, _ := ants.NewPool(bareWorkers)
	for id := range bareTasks {
		_ = pool.Submit(func() { runBareTask(id) })
	}
	_ = pool.ReleaseContext(context.Background())
}

var (
	counting bool
	counters [65]struct {
		atomic.Int64
		_ [120]byte
	}
)

//go:noinline
func runBareTask(id int) {
	if counting {
		counters[1+id/1024%64].Add(1) // the first shares a cache line with other variables
	}
}
