package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolbench/poolbench/internal/exec/subprocess"
	"github.com/poolbench/poolbench/internal/job/suite"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

type runOptions struct {
	suite      []string
	settings   option.Settings
	out, shard string
	resume     bool
	profiles   []string
}

func (a app) newRunCommand() *cobra.Command {
	var options runOptions
	cmd := &cobra.Command{
		Use:   "run [SUITE | FILE.toml]",
		Short: "Benchmark the pools and print a leaderboard",
		Long: "Benchmark the pools, with a new process for each sample, and print a leaderboard.\n\n" +
			"Flags override the suite, which is quick by default. With --workload or --trace and no suite, the\n" +
			"flags alone define the run. A flag takes a comma-separated list, and every combination is run.\n\n" +
			"With no --count it samples until every ranking is decided, or the --budget is exhausted.",
		Example: `  poolbench run
  poolbench run scale --pools channel,stealing
  poolbench run --workload cpu:50us+sleep:5ms --workers 10,100 --except inline
  poolbench run --workload cpu:20us --rate 5000 --burst 1,100
  poolbench run --trace hey.csv --workers 20 --queue 50 --load 0.5,1,2 --on-full reject --deadline 100ms`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeSuite,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.suite = args
			return a.runSuite(cmd.Context(), options)
		},
	}
	options.settings = a.addSettingFlags(cmd)
	cmd.Flags().StringVar(&options.out, "out", "", "`directory` for the results (default a new one in results/local)")
	cmd.Flags().BoolVar(&options.resume, "resume", false, "continue an interrupted run of the same command")
	cmd.Flags().StringVar(&options.shard, "shard", "", "run part `I/N` of the scenarios")
	cmd.Flags().StringSliceVar(&options.profiles, "profile", nil, "`kinds` of profile to save from an extra sample: "+strings.Join(subprocess.ProfileKinds, ","))
	registerCompletion(cmd, "profile", subprocess.ProfileKinds)
	return cmd
}

func (a app) runSuite(ctx context.Context, options runOptions) error {
	runPlan, header, err := a.buildPlan(ctx, &options)
	if err != nil {
		return err
	}
	a.shutdown.requireCleanup()
	directory, err := options.chooseOutputDirectory(header)
	if err != nil {
		return err
	}
	if err := store.CheckReplaceable(directory, store.ReportHTML, store.ReportMarkdown); err != nil {
		return err
	}
	recorder, err := store.OpenRecorder(directory, header, options.resume)
	if err != nil {
		return err
	}
	status := progress.New(a.stderr)
	for _, note := range runPlan.Notes {
		status.Note(note)
	}
	if runPlan.Rounds > 0 && options.settings["budget"] != nil {
		status.Note(fmt.Sprintf("A count is set, so this run takes %s and ignores --budget.", units.Pluralize(runPlan.Rounds, "round")))
	}
	err = suite.TakeSamples(ctx, runPlan, recorder, a.withPreview(subprocess.NewSampler(recorder.CPUSpeed, true), recorder, status), status)
	if err == nil {
		err = suite.TakeProfiles(ctx, runPlan, recorder, options.profiles, status)
	}
	err = errors.Join(err, report.SaveReports(recorder.Run), recorder.Close(), report.WriteStrings(a.stdout, report.FormatLeaderboard(recorder.Run)))
	if err != nil {
		return fmt.Errorf("%w\n%s holds %s; the same command with --resume continues the run", err, directory, units.Pluralize(len(recorder.Samples), "sample"))
	}
	status.Note("Results are in " + directory)
	if slices.ContainsFunc(recorder.Samples, schema.Sample.IsFault) {
		return errFinding
	}
	return nil
}

// buildPlan validates the options, and returns this shard's part of the plan and the run's header.
func (a app) buildPlan(ctx context.Context, options *runOptions) (p plan.Plan, header schema.Header, err error) {
	for i, kind := range options.profiles {
		if options.profiles[i], err = units.MatchName("profile", kind, subprocess.ProfileKinds); err != nil {
			return p, header, err
		}
	}
	var shard schema.Shard
	if options.shard != "" {
		if shard, err = plan.ParseShard(options.shard); err != nil {
			return p, header, err
		}
	}
	if p, err = plan.Build(ctx, a.catalog, strings.Join(options.suite, ""), "quick", options.settings); err != nil {
		return p, header, err
	}
	header, err = suite.NewHeader(a.catalog, p, shard, append([]string{getProgramName(), "run"}, slices.Concat(options.suite, options.settings.FormatFlags())...))
	return p.SelectShard(shard), header, err
}

// chooseOutputDirectory returns --out if it is set. Otherwise it returns a new directory or,
// with --resume, that of the latest local run of the same plan.
func (options runOptions) chooseOutputDirectory(header schema.Header) (string, error) {
	if options.out != "" {
		return options.out, nil
	}
	if !options.resume {
		return createTimestampedDirectory(localResultsDirectory, "")
	}
	for _, directory := range slices.Backward(store.FindRunDirectories(localResultsDirectory)) {
		if old, err := store.ReadHeader(directory); err == nil && old.PlanHash == header.PlanHash && old.Shard == header.Shard {
			return directory, nil
		}
	}
	return "", fmt.Errorf("%s holds no run of these pools, scenarios and limits to resume; name its directory with --out", localResultsDirectory)
}

// withPreview returns a sampler that shows the leaderboard so far, once, when the run has lasted previewDelay.
func (a app) withPreview(sampler sampling.Sampler, recorder *store.Recorder, status *progress.Status) sampling.Sampler {
	const previewDelay = 10 * time.Second
	start, isShown := time.Now(), false
	return func(ctx context.Context, entry schema.Entry, onProgress func(int64)) (schema.Sample, error) {
		if !isShown && time.Since(start) > previewDelay {
			isShown = true
			status.Note("The leaderboard so far; the final one follows when sampling ends.")
			_ = report.WriteStrings(a.stderr, "\n", report.FormatLeaderboard(recorder.Run), "\n") // as for any progress, an error is ignored
		}
		return sampler(ctx, entry, onProgress)
	}
}
