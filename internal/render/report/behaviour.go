package report

import (
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/schema"
)

const hazardLegend = "! marks a hazard: the pool can hang, crash, lose work or exhaust a resource there. " +
	"It may be by design, as a crash on a panic is in any goroutine."

const memoryLegend = "Live heap and stacks after a garbage collection."

// probeDefinitions says what each probe of package pooltest finds out.
var probeDefinitions = map[string]string{
	"limit":        "whether more tasks ever run at once than there are workers",
	"saturation":   "whether every worker can run a task at once",
	"stranding":    "whether a task can wait while a worker is free",
	"backpressure": "what Submit does when the pool is full",
	"nested":       "what happens when tasks submit to their own full pool",
	"panic":        "what a panic in a task does",
	"goexit":       "what runtime.Goexit in a task does",
	"close":        "what Close does with queued tasks and blocked submitters",
	"leak":         "whether goroutines are left after Close",
	"retention":    "whether a finished task's closure can be collected",
	"idle":         "whether an idle or full pool uses CPU",
	"order":        "the order in which tasks start on one worker",
	"overtaking":   "whether later tasks start before earlier ones on 8 workers",
	"burst":        "whether idle workers exit after a burst",
	"per-worker":   "the memory of a busy worker",
	"per-queued":   "the memory of a queued task, without its closure",
	"after-burst":  "the memory left 3 s after 10,500 tasks on 500 workers",
}

// partitionFindings separates the findings of the memory probes from those of the behaviour probes.
func partitionFindings(findings []schema.Finding) (memory, behaviour []schema.Finding) {
	for _, finding := range findings {
		if strings.HasPrefix(probeDefinitions[finding.Probe], "the memory") {
			memory = append(memory, finding)
		} else {
			behaviour = append(behaviour, finding)
		}
	}
	return memory, behaviour
}

const defaultsSuffix = " (defaults)"

// markDefaults renames the findings of a pool that had its library's defaults, where check also probed it
// with the benchmark's options. A plain name means the pool with those options everywhere else.
func markDefaults(findings []schema.Finding, pools []schema.PoolInfo) []schema.Finding {
	names, findings := listDistinct(findings, getSubject), slices.Clone(findings)
	for i, finding := range findings {
		if slices.ContainsFunc(pools, func(p schema.PoolInfo) bool {
			return p.Name == finding.Pool && slices.Contains(names, p.Name+" "+p.Options)
		}) {
			findings[i].Pool += defaultsSuffix
		}
	}
	return findings
}

func getSubject(finding schema.Finding) string { return finding.Pool }
func getProbe(finding schema.Finding) string   { return finding.Probe }

func formatOutcome(finding schema.Finding) string {
	if finding.Hazard {
		return finding.Outcome + " !"
	}
	return finding.Outcome
}

// newProbeTables returns tables with a row for each pool and a column for each probe. Their summaries define the probes.
func newProbeTables(findings []schema.Finding, probesPerTable int) (tables []titledTable) {
	cells := map[[2]string]string{}
	for _, finding := range findings {
		cells[[2]string{finding.Pool, finding.Probe}] = formatOutcome(finding)
	}
	for probes := range slices.Chunk(listDistinct(findings, getProbe), probesPerTable) {
		table := Table{Columns: []Column{{Title: "pool", WrapWidth: 22}}}
		var definitions []string
		for _, probe := range probes {
			table.Columns, definitions = append(table.Columns, Column{Title: probe}), append(definitions, probe+": "+probeDefinitions[probe]+".")
		}
		for _, pool := range listDistinct(findings, getSubject) {
			row := []string{pool}
			for _, probe := range probes {
				row = append(row, cells[[2]string{pool, probe}])
			}
			table.Rows = append(table.Rows, row)
		}
		tables = append(tables, titledTable{Summary: strings.Join(definitions, " "), Table: table})
	}
	return tables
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
func FormatBehaviour(findings []schema.Finding, pools []schema.PoolInfo) string {
	var out strings.Builder
	findings = markDefaults(findings, pools)
	memory, behaviour := partitionFindings(findings)
	for _, probes := range slices.Concat(newProbeTables(memory, 4), newProbeTables(behaviour, 4)) {
		out.WriteString(probes.Table.FormatText() + FormatParagraph(probes.Summary) + "\n")
	}
	out.WriteString(FormatParagraph(hazardLegend+` "not seen" is not proof; --json gives the number of tries.`) + "\n")
	for _, line := range DescribeHazards(findings) {
		out.WriteString(FormatParagraph(line))
	}
	return out.String()
}
