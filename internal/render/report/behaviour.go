package report

import (
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/analysis/history"
	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
)

const hazardLegend = "! marks a hazard: the pool can hang, crash, lose work or exhaust a resource there. " +
	"It may be by design, as a crash on a panic is in any goroutine."

const memoryLegend = "Live heap and stacks after a garbage collection: for each busy worker, for each queued task without its closure, " +
	"and in total, 3 s after a burst of 10,500 tasks on 500 workers."

// partitionFindings separates the findings of the memory probes from those of the behaviour probes.
func partitionFindings(findings []schema.Finding) (memory, behaviour []schema.Finding) {
	for _, finding := range findings {
		switch finding.Probe {
		case "per-worker", "per-queued", "after-burst":
			memory = append(memory, finding)
		default:
			behaviour = append(behaviour, finding)
		}
	}
	return memory, behaviour
}

// newProbeTables returns tables with a row for each pool and a column for each probe.
func newProbeTables(findings []schema.Finding, probesPerTable int) (tables []Table) {
	cells := map[[2]string]string{}
	for _, finding := range findings {
		cells[[2]string{finding.Pool, finding.Probe}] = finding.Outcome
		if finding.Hazard {
			cells[[2]string{finding.Pool, finding.Probe}] += " !"
		}
	}
	pools := listDistinct(findings, func(finding schema.Finding) string { return finding.Pool })
	probes := listDistinct(findings, func(finding schema.Finding) string { return finding.Probe })
	for chunk := range slices.Chunk(probes, probesPerTable) {
		table := Table{Columns: []Column{{Title: "pool", WrapWidth: 22}}}
		for _, probe := range chunk {
			table.Columns = append(table.Columns, Column{Title: probe})
		}
		for _, pool := range pools {
			row := []string{pool}
			for _, probe := range chunk {
				row = append(row, cells[[2]string{pool, probe}])
			}
			table.Rows = append(table.Rows, row)
		}
		tables = append(tables, table)
	}
	return tables
}

// listDistinct returns the distinct keys of items, in order of first appearance.
func listDistinct[T schema.Finding | ranking.Row | ranking.Board | *compare.Change | history.Record](items []T, getKey func(T) string) (keys []string) {
	for _, group := range schema.GroupBy(items, getKey) {
		keys = append(keys, getKey(group[0]))
	}
	return keys
}

// DescribeHazards returns a line with the evidence for each finding that is a hazard.
func DescribeHazards(findings []schema.Finding) (lines []string) {
	for _, finding := range findings {
		if finding.Hazard {
			lines = append(lines, finding.Pool+", "+finding.Probe+": "+finding.Outcome+"; "+finding.Evidence)
		}
	}
	return lines
}

// FormatBehaviour formats the probes' findings for a terminal.
func FormatBehaviour(findings []schema.Finding) string {
	var out strings.Builder
	memory, behaviour := partitionFindings(findings)
	for _, table := range newProbeTables(memory, 4) {
		out.WriteString(table.FormatText() + FormatParagraph(memoryLegend) + "\n")
	}
	for _, table := range newProbeTables(behaviour, 4) {
		out.WriteString(table.FormatText() + "\n")
	}
	out.WriteString(FormatParagraph(hazardLegend+` "not seen" is not proof; --json gives the number of tries.`) + "\n")
	for _, line := range DescribeHazards(findings) {
		out.WriteString(FormatParagraph(line))
	}
	return out.String()
}
