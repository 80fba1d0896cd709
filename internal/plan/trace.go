package plan

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/input/trace"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// TraceOptionNames are the options that say how to read a trace.
var TraceOptionNames = []string{"time-column", "duration-column", "end-column", "pattern", "where", "class", "fan-out-column"}

// ParseTraceOptions parses the options in TraceOptionNames.
func ParseTraceOptions(settings option.Settings) (options trace.Options, err error) {
	for name, column := range map[string]*trace.Column{"time-column": &options.Time, "duration-column": &options.Duration, "end-column": &options.End} {
		if err := column.Set(settings.GetText(name)); err != nil {
			return options, fmt.Errorf("%s: %w", name, err)
		}
	}
	if text := settings.GetText("pattern"); text != "" {
		if options.Pattern, err = regexp.Compile(text); err != nil {
			return options, fmt.Errorf("pattern: %w", err)
		}
	}
	if settings["where"] != nil {
		if err := options.AddConditions(settings.GetText("where")); err != nil {
			return options, fmt.Errorf("where: %w", err)
		}
	}
	for _, text := range settings["class"] {
		if err := options.AddClass(text); err != nil {
			return options, fmt.Errorf("class: %w", err)
		}
	}
	if options.FanOutColumn = settings.GetText("fan-out-column"); options.HasFanOuts() && settings["fan-out"] != nil {
		if options.DefaultFanOut, err = units.ParseFanOut(settings.GetText("fan-out")); err != nil {
			return options, fmt.Errorf("fan-out must be one count or range, for the requests that have none of their own: %w", err)
		}
	}
	return options, nil
}

// A traceSource is a trace's file and the options for reading it.
type traceSource struct{ path, options string }

// readTrace reads the trace that settings name, if any. Each source is read once.
func (b *builder) readTrace(ctx context.Context, settings option.Settings) (schema.TraceSummary, error) {
	options, err := ParseTraceOptions(settings)
	source := traceSource{path: settings.GetText("trace")}
	for _, name := range TraceOptionNames {
		if settings["trace"] == nil && settings[name] != nil {
			err = fmt.Errorf("%s and the other options for reading a log need a trace", name)
		}
		source.options += fmt.Sprintf("%q", settings[name])
	}
	source.options += fmt.Sprint(options.DefaultFanOut)
	if err != nil || settings["trace"] == nil {
		return schema.TraceSummary{}, err
	}
	if summary, found := b.traces[source]; found {
		return summary, nil
	}
	parsed, err := trace.Read(ctx, source.path, options)
	if err != nil {
		return schema.TraceSummary{}, err
	}
	if !parsed.HasDurations && settings["workload"] == nil {
		return schema.TraceSummary{}, fmt.Errorf("%s has arrivals and no durations; name a column with --duration-column, or say what a request does with --workload, such as sleep:20ms", source.path)
	}
	b.traces[source] = parsed.Summary
	b.Notes = slices.Concat(b.Notes, []string{describeTrace(source.path, parsed)}, parsed.Warnings, parsed.Notes)
	b.Classes, b.Warnings = parsed.Classes, append(b.Warnings, parsed.Warnings...)
	return parsed.Summary, trace.WriteCache(parsed.Summary.Hash, parsed.Requests)
}

func describeTrace(path string, t *trace.Trace) string {
	var skipped []string
	for _, skip := range t.Skipped {
		skipped = append(skipped, fmt.Sprintf("%s (%s)", units.Pluralize(skip.Lines, "line"), skip.Reason))
	}
	return fmt.Sprintf("%s is trace %s: %s over %s. Skipped: %s.", path, schema.Scenario{Trace: t.Summary}.TraceName(),
		units.Pluralize(t.Summary.Requests, "request"), units.FormatSeconds(t.Summary.Seconds), cmp.Or(strings.Join(skipped, ", "), "nothing"))
}
