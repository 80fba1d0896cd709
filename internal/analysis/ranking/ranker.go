package ranking

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// RankRun returns a board for each scenario of run, in the order of its plan.
func RankRun(run schema.Run) (boards []Board) {
	ranker := NewRanker(run.Header, stats.FindStates(run.Samples))
	for _, samples := range schema.GroupBy(run.SamplesInPlanOrder(), func(s schema.Sample) schema.Scenario { return s.AsPlanned() }) {
		boards = append(boards, ranker.RankScenario(samples))
	}
	return boards
}

// A Ranker ranks the scenarios of one run.
type Ranker struct {
	header schema.Header
	states stats.States
	// RankedBy, if set, replaces the metric by which a scenario is usually ranked.
	RankedBy schema.Metric
}

// NewRanker returns the ranker for a run with that header, on a machine with those states.
func NewRanker(header schema.Header, states stats.States) Ranker {
	return Ranker{header: header, states: states}
}

// RankScenario returns the board of one scenario in its main state of the machine. It returns
// a board of all samples, in MixedState, if the state changed too often to tell them apart,
// or if that alone gives every pool enough rounds for an interval.
func (r Ranker) RankScenario(samples []schema.Sample) Board {
	if r.states.Count() == 1 {
		return r.rankByState(samples)[0]
	}
	rankMixed := func() Board {
		mixed := r
		mixed.states = stats.States{RoundTrips: []time.Duration{0}}
		board := mixed.rankByState(samples)[0]
		board.StateName = MixedState
		return board
	}
	if !stats.IsStable(r.states, samples) {
		return rankMixed()
	}
	byState := r.rankByState(samples)
	board, other := byState[0], byState[1]
	if slices.ContainsFunc(board.Rows, lacksInterval) {
		if mixed := rankMixed(); !slices.ContainsFunc(mixed.Rows, lacksInterval) {
			mixed.State, mixed.byState = board.State, byState
			return mixed
		}
	}
	other.Rows = slices.DeleteFunc(slices.Clone(other.Rows), func(r Row) bool { return r.PairCount < stats.MinSettledSamples || !r.LogRatio.IsBounded() })
	if _, found := other.FindReference(); found && len(other.Rows) > 1 {
		board.Other = &other
	}
	board.byState, board.samples, board.states = byState, samples, r.states
	return board
}

func lacksInterval(row Row) bool { return row.IsFinished() && row.PairCount < stats.MinSamples }

// rankByState returns a board for each state. The first is of the main state, in which the pools
// have the most samples; many samples of one pool count for less there than a few of each.
func (r Ranker) rankByState(samples []schema.Sample) []Board {
	scenario := samples[0].AsPlanned()
	boards, weights := make([]Board, r.states.Count()), make([]float64, r.states.Count())
	for state := range boards {
		boards[state] = Board{
			Scenario: scenario, MetricSet: schema.MetricSetFor(scenario),
			State: state, StateName: r.states.GetName(state), RoundTrip: r.states.RoundTrips[state],
			rule: stats.Rule{Alpha: stats.Alpha, Sequential: r.header.Rounds == 0},
		}
		if r.RankedBy.Value != nil {
			boards[state].RankedBy = r.RankedBy
		}
	}
	for _, poolSamples := range schema.GroupBy(samples, func(s schema.Sample) string { return s.Pool }) {
		whole := NewRow(r.header.FindPool(poolSamples[0].Pool), poolSamples)
		whole.InState = false
		for state, inState := range stats.SplitByState(r.states, poolSamples) {
			row := whole
			if whole.IsFinished() && inState != nil {
				row = NewRow(whole.PoolInfo, inState)
			}
			boards[state].Rows = append(boards[state].Rows, row)
			weights[state] += math.Log1p(float64(len(inState)))
		}
	}
	for state := range boards {
		boards[state].assignStandings()
	}
	if weights[len(weights)-1] > weights[0] {
		slices.Reverse(boards)
	}
	return boards
}

// An eligibility says which pools are ranked: those with the lowest value on their board.
type eligibility int

const (
	workerLimited eligibility = iota
	unlimited
	neverRanked // a baseline, or a divergent pool
	unfinished
)

func (r Row) getEligibility() eligibility {
	switch {
	case !r.IsFinished():
		return unfinished
	case r.Baseline || r.IsDivergent():
		return neverRanked
	case r.Caveat == schema.NoWorkerLimit:
		return unlimited
	}
	return workerLimited
}

// assignStandings chooses the reference, compares each row with it, and sorts the rows.
func (b *Board) assignStandings() {
	ranked := unfinished
	for _, row := range b.Rows {
		ranked = min(ranked, row.getEligibility())
	}
	reference := b.chooseReference(slices.DeleteFunc(slices.Clone(b.Rows), func(r Row) bool { return r.getEligibility() != ranked || !r.InState }))
	var leader *Row
	var rivals []*Row
	var logRatios []stats.Estimate
	for i := range b.Rows {
		row := &b.Rows[i]
		isRanked := row.getEligibility() == ranked && ranked < neverRanked
		if isRanked {
			row.Standing, row.IsLeader = stats.Undecided, row.Name == reference.Name
		}
		if row.IsLeader {
			leader = row
		}
		if !isRanked || row.IsLeader {
			row.LogRatio, row.PairCount = b.comparePaired(*row, reference)
			continue
		}
		var estimate stats.Estimate // a rival's interval depends on the other rivals
		if estimate, row.PairCount = estimateLogRatio(*row, reference, b.RankedBy); row.PairCount > 0 {
			rivals, logRatios = append(rivals, row), append(logRatios, estimate)
		}
	}
	for i, interval := range b.rule.GetSimultaneousIntervals(logRatios) {
		rivals[i].LogRatio, rivals[i].Standing = interval, stats.JudgeStanding(interval)
	}
	for i, row := range b.Rows {
		if row.HasRatio() && reference.Score > 0 && row.Score > 0 {
			b.Rows[i].Score = b.ScaleByRatio(reference.Score, row.GetRatio().Center)
		}
	}
	// The best estimate alone shows nothing.
	hasEvidence := slices.ContainsFunc(rivals, func(rival *Row) bool { return rival.Standing != stats.Undecided })
	if leader != nil && (hasEvidence || !b.HasRival(*leader) && len(leader.Samples) >= stats.MinSamples) {
		leader.Standing = stats.Leads
	}
	slices.SortStableFunc(b.Rows, func(x, y Row) int {
		return cmp.Or(cmp.Compare(x.getSortGroup(), y.getSortGroup()), cmp.Compare(x.LogRatio.Center, y.LogRatio.Center), cmp.Compare(x.Score, y.Score))
	})
}

func (r Row) getSortGroup() int {
	switch {
	case !r.IsFinished():
		return 3
	case r.IsDivergent():
		return 2
	case r.PairCount == 0:
		return 1
	}
	return 0
}

// chooseReference starts from the candidate with the most samples, and moves to
// whichever beats it by the most, provided that the two share enough rounds.
func (b Board) chooseReference(candidates []Row) Row {
	if len(candidates) == 0 {
		return Row{}
	}
	best := slices.MaxFunc(candidates, func(x, y Row) int { return cmp.Compare(len(x.Samples), len(y.Samples)) })
	for range candidates { // ratios over different rounds can form a cycle
		next, lowest := best, 0.0
		for _, candidate := range candidates {
			logRatio, pairCount := b.comparePaired(candidate, best)
			if pairCount >= min(stats.MinSettledSamples, (len(best.Samples)+1)/2) && logRatio.Center < lowest {
				next, lowest = candidate, logRatio.Center
			}
		}
		if next.Name == best.Name {
			break
		}
		best = next
	}
	return best
}

// Compare is CompareRows for two rows of b, on the metric that b is ranked by. A ratio to or from
// the leader has the interval of the leaderboard, which allows for the board's other comparisons.
func (b Board) Compare(row, reference Row) (logRatio stats.Interval, pairCount int) {
	switch {
	case reference.IsLeader:
		return row.LogRatio, row.PairCount
	case row.IsLeader:
		return reference.LogRatio.Negate(), reference.PairCount
	}
	return b.comparePaired(row, reference)
}

func (b Board) comparePaired(row, reference Row) (logRatio stats.Interval, pairCount int) {
	logRatio, pairCount = CompareRows(row, reference, b.RankedBy, b.rule)
	if row.Name == reference.Name {
		return stats.Interval{}, pairCount
	}
	return logRatio, pairCount
}

// CompareRows returns the logarithm of row's cost over reference's, paired by round, and
// the number of rounds that they share. Cost is metric, or its inverse if higher is better.
func CompareRows(row, reference Row, metric schema.Metric, rule stats.Rule) (logRatio stats.Interval, pairCount int) {
	estimate, pairCount := estimateLogRatio(row, reference, metric)
	if pairCount == 0 {
		return stats.Interval{}, 0
	}
	return rule.Interval(estimate), pairCount
}

func estimateLogRatio(row, reference Row, metric schema.Metric) (_ stats.Estimate, pairCount int) {
	if !row.InState || !reference.InState {
		return stats.Estimate{}, 0
	}
	referenceByRound := make(map[int][]float64, len(reference.Samples))
	for _, sample := range reference.Samples {
		referenceByRound[sample.Round] = append(referenceByRound[sample.Round], getPositiveValue(sample, metric))
	}
	var pairs []stats.Pair
	sharedRounds := map[int]bool{}
	for _, sample := range row.Samples {
		for _, value := range referenceByRound[sample.Round] {
			pairs = append(pairs, stats.Pair{Block: sample.Round, Old: value, New: getPositiveValue(sample, metric)})
			sharedRounds[sample.Round] = true
		}
	}
	if pairs == nil {
		return stats.Estimate{}, 0
	}
	return getCostEstimate(stats.ComparePaired(pairs, stats.Scale{}), metric), len(sharedRounds)
}

// getPositiveValue replaces 0, which a coarse clock or a total overload can give, so that ratios are finite.
func getPositiveValue(sample schema.Sample, metric schema.Metric) float64 {
	if metric.Unit == schema.Goodput.Unit && sample.Goodput == 0 && sample.Wall > 0 {
		return 0.5 / sample.Wall.Seconds() // half of the smallest goodput that the sample can measure
	}
	return max(metric.Value(sample), 1e-9)
}

func getCostEstimate(comparison stats.Comparison, metric schema.Metric) stats.Estimate {
	if metric.HigherIsBetter {
		return comparison.Invert()
	}
	return comparison.Estimate
}
