// Package sizing searches for the pool, workers and queue that suit some traffic.
//
// For traffic with a rate or a trace, it measures task durations (profile.go), finds
// a size by simulation (size.go) that survives a bad day (overload.go), and confirms that size on real pools (confirm.go).
// Otherwise it searches for the best throughput (throughput.go).
//
// It ranks pools only by their measurements. Among tied pools it prefers one that
// needs only the standard library, which the output calls "plain Go".
package sizing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// A Goal is the traffic, and the limits that a pool must meet under it.
type Goal struct {
	// Entry has the traffic, procs and memory limit, and any deadline. Its queue
	// and overflow policy are chosen by the search unless they are set.
	schema.Entry
	Work     bench.Work    // the parsed workload
	MaxP99   time.Duration // the limit on the p99 wait before a task starts
	Headroom float64       // the fraction of extra load at which the goal must still be met
	Loads    []float64     // load factors to add to the table
	// BadDaySlowdown is how many times as long tasks take on a bad day.
	BadDaySlowdown float64
	FixedWorkers   bool // Entry.Workers is evaluated, and not replaced
	Pools          []impls.Impl
	Machine        schema.Machine // its CPU quota limits the capacity of the procs
	// Budget limits the sampling time. If it is 0, samples are sized for
	// plan.DefaultBudget, and confirmation takes as long as it needs.
	Budget time.Duration
}

// getCPUCapacity returns the CPU time available per second, in cores.
func (g Goal) getCPUCapacity() float64 {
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
	Unconfirmed Status = "unconfirmed" // confirmation did not finish, or a trace does not show the load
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
	*Evaluation
	RunnersUp []Choice `json:"runners_up"`
	// Compared is the recommended pool with the samples that it took beside RunnersUp. Only
	// these figures compare with theirs: it is confirmed on other samples, of other traffic.
	Compared *Choice  `json:"compared,omitempty"`
	Notes    []string `json:"notes"`
}

// An Environment is how a search takes and stores samples, and shows its progress.
type Environment struct {
	Sampler sampling.Sampler
	Store   func(schema.Sample) error
	Status  *progress.Status
	// Preview receives the unconfirmed advice, and the estimated time to confirm it.
	Preview func(first Advice, remaining time.Duration)
}

const (
	maxWorkers            = 1_000_000
	defaultBadDaySlowdown = 3
)

// A search is the state that pacedSearch and throughputSearch share.
type search struct {
	Goal
	environment Environment
	advice      Advice // the best result so far
	scheduler   *sampling.Scheduler
	roundCount  int // taken so far
}

// A bottleneckError reports why no pool can meet the goal.
type bottleneckError struct{ name, detail string }

func (b bottleneckError) Error() string { return "The bottleneck is " + b.name + ". " + b.detail }

var errBudgetExhausted = errors.New("the sampling budget is exhausted")

// FindAdvice measures until it has advice. With an error it also returns the best result so far.
func FindAdvice(ctx context.Context, goal Goal, environment Environment) (_ Advice, err error) {
	goal.BadDaySlowdown = cmp.Or(goal.BadDaySlowdown, defaultBadDaySlowdown)
	s := &search{Goal: goal, environment: environment}
	s.scheduler = sampling.NewScheduler(cmp.Or(goal.Budget, plan.DefaultBudget), rand.Uint64(), environment.Status)
	s.scheduler.ExpectedEnd = time.Now().Add(s.scheduler.Budget)
	if goal.Machine.CanThrottle(goal.Procs) {
		s.addNote("The CPU quota of %s is below the %s, so this advice assumes no more CPU than the quota.",
			units.FormatCPUQuota(goal.Machine), units.Pluralize(goal.Procs, "proc"))
	}
	if goal.IsPaced() {
		err = (&pacedSearch{search: s, simulations: map[schema.Scenario]schema.Sample{}}).findAdvice(ctx)
	} else {
		err = (&throughputSearch{search: s}).findAdvice(ctx)
	}
	if b, found := errors.AsType[bottleneckError](err); found {
		return Advice{Bottleneck: b.name, RunnersUp: s.advice.RunnersUp, Notes: append([]string{b.Error()}, s.advice.Notes...)}, nil
	}
	if errors.Is(err, errBudgetExhausted) {
		s.addNote("Sampling stopped at the budget of %s.", units.FormatDuration(s.scheduler.Budget))
		err = nil
	}
	return s.advice, err
}

func (s *search) addNote(format string, args ...any) {
	s.advice.Notes = append(s.advice.Notes, fmt.Sprintf(format, args...))
}

// divideBudget returns the budget divided by divisor.
func (s *search) divideBudget(divisor time.Duration) time.Duration {
	return s.scheduler.Budget / divisor
}

func secondsToDuration(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// showPreview shows the unconfirmed advice, and sets the progress line's estimate of the remaining time.
func (s *search) showPreview(remaining time.Duration) {
	if s.Budget > 0 {
		remaining = min(remaining, s.Budget)
	}
	s.scheduler.ExpectedEnd = time.Now().Add(remaining)
	s.environment.Preview(s.advice, remaining)
}
