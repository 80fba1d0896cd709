package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/poolbench/poolbench/internal/analysis/history"
	"github.com/poolbench/poolbench/internal/render/chart"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

func groupTrends(h history.History) [][]*history.Trend {
	return schema.GroupBy(h.Trends, func(t *history.Trend) string { return t.Group })
}

// FormatHistory formats trends for a terminal.
func FormatHistory(h history.History) string {
	var out strings.Builder
	for _, group := range groupTrends(h) {
		table := Table{Columns: []Column{{Title: "name", WrapWidth: 34}}}
		table.AddNumericColumns("first", "latest", "commits")
		table.Columns = append(table.Columns, Column{Title: "trend"})
		var events []string
		gapCount := 0
		for _, trend := range group {
			if count := len(trend.Ratios); count > 0 {
				latest := FormatRatio(trend.Ratios[count-1])
				if trend.Latest.Low < trend.Latest.High {
					latest = FormatRatioWithInterval(trend.Latest)
				}
				table.Rows = append(table.Rows, []string{trend.Name, FormatRatio(trend.Ratios[0]), latest, fmt.Sprint(count), formatSparkline(trend.Ratios)})
			}
			for _, shift := range trend.Shifts {
				event := fmt.Sprintf("%s: a step of %+.0f%% began at %s", trend.Name, 100*shift.Change, trend.Commits[shift.From])
				if shift.To != shift.From {
					event = fmt.Sprintf("%s: a drift of %+.0f%% from %s to %s", trend.Name, 100*shift.Change, trend.Commits[shift.From], trend.Commits[shift.To])
				}
				events = append(events, FormatParagraph(event))
			}
			if gapCount = max(gapCount, trend.GapCount); trend.Failure != "" {
				events = append(events, FormatParagraph(fmt.Sprintf("%s: %s in the latest run", trend.Name, trend.Failure)))
			}
		}
		if gapCount > 0 {
			events = append(events, FormatParagraph(fmt.Sprintf("The comparisons leave up to %s, across which a change is not counted.", units.Pluralize(gapCount, "gap"))))
		}
		out.WriteString(FormatParagraph(group[0].Group) + table.FormatText() + strings.Join(events, "") + "\n")
	}
	if h.OmittedCount > 0 {
		fmt.Fprintf(&out, "The trends omit the oldest %s.\n", units.Pluralize(h.OmittedCount, "run"))
	}
	return out.String() + "Each figure is a " + h.Measure + "; higher is slower. A range is a 95% confidence interval.\n"
}

// formatSparkline draws the latest ratios. The vertical range is at least 20% of the lowest
// ratio, so that noise does not fill it.
func formatSparkline(ratios []float64) string {
	const maxPoints = 24
	ratios = ratios[max(len(ratios)-maxPoints, 0):]
	bars, low := []rune("▁▂▃▄▅▆▇█"), slices.Min(ratios)
	line := make([]rune, len(ratios))
	for i, ratio := range ratios {
		line[i] = bars[int((ratio-low)/max(slices.Max(ratios)-low, low/5)*float64(len(bars)-1))]
	}
	return string(line)
}

// RenderHistorySVG draws a chart for each group of trends. Of a large group, it prefers the trends that have a shift.
func RenderHistorySVG(h history.History) (string, error) {
	const maxTrends = 18
	last, styles := len(h.Commits)-1, Styles{}
	commitAxis := chart.Axis{
		Label: "commit", Ticks: slices.Compact([]float64{0, float64(last / 2), float64(last)}),
		Format: func(i float64) string { return fmt.Sprintf("%.7s", h.Commits[int(i)]) },
	}
	var charts []chart.Chart
	for _, group := range groupTrends(h) {
		slices.SortStableFunc(group, func(a, b *history.Trend) int { return min(len(b.Shifts), 1) - min(len(a.Shifts), 1) })
		plot := chart.Chart{Title: text.WrapSoft(units.ReplaceControls(group[0].Group), 50), X: commitAxis, Y: chart.Axis{Label: h.Measure, Log: true, Format: FormatRatio}}
		for _, trend := range group[:min(len(group), maxTrends)] {
			styles.assignStyle(trend.Name)
			series := styles.newSeries(trend.Name)
			for i, ratio := range trend.Ratios {
				series.AddPoint(float64(slices.Index(h.Commits, trend.Commits[i])), ratio)
			}
			plot.Series = append(plot.Series, series)
		}
		charts = append(charts, plot)
	}
	return chart.RenderSVG(charts...)
}
