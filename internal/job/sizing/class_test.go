package sizing_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/input/trace"
)

const reportClass = " class=path=/report,fan-out=8"

// writeTwoRouteLog returns the flags for the log of a service with 12 connections, under 260 requests a second.
// Nine in ten make one call of 4 ms, and the rest make eight of 25 ms at once, so it can answer 508 a second.
func writeTwoRouteLog(t *testing.T) string {
	return writeServiceLog(t, 260, 8, func(*rand.Rand) float64 { return 25 })
}

// writeServiceLog is writeTwoRouteLog with another rate, and other calls of /report. Durations are in milliseconds.
func writeServiceLog(t *testing.T, rate float64, reportCalls int, drawDuration func(*rand.Rand) float64) string {
	t.Helper()
	t.Cleanup(trace.InitCache())
	var log strings.Builder
	log.WriteString("at_ms,path,took_ms\n")
	random, freeTimes := rand.New(rand.NewPCG(1, 2)), make([]float64, 12)
	for now := 0.0; now < 30_000; now += random.ExpFloat64() * 1000 / rate {
		path, callTimes, end := "/item", []float64{4}, 0.0
		if random.IntN(10) == 0 {
			path, callTimes = "/report", nil
			for range reportCalls {
				callTimes = append(callTimes, drawDuration(random))
			}
		}
		for _, callTime := range callTimes {
			freeTimes[0] = max(now, freeTimes[0]) + callTime
			end = max(end, freeTimes[0])
			slices.Sort(freeTimes)
		}
		fmt.Fprintf(&log, "%.3f,%s,%.3f\n", now, path, end-now)
	}
	path := filepath.Join(t.TempDir(), "log")
	writeFile(t, path, log.String())
	return "trace=" + path + " time-column=at_ms duration-column=took_ms on-full=reject deadline=300ms"
}

func TestTrueInputsFitALogWithUnequalCalls(t *testing.T) {
	for callCount, drawDuration := range map[int]func(*rand.Rand) float64{
		8:  func(random *rand.Rand) float64 { return 20 * random.ExpFloat64() },
		14: func(*rand.Rand) float64 { return 160.0 / 14 }, // more calls than connections
	} {
		flags := fmt.Sprint(writeServiceLog(t, 300, callCount, drawDuration), " class=path=/report,fan-out=", callCount, " backend-capacity=12 workers=64 queue=8")
		goal := newGoal(t, flags, 0)
		goal.FixedWorkers = true
		result, notes := new(fakeSampler).findAdvice(t, goal)
		if result.Contradiction != nil {
			t.Fatalf("%d calls: got the contradiction %+v, expected none", callCount, result.Contradiction)
		}
		classes := result.Loads[len(result.Loads)-1].Classes
		if busy := classes[0].Goodput*0.160 + classes[1].Goodput*0.004; busy < 9 || busy > 12.5 {
			t.Errorf("%d calls: at 3x the classes %+v keep %.1f connections busy, expected 9 to 12:\n%s", callCount, classes, busy, notes)
		}
	}
}

func TestSearchEndsOnALogOfZeroDurations(t *testing.T) {
	t.Cleanup(trace.InitCache())
	path := filepath.Join(t.TempDir(), "log")
	writeFile(t, path, "at_ms,took_ms\n1,0\n51,0\n101,0\n")
	goal := newGoal(t, "trace="+path+" time-column=at_ms duration-column=took_ms", 0)
	goal.Budget = time.Nanosecond
	result := make(chan advice.Advice, 1)
	go func() {
		answer, _ := new(fakeSampler).findAdvice(t, goal)
		result <- answer
	}()
	select {
	case answer := <-result:
		if answer.Recommended == nil || answer.Recommended.Workers != 1 {
			t.Errorf("got %+v, expected 1 worker", answer.Recommended)
		}
	case <-time.After(time.Minute):
		t.Fatal("got no answer in a minute, expected 1 worker")
	}
}

func TestWaitsInTheLogAreNotCountedAsWork(t *testing.T) {
	goal := newGoal(t, writeTwoRouteLog(t)+reportClass+" backend-capacity=12 workers=64 queue=8", 0)
	goal.FixedWorkers = true
	result, notes := new(fakeSampler).findAdvice(t, goal)
	classes := result.Loads[len(result.Loads)-1].Classes
	if busy := classes[0].Goodput*8*0.025 + classes[1].Goodput*0.004; math.Abs(busy-12) > 1 || result.Contradiction != nil {
		t.Errorf("at 3x the classes %+v keep %.1f connections busy, expected 12:\n%s", classes, busy, notes)
	}
}

func TestInputThatContradictsTheLogIsNamed(t *testing.T) {
	flags := writeTwoRouteLog(t)
	for extraFlags, expected := range map[string]string{
		" backend-capacity=12 fan-out=1-8": "fan-out", " backend-capacity=2": "backend-capacity", " backend-capacity=12": "",
	} {
		result, notes := new(fakeSampler).findAdvice(t, newGoal(t, flags+extraFlags, 0))
		actual := ""
		if result.Contradiction != nil {
			actual = result.Contradiction.Input
		}
		if actual != expected || actual != "" && result.Status == advice.Confirmed {
			t.Errorf("%s: the contradiction is of %q with the status %q, expected %q:\n%s", extraFlags, actual, result.Status, expected, notes)
		}
	}
}

func TestCostlyClassIsLimited(t *testing.T) {
	result, notes := new(fakeSampler).findAdvice(t, newGoal(t, writeTwoRouteLog(t)+reportClass+" backend-capacity=12", 0))
	if result.Status != advice.Confirmed || result.Recommended.ClassLimit.Running == 0 {
		t.Fatalf("got %+v (%s), expected a confirmed limit:\n%s", result.Recommended, result.Status, notes)
	}
	if classes := result.Loads[len(result.Loads)-1].Classes; classes[1].Goodput < 0.95*classes[1].Offered || classes[0].Goodput < 30 {
		t.Errorf("at 3x the classes have %+v, expected all of the cheap one and at least 30/s of the other", classes)
	}
}

// The busiest few seconds of a log have more of a costly class than the whole log.
func TestClassesAreDescribedAtTheirLoggedRates(t *testing.T) {
	goal := newGoal(t, writeTwoRouteLog(t)+reportClass+" backend-capacity=12 workers=64 queue=64", 0)
	goal.FixedWorkers = true
	result, _ := new(fakeSampler).findAdvice(t, goal)
	if len(result.BusiestMinute) != 3 {
		t.Fatalf("got %d rows for the busiest minute, expected 3", len(result.BusiestMinute))
	}
	for index, class := range result.BusiestMinute[0].Classes {
		if expected := goal.Classes[index].Rate; math.Abs(class.Goodput/expected-1) > 0.03 {
			t.Errorf("%s has a goodput of %.1f/s at the logged load, expected %.1f/s", class.Name, class.Goodput, expected)
		}
	}
}

// Bursts of 40 calls of 10 ms on 10 connections: the last of each waits 30 ms, whatever the workers.
func TestGoalThatIsMetWithoutAMarginIsNotCalledImpossible(t *testing.T) {
	for maxWait, expected := range map[time.Duration]bool{32 * time.Millisecond: true, 28 * time.Millisecond: false} {
		goal := newGoal(t, "workload=backend:10x10ms rate=200 burst=40", maxWait)
		if result, notes := new(fakeSampler).findAdvice(t, goal); (result.Recommended != nil) != expected {
			t.Errorf("a p99 wait of %v: got %+v, expected a recommendation to be %t:\n%s", maxWait, result.Recommended, expected, notes)
		}
	}
}

func TestGoalMustHoldForARareClass(t *testing.T) {
	t.Cleanup(trace.InitCache())
	log := "at_ms,path,took_ms\n"
	for at := range 4000 {
		log += fmt.Sprintf("%d,%s\n", 5*at, map[bool]string{true: "/export,500", false: "/item,4"}[at%200 == 0])
	}
	path := filepath.Join(t.TempDir(), "log")
	writeFile(t, path, log)
	flags := "trace=" + path + " time-column=at_ms duration-column=took_ms deadline="
	if result, notes := new(fakeSampler).findAdvice(t, newGoal(t, flags+"100ms", 0)); result.Recommended != nil || !strings.Contains(notes, "p99 of path=/export") {
		t.Errorf("got %+v, expected /export to miss the deadline:\n%s", result.Recommended, notes)
	}
	if result, notes := new(fakeSampler).findAdvice(t, newGoal(t, flags+"1s", 0)); result.Status != advice.Unconfirmed {
		t.Errorf("got the status %q, expected unconfirmed, since a sample has few requests of /export:\n%s", result.Status, notes)
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
