// Package schema defines the data that every stage shares and that a run stores:
// scenarios, samples, metrics and headers. It imports nothing of this module.
package schema

import (
	"cmp"
	"time"
)

// A Scenario is everything about a sample except its pool. A zero field is not set.
// Package option has the flag, the parser and the display text of each field.
type Scenario struct {
	Workload   string `json:"workload"`
	Tasks      int64  `json:"tasks"`
	Workers    int64  `json:"workers"`
	Submitters int64  `json:"submitters"`
	Queue      int64  `json:"queue,omitempty"` // as in impls.Config
	Procs      int64  `json:"procs"`

	Feed  Feed      `json:"feed,omitempty"`  // empty for one Submit for each task
	Start StartMode `json:"start,omitempty"` // empty for a cold start
	// Duration, if set, is about how long each sample lasts. Tasks is then 0 in
	// a plan, and in a sample it is the number that the pool was given.
	Duration time.Duration `json:"duration_ns,omitempty"`

	// With neither Rate nor Trace, submitters submit tasks as fast as they can.
	Rate    int64          `json:"rate,omitempty"`     // tasks per second
	Burst   int64          `json:"burst,omitempty"`    // tasks that arrive together; 0 means 1
	Pattern ArrivalPattern `json:"arrivals,omitempty"` // empty for equal intervals
	Trace   TraceSummary   `json:"trace,omitzero"`     // replaces Rate, Burst and Pattern
	Load    float64        `json:"load,omitempty"`     // multiplies the arrival rate; 0 means 1
	// First is the index of the scenario's first task, in the trace or in the
	// sequence of random draws.
	First int64 `json:"first,omitempty"`

	Slowdown float64       `json:"slowdown,omitempty"`    // multiplies how long each task takes; 0 means 1
	MaxWait  time.Duration `json:"max_wait_ns,omitempty"` // as in impls.Config

	BackendCapacity int64      `json:"backend_capacity,omitempty"` // the tasks whose wait can make progress at once
	FanOut          FanOut     `json:"fan_out,omitzero"`
	ClassLimit      ClassLimit `json:"class_limit,omitzero"`
	// Cutoff, if set, ends a trace's longer requests with the last arrival, or after this long if that is later.
	Cutoff time.Duration `json:"cutoff_ns,omitempty"`

	OnFull   OverflowPolicy `json:"on_full,omitempty"`
	Deadline time.Duration  `json:"deadline_ns,omitempty"` // from a task's arrival to its completion
	Warmup   int64          `json:"warmup,omitempty"`      // initial tasks that are excluded from Latency and Completion
}

// A FanOut is the range of the number of tasks in each arrival. Unless it is zero, an arrival is a request,
// which starts when its last task does and succeeds only if all do. Tasks and every metric then count requests.
type FanOut struct {
	Min int64 `json:"min"`
	Max int64 `json:"max"`
}

// GetStride returns the number of task IDs that each arrival has.
func (f FanOut) GetStride() int64 { return max(f.Max, 1) }

// Choose returns the count in the range that hash selects, or 1 if f is not set.
func (f FanOut) Choose(hash uint64) int64 { return max(f.Min+int64(hash>>32)%(f.Max-f.Min+1), 1) }

// GetMeanFanOut returns the mean number of tasks in an arrival.
func (s Scenario) GetMeanFanOut() float64 {
	if s.Trace.TaskCount > 0 {
		return float64(s.Trace.TaskCount) / float64(s.Trace.Requests)
	}
	return max(float64(s.FanOut.Min+s.FanOut.Max)/2, 1)
}

// A Feed is how tasks are given to a pool.
type Feed string

// The feeds other than one Submit for each task.
const (
	LoopFeed   Feed = "loop"   // the whole range of indexes at once
	StreamFeed Feed = "stream" // a sequence of values, whose length the pool does not know
)

// A StartMode is the state of a sample's process when the clock starts.
type StartMode string

// The start modes. Cold is stored as "".
const (
	Warm StartMode = "warm" // the pool has already run the same workload in that process
	Cold StartMode = "cold"
)

// AsPlanned returns s as it is in the plan, so that all samples of one scenario are equal.
func (s Scenario) AsPlanned() Scenario {
	if s.Duration > 0 {
		s.Tasks = 0
	}
	return s
}

// An ArrivalPattern is the distribution of the intervals between arrivals.
type ArrivalPattern string

// Poisson arrivals are independent of each other.
const Poisson ArrivalPattern = "poisson"

// An OverflowPolicy is what happens to a task that arrives when the pool is full.
// With either policy each arrival has its own goroutine. With none, a blocked
// submitter delays its later tasks.
type OverflowPolicy string

// The overflow policies.
const (
	Block  OverflowPolicy = "block"
	Reject OverflowPolicy = "reject"
)

// IsPaced reports whether tasks have arrival times, so that latency can be measured.
func (s Scenario) IsPaced() bool { return s.Rate > 0 || s.ReplaysTrace() }

// ReplaysTrace reports whether the tasks are the requests of a trace.
func (s Scenario) ReplaysTrace() bool { return s.Trace.Requests > 0 }

// TracksCompletion reports whether each task's end is timed, so that samples have a Completion.
func (s Scenario) TracksCompletion() bool {
	return s.OnFull != "" || s.Deadline > 0 || s.MaxWait > 0 || s.FanOut.Max > 0
}

// MayReject reports whether a pool is allowed to refuse a task.
func (s Scenario) MayReject() bool { return s.OnFull == Reject || s.MaxWait > 0 }

// RejectsRequests reports whether a full pool rejects whole requests, each of several tasks.
func (s Scenario) RejectsRequests() bool { return s.OnFull == Reject && s.FanOut.Max > 0 }

// LoadFactor returns Load, or 1 if it is not set.
func (s Scenario) LoadFactor() float64 { return cmp.Or(s.Load, 1) }

// ApplyCutoff returns a logged duration, before any slowdown, of a request that comes untilLastArrival before the last.
func (s Scenario) ApplyCutoff(logged, untilLastArrival time.Duration) time.Duration {
	if s.Cutoff == 0 {
		return logged
	}
	return min(logged, max(s.Cutoff, time.Duration(float64(untilLastArrival)/cmp.Or(s.Slowdown, 1))))
}

// MeanRate returns the arrivals per second, or 0 if s is not paced.
func (s Scenario) MeanRate() float64 { return cmp.Or(float64(s.Rate), s.Trace.Rate) * s.LoadFactor() }

// ArrivalSeconds estimates the time in which all tasks arrive. For a trace it is
// an upper bound: the length of the whole trace.
func (s Scenario) ArrivalSeconds() float64 {
	switch {
	case s.ReplaysTrace():
		return s.Trace.Seconds / s.LoadFactor()
	case s.IsPaced():
		return float64(s.Tasks) / s.MeanRate()
	}
	return 0
}

// TraceName returns a prefix of the trace's hash, or "" if there is no trace.
func (s Scenario) TraceName() string { return s.Trace.Hash[:min(len(s.Trace.Hash), 12)] }

// MaxTraceRequests is the most arrivals that are held in memory, from a trace or from Poisson draws.
const MaxTraceRequests = 20_000_000

// A TraceSummary identifies a request log in stored results. It holds no text from the log.
type TraceSummary struct {
	Hash     string  `json:"hash"` // SHA-256 of the parsed requests, so independent of the file's encoding
	Format   string  `json:"format"`
	Requests int     `json:"requests"`
	Seconds  float64 `json:"seconds"` // from the first arrival to the last

	Rate     float64 `json:"rate"`      // arrivals per second; 0 if all arrived at once
	PeakRate int     `json:"peak_rate"` // the most arrivals within any one second

	Mean time.Duration `json:"mean_ns"`
	P50  time.Duration `json:"p50_ns"`
	P99  time.Duration `json:"p99_ns"`
	Max  time.Duration `json:"max_ns"`

	Spread bool `json:"spread"` // the timestamps had a resolution of one second

	ClassCount int `json:"class_count,omitempty"` // the classes for which samples have figures
	// If each request has its own fan-out, these are their range and their sum.
	FanOut    FanOut `json:"fan_out,omitzero"`
	TaskCount int64  `json:"task_count,omitempty"`
}

// A Case is one pool in one scenario.
type Case struct {
	Pool string `json:"pool"`
	Scenario
}

// An Entry is a case in a plan, with the limits for its samples.
type Entry struct {
	Case
	IsTree          bool          `json:"tree,omitempty"`           // the workload is fork-join
	AllowBatching   bool          `json:"allow_batching,omitempty"` // a pool may delay tasks until they fill a batch
	RecordDurations bool          `json:"survey,omitempty"`         // samples include Completion.Durations
	Order           int           `json:"order"`                    // the index in the plan, before sharding
	Timeout         time.Duration `json:"timeout_ns"`
	MaxMemory       int64         `json:"max_memory_bytes,omitempty"` // 0 is half of the available memory
}
