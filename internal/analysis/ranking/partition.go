package ranking

import (
	"slices"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// ChangingState is the StateName of the samples during which the machine's state changed.
const ChangingState = "changing"

// PartitionSamples returns boards that have each sample of b's scenario in exactly one row. The first
// result has the samples that are compared, as InEachState does. The second has the rest, with no ratios.
func (b Board) PartitionSamples() (compared, uncompared []Board) {
	if b.StateName == "" || b.StateName == MixedState {
		return []Board{b}, nil
	}
	otherState := b.byState[1]
	sparse := Board{Scenario: b.Scenario, MetricSet: b.MetricSet, StateName: otherState.StateName, RoundTrip: otherState.RoundTrip}
	for _, row := range otherState.Rows {
		isCompared := b.Other != nil && slices.ContainsFunc(b.Other.Rows, func(other Row) bool { return other.Name == row.Name })
		if row.InState && !isCompared {
			sparse.Rows = append(sparse.Rows, NewRow(row.PoolInfo, row.Samples))
		}
	}
	changing := Board{Scenario: b.Scenario, MetricSet: b.MetricSet, StateName: ChangingState}
	withoutState := slices.DeleteFunc(slices.Clone(b.samples), func(s schema.Sample) bool { return b.states.Classify(s.RoundTrips()) != stats.NoState })
	for _, samples := range schema.GroupBy(withoutState, func(s schema.Sample) string { return s.Pool }) {
		if row, _ := b.FindRow(samples[0].Pool); row.IsFinished() { // a row that failed has all of its pool's samples
			changing.Rows = append(changing.Rows, NewRow(row.PoolInfo, samples))
		}
	}
	b.Rows = slices.DeleteFunc(slices.Clone(b.Rows), func(row Row) bool { return row.IsFinished() && !row.InState })
	return b.InEachState(), []Board{sparse, changing}
}
