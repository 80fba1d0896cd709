package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/job/gate"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

func (a app) newRegressCommand() *cobra.Command {
	var options gate.Options
	cmd := &cobra.Command{
		Use: "regress --base REF [--bench REGEXP [PACKAGE...] [-- TEST FLAGS] | SUITE | FILE.toml]", Short: "Benchmark the working tree against a base revision",
		Long: "Build a base revision and the working tree, and take paired samples until each metric has a verdict.\n" +
			"Exits 1 on a regression, and 2 if a slowdown of 25% is not ruled out.\n\n" +
			"With --bench it runs the go test benchmarks of any repository, by default in ./...\n" +
			"Without --bench it benchmarks pools on a suite, by default ci.",
		Example:           "  poolbench regress --base main --bench .\n  poolbench regress --base v1.2.0 --bench 'Encode|Decode' ./codec --metrics sec/op\n  poolbench regress --base main --main ./cmd/bench --pools mine",
		ValidArgsFunction: completeSuite,
	}
	cmd.Flags().StringVar(&options.Base, "base", "", "the git `revision` whose merge base with HEAD to compare with; REF..HEAD is REF itself")
	cmd.Flags().StringVar(&options.Head, "head", "", "the git `revision` to benchmark (default the working tree)")
	cmd.Flags().BoolVar(&options.Bisect, "bisect", false, "find the commit of each regression")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.Flags().StringVar(&options.Bench, "bench", "", "run the benchmarks that match this `regexp`, as in go test")
	cmd.Flags().StringVar(&options.Main, "main", "./cmd/poolbench", "without --bench, the `package` that calls harness.Main")
	cmd.Flags().StringVar(&options.Tags, "tags", "", "a comma-separated `list` of build tags")
	cmd.Flags().StringVar(&options.Generate, "generate", "", "a shell `command` that each side runs first, to write the generated code that git ignores")
	out := cmd.Flags().String("out", "", "`directory` for the results (default a new one in results/local, or with --bench in your cache directory)")
	thresholds, filter := addThresholdFlag(cmd), addFilterFlags(cmd)
	options.Settings = a.addSettingFlags(cmd)
	cmd.Flags().Lookup("count").Usage = "`pairs` in each code layout (default by their cost)"
	cmd.Flags().Lookup("budget").Usage = "`duration` to take samples for (default 4m)"
	cmd.Flags().Lookup("timeout").Usage = "maximum `duration` of a sample (default by scenario), or of one run of a benchmark (default 2m)"
	_ = cmd.MarkFlagRequired("base") // fails only for a flag that does not exist
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		options.Thresholds, options.Filter = *thresholds, *filter
		options.Command = append([]string{getProgramName(), "regress", "--base", options.Base, "--main", options.Main}, slices.Concat(args, options.Settings.FormatFlags())...)
		if options.Budget, err = options.Settings.GetDuration("budget", 4*time.Minute); err != nil {
			return err
		}
		delete(options.Settings, "budget") // the budget covers both revisions, so it is not passed to either
		switch {
		case !cmd.Flags().Changed("bench"):
			err = setPoolOptions(&options, args)
		case cmd.Flags().Changed("main"):
			err = fmt.Errorf("--main %s applies to pools, and cannot be used with --bench", options.Main)
		default:
			err = setBenchOptions(&options, args)
		}
		if err != nil {
			return err
		}
		a.shutdown.requireCleanup()
		return a.runRegress(cmd.Context(), options, *out, *asJSON)
	}
	return cmd
}

// setPoolOptions sets the suite from args. It makes paths absolute, as each revision runs in its own directory.
func setPoolOptions(options *gate.Options, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("regress takes one suite, got %q; to name packages, add --bench", args)
	}
	options.Suite = strings.Join(args, "")
	if strings.HasSuffix(options.Suite, "...") {
		return fmt.Errorf("%s names packages; add --bench . to run their benchmarks", options.Suite)
	}
	workingDirectory, err := os.Getwd()
	if plan.IsFile(options.Suite) && !filepath.IsAbs(options.Suite) {
		options.Suite = filepath.Join(workingDirectory, options.Suite)
	}
	options.Settings.ResolvePaths(workingDirectory)
	return err
}

// setBenchOptions sets the packages from args, and the options that apply to go test benchmarks.
func setBenchOptions(options *gate.Options, args []string) error {
	if options.Bench == "" {
		return errors.New(`--bench needs a regular expression, got ""; . matches every benchmark`)
	}
	for _, name := range slices.Sorted(maps.Keys(options.Settings)) {
		if !slices.Contains([]string{"count", "procs", "timeout"}, name) {
			return fmt.Errorf("--%s applies to pools, and cannot be used with --bench", name)
		}
	}
	firstFlag := slices.IndexFunc(args, func(argument string) bool { return strings.HasPrefix(argument, "-") }) // after --
	if firstFlag < 0 {
		firstFlag = len(args)
	}
	options.Packages = args[:firstFlag]
	if firstFlag == 0 {
		options.Packages = []string{"./..."}
	}
	var flagsErr, countErr, procsErr, timeoutErr error
	options.TestFlags, flagsErr = gate.ParseTestFlags(args[firstFlag:])
	options.Pairs, countErr = options.Settings.GetCount("count", schema.MaxSamples)
	options.Procs, procsErr = options.Settings.GetCount("procs", option.MaxProcs)
	options.Timeout, timeoutErr = options.Settings.GetDuration("timeout", 2*time.Minute)
	return cmp.Or(flagsErr, countErr, procsErr, timeoutErr)
}

// runRegress compares the two revisions. It writes the results in out, or in a new directory if out is empty.
func (a app) runRegress(ctx context.Context, options gate.Options, out string, asJSON bool) error {
	if err := cmp.Or(checkNoResults(out, compare.SummaryFile), checkNoResults(out, compare.DocumentFile)); err != nil {
		return err
	}
	options.Out = func() (_ string, err error) {
		switch {
		case out != "":
			err = os.MkdirAll(out, 0o777)
		case options.Bench == "":
			out, err = createTimestampedDirectory(localResultsDirectory, "-regress")
		default: // --bench runs in any repository, so keep the results out of its working tree
			if out, err = os.UserCacheDir(); err == nil {
				out, err = createTimestampedDirectory(filepath.Join(out, "poolbench"), "-regress")
			}
		}
		return out, err
	}
	status := progress.New(a.stderr)
	options.Status, options.WriteBenchmarks = status, report.SaveBenchmarks
	result, err := gate.Run(ctx, options)
	status.Clear()
	if err != nil {
		return err
	}
	if out != "" {
		if _, err := options.Out(); err != nil {
			return err
		}
		if err := store.WriteFile(filepath.Join(out, compare.SummaryFile), newTextWriter(report.FormatChangesMarkdown(result))); err != nil {
			return err
		}
		if err := store.WriteFile(filepath.Join(out, compare.DocumentFile), newTextWriter(formatChangesJSON(result))); err != nil {
			return err
		}
		status.Note("Results are in " + out)
	}
	text := report.FormatChanges(result)
	if asJSON {
		text = formatChangesJSON(result)
	}
	if options.Bench != "" && result.HasOnlyAdded() {
		return report.WriteStrings(a.stdout, text)
	}
	err = a.printVerdict(result, text, "raise --budget, or exclude cases with --skip or --metrics")
	if count := result.CountVerdict(compare.Failing); options.Bench != "" && count > 0 && !result.HasRegression() {
		return fmt.Errorf("%s failed on both sides; repair what fails, or exclude it with --skip", units.Pluralize(count, "benchmark"))
	}
	return err
}
