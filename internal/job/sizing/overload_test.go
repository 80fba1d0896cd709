package sizing_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/input/trace"
	"github.com/poolbench/poolbench/internal/schema"
)

func TestRecommendationKeepsItsGoodputOnABadDay(t *testing.T) {
	for flags, capacity := range map[string]float64{
		"workload=backend:20x15ms-35ms rate=400 arrivals=poisson deadline=250ms":             800,
		"workload=backend:40x5ms-15ms rate=160 arrivals=poisson fan-out=5-20 deadline=200ms": 320,
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			result, notes := new(fakeSampler).findAdvice(t, newGoal(t, flags+" pools=channel,stealing", 0))
			if result.Status != advice.Confirmed {
				t.Fatalf("got the status %q, expected confirmed:\n%s", result.Status, notes)
			}
			overloaded, slowed := result.Loads[len(result.Loads)-1], result.Slowdowns[len(result.Slowdowns)-1]
			if !slowed.Measured || overloaded.Goodput < 0.85*capacity || slowed.Goodput < 0.85*capacity/3 {
				t.Errorf("%+v has %+v and %+v, expected measured goodputs near %v and a third of that:\n%s", result.Recommended.Setup, overloaded, slowed, capacity, notes)
			}
		})
	}
}

func TestWorkersNeverOnlyMoveTheWaitIntoTheBackend(t *testing.T) {
	const flags = "workload=backend:10x20ms rate=420 arrivals=poisson"
	if result, notes := new(fakeSampler).findAdvice(t, newGoal(t, flags, 25*ms)); result.Recommended != nil || !strings.Contains(notes, "only move the wait") {
		t.Errorf("got %+v, expected the backend to be the bottleneck:\n%s", result.Recommended, notes)
	}
	if result, notes := new(fakeSampler).findAdvice(t, newGoal(t, flags, time.Second)); result.Recommended == nil || result.Recommended.Workers != 10 {
		t.Errorf("got %+v, expected 10 workers:\n%s", result.Recommended, notes)
	}
}

func TestExistingSizeIsEvaluated(t *testing.T) {
	for workers, expected := range map[int]string{64: "confirmed 23 3.15 3.15", 15: "missed 23 0.7 0.7"} {
		goal := newGoal(t, fmt.Sprint(steadyLoad, " queue=5 workers=", workers), 10*ms)
		goal.FixedWorkers = true
		result, notes := new(fakeSampler).findAdvice(t, goal)
		if actual := fmt.Sprint(result.Status, " ", result.NeededWorkers, result.MaxLoad, result.MaxSlowdown); actual != expected || result.Recommended.Workers != int64(workers) {
			t.Errorf("%d workers: got %q for %d, expected %q:\n%s", workers, actual, result.Recommended.Workers, expected, notes)
		}
	}
}

// writeSteadyLog returns the flags for 20 s of 100 requests a second, of 40 ms each, and extraLine.
func writeSteadyLog(t *testing.T, extraLine string) string {
	t.Helper()
	t.Cleanup(trace.InitCache())
	log := "at_ms,took_ms\n" + extraLine
	for at := 0; at < 20_000; at += 10 {
		log += fmt.Sprintf("%d,40\n", at)
	}
	path := filepath.Join(t.TempDir(), "log")
	writeFile(t, path, log)
	return "on-full=reject trace=" + path + " time-column=at_ms duration-column=took_ms"
}

func TestOneLongRequestCostsOneWorkerAndNoTime(t *testing.T) {
	without, _ := new(fakeSampler).findAdvice(t, newGoal(t, writeSteadyLog(t, ""), 10*ms))
	sampler := new(fakeSampler)
	result, notes := sampler.findAdvice(t, newGoal(t, writeSteadyLog(t, "5000,200000\n"), 10*ms))
	longest := slices.MaxFunc(sampler.samples, func(a, b schema.Sample) int { return int(a.Wall - b.Wall) })
	if extra := result.Recommended.Workers - without.Recommended.Workers; result.Status != advice.Confirmed || extra != 1 || longest.Wall > 5*time.Second {
		t.Errorf("got %d more workers (%s) and a sample of %v, expected 1, confirmed, and at most 5 s:\n%s", extra, result.Status, longest.Wall, notes)
	}
}

func TestLoadBeyondALogIsNeverConfirmed(t *testing.T) {
	flags := writeSteadyLog(t, "")
	for extraFlags, expected := range map[string]advice.Status{
		"load=1": advice.Confirmed, "load=1 backend-capacity=20": advice.Confirmed, "load=2": advice.Unconfirmed,
		"load=2 backend-capacity=20": advice.Unconfirmed, "load=2 backend-capacity=6": "",
	} {
		result, notes := new(fakeSampler).findAdvice(t, newGoal(t, flags+" "+extraFlags, 10*ms))
		isMarked := result.Loads != nil && result.Loads[len(result.Loads)-1].IsBeyondLog && result.Slowdowns[0].IsBeyondLog
		if result.Status != expected || isMarked != (expected != "") {
			t.Errorf("%s: got %q, with marked rows: %v; expected %q and marked rows:\n%s", extraFlags, result.Status, isMarked, expected, notes)
		}
	}
}
