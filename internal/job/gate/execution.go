package gate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/perf/benchunit"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/input/benchlog"
	"github.com/poolbench/poolbench/internal/job/gate/testhook"
)

// An execution is what one process of a test binary did.
type execution struct {
	commandResult
	names        []string // of the benchmarks that have an outcome, in order
	outcomes     map[string]*outcome
	finalEvents  []testhook.HookEvent // of every benchmark that ended, with or without sub-benchmarks
	isCutOff     bool                 // it was killed to keep to the budget
	interrupted  string               // the benchmark during which the process ended, or ""
	missedPeer   bool                 // see testhook.HookEvent
	skippedCount int                  // of the benchmarks that --skip matches
}

// An outcome is a benchmark's runs, or the reason that it has none.
// A benchmark that only calls sub-benchmarks has no outcome.
type outcome struct {
	testhook.HookEvent
	compare.Availability
	units  benchlog.Units
	output []byte // if it failed
}

func (e *execution) add(name string, o *outcome) {
	if e.outcomes[name] == nil {
		e.names = append(e.names, name)
	}
	e.outcomes[name] = o
}

// getOutcome accepts a nil execution, for a side that lacks the package.
func (e *execution) getOutcome(name string) *outcome {
	if e == nil || e.outcomes[name] == nil {
		return &outcome{Availability: compare.Availability{IsAbsent: true}}
	}
	return e.outcomes[name]
}

func readExecution(result commandResult, eventFile string, isCutOff bool) (e *execution, err error) {
	e = &execution{commandResult: result, isCutOff: isCutOff, outcomes: map[string]*outcome{}}
	log, err := benchlog.Read(bytes.NewReader(result.output))
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(eventFile)
	if err != nil {
		return nil, err
	}
	var running []string // a benchmark and its parents
	hasFailedChild := map[string]bool{}
	for line := range bytes.Lines(text) {
		var event testhook.HookEvent
		if json.Unmarshal(line, &event) != nil {
			break // the process was killed while it wrote this line
		}
		running = slices.DeleteFunc(running, func(name string) bool { return name == event.Name })
		e.missedPeer = e.missedPeer || event.MissedPeer
		if event.IsFinal && !event.MatchesSkip {
			e.finalEvents = append(e.finalEvents, event)
		}
		o := &outcome{HookEvent: event, units: log.Units}
		firstLine, _, _ := strings.Cut(strings.TrimSpace(event.Output), "\n")
		switch {
		case event.MatchesSkip:
			e.skippedCount++
		case !event.IsFinal:
			running = append(running, event.Name)
		case event.Failed && !hasFailedChild[event.Name]:
			o.Failure, o.IsFault, o.output = strings.TrimSuffix("failed: "+firstLine, ": "), true, []byte(event.Output)
			e.add(event.Name, o)
			for _, parent := range running {
				hasFailedChild[parent] = true
			}
		case event.Skipped && !event.Failed:
			o.SkipReason = "no result: " + cmp.Or(firstLine, "it skipped itself")
			e.add(event.Name, o)
		case event.Runs != nil:
			e.add(event.Name, o)
		}
	}
	if len(running) > 0 {
		e.interrupted = running[len(running)-1]
		if !isCutOff {
			e.add(e.interrupted, e.newProcessFailure())
		}
	}
	return e, nil
}

// findEnclosingFailure returns the failure of a parent of the named benchmark or, unless
// ignoresExit is set, that of TestMain after the benchmarks. It returns nil if there is none.
func (e *execution) findEnclosingFailure(name string, ignoresExit bool) *outcome {
	hasFailure := false
	for _, other := range e.names {
		if o := e.outcomes[other]; o.Failure != "" && strings.HasPrefix(name, other+"/") && e.outcomes[name] != nil && slices.Index(e.names, name) < slices.Index(e.names, other) {
			return o
		}
		hasFailure = hasFailure || e.outcomes[other].Failure != ""
	}
	if e.failure != "" && !hasFailure && !ignoresExit && !e.isCutOff {
		return e.newProcessFailure()
	}
	return nil
}

// newProcessFailure returns the outcome of the benchmark to which the end of the process is attributed.
func (e *execution) newProcessFailure() *outcome {
	o := &outcome{output: e.output}
	if o.Failure = e.failure; e.timedOut {
		return o
	}
	reason := cmp.Or(e.failure, "the process exited")
	for _, prefix := range []string{"panic: ", "fatal error: "} { // the stack follows, after any other output
		if i := bytes.Index(e.output, []byte(prefix)); i >= 0 {
			o.output = e.output[i:]
			reason, _, _ = strings.Cut(string(o.output), "\n")
		}
	}
	o.Failure, o.IsFault = "failed: "+reason, true
	return o
}

// getSample returns the last run or, as go test does for b.Loop, the total of all. On a
// shared core the time is the CPU time, since the peer has the core for the rest.
func (o *outcome) getSample(isShared bool) sample {
	s := sample{Availability: o.Availability, units: o.units, output: o.output}
	if o.Runs == nil {
		return s
	}
	s.run = o.Runs[len(o.Runs)-1]
	if o.UsesLoop {
		for _, run := range o.Runs[:len(o.Runs)-1] {
			s.run.Iterations, s.run.Time, s.run.ProcessCPU = s.run.Iterations+run.Iterations, s.run.Time+run.Time, s.run.ProcessCPU+run.ProcessCPU
			s.run.Allocs, s.run.Bytes = s.run.Allocs+run.Allocs, s.run.Bytes+run.Bytes
		}
	}
	duration, iterations := s.run.Time, float64(s.run.Iterations)
	if isShared {
		duration = s.run.ProcessCPU
	}
	duration = max(duration, time.Nanosecond)
	values := map[string]float64{
		"ns/op":     float64(duration) / iterations,
		"B/op":      math.Floor(float64(s.run.Bytes) / iterations),
		"allocs/op": math.Round(float64(s.run.Allocs)/iterations/compare.AllocsResolution) / (1 / compare.AllocsResolution),
	}
	if o.BytesPerOp > 0 {
		values["MB/s"] = float64(o.BytesPerOp) * iterations / 1e6 / duration.Seconds()
	}
	maps.Copy(values, o.Metrics)
	if values["ns/op"] == 0 { // which is how a benchmark suppresses it
		delete(values, "ns/op")
	}
	for _, unit := range slices.Concat([]string{"ns/op", "MB/s", "B/op", "allocs/op"}, slices.Sorted(maps.Keys(o.Metrics))) {
		if value, found := values[unit]; found {
			delete(values, unit)
			value, unit = benchunit.Tidy(value, unit)
			s.Values = append(s.Values, benchlog.Value{Value: value, Unit: unit})
		}
	}
	return s
}
