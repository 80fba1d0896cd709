package sampling

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
)

// A fakeMachine takes samples that each use a second of the budget.
type fakeMachine struct {
	storedPools string // the name of each stored sample's pool, in order
	storeError  error
}

// newRounds returns count rounds of one pool for each letter of pools.
func (m *fakeMachine) newRounds(pools string, count int) FixedRounds {
	entries := make([]schema.Entry, len(pools))
	for i := range entries {
		entries[i].Pool = pools[i : i+1]
	}
	takeSample := func(_ context.Context, e schema.Entry, _ func(int64)) (schema.Sample, error) {
		return schema.Sample{Entry: e, Outcome: schema.Outcome{Status: schema.OK}, Elapsed: time.Second}, nil
	}
	return FixedRounds{Count: count, Series: NewSeries(entries, takeSample, func(s schema.Sample) error {
		m.storedPools += s.Pool
		return m.storeError
	})}
}

func newTestScheduler(budget time.Duration) *Scheduler {
	return NewScheduler(budget, 1, progress.New(io.Discard))
}

func TestBudgetEndsOnlyBetweenRounds(t *testing.T) {
	for _, test := range []struct {
		budget        time.Duration
		urgency       Urgency
		expectedCount int
	}{{time.Nanosecond, Normal, 3}, {4 * time.Second, Normal, 6}, {time.Hour, Normal, 12}, {time.Nanosecond, Required, 12}} {
		var m fakeMachine
		rounds := m.newRounds("abc", 4)
		rounds.Urgency = test.urgency
		isSatisfied, err := Run(t.Context(), newTestScheduler(test.budget), rounds)
		if err != nil || len(m.storedPools) != test.expectedCount || isSatisfied != (test.expectedCount == 12) {
			t.Errorf("%+v: got the samples %q, satisfied %t and the error %v", test, m.storedPools, isSatisfied, err)
		}
	}
}

func TestExperimentsAdvanceInStepInARandomOrder(t *testing.T) {
	const roundCount = 100
	var m fakeMachine
	if _, err := Run(t.Context(), newTestScheduler(time.Hour), m.newRounds("ab", roundCount), m.newRounds("xy", roundCount)); err != nil {
		t.Fatal(err)
	}
	orderCounts := map[string]int{}
	for i := 0; i < len(m.storedPools); i += 4 {
		orderCounts[m.storedPools[i:i+4]]++
	}
	total := 0
	for order := range strings.FieldsSeq("abxy abyx baxy bayx xyab xyba yxab yxba") {
		if total += orderCounts[order]; orderCounts[order] == 0 {
			t.Errorf("got the orders %v, expected %s among them", orderCounts, order)
		}
	}
	if total != roundCount {
		t.Errorf("got the orders %v, expected %d that have one whole round of each experiment", orderCounts, roundCount)
	}
}

func TestHigherUrgencyIsServedFirst(t *testing.T) {
	var m fakeMachine
	deferred, urgent := m.newRounds("d", 2), m.newRounds("u", 2)
	deferred.Urgency, urgent.Urgency = Deferred, Urgent
	_, err := Run(t.Context(), newTestScheduler(time.Hour), deferred, m.newRounds("n", 2), urgent)
	if expected := "uunndd"; err != nil || m.storedPools != expected {
		t.Errorf("got the samples %q and the error %v, expected %q", m.storedPools, err, expected)
	}
}

func TestResumedRunCompletesItsRoundAndCountsItsTime(t *testing.T) {
	var m fakeMachine
	rounds, scheduler := m.newRounds("ab", 5), newTestScheduler(2*time.Second)
	rounds.Samples[0] = []schema.Sample{{Round: 1, Elapsed: time.Second}}
	scheduler.Resume(rounds.Samples[0])
	if _, err := Run(t.Context(), scheduler, rounds); err != nil || m.storedPools != "b" || rounds.Samples[1][0].Round != 1 {
		t.Errorf("got the samples %+v and the error %v, expected only b's of round 1", rounds.Samples[1], err)
	}
}

func TestRunStopsAtAnErrorOrACancellation(t *testing.T) {
	expected := errors.New("the disk is full")
	m := fakeMachine{storeError: expected}
	if _, err := Run(t.Context(), newTestScheduler(time.Hour), m.newRounds("ab", 5)); !errors.Is(err, expected) || len(m.storedPools) != 1 {
		t.Errorf("got the error %v after the samples %q, expected %q after one", err, m.storedPools, expected)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(expected)
	m = fakeMachine{}
	if _, err := Run(ctx, newTestScheduler(time.Hour), m.newRounds("ab", 5)); !errors.Is(err, expected) || m.storedPools != "" {
		t.Errorf("got the error %v after the samples %q, expected %q after none", err, m.storedPools, expected)
	}
}
