package compare

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/input/benchlog"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// describeEnvironmentChanges returns a note on each difference, other than the code, that can change the results.
func describeEnvironmentChanges(before, after *Set) (notes []string) {
	for _, e := range environmentNames {
		if a, b := before.environment[e.key], after.environment[e.key]; a != "" && b != "" && a != b {
			notes = append(notes, fmt.Sprintf("The %s differs: %s, then %s. That alone can change the figures.", e.name, a, b))
		}
	}
	if a, b := before.run.CPUSpeed, after.run.CPUSpeed; a > 0 && b > 0 && math.Abs(b/a-1) > 0.02 {
		notes = append(notes, fmt.Sprintf("CPU work was calibrated %+.0f%% apart in the two runs, so tasks that compute differ by that much.", 100*(b/a-1)))
	}
	return notes
}

// findCommonStates returns the machine's states over both sets, or one state unless both were probed.
func findCommonStates(before, after *Set) stats.States {
	isProbed := func(sample schema.Sample) bool { return sample.RoundTrip > 0 }
	if !slices.ContainsFunc(before.run.Samples, isProbed) || !slices.ContainsFunc(after.run.Samples, isProbed) {
		return stats.States{}
	}
	return stats.FindStates(slices.Concat(before.run.Samples, after.run.Samples))
}

// restrictToOneState keeps the measurements of the state in which both sides have the
// most. It reports false, and changes nothing, if they have no state in common.
func (c *Case) restrictToOneState(states stats.States) (found bool) {
	oldGroups, newGroups := stats.SplitByState(states, c.Old), stats.SplitByState(states, c.New)
	mostShared := 0
	for state := range oldGroups {
		if shared := min(len(oldGroups[state]), len(newGroups[state])); shared > mostShared {
			c.Old, c.New, mostShared = oldGroups[state], newGroups[state], shared
		}
	}
	return mostShared > 0
}

func formatRoundTrip(measurements []Measurement) string {
	readings := make([]float64, len(measurements))
	for i, measurement := range measurements {
		readings[i] = float64(measurement.Before)
	}
	return units.FormatDuration(time.Duration(stats.Median(readings)))
}

// checkProcs refuses benchmarks that have no match only because GOMAXPROCS differs.
// A sub-benchmark's own name can end in a number, so it counts only if the two
// sides have nothing in common.
func checkProcs(before, after *Set, oldKeys, newKeys []benchmarkKey) error {
	haveCommon := slices.ContainsFunc(newKeys, func(key benchmarkKey) bool { return before.hasRun(key) && after.hasRun(key) })
	unmatchedProcs := map[benchmarkKey]int{} // of the old side's unmatched names, without a suffix
	for _, key := range oldKeys {
		if before.hasRun(key) && after.benchmarks[key] == nil {
			stem, procs := benchlog.SplitProcs(key.name)
			unmatchedProcs[benchmarkKey{key.pkg, stem}], unmatchedProcs[key] = procs, 1
		}
	}
	for _, key := range newKeys {
		if !after.hasRun(key) || before.benchmarks[key] != nil || haveCommon && strings.Contains(key.name, "/") {
			continue
		}
		stem, newProcs := benchlog.SplitProcs(key.name)
		oldProcs := unmatchedProcs[benchmarkKey{key.pkg, stem}]
		if procs := unmatchedProcs[key]; procs > 1 {
			stem, oldProcs, newProcs = key.name, procs, 1
		}
		if oldProcs != 0 {
			return fmt.Errorf("GOMAXPROCS differs: %s ran with %d, then with %d, so a change would say nothing of the code; give both runs the same -cpu or --procs", stem, oldProcs, newProcs)
		}
	}
	return nil
}
