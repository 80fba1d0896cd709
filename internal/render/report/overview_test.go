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
	assertContains(t, markdown, "| block when full | 50/s on time | (1.00)↓ | 0/s↓ |", "(0/s): b in 1.", "(↓): a and b in 1.")
}

func TestPoliciesAreSideBySide(t *testing.T) {
	_, _, markdown := writeReports(t, newPolicyRun())
	assertContains(t, markdown, "| goodput, block | goodput, reject | rejected |", "| a | reject | 50/s | 990/s | 0% |",
		"3k tasks arrive a second, and the capacity is 80.1M/s. The goodput is 0/s to 50/s when the pools block. It is 990/s when they reject")
}

func TestOverviewComparesPoolWithNoRivalToTheBaseline(t *testing.T) {
	run := schema.Run{Header: schema.Header{Rounds: 6, Pools: []schema.PoolInfo{{Name: "recursion", Baseline: true}, {Name: "unbounded", Caveat: schema.NoWorkerLimit}}}}
	for _, workload := range []string{"fib:20", "fib:21"} {
		addSamples(&run, schema.Scenario{Workload: workload, Tasks: 1000}, "recursion", 10_000, schema.OK)
		addSamples(&run, schema.Scenario{Workload: workload, Tasks: 1000}, "unbounded", 5_000_000, schema.OK)
	}
	_, _, markdown := writeReports(t, run)
	assertContains(t, markdown, "| fib:20 | recursion: 10 µs a task | (500) | (1.00) |")
}

func TestOverviewNamesEachRowsMetric(t *testing.T) {
	_, _, markdown := writeReports(t, newExampleRun())
	assertContains(t, markdown, "| 2 workers | 102 ns a task |", "| 8 workers, 100/s | 202 ns at p99 |")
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
