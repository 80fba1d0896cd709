package pooltest

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/poolbench/poolbench/impls"
)

// Conform checks pool against the contract of impls.Pool, and returns every
// violation that it finds. It counts goroutines, so the test must not be parallel.
func Conform(pool impls.Impl) error {
	violations := []error{checkInvalidInput(pool), checkConcurrentClose(pool)}
	for _, expected := range []Finding{
		{Probe: "limit", Outcome: "not seen"},
		{Probe: "saturation", Outcome: "reached"},
		{Probe: "close", Outcome: "drains"},
		{Probe: "leak", Outcome: "none"},
	} {
		if expected.Probe == "limit" && pool.NoWorkerLimit {
			continue
		}
		actual, err := Run(pool, expected.Probe)
		if actual.Outcome != expected.Outcome {
			violations = append(violations, err, fmt.Errorf("%s: %s, expected %s: %s", actual.Probe, actual.Outcome, expected.Outcome, actual.Evidence))
		}
	}
	return errors.Join(violations...)
}

func checkInvalidInput(pool impls.Impl) error {
	for _, cfg := range []impls.Config{{}, {Workers: -1}, {Workers: 1, Queue: -2}} {
		if p, err := pool.New(cfg); err == nil {
			p.Close()
			return fmt.Errorf("config: New accepted %+v, expected an error", cfg)
		}
	}
	fx := newFixture(pool, 1, 0)
	defer fx.closePool()
	fx.submitTask(nil)
	if fx.rejected.Load() != 1 {
		return errors.New("nil task: Submit returned nil, expected an error")
	}
	return nil
}

// checkConcurrentClose calls Close twice concurrently, later in the submissions with
// each trial, and checks that exactly the accepted tasks ran, once each.
func checkConcurrentClose(pool impls.Impl) error {
	const trials, submitters, tasksEach = 40, 4, 50
	for trial := range trials {
		fx := newFixture(pool, 1+trial%4, trial%3)
		var balance [submitters * tasksEach]atomic.Int64 // by task: executions minus accepted submissions
		var wrongError atomic.Pointer[error]
		for s := range submitters {
			fx.startSubmitter(func() {
				defer fx.recordPanic("Submit")
				for i := s * tasksEach; i < (s+1)*tasksEach; i++ {
					err := fx.pool.Submit(func() { balance[i].Add(1); fx.shortTask() })
					if err == nil {
						balance[i].Add(-1)
						fx.accepted.Add(1)
					} else if !errors.Is(err, impls.ErrClosed) {
						wrongError.Store(&err)
					}
				}
			})
		}
		waitUntil(func() bool { return fx.accepted.Load() >= int64(len(balance)*trial/(trials-1)) })
		var returnedEarly [2]atomic.Bool
		first, second := fx.startClose(&returnedEarly[0]), fx.startClose(&returnedEarly[1])
		if !waitUntil(func() bool { return first() && second() && fx.submittersReturned() }) {
			return errors.New("concurrent Close: a call of Submit or Close never returned")
		}
		var balances []int64
		for i := range balance {
			balances = append(balances, balance[i].Load())
		}
		switch {
		case fx.firstPanic.Load() != nil:
			return fmt.Errorf("concurrent Close: %s", *fx.firstPanic.Load())
		case wrongError.Load() != nil:
			return fmt.Errorf("concurrent Close: Submit returned an error other than ErrClosed: %w", *wrongError.Load())
		case slices.Max(balances) > 0:
			return errors.New("concurrent Close: a task ran twice, or ran although it was rejected")
		case slices.Min(balances) < 0 || returnedEarly[0].Load() || returnedEarly[1].Load():
			return errors.New("concurrent Close: an accepted task had not run when Close returned")
		}
	}
	return nil
}
