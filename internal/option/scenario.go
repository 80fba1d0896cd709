package option

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// Axes lists the options that have an Axis.
var Axes = slices.DeleteFunc(slices.Clone(All), func(o Option) bool { return o.Axis == nil })

// ExpandAxes returns a copy of base for every combination of the axes' values in settings.
func ExpandAxes(base schema.Scenario, settings Settings) ([]schema.Scenario, error) {
	scenarios := []schema.Scenario{base}
	for _, option := range Axes {
		if settings[option.Name] == nil {
			continue
		}
		var expanded []schema.Scenario
		for _, scenario := range scenarios {
			for _, text := range settings[option.Name] {
				if err := option.setField(&scenario, text); err != nil {
					return nil, fmt.Errorf("%s: %w", option.Name, err)
				}
				expanded = append(expanded, scenario)
			}
		}
		scenarios = expanded
	}
	return scenarios, nil
}

func (o Option) setField(scenario *schema.Scenario, text string) (err error) {
	if o.Choices != nil {
		if text, err = units.MatchName("value", text, o.Choices); err != nil {
			return err
		}
	}
	return o.Axis.Parse(scenario, text)
}

// DescribeScenario describes the fields of scenario that are set, for a reader.
func DescribeScenario(scenario schema.Scenario) string {
	scenario = scenario.AsPlanned()
	phrases := []string{scenario.Workload}
	if scenario.ReplaysTrace() {
		phrases = slices.DeleteFunc(phrases, func(workload string) bool { return workload == "noop" })
		phrases = append(phrases, "trace "+scenario.TraceName())
		if scenario.First > 0 {
			phrases = append(phrases, "from request "+units.FormatCount(scenario.First+1))
		}
	}
	for _, option := range Axes {
		if option.Axis.Format(scenario) != "" {
			phrases = append(phrases, option.Axis.Describe(scenario))
		}
	}
	if scenario.Warmup > 0 {
		phrases = append(phrases, units.FormatCount(scenario.Warmup)+" to warm up")
	} else if scenario.Start == "" {
		phrases = append(phrases, "cold start")
	}
	return strings.Join(slices.DeleteFunc(phrases, func(phrase string) bool { return phrase == "" }), ", ")
}

// DescribeCase describes c for a reader.
func DescribeCase(c schema.Case) string { return c.Pool + " on " + DescribeScenario(c.Scenario) }

// DescribeCaseBriefly gives only c's pool, its workers and the factors of its load.
func DescribeCaseBriefly(c schema.Case) string {
	return c.Pool + " on " + strings.TrimSuffix(DescribeScenario(schema.Scenario{Workers: c.Workers, Load: c.Load, Slowdown: c.Slowdown}), ", cold start")
}

// FormatBenchmarkName returns the name of c in the Go benchmark format, without "Benchmark".
func FormatBenchmarkName(c schema.Case) string {
	c.Scenario = c.AsPlanned()
	name := "Pool/workload=" + escapeNamePart(c.Workload)
	appendPart := func(key, value string) {
		if omitZero(value) != "" && key != "procs" {
			name += "/" + key + "=" + value
		}
	}
	for _, option := range Axes {
		appendPart(option.Name, option.Axis.Format(c.Scenario))
	}
	appendPart("trace", c.TraceName())
	appendPart("first", fmt.Sprint(c.First))
	appendPart("warmup", fmt.Sprint(c.Warmup))
	// The procs suffix is always present. Otherwise the "-2" of a pool named "mine-2" would be read as one.
	return fmt.Sprintf("%s/pool=%s-%d", name, escapeNamePart(c.Pool), c.Procs)
}

// escapeNamePart percent-encodes the bytes that would end a part of a benchmark's name.
func escapeNamePart(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || strings.IndexByte("/=%", c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
