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
	"github.com/poolbench/poolbench/internal/units"
)

// A sample is the result of running a subject once.
type sample struct {
	compare.Measurement
	compare.Availability
	run        testhook.HookRun // of a Go benchmark
	units      benchlog.Units
	missedPeer bool   // see testhook.HookEvent
	output     []byte // of a test binary that failed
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
//
// Its samples are short, so that it runs in many code layouts. A Go benchmark also gets a
// reference pair, as long as go test's run. If the two disagree, only reference pairs count.
type trial struct {
	name    string
	session *session
	goBenchmark
	sampleCost time.Duration // of one side
	// isScreened is set for a case that runs no changed code. It ends as unaffected once a few pairs show no change.
	isScreened bool

	shortPairs, referencePairs []*pair
	pairs                      []*pair   // those that count
	timeLogRatios              []float64 // of pairs
	needsLongRuns              bool
	blockCount, lastLayout     int  // the code layouts that it has run in, and the number of the last
	hasNewPairs                bool // since the last call of judge
	wasRetried                 bool // after a failure that may have been transient

	canTakeTurns bool   // when it alternates, the other side's process may wait beside it
	usesOneCore  bool   // so the machine's state does not matter
	method       string // see compare.Change

	gatedUnits []string
	outcome    *compare.Change // set if the whole case has a verdict
	changes    []compare.Change
	priority   int // the highest priority in changes; 0 once all are settled
}

func (t *trial) finish(outcome compare.Change) {
	outcome.Package, outcome.Benchmark = t.importPath, t.benchmarkName
	t.outcome, t.priority = &outcome, 0
}

// getMinLayouts returns the layouts that t gets before any trial gets more. They decide its allocations.
func (t *trial) getMinLayouts() int {
	switch {
	case t.isScreened && t.usesOneCore:
		return stats.MinScreeningSamples
	case t.isScreened: // a pause can hit one side alone
		return stats.MinScreeningSamples + 1
	}
	return stats.MinSamples
}

// referenceRank puts a reference pair after the next few layouts of what may fail the gate, and before those of the rest.
const referenceRank = 2

// needsReference reports whether t's reference pair is due.
func (t *trial) needsReference() bool {
	return t.hasReference && t.referencePairs == nil && t.shortPairs != nil && (t.priority == 0 || t.blockCount >= max(stats.MinSamples, referenceRank*min(t.priority, 8)))
}

func (t *trial) needsLongRun() bool { return t.needsLongRuns || t.needsReference() }

func (t *trial) needsSamples() bool {
	return t.outcome == nil && (t.needsReference() || t.priority >= t.session.getMinPriority() || t.priority > 0 && t.blockCount < t.getMinLayouts())
}

// getRank orders the trials that need samples, lowest first. Every trial gets its first few layouts.
// After that, a suspected regression runs several times as often as the rest.
func (t *trial) getRank() float64 {
	switch {
	case t.needsReference():
		return referenceRank
	case t.blockCount < t.getMinLayouts() && !t.needsLongRuns:
		return float64(t.blockCount - t.getMinLayouts())
	}
	return float64(t.blockCount) / float64(t.priority)
}

func (t *trial) hasRegression() bool {
	return slices.ContainsFunc(t.changes, func(c compare.Change) bool { return c.Verdict == compare.Regression })
}

func (t *trial) looksLarge() bool {
	return slices.ContainsFunc(t.changes, func(c compare.Change) bool { return c.LooksLarge })
}

// allowsPeer reports whether t's next sample may have the other side's process beside it. A reference pair that alternates has none.
func (t *trial) allowsPeer() bool { return t.usesOneCore || t.canTakeTurns && !t.needsLongRun() }

// addPair stores samples. A failure beside a peer is not judged, because two processes
// may conflict over a port or a file, as they never do under go test.
func (t *trial) addPair(samples *pair, isReference, hasPeer, isShared bool) {
	switch {
	case t.outcome != nil || isShared != t.usesOneCore:
	case hasPeer && (samples[base].Values == nil || samples[head].Values == nil):
		t.alternate("it failed beside another process")
		t.canTakeTurns = false
	case samples[base].missedPeer || samples[head].missedPeer:
		t.alternate("it waits for another process to exit")
		t.canTakeTurns = false
	case isShared && max(samples[base].run.TimerStarts, samples[head].run.TimerStarts) > testhook.HookMaxTimerStarts:
		t.alternate(stopsTimerReason) // too seldom for the calibration to see
	case !t.checkAvailability(samples):
	case isReference:
		t.referencePairs, t.hasNewPairs = append(t.referencePairs, samples), true
	default:
		t.shortPairs, t.hasNewPairs = append(t.shortPairs, samples), true
	}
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
	if output == nil {
		return
	}
	t.session.Status.Note(t.name + " printed this at the head:")
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	for _, line := range lines[:min(len(lines), maxLines)] {
		t.session.Status.Note("  | " + strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
}

func (t *trial) newCase(pairs []*pair) compare.Case {
	c := compare.Case{Name: t.name, Package: t.importPath, ShortName: t.benchmarkName, IsPaired: true, HasExactCounts: t.benchmarkName != "", OldUnits: t.pairs[0][base].units, NewUnits: t.pairs[0][head].units}
	c.Old, c.New = make([]compare.Measurement, len(pairs)), make([]compare.Measurement, len(pairs))
	for i := range pairs {
		c.Old[i], c.New[i] = pairs[i][base].Measurement, pairs[i][head].Measurement
	}
	return c
}

// judge updates the verdicts. It ignores the pairs during which the machine changed its state.
// noise is as in stats.Gate.
func (t *trial) judge(machine sampling.Machine, noise stats.Noise, finalLook bool) {
	t.hasNewPairs = false
	if t.outcome != nil || len(t.pairs) == 0 {
		return
	}
	if t.gatedUnits == nil {
		sharedUnits, _ := t.newCase(t.pairs).ListUnits()
		t.gatedUnits = t.session.Filter.SelectUnits(sharedUnits)
	}
	thresholds := t.session.Thresholds
	if t.usesOneCore {
		machine.States = stats.States{}
	}
	gate, byState := t.session.newGate(machine, finalLook), stats.SplitByState(machine.States, t.pairs)
	if gate.Noise = noise; !t.isScreened {
		gate.Precision = t.session.Precision
	}
	allStates := t.newCase(slices.Concat(byState...))
	stateGate := gate
	stateGate.ComparisonCount *= len(byState)
	t.changes, t.priority = nil, 0
	passCount := 0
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
		if change.PassesScreening {
			passCount++
		}
		t.changes, t.priority = append(t.changes, change), max(t.priority, change.Priority)
	}
	if t.isScreened && !t.looksLarge() { // after what runs changed code and may fail the gate
		t.priority = min(t.priority, 2)
	}
	if t.isScreened && passCount == len(t.changes) && t.blockCount >= t.getMinLayouts() {
		t.finish(compare.NewCaseChange(t.name, compare.Unaffected, "it runs no changed code, and "+units.Pluralize(len(t.pairs), "pair")+" showed no change"))
	} else if t.promotionReason != "" && slices.ContainsFunc(t.changes, func(c compare.Change) bool {
		return c.Unit == "sec/op" && (c.Verdict == compare.Regression || c.Verdict == compare.Improvement)
	}) {
		t.isScreened = false
		t.alternate(t.promotionReason)
	}
}
