package ranking

import (
	"cmp"
	"slices"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// A PolicyPair is one scenario under both overflow policies.
type PolicyPair struct{ Blocking, Rejecting Board }

// FindPolicyPairs returns the pairs of boards, with the highest arrival rate first.
func FindPolicyPairs(boards []Board) (pairs []PolicyPair) {
	byScenario := map[schema.Scenario]Board{}
	for _, board := range boards {
		byScenario[board.Scenario] = board
	}
	for _, board := range boards {
		scenario := board.Scenario
		scenario.OnFull = schema.Reject
		if rejecting, found := byScenario[scenario]; found && board.OnFull == schema.Block {
			pairs = append(pairs, PolicyPair{board, rejecting})
		}
	}
	slices.SortStableFunc(pairs, func(a, b PolicyPair) int { return cmp.Compare(b.Blocking.MeanRate(), a.Blocking.MeanRate()) })
	return pairs
}

// ChoosePolicy returns the policy under which pool is shown to have the higher goodput,
// or else "tied" or "undecided". It is empty unless the pool finished under both.
func (p PolicyPair) ChoosePolicy(pool string) string {
	blocking, hasBlocking := p.Blocking.FindRow(pool)
	rejecting, hasRejecting := p.Rejecting.FindRow(pool)
	if !hasBlocking || !hasRejecting || !blocking.IsFinished() || !rejecting.IsFinished() {
		return ""
	}
	logRatio := p.Blocking.CompareUnpaired(blocking, rejecting, schema.Goodput)
	switch standing := stats.JudgeStanding(logRatio); {
	case standing == stats.Behind:
		return string(schema.Reject)
	case standing == stats.Undecided && logRatio.IsBelow(0):
		return string(schema.Block)
	default:
		return string(standing)
	}
}
