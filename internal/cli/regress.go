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
	options := gate.Options{Profiles: true}
	var output regressOutput
	cmd := &cobra.Command{
		Use: "regress [--base REF] [--bench REGEXP] [PACKAGE...] [-- TEST FLAGS]", Short: "Benchmark the working tree against a base revision",
		Long: "Find the go test benchmarks that a change reaches, and compare them with a base revision.\n" +
			"Exits 1 on a regression, and 2 if a slowdown of 25% is not ruled out.\n\n" +
			"In a repository that has a pool program (--main), it benchmarks the pools unless --bench is given.\n" +
			"The argument is then a suite, by default ci, and the flags from --main on apply.",
		Example:           "  poolbench regress\n  poolbench regress --base v1.2.0 --bench 'Encode|Decode' ./codec --precision 2%\n  poolbench regress --main ./cmd/bench --pools mine",
		ValidArgsFunction: completeSuite,
	}
	cmd.Flags().StringVar(&options.Base, "base", "", "the git `revision` whose merge base with HEAD to compare with; REF..HEAD is REF itself (default the default branch)")
	cmd.Flags().StringVar(&options.Head, "head", "", "the git `revision` to benchmark (default the working tree)")
	cmd.Flags().StringVar(&options.Bench, "bench", ".", "run the benchmarks that match this `regexp`, as in go test")
	cmd.Flags().BoolVar(&options.All, "all", false, "also measure the benchmarks that the change does not reach")
	cmd.Flags().BoolVar(&options.Bisect, "bisect", false, "find the commit of each regression")
	cmd.Flags().BoolVar(&output.isVerbose, "verbose", false, "list every result")
	cmd.Flags().BoolVar(&output.asJSON, "json", false, "print JSON")
	thresholds, filter := addThresholdFlag(cmd), addFilterFlags(cmd)
	commonSettings := []string{"budget", "precision", "count", "procs", "timeout"}
	options.Settings = option.Settings{}
	a.addFlagsFor(options.Settings, cmd, commonSettings...)
	cmd.Flags().StringVar(&options.Tags, "tags", "", "a comma-separated `list` of build tags")
	cmd.Flags().StringVar(&options.Generate, "generate", "", "a shell `command` that each side runs first, to write the generated code that git ignores")
	cmd.Flags().StringVar(&output.directory, "out", "", "`directory` for the results (default a new one in your cache directory or, for pools, in results/local)")
	cmd.Flags().StringVar(&options.Main, "main", "./cmd/poolbench", "the pool program: the `package` that calls harness.Main")
	a.addFlagsFor(options.Settings, cmd)
	cmd.Flags().Lookup("precision").Usage = "sample until each change is known to this `percentage`"
	cmd.Flags().Lookup("count").Usage = "`pairs` in each code layout (default by their cost)"
	cmd.Flags().Lookup("budget").Usage = "`duration` of all but compiling and --bisect (default 1m, 4m for pools, 1h with --precision)"
	cmd.Flags().Lookup("timeout").Usage = "maximum `duration` of a sample (default by scenario), or of one run of a benchmark (default 2m)"
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		options.Thresholds, options.Filter = *thresholds, *filter
		options.Command = slices.Concat([]string{getProgramName(), "regress"}, formatChangedFlags(cmd, "base", "head", "main", "tags", "generate"), args, options.Settings.FormatFlags())
		_, mainErr := os.Stat(options.Main)
		switch hasMain, hasBench := cmd.Flags().Changed("main"), cmd.Flags().Changed("bench"); {
		case hasMain && hasBench:
			return fmt.Errorf("--main %s applies to pools, and cannot be used with --bench", options.Main)
		case hasMain || !hasBench && mainErr == nil:
			err = cmp.Or(setBudget(&options, 4*time.Minute), setPoolOptions(&options, args))
		default:
			err = cmp.Or(setBudget(&options, time.Minute), setBenchOptions(&options, args))
		}
		if err != nil {
			return err
		}
		a.shutdown.requireCleanup()
		return a.runRegress(cmd.Context(), options, output)
	}
	return cmd
}

// regressOutput is where and how regress writes its result.
type regressOutput struct {
	directory         string // "" for a new one
	asJSON, isVerbose bool
}

// formatChangedFlags returns those of the named flags that were given, with their values.
func formatChangedFlags(cmd *cobra.Command, names ...string) (args []string) {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			args = append(args, "--"+name, flag.Value.String())
		}
	}
	return args
}

// setBudget takes the budget and the precision out of the settings. They cover both revisions, so they are not passed to either.
func setBudget(options *gate.Options, defaultBudget time.Duration) (err error) {
	if precision := options.Settings["precision"]; precision != nil {
		const maxPercent = 100
		if options.Precision, err = units.ParsePercent(precision[0], maxPercent); err != nil || options.Precision == 0 {
			return fmt.Errorf("--precision must be a percentage above 0%%, up to %d%%, got %q", maxPercent, precision[0])
		}
		defaultBudget = time.Hour
	}
	options.StopsEarly = options.Settings["budget"] == nil && options.Precision == 0
	options.Budget, err = options.Settings.GetDuration("budget", defaultBudget)
	delete(options.Settings, "budget")
	delete(options.Settings, "precision")
	return err
}

// setPoolOptions sets the suite from args. It makes paths absolute, as each revision runs in its own directory.
func setPoolOptions(options *gate.Options, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("regress takes one suite, got %q; to name packages, add --bench", args)
	}
	options.Bench, options.StopsEarly, options.Profiles, options.Suite = "", false, false, strings.Join(args, "")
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
			return fmt.Errorf("--%s applies to pools, and cannot be used with --bench; --main names a pool program", name)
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

// runRegress compares the two revisions.
func (a app) runRegress(ctx context.Context, options gate.Options, output regressOutput) error {
	out := output.directory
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
	text := report.FormatImportantChanges(result, options.Precision > 0)
	if output.asJSON {
		text = formatChangesJSON(result)
	} else if output.isVerbose {
		text = report.FormatChanges(result)
	}
	if ctx.Err() != nil && result.Changes != nil { // what is known so far
		_ = report.WriteStrings(a.stdout, text)
	}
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
	return a.printVerdict(result, text, "raise --budget, or exclude cases with --skip or --metrics", options.Bench != "")
}
