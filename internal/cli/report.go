package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

func (a app) newReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report DIR...", Short: "Compare pools over stored runs, or rebuild their reports", Args: cobra.MinimumNArgs(1),
		Long: "With --pools, print one table that compares those pools over all the runs.\n" +
			"Otherwise rebuild each run's report.html, report.md and bench.txt, and print its leaderboard.\n" +
			"A directory of runs selects every run in it, and gets an index.html that compares any pools.\n" +
			"The shards of a run are merged, into --out.",
		Example: "  poolbench report results --pools ants,pond,errgroup\n  poolbench report results/local\n" +
			"  poolbench report shard1 shard2 --out merged\n  poolbench report --csv results/full > full.csv",
	}
	asCSV := cmd.Flags().Bool("csv", false, "print the rows as CSV, and write no file")
	asJSON := cmd.Flags().Bool("json", false, "print the rows as JSON, and write no file")
	out := cmd.Flags().String("out", "", "write one report of all the runs in this `directory`")
	poolLists := cmd.Flags().StringArray("pools", nil, "compare these `pools` with the first of them, and write no file")
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	cmd.MarkFlagsMutuallyExclusive("pools", "out")
	cmd.RunE = func(_ *cobra.Command, directories []string) error {
		runs, err := store.ReadRuns(directories...)
		if err != nil {
			return err
		}
		a.shutdown.requireCleanup()
		switch {
		case *poolLists != nil:
			return a.printComparison(directories, runs, strings.Split(strings.Join(*poolLists, ","), ","), *asCSV, *asJSON)
		case *asCSV:
			return report.WriteCSV(a.stdout, runs)
		case *asJSON:
			return report.WriteJSON(a.stdout, runs)
		case *out != "":
			err = a.writeCombinedReport(*out, directories, runs)
		default:
			err = a.rebuildReports(directories, runs)
		}
		for _, run := range runs {
			if err == nil {
				err = report.WriteStrings(a.stdout, report.FormatLeaderboard(run))
			}
		}
		return err
	}
	return cmd
}

func (a app) printComparison(directories []string, runs []schema.Run, names []string, asCSV, asJSON bool) error {
	behaviour, err := report.ReadBehaviour(directories...)
	if err != nil {
		return err
	}
	comparison := report.NewComparison(runs, behaviour)
	pools, err := comparison.SelectPools(names)
	switch {
	case err != nil:
		return err
	case asCSV:
		return comparison.WriteCSV(a.stdout, pools)
	case asJSON:
		return comparison.WriteJSON(a.stdout, pools)
	}
	return report.WriteStrings(a.stdout, comparison.FormatText(pools))
}

// rebuildReports writes an index in each directory of runs, and then each run's reports, which link to it.
func (a app) rebuildReports(directories []string, runs []schema.Run) error {
	if slices.ContainsFunc(runs, func(r schema.Run) bool { return r.Directory == "" }) {
		return errors.New("--out is required to merge shards, got " + strings.Join(directories, " "))
	}
	for _, directory := range directories {
		children := slices.DeleteFunc(slices.Clone(runs), func(run schema.Run) bool {
			return run.Directory == directory || filepath.Dir(run.Directory) != filepath.Clean(directory)
		})
		if len(children) == 0 {
			continue
		}
		behaviour, err := report.ReadBehaviour(directory)
		if err == nil {
			err = a.writeIndex(directory, report.NewComparison(children, behaviour), false)
		}
		if err != nil {
			return err
		}
	}
	for _, run := range runs {
		if err := report.SaveReports(run); err != nil {
			return err
		}
	}
	return nil
}

// writeIndex writes index.html in directory, unless the user has a file of that name there.
func (a app) writeIndex(directory string, comparison report.Comparison, isCombined bool) error {
	if err := store.CheckReplaceable(directory, store.IndexHTML); err != nil {
		_, err = fmt.Fprintln(a.stderr, "The page that compares pools is not written:", err)
		return err
	}
	_, _ = fmt.Fprintln(a.stderr, "To compare pools, open", filepath.Join(directory, store.IndexHTML.Name))
	return store.IndexHTML.Write(directory, func(w io.Writer) error { return comparison.WriteIndex(w, isCombined) })
}

// writeCombinedReport writes one report of all the runs in out. Merged shards are also stored there, as one run.
func (a app) writeCombinedReport(out string, directories []string, runs []schema.Run) error {
	behaviour, err := report.ReadBehaviour(directories...)
	if err != nil {
		return err
	}
	err = cmp.Or(os.MkdirAll(out, 0o777), checkNoResults(out, store.HeaderFile), store.CheckReplaceable(out, store.ReportHTML, store.ReportMarkdown))
	if err != nil {
		return err
	}
	if len(runs) == 1 && runs[0].Directory == "" {
		runs[0].Directory = out
		if err := errors.Join(store.WriteRun(out, runs[0]), report.SaveBenchmarks(runs[0])); err != nil {
			return err
		}
	}
	if err := a.writeIndex(out, report.NewComparison(runs, behaviour), true); err != nil {
		return err
	}
	return report.WriteReports(out, runs, behaviour)
}
