package gate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/job/gate/testhook"
)

// A benchmarkProgram is the program for a pair of test binaries.
type benchmarkProgram struct {
	*group
	pkg      *testPackage
	binaries [2]*testBinary
	// needsSiblings is set once a benchmark has failed without its siblings, whose state it may need.
	needsSiblings atomic.Bool
}

func (p *benchmarkProgram) link(ctx context.Context, side, slot int) error {
	return p.binaries[side].link(ctx, slot)
}

func (p *benchmarkProgram) run(ctx context.Context, side int, work batch) ([]*sample, error) {
	plan, omitsSiblings := p.newPlan(side, work)
	e, err := p.binaries[side].run(ctx, work.slot, plan, runLimits{deadline: p.session.deadline}, work.peerPipes...)
	if err != nil {
		return nil, err
	}
	wasInterrupted := e.isCutOff || slices.ContainsFunc(work.trials, func(t *trial) bool { return t.benchmarkName == e.interrupted })
	samples := make([]*sample, len(work.trials))
	for i, t := range work.trials {
		o := cmp.Or(e.findEnclosingFailure(t.benchmarkName, p.binaries[side].failsAtExit), e.outcomes[t.benchmarkName])
		if o == nil && wasInterrupted {
			continue
		}
		if o == nil {
			o = &outcome{output: e.output}
			o.Failure = "no result: " + cmp.Or(e.failure, "it did not run again under this name")
		}
		if o.Runs == nil && omitsSiblings {
			p.needsSiblings.Store(true)
			continue
		}
		samples[i] = new(o.getSample(t.usesOneCore))
		samples[i].missedPeer = e.missedPeer
	}
	return samples, nil
}

// newPlan gives each benchmark of work its iterations. The benchmarks before them run for one iteration, for the
// state that they leave. In a reference pair they run as long as the others, if they have the same method or function.
func (p *benchmarkProgram) newPlan(side int, work batch) (plan testhook.HookPlan, omitsSiblings bool) {
	plan = testhook.HookPlan{Iterations: map[string]int{}, Core: work.core, HasPeer: work.hasPeer, HasFirstTurn: side == work.firstSide}
	var later []*trial
	for _, t := range slices.Backward(p.trials) {
		isPredecessor := work.isReference && t.outcome == nil && !t.isScreened && slices.ContainsFunc(later, func(other *trial) bool {
			return other.usesOneCore == t.usesOneCore || getFunctionName(other.benchmarkName) == getFunctionName(t.benchmarkName)
		})
		isSelected := slices.Contains(work.trials, t)
		switch {
		case t.outcome != nil && t.outcome.Verdict != compare.Unaffected: // it has failed
			plan.Excluded = append(plan.Excluded, t.benchmarkName)
		case work.isReference && (isSelected || isPredecessor):
			plan.Iterations[t.benchmarkName] = t.referenceIterations[side]
		case isSelected:
			plan.Iterations[t.benchmarkName] = t.iterations[side]
		}
		if isSelected {
			later = append(later, t)
		}
	}
	if p.needsSiblings.Load() {
		return plan, false
	}
	allowance := p.session.Budget / siblingShare
	if work.isReference {
		allowance *= 10
	}
	slow := p.pkg.listSlowSiblings(plan.Iterations, allowance, false)
	plan.Excluded = append(plan.Excluded, slow...)
	return plan, slow != nil
}

// siblingShare is how many times the budget exceeds what a process may spend on benchmarks that it does not measure.
const siblingShare = 200

// listSlowSiblings returns the slowest benchmarks that are not measured, so that the rest take at most allowance.
// Those after the last measured one count only if runsAll is set.
func (pkg *testPackage) listSlowSiblings(measured map[string]int, allowance time.Duration, runsAll bool) (names []string) {
	isNeeded, events := map[string]bool{"": true}, pkg.headDiscovery.finalEvents
	last := -1
	for i, event := range events { // a parent's event follows those of its children
		if _, isMeasured := measured[event.Name]; isMeasured {
			last, isNeeded[event.Name] = i, true
		}
		isNeeded[event.Parent] = isNeeded[event.Parent] || isNeeded[event.Name]
	}
	if !runsAll {
		events = events[:last+1]
	}
	siblings := slices.DeleteFunc(slices.Clone(events), func(e testhook.HookEvent) bool { return isNeeded[e.Name] || !isNeeded[e.Parent] })
	getCost := func(e testhook.HookEvent) time.Duration {
		if e.IsReached { // the state that it leaves may have changed, which is worth more time
			return e.SingleRunTime / 10
		}
		return e.SingleRunTime
	}
	slices.SortFunc(siblings, func(a, b testhook.HookEvent) int { return cmp.Compare(getCost(a), getCost(b)) })
	for _, sibling := range siblings {
		if allowance -= getCost(sibling); allowance < 0 {
			names = append(names, sibling.Name)
		}
	}
	return names
}

// getFunctionName returns the name of a benchmark's top-level function.
func getFunctionName(benchmarkName string) string {
	name, _, _ := strings.Cut(benchmarkName, "/")
	return name
}
