package cli

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

func (a app) newReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report DIR...", Short: "Rebuild report.html and report.md from stored runs", Args: cobra.MinimumNArgs(1),
		Long: "Rebuild each run's report.html, report.md and bench.txt, and print its leaderboard.\n" +
			"A directory of runs selects every run in it. The shards of a run are merged, into --out.",
		Example: "  poolbench report results/local/20270102-120000\n  poolbench report shard1 shard2 --out merged\n  poolbench report --csv results/full > full.csv",
	}
	asCSV := cmd.Flags().Bool("csv", false, "print the summary as CSV, and write no file")
	asJSON := cmd.Flags().Bool("json", false, "print the summary as JSON, and write no file")
	out := cmd.Flags().String("out", "", "write one report of all the runs in this `directory`")
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	cmd.RunE = func(_ *cobra.Command, directories []string) error {
		runs, err := store.ReadRuns(directories...)
		if err != nil {
			return err
		}
		a.shutdown.requireCleanup()
		if *asCSV {
			return report.WriteCSV(a.stdout, runs)
		}
		if *asJSON {
			return report.WriteJSON(a.stdout, runs)
		}
		if *out != "" {
			err = writeCombinedReport(*out, directories, runs)
		} else if slices.ContainsFunc(runs, func(r schema.Run) bool { return r.Directory == "" }) {
			err = errors.New("--out is required to merge shards, got " + strings.Join(directories, " "))
		}
		for _, run := range runs {
			if err == nil && *out == "" {
				err = report.SaveReports(run)
			}
			if err == nil {
				err = report.WriteStrings(a.stdout, report.FormatLeaderboard(run))
			}
		}
		return err
	}
	return cmd
}

// writeCombinedReport writes one report of all the runs in out. Merged shards are also stored there, as one run.
func writeCombinedReport(out string, directories []string, runs []schema.Run) error {
	err := cmp.Or(os.MkdirAll(out, 0o777), checkNoResults(out, store.HeaderFile), store.CheckReplaceable(out, store.ReportHTML, store.ReportMarkdown))
	if err != nil {
		return err
	}
	var behaviour []schema.Finding
	for _, directory := range directories {
		for _, directory := range slices.Compact(append([]string{directory}, store.FindRunDirectories(directory)...)) {
			findings, err := report.ReadBehaviour(directory)
			if err != nil {
				return err
			}
			behaviour = append(behaviour, findings...)
		}
	}
	if len(runs) == 1 && runs[0].Directory == "" {
		runs[0].Directory = out
		if err := errors.Join(store.WriteRun(out, runs[0]), report.SaveBenchmarks(runs[0])); err != nil {
			return err
		}
	}
	return report.WriteReports(out, runs, behaviour)
}
