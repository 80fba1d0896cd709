package report

import (
	"regexp"
	"strings"

	"github.com/poolbench/poolbench/internal/units"
)

// listMarkerPattern matches the start of a line that Markdown would parse as a list marker.
var listMarkerPattern = regexp.MustCompile(`^(\d*)([-+.)])`)

func escapeLine(line string) string {
	return listMarkerPattern.ReplaceAllString(escapeMarkdown(line), `$1\$2`)
}

func (p page) formatMarkdown() string {
	var out strings.Builder
	writeBullets := func(lines []string) {
		for _, line := range lines {
			out.WriteString("- " + escapeLine(line) + "\n")
		}
		if len(lines) > 0 {
			out.WriteString("\n")
		}
	}
	writeTable := func(table Table) {
		if len(table.Rows) > 0 {
			out.WriteString(table.FormatMarkdown() + "\n")
		}
	}
	out.WriteString("# " + escapeMarkdown(p.GetTitle()) + "\n\n")
	for _, run := range p.Runs {
		if len(p.Runs) > 1 {
			out.WriteString("# " + escapeMarkdown(run.Title) + "\n\n")
		}
		out.WriteString("**" + escapeMarkdown(strings.TrimSpace(run.Question)) + "**\n\n" + escapeLine(strings.Join(run.Sentences, " ")) + "\n\n")
		writeBullets(run.Findings)
		out.WriteString(strings.TrimSpace(escapeLine(run.Omission)+" "+disclosure) + " The charts are in report.html.\n\n")
		if run.Overview != nil {
			out.WriteString("## Overview\n\n")
			writeTable(run.Overview.toTable())
			out.WriteString(overviewLegend + "\n\n")
		}
		out.WriteString("## Pools, workloads and terms\n\n")
		writeTable(run.Pools)
		writeTable(run.Workloads)
		writeTable(run.Terms)
		if run.Policies != nil {
			out.WriteString("## Blocking and rejecting\n\n" + policyLegend + "\n\n")
		}
		for _, pair := range run.Policies {
			out.WriteString("### " + escapeMarkdown(pair.Title) + "\n\n")
			writeTable(pair.Table)
		}
		for _, grain := range run.Grains {
			out.WriteString("## The smallest task that is worth a pool: " + escapeMarkdown(grain.Title) + "\n\n" + grainLegend + "\n\n")
			writeTable(grain.Table)
		}
		out.WriteString("## Scenarios\n\n" + standingsLegend + "\n\n")
		writeBullets(run.Notes)
		for _, scenario := range run.Scenarios {
			out.WriteString("### " + escapeMarkdown(scenario.Title) + "\n\n")
			for _, state := range scenario.States {
				if state.Title != "" {
					out.WriteString("With the " + state.Title + ":\n\n")
				}
				writeTable(state.Table)
			}
			writeTable(scenario.Failures)
			writeBullets(scenario.Notes)
		}
		out.WriteString("## How it was run\n\n")
		var lines []string
		for _, entry := range run.Metadata[:len(run.Metadata)-1] {
			lines = append(lines, entry[0]+": "+entry[1])
		}
		writeBullets(lines)
		out.WriteString("To repeat it:\n\n    " + units.ReplaceControls(run.Metadata[len(run.Metadata)-1][1]) + "\n\n")
	}
	if p.MemoryCosts.Rows != nil {
		out.WriteString("## Memory per worker and per task\n\n" + memoryLegend + "\n\n")
		writeTable(p.MemoryCosts)
	}
	if p.Behaviour != nil {
		out.WriteString("## Behaviour\n\n" + hazardLegend + "\n\n")
		for _, table := range p.Behaviour {
			writeTable(table)
		}
		writeBullets(p.Hazards)
	}
	return strings.TrimSuffix(out.String(), "\n")
}
