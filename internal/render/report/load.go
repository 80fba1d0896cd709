package report

import (
	"fmt"
	"slices"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/render/chart"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// A loadMetric is a metric with the function that reads it from a load point.
type loadMetric struct {
	schema.Metric
	getValue func(ranking.LoadPoint) float64
}

var loadMetrics = []loadMetric{
	{schema.Goodput, func(p ranking.LoadPoint) float64 { return p.Goodput }},
	{schema.Rejected, func(p ranking.LoadPoint) float64 { return p.Rejected }},
	{schema.P99, func(p ranking.LoadPoint) float64 { return p.Wait.Seconds() }},
	{schema.Response, func(p ranking.LoadPoint) float64 { return p.Response.Seconds() }},
	{schema.Memory, func(p ranking.LoadPoint) float64 { return float64(p.Memory) }},
}

func getPointSource(p ranking.LoadPoint) string {
	if p.Measured {
		return "measured"
	}
	return "simulated"
}

// FormatCondition returns the point's load, or its slowdown if it has one.
func FormatCondition(point ranking.LoadPoint) string {
	if point.Slowdown > 0 {
		return units.FormatLoad(point.Slowdown) + " slower"
	}
	return units.FormatLoad(point.Load)
}

// NewLoadTable returns a table with a row for each point.
func NewLoadTable(points []ranking.LoadPoint) Table {
	var table Table
	table.AddNumericColumns("load", "arriving")
	for _, metric := range loadMetrics {
		table.AddNumericColumns(metric.Title)
	}
	table.Columns = append(table.Columns, Column{})
	for _, point := range points {
		row := []string{FormatCondition(point), units.FormatMetric(schema.Goodput, point.Offered)}
		for _, metric := range loadMetrics {
			row = append(row, units.FormatMetric(metric.Metric, metric.getValue(point)))
		}
		source := getPointSource(point)
		if point.IsBeyondLog {
			source += " *"
		}
		table.Rows = append(table.Rows, append(row, source))
	}
	return table
}

// newLoadCharts returns a chart for each metric that is not always 0, with a series for each curve.
func (s Styles) newLoadCharts(curves []ranking.LoadCurve) (charts []chart.Chart) {
	for _, metric := range loadMetrics {
		plot := chart.Chart{X: chart.Axis{Label: "load", Format: units.FormatLoad}, Y: chart.Axis{Label: metric.Title, Format: units.MetricFormatter(metric.Metric)}}
		if metric.Unit == schema.Memory.Unit {
			plot.Y.Base = 2
		}
		maxValue := 0.0
		for _, curve := range curves {
			series := s.newSeries(curve.Name)
			for _, point := range curve.Points {
				series.AddPoint(point.Load, metric.getValue(point))
				maxValue = max(maxValue, metric.getValue(point))
			}
			plot.Series = append(plot.Series, series)
		}
		if maxValue > 0 {
			charts = append(charts, plot)
		}
	}
	return charts
}

// RenderLoadSVG draws one pool's simulated points as lines, and its measured points as dots.
func RenderLoadSVG(title string, points []ranking.LoadPoint) (svg string, err error) {
	var simulated, measured ranking.LoadCurve
	for _, point := range points {
		curve := &simulated
		if point.Measured {
			curve = &measured
		}
		curve.Name, curve.Points = getPointSource(point), append(curve.Points, point)
	}
	const blue, vermilion = 3, 7
	charts := Styles{simulated.Name: blue, measured.Name: vermilion}.newLoadCharts([]ranking.LoadCurve{simulated, measured})
	for i := range charts {
		charts[i].Series[1].PointsOnly = len(simulated.Points) > 0
		charts[i].Series = slices.DeleteFunc(charts[i].Series, func(s chart.Series) bool { return len(s.Points) == 0 })
	}
	charts[0].Title = title
	return chart.RenderGrid(2, charts...)
}

// newLoadChartGroups returns the load curves of each scenario that was run at several loads.
func (s Styles) newLoadChartGroups(boards []ranking.Board) (chartGroups []chartGroup) {
	for _, sweep := range ranking.FindLoadSweeps(boards) {
		chartGroups = append(chartGroups, chartGroup{option.DescribeScenario(sweep.Scenario), s.newLoadCharts(sweep.Curves)})
	}
	return chartGroups
}

// NewClassTable returns a table with a row for each class of a trace.
func NewClassTable(classes []schema.Class) Table {
	table := Table{Columns: []Column{{Title: "class", WrapWidth: 50}}}
	table.AddNumericColumns("requests", "rate", "work", "fan-out", "mean", "p99")
	for _, c := range classes {
		table.Rows = append(table.Rows, []string{
			c.Name, units.FormatCount(int64(c.Requests)), units.FormatMetric(schema.Goodput, c.Rate), fmt.Sprintf("%.0f%%", 100*c.WorkShare),
			units.FormatNumber(c.FanOut), units.FormatDuration(c.Mean), units.FormatDuration(c.P99),
		})
	}
	return table
}
