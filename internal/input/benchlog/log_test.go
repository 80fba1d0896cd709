package benchlog_test

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/poolbench/poolbench/internal/input/benchlog"
)

func readLog(t testing.TB, text string) *benchlog.Log {
	t.Helper()
	log, err := benchlog.Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return log
}

// readRecording returns real output of go test -bench . -benchtime 100x -cpu 1,2 ./...
// In package a the benchmarks print, log and skip; in c they fail and panic.
func readRecording(t testing.TB, format string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + format + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

var outputFormats = []string{"plain", "verbose", "json"}

func formatID(id benchlog.ID) string {
	return strings.TrimPrefix(id.Package, "example.com/m/") + "." + strings.TrimPrefix(id.Name, "Benchmark")
}

func formatOutcomes(outcomes []benchlog.Outcome) string {
	var all []string
	for _, o := range outcomes {
		all = append(all, formatID(o.ID))
	}
	return strings.Join(all, " ")
}

func TestRealOutput(t *testing.T) {
	for _, format := range outputFormats {
		log := readLog(t, readRecording(t, format))
		var got []string
		for _, r := range log.Results {
			got = append(got, formatID(r.ID))
			procs := 1
			if strings.HasSuffix(r.Name, "-2") {
				procs = 2
			} else if format == "plain" && r.Name == "BenchmarkSub/n-4" {
				procs = 4 // only -v can tell
			}
			if r.Iterations != 100 || r.Values[0].Unit != "sec/op" || r.Procs != procs {
				t.Errorf("%s: got %+v, expected 100 iterations, sec/op and Procs %d", format, r, procs)
			}
		}
		skipped := "a.Skip a.SkipNow a.Late a.Late-2 a.Sub/skip"
		if format == "plain" {
			skipped = "a.Late a.Late-2"
		}
		for got, expected := range map[string]string{
			strings.Join(got, " "):      "a.Same a.Same-2 a.Line a.Line-2 a.NoLine a.NoLine-2 a.Log a.Log-2 a.Sub/n-4 a.Sub/n-4-2 b.Same b.Same-2",
			formatOutcomes(log.Skipped): skipped,
			formatOutcomes(log.Failed):  "c.Fail c.LateFail c.LateFail-2 c.Sub/bad c.Sub c.Panic",
		} {
			if got != expected {
				t.Errorf("%s:\n     got %s\nexpected %s", format, got, expected)
			}
		}
		if log.Passed || log.Failure == "" || log.Warnings != nil || log.Unfinished != nil || !slices.Equal(log.Config["goos"], []string{"linux"}) {
			t.Errorf("%s: got %+v, expected a failure on linux, with no warnings and nothing unfinished", format, log)
		}
	}
}

// formatEachLine returns a transformation that rewrites each line with format, in which
// LINE is the line, and SS, NN and PP are its index as seconds, unpadded and padded.
func formatEachLine(format string) func(string) string {
	return func(text string) string {
		var b strings.Builder
		for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
			b.WriteString(strings.NewReplacer("SS", fmt.Sprintf("%02d", i%60), "NN", fmt.Sprint(i), "PP", fmt.Sprintf("%3d", i), "LINE", line).Replace(format) + "\n")
		}
		return b.String()
	}
}

var transformations = map[string]func(string) string{
	"GitHub":         formatEachLine("2026-03-01T10:00:SS.1234567Z LINE"),
	"gh":             formatEachLine("Benchmark \tBenchmarks (1.26)\t2026-03-01T10:00:SS.1234567Z ^[[36;1mLINE^[[0m"),
	"GitLab":         formatEachLine("2026-03-01T10:00:SS.123456Z 01O \x1b[0KLINE\x1b[0;m"),
	"Jenkins":        formatEachLine("\x1b[8mha:////4Gx+=\x1b[0m[2026-03-01T10:00:SS.123Z] LINE"),
	"TeamCity":       formatEachLine("[10:00:SS] :\t [Step 2/3] LINE"),
	"Buildkite":      formatEachLine("\x1b_bk;t=17000NN\x07LINE\r\r"),
	"compose":        formatEachLine("\x1b[36mbench-1  | \x1b[0mLINE"),
	"BuildKit":       formatEachLine("#12 NN.250 LINE"),
	"act":            formatEachLine("[CI/bench]   | LINE"),
	"numbered lines": formatEachLine("PP\tLINE"),
	"colour": func(s string) string {
		return regexp.MustCompile(`(?m)^Benchmark\S+|[\d.]+ ns/op$|^PASS`).ReplaceAllString(s, "\x1b[32m$0\x1b[0m")
	},
	"spaces":         func(s string) string { return strings.ReplaceAll(s, "\t", "    ") },
	"trailing space": formatEachLine("LINE  "),
	"blank lines":    formatEachLine("LINE\n"),
	"BOM":            func(s string) string { return "\ufeff" + s },
	"UTF-16": func(s string) string {
		s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(formatEachLine("LINE\r")(s))
		return s
	},
}

func TestCILogsEqualPlainOutput(t *testing.T) {
	for _, format := range outputFormats {
		text := readRecording(t, format)
		expected := readLog(t, text)
		for name, transform := range transformations {
			got := readLog(t, transform(text))
			if !reflect.DeepEqual(got.Results, expected.Results) || !reflect.DeepEqual(got.Config, expected.Config) || got.Warnings != nil ||
				formatOutcomes(got.Failed) != formatOutcomes(expected.Failed) || formatOutcomes(got.Skipped) != formatOutcomes(expected.Skipped) || got.Unfinished != nil {
				t.Errorf("%s as %s:\n     got %+v\nexpected %+v", format, name, got, expected)
			}
		}
	}
}

const header = "goos: linux\ngoarch: amd64\npkg: p\n"

func TestInterleavedPackages(t *testing.T) {
	run := func(pkg string, ns int) []string {
		return []string{"goos: linux", "goarch: amd64", "pkg: " + pkg, "BenchmarkA \tstarting", fmt.Sprintf("     100\t%10d ns/op", ns), "PASS"}
	}
	for _, format := range []string{"bench-%[1]d | %[2]s\n", "#%[1]d 0.5 %[2]s\n", "job %[1]d\tstep\t2026-03-01T10:00:00.1234567Z %[2]s\n", `{"Action":"output","Package":"p%[1]d","Output":%[3]q}` + "\n"} {
		text := ""
		for i := range run("", 0) {
			for n := 1; n <= 2; n++ {
				line := run(fmt.Sprint("p", n), n*1000)[i]
				text += fmt.Sprintf(format, n, line, line+"\n")
			}
		}
		if log := readLog(t, text); summarizeLog(log) != "p1.A=1000 p2.A=2000" || !log.Passed {
			t.Errorf("%q: got %+v, expected p1.A=1000 p2.A=2000 and Passed", format, log)
		}
	}
}

func summarizeLog(log *benchlog.Log) string {
	var parts []string
	for _, r := range log.Results {
		parts = append(parts, fmt.Sprintf("%s=%.0f", formatID(r.ID), r.Values[0].Value*1e9))
	}
	for _, list := range []struct {
		label    string
		outcomes []benchlog.Outcome
	}{{"skipped", log.Skipped}, {"failed", log.Failed}, {"unfinished", log.Unfinished}} {
		if list.outcomes != nil {
			parts = append(parts, list.label+":"+formatOutcomes(list.outcomes))
		}
	}
	if log.Warnings != nil {
		parts = append(parts, "warning")
	}
	if log.Failure != "" {
		parts = append(parts, "failure")
	} else if !log.Passed {
		parts = append(parts, "truncated")
	}
	return strings.Join(parts, " ")
}

func TestAmbiguousAndMalformedLines(t *testing.T) {
	const measurements = "    1000\t      2000 ns/op\n"
	const a = "BenchmarkA \t" + measurements
	for _, c := range []struct{ text, expected string }{
		{"BenchmarkA \tINFO\tload.go:41\t3 shards\n" + measurements + "PASS", "p.A=2000"},
		{"BenchmarkA \t3 2 shards\n" + measurements + "PASS", "p.A=2000"},
		{"BenchmarkA \t\nBenchmarkB 1 5 ns/op\n" + measurements + "PASS", "p.A=2000 warning"},
		{"BenchmarkA\n" + measurements + "PASS", "p.A=2000"},
		{"BenchmarkA \tn=10000000001000000000\t      2000 ns/op\nPASS", "p.A=2000"},
		{"BenchmarkA \t{\"Action\":\"start\"}\n" + measurements + "PASS", "p.A=2000"},
		{"BenchmarkA \t\npkg: log\nPASS\nFAIL\npanic: no\n" + measurements + "PASS", "p.A=2000"},
		{"BenchmarkA\nBenchmarkA:setupBenchmarkA \t" + measurements + "PASS", "p.A=2000"},
		{a + "--- BENCH: BenchmarkA\n    a_test.go:1: --- FAIL: x\n        " + a + "PASS", "p.A=2000"},
		{a + "PASS\nBenchmark   done\n", "p.A=2000"},
		{a + measurements + "PASS", "p.A=2000 warning"},
		{a + "BenchmarkB 10 2,5 ns/op\nPASS", "p.A=2000 warning"},
		{"BenchmarkA \t    1000\t      2000 ns/op\t       NaN hit%\nPASS", "p.A=2000 warning"},
		{"BenchmarkB \t    1000\n" + a + "PASS", "p.A=2000 skipped:p.B warning"},
		{"BenchmarkA 10 2000 ns/op\nBenchmarkB 10 3000 ns/op\nPASS", "p.A=2000 p.B=3000"},
		{"pkg: log\n" + a + "pkg: example.com/m/q\n" + a + "PASS", "p.A=2000 q.A=2000"},
		{"BenchmarkA \t" + strings.Repeat("x", 1<<17) + measurements + "PASS", "p.A=2000"},
		{"Benchmark" + strings.Repeat("X", 1<<16) + " \t" + measurements + a + "PASS", "p.A=2000 warning"},
		{a + "Unit x better=higher\nUnit x better=lower\nPASS", "p.A=2000 warning"},
		{a, "p.A=2000 truncated"},
		{a + header + a + "PASS", "p.A=2000 p.A=2000 truncated"},
		{a + "BenchmarkB \t    10", "p.A=2000 unfinished:p.B truncated"},
		{a + "BenchmarkB\n", "p.A=2000 unfinished:p.B truncated"},
		{a + "BenchmarkB \tsignal: killed\n", "p.A=2000 failed:p.B failure"},
		{a + "panic: boom\n" + header + a + "PASS", "p.A=2000 p.A=2000 failure"},
		{"BenchmarkB \t--- FAIL: BenchmarkB\n" + a + "PASS", "p.A=2000 failed:p.B failure"},
		{a + "PASS\n10:00 FAIL\tq [build failed]", "p.A=2000 failure"},
		{a + "PASS\n" + `{"Action":"start","Package":"q"}` + "\n" + `{"Action":"outp`, "p.A=2000 warning truncated"},
	} {
		if got := summarizeLog(readLog(t, header+c.text)); got != c.expected {
			t.Errorf("%q: got %s, expected %s", c.text, got, c.expected)
		}
	}
	if got := summarizeLog(readLog(t, "10:00 "+a+"10:01 ok  \tp\t1.0s\n10:02 "+a+"10:03 ok  \tq\t1.0s\n")); got != "p.A=2000 q.A=2000" {
		t.Errorf("without headers: got %s, expected p.A=2000 q.A=2000", got)
	}
}

func TestDirections(t *testing.T) {
	log := readLog(t, "10:00 Unit score better=higher\nUnit errors/s better=lower\nUnit size-ns assume=exact\nUnit x better=more\n")
	for expected, units := range map[benchlog.Direction]string{
		benchlog.Higher:  "score MB/s ops/ms req/sec",
		benchlog.Lower:   "errors/s ns/op cpu-ns/op p99-ms B/op allocs/op peak-RSS-bytes p50-latency-sec",
		benchlog.Unknown: "x hit% hits/op items gc-ns/s",
	} {
		for unit := range strings.FieldsSeq(units) {
			if got := log.Units.Better(benchlog.Tidy(unit)); got != expected {
				t.Errorf("%s: got %d, expected %d", unit, got, expected)
			}
		}
	}
	if !log.Units["size-sec"].Exact || len(log.Warnings) != 1 {
		t.Errorf("got %+v, expected that size-sec is exact, and 1 warning", log)
	}
}

func TestZeroHasTheSameUnitAsOtherValues(t *testing.T) {
	log := readLog(t, "BenchmarkA 10 0 ns/op 0.00 MB/s\n")
	expected := []benchlog.Value{{Unit: "sec/op"}, {Unit: "B/s"}}
	if len(log.Results) != 1 || !slices.Equal(log.Results[0].Values, expected) {
		t.Errorf("got %+v, expected one result with %v", log.Results, expected)
	}
}

func TestMessagesOfTheGoCommandAreNotVersions(t *testing.T) {
	log := readLog(t, "go: downloading example.com/m v1.0.0\ngoversion: go1.26.0\n"+header)
	if got, expected := log.Config["go"], []string{"go1.26.0"}; !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestLineLengthLimit(t *testing.T) {
	_, err := benchlog.Read(strings.NewReader(header + strings.Repeat("x", 65<<20)))
	if expected := "line 4 is longer than 64 MiB"; err == nil || err.Error() != expected {
		t.Errorf("got error %v, expected %q", err, expected)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(header + "BenchmarkA \t3 2 shards\n    1000\t      2000 ns/op\nPASS\nok  \tp\t1s\n")
	f.Add("#1 \xff goarch: x\n" + `{"Action":"output","Output":"BenchmarkA\n"}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, r := range readLog(t, text).Results {
			if !strings.HasPrefix(r.Name, "Benchmark") || len(r.Values) == 0 {
				t.Errorf("got %+v, expected a name that starts with Benchmark, and a value", r)
			}
		}
	})
}
