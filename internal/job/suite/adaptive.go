package suite

import (
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// adaptiveRounds is the experiment that samples the pools of one scenario until their
// standings are settled. Each round has the pools that need samples most, for their cost.
type adaptiveRounds struct {
	*sampling.Series
	header schema.Header

	// The next round, which is planned again after a round or when the machine's states are recomputed.
	demand         sampling.Demand
	indexes        []int // of its entries
	isPlanned      bool
	machineVersion int
	isMixed        bool // the board has the samples of both states
	mainState      int
}

// NewAdaptiveRounds returns the experiment that samples the entries of series until their standings are settled.
func NewAdaptiveRounds(series *sampling.Series, header schema.Header) sampling.Experiment {
	return &adaptiveRounds{Series: series, header: header}
}

// GetDemand defers a scenario while the machine is not in its main state, since a
// sample informs only the state that it is taken in.
func (a *adaptiveRounds) GetDemand(machine sampling.Machine) sampling.Demand {
	if !a.isPlanned || a.machineVersion != machine.Version {
		a.isPlanned, a.machineVersion = true, machine.Version
		if a.demand, a.indexes = a.planInitialRound(); a.demand.Urgency == sampling.Satisfied {
			board := ranking.NewRanker(a.header, machine.States).RankScenario(slices.Concat(a.Samples...))
			a.isMixed, a.mainState = board.StateName == ranking.MixedState, board.State
			a.demand, a.indexes = a.planAdaptiveRound(board)
		}
	}
	demand := a.demand
	if demand.Urgency == sampling.Normal && !a.isMixed && a.mainState != machine.CurrentState {
		demand.Urgency = sampling.Deferred
	}
	return demand
}

func (a *adaptiveRounds) NextRound(sampling.Machine) (steps []sampling.Step) {
	a.isPlanned = false
	lastRound := 0
	for _, samples := range a.Samples {
		if len(samples) > 0 {
			lastRound = max(lastRound, samples[len(samples)-1].Round)
		}
	}
	for _, index := range a.indexes {
		steps = append(steps, a.NewStep(index, lastRound+1))
	}
	return steps
}

// planInitialRound samples every pool until all have stats.MinSamples. One failure is a pool's result.
func (a *adaptiveRounds) planInitialRound() (_ sampling.Demand, indexes []int) {
	fewest := stats.MinSamples
	for i, samples := range a.Samples {
		if !slices.ContainsFunc(samples, schema.Sample.Failed) {
			indexes, fewest = append(indexes, i), min(fewest, len(samples))
		}
	}
	switch fewest {
	case stats.MinSamples:
		return sampling.Demand{}, nil
	case 0:
		return sampling.Demand{Urgency: sampling.Required, UndecidedCases: len(indexes)}, indexes
	}
	return sampling.Demand{Urgency: sampling.Urgent, Priority: -float64(fewest), UndecidedCases: len(indexes)}, indexes
}

// planAdaptiveRound is planForBoard with the scenario's priority among the others.
func (a *adaptiveRounds) planAdaptiveRound(board ranking.Board) (sampling.Demand, []int) {
	demand, indexes := a.planForBoard(board)
	if demand.Urgency == sampling.Satisfied {
		return demand, nil
	}
	if a.header.Precision > 0 { // every ratio counts alike, whatever its scenario
		return demand, indexes
	}
	// Scenarios share the time equally, so one that is too noisy to decide cannot starve the
	// rest. One whose standings are all decided gets a smaller share, to narrow its ratios.
	const decidedShare = 1.0 / 3
	demand.Priority = -schema.Run{Samples: slices.Concat(a.Samples...)}.TotalElapsed().Seconds()
	if !slices.ContainsFunc(board.Rows, isOpen) {
		demand.Priority /= decidedShare
	}
	return demand, indexes
}

func isOpen(row ranking.Row) bool {
	return row.Standing == stats.Undecided || row.IsFinished() && row.PairCount < stats.MinSettledSamples
}

// planForBoard gives each unsettled pool a priority: its need of samples over the square
// root of their cost. A pool whose samples cost four times as much is left with twice the need.
// With a precision, the priority follows the variance that one more sample removes for its cost, so that a few noisy pools cannot take all the time.
func (a *adaptiveRounds) planForBoard(board ranking.Board) (demand sampling.Demand, indexes []int) {
	var maxPriority float64
	reference, _ := board.FindReference()
	referenceIndex := slices.IndexFunc(a.Entries, func(entry schema.Entry) bool { return entry.Pool == reference.Name })
	var referenceCost time.Duration
	if referenceIndex >= 0 {
		referenceCost = a.getSampleCost(referenceIndex)
	}
	priorities := make([]float64, len(a.Entries))
	for i, entry := range a.Entries {
		row, _ := board.FindRow(entry.Pool)
		sampleCost := a.getSampleCost(i)
		need := stats.GetSamplingNeed(stats.Evidence{
			LogRatio: row.LogRatio, RoundCount: row.PairCount, IsRanked: row.Standing != "", IsDivergent: row.IsDivergent(),
			SampleCost: sampleCost,
		}, a.header.Precision)
		if need > 0 && row.IsFinished() {
			cost := (sampleCost + referenceCost + time.Millisecond).Seconds()
			if priorities[i] = need / math.Sqrt(cost); a.header.Precision > 0 {
				priorities[i] = math.Sqrt(need / float64(max(row.PairCount, 1)) / cost)
			}
			demand.Urgency, maxPriority = sampling.Normal, max(maxPriority, priorities[i])
			demand.UndecidedCases, demand.Priority = demand.UndecidedCases+1, maxPriority
		}
	}

	const minPriorityShare = 0.6 // of the highest priority, for a pool to be in the round
	var roundCost time.Duration
	for i, priority := range priorities {
		if priority >= minPriorityShare*maxPriority && i != referenceIndex {
			indexes, roundCost = append(indexes, i), roundCost+a.getSampleCost(i)
		}
	}
	if referenceIndex >= 0 { // its noise is in every ratio, so it runs several times if it is cheap
		const maxRepeats = 5
		repeats := min(max(math.Sqrt(float64(roundCost)/float64(referenceCost+1)), 1), maxRepeats)
		indexes = append(indexes, slices.Repeat([]int{referenceIndex}, int(repeats))...)
	}
	return demand, indexes
}

// getSampleCost returns the mean time that the samples of an entry took.
func (a *adaptiveRounds) getSampleCost(index int) time.Duration {
	return schema.Run{Samples: a.Samples[index]}.TotalElapsed() / time.Duration(max(len(a.Samples[index]), 1))
}
