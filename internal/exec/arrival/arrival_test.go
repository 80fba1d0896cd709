package arrival_test

import (
	"math"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/input/trace"
	"github.com/poolbench/poolbench/internal/schema"
)

func openTraffic(t *testing.T, p schema.Scenario, tasks int64) arrival.Traffic {
	t.Helper()
	p.Tasks = tasks
	s, err := arrival.OpenTraffic(p, bench.Work{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestPoissonGapsAreExponentialAndTheSameInEveryPart(t *testing.T) {
	const tasks = 100_000
	scenario := schema.Scenario{Rate: 500, Load: 2, Pattern: schema.Poisson}
	whole := openTraffic(t, scenario, tasks).Schedule
	longer := 0.0
	for id := range uint64(tasks) {
		if whole.Due(id+1)-whole.Due(id) > 2*time.Millisecond {
			longer++
		}
	}
	if span := whole.Due(tasks).Seconds(); math.Abs(span-100) > 1 || math.Abs(longer/tasks-math.Exp(-2)) > 0.005 {
		t.Errorf("got %v s and %v gaps over twice the mean, expected about 100 s and 13,500", span, longer)
	}
	scenario.First = 7000
	if actual, expected := openTraffic(t, scenario, 100).Schedule.Due(99), whole.Due(7099)-whole.Due(7000); (actual - expected).Abs() > 2 {
		t.Errorf("got a part of %v, expected %v", actual, expected)
	}
	scenario.Burst = 10
	if bursts := openTraffic(t, scenario, 100).Schedule; bursts.After(0) != 10 || bursts.Due(9) != 0 || bursts.After(95) != 100 {
		t.Errorf("got a first burst of %d tasks, expected 10", bursts.After(0))
	}
}

func TestATraceIsReplayedFromItsFileWhichIsThenRemoved(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	remove := trace.InitCache()
	logged := &trace.Trace{Summary: schema.TraceSummary{Hash: "abc", Requests: 4}}
	for i, at := range []time.Duration{0, 10, 10, 50} {
		logged.Requests = append(logged.Requests, trace.Request{Arrival: at * time.Second, Duration: time.Duration(i)})
	}
	if err := trace.WriteCache(logged.Summary.Hash, logged.Requests); err != nil {
		t.Fatal(err)
	}
	s, err := arrival.OpenTraffic(schema.Scenario{Trace: logged.Summary, Load: 2, First: 1, Tasks: 3}, bench.Work{})
	if err != nil {
		t.Fatal(err)
	}
	if s.Schedule.Due(2) != 20*time.Second || s.Schedule.After(0) != 2 || s.MaxGap != 20*time.Second || s.Work.Steps[0].Duration(2) != 3 {
		t.Errorf("got %+v, expected the last three requests at twice the speed", s)
	}
	s.Close()
	remove()
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("got the temporary files %v, expected none", left)
	}
}

func TestListedArrivalsAreNotInTheHeap(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	openTraffic(t, schema.Scenario{Rate: 1000, Pattern: schema.Poisson}, 1e6)
	runtime.ReadMemStats(&after)
	if grown := after.TotalAlloc - before.TotalAlloc; grown > 1<<20 {
		t.Errorf("got %d bytes allocated, expected under 1 MiB", grown)
	}
}
