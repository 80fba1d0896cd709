package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

const overviewLegend = "Each cell is a pool's ratio to the leader of its row, in the metric that the row names: 2 is twice the time, or half the goodput. " +
	"★ is the leader, = is tied with it, and ? is undecided. A ratio in brackets is not ranked: it is of a baseline, a pool with no worker limit or a pool with no rival. " +
	"✕ means that the pool did not finish, could not hold the arrival rate or finished no task on time, and any number after it is its goodput. " +
	"– means that the pool does not support the scenario, and an empty cell that it was not run."

// An overview is a matrix of every pool's ratio in every scenario.
type overview struct {
	Common    string // the phrases that all scenario names share, which the row titles omit
	Pools     []string
	IsLibrary map[string]bool
	Rows      []overviewRow
}

type overviewRow struct {
	Title, Anchor string
	Metric        string // what the ratios compare, with the reference's score
	Cells         []overviewCell
}

type overviewCell struct {
	Text    string
	Class   string // a CSS class
	Tooltip string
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

func newOverview(boards []ranking.Board, getAnchor func(i int) string) overview {
	common, titles := splitScenarioNames(boards)
	matrix := overview{Common: common, Pools: sortPoolsByRank(boards), IsLibrary: map[string]bool{}}
	for i, board := range boards {
		row := overviewRow{Title: titles[i], Anchor: getAnchor(i), Metric: board.RankedBy.Title}
		reference, found := board.FindReference()
		if found && !board.HasRival(reference) && board.Rows[0].HasRatio() && board.Rows[0].Name != reference.Name {
			// A ratio of 1 to itself would say nothing of a pool that has no rival.
			reference = board.Rows[0]
			row.Metric = reference.Name + "'s " + row.Metric
		}
		if found {
			row.Metric += " " + units.FormatMetric(board.RankedBy, reference.Score)
		}
		for _, pool := range matrix.Pools {
			var cell overviewCell
			if poolRow, found := board.FindRow(pool); found {
				cell, matrix.IsLibrary[pool] = newOverviewCell(board, poolRow, reference), poolRow.Module != ""
			}
			row.Cells = append(row.Cells, cell)
		}
		matrix.Rows = append(matrix.Rows, row)
	}
	return matrix
}

func newOverviewCell(board ranking.Board, row, reference ranking.Row) overviewCell {
	failure := getFailureReason(row)
	switch {
	case failure != "" && row.IsFinished() && !row.IsDivergent():
		return overviewCell{"✕ " + units.FormatMetric(board.RankedBy, row.Score), "failed", failure}
	case failure != "":
		return overviewCell{"✕", "failed", failure}
	case !row.IsFinished():
		return overviewCell{Text: "–", Tooltip: string(schema.Unsupported)}
	case row.PairCount == 0:
		return overviewCell{"?", "open", "no round with the leader in this state"}
	case row.Standing == "" || !board.HasRival(row):
		logRatio, _ := board.Compare(row, reference)
		return overviewCell{Text: "(" + formatRatioDigits(logRatio.Exp().Center) + ")", Tooltip: "not ranked, " + formatInterval(logRatio.Exp())}
	}
	ratio, tooltip := row.GetRatio().Center, fmt.Sprintf("%s, %s", row.Standing, formatInterval(row.GetRatio()))
	switch row.Standing {
	case stats.Leads:
		return overviewCell{"★", "s0", string(row.Standing)}
	case stats.Tied:
		return overviewCell{"=" + formatRatioDigits(ratio), "s0", tooltip}
	case stats.Undecided:
		return overviewCell{formatRatioDigits(ratio) + "?", "open", tooltip}
	default:
		return overviewCell{formatRatioDigits(ratio), getRatioClass(ratio), tooltip}
	}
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
	return append(key, overviewCell{Text: fmt.Sprintf("over %gx", slices.Max(ratioClassLimits)), Class: getRatioClass(math.Inf(1))}, overviewCell{Text: string(stats.Undecided), Class: "open"}, overviewCell{Text: "✕", Class: "failed"})
}

func (o overview) toTable() Table {
	table := Table{Columns: []Column{{Title: cmp.Or(o.Common, "scenario")}, {Title: "leader's result"}}}
	table.AddNumericColumns(o.Pools...)
	for _, row := range o.Rows {
		cells := []string{row.Title, row.Metric}
		for _, cell := range row.Cells {
			cells = append(cells, cell.Text)
		}
		table.Rows = append(table.Rows, cells)
	}
	return table
}
