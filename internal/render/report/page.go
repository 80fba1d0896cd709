package report

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/render/chart"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// Limits per run on the size of a report. Standings tables are never omitted.
const maxDetailedScenarios, maxOverviewRows, maxScalingCharts, maxTimelines = 32, 200, 8, 4

// A page is the content of a report, which is rendered as both HTML and Markdown.
type page struct {
	Links                  []link // to the index and to the reports beside this one
	Runs                   []section
	Pools                  []schema.PoolInfo // that any run has
	MemoryCosts, Behaviour []titledTable
	Hazards                []string
	Styles                 Styles
}

type link struct{ Text, URL string }

// A section is the part of a page that shows one run.
type section struct {
	Title, Question, Anchor string
	Grains                  []grainView
	Policies                []titledTable
	Loads                   []chartGroup
	Summary                 []string
	Overview                overview
	Workloads               string // defines those of the overview
	Notes                   []string
	Scenarios               []scenarioView
	Curves, Timelines       []chartGroup
	OmitsCharts             bool // some charts exceeded the limits above
	Pools, Terms            Table
	Metadata                [][2]string
}

type scenarioView struct {
	Title, Anchor, Workloads string
	States                   []titledTable // the standings in each state of the machine, with no title if it had one
	Plot                     chart.DotPlot
	Failures                 titledTable
	Diagnostics              Table
	Notes                    []string
}

type grainView struct {
	titledTable
	Chart chart.Chart
}

type titledTable struct {
	Title, Summary string
	Table          Table
}

func newPage(runs []schema.Run, probes []schema.Finding, links []link) page {
	content := page{Links: links, Styles: Styles{}, Pools: listSampledPools(runs)}
	var declaredPools []schema.PoolInfo
	for i, run := range runs {
		declaredPools = append(declaredPools, run.Pools...)
		content.Styles.AddPools(slices.Concat(run.Pools, content.Pools))
		content.Runs = append(content.Runs, content.Styles.newSection(run, formatRunAnchor(i)))
	}
	probes = markDefaults(probes, declaredPools)
	costs, behaviour := partitionFindings(probes)
	content.MemoryCosts, content.Behaviour, content.Hazards = newProbeTables(costs, 7), newProbeTables(behaviour, 7), DescribeHazards(probes)
	return content
}

func formatRunAnchor(runIndex int) string { return fmt.Sprint("run", runIndex+1) }

// listSampledPools returns the pools that have a sample in any run, sorted by name.
func listSampledPools(runs []schema.Run) []schema.PoolInfo {
	byName := map[string]schema.PoolInfo{}
	for _, run := range runs {
		for _, sample := range run.Samples {
			byName[sample.Pool] = run.FindPool(sample.Pool)
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b schema.PoolInfo) int { return strings.Compare(a.Name, b.Name) })
}

// findPool returns the pool that a table's cell names. In the findings of check, options can follow the name.
func (p page) findPool(cell string) (_ schema.PoolInfo, found bool) {
	withoutOptions, _, _ := strings.Cut(cell, " ")
	for _, name := range []string{cell, withoutOptions} {
		if i := slices.IndexFunc(p.Pools, func(pool schema.PoolInfo) bool { return pool.Name == name }); i >= 0 {
			return p.Pools[i], true
		}
	}
	return schema.PoolInfo{}, false
}

// GetTitle returns the title of the document. It begins with the marker of a generated report.
func (p page) GetTitle() string {
	if len(p.Runs) == 1 {
		return "poolbench report: " + p.Runs[0].Title
	}
	return "poolbench report"
}

// GetDisclosure says which pool is this project's, if the page has it.
func (p page) GetDisclosure() string { return formatDisclosure(p.Pools) }

func formatDisclosure(pools []schema.PoolInfo) string {
	if !slices.ContainsFunc(pools, func(pool schema.PoolInfo) bool { return pool.Name == ProjectPool }) {
		return ""
	}
	return ProjectPool + " is this project's own entry. The notes beside each result say where the pools' options and limits differ."
}

// ProjectPool is the name of the pool that this project implements.
const ProjectPool = "stealing"

func getRunTitle(header schema.Header) string {
	if header.Title == "" && header.Suite != "" {
		return "Results of " + filepath.Base(header.Suite)
	}
	return cmp.Or(header.Title, "Goroutine pools compared")
}

func (s Styles) newSection(run schema.Run, anchor string) section {
	boards := ranking.RankRun(run)
	result := section{
		Title: getRunTitle(run.Header), Question: run.Question, Anchor: anchor, Metadata: listMetadata(run, boards), Notes: listRunNotes(run),
		Pools: newPoolTable(run.Header, boards), Workloads: defineWorkloads(run.Header, boards...), Terms: newTermTable(boards),
	}
	if !run.IsFinished() {
		result.Summary = append(result.Summary, describeRun(run))
	}
	if len(boards) > maxOverviewRows {
		result.Summary = append(result.Summary, fmt.Sprintf("This summary and its table have the first %d of %d scenarios.", maxOverviewRows, len(boards)))
	}
	if len(boards) > 0 {
		result.Overview = newOverview(run.Header, boards[:min(len(boards), maxOverviewRows)], anchor)
		result.Summary = removeEmpty(slices.Concat(result.Summary, result.Overview.summarize(), []string{describeOmittedPools(run.Header, boards, "This run leaves out")})...)
	}
	for _, grain := range ranking.FindGrains(boards) {
		result.Grains = append(result.Grains, grainView{titledTable{FormatGrainTitle(grain), describeGrain(grain), NewGrainTable(grain)}, s.NewGrainChart(grain)})
	}
	pairs := ranking.FindPolicyPairs(boards)
	for _, pair := range pairs[:min(len(pairs), maxDetailedScenarios)] {
		result.Policies = append(result.Policies, newPolicySection(pair, boards))
	}
	for i, board := range boards {
		view := newScenarioView(run.Header, board)
		if i < maxOverviewRows {
			view.Anchor, view.Workloads = formatAnchor(anchor, i), defineWorkloads(run.Header, board)
		}
		if i < maxDetailedScenarios {
			view.Plot, view.Diagnostics = s.newScenarioRatioPlot(board), newDiagnosticsTable(board)
		}
		result.Scenarios = append(result.Scenarios, view)
	}
	loads, sweeps, timelines := s.newLoadChartGroups(boards), ranking.FindScalingSweeps(boards), s.newTimelineChartGroups(boards)
	for _, sweep := range sweeps[:min(len(sweeps), maxScalingCharts)] {
		result.Curves = append(result.Curves, s.newScalingChartGroup(sweep))
	}
	result.Loads, result.Timelines = loads[:min(len(loads), maxTimelines)], timelines[:min(len(timelines), maxTimelines)]
	result.OmitsCharts = len(boards) > maxDetailedScenarios || len(sweeps) > maxScalingCharts || len(loads) > maxTimelines
	return result
}

func newScenarioView(header schema.Header, board ranking.Board) scenarioView {
	view := scenarioView{
		Title: option.DescribeScenario(board.Scenario), Failures: titledTable{Summary: describeBackpressure(board), Table: newFailuresTable(board)},
		Notes: slices.Concat(describeDistancePenalties(board), describeExclusions(board)),
	}
	if omission := describeOmittedPools(header, []ranking.Board{board}, "This scenario leaves out"); omission != "" {
		view.Notes = append(view.Notes, omission)
	}
	for _, state := range board.InEachState() {
		if table := NewStandingsTable(state); len(table.Rows) > 0 {
			view.States = append(view.States, titledTable{Title: describeState(state), Table: table})
		}
	}
	return view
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
