package history

import (
	"cmp"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/stats"
)

// comparisonsFileName has a line for each run of regress.
const comparisonsFileName = "comparisons.jsonl"

// ReadComparisons returns the comparisons in dir, sorted by commit time.
func ReadComparisons(dir string) ([]compare.Document, error) {
	documents, err := readLines(filepath.Join(dir, comparisonsFileName), func(d compare.Document) int { return d.Format })
	slices.SortStableFunc(documents, func(a, b compare.Document) int {
		return cmp.Or(a.Committed.Compare(b.Committed), a.Started.Compare(b.Started))
	})
	return documents, err
}

// AddComparison appends what regress wrote to the history in dir, unless it is already there.
func AddComparison(dir string, document compare.Document) error {
	if document.Base == "" || document.Head == "" {
		return errors.New("it names no commits, so regress did not write it")
	}
	document.Notes = nil
	for i := range document.Cases {
		document.Cases[i].Explanation, document.Cases[i].Evidence = compare.Explanation{}, nil
	}
	return appendLine(dir, comparisonsFileName, document, func() (bool, error) {
		documents, err := ReadComparisons(dir)
		return slices.ContainsFunc(documents, func(old compare.Document) bool {
			return old.Started.Equal(document.Started) && old.Base == document.Base && old.Head == document.Head
		}), err
	})
}

// A benchmarkTrend is a Trend relative to the first commit. Each comparison ran
// on one machine, so their ratios can be multiplied although the machines differ.
type benchmarkTrend struct {
	Trend
	links []stats.Link
	index map[string]int // of a commit, or of an earlier one if it was not measured
}

// FindBenchmarkTrends returns the trends of the latest comparisons, with the shifts that exceed thresholds.
// Beside times, it has only the other metrics that have a shift.
func FindBenchmarkTrends(documents []compare.Document, thresholds compare.Thresholds) History {
	h := History{Measure: "ratio to the first commit"}
	var latest []compare.Document // the last one of each head
	for i, d := range documents {
		if !slices.ContainsFunc(documents[i+1:], func(later compare.Document) bool { return later.Head == d.Head }) {
			latest = append(latest, d)
		}
	}
	h.OmittedCount = max(len(latest)-maxRuns, 0)
	latest = latest[h.OmittedCount:]
	type metricKey struct{ pkg, name, unit string }
	var keys []metricKey // of the metrics that were ever measured
	isListed, cases := map[metricKey]bool{}, make([]map[metricKey]compare.DocumentCase, len(latest))
	for i, d := range latest {
		for _, commit := range []string{d.Base, d.Head} {
			if !slices.Contains(h.Commits, commit) {
				h.Commits = append(h.Commits, commit)
			}
		}
		cases[i] = map[metricKey]compare.DocumentCase{}
		for _, c := range d.Cases {
			key := metricKey{c.Package, strings.TrimPrefix(c.Name, c.Package+"."), c.Unit}
			if cases[i][key] = c; !isListed[key] && c.Change != nil {
				keys, isListed[key] = append(keys, key), true
			}
		}
	}
	const timeUnit = "sec/op"
	hasTimes := slices.ContainsFunc(keys, func(key metricKey) bool { return key.unit == timeUnit })
	for _, key := range keys {
		var trend *benchmarkTrend
		for i, d := range latest {
			function, _, _ := strings.Cut(key.name, "/") // a package that the change does not touch has no sub-benchmarks
			verdict := cmp.Or(cases[i][metricKey{key.pkg, key.name, ""}].Verdict, cases[i][metricKey{key.pkg, function, ""}].Verdict)
			isUnaffected := len(d.Cases) == 0 || verdict == compare.Unaffected || verdict == compare.Unchanged
			if trend == nil && (isUnaffected || cases[i][key].Change != nil) {
				trend = &benchmarkTrend{Trend: Trend{Group: key.pkg, Name: key.name + " " + key.unit, Commits: []string{d.Base}}, links: []stats.Link{{Parent: stats.NoParent}}, index: map[string]int{d.Base: 0}}
			}
			if trend != nil {
				trend.addComparison(d.Revisions, cases[i][key], isUnaffected)
			}
		}
		series := stats.NewSeries(trend.links)
		for i := range trend.links {
			trend.Latest = series.GetRatio(i)
			trend.Ratios = append(trend.Ratios, trend.Latest.Center)
		}
		if trend.Shifts = series.FindShifts(thresholds.Get(key.unit)); trend.Shifts != nil || key.unit == timeUnit || !hasTimes {
			h.Trends = append(h.Trends, &trend.Trend)
		}
	}
	return h
}

func (t *benchmarkTrend) addComparison(revisions compare.Revisions, c compare.DocumentCase, isUnaffected bool) {
	parent, isConnected := t.index[revisions.Base]
	if !isConnected {
		parent = len(t.links) - 1
	}
	isMeasured := c.Change != nil && c.StandardError != nil && *c.Change > -1
	if !isConnected || !isMeasured && !isUnaffected {
		t.GapCount++
	}
	t.index[revisions.Head] = parent
	link := stats.Link{Parent: parent}
	if isMeasured {
		link.LogRatio, link.StandardError = math.Log1p(*c.Change), *c.StandardError
	}
	if isMeasured || isUnaffected {
		t.index[revisions.Head], t.Commits, t.links = len(t.links), append(t.Commits, revisions.Head), append(t.links, link)
	}
}
