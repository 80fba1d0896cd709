package arrival

import (
	"time"

	"github.com/poolbench/poolbench/internal/exec/arith"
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

// GetTaskRange returns the IDs of the tasks of arrival id. Their number depends only on
// the arrival's index, so every pool gets the same requests.
func GetTaskRange(scenario schema.Scenario, id uint64) (first, count uint64) {
	const seedOffset = 1 << 62 // separates these draws from those of the arrivals and the durations
	fanOut := scenario.FanOut
	if fanOut.Max == 0 {
		return id, 1
	}
	return id * uint64(fanOut.Max), uint64(fanOut.Min) + arith.HashID(seedOffset+uint64(scenario.First)+id)>>32%uint64(fanOut.Max-fanOut.Min+1)
}
