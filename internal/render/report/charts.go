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

// newTimelineChartGroups returns charts of CPU and memory over time. The scenarios in which a limit
// stopped a pool come first, and then the longest.
func (s Styles) newTimelineChartGroups(boards []ranking.Board) (chartGroups []chartGroup) {
	const minMemory = 256 << 10 // the start of the logarithmic axis
	priority := map[string]float64{}
	for _, board := range boards {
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
