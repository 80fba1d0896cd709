package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/poolbench/poolbench/internal/analysis/history"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/render/chart"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// groupTrends groups trends by scenario, reference and conditions, which getTitle describes.
func groupTrends(trends []*history.Trend) (groups [][]*history.Trend, getTitle func(*history.Trend) string) {
	conditionsVary := slices.ContainsFunc(trends, func(t *history.Trend) bool { return t.Conditions != trends[0].Conditions })
	getTitle = func(trend *history.Trend) string {
		title := fmt.Sprintf("%s, against %s", option.DescribeScenario(trend.Scenario), trend.Reference)
		if conditionsVary {
			title += "; on " + trend.Conditions.String()
		}
		return title
	}
	return schema.GroupBy(trends, getTitle), getTitle
}

// FormatTrends formats trends for a terminal.
func FormatTrends(trends []*history.Trend) string {
	var out strings.Builder
	groups, getTitle := groupTrends(trends)
	for _, group := range groups {
		table := Table{Columns: []Column{{Title: "pool", WrapWidth: 22}, {Title: "first", Numeric: true}, {Title: "latest", Numeric: true}, {Title: "commits", Numeric: true}, {Title: "trend"}}}
		var events []string
		for _, trend := range group {
			if count := len(trend.Ratios); count > 0 {
				table.Rows = append(table.Rows, []string{trend.Pool, FormatRatio(trend.Ratios[0]), FormatRatio(trend.Ratios[count-1]), fmt.Sprint(count), formatSparkline(trend.Ratios)})
			}
			for _, shift := range trend.Shifts {
				events = append(events, formatShift(trend.Pool, shift, trend.Commits))
			}
			if trend.Failure != "" {
				events = append(events, FormatParagraph(fmt.Sprintf("%s: %s in the latest run", trend.Pool, trend.Failure)))
			}
		}
		out.WriteString(FormatParagraph(getTitle(group[0])) + table.FormatText() + strings.Join(events, "") + "\n")
	}
	return out.String() + "Each figure is a ratio to the reference pool in the same run; higher is slower.\n"
}

func formatShift(name string, shift stats.Shift, commits []string) string {
	if shift.To != shift.From {
		return FormatParagraph(fmt.Sprintf("%s: a drift of %+.0f%% from %s to %s", name, 100*shift.Change, commits[shift.From], commits[shift.To]))
	}
	return FormatParagraph(fmt.Sprintf("%s: a step of %+.0f%% began at %s", name, 100*shift.Change, commits[shift.From]))
}

func newCommitAxis(commits []string) chart.Axis {
	last := len(commits) - 1
	return chart.Axis{
		Label: "commit", Ticks: slices.Compact([]float64{0, float64(last / 2), float64(last)}),
		Format: func(i float64) string { return fmt.Sprintf("%.7s", commits[int(i)]) },
	}
}

// formatSparkline draws the latest ratios. The vertical range is at least 20% of the lowest
// ratio, so that noise does not fill it.
func formatSparkline(ratios []float64) string {
	const maxPoints = 40
	ratios = ratios[max(len(ratios)-maxPoints, 0):]
	bars, low := []rune("▁▂▃▄▅▆▇█"), slices.Min(ratios)
	line := make([]rune, len(ratios))
	for i, ratio := range ratios {
		line[i] = bars[int((ratio-low)/max(slices.Max(ratios)-low, low/5)*float64(len(bars)-1))]
	}
	return string(line)
}

// RenderTrendsSVG draws a chart for each scenario.
func RenderTrendsSVG(records []history.Record, trends []*history.Trend) (string, error) {
	styles := Styles{}
	for _, record := range records {
		for _, pool := range record.Pools {
			styles.assignStyle(pool)
		}
	}
	commits := listDistinct(records, func(r history.Record) string { return r.Commit })
	var charts []chart.Chart
	groups, getTitle := groupTrends(trends)
	for _, group := range groups {
		plot := chart.Chart{Title: text.WrapSoft(getTitle(group[0]), 50), X: newCommitAxis(commits), Y: chart.Axis{Label: "ratio to the reference", Log: true, Format: FormatRatio}}
		for _, trend := range group {
			series := styles.newSeries(trend.Pool)
			for i, ratio := range trend.Ratios {
				series.AddPoint(float64(slices.Index(commits, trend.Commits[i])), ratio)
			}
			plot.Series = append(plot.Series, series)
		}
		charts = append(charts, plot)
	}
	return chart.RenderSVG(charts...)
}
