// Package advice has the result of a search for a pool's size, and the evidence for it.
package advice

import (
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
)

// A Goal is the traffic, and the limits that a pool must meet under it.
type Goal struct {
	// Entry has the traffic, procs and memory limit, and any deadline. Its queue
	// and overflow policy are chosen by the search unless they are set.
	schema.Entry
	Classes        []schema.Class // of a trace; the limits hold for each
	MaxP99         time.Duration  // the limit on the p99 wait before a task starts
	Headroom       float64        // the fraction of extra load at which the goal must still be met
	BadDaySlowdown float64        // how many times as long tasks take on a bad day
	FixedWorkers   bool           // Entry.Workers is evaluated, and not replaced
	Machine        schema.Machine // its CPU quota limits the capacity of the procs
}

// The constants of every goal.
const (
	OverloadFactor  = 3   // multiplies the goal's load on a bad day
	MinGoodputShare = 0.9 // of the achievable goodput, which a size must keep on a bad day
)

// GetCPUCapacity returns the CPU time available per second, in cores.
func (g Goal) GetCPUCapacity() float64 {
	if g.Machine.CanThrottle(g.Procs) {
		return g.Machine.CPUQuota
	}
	return float64(g.Procs)
}

// A Status is the strength of the evidence for a recommendation.
type Status string

// The statuses.
const (
	Confirmed   Status = "confirmed"   // an interval from real samples shows that it meets the goal
	Undecided   Status = "undecided"   // the samples show neither that nor the opposite
	Unconfirmed Status = "unconfirmed" // confirmation did not finish, or the trace does not support it
	Missed      Status = "missed"      // the user's own size does not meet the goal
)

// Advice is the result of a search. If nothing meets the goal, Recommended is nil and Bottleneck names the cause.
type Advice struct {
	Recommended *Choice             `json:"-"`
	Status      Status              `json:"status,omitempty"`
	Bottleneck  string              `json:"bottleneck,omitempty"`
	Utilisation float64             `json:"utilisation"` // the fraction of the workers that are busy
	Headroom    float64             `json:"headroom"`    // the fraction of extra load that still meets the goal
	Loads       []ranking.LoadPoint `json:"loads,omitempty"`
	Slowdowns   []ranking.LoadPoint `json:"slowdowns,omitempty"`
	// BusiestMinute is simulated at the goal's load and on the two bad days, if the trace has classes.
	BusiestMinute []ranking.LoadPoint `json:"busiest_minute,omitempty"`
	*Evaluation
	RunnersUp []Choice `json:"runners_up"`
	// Compared is the recommended pool with the samples that it took beside RunnersUp. Only
	// these figures compare with theirs: it is confirmed on other samples, of other traffic.
	Compared      *Choice        `json:"compared,omitempty"`
	Contradiction *Contradiction `json:"contradiction,omitempty"`
	Evidence      Evidence       `json:"-"`
}

// An Evaluation is what the simulation says of a configuration that the user already has.
type Evaluation struct {
	// MaxLoad and MaxSlowdown are the highest factors at which it meets the goal, up to MaxEvaluatedFactor.
	MaxLoad     float64 `json:"max_load"`
	MaxSlowdown float64 `json:"max_slowdown"`
	// NeededWorkers is the fewest that meet the goal with its headroom, or 0 if no number does.
	NeededWorkers int64 `json:"needed_workers"`
}

// MaxEvaluatedFactor is the highest factor that an Evaluation tries.
const MaxEvaluatedFactor = 10

// A Contradiction says that a log's latencies are impossible with the given capacity and fan-out.
type Contradiction struct {
	Input        string        `json:"input"`           // "fan-out" if that is the same range for all requests and one task would fit, and otherwise "backend-capacity"
	Class        string        `json:"class,omitempty"` // for which the two means differ most
	LoggedMean   time.Duration `json:"logged_mean_ns"`
	ReplayedMean time.Duration `json:"replayed_mean_ns"`
	MinCapacity  int64         `json:"min_capacity"` // that fits the log with the given fan-out
}

// A Setup is a pool with its worker count, queue size and overflow policy.
type Setup struct {
	Pool       string                `json:"pool"`
	Workers    int64                 `json:"workers"`
	Unlimited  bool                  `json:"ignores_workers,omitempty"`
	Queue      int64                 `json:"queue"` // -1 for none, and 0 if it has no bound
	OnFull     schema.OverflowPolicy `json:"on_full,omitempty"`
	MaxWait    time.Duration         `json:"max_wait_ns,omitempty"`
	ClassLimit schema.ClassLimit     `json:"class_limit,omitzero"`
}

// A Choice is a Setup with the medians of its latest samples, if it has any.
type Choice struct {
	Setup
	Throughput float64       `json:"tasks_per_second"`
	P99        time.Duration `json:"p99_ns,omitempty"`
	CPU        time.Duration `json:"cpu_ns_per_task"`
	Memory     int64         `json:"memory_bytes"`
	RSS        int64         `json:"peak_rss_bytes"`
	Samples    int           `json:"samples"`
	MissReason string        `json:"misses_goal,omitempty"`
	Row        ranking.Row   `json:"-"`
}

// WithSamples returns a Choice whose metrics come from samples.
func (s Setup) WithSamples(samples []schema.Sample) Choice {
	return s.WithRow(ranking.NewRow(schema.PoolInfo{Name: s.Pool}, samples))
}

// WithRow returns a Choice whose metrics come from row.
func (s Setup) WithRow(row ranking.Row) Choice {
	c := Choice{Setup: s, Row: row, Samples: len(row.Samples)}
	if !row.IsFinished() {
		c.MissReason = row.GetTypicalSample().Failure()
		return c
	}
	c.Throughput, c.CPU = 1e9/row.GetMedian(schema.Time), time.Duration(row.GetMedian(schema.CPU))
	c.Memory, c.RSS = int64(row.GetMedian(schema.Memory)), int64(row.GetMedian(schema.RSS))
	if row.Samples[0].TracksCompletion() {
		point := row.GetLoadPoint()
		c.Throughput, c.P99 = point.Goodput, point.Wait
	}
	c.Throughput = schema.RoundMetric(c.Throughput)
	return c
}

// MissesGoal reports whether c failed, or exceeded a limit.
func (c Choice) MissesGoal() bool { return c.MissReason != "" }
