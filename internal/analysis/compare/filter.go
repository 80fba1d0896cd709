package compare

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/input/benchlog"
	"github.com/poolbench/poolbench/internal/units"
)

// A Filter selects what is gated. The zero Filter gates every case, in every unit
// that is not an Ungated metric.
type Filter struct {
	Metrics []string       // units, as go test prints them or tidied
	Skip    *regexp.Regexp // of names; may be nil
}

func isSameUnit(a, b string) bool { return strings.EqualFold(benchlog.Tidy(a), benchlog.Tidy(b)) }

// SelectUnits returns those of a case's units that get a verdict.
func (f Filter) SelectUnits(units []string) []string {
	return slices.DeleteFunc(slices.Clone(units), func(unit string) bool {
		if len(f.Metrics) > 0 {
			return !slices.ContainsFunc(f.Metrics, func(metric string) bool { return isSameUnit(metric, unit) })
		}
		return metricsByUnit[unit].Ungated
	})
}

// SkipsName reports whether a case is left out.
func (f Filter) SkipsName(name string) bool { return f.Skip != nil && matchesName(f.Skip, name) }

// DescribeSkipped returns a note on what f.Skip has left out, if it is set.
func (f Filter) DescribeSkipped(count int) []string {
	switch {
	case f.Skip == nil:
		return nil
	case count == 0:
		return []string{fmt.Sprintf("--skip %q matches nothing.", f.Skip)}
	}
	return []string{fmt.Sprintf("--skip left out %s.", units.Pluralize(count, "benchmark"))}
}

// matchesName tries name with and without "Benchmark" and the GOMAXPROCS suffix, so that an anchored pattern works as typed.
func matchesName(pattern *regexp.Regexp, name string) bool {
	name = strings.TrimPrefix(name, "Benchmark")
	stem, _ := benchlog.SplitProcs(name)
	return slices.ContainsFunc([]string{name, stem, "Benchmark" + name, "Benchmark" + stem}, pattern.MatchString)
}

// CheckUnits returns a note on the gated units that only one side of a case has. It
// returns an error for a metric that no case has on both sides, since a misspelt
// one would gate nothing.
func (f Filter) CheckUnits(cases []Case) (notes []string, err error) {
	return f.checkUnits("--metrics", cases)
}

func (f Filter) checkUnits(flag string, cases []Case) (notes []string, err error) {
	var allShared, allUnshared []string
	for _, c := range cases {
		shared, unshared := c.ListUnits()
		allShared, allUnshared = append(allShared, shared...), append(allUnshared, f.SelectUnits(unshared)...)
	}
	slices.Sort(allShared)
	slices.Sort(allUnshared)
	allShared = slices.Compact(allShared)
	if allUnshared != nil {
		notes = []string{"Not compared where only one side has it: " + strings.Join(slices.Compact(allUnshared), ", ") + "."}
	}
	for _, metric := range f.Metrics {
		if allShared != nil && !slices.ContainsFunc(allShared, func(unit string) bool { return isSameUnit(metric, unit) }) {
			return notes, fmt.Errorf("%s: nothing has %q on both sides; there is %s", flag, metric, strings.Join(allShared, ", "))
		}
	}
	return notes, nil
}
