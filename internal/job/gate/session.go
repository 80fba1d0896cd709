package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/exec/coreprobe"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/stats"
)

// A session samples every trial until its verdicts are settled, and collects them.
type session struct {
	Options
	trials      []*trial
	experiments []sampling.Experiment // that take the samples of the trials

	// Tests replace these with simulations.
	probeCores func() time.Duration
	relink     func(context.Context, *program) error

	skippedCount    int // of the cases that Filter.Skip matches
	comparisonCount int // expected over all trials, for the multiple-comparison correction
	machineVersion  int // the sampling.Machine.Version at which comparisonCount was computed
}

func newSession(options Options) *session {
	return &session{Options: options, probeCores: coreprobe.MeasureRoundTrip, relink: relink}
}

func (s *session) addTrial(name string) *trial {
	t := &trial{name: name, id: caseID{name: name}, session: s, priority: 1}
	s.trials = append(s.trials, t)
	return t
}

// run samples the trials, and judges those that are unsettled when the budget ends.
func (s *session) run(ctx context.Context, scheduler *sampling.Scheduler) (result compare.Result, err error) {
	if _, err := sampling.Run(ctx, scheduler, s.experiments...); err != nil {
		return result, err
	}
	result.Thresholds = s.Thresholds
	var measured []compare.Case
	for _, t := range s.trials {
		switch {
		case t.outcome != nil:
			result.Changes = append(result.Changes, *t.outcome)
		case len(t.pairs) == 0:
			result.Changes = append(result.Changes, compare.NewUnmeasuredChange(t.name, "the budget ended before it was measured"))
		default:
			if t.priority > 0 || t.hasNewPairs {
				t.judge(scheduler.GetMachine(), true)
			}
			result.Changes = append(result.Changes, t.changes...)
			measured = append(measured, t.newCase(t.pairs[:1]))
		}
	}
	result.Notes, err = s.Filter.CheckUnits(measured)
	result.Notes = slices.Concat(result.Notes, s.Filter.DescribeSkipped(s.skippedCount), suggestBudget(result.Changes, max(scheduler.Used, s.Budget)))
	if s.selection == nil {
		err = errors.Join(err, s.Thresholds.CheckUnits(measured))
	}
	if result.CountMayBeLarge() > 0 || result.HasRegression() {
		return result, nil // a missing unit of --metrics may belong to an unmeasured case
	}
	return result, err
}

// suggestBudget returns a note on the budget that would decide three in four of the undecided changes.
func suggestBudget(changes []compare.Change, used time.Duration) []string {
	var factors []float64
	for _, c := range changes {
		if c.Verdict == compare.Undecided {
			factor := c.GrowthFactor
			if !c.Change.IsBounded() || c.SampleCount == 0 {
				factor = 3 * stats.MinSamples / float64(max(c.SampleCount, 1))
			}
			factors = append(factors, factor)
		}
	}
	if factors == nil {
		return nil
	}
	slices.Sort(factors)
	const minFactor, step = 1.5, 10 * time.Second
	budget := time.Duration(float64(used) * max(factors[3*len(factors)/4], minFactor))
	return []string{fmt.Sprintf("A --budget of about %v should decide most of what is undecided.", (budget + step).Truncate(step))}
}

// newGate returns the statistical test, apart from its threshold, for the trials that have no outcome yet.
func (s *session) newGate(machine sampling.Machine, finalLook bool) stats.Gate {
	if s.machineVersion != machine.Version {
		s.comparisonCount, s.machineVersion = 0, machine.Version
		for _, t := range s.trials {
			if t.outcome == nil {
				s.comparisonCount += max(len(t.gatedUnits), 1)
			}
		}
	}
	return stats.Gate{ComparisonCount: s.comparisonCount, Sequential: true, FinalLook: finalLook}
}
