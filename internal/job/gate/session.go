package gate

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/exec/coreprobe"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/stats"
)

// samplingShare is the part of the budget after which sampling ends, if there is a regression to profile.
const samplingShare = 0.8

// A session samples every trial until its verdicts are settled, and collects them.
type session struct {
	Options
	trials    []*trial
	groups    []*group
	scheduler *sampling.Scheduler
	deadline  time.Time // of the current round

	// Tests replace these with simulations.
	now         func() time.Time
	probeCores  func() time.Duration
	cores       []int // that a test binary can be pinned to
	parallelism int

	skippedCount    int // of the cases that Filter.Skip matches
	comparisonCount int // expected over all trials, for the multiple-comparison correction
	machineVersion  int // the sampling.Machine.Version at which comparisonCount was computed
}

func newSession(options Options, seed uint64) *session {
	return &session{
		Options: options, scheduler: sampling.NewScheduler(options.Budget, seed, options.Status),
		now: time.Now, probeCores: coreprobe.MeasureRoundTrip, cores: listCores(), parallelism: runtime.GOMAXPROCS(0),
	}
}

func (s *session) addTrial(name string) *trial {
	t := &trial{name: name, session: s, priority: 1}
	s.trials = append(s.trials, t)
	return t
}

// getMinPriority returns the lowest priority that gets samples. Under the default budget, the second half
// is only for what could fail the gate.
func (s *session) getMinPriority() int {
	if s.StopsEarly && s.scheduler.Used > s.Budget/2 {
		return 2
	}
	return 1
}

// estimateNoise returns the noise of one pair's log ratio, by trial.usesOneCore.
func (s *session) estimateNoise() map[bool]stats.Noise {
	logRatios := map[bool][][]float64{}
	for _, t := range s.trials {
		if t.pairs != nil {
			logRatios[t.usesOneCore] = append(logRatios[t.usesOneCore], t.timeLogRatios)
		}
	}
	return map[bool]stats.Noise{true: stats.EstimateNoise(logRatios[true]), false: stats.EstimateNoise(logRatios[false])}
}

// run samples the trials, and judges those that are unsettled when the budget ends. If it fails, it returns what is known too.
func (s *session) run(ctx context.Context) (result compare.Result, err error) {
	s.scheduler.Budget = time.Duration(samplingShare * float64(s.Budget))
	_, samplingErr := sampling.Run(ctx, s.scheduler, s.groups...)
	if samplingErr == nil && (!s.Profiles || !slices.ContainsFunc(s.trials, (*trial).hasRegression)) {
		s.scheduler.Budget = s.Budget
		_, samplingErr = sampling.Run(ctx, s.scheduler, s.groups...)
	}
	result.Thresholds = s.Thresholds
	var measured []compare.Case
	var improvable []compare.Change // with more samples
	noise := s.estimateNoise()
	for _, t := range s.trials {
		if t.priority > 0 || t.hasNewPairs {
			t.judge(s.scheduler.GetMachine(), noise[t.usesOneCore], samplingErr == nil)
		}
		if t.outcome == nil && t.pairs == nil {
			t.finish(compare.NewUnmeasuredChange(t.name, "sampling ended before it was measured"))
		}
		changes, starvation := t.changes, t.describeStarvation()
		if t.outcome != nil {
			changes = []compare.Change{*t.outcome}
		}
		for _, change := range changes {
			if t.isScreened && (!change.LooksLarge || t.blockCount < stats.MinScreeningSamples) { // nothing suggests a slowdown
				change.MayBeLarge = false
			}
			if change.Verdict == compare.Undecided && starvation != "" {
				change.Note = starvation
			} else if !t.isScreened || change.IsTooSlow {
				improvable = append(improvable, change)
			}
			result.Changes = append(result.Changes, change)
		}
		if t.pairs != nil {
			measured = append(measured, t.newCase(t.pairs[:1]))
		}
	}
	result.MarkDerived()
	result.Notes = slices.Concat(s.Filter.DescribeSkipped(s.skippedCount), suggestBudget(improvable, s.scheduler.Used))
	if measured == nil || samplingErr != nil {
		return result, samplingErr
	}
	notes, err := s.Filter.CheckUnits(measured)
	result.Notes = append(notes, result.Notes...)
	if result.CountMayBeLarge() > 0 || result.HasRegression() {
		return result, nil // a missing unit of --metrics may belong to an unmeasured case
	}
	return result, errors.Join(err, s.Thresholds.CheckUnits(measured))
}

// suggestBudget returns a note on the budget that would decide three in four of the changes that may be large or, if none may, that are undecided.
func suggestBudget(changes []compare.Change, used time.Duration) []string {
	var factors []float64
	subject, hasLarge := "is undecided", slices.ContainsFunc(changes, func(c compare.Change) bool { return c.MayBeLarge })
	if hasLarge {
		subject = "may be large"
	}
	for _, c := range changes {
		if c.Verdict == compare.Undecided && c.MayBeLarge == hasLarge {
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
	return []string{fmt.Sprintf("A --budget of about %v should decide most of what %s.", (budget + step).Truncate(step), subject)}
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
