// Package ranking ranks the pools of one run. It prints nothing.
package ranking

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// A Board is the leaderboard of one scenario in one state of the machine.
type Board struct {
	schema.Scenario
	schema.MetricSet
	Rows []Row // the pools that finished, best first, and then those that did not

	State     int           // its index in the run's stats.States
	StateName string        // near, far or MixedState, or "" if the run had one state
	RoundTrip time.Duration // the median in that state; 0 if it was not measured
	// Other is the scenario in the state in which it has fewer samples, if it has
	// enough there. It has only the pools that can be compared in that state.
	Other *Board

	rule    stats.Rule
	byState []Board // with every pool; nil unless the samples can be split by state
	// samples and states are what the board was ranked from. They are set if its StateName is near or far.
	samples []schema.Sample
	states  stats.States
}

// MixedState is the StateName of a board that has the samples of both states.
const MixedState = "mixed"

// A Row is one pool's samples in one scenario.
type Row struct {
	schema.PoolInfo
	// Samples are those in the board's state. If the pool has none there, or did
	// not finish, they are all of its samples.
	Samples    []schema.Sample
	Failed     []schema.Sample // one is enough for the pool to have no metrics
	InState    bool            // it finished, and Samples are in the board's state
	FellBehind bool            // it could not hold the rate in at least half of its samples

	// Score is the board's RankedBy metric. For a row that HasRatio it is the reference's median scaled by
	// that ratio, since the row's own median is of other rounds, in which the machine had another speed.
	Score     float64
	LogRatio  stats.Interval // of its cost to that of the board's reference
	PairCount int            // the rounds in which both ran; if 0, there is no LogRatio
	Standing  stats.Standing // empty if it is not ranked
	IsLeader  bool           // it is ranked and has the best estimate; its standing may still be Undecided
}

// NewRow returns the row of one pool's samples, which are taken to be comparable.
func NewRow(pool schema.PoolInfo, samples []schema.Sample) Row {
	row := Row{PoolInfo: pool, Samples: samples}
	behindCount := 0
	for _, sample := range samples {
		if sample.Failed() {
			row.Failed = append(row.Failed, sample)
		} else if sample.Latency != nil && sample.Latency.FellBehind {
			behindCount++
		}
	}
	if row.IsFinished() {
		row.InState, row.FellBehind = true, 2*behindCount >= len(samples)
		row.Score = row.GetMedian(schema.MetricSetFor(samples[0].Scenario).RankedBy)
	}
	return row
}

// IsFinished reports whether every sample was OK.
func (r Row) IsFinished() bool { return len(r.Failed) == 0 }

// HasTooFewTasks reports whether most samples were sized by time, and had fewer tasks than workers.
func (r Row) HasTooFewTasks() bool {
	tasks := r.GetMedian(schema.Metric{Value: func(s schema.Sample) float64 { return float64(s.Tasks) }})
	return r.Samples[0].Duration > 0 && !r.Baseline && tasks < float64(r.Samples[0].Workers)
}

// IsDivergent reports whether r's score gives no usable ratio, so that it cannot be ranked:
// it is the ever-growing latency of a pool that fell behind, or a goodput of 0.
func (r Row) IsDivergent() bool {
	if r.IsFinished() && schema.MetricSetFor(r.Samples[0].Scenario).RankedBy.Unit == schema.Goodput.Unit {
		return r.Score == 0
	}
	return r.FellBehind
}

// HasRatio reports whether GetRatio is a measurement. A goodput of 0 has no finite ratio.
func (r Row) HasRatio() bool { return r.PairCount > 0 && (!r.IsDivergent() || r.Score > 0) }

// GetRatio returns the ratio of r's cost to that of the board's reference.
func (r Row) GetRatio() stats.Interval { return r.LogRatio.Exp() }

// GetValues returns metric for each sample.
func (r Row) GetValues(metric schema.Metric) []float64 {
	values := make([]float64, len(r.Samples))
	for i, sample := range r.Samples {
		values[i] = metric.Value(sample)
	}
	return values
}

// GetMedian returns the median of metric.
func (r Row) GetMedian(metric schema.Metric) float64 { return stats.Median(r.GetValues(metric)) }

// GetEstimate returns the figure that tables show for metric. It is the median, except that
// Score replaces the median of its metric, and CPU time is scaled as the time per task is.
func (r Row) GetEstimate(metric schema.Metric) float64 {
	switch rankedBy := schema.MetricSetFor(r.Samples[0].Scenario).RankedBy; {
	case metric.Unit == rankedBy.Unit:
		return r.Score
	case metric.Unit == schema.CPU.Unit && rankedBy.Unit == schema.Time.Unit && r.Score > 0:
		return r.GetMedian(metric) * r.Score / r.GetMedian(rankedBy)
	}
	return r.GetMedian(metric)
}

// IsPlottable reports whether r's score is known well enough to be drawn without its interval.
func (r Row) IsPlottable() bool {
	isReference := r.LogRatio == stats.Interval{}
	return r.InState && r.PairCount > 0 && (isReference || len(r.Samples) == 1 || stats.IsPlottable(r.LogRatio))
}

// ScaleByRatio returns the value of b's metric that costs ratio times as much as value.
func (b Board) ScaleByRatio(value, ratio float64) float64 {
	if b.RankedBy.HigherIsBetter {
		return value / ratio
	}
	return value * ratio
}

// GetTypicalSample returns the sample of median wall time or, if any failed, a failed
// one. A fault of the pool is preferred to a limit.
func (r Row) GetTypicalSample() schema.Sample {
	if !r.IsFinished() {
		return r.Failed[max(slices.IndexFunc(r.Failed, schema.Sample.IsFault), 0)]
	}
	byTime := slices.SortedFunc(slices.Values(r.Samples), func(a, b schema.Sample) int { return cmp.Compare(a.Wall, b.Wall) })
	return byTime[len(byTime)/2]
}

// FindReference returns the row that ratios are relative to: the leader or, if no
// pool is ranked, the best of the others that finished.
func (b Board) FindReference() (Row, bool) {
	if leader, found := b.FindLeader(); found {
		return leader, true
	}
	return b.FindRowFunc(func(r Row) bool { return r.PairCount > 0 && r.LogRatio == stats.Interval{} })
}

// FindLeader returns the ranked pool with the best estimate.
func (b Board) FindLeader() (Row, bool) {
	return b.FindRowFunc(func(r Row) bool { return r.IsLeader })
}

// FindRow returns the named pool's row.
func (b Board) FindRow(pool string) (Row, bool) {
	return b.FindRowFunc(func(r Row) bool { return r.Name == pool })
}

// FindRowFunc returns the first row that matches.
func (b Board) FindRowFunc(matches func(Row) bool) (Row, bool) {
	if i := slices.IndexFunc(b.Rows, matches); i >= 0 {
		return b.Rows[i], true
	}
	return Row{}, false
}

// SelectRows returns the rows that have standing.
func (b Board) SelectRows(standing stats.Standing) (rows []Row) {
	for _, row := range b.Rows {
		if row.Standing == standing {
			rows = append(rows, row)
		}
	}
	return rows
}

// HasRival reports whether a pool other than row is ranked.
func (b Board) HasRival(row Row) bool {
	return slices.ContainsFunc(b.Rows, func(other Row) bool { return other.Name != row.Name && other.Standing != "" })
}

// GetOutcome returns row's standing, except that the leader Leads only if every other
// ranked pool is Behind. Otherwise it is Tied with one of them, or Undecided.
func (b Board) GetOutcome(row Row) stats.Standing {
	switch {
	case row.Standing != stats.Leads:
		return row.Standing
	case b.SelectRows(stats.Tied) != nil:
		return stats.Tied
	case b.SelectRows(stats.Undecided) != nil || b.SelectRows(stats.Behind) == nil:
		return stats.Undecided
	}
	return stats.Leads
}

// InEachState returns b, and b.Other if there is one.
func (b Board) InEachState() []Board {
	if b.Other == nil {
		return []Board{b}
	}
	return []Board{b, *b.Other}
}

// InOneState returns each board in the state that most of them are in, so that they can be plotted on one curve.
func InOneState(boards []Board) []Board {
	var counts [2]int
	for _, board := range boards {
		counts[board.State]++
	}
	state := slices.Index(counts[:], max(counts[0], counts[1]))
	chosen := slices.Clone(boards)
	for i, board := range boards {
		for _, inState := range board.byState {
			if inState.State == state {
				chosen[i] = inState
			}
		}
	}
	return chosen
}

// GroupRowsByPool returns the rows of boards that match, grouped by pool, as points of curves.
func GroupRowsByPool(boards []Board, matches func(Row) bool) [][]Row {
	var rows []Row
	for _, board := range boards {
		for _, row := range board.Rows {
			if matches(row) {
				rows = append(rows, row)
			}
		}
	}
	return schema.GroupBy(rows, func(row Row) string { return row.Name })
}

// GetThroughput returns the tasks that r's pool finished each second, including those of the warm-up.
func (r Row) GetThroughput() float64 {
	return r.GetMedian(schema.Metric{Value: func(s schema.Sample) float64 { return float64(s.Done) / max(s.Wall, 1).Seconds() }})
}
