package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/render/chart"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// Styles maps each pool to a style index, so that it has the same colour in every chart.
type Styles map[string]int

// assignStyle returns the style of pool, and assigns the next one if it has none.
func (s Styles) assignStyle(pool string) int {
	if _, known := s[pool]; !known {
		s[pool] = len(s)
	}
	return s[pool]
}

// AddPools assigns styles to pools in order, so that they do not depend on which pools a chart shows.
func (s Styles) AddPools(pools []schema.PoolInfo) {
	for _, pool := range pools {
		s.assignStyle(pool.Name)
	}
}

func (s Styles) newSeries(pool string) chart.Series {
	return chart.Series{Name: pool, Style: s.assignStyle(pool)}
}

// A chartGroup is a row of charts under one caption.
type chartGroup struct {
	Caption string
	Charts  []chart.Chart
}

// formatSecondsTick formats a tick in seconds where FormatSeconds would use minutes, so that it stays a round number.
func formatSecondsTick(seconds float64) string {
	if 0 < seconds && seconds < 1 {
		return units.FormatSeconds(seconds)
	}
	return fmt.Sprintf("%.6g s", seconds)
}

// newTimelineChartGroups returns charts of CPU and memory over time, for the scenarios that give every
// pool the same tasks. Those in which a limit stopped a pool come first, and then the longest.
func (s Styles) newTimelineChartGroups(boards []ranking.Board) (chartGroups []chartGroup) {
	const minMemory = 256 << 10 // the start of the logarithmic axis
	priority := map[string]float64{}
	for _, board := range boards {
		if board.Duration > 0 && !board.IsPaced() { // each pool had its own number of tasks
			continue
		}
		timeAxis := chart.Axis{Label: "time", Format: formatSecondsTick}
		cpu := chart.Chart{X: timeAxis, Y: chart.Axis{Label: "CPU time used", Format: timeAxis.Format}}
		memory := chart.Chart{X: timeAxis, Y: chart.Axis{Label: "resident memory", Log: true, Base: 2, Format: units.FormatBytes}}
		if board.Rows[0].GetTypicalSample().StartRSS > 0 {
			memory.Y.Label = "memory added"
		}
		caption := option.DescribeScenario(board.Scenario)
		for _, row := range board.Rows {
			sample := row.GetTypicalSample()
			cpuSeries, memorySeries := s.newSeries(row.Name), s.newSeries(row.Name)
			for _, point := range sample.Timeline {
				cpuSeries.AddPoint(point.At.Seconds(), point.CPU.Seconds())
				memorySeries.AddPoint(point.At.Seconds(), max(float64(point.RSS-sample.StartRSS), minMemory))
			}
			if sample.HitLimit() {
				cpuSeries.Stopped, memorySeries.Stopped = true, true
				priority[caption] += 1e6
			}
			if len(cpuSeries.Points) > 1 || cpuSeries.Stopped {
				cpu.Series, memory.Series = append(cpu.Series, cpuSeries), append(memory.Series, memorySeries)
				priority[caption] += sample.Wall.Seconds()
			}
		}
		if cpu.Series != nil {
			chartGroups = append(chartGroups, chartGroup{caption, []chart.Chart{cpu, memory}})
		}
	}
	slices.SortStableFunc(chartGroups, func(a, b chartGroup) int { return cmp.Compare(priority[b.Caption], priority[a.Caption]) })
	return chartGroups
}

func (s Styles) newScalingChartGroup(sweep ranking.ScalingSweep) chartGroup {
	const maxTicks, maxPoints = 6, 50
	boards := sweep.Boards
	plot := chart.Chart{
		X: chart.Axis{Label: sweep.Axis.Name, Log: true, Format: units.FormatNumber},
		Y: chart.Axis{Label: boards[0].RankedBy.Title, Log: true, Format: units.MetricFormatter(boards[0].RankedBy)},
	}
	var plotted []ranking.Board
	for i := 0; i < len(boards); i += 1 + len(boards)/maxPoints {
		plotted = append(plotted, boards[i])
		if len(boards) <= maxTicks {
			plot.X.Ticks = append(plot.X.Ticks, sweep.GetAxisValue(boards[i].Scenario))
		}
	}
	for _, rows := range ranking.GroupRowsByPool(plotted, ranking.Row.IsPlottable) {
		series := s.newSeries(rows[0].Name)
		for _, row := range rows {
			series.AddPoint(sweep.GetAxisValue(row.Samples[0].Scenario), row.Score)
		}
		plot.Series = append(plot.Series, series)
	}
	return chartGroup{appendStateName("By "+sweep.Axis.Name+": "+option.DescribeScenario(sweep.Common), boards[0]), []chart.Chart{plot}}
}

// newScenarioRatioPlot plots each pool's ratio to the leader with its confidence interval.
// A filled dot is the machine's main state, and a hollow dot is the other.
func (s Styles) newScenarioRatioPlot(board ranking.Board) chart.DotPlot {
	format := func(ratio float64) string { return fmt.Sprintf("%.6gx", ratio) }
	plot := chart.DotPlot{Caption: option.DescribeScenario(board.Scenario), X: chart.Axis{Label: "ratio to the leader", Log: true, Format: format}, ReferenceX: 1}
	if board.Other != nil {
		plot.X.Label += fmt.Sprintf(": ● cores %s, ○ cores %s", board.StateName, board.Other.StateName)
	}
	for _, mainRow := range board.Rows {
		if !mainRow.HasRatio() {
			continue
		}
		var dots []chart.Dot
		for i, state := range board.InEachState() {
			if row, found := state.FindRow(mainRow.Name); found && row.HasRatio() {
				ratio := row.GetRatio()
				dots = append(dots, chart.Dot{Value: ratio.Center, Low: ratio.Low, High: ratio.High, IsHollow: i > 0})
			}
		}
		plot.Rows = append(plot.Rows, chart.DotRow{Name: mainRow.Name, Style: s.assignStyle(mainRow.Name), Dots: dots})
	}
	if len(plot.Rows) < 2 {
		plot.Rows = nil
	}
	return plot
}
