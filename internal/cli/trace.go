package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolbench/poolbench/internal/input/trace"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

func (a app) newTraceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "trace FILE", Short: "Show what is read from a log of requests", Args: cobra.ExactArgs(1),
		Long: "Show what is read from a log of requests, and what is skipped and why.\n" +
			"The logs of common load testers, proxies and Go loggers need no flags; docs/traces.md lists them.\n" +
			"For any other CSV, JSON-lines or logfmt log, name its two columns. --pattern reads any other line.\n" +
			"The file may be gzipped, or inside the JSON of Docker or journald.",
		Example: "  poolbench trace hey.csv\n  poolbench trace app.log.gz --time-column time:end --duration-column latency:ms",
	}
	asJSON := cmd.Flags().Bool("json", false, "print the summary as JSON")
	settings := a.addSettingFlags(cmd, plan.TraceOptionNames...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := plan.ParseTraceOptions(settings)
		if err != nil {
			return err
		}
		t, err := trace.Read(cmd.Context(), args[0], options)
		if err != nil {
			return err
		}
		if *asJSON {
			return store.EncodeJSON(a.stdout, traceJSON{t.Summary, append([]trace.SkippedLines{}, t.Skipped...), append([]schema.Class{}, t.Classes...), slices.Concat(t.Warnings, t.Notes)})
		}
		return report.WriteStrings(a.stdout, formatTrace(t))
	}
	return cmd
}

// traceJSON is the output of trace --json.
type traceJSON struct {
	schema.TraceSummary
	Skipped []trace.SkippedLines `json:"skipped"`
	Classes []schema.Class       `json:"classes"`
	Notes   []string             `json:"notes"`
}

func formatTrace(t *trace.Trace) string {
	var text strings.Builder
	row := func(label, value string) { fmt.Fprintf(&text, "%-10s%s\n", label, value) }
	summary := t.Summary
	row("format", summary.Format)
	row("time", t.TimeDescription)
	row("duration", t.DurationDescription)
	row("requests", fmt.Sprintf("%s over %s", units.FormatCount(int64(summary.Requests)), units.FormatSeconds(summary.Seconds)))
	if summary.Rate > 0 {
		row("rate", fmt.Sprintf("%s/s on average, %s in the busiest second", units.FormatNumber(summary.Rate), units.FormatCount(int64(summary.PeakRate))))
	}
	row("latency", fmt.Sprintf("mean %s, p50 %s, p99 %s, max %s", units.FormatDuration(summary.Mean), units.FormatDuration(summary.P50), units.FormatDuration(summary.P99), units.FormatDuration(summary.Max)))
	row("hash", summary.Hash)
	if len(t.Skipped) == 0 {
		row("skipped", "nothing")
	}
	for _, skip := range t.Skipped {
		row("skipped", fmt.Sprintf("%s, from line %d: %s", units.Pluralize(skip.Lines, "line"), skip.FirstLine, skip.Reason))
	}
	if t.Classes != nil {
		text.WriteString("\n" + report.NewClassTable(t.Classes).FormatText())
	}
	text.WriteString("\n")
	for _, note := range slices.Concat(t.Warnings, t.Notes) {
		text.WriteString(units.ReplaceControls(note) + "\n")
	}
	return text.String()
}
