package plan

import (
	"cmp"
	"math"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/schema"
)

// The default durations of a sample.
const (
	defaultDuration = 50 * time.Millisecond
	// The durations of a user's tasks may have a long tail, which a short sample would miss.
	defaultUnknownDuration = 250 * time.Millisecond
	defaultPacedDuration   = 2 * time.Second
)

// applySampleSize sets the start mode of s, and either its task count or its duration.
// A task count that the user gives is run exactly, so it has no warm-up unless one is asked for.
func applySampleSize(s *schema.Scenario, work bench.Work) {
	if s.Start == "" && (s.Tasks == 0 || work.Tree != nil) && !s.ReplaysTrace() {
		s.Start = schema.Warm
	} else if s.Start == schema.Cold {
		s.Start = ""
	}
	duration, isWarm := s.Duration, s.Start == schema.Warm
	s.Duration = 0
	switch {
	case work.Tree != nil:
		s.Tasks, s.Submitters = work.Tree.Answer.Nodes, 1
	case s.ReplaysTrace():
		requests := int64(s.Trace.Requests)
		s.Tasks, s.OnFull = min(cmp.Or(s.Tasks, requests), requests), cmp.Or(s.OnFull, schema.Block)
	case s.IsPaced():
		s.Tasks = cmp.Or(s.Tasks, countArrivals(*s, cmp.Or(duration, defaultPacedDuration)))
		if isWarm {
			s.Warmup = countArrivals(*s, getPacedWarmup(*s))
			s.Tasks += s.Warmup
		}
	case s.Tasks > 0:
	case !isWarm:
		s.Tasks = getFixedTaskCount(*s, work)
	case work.Longest > work.CPU+work.Wait: // tasks differ, so every pool must get the same ones
		s.Tasks = max(getFixedTaskCount(*s, work), int64(duration.Seconds()/getSecondsPerTask(*s, work)))
	case work.Unknown:
		s.Duration = cmp.Or(duration, defaultUnknownDuration)
	default:
		s.Duration = cmp.Or(duration, defaultDuration)
	}
}

// getPacedWarmup returns the time for which arrivals are not measured. It is ten deadlines,
// so that the backlog of a pool that is overloaded by 10% has passed the deadline.
func getPacedWarmup(s schema.Scenario) time.Duration {
	const minWarmup, maxWarmup = 100 * time.Millisecond, 10 * time.Second
	return max(10*min(s.Deadline, maxWarmup/10), minWarmup)
}

// countArrivals returns the tasks that arrive within duration, in whole bursts.
func countArrivals(s schema.Scenario, duration time.Duration) int64 {
	burst := max(s.Burst, 1)
	return burst * int64(math.Ceil(duration.Seconds()*s.MeanRate()/float64(burst)))
}

// getFixedTaskCount returns a power of ten that takes at most a second. It does not
// depend on the machine's speed, so the scenario's name does not either.
func getFixedTaskCount(s schema.Scenario, work bench.Work) int64 {
	if work.Unknown {
		return 10_000
	}
	tasks := int64(1e6)
	for tasks > 10 && float64(tasks)*getSecondsPerTask(s, work) > 1 {
		tasks /= 10
	}
	return tasks
}

func getSecondsPerTask(s schema.Scenario, work bench.Work) float64 {
	return work.CPU.Seconds() + work.Wait.Seconds()/float64(s.Workers)
}
