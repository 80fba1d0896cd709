package report

import (
	"regexp"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

// listMarkerPattern matches the start of a line that Markdown would parse as a list marker.
var listMarkerPattern = regexp.MustCompile(`^(\d*)([-+.)])`)

func escapeLine(line string) string {
	return listMarkerPattern.ReplaceAllString(escapeMarkdown(line), `$1\$2`)
}

// markLibraries returns table with "(lib)" after each name of a library, in its header and its column of pools.
func (p page) markLibraries(table Table) Table {
	mark := func(name string) string {
		if pool, _ := p.findPool(name); pool.IsLibrary() {
			return name + " (lib)"
		}
		return name
	}
	table.Columns, table.Rows = slices.Clone(table.Columns), slices.Clone(table.Rows)
	for i, column := range table.Columns {
		table.Columns[i].Title = mark(column.Title)
		for j, row := range table.Rows {
			if column.Title == "pool" {
				table.Rows[j] = slices.Replace(slices.Clone(row), i, i+1, mark(row[i]))
			}
		}
	}
	return table
}

func (p page) formatMarkdown() string {
	var out strings.Builder
	writeParagraph := func(prefix, text string) {
		if text != "" {
			out.WriteString(prefix + escapeLine(text) + "\n\n")
		}
	}
	writeBullets := func(lines []string) {
		for _, line := range lines {
			out.WriteString("- " + escapeLine(line) + "\n")
		}
		if len(lines) > 0 {
			out.WriteString("\n")
		}
	}
	writeTables := func(titlePrefix string, tables ...titledTable) {
		for _, t := range tables {
			writeParagraph(titlePrefix, t.Title)
			writeParagraph("", t.Summary)
			if len(t.Table.Rows) > 0 {
				out.WriteString(p.markLibraries(t.Table).FormatMarkdown() + "\n")
			}
		}
	}
	writeParagraph("# ", p.GetTitle())
	for i, link := range p.Links {
		url := strings.Replace(link.URL, store.ReportHTML.Name, store.ReportMarkdown.Name, 1)
		out.WriteString("[" + escapeMarkdown(link.Text) + "](<" + url + ">)" + map[bool]string{true: " · ", false: "\n\n"}[i+1 < len(p.Links)])
	}
	for _, run := range p.Runs {
		if len(p.Runs) > 1 {
			writeParagraph("# ", run.Title)
		}
		writeParagraph("", run.Question)
		writeParagraph("", strings.TrimSpace(p.GetDisclosure()+" The charts are in report.html."))
		for _, grain := range run.Grains {
			writeTables("## The smallest task that is worth a pool: ", grain.titledTable, titledTable{Summary: grainLegend})
		}
		if run.Policies != nil {
			writeTables("## ", titledTable{Title: "Blocking and rejecting", Summary: policyLegend})
			writeTables("### ", run.Policies...)
		}
		writeParagraph("## ", "Summary")
		writeBullets(run.Summary)
		writeTables("", titledTable{Table: run.Overview.toTable()}, titledTable{Summary: overviewLegend}, titledTable{Summary: run.Workloads})
		writeTables("## ", titledTable{Title: "Scenarios", Summary: standingsLegend})
		writeBullets(run.Notes)
		for _, scenario := range run.Scenarios {
			writeTables("### ", titledTable{Title: scenario.Title, Summary: scenario.Workloads})
			writeTables("With the ", append(scenario.States, scenario.Failures)...)
			writeBullets(scenario.Notes)
		}
		writeTables("## ", titledTable{Title: "Pools and terms", Table: run.Pools}, titledTable{Table: run.Terms}, titledTable{Title: "How it was run"})
		var lines []string
		for _, entry := range run.Metadata[:len(run.Metadata)-1] {
			lines = append(lines, entry[0]+": "+entry[1])
		}
		writeBullets(lines)
		out.WriteString("To repeat it:\n\n    " + units.ReplaceControls(run.Metadata[len(run.Metadata)-1][1]) + "\n\n")
	}
	if p.MemoryCosts != nil {
		writeTables("## ", append([]titledTable{{Title: "Memory per worker and per task", Summary: memoryLegend}}, p.MemoryCosts...)...)
	}
	if p.Behaviour != nil {
		writeTables("## ", append([]titledTable{{Title: "Behaviour", Summary: hazardLegend}}, p.Behaviour...)...)
		writeBullets(p.Hazards)
	}
	return strings.TrimSuffix(out.String(), "\n")
}
