package ranking

import (
	"github.com/poolbench/poolbench/internal/stats"
)

// An Outcome is what one scenario shows about a pool, relative to a reference pool.
type Outcome string

// The outcomes. A pool that fails or cannot run the scenario is Worse than one that succeeds.
const (
	Better     Outcome = "better"
	Worse      Outcome = "worse"
	Tied       Outcome = "tied"
	Undecided  Outcome = "undecided"
	BothFailed Outcome = "both failed"
	NotRun     Outcome = "not run" // one of the two has no sample
)

// A PairResult compares two pools in one scenario.
type PairResult struct {
	Outcome    Outcome
	Ratio      stats.Interval // of the pool's cost to the reference's
	RoundCount int            // in which both ran; 0 if there is no Ratio
}

// ComparePools compares the named pools, in the board's state of the machine.
func (b Board) ComparePools(pool, reference string) PairResult {
	row, hasRow := b.FindRow(pool)
	referenceRow, hasReference := b.FindRow(reference)
	switch {
	case !hasRow || !hasReference:
		return PairResult{Outcome: NotRun}
	case !row.hasResult() && !referenceRow.hasResult():
		return PairResult{Outcome: BothFailed}
	case !row.IsFinished():
		return PairResult{Outcome: Worse}
	case !referenceRow.IsFinished():
		return PairResult{Outcome: Better}
	}
	logRatio, roundCount := b.Compare(row, referenceRow)
	result := PairResult{Outcome: Undecided}
	switch {
	case roundCount == 0:
	case stats.JudgeStanding(logRatio) == stats.Tied:
		result.Outcome = Tied
	case logRatio.IsAbove(0):
		result.Outcome = Worse
	case logRatio.IsBelow(0):
		result.Outcome = Better
	}
	if row.hasResult() && referenceRow.hasResult() { // a ratio to a divergent score depends on the sample's length
		result.Ratio, result.RoundCount = logRatio.Exp(), roundCount
	}
	return result
}

func (r Row) hasResult() bool { return r.IsFinished() && !r.IsDivergent() }

// FindLeadingLibrary returns the library that is shown to be ahead of each other ranked library, or "".
func (b Board) FindLeadingLibrary() string {
	var libraries []string
	for _, row := range b.Rows {
		if row.IsLibrary() && row.Standing != "" {
			libraries = append(libraries, row.Name)
		}
	}
	if len(libraries) < 2 {
		return ""
	}
	for _, other := range libraries[1:] {
		if b.ComparePools(other, libraries[0]).Outcome != Worse {
			return ""
		}
	}
	return libraries[0]
}
