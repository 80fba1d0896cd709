// Package arrival computes when each task arrives, and paces submitters to those times.
package arrival

import (
	"fmt"
	"math"
	"time"
	"unsafe"

	"github.com/edsrzf/mmap-go"
	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/arith"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/input/trace"
	"github.com/poolbench/poolbench/internal/schema"
)

// Traffic is a scenario's tasks: when each arrives, and what it does. Listed arrivals
// are mapped outside the Go heap, so they do not affect the garbage collector.
type Traffic struct {
	Work     bench.Work
	Schedule Schedule      // nil if the scenario is not paced
	MaxGap   time.Duration // between two arrivals

	memory mmap.MMap
}

// GetMappedBytes returns the resident memory that the Traffic of scenario takes.
func GetMappedBytes(scenario schema.Scenario) int64 {
	if scenario.ReplaysTrace() || scenario.Pattern == schema.Poisson {
		return scenario.Tasks * trace.RequestSize
	}
	return 0
}

// OpenTraffic returns the traffic of scenario, whose parsed workload is work. The caller must close it.
func OpenTraffic(scenario schema.Scenario, work bench.Work) (t Traffic, err error) {
	var logged []trace.Request
	switch {
	case scenario.ReplaysTrace():
		if t.memory, err = trace.MapCache(scenario.Trace.Hash); err != nil {
			return t, err
		}
		logged = AsRequests(t.memory)[scenario.First:][:scenario.Tasks]
		t.Schedule = NewSubschedule(listedSchedule(AsRequests(t.memory)), uint64(scenario.First), scenario.LoadFactor())
	case scenario.Pattern == schema.Poisson:
		size := (scenario.Tasks + 1) * trace.RequestSize // one more arrival ends the last interval
		if t.memory, err = mmap.MapRegion(nil, int(size), mmap.RDWR, mmap.ANON, 0); err != nil {
			return t, fmt.Errorf("mapping %d bytes for the arrivals: %w", size, err)
		}
		drawPoisson(scenario, AsRequests(t.memory))
		t.Schedule = listedSchedule(AsRequests(t.memory))
	case scenario.IsPaced():
		t.Schedule = NewEvenSchedule(scenario.MeanRate(), scenario.Burst)
		t.MaxGap = t.Schedule.Due(t.Schedule.After(0))
	}
	if t.memory != nil { // this also touches every page before the clock starts
		for id := range uint64(scenario.Tasks - 1) {
			t.MaxGap = max(t.MaxGap, t.Schedule.Due(id+1)-t.Schedule.Due(id))
		}
	}
	t.Work, err = catalog.ComposeTask(scenario, work, logged)
	return t, err
}

// Close unmaps the arrivals.
func (t Traffic) Close() {
	if t.memory != nil {
		_ = t.memory.Unmap() // nothing has to be flushed
	}
}

// drawPoisson derives each interval from the task's index, so every pool gets the same arrivals.
func drawPoisson(scenario schema.Scenario, requests []trace.Request) {
	const seedOffset = 1 << 63 // separates these draws from those of the tasks' durations
	burst := max(scenario.Burst, 1)
	meanGap := float64(burst) * float64(time.Second) / scenario.MeanRate()
	now := 0.0
	for i := range requests {
		id := scenario.First + int64(i)
		if i > 0 && (id%burst == 0 || i == len(requests)-1) {
			now -= meanGap * math.Log(arith.DrawUniform(seedOffset+uint64(id)))
		}
		requests[i].Arrival = time.Duration(now)
	}
}

// AsRequests returns the requests in a mapped file.
func AsRequests(memory []byte) []trace.Request {
	return unsafe.Slice((*trace.Request)(unsafe.Pointer(&memory[0])), int64(len(memory))/trace.RequestSize)
}
