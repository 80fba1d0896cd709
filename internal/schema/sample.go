package schema

import (
	"time"
)

// A Sample is the result of running one case in one process: a line of samples.jsonl.
type Sample struct {
	Format int `json:"format"`
	Entry
	Round int `json:"round"`
	// The round-trip time of a cache line between two cores, just before and just
	// after the process ran. It is 0 if it could not be measured.
	RoundTrip      time.Duration `json:"round_trip_ns,omitempty"`
	RoundTripAfter time.Duration `json:"round_trip_after_ns,omitempty"`
	Elapsed        time.Duration `json:"took_ns,omitempty"` // of the budget, including process start-up
	Outcome
}

// RoundTrips returns the readings that identify the machine's state during s.
func (s Sample) RoundTrips() (before, after time.Duration) { return s.RoundTrip, s.RoundTripAfter }

// Status is how a sample ended.
type Status string

// Only an OK sample has metrics.
const (
	OK          Status = "ok"
	MemoryLimit Status = "memory-limit"
	Timeout     Status = "timeout"
	Deadlock    Status = "deadlock"
	Crashed     Status = "crashed"
	Wrong       Status = "wrong"
	Unsupported Status = "unsupported"
	OverLimit   Status = "over-limit"  // it ran more tasks at once than it has workers
	TaskFailed  Status = "task-failed" // the workload's own task returned an error
)

// Statuses lists every Status.
var Statuses = []Status{OK, MemoryLimit, Timeout, Deadlock, Crashed, Wrong, Unsupported, OverLimit, TaskFailed}

// An Outcome is what a sample's process did.
type Outcome struct {
	Status Status `json:"status"`
	Detail string `json:"detail,omitempty"` // why Status is not OK
	Done   int64  `json:"done"`             // tasks completed
	Usage
	Latency     *Latency        `json:"latency,omitempty"` // if the scenario is paced
	*Completion                 // if the scenario tracks completion
	Timeline    []TimelinePoint `json:"timeline"`
}

// CPU returns the user and system time, excluding the pacer's busy-waiting.
func (o Outcome) CPU() time.Duration {
	if o.Latency != nil {
		return max(o.User+o.System-o.Latency.PacerCPU, 0)
	}
	return o.User + o.System
}

// Failed reports whether the status is not OK.
func (o Outcome) Failed() bool { return o.Status != OK }

// HitLimit reports whether the memory limit or the timeout ended the sample.
func (o Outcome) HitLimit() bool { return o.Status == MemoryLimit || o.Status == Timeout }

// IsFault reports whether the status makes a run exit with 1.
func (o Outcome) IsFault() bool {
	return o.Status == Wrong || o.Status == Crashed || o.Status == TaskFailed
}

// Failure returns the status and its detail, or "" if the status is OK.
func (o Outcome) Failure() string {
	if o.Status == OK {
		return ""
	}
	return string(o.Status) + ": " + o.Detail
}

// Usage is the resources that a sample used between the start and stop of its clock.
type Usage struct {
	Wall                time.Duration `json:"wall_ns"`
	User                time.Duration `json:"user_cpu_ns"`
	System              time.Duration `json:"system_cpu_ns"`
	StartMemory         int64         `json:"start_memory_bytes,omitempty"` // held by the runtime when the clock started
	PeakMemory          int64         `json:"peak_memory_bytes"`            // above StartMemory
	StartRSS            int64         `json:"start_rss_bytes,omitempty"`
	PeakRSS             int64         `json:"peak_rss_bytes"`
	ProgramRSS          int64         `json:"program_rss_bytes,omitempty"` // the executable's part of PeakRSS
	PeakHeap            int64         `json:"peak_heap_bytes"`
	PeakStack           int64         `json:"peak_stack_bytes"`
	PeakGoroutines      int64         `json:"peak_goroutines"`
	StartGoroutines     int64         `json:"start_goroutines,omitempty"` // created before the clock started
	GoroutinesStarted   int64         `json:"goroutines_started"`         // created after it
	Allocs              int64         `json:"allocs"`
	AllocBytes          int64         `json:"alloc_bytes"`
	Collections         int64         `json:"collections"`
	VoluntarySwitches   int64         `json:"voluntary_switches"`
	InvoluntarySwitches int64         `json:"involuntary_switches"`
}

// HasStartMemory reports whether StartMemory was recorded. Some stored samples lack it.
func (u Usage) HasStartMemory() bool { return u.StartMemory > 0 }

// Memory returns PeakMemory or, without StartMemory, the peak of heap and stacks,
// which includes about 1 MiB that the process held at the start.
func (u Usage) Memory() int64 {
	if !u.HasStartMemory() {
		return u.PeakHeap + u.PeakStack
	}
	return u.PeakMemory
}

// Latency is the time from each task's scheduled arrival to its start. Arrival
// times are fixed in advance, so a blocked Submit counts against every task that it delays.
type Latency struct {
	P50  time.Duration `json:"p50_ns"`
	P99  time.Duration `json:"p99_ns"`
	P999 time.Duration `json:"p999_ns"`
	Max  time.Duration `json:"max_ns"`
	Rate float64       `json:"rate"` // tasks started per second, while the measured tasks arrived
	// FellBehind is set if Rate was below the arrival rate, so that latency would
	// grow with a longer sample.
	FellBehind bool          `json:"behind"`
	PacerCPU   time.Duration `json:"pacer_cpu_ns"` // spent busy-waiting for arrival times
}

// Completion counts the tasks that completed on time or were rejected.
type Completion struct {
	Rejected    int64         `json:"rejected"`
	OnTime      int64         `json:"on_time"`         // with no deadline, all that ran
	Goodput     float64       `json:"goodput"`         // on-time tasks per second
	Offered     float64       `json:"offered"`         // arrivals per second
	ResponseP99 time.Duration `json:"response_p99_ns"` // from arrival to completion
	BusyWorkers float64       `json:"busy_workers"`    // on average, while the measured tasks arrived
	// BacklogGrowth is in seconds of delay per second. It compares the minimum response
	// time of the last quarter of the tasks with that of the first quarter: slow tasks
	// do not change those minimums, and a backlog that never drains does.
	BacklogGrowth float64           `json:"backlog_growth"`
	Durations     []DurationBin     `json:"durations,omitempty"` // if Entry.RecordDurations is set
	Classes       []ClassCompletion `json:"classes,omitempty"`   // by index, if the trace has a ClassCount
}

// A DurationBin is a histogram bucket of tasks whose durations are within 20% of each other.
type DurationBin struct {
	Mean  time.Duration `json:"mean_ns"`
	Count int64         `json:"count"`
}

// A TimelinePoint is the state of a sample's process at a time since its start.
type TimelinePoint struct {
	At   time.Duration `json:"at_ns"`
	CPU  time.Duration `json:"cpu_ns"`
	RSS  int64         `json:"rss_bytes"`
	Done int64         `json:"done"`
}

// A Finding is the result of one behaviour probe on one pool: an element of
// check.json. A pooltest.Finding converts to it.
type Finding struct {
	Pool     string `json:"pool"`
	Probe    string `json:"probe"`
	Outcome  string `json:"outcome"`
	Hazard   bool   `json:"hazard"`
	Evidence string `json:"evidence"`
	Bytes    *int64 `json:"bytes,omitempty"`
}
