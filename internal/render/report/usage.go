package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

const diagnosticsLegend = "Medians of one sample. Switches are the operating system's context switches: many mean that threads often sleep and wake. " +
	"Collections are garbage collections. A pool that reuses its workers starts few goroutines. " +
	"A large heap is a backlog of queued tasks, and large stacks are many live goroutines."

// newDiagnosticsTable returns the diagnostic metrics of the pools that finished.
func newDiagnosticsTable(board ranking.Board) Table {
	table := Table{Columns: []Column{{Title: "pool"}}}
	for _, metric := range schema.DiagnosticMetrics {
		table.AddNumericColumns(metric.Title)
	}
	table.Columns = append(table.Columns, Column{Title: "design", WrapWidth: wrapRemaining})
	for _, row := range board.Rows {
		if !row.IsFinished() {
			continue
		}
		cells := []string{row.Name}
		for _, metric := range schema.DiagnosticMetrics {
			cell := ""
			if row.Samples[0].HasMetric(metric) {
				cell = units.FormatMetric(metric, row.GetMedian(metric))
			}
			cells = append(cells, cell)
		}
		table.Rows = append(table.Rows, append(cells, row.About))
	}
	return table
}

// newFailuresTable returns the progress and resource usage of the pools that failed.
func newFailuresTable(board ranking.Board) Table {
	table := Table{Columns: []Column{{Title: "pool"}, {Title: "status"}, {Title: "samples", Numeric: true}}}
	table.AddNumericColumns("tasks done", "time", "CPU", "memory", "goroutines")
	table.Columns = append(table.Columns, Column{Title: "note", WrapWidth: wrapRemaining}, Column{Title: "detail", WrapWidth: wrapRemaining})
	for _, row := range board.Rows {
		if sample := row.GetTypicalSample(); hasFailed(row) {
			table.Rows = append(table.Rows, []string{
				row.Name, string(sample.Status), fmt.Sprintf("%d of %d", len(row.Failed), len(row.Samples)),
				units.FormatCount(sample.Done), units.FormatDuration(sample.Wall), units.FormatDuration(sample.CPU()),
				units.FormatBytes(float64(sample.Memory())), units.FormatCount(sample.PeakGoroutines), formatPoolNote(row), sample.Detail,
			})
		}
	}
	return table
}

// describeBackpressure explains the memory in a table of failures: a pool either blocks its submitter or accepts every task.
func describeBackpressure(board ranking.Board) (text string) {
	stopped := slices.DeleteFunc(slices.Clone(board.Rows), func(row ranking.Row) bool {
		return row.Baseline || !row.GetTypicalSample().HitLimit()
	})
	if first := board.Rows[0].Samples[0]; len(stopped) < 2 || first.IsPaced() || first.IsTree || first.Feed != "" {
		return ""
	}
	acceptsAll := func(row ranking.Row) bool {
		return row.Caveat == schema.NoWorkerLimit || row.Caveat == schema.UnboundedQueue
	}
	for _, rows := range schema.GroupBy(stopped, acceptsAll) {
		var memory []float64
		for _, row := range rows {
			memory = append(memory, float64(row.GetTypicalSample().Memory()))
		}
		reason := "That memory is bounded because the pool blocks its submitter when it is full: the remaining tasks wait in the caller, which makes no progress."
		if acceptsAll(rows[0]) {
			reason = "That memory grows because the pool accepts every task, and never blocks its submitter."
		}
		text += fmt.Sprintf("%s used %s. %s ", joinWithAnd(listDistinct(rows, getPoolName)), formatRange(schema.Memory, memory), reason)
	}
	return strings.TrimSpace(text)
}
