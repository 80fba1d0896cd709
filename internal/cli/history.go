package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/analysis/history"
	"github.com/poolbench/poolbench/internal/job/gate/checkout"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

func (a app) newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "history [RUN_DIR...]", Short: "Record runs under their commits, and show the trend",
		Long: "Record the given runs under their commits, then show each pool's ratio to a reference pool over\n" +
			"all recorded commits, with any step or drift. The chart is history.svg, beside the records.\n\n" +
			"A directory that regress wrote is recorded too, and gives each benchmark's change since the first commit.",
		Example: "  poolbench history results/local/20270102-120000\n  poolbench history --reference ants",
	}
	directory := cmd.Flags().String("store", filepath.Join(localResultsDirectory, "history"), "the `directory` of the records")
	reference := cmd.Flags().String("reference", "channel", "the `pool` that the others are measured against")
	commit := cmd.Flags().String("commit", "", "record under this `name` (default the commit that the run was built from)")
	thresholds := addThresholdFlag(cmd)
	registerCompletion(cmd, "reference", a.getCompletions("reference"))
	cmd.RunE = func(cmd *cobra.Command, directories []string) error {
		a.shutdown.requireCleanup()
		if !cmd.Flags().Changed("store") && len(directories) > 0 {
			if err := createIgnoredDirectory(localResultsDirectory); err != nil {
				return err
			}
		}
		if err := addToHistory(cmd.Context(), *directory, directories, *commit); err != nil {
			return err
		}
		records, recordsErr := history.ReadRecords(*directory)
		comparisons, comparisonsErr := history.ReadComparisons(*directory)
		err := errors.Join(recordsErr, comparisonsErr)
		if err == nil && records == nil && comparisons == nil {
			err = fmt.Errorf("%s holds no history yet; record a run with: %s history RUN_DIR", *directory, getProgramName())
		}
		if err == nil && records != nil {
			err = a.printPoolHistory(*directory, records, *reference, thresholds.Get("sec/op"))
		}
		if err == nil && comparisons != nil {
			err = a.printHistory(history.FindBenchmarkTrends(comparisons, *thresholds), *directory, store.BenchmarksChart)
		}
		return err
	}
	return cmd
}

// addToHistory records the results of run and regress that are in directories.
func addToHistory(ctx context.Context, storeDirectory string, directories []string, commit string) error {
	var runDirectories []string
	for _, directory := range directories {
		document, err := store.ReadJSON[compare.Document](filepath.Join(directory, compare.DocumentFile))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			runDirectories = append(runDirectories, directory)
			continue
		}
		if err == nil {
			err = store.CheckFormat(document.Format)
		}
		if err == nil {
			document.Head = cmp.Or(commit, document.Head)
			err = history.AddComparison(storeDirectory, document)
		}
		if err != nil {
			return fmt.Errorf("recording %s: %w", directory, err)
		}
	}
	runs, err := store.ReadRuns(runDirectories...)
	if err != nil {
		return err
	}
	for _, run := range runs {
		record, err := history.NewRecord(run, commit)
		if err == nil {
			if committed, known := checkout.CommitTime(ctx, record.Commit); known {
				record.Committed = committed
			}
			err = history.AddRecord(storeDirectory, record)
		}
		if err != nil {
			return fmt.Errorf("recording %s: %w", run.Directory, err)
		}
	}
	return nil
}

func (a app) printPoolHistory(directory string, records []history.Record, reference string, threshold float64) (err error) {
	if reference, err = units.MatchName("pool", reference, records[len(records)-1].Pools); err != nil {
		return err
	}
	h := history.FindTrends(records, reference, threshold)
	if h.Trends == nil {
		return fmt.Errorf("no recorded scenario has both %s and another pool; choose another --reference", reference)
	}
	return a.printHistory(h, directory, store.HistoryChart)
}

func (a app) printHistory(h history.History, directory string, chart store.GeneratedFile) error {
	if h.Trends == nil {
		return report.WriteStrings(a.stdout, "No recorded comparison has measured a benchmark yet.\n")
	}
	svg, err := report.RenderHistorySVG(h)
	if err != nil {
		return err
	}
	return errors.Join(
		chart.Write(directory, newTextWriter(svg)),
		report.WriteStrings(a.stdout, report.FormatHistory(h), "The chart is "+filepath.Join(directory, chart.Name)+"\n"),
	)
}
