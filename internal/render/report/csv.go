package report

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// A csvColumn is a column's name and the function that formats its cell.
type csvColumn struct {
	name       string
	formatCell func(resultRecord) string
}

func listCSVColumns() []csvColumn {
	columns := []csvColumn{
		{"commit", func(r resultRecord) string { return escapeCell(r.Commit) }},
		{"workload", func(r resultRecord) string { return escapeCell(r.Workload) }},
		{"trace", func(r resultRecord) string { return escapeCell(r.TraceName()) }},
	}
	for _, o := range option.Axes {
		columns = append(columns, csvColumn{o.Name, func(r resultRecord) string { return escapeCell(o.Axis.Format(r.Scenario)) }})
	}
	columns = append(columns, []csvColumn{
		{"pool", func(r resultRecord) string { return escapeCell(r.Pool) }},
		{"status", func(r resultRecord) string { return string(r.Status) }},
		{"samples", func(r resultRecord) string { return strconv.Itoa(r.Samples) }},
		{"done", func(r resultRecord) string { return strconv.FormatInt(r.Done, 10) }},
		{"holds rate", func(r resultRecord) string {
			if r.HoldsRate == nil {
				return ""
			}
			return strconv.FormatBool(*r.HoldsRate)
		}},
		{"round trip ns", func(r resultRecord) string { return strings.TrimPrefix(strconv.FormatInt(r.RoundTrip, 10), "0") }},
		{"standing", func(r resultRecord) string { return string(r.Standing) }},
		{"ratio", func(r resultRecord) string { return formatOptional(r.Ratio) }},
		{"ranked by", func(r resultRecord) string { return r.RankedBy }},
		{"ratio low", func(r resultRecord) string { return formatOptional(r.RatioLow) }},
		{"ratio high", func(r resultRecord) string { return formatOptional(r.RatioHigh) }},
	}...)
	for _, metric := range slices.Concat(schema.BenchmarkMetrics, schema.DiagnosticMetrics) {
		columns = append(columns, csvColumn{metric.Unit, func(r resultRecord) string {
			if median, found := r.Medians[metric.Unit]; found {
				return formatOptional(&median)
			}
			return ""
		}})
	}
	columns = append(columns, csvColumn{"value", func(r resultRecord) string { return formatOptional(r.Value) }})
	return append(columns, csvColumn{"note", func(r resultRecord) string { return escapeCell(joinNotes(r.Detail, r.Note)) }})
}

// WriteCSV writes a row for each pool, scenario and state of the machine. A missing value is an empty cell.
func WriteCSV(w io.Writer, runs []schema.Run) error {
	rows := listResultRecords(runs)
	records := make([][]string, 1+len(rows))
	for _, column := range listCSVColumns() {
		records[0] = append(records[0], column.name)
		for i, row := range rows {
			records[i+1] = append(records[i+1], column.formatCell(row))
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

func formatOptional(value *float64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'f', -1, 64)
}

// escapeCell keeps a spreadsheet from evaluating text as a formula.
func escapeCell(text string) string {
	text = units.ReplaceControls(text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}
