//go:build e2e

package harness_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var updateGolden = flag.Bool("update", false, "rewrite the golden files with the actual output")

// A goldenCase is a command whose output is kept in testdata/golden.
type goldenCase struct {
	name     string
	commands []string // run in order, in a copy of testdata; the output of the last is compared
	status   int
	file     string // if set, this file is compared in place of the output
	// setUp, if set, prepares the working directory.
	setUp func(t *testing.T, directory string)
	// mask removes what differs between two executions.
	mask func(output string) string
}

var goldenCases = []goldenCase{
	{name: "help", commands: []string{"help"}},
	{name: "help-run", commands: []string{"help run"}},
	{name: "help-regress", commands: []string{"help regress"}},
	{name: "help-advise", commands: []string{"help advise"}},
	{name: "list", commands: []string{"list"}},
	{name: "trace", commands: []string{"trace logs/hey.csv"}},
	{name: "trace-json", commands: []string{"trace logs/hey.csv --json"}},
	{name: "report-mixed", commands: []string{"report runs/mixed"}},
	{name: "report-grain", commands: []string{"report runs/grain"}},
	{name: "report-policies", commands: []string{"report runs/policies"}},
	{name: "report-overload", commands: []string{"report runs/overload"}},
	{name: "report-pools", commands: []string{"report runs --pools channel,stealing,pond"}},
	{name: "report-pools-csv", commands: []string{"report runs/policies --pools channel,stealing --csv"}},
	{name: "report-csv", commands: []string{"report --csv runs/policies runs/overload"}},
	{name: "report-json", commands: []string{"report --json runs/policies runs/overload"}},
	{name: "report-markdown", commands: []string{"report runs --out all"}, file: "all/report.md"},
	{name: "report-html", commands: []string{"report runs --out all"}, file: "all/report.html", mask: maskCharts},
	{name: "report-bench", commands: []string{"report runs/policies"}, file: "runs/policies/bench.txt"},
	{name: "compare", commands: []string{"compare logs/old.txt logs/new.txt"}, status: 1},
	{name: "compare-markdown", commands: []string{"compare logs/old.txt logs/new.txt --markdown"}, status: 1},
	{name: "compare-runs", commands: []string{"compare runs/mixed runs/mixed --skip workers=100|rate --threshold 50%"}},
	{name: "history", commands: []string{"history runs/grain --commit first", "history runs/mixed --commit second"}},
	{name: "run", commands: []string{"run --workload noop,fib:5 --tasks 100 --workers 2 --procs 2 --count 1 --pools channel" + sampleTimeoutFlag}, mask: maskMeasurements},
	{name: "check", commands: []string{"check --pools semaphore"}, mask: maskMeasurements},
	{name: "explain", commands: []string{"explain --fib 3 --workers 1"}},
	{name: "advise", commands: []string{"advise --workload sleep:20ms --rate 200 --max-p99 1h --queue 10 --pools channel --budget 1ns --out o"}, mask: maskMeasurements},
	{name: "regress", commands: []string{"regress --base HEAD --bench . --metrics sec/op --count 1 --budget 1h --out o"}, status: 1, setUp: createRepository, mask: maskRegress},
}

var (
	chartPattern       = regexp.MustCompile(`(?s)<svg .*?</svg>`)
	machinePattern     = regexp.MustCompile(`(?s)samples\s+on\s.*`)
	revisionsPattern   = regexp.MustCompile(`(?s)Base [0-9a-f]+ against.*?\s\w+/\w+\.\n`)
	profilePattern     = regexp.MustCompile(`(?m)^ +go tool pprof .*\n`)
	sampleCountPattern = regexp.MustCompile(`n=\d+`)
	measurementPattern = regexp.MustCompile(`\d[\d.,]*[kMG]?( +([nµm]?s|[KMG]?i?B)\b)?`)
)

func maskCharts(output string) string { return chartPattern.ReplaceAllString(output, "<svg/>") }

// maskMeasurements keeps the words of the output, a sentence to a line.
func maskMeasurements(output string) string {
	output = machinePattern.ReplaceAllString(output, "samples on MACHINE")
	output = measurementPattern.ReplaceAllString(normalizeSpace(output), "N")
	return strings.ReplaceAll(output, ". ", ".\n") + "\n"
}

// maskRegress removes the commit, the machine, the paths and the sample counts.
func maskRegress(output string) string {
	output = revisionsPattern.ReplaceAllString(output, "Base COMMIT against the working tree, on MACHINE.\n")
	output = profilePattern.ReplaceAllString(output, "")
	return sampleCountPattern.ReplaceAllString(output, "n=N")
}

// createRepository makes directory a git repository with one uncommitted change for
// each verdict of regress. Its benchmarks report constants in place of their times.
func createRepository(t *testing.T, directory string) {
	t.Helper()
	writeLibrary := func(constants, benchmark string) {
		writeFile(t, filepath.Join(directory, "lib.go"), "package lib\n"+constants)
		writeFile(t, filepath.Join(directory, "lib_test.go"), `package lib

import "testing"

func report(b *testing.B, milliseconds float64) { b.ReportMetric(milliseconds*1e6, "ns/op") }
func BenchmarkUnchanged(b *testing.B) { report(b, 250) }
func BenchmarkSkipped(b *testing.B) { b.Skip("no database") }
func BenchmarkSlower(b *testing.B) { report(b, slower) }
func BenchmarkFaster(b *testing.B) { report(b, faster) }
`+benchmark)
	}
	writeFile(t, filepath.Join(directory, "go.mod"), "module example.com/lib\n\ngo 1.24\n")
	writeLibrary("const slower, faster = 125, 500", "func BenchmarkRemoved(b *testing.B) { report(b, 250) }")

	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	for _, arguments := range []string{"init -q", "add go.mod lib.go lib_test.go", "-c user.name=test -c user.email= commit -qm base"} {
		git := exec.CommandContext(ctx, "git", strings.Fields(arguments)...)
		git.Dir, git.Env = directory, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: got %v, expected exit status 0\n%s", arguments, err, output)
		}
	}
	writeLibrary("const slower, faster = 500, 125", "func BenchmarkAdded(b *testing.B) { if slower < 500 { b.Skip() }; report(b, 250) }")
}

func TestGoldenOutput(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many processes")
	}
	t.Parallel()
	for _, test := range goldenCases {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			directory := t.TempDir()
			requireNoError(t, os.CopyFS(directory, os.DirFS("testdata")))
			if test.setUp != nil {
				test.setUp(t, directory)
			}
			var output string
			for _, arguments := range test.commands {
				c := newCommand(t, directory, arguments)
				// This fixes the default --procs, and disables the probe of the machine's state.
				c.Env = append(c.Env, "GOMAXPROCS=1")
				requireNoError(t, c.Start())
				output = c.waitForStatus(t, test.status)
			}
			if test.file != "" {
				output = readFile(t, directory, test.file)
			}
			if test.mask != nil {
				output = test.mask(output)
			}
			compareWithGolden(t, test.name, strings.ReplaceAll(output, "harness.test", "poolbench"))
		})
	}
}

func compareWithGolden(t *testing.T, name, output string) {
	t.Helper()
	path := filepath.Join("testdata", "golden", name+".txt")
	if *updateGolden {
		requireNoError(t, os.WriteFile(path, []byte(output), 0o666))
	}
	const end = "\n(end of output)"
	actual, expected := strings.Split(output+end, "\n"), strings.Split(readFile(t, path)+end, "\n")
	for i := range min(len(actual), len(expected)) {
		if actual[i] != expected[i] {
			t.Fatalf("%s:%d differs; if that is intended, run go test -tags e2e ./harness -run Golden -update\nactual:   %s\nexpected: %s", path, i+1, actual[i], expected[i])
		}
	}
}
