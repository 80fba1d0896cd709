package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolbench/poolbench/internal/job/explain"
	"github.com/poolbench/poolbench/internal/render/explaintext"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

func (a app) newExplainCommand() *cobra.Command {
	var fib, workers, svg string
	cmd := &cobra.Command{
		Use: "explain [POOL]", Short: "Show a real run of a dozen tasks on a pool, or work stealing step by step", Args: cobra.MaximumNArgs(1),
		Long: "With a pool, show a real run of a dozen tasks on three workers: when each was submitted, how long\n" +
			"its submitter was blocked, and when and on which goroutine it ran.\n\n" +
			"With none, show work stealing step by step, on a real run of fib(N).",
		Example:           "  poolbench explain scheduler --svg timeline.svg\n  poolbench explain --fib 4 --workers 2",
		ValidArgsFunction: cobra.FixedCompletions(a.getCompletions("pools"), cobra.ShellCompDirectiveNoFileComp),
	}
	cmd.Flags().StringVar(&fib, "fib", "4", fmt.Sprint("compute fib(`N`), up to ", explain.MaxFib))
	cmd.Flags().StringVar(&workers, "workers", "2", fmt.Sprint("on `N` workers, up to ", explain.MaxWorkers))
	cmd.Flags().StringVar(&svg, "svg", "", "also draw it in this `file`")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var text, svgText string
		switch {
		case len(args) == 0:
			text, svgText, err = explainStealing(fib, workers)
		case cmd.Flags().Changed("fib") || cmd.Flags().Changed("workers"):
			err = fmt.Errorf("--fib and --workers apply only without a POOL argument, got %s", args[0])
		default:
			text, svgText, err = a.explainPool(cmd.Context(), args[0])
		}
		if err == nil && svg != "" {
			a.shutdown.requireCleanup()
			err = store.WriteFile(svg, newTextWriter(svgText))
		}
		if err != nil {
			return err
		}
		return report.WriteStrings(a.stdout, text)
	}
	return cmd
}

func explainStealing(fib, workers string) (text, svg string, err error) {
	n, err := units.ParseCount(fib, explain.MaxFib)
	if err != nil {
		return "", "", fmt.Errorf("fib: %w", err)
	}
	workerCount, err := units.ParseCount(workers, explain.MaxWorkers)
	if err != nil {
		return "", "", fmt.Errorf("workers: %w", err)
	}
	record, err := explain.RecordFib(int(n), int(workerCount))
	if err != nil {
		return "", "", err
	}
	trace := explaintext.FibTrace{FibTrace: record}
	return trace.RenderText(), trace.RenderSVG(), nil
}

func (a app) explainPool(ctx context.Context, name string) (text, svg string, err error) {
	pool, err := a.catalog.FindPool(name)
	if err != nil {
		return "", "", err
	}
	record, err := explain.RecordTimeline(ctx, pool)
	if err != nil {
		return "", "", err
	}
	timeline := explaintext.Timeline{Timeline: record}
	var heading string
	for _, paragraph := range append(timeline.DescribePool(), "", timeline.DescribeParameters(), timeline.SummarizeRun()) {
		heading += strings.ReplaceAll(report.FormatParagraph(paragraph), "\n  ", "\n")
	}
	return heading + "\n" + timeline.RenderText(), timeline.RenderSVG(strings.Split(strings.TrimSpace(heading), "\n")), nil
}
