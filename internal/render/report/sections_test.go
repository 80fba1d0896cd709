package report_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// On 2 cores, a pool with an overhead of c per task beats a loop for tasks longer
// than c, and is 90% efficient for tasks longer than 9c.
func TestGrainSizeMatchesKnownOverhead(t *testing.T) {
	run := schema.Run{Header: schema.Header{Rounds: 6, Pools: []schema.PoolInfo{{Name: "loop", Baseline: true}}}}
	for size := time.Duration(1000); size < 1e6; size *= 2 {
		scenario := schema.Scenario{Workload: fmt.Sprint("work:", size), Tasks: 1000, Workers: 8, Submitters: 1, Procs: 2}
		addSamples(&run, scenario, "loop", size, schema.OK)
		addSamples(&run, scenario, "light", (size+3000)/2, schema.OK)
		addSamples(&run, scenario, "heavy", (size+200_000)/2, schema.OK)
	}
	for i := range run.Samples {
		run.Samples[i].User = run.Samples[i].Wall
	}
	boards := ranking.RankRun(run)
	grains := ranking.FindGrains(boards)
	if len(grains) != 1 || len(grains[0].Curves) != 2 {
		t.Fatalf("grains = %+v, expected 1 with 2 curves", grains)
	}
	light, heavy := grains[0].Curves[0], grains[0].Curves[1]
	for expected, actual := range map[float64]float64{3000: light.FindMinSize(1).Center, 27_000: light.FindMinSize(1.8).Center, 200_000: heavy.FindMinSize(1).Center} {
		if math.Abs(actual/expected-1) > 0.001 {
			t.Errorf("task size = %.0f ns, expected %.0f ns", actual, expected)
		}
	}
	if row := report.NewGrainTable(grains[0]).Rows[1]; row[3] != "over 510 µs" {
		t.Errorf("efficient size of heavy = %q, expected %q", row[3], "over 510 µs")
	}
	assertContains(t, getMarkdown(t, run), "once each task takes 3 µs with light, and up to 200 µs with heavy.", "For heavy, no size that ran is shown to be enough")

	for i := range boards {
		boards[i].StateName = "near"
	}
	assertContains(t, report.FormatGrainTitle(ranking.FindGrains(boards)[0]), "2 cores (near)")
	boards[1].StateName = ranking.MixedState
	assertContains(t, report.FormatGrainTitle(ranking.FindGrains(boards)[0]), "2 cores (mixed)")
}

func TestGrainSizeIgnoresWideIntervalAtSmallerSize(t *testing.T) {
	curve := ranking.GrainCurve{Points: []ranking.GrainPoint{
		{Size: 10, Speedup: stats.Interval{Center: 0.1, High: math.Inf(1)}},
		{Size: 100, Speedup: stats.Interval{Center: 0.5, Low: 0.4, High: 0.6}},
		{Size: 1000, Speedup: stats.Interval{Center: 1.5, Low: 1.4, High: 1.6}},
	}}
	if actual := curve.FindMinSize(1); !(100 < actual.Low && actual.Low < actual.Center && actual.Center < actual.High && actual.High < 1000) {
		t.Errorf("task size = %+v, expected 100 < Low < Center < High < 1000", actual)
	}
}

// A pool with no worker limit starts every task at once, so its tasks wait in the backend instead.
func TestGoodputRanksPoolThatFellBehind(t *testing.T) {
	run := schema.Run{Header: schema.Header{Rounds: 6, Pools: []schema.PoolInfo{{Name: "unbounded", Caveat: schema.NoWorkerLimit}}}}
	scenario := schema.Scenario{Workload: "backend:1x1ms", Tasks: 1000, Rate: 3000, OnFull: schema.Block, Deadline: time.Second}
	addSamples(&run, scenario, "unbounded", 10, schema.OK)
	addSamples(&run, scenario, "channel", 10, schema.OK)
	for i := range run.Samples {
		sample := &run.Samples[i]
		sample.Completion, sample.Latency.FellBehind = &schema.Completion{Goodput: 900}, sample.Pool == "channel"
	}
	if leader, _ := ranking.RankRun(run)[0].FindLeader(); leader.Name != "channel" || !leader.FellBehind {
		t.Errorf("leader = %q with FellBehind = %t, expected channel with true", leader.Name, leader.FellBehind)
	}
}

func TestLeadRequiresAllOtherPoolsBehind(t *testing.T) {
	for otherTime, expected := range map[time.Duration]string{
		200: "ranked pool (★): first in 2.", 101: "The table has 2 scenarios: the lead is tied in 2.",
	} {
		run := schema.Run{Header: schema.Header{Rounds: 6}}
		for workers := range int64(2) {
			scenario := schema.Scenario{Workload: "noop", Tasks: 1000, Workers: workers + 1}
			addSamples(&run, scenario, "first", 100, schema.OK)
			addSamples(&run, scenario, "other", otherTime, schema.OK)
			addSamples(&run, scenario, "slow", 900, schema.OK)
		}
		assertContains(t, getMarkdown(t, run), expected)
		run.Samples = slices.DeleteFunc(run.Samples, func(s schema.Sample) bool { return s.Pool == "other" && s.Round > 2 })
		assertContains(t, getMarkdown(t, run), "The table has 2 scenarios: the lead is undecided in 2.")
	}
}

func TestLibraryLeadsOnlyIfOtherLibrariesAreSlower(t *testing.T) {
	run := schema.Run{Header: schema.Header{Rounds: 6, Pools: []schema.PoolInfo{{Name: "a", Module: "a"}, {Name: "b", Module: "b"}}}}
	for workload, secondTime := range map[string]time.Duration{"apart": 300, "equal": 200} {
		scenario := schema.Scenario{Workload: workload, Tasks: 1000}
		addSamples(&run, scenario, "own", 100, schema.OK)
		addSamples(&run, scenario, "a", 200, schema.OK)
		addSamples(&run, scenario, "b", secondTime, schema.OK)
	}
	assertContains(t, getMarkdown(t, run), "other library (☆): a in 1.")
}

func TestSingleSampleReportsTotalTimes(t *testing.T) {
	run := schema.Run{Header: schema.Header{Rounds: 1}}
	scenario := schema.Scenario{Workload: "noop", Tasks: 1e9}
	addSamples(&run, scenario, "slow", 900, schema.OK)
	addSamples(&run, scenario, "quick", 30, schema.OK)
	addSamples(&run, scenario, "stuck", 1, schema.OK)
	run.Samples = slices.DeleteFunc(run.Samples, func(s schema.Sample) bool { return s.Round > 1 })
	run.Samples[2].Status = schema.Timeout
	assertContains(t, getMarkdown(t, run), "in one sample: quick in 1.", "| 30 s | 15 min 0 s | ✕ |", "(✕): stuck in 1.")
	_, _, markdown := writeReports(t, run)
	assertContains(t, markdown, "| finished | slow | 900 ns | 30.0x | 15 min 0 s |")
	assertOmits(t, markdown, "| leads", "| undecided")
}

func TestOmissionsAreNamedWithTheirReason(t *testing.T) {
	run := schema.Run{Header: schema.Header{Rounds: 6, Pools: []schema.PoolInfo{{Name: "always"}, {Name: "once"}, {Name: "never"}, {Name: "loops", IsBulkOnly: true}, {Name: "inline", Baseline: true}}}}
	addSamples(&run, schema.Scenario{Workload: "first", Tasks: 1000}, "always", 100, schema.OK)
	addSamples(&run, schema.Scenario{Workload: "first", Tasks: 1000}, "once", 100, schema.OK)
	run.Title, run.Question, run.Omissions = "A title", "A question?", []schema.Omission{{Reason: "They are slow.", FirstOrder: 12, LastOrder: 12}}
	addSamples(&run, schema.Scenario{Workload: "second", Tasks: 1000}, "always", 100, schema.OK)
	_, html, markdown := writeReports(t, run)
	for _, text := range []string{html, markdown} {
		assertContains(t, text, "poolbench report: A title", "A question?", "This run leaves out never.", "Not run: once in 1.", "This scenario leaves out once and never. They are slow.")
	}
}

func TestOverloadSaysWhichPoolsBlockTheSubmitter(t *testing.T) {
	run := schema.Run{Header: schema.Header{Pools: []schema.PoolInfo{{Name: "buffering", Caveat: schema.UnboundedQueue}}}}
	for i, pool := range []string{"blocking", "buffering"} {
		sample := schema.Sample{Entry: schema.Entry{Case: schema.Case{Pool: pool, Scenario: schema.Scenario{Workload: "sleep:1s", Tasks: 1e9}}, Order: i}}
		sample.Status, sample.StartMemory, sample.PeakMemory = schema.Timeout, 1, 1<<(20+10*i)
		run.Samples = append(run.Samples, sample)
	}
	assertContains(t, getMarkdown(t, run), "blocking used 1 MiB. That memory is bounded because the pool blocks its submitter", "buffering used 1 GiB. That memory grows", "queue: unbounded; no steady state")
}

// newGrainRun returns a run in which two pools have an overhead of 3 µs, at sizes from 1 µs to 512 µs.
func newGrainRun() schema.Run {
	run := schema.Run{Header: schema.Header{Rounds: 6, Pools: []schema.PoolInfo{{Name: "loop", Baseline: true}}}}
	for size := time.Duration(1000); size < 1e6; size *= 2 {
		scenario := schema.Scenario{Workload: fmt.Sprint("work:", size), Tasks: 1000, Workers: 100, Procs: 2, Duration: time.Second}
		addSamples(&run, scenario, "loop", size, schema.OK)
		addSamples(&run, scenario, "a", (size+3000)/2, schema.OK)
		addSamples(&run, scenario, "b", (size+3000)/2, schema.OK)
	}
	for i := range run.Samples {
		run.Samples[i].User = run.Samples[i].Wall
	}
	return run
}

func TestGrainSaysWhereTheChoiceStopsMattering(t *testing.T) {
	assertContains(t, getMarkdown(t, newGrainRun()), "The choice among 2 of the 2 pools stops mattering at tasks of 27 µs")
}

func TestGrainChartLeavesOutUncertainPoints(t *testing.T) {
	run := newGrainRun()
	for i := range run.Samples {
		switch sample := &run.Samples[i]; {
		case sample.Pool == "a" && sample.Workload == "work:8µs":
			sample.Wall <<= sample.Round
		case sample.Pool == "a" && sample.Workload == "work:16µs":
			sample.Tasks, sample.Wall = 10, sample.Wall/100
		}
	}
	pointCounts := map[string]int{}
	for _, series := range (report.Styles{}).NewGrainChart(ranking.FindGrains(ranking.RankRun(run))[0]).Series {
		pointCounts[series.Name] = len(series.Points)
	}
	if pointCounts["a"] != 8 || pointCounts["b"] != 10 {
		t.Errorf("point counts = %v, expected 8 for a and 10 for b", pointCounts)
	}
}

func TestTimelinesNeedEqualWork(t *testing.T) {
	_, html, _ := writeReports(t, newGrainRun())
	assertOmits(t, html, "CPU time used")
}
