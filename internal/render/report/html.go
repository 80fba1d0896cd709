package report

import (
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/render/chart"
)

var (
	//go:embed report.html.tmpl
	htmlSource string
	//go:embed report.css
	styleSheet string
)

var legends = map[string]string{
	"standings": standingsLegend, "hazard": hazardLegend, "overview": overviewLegend, "grain": grainLegend,
	"memory": memoryLegend, "policy": policyLegend, "diagnostics": diagnosticsLegend,
}

// rowsPerHeader is the interval at which the overview repeats its header.
const rowsPerHeader = 20

func (p page) writeHTML(w io.Writer) error {
	parsed, err := template.New("").Funcs(template.FuncMap{
		"legend": func(name string) string { return legends[name] },
		// Package chart escapes all text.
		"svg": func(c chart.Chart, caption string) (template.HTML, error) {
			c.Caption = caption
			wide, wideErr := chart.RenderSVG(c)
			c.Compact = true
			compact, compactErr := chart.RenderSVG(c)
			return template.HTML(`<div class="desktop">` + wide + `</div><div class="phone">` + compact + `</div>`), errors.Join(wideErr, compactErr)
		},
		"dotPlot":    func(plot chart.DotPlot) template.HTML { return template.HTML(plot.RenderSVG()) },
		"styleSheet": p.formatStyleSheet,
		"poolClass":  p.getPoolClass,
		"poolLabel":  p.formatPoolLabel,
		"table":      p.formatHTMLTable,
		"startsPage": func(rowIndex int) bool { return rowIndex%rowsPerHeader == 0 },
	}).Parse(htmlSource)
	if err != nil {
		return err
	}
	return parsed.Execute(w, p)
}

// formatStyleSheet adds the rules that colour each pool, and highlight it while its checkbox is checked.
func (p page) formatStyleSheet() template.CSS {
	var out strings.Builder
	out.WriteString(styleSheet)
	for _, pool := range p.Pools {
		fmt.Fprintf(&out, ".%[1]s{--colour:%[2]s}body:has(#%[1]s:checked) .%[1]s{--opacity:1;--weight:700;--highlight:#ffe98a}\n", p.getPoolClass(pool.Name), chart.GetCSSColor(p.Styles[pool.Name]))
	}
	return template.CSS(out.String())
}

// getPoolClass returns the CSS class of a pool, which is also the ID of its checkbox, or "" if it has none.
func (p page) getPoolClass(name string) string {
	if pool, found := p.findPool(name); found {
		return chart.GetCSSClass(p.Styles[pool.Name])
	}
	return ""
}

// formatPoolLabel returns a pool's name as the label of its checkbox.
func (p page) formatPoolLabel(name string) template.HTML {
	text := template.HTMLEscapeString(name)
	pool, found := p.findPool(name)
	if pool.IsLibrary() {
		text += " <small>lib</small>"
	}
	if found {
		text = fmt.Sprintf("<label for=%q>%s</label>", p.getPoolClass(name), text)
	}
	return template.HTML(text)
}

// formatHTMLTable returns table in a region that scrolls by keyboard, with the accessible name label.
// It omits the optional closing tags and quotes, because cells make up most of a large report.
func (p page) formatHTMLTable(table Table, label string) template.HTML {
	if len(table.Rows) == 0 {
		return ""
	}
	poolColumn := slices.IndexFunc(table.Columns, func(column Column) bool { return column.Title == "pool" })
	var out strings.Builder
	fmt.Fprintf(&out, `<div class="scroll" tabindex="0" role="region" aria-label="%s"><table><tr>`, template.HTMLEscapeString(label))
	for i, column := range table.Columns {
		out.WriteString("<th" + formatCellClass(column, i == max(poolColumn, 0), "") + ">" + template.HTMLEscapeString(column.Title))
	}
	for _, row := range table.Rows {
		poolClass := ""
		if poolColumn >= 0 {
			poolClass = p.getPoolClass(row[poolColumn])
		}
		fmt.Fprintf(&out, "\n<tr class=%q>", poolClass)
		for i, cell := range row {
			text := template.HTMLEscapeString(cell)
			if i == poolColumn {
				text = string(p.formatPoolLabel(cell))
			}
			if i == max(poolColumn, 0) {
				out.WriteString("<th scope=row class=name>" + text)
			} else {
				out.WriteString("<td" + formatCellClass(table.Columns[i], false, cell) + ">" + text)
			}
		}
	}
	return template.HTML(out.String() + "</table></div>")
}

// formatCellClass returns the class attribute of a cell. A numeric cell needs none.
func formatCellClass(column Column, isRowName bool, cell string) string {
	switch {
	case isRowName:
		return " class=name"
	case column.Numeric:
		return ""
	case strings.HasSuffix(cell, " !"):
		return ` class="text hazard"`
	case column.WrapWidth == wrapRemaining && cell != "":
		return ` class="text wrap"`
	}
	return " class=text"
}
