package arrival

import (
	"time"

	"github.com/poolbench/poolbench/internal/arith"
	"github.com/poolbench/poolbench/internal/input/trace"
	"github.com/poolbench/poolbench/internal/schema"
)

// A Schedule fixes beforehand when each task is due. Tasks are numbered from 0,
// in the order of their arrival, and every number has a time.
type Schedule interface {
	// Due is the time from the start until task id arrives.
	Due(id uint64) time.Duration
	// After returns the first task that is due later than task id.
	After(id uint64) uint64
	// GetRequest returns task id as a trace has it, or else the zero Request.
	GetRequest(id uint64) trace.Request
}

// NewEvenSchedule returns bursts at equal intervals.
func NewEvenSchedule(rate float64, burst int64) Schedule {
	return evenSchedule{rate, uint64(max(burst, 1))}
}

type evenSchedule struct {
	rate  float64
	burst uint64
}

func (e evenSchedule) Due(id uint64) time.Duration {
	return time.Duration(float64(id-id%e.burst) * float64(time.Second) / e.rate)
}

func (e evenSchedule) After(id uint64) uint64 { return id - id%e.burst + e.burst }

func (evenSchedule) GetRequest(uint64) trace.Request { return trace.Request{} }

// NewListedSchedule returns the arrivals of requests.
func NewListedSchedule(requests []trace.Request) Schedule { return listedSchedule(requests) }

// listedSchedule is arrivals that are written out. More follow them at the mean gap.
type listedSchedule []trace.Request

func (l listedSchedule) Due(id uint64) time.Duration {
	last := uint64(len(l) - 1)
	if id <= last {
		return l[id].Arrival
	}
	gap := max(l[last].Arrival/time.Duration(max(last, 1)), 1)
	return l[last].Arrival + time.Duration(id-last)*gap
}

func (l listedSchedule) After(id uint64) uint64 {
	next := id + 1
	for next < uint64(len(l)) && l[next].Arrival == l[id].Arrival {
		next++
	}
	return next
}

func (l listedSchedule) GetRequest(id uint64) trace.Request { return l[min(id, uint64(len(l)-1))] }

// NewSubschedule returns the schedule that begins with task first of whole, and runs load times as fast.
func NewSubschedule(whole Schedule, first uint64, load float64) Schedule {
	return subschedule{whole, first, whole.Due(first), 1 / load}
}

type subschedule struct {
	whole     Schedule
	first     uint64
	start     time.Duration
	timeScale float64
}

func (p subschedule) Due(id uint64) time.Duration {
	return time.Duration(float64(p.whole.Due(p.first+id)-p.start) * p.timeScale)
}

func (p subschedule) After(id uint64) uint64 { return p.whole.After(p.first+id) - p.first }

func (p subschedule) GetRequest(id uint64) trace.Request { return p.whole.GetRequest(p.first + id) }

// IsLimited reports whether scenario's ClassLimit applies to arrival id.
func IsLimited(scenario *schema.Scenario, schedule Schedule, id uint64) bool {
	return scenario.ClassLimit.Running > 0 && scenario.ClassLimit.Class == int(schedule.GetRequest(id).Class)
}

// GetTaskRange returns the IDs of the tasks of arrival id. Their number is in the trace, or depends
// only on the arrival's index, so every pool gets the same requests.
func GetTaskRange(scenario *schema.Scenario, schedule Schedule, id uint64) (first, count uint64) {
	const seedOffset = 1 << 62 // separates these draws from those of the arrivals and the durations
	switch first = id * uint64(scenario.FanOut.GetStride()); {
	case scenario.FanOut.Max == 0:
		return first, 1
	case scenario.Trace.TaskCount > 0:
		return first, uint64(schedule.GetRequest(id).FanOut)
	}
	return first, uint64(scenario.FanOut.Choose(arith.HashID(seedOffset + uint64(scenario.First) + id)))
}
