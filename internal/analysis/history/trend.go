package history

import (
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// A History is the trends of pools, or of benchmarks.
type History struct {
	Measure      string   // what a ratio is
	Commits      []string // of all the trends, oldest first
	Trends       []*Trend
	OmittedCount int // of the runs that are older than the last maxRuns
}

// maxRuns limits a history, since the search for a drift takes quadratic time and memory.
const maxRuns = 500

// A Trend is the ratio of one pool, or of one metric of a benchmark, by commit.
type Trend struct {
	Group, Name string // a scenario and a pool, or a package and a benchmark with its unit
	Commits     []string
	Ratios      []float64
	Latest      stats.Interval // of the last ratio, if the records have errors
	Shifts      []stats.Shift
	Failure     schema.Status // of the latest record, if that was not ok
	GapCount    int           // of the comparisons that lack it, or whose base was not measured
}

// A poolTrend is a Trend of one case's ratio to a reference pool in the same run.
type poolTrend struct {
	Trend
	trendKey
	ratiosByCommit [][]float64 // for each of Commits, the ratio in each run
}

type trendKey struct {
	schema.Case
	reference  string
	conditions Conditions
}

// Conditions are the factors other than the code that affect a ratio. Records with
// different conditions belong to different trends.
type Conditions struct {
	Cores      int
	CPUQuota   string        // formatted, or empty if there is none
	RuntimeEnv string        // GOGC, GOMEMLIMIT and GODEBUG, where set
	RoundTrip  time.Duration // of the first record in this state of the machine
}

func newConditions(record Record, roundTrip time.Duration) Conditions {
	conditions := Conditions{Cores: record.Machine.Cores, RuntimeEnv: strings.Join(record.RuntimeEnv, " "), RoundTrip: roundTrip}
	if record.Machine.CPUQuota > 0 {
		conditions.CPUQuota = units.FormatCPUQuota(record.Machine)
	}
	return conditions
}

func (c Conditions) String() string {
	parts := []string{units.Pluralize(c.Cores, "core")}
	if c.RoundTrip > 0 {
		parts[0] += " " + units.FormatDuration(c.RoundTrip) + " apart"
	}
	if c.CPUQuota != "" {
		parts = append(parts, "CPU quota "+c.CPUQuota)
	}
	if c.RuntimeEnv != "" {
		parts = append(parts, c.RuntimeEnv)
	}
	return strings.Join(parts, ", ")
}

// A comparisonKey identifies the measurements of one record that are comparable.
type comparisonKey struct {
	schema.Scenario
	roundTrip time.Duration
}

// selectReferences returns the measurement of pool for each key. If pool has none, as in fork-join
// for a pool that cannot join, it falls back to the first baseline by name, which is the
// same in every run.
func selectReferences(record Record, pool string) map[comparisonKey]Measurement {
	chosen := map[comparisonKey]Measurement{}
	for _, measurement := range record.Measurements {
		key := comparisonKey{measurement.Scenario, measurement.RoundTrip}
		current, found := chosen[key]
		isFallback := measurement.Baseline && current.Pool != pool && (!found || measurement.Pool < current.Pool)
		if measurement.Value > 0 && (measurement.Pool == pool || isFallback) {
			chosen[key] = measurement
		}
	}
	return chosen
}

// FindTrends returns each case's ratios to the reference pool, with the shifts that exceed threshold.
func FindTrends(records []Record, reference string, threshold float64) History {
	h := History{Measure: "ratio to the reference pool", OmittedCount: max(len(records)-maxRuns, 0)}
	var trends []*poolTrend
	trendsByKey := map[trendKey]*poolTrend{}
	var states []time.Duration
	for _, record := range records[h.OmittedCount:] {
		if !slices.Contains(h.Commits, record.Commit) {
			h.Commits = append(h.Commits, record.Commit)
		}
		referenceByKey := selectReferences(record, reference)
		for _, measurement := range record.Measurements {
			base, found := referenceByKey[comparisonKey{measurement.Scenario, measurement.RoundTrip}]
			if !found || measurement.Pool == base.Pool || measurement.Status == schema.Unsupported {
				continue
			}
			state := slices.IndexFunc(states, func(known time.Duration) bool { return stats.IsSameState(known, measurement.RoundTrip) })
			if state < 0 {
				state, states = len(states), append(states, measurement.RoundTrip)
			}
			key := trendKey{measurement.Case, base.Pool, newConditions(record, states[state])}
			if trendsByKey[key] == nil {
				trendsByKey[key] = &poolTrend{Trend: Trend{Name: measurement.Pool}, trendKey: key}
				trends = append(trends, trendsByKey[key])
			}
			trendsByKey[key].addRatio(record.Commit, measurement, base)
		}
	}
	for _, trend := range trends {
		for _, ratios := range trend.ratiosByCommit {
			trend.Ratios = append(trend.Ratios, stats.Median(ratios))
		}
		trend.Shifts = stats.NewSeries(stats.LinkRatios(trend.Ratios)).FindShifts(threshold)
		trend.Group = option.DescribeScenario(trend.Scenario) + ", against " + trend.reference
		if slices.ContainsFunc(trends, func(t *poolTrend) bool { return t.conditions != trend.conditions }) {
			trend.Group += "; on " + trend.conditions.String()
		}
		h.Trends = append(h.Trends, &trend.Trend)
	}
	for _, group := range schema.GroupBy(trends, func(t *poolTrend) trendKey {
		key := t.trendKey
		key.conditions.RoundTrip = 0
		return key
	}) {
		addStepsAcrossStates(group, h.Commits)
	}
	return h
}

// addStepsAcrossStates finds the large steps of trends that differ only in the machine's
// state, since each may have too few commits to show them, or lack the commit where one began.
func addStepsAcrossStates(trends []*poolTrend, allCommits []string) {
	if len(trends) < 2 {
		return
	}
	var commits []string
	var ratios []map[int]float64 // for each commit, by the index of a trend
	for _, commit := range allCommits {
		byState := map[int]float64{}
		for state, trend := range trends {
			if i := slices.Index(trend.Commits, commit); i >= 0 {
				byState[state] = trend.Ratios[i]
			}
		}
		if len(byState) > 0 {
			commits, ratios = append(commits, commit), append(ratios, byState)
		}
	}
	for _, step := range stats.FindStepsAcrossStates(ratios) {
		isAdded := false
		for _, trend := range trends {
			// A trend's own step is at its first commit from this one on.
			next := slices.IndexFunc(trend.Commits, func(commit string) bool { return slices.Index(commits, commit) >= step.From })
			trend.Shifts = slices.DeleteFunc(trend.Shifts, func(s stats.Shift) bool { return s.From == next && s.To == next })
			if !isAdded && next >= 0 && trend.Commits[next] == commits[step.From] {
				trend.Shifts, isAdded = append(trend.Shifts, stats.Shift{From: next, To: next, Change: step.Change}), true
			}
		}
	}
}

func (t *poolTrend) addRatio(commit string, measurement, reference Measurement) {
	if measurement.Status != schema.OK {
		t.Failure = measurement.Status
		return
	}
	t.Failure = ""
	if count := len(t.Commits); count == 0 || t.Commits[count-1] != commit {
		t.Commits, t.ratiosByCommit = append(t.Commits, commit), append(t.ratiosByCommit, nil)
	}
	last := len(t.ratiosByCommit) - 1
	t.ratiosByCommit[last] = append(t.ratiosByCommit[last], measurement.Value/reference.Value)
}
