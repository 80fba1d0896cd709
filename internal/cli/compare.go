package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

func (a app) newCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "compare OLD NEW | DIR", Short: "Compare stored results: run directories, or the output of go test -bench",
		Long: "Compare stored results: run directories, or the output of go test -bench. Exits 1 on a regression.\n" +
			"A CI log or the output of go test -json is also accepted, and - is standard input.\n" +
			"DIR is a directory that regress wrote.\n\n" +
			"A machine that changed speed between the two looks like a change in the code; regress avoids that.",
		Example: "  poolbench compare old.txt new.txt\n  poolbench compare results/before results/after --threshold 10%\n" +
			"  go test -bench . -count 10 | poolbench compare old.txt - --metrics sec/op,allocs/op",
		Args: cobra.RangeArgs(1, 2),
	}
	thresholds, filter := addThresholdFlag(cmd), addFilterFlags(cmd)
	markdown := cmd.Flags().Bool("markdown", false, "print Markdown")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("markdown", "json")
	load := func(path string) (*compare.Set, error) {
		if path == "-" {
			return compare.ReadSet("standard input", cmd.InOrStdin())
		}
		return compare.LoadSet(path)
	}
	compareArguments := func(args []string) (compare.Result, error) {
		if len(args) == 1 { // regress has judged its pairs, which the two directories of samples do not show
			document, err := store.ReadJSON[compare.Document](filepath.Join(args[0], compare.DocumentFile))
			isJudged := err == nil && document.HasUnits(filter.Metrics)
			if isJudged && cmd.Flags().Changed("threshold") {
				return document.ToResult(thresholds, *filter)
			} else if isJudged {
				return document.ToResult(nil, *filter)
			} else if _, headErr := os.Stat(filepath.Join(args[0], "head")); headErr != nil {
				return compare.Result{}, fmt.Errorf("compare needs OLD and NEW, or a directory that regress wrote, got only %s", args[0])
			}
			args = []string{filepath.Join(args[0], "base"), filepath.Join(args[0], "head")}
		}
		if args[0] == "-" && args[1] == "-" {
			return compare.Result{}, errors.New("at most one of OLD and NEW can be - (standard input), got both")
		}
		before, oldErr := load(args[0])
		after, newErr := load(args[1])
		if err := errors.Join(oldErr, newErr); err != nil {
			return compare.Result{}, err
		}
		return compare.CompareSets(before, after, *thresholds, *filter)
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		result, err := compareArguments(args)
		if err != nil {
			return err
		}
		format := report.FormatChanges
		if *markdown {
			format = report.FormatChangesMarkdown
		} else if *asJSON {
			format = formatChangesJSON
		}
		return a.printVerdict(result, format(result), "take more samples on each side (-count=20), or exclude the noisy cases with --skip or --metrics", false)
	}
	return cmd
}

func formatChangesJSON(result compare.Result) string {
	var out strings.Builder
	_ = store.EncodeJSON(&out, compare.NewDocument(result, report.SummarizeChanges(result))) // a Document has only finite numbers
	return out.String()
}

// printVerdict prints text, and returns the error that sets the exit status for result. hint tells the user how to resolve an
// undecided result. If ranBenchmarks is set, regress has run them itself, so a first benchmark passes and one that fails is an error.
func (a app) printVerdict(result compare.Result, text, hint string, ranBenchmarks bool) error {
	if err := report.WriteStrings(a.stdout, text); err != nil {
		return err
	}
	switch outcome, failingCount := result.GetOutcome(), result.CountVerdict(compare.Failing); {
	case outcome == compare.Regressed:
		return errFinding
	case ranBenchmarks && failingCount > 0:
		return fmt.Errorf("%s failed on both sides; repair what fails, or exclude it with --skip", units.Pluralize(failingCount, "benchmark"))
	case outcome == compare.MayBeLarge:
		return fmt.Errorf("too few samples, or too much noise, to rule out a large slowdown; %s", hint)
	case outcome == compare.NoneCompared && (!ranBenchmarks || !result.HasOnlyAdded()):
		return errors.New("no benchmark has results on both sides")
	}
	return nil
}
