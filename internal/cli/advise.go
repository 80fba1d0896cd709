package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/exec/subprocess"
	"github.com/poolbench/poolbench/internal/job/check"
	"github.com/poolbench/poolbench/internal/job/sizing"
	"github.com/poolbench/poolbench/internal/job/suite"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/render/advicetext"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

type adviseOptions struct {
	settings              option.Settings
	maxP99, headroom, out string
	asJSON                bool
}

// adviseFlagUsage replaces the help text of options whose meaning differs between run and advise.
var adviseFlagUsage = map[string]string{
	"workload": "`spec` of what a task does, such as cpu:50us+sleep:5ms@p99=200ms",
	"rate":     "`count` of tasks a second",
	"load":     "`factors` that multiply the arrival rate; the goal must be met at the highest (default 1)",
	"deadline": "the `duration` from arrival within which 99% of tasks must complete",
	"on-full":  "`policy` for a task that finds the pool full: block or reject (default reject)",
	"queue":    "`count` of tasks that may wait, or none (default chosen by the search)",
	"workers":  "`count` of workers to evaluate, in place of a search",
	"slowdown": "`factor` by which tasks are slower on a bad day (default 3)",
	"max-wait": "`duration` that a task may wait to start (default chosen by the search, if that helps)",
	"budget":   "`duration` after which to stop measuring (default about 1m, or as long as confirmation takes)",
}

func (a app) newAdviseCommand() *cobra.Command {
	var options adviseOptions
	cmd := &cobra.Command{
		Use: "advise (--trace FILE | --workload SPEC)", Short: "Size a pool for a load: workers, queue and overflow policy", Args: cobra.NoArgs,
		Long: "Find, in about a minute, the pool, workers and queue that suit some traffic.\n\n" +
			"With --trace or --rate: the smallest that meets --max-p99 and --deadline with headroom, found by\n" +
			"simulation and confirmed on real pools. With neither: the smallest within 5% of the best throughput.\n" +
			"--workers evaluates a size that you already have.\n" +
			"Exits 1, and names the bottleneck, if nothing meets the goal. Ctrl-C prints the best result so far.",
		Example: "  poolbench advise --trace hey.csv --max-p99 10ms\n" +
			"  poolbench advise --workload cpu:20us+sleep:5ms --rate 10000 --max-p99 10ms\n  poolbench advise --workload cpu:5us --json",
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runAdvise(cmd.Context(), options) },
	}
	options.settings = a.addSettingFlags(cmd, append([]string{
		"workload", "rate", "burst", "arrivals", "trace", "backend-capacity", "fan-out", "load", "slowdown",
		"deadline", "workers", "on-full", "queue", "max-wait", "submitters", "procs", "max-memory", "pools", "except", "budget",
	}, plan.TraceOptionNames...)...)
	for name, usage := range adviseFlagUsage {
		cmd.Flags().Lookup(name).Usage = usage
	}
	cmd.Flags().StringVar(&options.maxP99, "max-p99", "", "the `duration` that 99% of tasks may wait before they start")
	cmd.Flags().StringVar(&options.headroom, "headroom", "10%", "the `percentage` of extra load at which the goal must still be met")
	cmd.Flags().StringVar(&options.out, "out", "", "`directory` for the code, the samples and the chart (default a new one in results/local)")
	cmd.Flags().BoolVar(&options.asJSON, "json", false, "print the advice as JSON")
	cmd.MarkFlagsOneRequired("workload", "trace")
	return cmd
}

func (a app) runAdvise(ctx context.Context, options adviseOptions) error {
	settings := maps.Clone(options.settings)
	settings.Add("start", string(schema.Cold)) // the search sizes its own samples and their warm-up
	delete(settings, "slowdown")               // the goal is for a good day
	runPlan, err := plan.Build(ctx, a.catalog, "", "", settings)
	if err != nil {
		return err
	}
	goal, err := a.buildGoal(runPlan, options)
	if err != nil {
		return err
	}
	a.shutdown.requireCleanup()
	recorder, err := a.openAdviceRecorder(runPlan, options)
	if err != nil {
		return err
	}
	goal.Machine = recorder.Machine
	status := progress.New(a.stderr)
	result, searchErr := sizing.FindAdvice(ctx, goal, a.newSizingEnvironment(options, recorder, status))
	status.Clear()
	if searchErr != nil && (ctx.Err() == nil || result.Recommended == nil) {
		return errors.Join(searchErr, recorder.Close())
	}
	output := advicetext.NewAnswer(result, runPlan.Notes, runPlan.Warnings)
	output.Results = recorder.Directory
	if result.Recommended != nil {
		pool, _ := a.catalog.FindPool(output.Pool) // the search chose it from the catalog
		if output.Code, err = sizing.GenerateCode(pool, output.Setup, result.Evidence.Goal); err == nil && searchErr == nil {
			output.Hazards, searchErr = a.findHazards(ctx, pool)
		}
	}
	err = errors.Join(err, saveAdvice(recorder, output, searchErr == nil))
	if options.asJSON {
		err = errors.Join(err, store.EncodeJSON(a.stdout, output))
	} else {
		err = errors.Join(err, report.WriteStrings(a.stdout, output.FormatText()))
	}
	if err = errors.Join(searchErr, err); err == nil && (result.Recommended == nil || result.Status == advice.Missed) {
		return errFinding
	}
	return err
}

func (a app) buildGoal(runPlan plan.Plan, options adviseOptions) (goal sizing.Goal, err error) {
	goal.Entry = slices.MaxFunc(runPlan.Entries, func(a, b schema.Entry) int { return cmp.Compare(a.LoadFactor(), b.LoadFactor()) })
	goal.Classes = runPlan.Classes
	goal.AllowBatching = false // the recommended code does not batch
	for _, entry := range runPlan.Entries {
		if entry.Load != 0 {
			goal.Loads = append(goal.Loads, entry.Load)
		}
		scenario := entry.Scenario
		scenario.Load, scenario.Tasks = goal.Load, goal.Tasks
		if scenario != goal.Scenario {
			return goal, fmt.Errorf("advise takes one workload and one value for each option except --load, got %s", strings.Join(options.settings.FormatFlags(), " "))
		}
		if pool, _ := a.catalog.FindPool(entry.Pool); !pool.Baseline && entry.Load == goal.Load { // the plan has checked the name
			goal.Pools = append(goal.Pools, pool)
		}
	}
	if goal.Pools == nil {
		return goal, fmt.Errorf("--pools must include a pool that is not a baseline, got %s", strings.Join(options.settings["pools"], ","))
	}
	if options.settings["on-full"] == nil {
		goal.OnFull = "" // the plan set run's default for a trace; advise chooses the policy itself
	}
	if options.settings["budget"] != nil {
		goal.Budget = runPlan.Budget
	}
	if options.maxP99 != "" {
		if goal.MaxP99, err = units.ParseDuration(options.maxP99); err != nil {
			return goal, fmt.Errorf("max-p99: %w", err)
		}
		if !goal.IsPaced() {
			return goal, fmt.Errorf("--max-p99 %s needs a --rate or a --trace: if all tasks arrive at once, the queue length determines the wait", options.maxP99)
		}
	}
	if goal.FixedWorkers = options.settings["workers"] != nil; goal.FixedWorkers && !goal.IsPaced() {
		return goal, fmt.Errorf("--workers %d needs a --rate or a --trace to be evaluated against; poolbench run measures its throughput", goal.Workers)
	}
	if goal.MaxWait > 0 && goal.OnFull == schema.Block {
		return goal, fmt.Errorf("--max-wait %v rejects tasks, so it cannot be combined with --on-full block", goal.MaxWait)
	}
	if text := options.settings.GetText("slowdown"); text != "" {
		if goal.BadDaySlowdown, err = units.ParseFactor(text); err != nil || !goal.IsPaced() || goal.BadDaySlowdown < 1 {
			return goal, fmt.Errorf("--slowdown must be one factor of at least 1, and needs a --rate or a --trace, got %q", text)
		}
	}
	if goal.Headroom, err = units.ParsePercent(options.headroom, 1000); err != nil {
		return goal, fmt.Errorf("headroom: %w", err)
	}
	goal.Work, err = bench.Parse(goal.Workload, a.catalog.Workloads)
	return goal, err
}

// openAdviceRecorder creates the run directory that stores the samples.
func (a app) openAdviceRecorder(runPlan plan.Plan, options adviseOptions) (*store.Recorder, error) {
	command := append([]string{getProgramName(), "advise"}, options.settings.FormatFlags()...)
	if options.maxP99 != "" {
		command = append(command, "--max-p99", options.maxP99)
	}
	header, err := suite.NewHeader(a.catalog, runPlan, schema.Shard{}, append(command, "--headroom", options.headroom))
	if err != nil {
		return nil, err
	}
	header.PlanHash = "advice-" + header.PlanHash // so that run --resume never selects this directory
	if options.out == "" {
		options.out, err = createTimestampedDirectory(localResultsDirectory, "-advice")
	} else {
		err = cmp.Or(checkNoResults(options.out, store.HeaderFile), store.CheckReplaceable(options.out, store.AdviceJSON, store.LoadChart, store.PoolCode))
	}
	if err != nil {
		return nil, err
	}
	return store.OpenRecorder(options.out, header, false)
}

// findHazards probes pool, and returns the findings that are hazards.
func (a app) findHazards(ctx context.Context, pool impls.Impl) ([]schema.Finding, error) {
	findings, err := a.runProbes(ctx, []check.Subject{{Pool: pool}})
	return slices.DeleteFunc(append([]schema.Finding{}, findings...), func(f schema.Finding) bool { return !f.Hazard }), err
}

// saveAdvice closes the run, and writes advice.json, the code and the load chart in its directory.
func saveAdvice(recorder *store.Recorder, output advicetext.Answer, finished bool) (err error) {
	if finished {
		err = recorder.SetStopReason(schema.Decided)
	}
	err = errors.Join(err, recorder.Close(), store.AdviceJSON.Write(recorder.Directory, func(w io.Writer) error { return store.EncodeJSON(w, output) }))
	if output.Code != "" && output.Evaluation == nil {
		const header = "//go:build ignore\n\n// Delete the line above when you copy this file into your program.\n\n" // the directory may be in a module
		err = errors.Join(err, store.PoolCode.Write(recorder.Directory, func(w io.Writer) error { return report.WriteStrings(w, header, output.Code) }))
	}
	if output.Loads == nil {
		return err
	}
	return errors.Join(err, store.LoadChart.Write(recorder.Directory, func(w io.Writer) error {
		svg, err := report.RenderLoadSVG(output.FormatSetup(), output.Loads)
		return errors.Join(err, report.WriteStrings(w, svg))
	}))
}

func (a app) newSizingEnvironment(options adviseOptions, recorder *store.Recorder, status *progress.Status) sizing.Environment {
	preview := func(preliminary advice.Advice, remaining time.Duration) {
		output := advicetext.NewAnswer(preliminary, nil, nil)
		if remaining > plan.DefaultBudget && !options.asJSON { // confirmation is slow, so print the simulated result first
			status.Clear()
			_ = report.WriteStrings(a.stdout, output.FormatSummary()) // printing the final result reports a write error
		} else {
			status.Note("So far: " + output.FormatSetup() + ".")
		}
		status.Note(fmt.Sprintf("Confirming will take about %s. Ctrl-C prints the best result so far.", units.FormatDuration(remaining.Round(time.Second))))
	}
	return sizing.Environment{Sampler: subprocess.NewSampler(recorder.CPUSpeed, false), Store: recorder.Append, Status: status, Preview: preview}
}
