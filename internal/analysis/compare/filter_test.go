package compare_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/poolbench/poolbench/internal/analysis/compare"
)

func TestCaseAndUnitSelection(t *testing.T) {
	a, slowA, b := formatResults("A", 100, "ns/op"), formatResults("A", 200, "ns/op"), formatResults("B", 100, "ns/op")
	allocs := formatResults("A", 3, "allocs/op")
	withProcs := func(text, suffix string) string { return strings.ReplaceAll(text, "-2 ", suffix+" ") }
	const nan = "BenchmarkB-2 \t       0\t               NaN ns/op\n"
	skip := func(pattern string) compare.Filter { return compare.Filter{Skip: regexp.MustCompile(pattern)} }
	metrics := func(units ...string) compare.Filter { return compare.Filter{Metrics: units} }
	for _, test := range []struct {
		before, after string
		filter        compare.Filter
		expected      string // the verdicts and notes, or the error
	}{
		{before: formatResults("A", 90, "hit%"), after: formatResults("A", 45, "hit%"), expected: "^changed$"},
		{before: formatResults("A", 45, "hit%"), after: formatResults("A", 90, "hit%"), expected: "^changed$"},
		{before: formatResults("A", 90, "hit%"), after: formatResults("A", 90, "hit%"), expected: "^unchanged$"},
		{before: formatResults("A", 90, "hit%"), after: "Unit hit% better=higher\n" + formatResults("A", 45, "hit%"), expected: "^regression$"},
		{before: formatResults("A", 90, "ops/ms"), after: formatResults("A", 45, "ops/ms"), expected: "^regression$"},
		{before: a + nan, after: slowA + nan, expected: "^skipped regression$"},
		{before: a + b, after: a + nan, expected: "^skipped unchanged$"},
		{before: a + nan, after: a + b, expected: "^added unchanged$"},
		{before: a + b, after: a + b + nan, expected: "a sample of BenchmarkB-2 has no result"},
		{before: a + allocs, after: a, expected: "only one side has it: allocs/op"},
		{before: a, after: withProcs(a, ""), expected: "GOMAXPROCS differs: A ran with 2, then with 1"},
		{before: withProcs(a, "") + a, after: withProcs(a, "") + withProcs(a, "-8"), expected: "with 2, then with 8"},
		{before: withProcs(formatResults("A/n-4", 1, "ns/op"), ""), after: formatResults("A/n-4", 1, "ns/op"), expected: "A/n-4 ran with 1, then with 2"},
		{before: a, after: a + withProcs(a, "-8"), expected: "^added unchanged$"},
		{a + allocs, slowA + allocs, metrics("allocs/op"), "^unchanged$"},
		{a + allocs, slowA + allocs, metrics("ns/op"), "^regression$"},
		{a + allocs, slowA + allocs, metrics("sec/op"), "^regression$"},
		{a + allocs, slowA + allocs, metrics("sec/op", "alloc/op"), `nothing has "alloc/op".*allocs/op, sec/op`},
		{a + b, slowA + b, skip("^BenchmarkA$"), "^unchanged --skip left out 1 benchmark"},
		{a + b, slowA + b, skip("."), "leaves no benchmark"},
	} {
		oldSet, oldErr := compare.ReadSet("old", strings.NewReader(test.before))
		newSet, newErr := compare.ReadSet("new", strings.NewReader(test.after))
		if oldErr != nil || newErr != nil {
			t.Fatal(oldErr, newErr)
		}
		result, err := compare.CompareSets(oldSet, newSet, compare.Thresholds{Default: 0.05}, test.filter)
		var actual []string
		for _, change := range result.Changes {
			actual = append(actual, string(change.Verdict))
		}
		if actual = append(actual, result.Notes...); err != nil {
			actual = []string{err.Error()}
		}
		if !regexp.MustCompile(test.expected).MatchString(strings.Join(actual, " ")) {
			t.Errorf("got %q, expected %q", actual, test.expected)
		}
	}
}
