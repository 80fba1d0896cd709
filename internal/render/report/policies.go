package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/render/chart"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// A policyPair is one scenario under both overflow policies.
type policyPair struct{ blocking, rejecting ranking.Board }

func findPolicyPairs(boards []ranking.Board) (pairs []policyPair) {
	byScenario := map[schema.Scenario]ranking.Board{}
	for _, board := range boards {
		byScenario[board.Scenario] = board
	}
	for _, board := range boards {
		scenario := board.Scenario
		scenario.OnFull = schema.Reject
		if rejecting, found := byScenario[scenario]; found && board.OnFull == schema.Block {
			pairs = append(pairs, policyPair{board, rejecting})
		}
	}
	return pairs
}

// describe describes the scenario, without its policy.
func (p policyPair) describe(boards []ranking.Board) string {
	board := p.blocking
	board.OnFull = ""
	return FormatShortName(board, boards)
}

// findHighestGoodput returns the finished pool of board that has the highest median goodput.
func findHighestGoodput(board ranking.Board) (best ranking.Row, found bool) {
	for _, row := range board.Rows {
		if row.IsFinished() && (!found || row.GetMedian(schema.Goodput) > best.GetMedian(schema.Goodput)) {
			best, found = row, true
		}
	}
	return best, found
}

// FormatWholeNumber formats a value with all of its digits, such as "3,870".
func FormatWholeNumber(value float64) string { return units.FormatCount(int64(math.Round(value))) }

// newPolicyAnswer compares rejecting with blocking at the highest arrival rate that ran with both.
func (s Styles) newPolicyAnswer(boards []ranking.Board) (_ Answer, found bool) {
	pairs := findPolicyPairs(boards)
	if pairs == nil {
		return Answer{}, false
	}
	pair := slices.MaxFunc(pairs, func(a, b policyPair) int { return cmp.Compare(a.blocking.MeanRate(), b.blocking.MeanRate()) })
	rejecting, hasRejecting := findHighestGoodput(pair.rejecting)
	blocking, hasBlocking := findHighestGoodput(pair.blocking)
	if !hasRejecting || !hasBlocking {
		return Answer{}, false
	}
	conclusion := "At the highest load, neither blocking nor rejecting is shown to be better."
	if logRatio := pair.blocking.CompareUnpaired(blocking, rejecting, schema.Goodput); logRatio.IsAbove(0) {
		conclusion = "At the highest load, rejecting is better than blocking."
	} else if logRatio.IsBelow(0) {
		conclusion = "At the highest load, blocking is better than rejecting."
	}
	answer := Answer{
		Question: "Should a full pool block or reject?",
		Caption:  "Tasks that finish on time in “" + pair.describe(boards) + "”. Higher is better.", DotPlot: s.newPolicyPlot(pair),
		Sentences: []string{conclusion, fmt.Sprintf("When %s tasks arrive a second, the best pool that rejects the excess finishes %s a second on time, and the best that blocks finishes %s.",
			FormatWholeNumber(rejecting.GetLoadPoint().Offered), FormatWholeNumber(rejecting.GetMedian(schema.Goodput)), FormatWholeNumber(blocking.GetMedian(schema.Goodput)))},
	}
	if leader, _ := pair.rejecting.FindLeader(); pair.rejecting.GetOutcome(leader) == stats.Tied {
		tied := append([]string{leader.Name}, getPoolNames(pair.rejecting.SelectRows(stats.Tied))...)
		answer.Sentences = append(answer.Sentences, "When they reject, "+joinWithAnd(tied)+" are tied for the lead.")
	} else {
		answer.Sentences = append(answer.Sentences, describeBoard(pair.rejecting, boards))
	}
	if slowest := slices.MaxFunc(boards, func(a, b ranking.Board) int { return cmp.Compare(a.Slowdown, b.Slowdown) }); slowest.Slowdown > 1 {
		answer.Findings = []string{describeSlowdown(slowest)}
	}
	return answer, true
}

// describeSlowdown gives each pool's goodput on a board whose tasks are slowed.
func describeSlowdown(board ranking.Board) string {
	var results []string
	for _, row := range board.Rows {
		if name := row.Name; row.IsFinished() && board.TracksCompletion() {
			if board.MaxWait > 0 && row.HasMaxWait {
				name += " (with a max wait of " + units.FormatDuration(board.MaxWait) + ")"
			}
			results = append(results, FormatWholeNumber(row.GetMedian(schema.Goodput))+" with "+name)
		}
	}
	if results == nil {
		return ""
	}
	return fmt.Sprintf("When tasks take %s as long, the number that finish on time each second is %s.", units.FormatLoad(board.Slowdown), joinWithAnd(results))
}

// listPools returns the rows of p's pools, under the rejecting policy where a pool ran with both.
func (p policyPair) listPools() (rows []ranking.Row) {
	for _, group := range schema.GroupBy(slices.Concat(p.rejecting.Rows, p.blocking.Rows), func(row ranking.Row) string { return row.Name }) {
		rows = append(rows, group[0])
	}
	return rows
}

func (s Styles) newPolicyPlot(pair policyPair) chart.DotPlot {
	plot := chart.DotPlot{Caption: option.DescribeScenario(pair.rejecting.Scenario), X: chart.Axis{Label: "goodput a second: ● rejecting, ○ blocking", Format: units.FormatNumber}}
	for _, pool := range pair.listPools() {
		dotRow := s.newDotRow(pool.Name)
		for _, board := range []ranking.Board{pair.rejecting, pair.blocking} {
			if row, found := board.FindRow(pool.Name); found && row.IsFinished() {
				dotRow.Dots = append(dotRow.Dots, chart.Dot{Value: row.GetMedian(schema.Goodput), IsHollow: board.OnFull == schema.Block})
			}
		}
		plot.Rows = append(plot.Rows, dotRow)
	}
	return plot
}

const policyLegend = "Each pool's medians when it blocks the submitter, and when it rejects the task. A dash means that the pool has no result under that policy."

// newTable returns each pool's metrics under both policies, side by side.
func (p policyPair) newTable() Table {
	metrics, boards := []schema.Metric{schema.Goodput, schema.Response, schema.Memory}, []ranking.Board{p.blocking, p.rejecting}
	table := Table{Columns: []Column{{Title: "pool"}}}
	for _, metric := range metrics {
		for _, board := range boards {
			table.AddNumericColumns(metric.Title + ", " + string(board.OnFull))
		}
	}
	table.Columns = append(table.Columns, Column{Title: "note", WrapWidth: wrapRemaining})
	for _, pool := range p.listPools() {
		cells := []string{pool.Name}
		for _, metric := range metrics {
			for _, board := range boards {
				cell := "–"
				if row, found := board.FindRow(pool.Name); found && row.IsFinished() {
					cell = units.FormatMetric(metric, row.GetMedian(metric))
				}
				cells = append(cells, cell)
			}
		}
		table.Rows = append(table.Rows, append(cells, formatPoolNote(pool)))
	}
	return table
}
