package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

//go:embed index.html.tmpl
var indexSource string

// indexData is every figure and sentence that the index can show. Its script only selects among them.
// A slice that has an element for each pool is in the order of Pools.
type indexData struct {
	Pools     []indexPool
	Runs      []indexRun
	Behaviour []probeResult
}

type indexPool struct {
	Name, About string
	IsLibrary   bool
	Switches    [][]string // the summary of a switch from this pool to each pool
}

type indexRun struct {
	Title, Question, URL, Common, Workloads string
	Scenarios                               []indexScenario
}

type indexScenario struct {
	Title, URL string
	Results    []*poolResult
	Pairs      [][][2]string // the outcome and the ratio, by reference and then by pool
}

// WriteIndex writes a page that compares the pools that its reader chooses. It links to one report
// of all the runs beside it if isCombined, and otherwise to the report in each run's directory.
func (c Comparison) WriteIndex(w io.Writer, isCombined bool) error {
	var data indexData
	names := listDistinct(c.pools, func(pool schema.PoolInfo) string { return pool.Name })
	for _, pool := range c.pools {
		entry := indexPool{Name: pool.Name, About: pool.About, IsLibrary: pool.IsLibrary()}
		for _, other := range names {
			entry.Switches = append(entry.Switches, c.describeSwitch(pool.Name, other))
		}
		data.Pools = append(data.Pools, entry)
	}
	data.Behaviour = c.listProbeResults(names)
	for _, run := range c.runs {
		file, anchor := formatReportURL(run.Directory), formatRunAnchor(0)
		if isCombined {
			file, anchor = store.ReportHTML.Name, run.anchor
		}
		entry := indexRun{Title: run.name + ": " + getRunTitle(run.Header), Question: run.Question, URL: file + "#" + anchor, Common: run.common, Workloads: defineWorkloads(run.Header, run.boards...)}
		for i, board := range run.boards {
			scenario := indexScenario{Title: run.titles[i], URL: fmt.Sprint(file, "#", formatAnchor(anchor, i)), Pairs: make([][][2]string, len(names))}
			for j, reference := range names {
				if scenario.Results = append(scenario.Results, newPoolResult(board, reference)); scenario.Results[j] == nil {
					continue
				}
				for _, pool := range names {
					result := board.ComparePools(pool, reference)
					scenario.Pairs[j] = append(scenario.Pairs[j], [2]string{string(result.Outcome), formatPairRatio(result)})
				}
			}
			entry.Scenarios = append(entry.Scenarios, scenario)
		}
		data.Runs = append(data.Runs, entry)
	}
	return template.Must(template.New("").Parse(indexSource)).Execute(w, struct {
		Data             indexData
		Legend, Machines string
	}{data, comparisonLegend, c.describeMachines(c.pools)})
}
