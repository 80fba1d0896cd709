package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/poolbench/poolbench/internal/exec/proc"
	"github.com/poolbench/poolbench/internal/job/gate/testhook"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/stats"
)

// slotCount is the code layouts that a program keeps, and so the most cores that take samples at once.
const slotCount = 4

// A program is an executable of each side: a test binary, or one that runs pools.
type program interface {
	// link puts one side in a new code layout.
	link(ctx context.Context, side, slot int) error
	// run returns one side's sample of each trial of work, or nil for one that did not run.
	// A failure of a case is reported in its sample. link and run may be called for several slots at once.
	run(ctx context.Context, side int, work batch) ([]*sample, error)
}

// A batch is the trials that one process of each side measures, all by the same method.
type batch struct {
	trials      []*trial
	isReference bool
	hasPeer     bool // both sides' processes exist at once
	pairCount   int  // in each layout

	layout
	core      int        // that both sides share, or testhook.HookUnpinned
	peerPipes []*os.File // to and from the other side
	firstSide int        // that takes its sample first, unless they share a core
}

// A layout is an order of the functions in both sides' executables.
type layout struct {
	slot, number int
	isLinked     bool
}

// A group is the sampling.Experiment for the trials of one program. In a round it measures the
// trials that most need it, in code layouts that are new to them. It links one only if it has none.
type group struct {
	session      *session
	program      program
	trials       []*trial      // in the order in which they run
	maxBatchCost time.Duration // 0 measures one trial at a time
	layouts      []layout      // oldest first
	linkTime     time.Duration
	pairTime     time.Duration // of the latest pair of processes
}

// addGroup adds a program whose slot 0 is linked.
func (s *session) addGroup(p program, maxBatchCost time.Duration) *group {
	g := &group{session: s, program: p, maxBatchCost: maxBatchCost}
	for slot := 1; slot < slotCount; slot++ {
		g.layouts = append(g.layouts, layout{slot: slot})
	}
	g.layouts, s.groups = append(g.layouts, layout{0, 1, true}), append(s.groups, g)
	return g
}

// listPending returns the trials that need samples, by rank.
func (g *group) listPending() []*trial {
	pending := slices.DeleteFunc(slices.Clone(g.trials), func(t *trial) bool { return !t.needsSamples() })
	slices.SortStableFunc(pending, func(a, b *trial) int { return cmp.Compare(a.getRank(), b.getRank()) })
	return pending
}

// GetDemand implements sampling.Experiment.
func (g *group) GetDemand(machine sampling.Machine) sampling.Demand {
	var noise map[bool]stats.Noise
	for _, t := range g.trials {
		if t.hasNewPairs {
			if noise == nil {
				noise = g.session.estimateNoise()
			}
			t.judge(machine, noise[t.usesOneCore], false)
		}
	}
	pending := g.listPending()
	if len(pending) == 0 {
		return sampling.Demand{}
	}
	return sampling.Demand{Urgency: sampling.Normal, Priority: -pending[0].getRank(), UndecidedCases: len(pending)}
}

// newBatch returns the first pending trial, and those that can run with it: all that are about to be due,
// and then more until they take as long as the new layout does.
func (g *group) newBatch() batch {
	const maxPairs = 15
	pending := g.listPending()
	first := pending[0]
	work := batch{isReference: first.needsLongRun(), hasPeer: first.allowsPeer(), core: testhook.HookUnpinned, pairCount: 1}
	var dueCost time.Duration
	for _, t := range pending {
		if t.usesOneCore != first.usesOneCore || t.allowsPeer() != work.hasPeer || t.needsLongRun() != work.isReference {
			continue
		}
		if t.getRank() > first.getRank()+1 && (dueCost > g.linkTime || g.maxBatchCost == 0) {
			break
		}
		if t == first || dueCost < g.maxBatchCost {
			work.trials = append(work.trials, t)
		}
		dueCost += 2 * t.sampleCost
	}
	if !work.isReference && first.blockCount >= stats.MinSamples && !first.looksLarge() { // others are judged as soon as possible
		// This count is optimal if a layout and a sample add about as much noise as each other.
		pairCount := math.Round(math.Sqrt(float64(g.linkTime) / float64(max(dueCost, g.pairTime, 1))))
		work.pairCount = cmp.Or(g.session.Pairs, int(min(max(pairCount, 1), maxPairs)))
	}
	return work
}

// selectLayouts returns count layouts in which none of trials has run. Those that are not linked replace the oldest.
func (g *group) selectLayouts(trials []*trial, count int) []layout {
	lastUsed := slices.MaxFunc(trials, func(a, b *trial) int { return a.lastLayout - b.lastLayout }).lastLayout
	for g.layouts[slotCount-count].number <= lastUsed {
		g.layouts = append(g.layouts[1:], layout{slot: g.layouts[0].slot, number: g.layouts[slotCount-1].number + 1})
	}
	return g.layouts[slices.IndexFunc(g.layouts, func(l layout) bool { return l.number > lastUsed }):][:count]
}

// NextRound implements sampling.Experiment.
func (g *group) NextRound(sampling.Machine) []sampling.Step {
	work := g.newBatch()
	label := work.trials[0].name
	if count := len(work.trials) - 1; count > 0 {
		label += fmt.Sprintf(" and %d more", count)
	}
	return []sampling.Step{{Label: label, Run: func(ctx context.Context, _ func(float64)) (result sampling.StepResult, err error) {
		start, suspensions := g.session.now(), proc.CountSuspensions()
		g.session.deadline = start.Add(g.session.scheduler.GetRemaining())
		result.Probe.Before = g.session.probeCores()
		err = g.runRound(ctx, work)
		if result.Probe.After = g.session.probeCores(); proc.CountSuspensions() == suspensions {
			result.Elapsed = g.session.now().Sub(start)
		}
		return result, err
	}}}
}

// runRound measures work in one layout or, if its sides share a core, in one layout on each core.
func (g *group) runRound(ctx context.Context, work batch) error {
	cores := []int{testhook.HookUnpinned}
	if work.trials[0].usesOneCore {
		cores = slices.Clone(g.session.cores)
		rand.Shuffle(len(cores), func(i, j int) { cores[i], cores[j] = cores[j], cores[i] })
		cores = cores[:min(len(cores), g.session.parallelism, slotCount)]
	}
	layouts, results := g.selectLayouts(work.trials, len(cores)), make([][][2][]*sample, len(cores))
	var processes errgroup.Group
	for i := range layouts {
		processes.Go(func() error {
			if !layouts[i].isLinked {
				start := g.session.now()
				if err := runOnBothSides(func(side int) error { return g.program.link(ctx, side, layouts[i].slot) }); err != nil {
					return err
				}
				if layouts[i].isLinked = true; i == len(layouts)-1 {
					g.linkTime = g.session.now().Sub(start)
				}
			}
			work := work
			work.layout, work.core = layouts[i], cores[i]
			for count := 0; count < work.pairCount && (count == 0 || g.session.now().Before(g.session.deadline)); count++ {
				start := g.session.now()
				samples, err := g.runPair(ctx, work)
				if err != nil {
					return err
				}
				if i == 0 {
					g.pairTime = g.session.now().Sub(start)
				}
				results[i] = append(results[i], samples)
			}
			return nil
		})
	}
	err := processes.Wait()
	for i, t := range work.trials {
		for j, layout := range layouts {
			for _, samples := range results[j] {
				if before, after := samples[base][i], samples[head][i]; before != nil && after != nil {
					before.Block, after.Block = layout.number, layout.number
					t.addPair(&pair{*before, *after}, work.isReference, work.hasPeer, cores[j] != testhook.HookUnpinned)
				}
			}
			t.lastLayout = layout.number
		}
		t.selectPairs()
	}
	return err
}

func runOnBothSides(run func(side int) error) error {
	var sides errgroup.Group
	for _, side := range rand.Perm(2) {
		sides.Go(func() error { return run(side) })
	}
	return sides.Wait()
}

// runPair runs both sides at once on work.core, so that whatever slows that core slows both. Without a core
// one side runs after the other, in a random order: for each trial if work.hasPeer, and otherwise for all of them.
func (g *group) runPair(ctx context.Context, work batch) (samples [2][]*sample, err error) {
	if work.core != testhook.HookUnpinned {
		return g.runWithPeer(ctx, work)
	}
	probe := stats.Probe{Before: g.session.probeCores()}
	if work.firstSide = g.session.scheduler.Random.IntN(2); work.hasPeer {
		samples, err = g.runWithPeer(ctx, work)
	} else if samples[work.firstSide], err = g.program.run(ctx, work.firstSide, work); err == nil {
		samples[1-work.firstSide], err = g.program.run(ctx, 1-work.firstSide, work)
	}
	probe.After = g.session.probeCores()
	for _, s := range slices.Concat(samples[:]...) {
		if s != nil {
			s.Probe = probe
		}
	}
	return samples, err
}

// runWithPeer runs both sides at once, with a pipe from each to the other.
func (g *group) runWithPeer(ctx context.Context, work batch) (samples [2][]*sample, err error) {
	var readers, writers [2]*os.File
	for side := range writers {
		if readers[1-side], writers[side], err = os.Pipe(); err != nil {
			return samples, err
		}
		defer func() { _ = readers[1-side].Close() }()
	}
	err = runOnBothSides(func(side int) (err error) {
		work := work
		work.peerPipes = []*os.File{writers[side], readers[side]}
		samples[side], err = g.program.run(ctx, side, work)
		return errors.Join(err, writers[side].Close()) // so that the peer stops waiting
	})
	return samples, err
}
