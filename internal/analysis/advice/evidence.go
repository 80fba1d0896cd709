package advice

import (
	"fmt"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// Evidence is what a search found on its way to the advice. A field that does not apply is zero.
type Evidence struct {
	Goal            Goal          // with what the search chose for it
	ExhaustedBudget time.Duration // at which sampling stopped
	Bottleneck      *Bottleneck
	HasDefaultGoal  bool     // the user gave no limit on the wait, and no deadline
	IsOnlyPoolTried bool     // samples took too long to compare pools
	Failed          []Choice // that were ruled out

	// With a rate or a trace:
	CannotReject     bool          // the user did not ask to block, but no pool can reject tasks
	IsCPUBound       bool          // tasks delay the goroutines outside the pool
	IsBeyondLog      bool          // the goal's load is more than the log shows
	HasUnequalCalls  bool          // the log fits only if a request's slowest call is longer than its others
	IsQueueChosen    bool          // for the user's own worker count
	Cutoff           time.Duration // if some requests outlast a sample
	Profile          *Profile      // of a custom task
	Undersized       []Choice      // that met the goal in the simulation, and missed it on real samples
	Bounds           []Bound       // from the samples at the goal's load
	UnsampledClasses []string      // that have too few requests in those samples
	Disagreements    []Disagreement
	GoodDay          *GoodDay
	BadDays          []BadDay // with more load, and with slower tasks
	BadDayWorkers    float64  // that would reject nothing, if the backend's capacity is unknown and they are more
	Harm             *Harm

	// With neither:
	TaskSeconds, CPUSeconds float64 // of one task, if they were measured
	SaturatingWorkers       float64
	SaturatedResource       string      // empty for the processors
	WorkerLimit             int64       // of the search, if SaturatingWorkers exceeds it
	Alternative, PlainLoop  *Comparison // the latter only if it is as fast
}

// A Bottleneck is the reason why no pool can meet the goal. At most one of the fields after Name is set.
type Bottleneck struct {
	Name        string
	Capacity    float64        // in arrivals a second
	BusyWorkers float64        // more than the search allows
	SlowClass   *schema.Class  // whose own P99 exceeds the deadline; it has no name without classes
	Simulated   *schema.Sample // with as many workers as are of use
	LastAttempt *Choice
	Failure     string // of the task without a pool
}

// The names of bottlenecks, apart from the resources that a workload names.
const (
	Processors     = "the processors"
	TaskItself     = "the task itself"
	WorkerCount    = "the number of workers"
	SharedResource = "the resource that its tasks share"
	StartTime      = "the time that this machine takes to start a task"
	Memory         = "memory"
	PoolItself     = "the pool"
)

func (b *Bottleneck) Error() string { return "the bottleneck is " + b.Name }

// A Profile is the measured durations of a custom task.
type Profile struct {
	TaskCount int64
	Mean, Max time.Duration
}

// A Limit is the goal's upper bound on one metric of a real or simulated sample.
type Limit struct {
	schema.Metric
	Class   string // empty for all requests
	Maximum float64
}

// BacklogGrowth lets a Limit apply to Sample.BacklogGrowth.
var BacklogGrowth = schema.Metric{Title: "backlog growth", Value: func(s schema.Sample) float64 { return s.BacklogGrowth }}

// Format formats a value of the limit's metric.
func (l Limit) Format(value float64) string {
	if l.Title == BacklogGrowth.Title {
		return units.FormatSeconds(value) + " a second"
	}
	return units.FormatMetric(l.Metric, value)
}

// FormatViolation returns the Choice.MissReason for a value that exceeds l.
func (l Limit) FormatViolation(value float64) string {
	text := fmt.Sprintf("%s is %s, over %s", l.Title, l.Format(value), l.Format(l.Maximum))
	if l.Class != "" {
		text += ", for " + l.Class
	}
	return text
}

// A Bound is the upper end of the confidence interval of a limited metric.
type Bound struct {
	Limit
	High float64
}

// A Disagreement is a simulated row whose measurement differs, or failed.
type Disagreement struct {
	ranking.LoadPoint
	Failure string
}

// Tolerance is the relative difference at which a simulation and a measurement disagree.
const Tolerance = 0.1

// A GoodDay is the smaller size that would do if there were no bad days.
type GoodDay struct {
	Workers, Queue int64
	GoodputShare   float64 // of the achievable goodput, on the worse day
}

// A BadDay is the recommendation's goodput, and the best that any queue gives.
type BadDay struct{ Goodput, Achievable float64 }

// Harm is the share of the other classes' requests that is on time on bad days, without and with a ClassLimit.
type Harm struct{ Without, With float64 }

// A Comparison is the recommended pool's time divided by another's.
type Comparison struct {
	Other      Choice
	Ratio      stats.Interval
	RoundCount int
}
