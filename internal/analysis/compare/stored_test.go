package compare_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

// formatResults returns ten samples of one benchmark, within 1% of value.
func formatResults(name string, value float64, unit string) (text string) {
	for i := range 10 {
		text += fmt.Sprintf("Benchmark%s-2   \t    1000\t   %g %s\n", name, value*(1+float64(i*7%10)/1000), unit)
	}
	return text
}

// compareLogs compares two outputs of go test. A result that would not pass the gate
// for lack of samples is an error.
func compareLogs(before, after string) (compare.Result, error) {
	oldSet, oldErr := compare.ReadSet("old", strings.NewReader(before))
	newSet, newErr := compare.ReadSet("new", strings.NewReader(after))
	if err := errors.Join(oldErr, newErr); err != nil {
		return compare.Result{}, err
	}
	result, err := compare.CompareSets(oldSet, newSet, compare.Thresholds{Default: 0.05}, compare.Filter{})
	if err == nil && !result.HasRegression() && (result.CountMayBeLarge() > 0 || result.IsEmpty()) {
		err = errors.New("too few samples")
	}
	return result, err
}

func TestVerdicts(t *testing.T) {
	const higher = "Unit score better=higher\n"
	format := func(value float64, unit string) string { return formatResults("A/x=<[|*%]>", value, unit) }
	for _, test := range []struct{ before, after, expected string }{
		{format(100, "ns/op"), format(110, "ns/op"), "regression"},
		{format(100, "ns/op"), format(103, "ns/op"), "unchanged"},
		{format(100, "ns/op"), format(80, "ns/op"), "improvement"},
		{format(100, "MB/s"), format(80, "MB/s"), "regression"},
		{format(100, "MB/s"), format(120, "MB/s"), "improvement"},
		{higher + format(100, "score"), format(80, "score"), "regression"},
		{format(0, "allocs/op"), format(1, "allocs/op"), "regression"},
		{format(0, "allocs/op"), format(0, "allocs/op"), "unchanged"},
		{format(0, "ns/op"), format(5, "ns/op"), "regression"},
		{format(100, "ns/op"), format(120, "ns/op") + "BenchmarkA/x=<[|*%]>-2 1 9000 ns/op\n", "regression"},
		{format(100, "ns/op") + format(120, "ns/op"), format(100, "ns/op") + format(125, "ns/op"), "undecided"},
		{"pkg: a\n" + format(1, "ns/op") + "pkg: b\n" + format(9, "ns/op"), "pkg: a\n" + format(2, "ns/op") + "pkg: b\n" + format(8, "ns/op"), "regression improvement"},
		{format(1, "ns/op") + formatResults("Old", 1, "ns/op"), format(1, "ns/op") + formatResults("New", 1, "ns/op"), "added removed unchanged"},
		{formatResults("A/0xc000012345", 1, "ns/op"), formatResults("A/0xc0000abcde", 2, "ns/op"), "regression"},
	} {
		result, err := compareLogs(test.before, test.after)
		var actual []string
		for _, change := range result.Changes {
			actual = append(actual, string(change.Verdict))
		}
		if err != nil || strings.Join(actual, " ") != test.expected {
			t.Errorf("%.70q to %.70q: got %v and error %v, expected %s", test.before, test.after, actual, err, test.expected)
		}
	}
}

func TestEncodingAndLogOutputDoNotChangeResult(t *testing.T) {
	before, after := "commit: a\n"+formatResults("A", 100, "ns/op"), "commit: b\nnote: x\n"+formatResults("A", 120, "ns/op")+"PASS\n"
	expected, _ := compareLogs(before, after)
	crlf := strings.ReplaceAll(after, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, text := range []string{
		crlf, utf16, "\ufeff" + after,
		strings.ReplaceAll(after, "BenchmarkA-2", "BenchmarkA\n    a_test.go:9: 5 items\nBenchmarking now\npanic: only a log\nBenchmarkA-2"),
		strings.ReplaceAll(after, "-2   \t", "-2   \tconnecting\n3 retries left\n"),
		strings.ReplaceAll(after, "-2   \t", "-2   \t..."), strings.ReplaceAll(after, "BenchmarkA-2", "...BenchmarkA-2"),
		strings.ReplaceAll(after, "-2   \t", "-2   \tpkg: log\npkg: log\nBenchmarkA\tsetup\n"), strings.ReplaceAll(after, "\n", "  \n"),
	} {
		if actual, err := compareLogs(before, text); err != nil || !reflect.DeepEqual(actual, expected) || !actual.HasRegression() {
			t.Errorf("%.90q: got %+v and error %v, expected %+v", text, actual, err, expected)
		}
	}
	if result, _ := compareLogs("cpu: old\n"+before, "cpu: new\n"+after); len(result.Notes) != 1 || !result.HasRegression() {
		t.Errorf("another CPU: got %+v, expected a regression and one note", result)
	}
}

func TestInvalidLogsAreErrors(t *testing.T) {
	good := formatResults("A", 100, "ns/op")
	base := good + formatResults("C", 100, "ns/op") + "PASS\n"
	for text, expected := range map[string]string{
		"": "no benchmark results", "name,time\nA,100\n": "no benchmark results", `{"Time":"2027","Action":"start"}`: "no benchmark results",
		formatResults("B", 100, "ns/op"): "in common", "BenchmarkA-2 1 100 ns/op\nPASS": "too few samples", formatResults("A", 1, "B/op") + "PASS": "unit in common",
		good + "--- FAIL: BenchmarkB\n": "failed", good + "FAIL\tpkg [build failed]\n": "failed", good + "panic: boom\n": "failed",
		good + "BenchmarkB-2 \tpanic: boom\n": "failed", strings.ReplaceAll(base, "-2 ", "-8 "): "GOMAXPROCS differs: A ran with 2, then with 8",
		good + "BenchmarkC-2 \t": "middle of BenchmarkC-2", good: "cut short", good + "BenchmarkC-2 1 900 ns/op\n": "too few samples",
	} {
		if _, err := compareLogs(base, text); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got error %v, expected %q", text[max(len(text)-40, 0):], err, expected)
		}
	}
}

func formatNoisyResults(random *rand.Rand, benchmarkCount, sampleCount int) string {
	var b strings.Builder
	for i := range benchmarkCount * sampleCount {
		fmt.Fprintf(&b, "BenchmarkN%d-2\t     100\t%12.1f ns/op\t%8d B/op\t       3 allocs/op\n", i%benchmarkCount, 100*math.Exp(0.15*random.NormFloat64()), 60+random.IntN(9))
	}
	return b.String()
}

func TestFalseRegressionRate(t *testing.T) {
	t.Parallel()
	random, regressionCount := rand.New(rand.NewPCG(1, 1)), 0
	for range 200 {
		if result, err := compareLogs(formatNoisyResults(random, 30, 10), formatNoisyResults(random, 30, 10)); result.Changes == nil {
			t.Fatal(err)
		} else if result.HasRegression() {
			regressionCount++
		}
	}
	if regressionCount > 2 {
		t.Errorf("got %d regressions in 200 comparisons, expected at most 2", regressionCount)
	}
}

// BenchmarkCompare reads and judges 100,000 lines a side.
func BenchmarkCompare(b *testing.B) {
	for _, samples := range []int{10, 20, 10_000} {
		b.Run(fmt.Sprint("samples=", samples), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 1))
			before, after := formatNoisyResults(random, 100_000/samples, samples), formatNoisyResults(random, 100_000/samples, samples)
			for b.Loop() {
				if _, err := compareLogs(before, after); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestRunDirectories(t *testing.T) {
	loadRun := func(rss, program int64, last schema.Status) *compare.Set {
		run, dir := schema.Run{Header: schema.Header{Format: schema.Format}}, t.TempDir()
		for _, status := range []schema.Status{schema.OK, schema.OK, schema.OK, schema.OK, last} {
			s := schema.Sample{Format: schema.Format, Outcome: schema.Outcome{Status: status, Usage: schema.Usage{Wall: 100, PeakRSS: rss << 20, ProgramRSS: program << 20}}}
			s.Pool, s.Tasks, s.Round = "mine", 1, len(run.Samples)
			run.Samples = append(run.Samples, s)
		}
		err := store.WriteRun(dir, run)
		set, loadErr := compare.LoadSet(filepath.Join(dir, store.BenchFile))
		if err != nil || loadErr != nil {
			t.Fatal(err, loadErr)
		}
		return set
	}
	for name, test := range map[string]struct {
		after     *compare.Set
		regressed bool
	}{
		"more of the program resident": {loadRun(25, 15, schema.OK), false},
		"over the worker limit":        {loadRun(20, 10, schema.OverLimit), true},
		"one deadlock":                 {loadRun(20, 10, schema.Deadlock), true},
	} {
		if result, err := compare.CompareSets(loadRun(20, 10, schema.OK), test.after, compare.Thresholds{Default: 0.05}, compare.Filter{}); err != nil || result.HasRegression() != test.regressed {
			t.Errorf("%s: got %+v and error %v, expected regression=%t", name, result, err, test.regressed)
		}
	}
}

func TestLargeSlowdownAmongManyNeverPasses(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(2, 2))
	for _, samples := range []int{1, 3, 4, 6, 10} {
		for _, factor := range []float64{1.25, 3} {
			for range 10 {
				var sides [2]strings.Builder
				for i := range 268 * samples {
					for side := range sides {
						ns := 100 * math.Exp(0.02*random.NormFloat64())
						if i%268 == 100 { // the slowed benchmark, which is also noisier
							ns *= math.Pow(factor, float64(side)) * math.Exp(0.1*random.NormFloat64())
						}
						fmt.Fprintf(&sides[side], "BenchmarkN%d-2\t     100\t%12.1f ns/op\n", i%268, ns)
					}
				}
				if result, err := compareLogs(sides[0].String(), sides[1].String()); err == nil && !result.HasRegression() {
					t.Errorf("%vx with %d samples: got a pass, expected a failure", factor, samples)
				}
			}
		}
	}
}

func TestMachineDifferencesAreNotRegressions(t *testing.T) {
	// A pool that takes three times as long with the cores far apart.
	loadRunOn := func(machine schema.Machine, roundTrips ...time.Duration) *compare.Set {
		run, dir := schema.Run{Header: schema.Header{Format: schema.Format, Machine: machine}}, t.TempDir()
		for i, roundTrip := range slices.Repeat(roundTrips, 6) {
			s := schema.Sample{Format: schema.Format, Round: i, RoundTrip: roundTrip, RoundTripAfter: roundTrip}
			s.Pool, s.Tasks, s.Status, s.Wall = "mine", 1, schema.OK, 10*roundTrip+time.Duration(i)
			run.Samples = append(run.Samples, s)
		}
		err := store.WriteRun(dir, run)
		set, loadErr := compare.LoadSet(dir)
		if err != nil || loadErr != nil {
			t.Fatal(err, loadErr)
		}
		return set
	}
	loadRun := func(cores int, roundTrips ...time.Duration) *compare.Set {
		return loadRunOn(schema.Machine{Cores: cores}, roundTrips...)
	}
	const near, far = 100, 300
	limited := schema.Machine{Cores: 2, CPUQuota: 1.5}
	const expected = "the CPU quota differs: none, then 1.5 cores"
	if _, err := compare.CompareSets(loadRun(2, near), loadRunOn(limited, near), compare.Thresholds{Default: 0.05}, compare.Filter{}); err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("another CPU quota: got error %v, expected %q", err, expected)
	}
	if _, err := compare.CompareSets(loadRunOn(limited, near), loadRunOn(limited, near), compare.Thresholds{Default: 0.05}, compare.Filter{}); err != nil {
		t.Errorf("the same CPU quota: got error %v, expected none", err)
	}
	if _, err := compare.CompareSets(loadRun(2, near), loadRun(1, near), compare.Thresholds{Default: 0.05}, compare.Filter{}); err == nil || !strings.Contains(err.Error(), "cores differ") {
		t.Errorf("fewer cores: got error %v, expected one that says the cores differ", err)
	}
	result, err := compare.CompareSets(loadRun(2, near), loadRun(2, far), compare.Thresholds{Default: 0.05}, compare.Filter{})
	if err != nil || result.HasRegression() || result.CountMayBeLarge() != 1 || !strings.Contains(result.Changes[0].Note, "state differs") {
		t.Errorf("another state: got %+v and error %v, expected one undecided change with a note on the state", result, err)
	}
	result, err = compare.CompareSets(loadRun(2, near), loadRun(2, near, far, far), compare.Thresholds{Default: 0.05}, compare.Filter{})
	if err != nil || result.Changes[0].Verdict != compare.Unchanged {
		t.Errorf("a state in common: got %+v and error %v, expected unchanged", result, err)
	}
}

func TestDerivedRateGetsVerdictOfTime(t *testing.T) {
	formatLog := func(nanoseconds float64, rate string) (log string) {
		for i := range 6 {
			log += fmt.Sprintf("BenchmarkF-2 1000 %.0f ns/op %s MB/s\n", nanoseconds+float64(i), rate)
		}
		return log
	}
	for _, test := range []struct {
		name, before, after string
		expected            compare.Verdict
	}{
		{"only the rounding differs", formatLog(66600, "0.02"), formatLog(66800, "0.01"), compare.Unchanged},
		{"the rounding hides a slowdown", formatLog(70000, "0.01"), formatLog(140000, "0.01"), compare.Regression},
		{"fewer bytes in the same time", formatLog(10000, "100.00"), formatLog(10000, "50.00"), compare.Regression},
	} {
		result, err := compareLogs(test.before, test.after)
		if err != nil || len(result.Changes) != 2 || result.Changes[1].Verdict != test.expected {
			t.Errorf("%s: got %+v and error %v, expected B/s to be %s", test.name, result.Changes, err, test.expected)
		}
	}
}

func TestOneStrayValueInASmallCountDoesNotFailTheGate(t *testing.T) {
	const line = "BenchmarkA-2 1000 %d retries/op\n"
	for _, usual := range []int{0, 1} {
		before := "Unit retries/op better=lower\n" + strings.Repeat(fmt.Sprintf(line, usual), 6)
		after := strings.Repeat(fmt.Sprintf(line, usual), 5) + fmt.Sprintf(line, usual+1)
		oldSet, oldErr := compare.ReadSet("old", strings.NewReader(before))
		newSet, newErr := compare.ReadSet("new", strings.NewReader(after))
		result, err := compare.CompareSets(oldSet, newSet, compare.Thresholds{Default: 0.05}, compare.Filter{})
		if err = errors.Join(oldErr, newErr, err); err != nil || result.HasRegression() || result.CountMayBeLarge() > 0 {
			t.Errorf("usually %d: got %+v and error %v, expected it to pass", usual, result.Changes, err)
		}
	}
}
