package gate

import (
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/input/benchlog"
	"github.com/poolbench/poolbench/internal/job/gate/testhook"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/stats"
)

// A sample is the result of running a subject once.
type sample struct {
	compare.Measurement
	compare.Availability
	run     testhook.HookRun // of a Go benchmark
	units   benchlog.Units
	elapsed time.Duration
	output  []byte // of a test binary that failed
}

// A pair is a sample of each side, taken back to back or at once.
type pair [2]sample

// RoundTrips implements stats.Probed. The extremes of the four probes are in one
// machine state only if all four are.
func (p *pair) RoundTrips() (lowest, highest time.Duration) {
	probes := []time.Duration{p[base].Before, p[base].After, p[head].Before, p[head].After}
	return slices.Min(probes), slices.Max(probes)
}

// A trial holds the pairs of one case, and the verdicts that follow from them.
type trial struct {
	name       string
	id         caseID
	importPath string // of a Go benchmark
	session    *session

	pairs       []*pair
	blockCount  int  // the code layouts that it has run in
	hasNewPairs bool // since the last call of judge
	wasRetried  bool // after a failure that may have been transient

	hasExactCounts bool   // see compare.Case
	usesOneCore    bool   // so the machine's state does not matter
	method         string // see compare.Change

	gatedUnits []string
	outcome    *compare.Change // set if the whole case has a verdict
	changes    []compare.Change
	priority   int // the highest priority in changes; 0 once all are settled
}

func (t *trial) finish(outcome compare.Change) {
	outcome.Package = t.importPath
	t.outcome, t.priority = &outcome, 0
}

// markRemoved ends the trial of a case that only the base has.
func (t *trial) markRemoved() { t.finish(compare.NewCaseChange(t.name, compare.Removed, "")) }

// checkAvailability reports whether both samples are measurements. If they are not, it
// ends the trial, unless the failure may be transient and is the first.
func (t *trial) checkAvailability(samples *pair) (isMeasured bool) {
	outcome, decided := compare.JudgeAvailability(t.name, samples[base].Availability, samples[head].Availability)
	if !decided {
		return true
	}
	if !samples.mayBeTransient() || t.wasRetried {
		t.finish(outcome)
		t.showOutput(samples[head].output)
	}
	t.wasRetried = true
	return false
}

// mayBeTransient reports whether p has a failure that must happen twice. A stalled machine can cause
// one timeout, and a base that fails intermittently must not exempt the head from being measured.
func (p *pair) mayBeTransient() bool {
	outcome, _ := compare.JudgeAvailability("", p[base].Availability, p[head].Availability)
	return slices.Contains([]compare.Verdict{compare.Regression, compare.Improvement, compare.Failing}, outcome.Verdict) && !p[head].IsFault
}

// showOutput prints the start of what a failed benchmark printed, which has the stack of a panic.
func (t *trial) showOutput(output []byte) {
	const maxLines = 60
	if output == nil || t.session.selection != nil {
		return
	}
	t.session.Status.Note(t.name + " printed this at the head:")
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	for _, line := range lines[:min(len(lines), maxLines)] {
		t.session.Status.Note("  | " + strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
}

func (t *trial) newCase(pairs []*pair) compare.Case {
	c := compare.Case{Name: t.name, Package: t.importPath, ShortName: t.id.name, IsPaired: true, HasExactCounts: t.hasExactCounts, OldUnits: t.pairs[0][base].units, NewUnits: t.pairs[0][head].units}
	c.Old, c.New = make([]compare.Measurement, len(pairs)), make([]compare.Measurement, len(pairs))
	for i := range pairs {
		c.Old[i], c.New[i] = pairs[i][base].Measurement, pairs[i][head].Measurement
	}
	return c
}

// judge updates the verdicts. It ignores the pairs during which the machine changed its state.
func (t *trial) judge(machine sampling.Machine, finalLook bool) {
	t.hasNewPairs = false
	if t.outcome != nil || len(t.pairs) == 0 {
		return
	}
	if t.gatedUnits == nil {
		sharedUnits, _ := t.newCase(t.pairs).ListUnits()
		t.gatedUnits = t.session.Filter.SelectUnits(sharedUnits)
	}
	thresholds := t.session.Thresholds
	if selected := t.session.selection[t.id]; selected != nil {
		thresholds.ByUnit = selected
		t.gatedUnits = slices.DeleteFunc(t.gatedUnits, func(unit string) bool {
			_, isSelected := selected[unit]
			return !isSelected
		})
	}
	if t.usesOneCore {
		machine.States = stats.States{}
	}
	gate, byState := t.session.newGate(machine, finalLook), stats.SplitByState(machine.States, t.pairs)
	allStates := t.newCase(slices.Concat(byState...))
	stateGate := gate
	stateGate.ComparisonCount *= len(byState)
	t.changes, t.priority = nil, 0
	for _, unit := range t.gatedUnits {
		change := thresholds.Judge(allStates, unit, gate)
		// A change can matter in one state alone, as false sharing does, so a regression in either counts.
		for state := 0; len(byState) > 1 && state < len(byState) && change.Verdict != compare.Regression; state++ {
			inState := thresholds.Judge(t.newCase(byState[state]), unit, stateGate)
			if inState.Verdict == compare.Regression || inState.LooksLarge && change.Verdict != compare.Undecided {
				change = inState
				change.Note = "with the cores " + machine.GetName(state)
			}
		}
		change.Method = t.method
		t.changes, t.priority = append(t.changes, change), max(t.priority, change.Priority)
	}
}
