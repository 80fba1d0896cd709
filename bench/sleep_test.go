package bench_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/exec/runner"
	"github.com/poolbench/poolbench/internal/schema"
)

// BenchmarkSleep reports how long a wait of 2 ms lasts on each pool of 500 workers:
// as the sleep workload does it, and with time.Sleep.
func BenchmarkSleep(b *testing.B) {
	const tasks = 20_000
	speed := bench.Calibrate()
	compute, _ := parseWork(b, "cpu:2us").Prepare(speed)
	workload, err := parseWork(b, "sleep:2ms").Prepare(speed)
	if err != nil {
		b.Fatal(err)
	}
	waits := map[string]func(uint64){"workload-ms": workload, "time.Sleep-ms": func(uint64) { time.Sleep(2 * time.Millisecond) }}
	for _, pool := range catalog.BuiltInPools() {
		if pool.NoWorkerLimit {
			continue
		}
		b.Run(pool.Name, func(b *testing.B) {
			for unit, wait := range waits {
				var waited atomic.Int64
				task := func(id uint64) {
					compute(id)
					start := time.Now()
					wait(id)
					waited.Add(int64(time.Since(start)))
				}
				work := bench.Work{Prepare: func(bench.Speed) (func(uint64), error) { return task, nil }}
				for range b.N {
					r := runner.Benchmark{Pool: pool, Scenario: schema.Scenario{Workers: 500, Tasks: tasks, Submitters: 1}, Work: work, Ledger: new(runner.Ledger)}
					if _, err := r.Run(); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(waited.Load())/1e6/tasks/float64(b.N), unit)
			}
		})
	}
}
