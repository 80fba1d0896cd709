package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

const policyLegend = "Each pool's results when it blocks the submitter, and when it rejects the task. A dash means that it has no result under that policy. " +
	"The capacity is the tasks a second that a blocking pool finished, on time or not, while it could not hold the arrival rate."

// newPolicySection returns each pool's metrics under both policies, with a summary of that table.
func newPolicySection(p ranking.PolicyPair, boards []ranking.Board) titledTable {
	table := Table{Columns: []Column{{Title: "pool"}, {Title: "higher goodput"}}}
	type column struct {
		board  ranking.Board
		metric schema.Metric
	}
	columns := []column{
		{p.Blocking, schema.Goodput}, {p.Rejecting, schema.Goodput}, {p.Rejecting, schema.Rejected},
		{p.Blocking, schema.Response}, {p.Rejecting, schema.Response}, {p.Blocking, schema.Memory}, {p.Rejecting, schema.Memory},
	}
	for _, c := range columns {
		table.AddNumericColumns(c.metric.Title + ", " + string(c.board.OnFull))
	}
	table.Columns[4].Title = schema.Rejected.Title
	table.Columns = append(table.Columns, Column{Title: "capacity", Numeric: true}, Column{Title: "note", WrapWidth: wrapRemaining})
	values, capacities := make([][]float64, len(columns)), []float64{}
	for _, rows := range schema.GroupBy(slices.Concat(p.Rejecting.Rows, p.Blocking.Rows), getPoolName) {
		cells := []string{rows[0].Name, cmp.Or(p.ChoosePolicy(rows[0].Name), "–")}
		for i, c := range columns {
			cell := "–"
			if row, found := c.board.FindRow(rows[0].Name); found && row.IsFinished() {
				cell, values[i] = units.FormatMetric(c.metric, row.GetEstimate(c.metric)), append(values[i], row.GetEstimate(c.metric))
			}
			cells = append(cells, cell)
		}
		capacity := ""
		if row, _ := p.Blocking.FindRow(rows[0].Name); row.FellBehind {
			capacity, capacities = units.FormatMetric(schema.Goodput, row.GetThroughput()), append(capacities, row.GetThroughput())
		}
		table.Rows = append(table.Rows, append(cells, capacity, formatPoolNote(rows[0])))
	}
	summary := fmt.Sprintf("%s tasks arrive a second", units.FormatNumber(p.Blocking.MeanRate()))
	if len(capacities) > 0 {
		summary += ", and the capacity is " + formatRange(schema.Goodput, capacities)
	}
	summary += fmt.Sprintf(". The goodput is %s when the pools block. It is %s when they reject, and they reject %s of the tasks.",
		formatRange(schema.Goodput, values[0]), formatRange(schema.Goodput, values[1]), formatRange(schema.Rejected, values[2]))
	p.Blocking.OnFull = "" // the title has no policy
	return titledTable{Title: FormatShortName(p.Blocking, boards), Summary: summary, Table: table}
}
