package bench_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/exec/runner"
	"github.com/poolbench/poolbench/internal/schema"
)

// BenchmarkPool runs each workload's example on each pool, in this process. An op
// is a task or a node. Pools share a heap here and run in a fixed order, so use
// it to profile one, and poolbench run to compare them.
func BenchmarkPool(b *testing.B) {
	speed := bench.Calibrate()
	for _, w := range bench.Workloads() {
		work := parseWork(b, w.Name+":"+w.Example)
		workers := runtime.GOMAXPROCS(0)
		if work.Wait > 0 {
			workers = 1000
		}
		for _, pool := range catalog.BuiltInPools() {
			b.Run(fmt.Sprintf("workload=%s/workers=%d/pool=%s", work.Spec, workers, pool.Name), func(b *testing.B) {
				if tooLarge := work.Wait > 0 || work.Tree != nil && work.Tree.Answer.Nodes > 2e6; tooLarge && pool.NoWorkerLimit && !pool.Baseline {
					b.Skip("it would take gigabytes, and only poolbench run limits memory")
				}
				runBenchmark(b, runner.Benchmark{Pool: pool, Scenario: schema.Scenario{Workers: int64(workers), Submitters: 1}, Work: work, Speed: speed})
			})
		}
	}
}

func runBenchmark(b *testing.B, r runner.Benchmark) {
	b.ReportAllocs()
	// Runs of at most this many tasks keep an unbounded queue small.
	const maxTasksPerRun = 1e6
	var tasks, wall int64
	for tasks < int64(b.N) {
		r.Ledger, r.Tasks = new(runner.Ledger), min(int64(b.N)-tasks, maxTasksPerRun)
		if r.Work.Tree != nil {
			r.Tasks = r.Work.Tree.Answer.Nodes
		}
		result, err := r.Run()
		if errors.Is(err, errors.ErrUnsupported) {
			b.Skip(err)
		} else if err != nil {
			b.Fatal(err)
		}
		tasks, wall = tasks+r.Tasks, wall+int64(result.Wall)
	}
	b.ReportMetric(float64(wall)/float64(tasks), "ns/op")
}

func parseWork(t testing.TB, spec string) bench.Work {
	t.Helper()
	work, err := bench.Parse(spec, bench.Workloads())
	if err != nil {
		t.Fatal(err)
	}
	return work
}
