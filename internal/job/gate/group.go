package gate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/exec/proc"
	"github.com/poolbench/poolbench/internal/job/gate/testhook"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/stats"
)

// A group is the sampling.Experiment for the benchmarks of one pair of test binaries. In a
// round, it links both in new code layouts and measures the benchmarks that most need it.
type group struct {
	session    *session
	importPath string
	binaries   [2]*testBinary
	benchmarks []*benchmark // in the order in which they run
	linkTime   time.Duration
	layout     int // the number of the latest one
}

// A batch is the benchmarks that one process of each side measures, all by the same method.
type batch struct {
	benchmarks  []*benchmark
	iterations  map[string][2]int // also of those that run only for the state that they leave
	isReference bool
	pairCount   int // in each layout
}

func (work batch) getPlan(side, core int) testhook.HookPlan {
	plan := testhook.HookPlan{Iterations: map[string]int{}, Core: core}
	for name, iterations := range work.iterations {
		plan.Iterations[name] = iterations[side]
	}
	return plan
}

// getRank orders the benchmarks that need samples, lowest first. Every benchmark gets its first
// few layouts, which decide its allocations, and then its reference pair. After that, a suspected
// regression runs several times as often as the rest.
func (b *benchmark) getRank() (rank float64, needsSamples bool) {
	switch {
	case b.outcome != nil:
		return 0, false
	case b.needsReference():
		return 0, true
	case b.blockCount < stats.MinSamples && !b.needsLongRuns:
		return float64(b.blockCount - stats.MinSamples), b.priority > 0
	case b.priority == 0:
		return 0, false
	}
	return float64(b.blockCount) / float64(b.priority), true
}

func (b *benchmark) needsReference() bool {
	return b.referencePairs == nil && b.shortPairs != nil && (b.blockCount >= stats.MinSamples || b.priority == 0)
}

// listPending returns the benchmarks that need samples, by rank.
func (g *group) listPending() []*benchmark {
	pending := slices.DeleteFunc(slices.Clone(g.benchmarks), func(b *benchmark) bool {
		_, needsSamples := b.getRank()
		return !needsSamples
	})
	slices.SortStableFunc(pending, func(a, b *benchmark) int {
		rankA, _ := a.getRank()
		rankB, _ := b.getRank()
		return cmp.Compare(rankA, rankB)
	})
	return pending
}

// GetDemand implements sampling.Experiment.
func (g *group) GetDemand(machine sampling.Machine) sampling.Demand {
	for _, b := range g.benchmarks {
		if b.hasNewPairs {
			b.judge(machine, false)
		}
	}
	pending := g.listPending()
	if len(pending) == 0 {
		return sampling.Demand{}
	}
	rank, _ := pending[0].getRank()
	return sampling.Demand{Urgency: sampling.Normal, Priority: -rank, UndecidedCases: len(pending)}
}

// NextRound implements sampling.Experiment.
func (g *group) NextRound(sampling.Machine) []sampling.Step {
	pending := g.listPending()
	first := pending[0]
	pending = slices.DeleteFunc(pending, func(b *benchmark) bool { return b.usesOneCore != first.usesOneCore })
	primary := g.newShortBatch(pending)
	secondary := primary // for the other lanes
	if first.needsLongRuns {
		primary = g.newReferenceBatch(func(b *benchmark) bool { return slices.Contains(pending, b) && b.needsLongRuns })
		secondary = primary
	} else if first.needsReference() {
		primary = g.newReferenceBatch(func(b *benchmark) bool { return slices.Contains(pending, b) && b.referencePairs == nil })
	}
	label := first.name
	if count := len(primary.benchmarks); count > 1 {
		label = fmt.Sprintf("%d benchmarks of %s", count, g.importPath)
	}
	return []sampling.Step{{Label: label, Run: func(ctx context.Context, _ func(float64)) (result sampling.StepResult, err error) {
		start, suspensions := time.Now(), proc.CountSuspensions()
		if first.usesOneCore {
			err = g.runShared(ctx, primary, secondary)
			reading := g.session.probeCores()
			result.Probe = stats.Probe{Before: reading, After: reading}
		} else {
			result.Probe, err = g.runAlternating(ctx, primary)
		}
		for _, b := range g.benchmarks {
			if b.hasNewPairs {
				b.selectPairs()
			}
		}
		if proc.CountSuspensions() == suspensions {
			result.Elapsed = time.Since(start)
		}
		return result, err
	}}}
}

// newShortBatch takes the first of pending, until their samples outweigh the cost of a layout.
func (g *group) newShortBatch(pending []*benchmark) batch {
	const minCostPerLink, maxPairs = 4, 15
	result := batch{iterations: map[string][2]int{}}
	var cost time.Duration
	for _, b := range pending {
		if cost > max(minCostPerLink*g.linkTime, time.Second) {
			break
		}
		if !b.needsLongRuns && b.priority > 0 {
			result.benchmarks, result.iterations[b.fullName] = append(result.benchmarks, b), b.iterations
			cost += 2 * b.sampleCost
		}
	}
	// This count is optimal if a layout and a sample add about as much noise as each other.
	pairCount := math.Round(math.Sqrt(float64(g.linkTime) / float64(max(cost, 1))))
	result.pairCount = cmp.Or(g.session.Pairs, int(min(max(pairCount, 1), maxPairs)))
	if first := pending[0]; first.blockCount < stats.MinSamples || slices.ContainsFunc(first.changes, func(c compare.Change) bool { return c.LooksLarge }) {
		result.pairCount = 1 // so that it is judged soon
	}
	return result
}

// newReferenceBatch runs the selected benchmarks as go test does. Those before them run as long,
// if they have the same method or top-level function, since what they leave may depend on that.
func (g *group) newReferenceBatch(isSelected func(*benchmark) bool) batch {
	result := batch{iterations: map[string][2]int{}, isReference: true, pairCount: 1}
	for _, b := range slices.Backward(g.benchmarks) {
		isPredecessor := slices.ContainsFunc(result.benchmarks, func(later *benchmark) bool {
			return later.usesOneCore == b.usesOneCore || later.getFunctionName() == b.getFunctionName()
		})
		if isSelected(b) {
			result.benchmarks = append(result.benchmarks, b)
		}
		if isSelected(b) || isPredecessor && b.outcome == nil {
			result.iterations[b.fullName] = b.referenceIterations
		}
	}
	return result
}
