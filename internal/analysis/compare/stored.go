package compare

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// CompareSets compares two sets of stored results, whose samples are not paired.
func CompareSets(before, after *Set, thresholds Thresholds, filter Filter) (Result, error) {
	if a, b := before.run.Machine.Cores, after.run.Machine.Cores; a != b && a > 0 && b > 0 {
		return Result{}, fmt.Errorf("the usable cores differ: %d, then %d, so a change would say nothing of the code; take both runs on the same cores, or use regress", a, b)
	}
	if a, b := before.run.Machine, after.run.Machine; a.Cores > 0 && b.Cores > 0 && (a.CPUQuota != b.CPUQuota || a.CPUQuotaVaries != b.CPUQuotaVaries) {
		return Result{}, fmt.Errorf("the CPU quota differs: %s, then %s, so a change would say nothing of the code; take both runs under the same quota, or use regress",
			units.FormatCPUQuota(a), units.FormatCPUQuota(b))
	}
	result := Result{Thresholds: thresholds}
	result.Notes = slices.Concat(describeEnvironmentChanges(before, after), before.formatWarnings("old"), after.formatWarnings("new"))
	cases, err := result.matchCases(before, after, filter)
	if err != nil {
		return result, err
	}
	notes, err := filter.CheckUnits(cases)
	if err := errors.Join(err, thresholds.CheckUnits(cases)); err != nil {
		return result, err
	}
	result.Notes = append(result.Notes, notes...)

	var gate stats.Gate
	gatedUnits := make([][]string, len(cases))
	for i, c := range cases {
		shared, _ := c.ListUnits()
		gatedUnits[i] = filter.SelectUnits(shared)
		gate.ComparisonCount += len(gatedUnits[i])
	}
	for i, c := range cases {
		for _, unit := range gatedUnits[i] {
			result.Changes = append(result.Changes, thresholds.Judge(c, unit, gate))
		}
	}
	result.MarkDerived()
	if result.IsEmpty() && !result.HasRegression() && result.CountMayBeLarge() == 0 {
		return result, errors.New("no benchmark finished on both sides with a unit in common")
	}
	return result, nil
}

// matchCases returns the benchmarks that have comparable measurements on both sides.
// It adds a verdict on each of the others to r.
func (r *Result) matchCases(before, after *Set, filter Filter) (cases []Case, err error) {
	pairAddresses(before, after)
	isSkipped := func(key benchmarkKey) bool { return filter.SkipsName(key.name) }
	oldKeys, newKeys := slices.DeleteFunc(slices.Clone(before.keys), isSkipped), slices.DeleteFunc(slices.Clone(after.keys), isSkipped)
	if len(oldKeys) == 0 || len(newKeys) == 0 {
		return nil, fmt.Errorf("--skip %q leaves no benchmark to compare", filter.Skip)
	}
	r.Notes = append(r.Notes, filter.DescribeSkipped(len(after.keys)-len(newKeys))...)
	if err := checkProcs(before, after, oldKeys, newKeys); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(newKeys, func(key benchmarkKey) bool { return before.benchmarks[key] != nil }) {
		err := fmt.Errorf("no benchmarks in common: one side has %q and the other %q", oldKeys[0], newKeys[0])
		if isWarm := func(key benchmarkKey) bool { return strings.Contains(key.name, "/start=warm") }; isWarm(oldKeys[0]) != isWarm(newKeys[0]) {
			err = fmt.Errorf("%w; warm samples cannot be compared with cold ones, so take both runs with the same --start", err)
		}
		return nil, err
	}
	formatName := func(key benchmarkKey) string {
		if key.pkg != "" && max(len(before.packages), len(after.packages)) > 1 {
			return key.pkg + "." + key.name
		}
		return key.name
	}

	states := findCommonStates(before, after)
	for _, key := range newKeys {
		oldBenchmark, newBenchmark := before.benchmarks[key], after.benchmarks[key]
		if oldBenchmark == nil {
			oldBenchmark = &benchmark{Availability: Availability{IsAbsent: true}}
		}
		c := Case{Name: formatName(key), Package: key.pkg, Old: oldBenchmark.measurements, New: newBenchmark.measurements, OldUnits: before.units, NewUnits: after.units}
		if change, decided := JudgeAvailability(c.Name, oldBenchmark.Availability, newBenchmark.Availability); decided {
			change.Package = key.pkg
			r.Changes = append(r.Changes, change)
		} else if c.restrictToOneState(states) {
			cases = append(cases, c)
		} else {
			reason := fmt.Sprintf("the machine's state differs: a round trip between its cores took %s, then %s", formatRoundTrip(c.Old), formatRoundTrip(c.New))
			r.Changes = append(r.Changes, NewUnmeasuredChange(c.Name, reason))
		}
	}
	for _, key := range oldKeys {
		switch {
		case after.benchmarks[key] != nil:
		case before.endsInPass && !after.endsInPass && after.run.Samples == nil:
			return nil, fmt.Errorf("the new results seem cut short: they lack both %s and the final PASS", formatName(key))
		case before.hasRun(key):
			r.Changes = append(r.Changes, NewCaseChange(formatName(key), Removed, ""))
			r.Changes[len(r.Changes)-1].Package = key.pkg
		}
	}
	return cases, nil
}

var addressPattern = regexp.MustCompile(`0x[0-9a-f]{6,}`)

// pairAddresses gives an old benchmark the name of the new one that differs from it only in an address, if there is exactly one of each.
func pairAddresses(before, after *Set) {
	listUnmatched := func(set, other *Set) map[benchmarkKey][]int {
		indexes := map[benchmarkKey][]int{}
		for i, key := range set.keys {
			if masked := (benchmarkKey{key.pkg, addressPattern.ReplaceAllString(key.name, "0x")}); other.benchmarks[key] == nil {
				indexes[masked] = append(indexes[masked], i)
			}
		}
		return indexes
	}
	oldIndexes := listUnmatched(before, after)
	for masked, newIndexes := range listUnmatched(after, before) {
		if old := oldIndexes[masked]; len(old) == 1 && len(newIndexes) == 1 {
			key := after.keys[newIndexes[0]]
			before.benchmarks[key], before.keys[old[0]] = before.benchmarks[before.keys[old[0]]], key
		}
	}
}
