package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/render/chart"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

const grainLegend = "The size of a task is the time that it takes in a plain loop. Efficiency is a pool's speed-up over that loop, divided by the cores. " +
	"The sizes in the table, and their 95% confidence intervals, are interpolated between the sizes that ran. " +
	"The chart leaves out a point that is not known to a factor of 1.5."

// FormatGrainTitle describes the workload, workers and cores of grain.
func FormatGrainTitle(grain ranking.Grain) string {
	title := fmt.Sprintf("%s tasks on %s and %s", grain.Workload, units.Pluralize(grain.Workers, "worker"), units.Pluralize(grain.Procs, "core"))
	if grain.StateName == "" {
		return title
	}
	return title + " (" + grain.StateName + ")"
}

// NewGrainChart plots each pool's parallel efficiency against the task size.
func (s Styles) NewGrainChart(grain ranking.Grain) chart.Chart {
	plot := chart.Chart{
		X:       chart.Axis{Label: "time of one task", Log: true, Format: units.MetricFormatter(schema.Time)},
		Y:       chart.Axis{Label: "efficiency", Format: units.FormatPercent, Ticks: []float64{0, 0.25, 0.5, 0.75, 1}},
		Caption: FormatGrainTitle(grain), ReferenceY: 1 / grain.MaxSpeedup(), ReferenceLabel: "a plain loop", Legend: true, Wide: true,
	}
	for _, curve := range grain.Curves {
		series := s.newSeries(curve.Name)
		for _, point := range curve.Points {
			if point.IsPlottable {
				series.AddPoint(point.Size, point.Speedup.Center/grain.MaxSpeedup())
			}
		}
		plot.Series = append(plot.Series, series)
	}
	return plot
}

// NewGrainTable returns the smallest task size at which each pool beats the baseline, and at which it is efficient.
func NewGrainTable(grain ranking.Grain) Table {
	table := Table{Columns: []Column{
		{Title: "pool", WrapWidth: 17},
		{Title: "beats " + grain.Baseline + " from", Numeric: true}, {Title: "interval"},
		{Title: units.FormatPercent(ranking.EfficiencyThreshold) + " efficient from", Numeric: true}, {Title: "interval"},
		{Title: "note", WrapWidth: wrapRemaining, HiddenOnTerminal: true},
	}}
	for _, curve := range grain.Curves {
		row := []string{curve.Name}
		for _, size := range []stats.Interval{curve.FindMinSize(1), grain.FindEfficientSize(curve)} {
			row = append(row, FormatTaskSize(curve, size.Center), formatSizeInterval(curve, size))
		}
		options := curve.Options
		if curve.Batches != "" {
			options = "for short tasks, " + curve.Batches
		}
		table.Rows = append(table.Rows, append(row, joinNotes(curve.Caveat, options)))
	}
	return table
}

// FormatTaskSize formats a size to two significant digits. A size outside the curve, which is 0 or
// infinite, is formatted as "under" or "over" the nearest measured size.
func FormatTaskSize(curve ranking.GrainCurve, nanoseconds float64) string {
	prefix := ""
	switch {
	case nanoseconds == 0:
		prefix, nanoseconds = "under ", curve.Points[0].Size
	case math.IsInf(nanoseconds, 0):
		prefix, nanoseconds = "over ", curve.Points[len(curve.Points)-1].Size
	}
	return prefix + formatRoundedDuration(nanoseconds)
}

func formatRoundedDuration(ns float64) string {
	step := math.Pow(10, math.Floor(math.Log10(ns))-1)
	return units.FormatMetric(schema.Time, math.Round(ns/step)*step)
}

func formatSizeInterval(curve ranking.GrainCurve, size stats.Interval) string {
	switch {
	case FormatTaskSize(curve, size.Low) == FormatTaskSize(curve, size.High):
		return ""
	case size.Low == 0 && math.IsInf(size.High, 0):
		return "?"
	case size.Low == 0:
		return "up to " + FormatTaskSize(curve, size.High)
	case math.IsInf(size.High, 0):
		return FormatTaskSize(curve, size.Low) + " or more"
	}
	return FormatTaskSize(curve, size.Low) + " to " + FormatTaskSize(curve, size.High)
}

// describeGrain gives the range of the table's first sizes, and the size from which the choice of pool stops mattering.
func describeGrain(grain ranking.Grain) string {
	var faster []ranking.GrainCurve
	var others []string
	var efficientSize float64
	for _, curve := range grain.Curves {
		if curve.FindMinSize(1).IsBounded() {
			faster = append(faster, curve)
		}
		if size := grain.FindEfficientSize(curve); size.IsBounded() {
			efficientSize = max(efficientSize, size.High, curve.Points[0].Size)
		} else {
			others = append(others, curve.Name)
		}
	}
	if faster == nil {
		return "No pool is shown to be faster than " + grain.Baseline + " at these task sizes."
	}
	var sizes []string
	for _, i := range slices.Compact([]int{0, len(faster) - 1}) {
		sizes = append(sizes, FormatTaskSize(faster[i], faster[i].FindMinSize(1).Center)+" with "+faster[i].Name)
	}
	text := fmt.Sprintf("A pool is faster than %s once each task takes %s.", grain.Baseline, strings.Join(sizes, ", and up to "))
	if efficientCount := len(grain.Curves) - len(others); efficientCount > 1 {
		text += fmt.Sprintf(" The choice among %d of the %d pools stops mattering at tasks of %s, by which each is shown to be %s efficient.",
			efficientCount, len(grain.Curves), formatRoundedDuration(efficientSize), units.FormatPercent(ranking.EfficiencyThreshold))
	}
	if others != nil {
		text += " For " + joinWithAnd(others) + ", no size that ran is shown to be enough for " + units.FormatPercent(ranking.EfficiencyThreshold) + " efficiency."
	}
	return text
}
