package report_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
)

const markupName = `=<script>alert(1)</script>|*x*[a](b)`

// addSamples appends six samples of pool, which take from taskTime to taskTime+5 ns per task. The last has status.
func addSamples(run *schema.Run, scenario schema.Scenario, pool string, taskTime time.Duration, status schema.Status) {
	order := len(run.Samples)
	for i := range time.Duration(6) {
		sample := schema.Sample{Entry: schema.Entry{Case: schema.Case{Pool: pool, Scenario: scenario}, Order: order}, Outcome: schema.Outcome{Status: schema.OK, Done: scenario.Tasks}}
		sample.Round, sample.StartMemory, sample.PeakMemory = int(i)+1, 1, int64(taskTime)<<14
		sample.Wall, sample.PeakRSS = (taskTime+i)*time.Duration(scenario.Tasks), int64(taskTime)<<16
		for at := range time.Duration(8) {
			sample.Timeline = append(sample.Timeline, schema.TimelinePoint{At: at * sample.Wall / 7, CPU: at * sample.Wall / 5, RSS: sample.PeakRSS})
		}
		if scenario.Rate > 0 {
			sample.Latency = &schema.Latency{P50: taskTime, P99: 2*taskTime + i, P999: 9 * taskTime}
		}
		if i == 5 {
			sample.Status, sample.Detail = status, map[bool]string{true: markupName}[status != schema.OK]
		}
		run.Samples = append(run.Samples, sample)
	}
}

func newExampleRun() schema.Run {
	run := schema.Run{Header: schema.Header{Rounds: 6, Command: []string{"poolbench", "run", "--pools", markupName}, Pools: []schema.PoolInfo{{Name: "inline", Baseline: true}}}}
	for _, scenario := range []schema.Scenario{{Workers: 2}, {Workers: 8}, {Workers: 8, Rate: 100}} {
		scenario.Workload, scenario.Tasks, scenario.Submitters, scenario.Procs = "noop", 1e6, 1, 2
		addSamples(&run, scenario, "inline", 10, schema.OK)
		addSamples(&run, scenario, "stealing", 200, schema.OK)
		addSamples(&run, scenario, markupName, 100, schema.OK)
		addSamples(&run, scenario, "twin", 101, schema.OK)
		addSamples(&run, scenario, "flaky", 1, schema.Timeout)
	}
	return run
}

func TestStandingsAndFailures(t *testing.T) {
	board := ranking.RankRun(newExampleRun())[0]
	var actual []string
	for _, row := range report.NewStandingsTable(board).Rows {
		actual = append(actual, row[0]+" "+row[3]+" "+row[4])
	}
	if expected := "- 0.121x 0.0994–0.148, leads 1.00x , tied 1.01x 1.00–1.02, behind 1.98x 1.95–2.00"; strings.Join(actual, ", ") != expected {
		t.Errorf("standings = %q, expected %q", actual, expected)
	}
	const expectedFailure = "flaky: timeout in 1 of 6 samples"
	if failures := report.DescribeFailures(board); len(failures) != 1 || !strings.HasPrefix(failures[0], expectedFailure) {
		t.Errorf("failures = %q, expected one that starts with %q", failures, expectedFailure)
	}
	assertContains(t, getMarkdown(t, newExampleRun()), "The table has 3 scenarios: the lead is tied in 3.", "(✕): flaky in 3.", "with no pool: inline in 3.")
}

func getMarkdown(t *testing.T, run schema.Run) string {
	t.Helper()
	_, _, markdown := writeReports(t, run)
	return markdown
}

func assertContains(t *testing.T, actual string, substrings ...string) {
	t.Helper()
	for _, expected := range substrings {
		if !strings.Contains(actual, expected) {
			t.Errorf("got %q, expected it to contain %q", actual, expected)
		}
	}
}

func assertOmits(t *testing.T, actual string, substrings ...string) {
	t.Helper()
	for _, unexpected := range substrings {
		if strings.Contains(actual, unexpected) {
			t.Errorf("got %q, expected it not to contain %q", actual, unexpected)
		}
	}
}

func writeReports(t testing.TB, run schema.Run) (dir, html, markdown string) {
	t.Helper()
	dir = t.TempDir()
	if err := report.WriteReports(dir, []schema.Run{run}, []schema.Finding{{Pool: markupName, Probe: "panic", Outcome: "crashes", Hazard: true, Evidence: markupName}}); err != nil {
		t.Fatal(err)
	}
	htmlBytes, htmlErr := os.ReadFile(filepath.Join(dir, "report.html"))
	markdownBytes, markdownErr := os.ReadFile(filepath.Join(dir, "report.md"))
	if err := errors.Join(htmlErr, markdownErr); err != nil {
		t.Fatal(err)
	}
	return dir, string(htmlBytes), string(markdownBytes)
}

func TestNamesAreEscaped(t *testing.T) {
	_, html, markdown := writeReports(t, newExampleRun())
	assertContains(t, html, "&lt;script")
	assertOmits(t, html, "<script")
	assertContains(t, markdown, "&lt;script")
	for line := range strings.Lines(markdown) {
		if isCodeBlock := strings.HasPrefix(line, "    "); !isCodeBlock {
			assertOmits(t, line, "<script", "|*x", "[a]")
		}
	}
	var text strings.Builder
	if err := report.WriteCSV(&text, []schema.Run{newExampleRun()}); err != nil {
		t.Fatal(err)
	}
	records, err := csv.NewReader(strings.NewReader(text.String())).ReadAll()
	if err != nil || len(records) != 16 {
		t.Fatalf("got %d records and error %v, expected 16:\n%s", len(records), err, &text)
	}
	getCell := func(row int, column string) string { return records[row][slices.Index(records[0], column)] }
	actual := []string{getCell(2, "pool"), getCell(2, "ns/op"), getCell(5, "status"), getCell(5, "ns/op")}
	if expected := []string{"'" + markupName, "102.5", "timeout", ""}; !slices.Equal(actual, expected) {
		t.Errorf("got the cells %q, expected %q", actual, expected)
	}
}

// newLargeRun returns a run with at least 10,000 samples.
func newLargeRun(poolCount, samplesPerCase int) (run schema.Run) {
	for i := int64(0); len(run.Samples) < 10_000; i++ {
		for pool := range poolCount {
			addSamples(&run, schema.Scenario{Workload: "noop", Tasks: 1e6 + i/50, Workers: 1 + i%50, Submitters: 1, Procs: 2}, fmt.Sprint("pool", pool), time.Duration(50+pool*37), schema.OK)
			run.Samples = run.Samples[:len(run.Samples)-6+samplesPerCase]
		}
	}
	return run
}

func TestHTMLSizeIsBounded(t *testing.T) {
	for _, run := range []schema.Run{newLargeRun(16, 6), newLargeRun(16, 1), newLargeRun(1, 1)} {
		if _, html, _ := writeReports(t, run); len(html) == 0 || len(html) > 5e6 {
			t.Errorf("report.html has %d bytes, expected 1 to 5,000,000", len(html))
		}
	}
}

func BenchmarkLargeReport(b *testing.B) {
	run := newLargeRun(16, 6)
	for b.Loop() {
		writeReports(b, run)
	}
}

func TestLeaderboardWarnsOfCPUQuotaBelowProcs(t *testing.T) {
	const warning = "can throttle scenarios with 2 procs or more"
	for quota, expected := range map[float64]bool{0: false, 1.5: true, 2: false} {
		run := newExampleRun()
		run.Machine = schema.Machine{Cores: 4, CPUQuota: quota}
		text := strings.Join(strings.Fields(report.FormatLeaderboard(run)), " ")
		if actual := strings.Contains(text, warning); actual != expected {
			t.Errorf("quota %v: contains %q is %v, expected %v, in:\n%s", quota, warning, actual, expected, text)
		}
		if description := fmt.Sprintf("4 cores, CPU quota %v cores", quota); quota > 0 && !strings.Contains(text, description) {
			t.Errorf("quota %v: leaderboard is %q, expected it to contain %q", quota, text, description)
		}
	}
}
