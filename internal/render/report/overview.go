package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

const overviewLegend = "Each cell is a pool's ratio to the leader of its row: 2 is twice the time, or half the goodput. Where each pool ran once, it is the total time. " +
	"★ is ahead of every other ranked pool, ☆ is ahead of every other library (lib), = is tied for the lead, and ? is undecided. " +
	"A ratio in brackets is not ranked: it is of code with no pool, a pool with no worker limit or a pool with no rival. " +
	"✕ did not finish, ↓ could not hold the arrival rate, and 0/s finished no task on time in most samples. " +
	"– does not support the scenario, and an empty cell was not run. The summary does not count that for code with no pool, or for a library that runs only loops or streams."

// The marks in an overview's cells.
const markLeader, markLibrary, markFailed, markFellBehind, markNoGoodput = "★", "☆", "✕", "↓", "0/s"

// An overview is a matrix of every pool's ratio in every scenario.
type overview struct {
	Common string // the phrases that all scenario names share, which the row titles omit
	Pools  []string
	Rows   []overviewRow
}

type overviewRow struct {
	Title, Anchor string
	Result        string // of the pool that the ratios are relative to
	Cells         []overviewCell
	board         ranking.Board
}

type overviewCell struct {
	Text, Class, Tooltip  string
	row                   ranking.Row // empty if the pool was not run
	isOmitted, isShortest bool        // it could have run and did not; its one sample took the least time
}

// sortPoolsByRank returns the pools of boards by median rank. An unranked pool counts as worse than any ranked one.
func sortPoolsByRank(boards []ranking.Board) (pools []string) {
	ranks := map[string][]float64{}
	for _, board := range boards {
		for rank, row := range board.Rows {
			if ranks[row.Name] == nil {
				pools = append(pools, row.Name)
			}
			if row.Standing == "" {
				rank += len(board.Rows)
			}
			ranks[row.Name] = append(ranks[row.Name], float64(rank))
		}
	}
	slices.SortStableFunc(pools, func(a, b string) int { return cmp.Compare(stats.Median(ranks[a]), stats.Median(ranks[b])) })
	return pools
}

func newOverview(header schema.Header, boards []ranking.Board, runAnchor string) overview {
	common, titles := splitScenarioNames(boards)
	matrix := overview{Common: common, Pools: sortPoolsByRank(boards)}
	for i, board := range boards {
		row := overviewRow{Title: titles[i], Anchor: formatAnchor(runAnchor, i), board: board}
		reference, found := board.FindReference()
		if found && !board.HasRival(reference) && board.Rows[0].HasRatio() && board.Rows[0].Name != reference.Name {
			reference = board.Rows[0] // a ratio of 1 to itself would say nothing of a pool that has no rival
			row.Result = reference.Name + ": "
		}
		if found && !showsTotalTime(board) {
			row.Result += formatResult(board, reference)
		}
		leadingLibrary := board.FindLeadingLibrary()
		for _, pool := range matrix.Pools {
			var cell overviewCell
			if cell.row, found = board.FindRow(pool); found {
				cell.Text, cell.Class, cell.Tooltip = formatOverviewCell(board, cell.row, reference)
			}
			cell.isOmitted = !found && couldRun(header.FindPool(pool), board)
			cell.isShortest = showsTotalTime(board) && board.Rows[0].Name == pool && cell.row.IsFinished()
			if cell.row.FellBehind {
				cell.Text, cell.Class = cell.Text+markFellBehind, "failed"
			}
			if pool == leadingLibrary {
				cell.Text += markLibrary
			}
			row.Cells = append(row.Cells, cell)
		}
		matrix.Rows = append(matrix.Rows, row)
	}
	return matrix
}

func formatAnchor(runAnchor string, scenarioIndex int) string {
	return fmt.Sprint(runAnchor, "-", scenarioIndex+1)
}

func formatOverviewCell(board ranking.Board, row, reference ranking.Row) (text, class, tooltip string) {
	logRatio, _ := board.Compare(row, reference)
	ratio, interval := formatRatioDigits(logRatio.Exp().Center), formatInterval(logRatio.Exp())
	switch standing := board.GetOutcome(row); {
	case hasFailed(row):
		return markFailed, "failed", string(row.GetTypicalSample().Status)
	case !row.IsFinished():
		return "–", "", string(schema.Unsupported)
	case row.IsDivergent() && board.RankedBy.HigherIsBetter:
		return markNoGoodput, "failed", "no task on time"
	case row.IsDivergent():
		return "", "failed", "its waits grow with the run"
	case showsTotalTime(board):
		return formatTotalTime(row.Samples[0].Wall), "", "one sample"
	case row.PairCount == 0:
		return "?", "open", "no round with the leader in this state"
	case standing == "" || !board.HasRival(row):
		if row.Name != reference.Name && !logRatio.IsAbove(0) && !logRatio.IsBelow(0) {
			ratio += "?"
		}
		return "(" + ratio + ")", "", "not ranked, " + interval
	case standing == stats.Leads:
		return markLeader, "s0", "leads"
	case standing == stats.Tied:
		return "=" + ratio, "s0", "tied, " + interval
	case standing == stats.Undecided:
		return ratio + "?", "open", "undecided, " + interval
	}
	return ratio, getRatioClass(row.GetRatio().Center), "behind, " + interval
}

// ratioClassLimits are the upper ratio limits of the CSS classes s1 to s4. A higher ratio has s5.
var ratioClassLimits = []float64{1.25, 2, 5, 20}

func getRatioClass(ratio float64) string {
	step, _ := slices.BinarySearch(ratioClassLimits, ratio)
	return fmt.Sprint("s", step+1)
}

// GetColourKey returns the colour key: one cell for each CSS class.
func (overview) GetColourKey() []overviewCell {
	key := []overviewCell{{Text: "leads or tied", Class: "s0"}}
	for _, step := range ratioClassLimits {
		key = append(key, overviewCell{Text: fmt.Sprintf("up to %gx", step), Class: getRatioClass(step)})
	}
	return append(key, overviewCell{Text: fmt.Sprintf("over %gx", slices.Max(ratioClassLimits)), Class: getRatioClass(math.Inf(1))}, overviewCell{Text: string(stats.Undecided), Class: "open"}, overviewCell{Text: "failed", Class: "failed"})
}

func (o overview) toTable() Table {
	table := Table{Columns: []Column{{Title: cmp.Or(o.Common, "scenario")}, {Title: "leader's result"}}}
	table.AddNumericColumns(o.Pools...)
	for _, row := range o.Rows {
		cells := []string{row.Title, row.Result}
		for _, cell := range row.Cells {
			cells = append(cells, cell.Text)
		}
		table.Rows = append(table.Rows, cells)
	}
	return table
}
