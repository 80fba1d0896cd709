// Package sizing searches for the pool, workers and queue that suit some traffic.
//
// For traffic with a rate or a trace, it measures task durations (profile.go), finds
// a size by simulation (size.go) that survives a bad day (overload.go), and confirms that size on real pools (confirm.go).
// Otherwise it searches for the best throughput (throughput.go).
//
// It ranks pools as run does (rounds.go). Among those that are as good, it prefers one that
// needs only the standard library.
package sizing

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
)

// A Goal is an advice.Goal with the means to search for it.
type Goal struct {
	advice.Goal
	Work  bench.Work // the parsed workload
	Loads []float64  // load factors to add to the table
	Pools []impls.Impl
	// Budget limits the sampling time. If it is 0, samples are sized for
	// plan.DefaultBudget, and confirmation takes as long as it needs.
	Budget time.Duration
}

// An Environment is how a search takes and stores samples, and shows its progress.
type Environment struct {
	Sampler sampling.Sampler
	Store   func(schema.Sample) error
	Status  *progress.Status
	// Preview receives the unconfirmed advice, and the estimated time to confirm it.
	Preview func(first advice.Advice, remaining time.Duration)
}

const (
	maxWorkers            = 1_000_000
	defaultBadDaySlowdown = 3
)

// A search is the state that pacedSearch and throughputSearch share.
type search struct {
	Goal
	environment Environment
	result      advice.Advice // the best result so far
	evidence    advice.Evidence
	scheduler   *sampling.Scheduler
	roundCount  int // taken so far
}

var errBudgetExhausted = errors.New("the sampling budget is exhausted")

// FindAdvice measures until it has advice. With an error it also returns the best result so far.
func FindAdvice(ctx context.Context, goal Goal, environment Environment) (_ advice.Advice, err error) {
	goal.BadDaySlowdown = cmp.Or(goal.BadDaySlowdown, defaultBadDaySlowdown)
	goal.Trace.ClassCount = len(goal.Classes)
	s := &search{Goal: goal, environment: environment}
	s.scheduler = sampling.NewScheduler(cmp.Or(goal.Budget, plan.DefaultBudget), rand.Uint64(), environment.Status)
	s.scheduler.ExpectedEnd = time.Now().Add(s.scheduler.Budget)
	if goal.IsPaced() {
		err = (&pacedSearch{search: s, simulations: map[schema.Scenario]schema.Sample{}}).findAdvice(ctx)
	} else {
		err = (&throughputSearch{search: s}).findAdvice(ctx)
	}
	if b, found := errors.AsType[*advice.Bottleneck](err); found {
		s.result = advice.Advice{Bottleneck: b.Name, RunnersUp: s.result.RunnersUp, Contradiction: s.result.Contradiction}
		s.evidence.Bottleneck, err = b, nil
	}
	if errors.Is(err, errBudgetExhausted) {
		s.evidence.ExhaustedBudget, err = s.scheduler.Budget, nil
	}
	return s.getAdvice(), err
}

func (s *search) getAdvice() advice.Advice {
	result := s.result
	result.Evidence = s.evidence
	result.Evidence.Goal = s.Goal.Goal
	return result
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
	s.environment.Preview(s.getAdvice(), remaining)
}
