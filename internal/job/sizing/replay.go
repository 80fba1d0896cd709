package sizing

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/exec/simulator"
	"github.com/poolbench/poolbench/internal/input/trace"
	"github.com/poolbench/poolbench/internal/schema"
)

// A logReplay is consecutive requests of a log, with the capacity and the fan-out that they are said to have had.
type logReplay struct {
	scenario schema.Scenario
	requests []trace.Request
}

// findUncontended reports for each request whether it was alone or found a free connection for each of its calls, in whatever order the backend serves.
func (l logReplay) findUncontended() []bool {
	type heldCalls struct {
		end   time.Duration
		count int64
	}
	var held []heldCalls // by the requests in progress, the first to end first
	var heldCount int64
	schedule, isUncontended := arrival.NewListedSchedule(l.requests), make([]bool, len(l.requests))
	for id, r := range l.requests {
		for ; len(held) > 0 && held[0].end <= r.Arrival; held = held[1:] {
			heldCount -= held[0].count
		}
		_, count := arrival.GetTaskRange(&l.scenario, schedule, uint64(id))
		calls := heldCalls{r.Arrival + r.Duration, int64(count)}
		index, _ := slices.BinarySearchFunc(held, calls, func(a, b heldCalls) int { return cmp.Compare(a.end, b.end) })
		held, heldCount = slices.Insert(held, index, calls), heldCount+calls.count
		isUncontended[id] = heldCount <= max(l.scenario.BackendCapacity, calls.count)
	}
	return isUncontended
}

// removeWaits returns the requests with the durations of their calls. A request that may have waited for a
// connection gets the duration that has the same rank among those of its class that cannot have. Its calls are no shorter
// than those of the class's fastest requests, so a class with constant durations has equal calls.
func (l logReplay) removeWaits() []trace.Request {
	const maxSampleCount, minSampleCount = 200_000, 20
	isUncontended, stride := l.findUncontended(), len(l.requests)/maxSampleCount+1
	samples := make([]struct{ uncontended, others []time.Duration }, l.scenario.Trace.ClassCount)
	for id := 0; id < len(l.requests); id += stride {
		if r := l.requests[id]; isUncontended[id] {
			samples[r.Class].uncontended = append(samples[r.Class].uncontended, r.Duration)
		} else {
			samples[r.Class].others = append(samples[r.Class].others, r.Duration)
		}
	}
	for _, sample := range samples {
		slices.Sort(sample.uncontended)
		slices.Sort(sample.others)
	}
	requests, schedule := slices.Clone(l.requests), arrival.NewListedSchedule(l.requests)
	for id, r := range requests {
		uncontended, others := samples[r.Class].uncontended, samples[r.Class].others
		if len(uncontended) < minSampleCount {
			continue
		}
		if !isUncontended[id] {
			rank, _ := slices.BinarySearch(others, r.Duration)
			requests[id].Duration = min(r.Duration, uncontended[rank*len(uncontended)/(len(others)+1)])
		}
		if _, callCount := arrival.GetTaskRange(&l.scenario, schedule, uint64(id)); callCount > 1 {
			callsPerConnection := math.Ceil(float64(callCount) / float64(l.scenario.BackendCapacity))
			minShare := float64(uncontended[len(uncontended)/100]+1) / float64(uncontended[len(uncontended)/2]+1) / callsPerConnection
			requests[id].CallReduction = uint8(100 * (1 - minShare))
		}
	}
	return requests
}

// limitCallReductions lowers each CallReduction of requests to at most limit, and returns them. A log has only the duration of a request's slowest call.
func limitCallReductions(requests []trace.Request, limit int64) []trace.Request {
	for id := range requests {
		requests[id].CallReduction = min(requests[id].CallReduction, uint8(limit))
	}
	return requests
}

// findContradiction simulates requests, which are l's without their waits, with no pool. It returns nil if the mean latency of each class is at most maxRatio times the log's, for a backend
// that serves in order or for one that serves at random, as database/sql does. Otherwise it describes the class that is furthest off.
func (l logReplay) findContradiction(ctx context.Context, requests []trace.Request, classes []schema.Class, maxRatio float64) (worst *advice.Contradiction) {
	const minClassRequests = 50
	resolution := time.Millisecond
	if l.scenario.Trace.Spread {
		resolution = time.Second
	}
	loggedSums := make([]float64, l.scenario.Trace.ClassCount)
	for _, r := range l.requests {
		loggedSums[r.Class] += float64(r.Duration)
	}
	stride := uint64(l.scenario.FanOut.GetStride())
	config := simulator.Config{Scenario: l.scenario, Arrivals: arrival.NewSubschedule(arrival.NewListedSchedule(requests), 0, 1), Steps: []bench.Step{{
		Slots: l.scenario.BackendCapacity, Duration: func(id uint64) time.Duration { return requests[id/stride].GetCallDuration(id % stride) },
	}}}
	config.Tasks = int64(len(requests))
	for _, config.ServesAtRandom = range []bool{false, true} {
		worstRatio := maxRatio
		worst = nil
		for index, class := range config.Run(ctx).Completion.Classes {
			logged := time.Duration(loggedSums[index] / float64(max(class.Requests, 1)))
			if ratio := float64(class.ResponseMean) / float64(logged+resolution); ratio > worstRatio && class.Requests >= minClassRequests {
				worstRatio, worst = ratio, &advice.Contradiction{LoggedMean: logged, ReplayedMean: class.ResponseMean}
				if classes != nil {
					worst.Class = classes[index].Name
				}
			}
		}
		if worst == nil {
			break
		}
	}
	return worst
}

// getBusiestPart returns the part of l that arrives fastest, if l is too long to simulate many times.
func (l logReplay) getBusiestPart() logReplay {
	count := min(len(l.requests), 200_000)
	getSpan := func(first int) time.Duration { return l.requests[first+count-1].Arrival - l.requests[first].Arrival }
	best := 0
	for first := range len(l.requests) - count + 1 {
		if getSpan(first) < getSpan(best) {
			best = first
		}
	}
	l.scenario.First, l.requests = int64(best), l.requests[best:][:count]
	return l
}

// checkAgainstLog replays a log with the goal's capacity and fan-out. If those fit it, the goal gets a trace without the waits for
// a connection that the log includes, which the model would otherwise count as work. If not, it finds the input that is wrong.
func (s *pacedSearch) checkAgainstLog(ctx context.Context) error {
	const maxRatio = 1.3
	if s.Trace.Max == 0 || s.BackendCapacity == 0 {
		return nil
	}
	memory, err := trace.MapCache(s.Trace.Hash)
	if err != nil {
		return err
	}
	defer func() { _ = memory.Unmap() }() // nothing has to be flushed
	whole := logReplay{schema.Scenario{Trace: s.Trace, FanOut: s.FanOut, BackendCapacity: s.BackendCapacity, Workers: math.MaxInt64, OnFull: schema.Block}, arrival.AsRequests(memory)}
	whole.scenario.Trace.ClassCount = max(s.Trace.ClassCount, 1)
	part := whole.getBusiestPart()
	partRequests := part.removeWaits()
	contradiction := part.findContradiction(ctx, partRequests, s.Classes, maxRatio)
	if s.result.Contradiction = contradiction; contradiction == nil {
		maxReduction := searchMinimum(0, 100, func(reduction int64) bool { // the most work that fits the log
			return part.findContradiction(ctx, limitCallReductions(slices.Clone(partRequests), reduction), nil, 1+advice.Tolerance) == nil
		})
		requests := limitCallReductions(whole.removeWaits(), maxReduction)
		s.evidence.HasUnequalCalls = slices.ContainsFunc(requests, func(r trace.Request) bool { return r.CallReduction > 0 })
		summary := trace.Summarize(requests, true)
		summary.Format, summary.Spread, summary.ClassCount = s.Trace.Format, s.Trace.Spread, s.Trace.ClassCount
		s.Trace = summary
		return trace.WriteCache(summary.Hash, requests)
	}
	contradiction.MinCapacity = searchMinimum(s.BackendCapacity+1, maxWorkers, func(capacity int64) bool {
		larger := part
		larger.scenario.BackendCapacity = capacity
		return larger.findContradiction(ctx, larger.removeWaits(), nil, maxRatio) == nil
	})
	contradiction.Input, part.scenario.FanOut = "backend-capacity", schema.FanOut{}
	if s.FanOut.Max > 1 && s.Trace.TaskCount == 0 && part.findContradiction(ctx, part.removeWaits(), nil, maxRatio) == nil {
		contradiction.Input = "fan-out"
	}
	return nil
}
