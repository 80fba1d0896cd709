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
		document.Cases[i].Explanation = compare.Explanation{}
	}
	return appendLine(dir, comparisonsFileName, document, func() (bool, error) {
		documents, err := ReadComparisons(dir)
		return slices.ContainsFunc(documents, func(old compare.Document) bool {
			return old.Started.Equal(document.Started) && old.Base == document.Base && old.Head == document.Head
		}), err
	})
}

// A BenchmarkTrend is one metric of a benchmark, relative to the first commit. Each comparison
// ran on one machine, so their ratios can be multiplied although the machines differ.
type BenchmarkTrend struct {
	Package, Name, Unit string
	Commits             []string
	Ratios              []stats.Interval
	Shifts              []stats.Shift
	GapCount            int // of the comparisons that lack it, or whose base was not measured

	links []stats.Link
	index map[string]int // of a commit, or of an earlier one with the same code
}

// FindBenchmarkTrends returns the trends of the latest comparisons, with the shifts that exceed thresholds.
func FindBenchmarkTrends(documents []compare.Document, thresholds compare.Thresholds) (trends []*BenchmarkTrend) {
	const maxComparisons = 500
	var latest []compare.Document // the last one of each head
	for i, d := range documents {
		if !slices.ContainsFunc(documents[i+1:], func(later compare.Document) bool { return later.Head == d.Head }) {
			latest = append(latest, d)
		}
	}
	type metricKey struct{ pkg, name, unit string }
	trendsByKey := map[metricKey]*BenchmarkTrend{}
	for _, d := range latest[max(len(latest)-maxComparisons, 0):] {
		cases := map[metricKey]compare.DocumentCase{}
		for _, c := range d.Cases {
			key := metricKey{c.Package, strings.TrimPrefix(c.Name, c.Package+"."), c.Unit}
			if cases[key] = c; trendsByKey[key] == nil && c.Change != nil {
				trendsByKey[key] = &BenchmarkTrend{Package: key.pkg, Name: key.name, Unit: key.unit, Commits: []string{d.Base}, links: []stats.Link{{}}, index: map[string]int{d.Base: 0}}
				trends = append(trends, trendsByKey[key])
			}
		}
		for key, trend := range trendsByKey {
			isIdentical := len(d.Cases) == 0 || cases[metricKey{key.pkg, key.name, ""}].Verdict == compare.Unchanged
			trend.addComparison(d.Revisions, cases[key], isIdentical)
		}
	}
	for _, trend := range trends {
		chain := stats.NewChain(trend.links)
		for i := range trend.links {
			trend.Ratios = append(trend.Ratios, chain.GetRatio(i))
		}
		trend.Shifts = chain.FindShifts(thresholds.Get(trend.Unit))
	}
	return trends
}

func (t *BenchmarkTrend) addComparison(revisions compare.Revisions, c compare.DocumentCase, isIdentical bool) {
	parent, isConnected := t.index[revisions.Base]
	if !isConnected {
		parent = len(t.links) - 1
	}
	isMeasured := c.Change != nil && c.StandardError != nil && *c.Change > -1
	if !isConnected || !isMeasured && !isIdentical {
		t.GapCount++
	}
	t.index[revisions.Head] = parent
	if isMeasured {
		t.index[revisions.Head], t.Commits = len(t.links), append(t.Commits, revisions.Head)
		t.links = append(t.links, stats.Link{Parent: parent, LogRatio: math.Log1p(*c.Change), StandardError: *c.StandardError})
	}
}
