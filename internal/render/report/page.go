package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/render/chart"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// Limits per run on the size of a report. Standings tables are never omitted.
const maxDetailedScenarios, maxOverviewRows, maxScalingCharts, maxTimelines = 32, 200, 12, 4

// A page is the content of a report, which is rendered as both HTML and Markdown.
type page struct {
	Runs        []section
	Pools       []string // that any run has
	MemoryCosts Table
	Behaviour   []Table
	Hazards     []string
	Styles      Styles
}

// A section is the part of a page that shows one run.
type section struct {
	Answer
	Anchor                  string
	Notes                   []string
	Overview                *overview // nil for a single scenario
	Pools, Workloads, Terms Table
	Grains                  []grainView
	Policies                []titledTable
	Loads                   []chartGroup
	Scenarios               []scenarioView
	Curves, Timelines       []chartGroup
	OmitsCharts             bool // some charts exceeded the limits above
	Metadata                [][2]string
}

type scenarioView struct {
	Title, Anchor         string
	States                []titledTable // the standings in each state of the machine, with no title if it had one
	Plot                  chart.DotPlot
	Failures, Diagnostics Table
	Notes                 []string
}

type grainView struct {
	Title string
	Table Table
	Chart chart.Chart
}

type titledTable struct {
	Title string
	Table Table
}

func newPage(runs []schema.Run, probes []schema.Finding) page {
	costs, behaviour := partitionFindings(probes)
	content := page{Styles: Styles{}, Behaviour: newProbeTables(behaviour, 7), Hazards: DescribeHazards(probes)}
	if costs != nil {
		content.MemoryCosts = newProbeTables(costs, len(costs))[0]
	}
	isSampled := map[string]bool{}
	for i, run := range runs {
		content.Styles.AddPools(run.Pools)
		for _, sample := range run.Samples {
			isSampled[sample.Pool] = true
			content.Styles.assignStyle(sample.Pool)
		}
		content.Runs = append(content.Runs, content.Styles.newSection(run, fmt.Sprint("run", i+1)))
	}
	content.Pools = slices.Sorted(maps.Keys(isSampled))
	return content
}

// GetTitle returns the title of the document. It begins with the marker of a generated report.
func (p page) GetTitle() string {
	if len(p.Runs) == 1 {
		return "poolbench report: " + p.Runs[0].Title
	}
	return "poolbench report"
}

func (s Styles) newSection(run schema.Run, anchor string) section {
	boards := ranking.RankRun(run)
	result := section{
		Answer: s.NewAnswer(run, boards), Anchor: anchor, Metadata: listMetadata(run, boards), Notes: listRunNotes(run),
		Pools: newPoolTable(run.Header, boards), Workloads: newWorkloadTable(run.Header, boards), Terms: newTermTable(boards),
	}
	if !run.IsFinished() {
		result.Findings = append([]string{describeRun(run)}, result.Findings...)
	}
	getAnchor := func(i int) string { return fmt.Sprint(anchor, "-", i+1) }
	if len(boards) > 1 && !allShowTotalTime(boards) {
		result.Overview = new(newOverview(boards[:min(len(boards), maxOverviewRows)], getAnchor))
	}
	for _, grain := range ranking.FindGrains(boards) {
		result.Grains = append(result.Grains, grainView{FormatGrainTitle(grain), NewGrainTable(grain), s.NewGrainChart(grain)})
	}
	pairs := findPolicyPairs(boards)
	for _, pair := range pairs[:min(len(pairs), maxDetailedScenarios)] {
		result.Policies = append(result.Policies, titledTable{pair.describe(boards), pair.newTable()})
	}
	for i, board := range boards {
		view := newScenarioView(run.Header, board)
		if i < maxOverviewRows {
			view.Anchor = getAnchor(i)
		}
		if i < maxDetailedScenarios {
			view.Plot, view.Diagnostics = s.newScenarioPlot(board), newDiagnosticsTable(board)
		}
		result.Scenarios = append(result.Scenarios, view)
	}
	loads, sweeps, timelines := s.newLoadChartGroups(boards), findScalingSweeps(boards), s.newTimelineChartGroups(boards)
	for _, sweep := range sweeps[:min(len(sweeps), maxScalingCharts)] {
		result.Curves = append(result.Curves, chartGroup{sweep.caption, []chart.Chart{s.newScalingChart(sweep)}})
	}
	result.Loads, result.Timelines = loads[:min(len(loads), maxTimelines)], timelines[:min(len(timelines), maxTimelines)]
	result.OmitsCharts = len(boards) > maxDetailedScenarios || len(sweeps) > maxScalingCharts || len(loads) > maxTimelines
	return result
}

func (s Styles) newScenarioPlot(board ranking.Board) chart.DotPlot {
	if showsTotalTime(board) {
		return s.newTotalTimePlot(board)
	}
	return s.newScenarioRatioPlot(board)
}

func newScenarioView(header schema.Header, board ranking.Board) scenarioView {
	view := scenarioView{Title: option.DescribeScenario(board.Scenario), Failures: newFailuresTable(board), Notes: slices.Concat(describeDistancePenalties(board), describeExclusions(board))}
	if omission := describeOmittedPools(header, []ranking.Board{board}, "This scenario leaves out"); omission != "" {
		view.Notes = append(view.Notes, omission)
	}
	for _, state := range board.InEachState() {
		if table := NewStandingsTable(state); len(table.Rows) > 0 {
			view.States = append(view.States, titledTable{describeState(state), table})
		}
	}
	return view
}

// HasStandings reports whether any scenario has standings.
func (s section) HasStandings() bool {
	return slices.ContainsFunc(s.Scenarios, func(v scenarioView) bool { return v.States != nil })
}

// describeSamples counts the samples of run, and those that no table has.
func describeSamples(run schema.Run, boards []ranking.Board) string {
	text := units.FormatCount(int64(len(run.Samples))) + ", from " + run.Started.Format("2006-01-02 15:04 MST")
	var uncomparedCount int64
	for _, board := range boards {
		_, uncompared := board.PartitionSamples()
		for _, state := range uncompared {
			for _, row := range state.Rows {
				uncomparedCount += int64(len(row.Samples))
			}
		}
	}
	if uncomparedCount == 0 {
		return text
	}
	return text + ". No ratio uses " + units.FormatCount(uncomparedCount) + " of them, because the machine's state changed during the sample, or that state has too few samples. poolbench report --json lists them."
}

// describeDistancePenalties returns a note with each pool's cost in the far state over its cost in the near state.
func describeDistancePenalties(board ranking.Board) []string {
	var parts []string
	for _, penalty := range board.GetDistancePenalties() {
		parts = append(parts, penalty.Pool+" "+FormatRatioWithInterval(penalty.Ratio))
	}
	if parts == nil {
		return nil
	}
	return []string{"Each pool's cost with the cores far, relative to near: " + joinWithAnd(parts) + "."}
}

// listMetadata returns labelled values that describe run. The last is the command that repeats it.
func listMetadata(run schema.Run, boards []ranking.Board) [][2]string {
	var versions []string
	for _, pool := range run.Pools {
		if version := pool.Module + " " + pool.Version; pool.Module != "" && hasPool(boards, pool.Name) && !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	return [][2]string{
		{"Machine", units.FormatMachine(run.Machine)},
		{"Versions", strings.Join(slices.Concat([]string{run.Go, "commit " + run.Commit}, versions), ", ")},
		{"Samples", describeSamples(run, boards)},
		{"Command", units.QuoteCommand(slices.Concat(run.RuntimeEnv, run.Command))},
	}
}

var disclosure = ProjectPool + " is this project's own entry. It runs through the same interface, on the same terms, as every other pool."
