package report_test

import (
	"testing"

	"github.com/poolbench/poolbench/internal/schema"
)

func newPolicyRun() schema.Run {
	run := schema.Run{Header: schema.Header{Rounds: 6}}
	for _, policy := range []schema.OverflowPolicy{schema.Block, schema.Reject} {
		for _, pool := range []string{"a", "b"} {
			addSamples(&run, schema.Scenario{Workload: "backend:1x1ms", Tasks: 1000, Rate: 3000, OnFull: policy, Deadline: 1e9}, pool, 10, schema.OK)
		}
	}
	for i := range run.Samples {
		sample := &run.Samples[i]
		sample.Completion = &schema.Completion{Goodput: 990, Offered: 3000}
		if sample.OnFull == schema.Block {
			sample.Latency.FellBehind, sample.Goodput = true, map[string]float64{"a": 50}[sample.Pool]
		}
	}
	return run
}

func TestOverviewMarksEveryPoolThatFellBehind(t *testing.T) {
	_, _, markdown := writeReports(t, newPolicyRun())
	assertContains(t, markdown, "| block when full | goodput 50/s | ✕ 50/s | ✕ |")
}

func TestPoliciesAreSideBySide(t *testing.T) {
	_, _, markdown := writeReports(t, newPolicyRun())
	assertContains(t, markdown, "| pool | goodput, block | goodput, reject |", "| a | 50/s | 990/s |",
		"rejecting is better than blocking. When 3,000 tasks arrive a second, the best pool that rejects the excess finishes 990 a second on time, and the best that blocks finishes 50.")
}

func TestOverviewComparesPoolWithNoRivalToTheBaseline(t *testing.T) {
	run := schema.Run{Header: schema.Header{Rounds: 6, Pools: []schema.PoolInfo{{Name: "recursion", Baseline: true}, {Name: "unbounded", Caveat: schema.NoWorkerLimit}}}}
	for _, workload := range []string{"fib:20", "fib:21"} {
		addSamples(&run, schema.Scenario{Workload: workload, Tasks: 1000}, "recursion", 10_000, schema.OK)
		addSamples(&run, schema.Scenario{Workload: workload, Tasks: 1000}, "unbounded", 5_000_000, schema.OK)
	}
	_, _, markdown := writeReports(t, run)
	assertContains(t, markdown, "| fib:20 | recursion's time/task 10 µs | (500) | (1.00) |")
}

func TestOverviewNamesEachRowsMetric(t *testing.T) {
	_, _, markdown := writeReports(t, newExampleRun())
	assertContains(t, markdown, "| 2 workers | time/task ", "| 8 workers, 100/s | p99 wait ")
}

func TestLoadChartsIgnoreTheWarmUpCount(t *testing.T) {
	run := newPolicyRun()
	for i := range run.Samples {
		sample := &run.Samples[i]
		if sample.OnFull == schema.Reject {
			sample.OnFull, sample.Load, sample.Warmup = schema.Block, 2, 200
		}
	}
	_, html, _ := writeReports(t, run)
	assertContains(t, html, `aria-label="goodput by load: `)
}
