//go:build e2e

package harness_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const tinyRun = "run --workload noop --tasks 10 --count 1 --pools channel,inline" + sampleTimeoutFlag

func TestNoCommandOverwritesAUsersFile(t *testing.T) {
	t.Parallel()
	const content = "the user's own notes\n"
	const advise = "advise --workload noop --pools channel --budget 1s"
	directory := t.TempDir()
	runPoolbench(t, directory, 0, tinyRun+" --out stored")
	for _, test := range []struct{ command, file string }{
		{tinyRun + " --out", "report.md"},
		{tinyRun + " --out", "report.html"},
		{tinyRun + " --out", "bench.txt"},
		{"report stored --out", "report.md"},
		{"report stored --out", "report.html"},
		{advise + " --out", "advice.json"},
		{advise + " --out", "load.svg"},
		{advise + " --out", "pool.go"},
		{"history stored --commit a --store", "history.svg"},
	} {
		outputDirectory := t.TempDir()
		writeFile(t, filepath.Join(outputDirectory, test.file), content)
		assertContains(t, runPoolbench(t, directory, 2, test.command, outputDirectory), test.file)
		if actual := readFile(t, outputDirectory, test.file); actual != content {
			t.Errorf("%s: %s contains %.80q, expected %q", test.command, test.file, actual, content)
		}
	}
}

func TestReportReplacesOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	runPoolbench(t, directory, 0, tinyRun+" --out stored")
	for range 2 {
		runPoolbench(t, directory, 0, "report stored")
		runPoolbench(t, directory, 0, "report stored --out combined")
	}
	writeFile(t, filepath.Join(directory, "stored", "bench.txt"), "BenchmarkMine 1 1 ns/op\n")
	assertContains(t, runPoolbench(t, directory, 2, "report stored"), "bench.txt already exists")
}

func TestADirectoryOfRunsGetsAnIndexUnlessItHasTheUsers(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	requireNoError(t, os.CopyFS(filepath.Join(directory, "runs"), os.DirFS("testdata/runs")))
	runReport := func() {
		c := newCommand(t, directory, "report runs")
		requireNoError(t, c.Start())
		c.waitForStatus(t, 0)
	}
	const ownPage = "<title>my page</title>"
	writeFile(t, filepath.Join(directory, "runs", "index.html"), ownPage)
	runReport()
	assertEqual(t, "the user's page", readFile(t, directory, "runs/index.html"), ownPage)

	requireNoError(t, os.Remove(filepath.Join(directory, "runs", "index.html")))
	runReport()
	for file, link := range map[string]string{"index.html": `href="grain/report.html#run1"`, "grain/report.html": `href="../index.html"`, "mixed/report.html": `href="../grain/report.html"`} {
		assertEqual(t, file+" has "+link, strings.Contains(readFile(t, directory, "runs", file), link), true)
	}
}
