package report

import (
	"fmt"
	"math"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/render/chart"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

const grainLegend = "The size of a task is the time that it takes in a plain loop. Efficiency is a pool's speed-up over that loop, divided by the cores. " +
	"The sizes in the table, and their 95% confidence intervals, are interpolated between the sizes that ran."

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
			series.AddPoint(point.Size, point.Speedup.Center/grain.MaxSpeedup())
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
		for _, speedup := range []float64{1, ranking.EfficiencyThreshold * grain.MaxSpeedup()} {
			size := curve.FindMinSize(speedup)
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

// newGrainAnswer gives the smallest task size at which pools beat the baseline, and the
// smallest at which most of them are efficient.
func (s Styles) newGrainAnswer(boards []ranking.Board) (_ Answer, found bool) {
	grains := ranking.FindGrains(boards)
	if grains == nil || len(grains[0].SelectWorkerLimited()) == 0 {
		return Answer{}, false
	}
	grain, curves := grains[0], grains[0].SelectWorkerLimited()
	answer := Answer{
		Question: "How long must a task take before a pool is faster than a plain loop?",
		Caption:  "Efficiency with " + FormatGrainTitle(grain) + ". Above the dotted line, a pool is faster than a plain loop.", LineChart: new(s.NewGrainChart(grain)),
	}
	if math.IsInf(curves[0].FindMinSize(1).High, 0) {
		answer.Sentences = []string{"No pool is shown to be faster than " + grain.Baseline + " at any of these task sizes."}
		return answer, true
	}
	var sizes []string
	for i, curve := range curves {
		if size := FormatTaskSize(curve, curve.FindMinSize(1).Center); i < 3 {
			sizes = append(sizes, size+" with "+curve.Name)
		} else if i == len(curves)-1 {
			sizes = append(sizes, size+" with the slowest, "+curve.Name)
		}
	}
	answer.Sentences = []string{fmt.Sprintf("On %s, a pool is faster than a plain loop once each task takes %s.", units.Pluralize(grain.Workers, "worker"), joinWithAnd(sizes))}
	if size, poolCount := grain.FindEfficientSize(); poolCount > 1 {
		answer.Sentences = append(answer.Sentences, fmt.Sprintf("With tasks of %s, %d of the %d pools that limit their workers are shown to reach %s of the ideal speed-up.",
			formatRoundedDuration(size), poolCount, len(curves), units.FormatPercent(ranking.EfficiencyThreshold)))
	}
	return answer, true
}
