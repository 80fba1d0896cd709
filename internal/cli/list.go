package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/job/suite"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/render/report"
)

func (a app) newListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the pools, workloads and suites", Example: "  poolbench list", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			pools := report.Table{Columns: []report.Column{{Title: "pool", WrapWidth: 20}, {Title: "version", WrapWidth: 10}, {Title: "workers"}, {Title: "queue"}, {Title: "about", WrapWidth: 46}}}
			for _, p := range a.catalog.PoolsAndBaselines() {
				workers := "bounded"
				if p.NoWorkerLimit {
					workers = "unbounded"
				}
				pools.Rows = append(pools.Rows, []string{p.Name, cmp.Or(suite.DescribePool(p).Version, "-"), workers, p.Queue.String(), p.About})
			}
			workloads := report.Table{Columns: []report.Column{{Title: "workload", WrapWidth: 20}, {Title: "one task", WrapWidth: 76}}}
			for _, w := range a.catalog.Workloads {
				workloads.Rows = append(workloads.Rows, []string{formatWorkloadExample(w), w.About})
			}
			suites := report.Table{Columns: []report.Column{{Title: "suite"}, {Title: "about", WrapWidth: 88}}}
			for _, name := range bench.SuiteNames() {
				suite, err := plan.LoadSuite(name)
				if err != nil {
					return err
				}
				suites.Rows = append(suites.Rows, []string{name, suite.About})
			}
			return report.WriteStrings(a.stdout, pools.FormatText(), "\n", workloads.FormatText(), "\n", suites.FormatText())
		},
	}
}
