package ranking

import (
	"cmp"
	"slices"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// A DistancePenalty is a pool's cost in the far state over its cost in the near state.
type DistancePenalty struct {
	Pool  string
	Ratio stats.Interval
}

// GetDistancePenalties returns the penalty of each pool that b has in both states, lowest first.
func (b Board) GetDistancePenalties() (penalties []DistancePenalty) {
	if b.Other == nil {
		return nil
	}
	near, far := b, *b.Other
	if near.RoundTrip > far.RoundTrip {
		near, far = far, near
	}
	for _, farRow := range far.Rows {
		nearRow, _ := near.FindRow(farRow.Name)
		if farRow.Baseline || !farRow.InState || !nearRow.InState {
			continue
		}
		if ratio := b.CompareUnpaired(farRow, nearRow, b.RankedBy); ratio.IsBounded() {
			penalties = append(penalties, DistancePenalty{farRow.Name, ratio.Exp()})
		}
	}
	slices.SortStableFunc(penalties, func(x, y DistancePenalty) int { return cmp.Compare(x.Ratio.Center, y.Ratio.Center) })
	return penalties
}

// CompareUnpaired is CompareRows for rows that finished, and need not share any round.
func (b Board) CompareUnpaired(row, reference Row, metric schema.Metric) (logRatio stats.Interval) {
	positive := schema.Metric{Value: func(sample schema.Sample) float64 { return getPositiveValue(sample, metric) }}
	return b.rule.Interval(getCostEstimate(stats.CompareUnpaired(reference.GetValues(positive), row.GetValues(positive), stats.Scale{}), metric))
}
