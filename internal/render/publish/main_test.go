package main

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const repositoryRoot = "../../.."

var readPublishedRuns = sync.OnceValues(func() (runsBySuite, error) { return readRuns(repositoryRoot) })

func requirePublishedRuns(t *testing.T) runsBySuite {
	t.Helper()
	runs, err := readPublishedRuns()
	if err != nil {
		t.Fatal(err)
	}
	return runs
}

func TestPublishedFilesMatchStoredRuns(t *testing.T) {
	files, err := generateFiles(repositoryRoot, requirePublishedRuns(t))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"README.md", "results/README.md", "results/index.html"} { // the chart's digits may vary by processor
		actual, err := os.ReadFile(filepath.Join(repositoryRoot, path))
		if expected := files[path]; err != nil || string(actual) != expected {
			t.Errorf("%s is out of date; run make publish. Got error %v and:\n%s\nexpected:\n%s", path, err, actual, expected)
		}
	}
}

func TestFillFiguresChangesOnlyFigures(t *testing.T) {
	runs := requirePublishedRuns(t)
	machine, _ := formatMachine(runs)
	actual, err := fillFigures("It ran on <!--=machine-->old\ntext<!--/-->. <!-- a comment -->", runs)
	if expected := "It ran on <!--=machine-->" + machine + "<!--/-->. <!-- a comment -->"; err != nil || actual != expected {
		t.Errorf("got %q and error %v, expected %q", actual, err, expected)
	}
	if _, err := fillFigures("<!--=misspelt--><!--/-->", runs); err == nil || !strings.Contains(err.Error(), "misspelt") {
		t.Errorf("got error %v, expected one that names the figure", err)
	}
}

func TestFigureFailsIfItsClaimIsNotShown(t *testing.T) {
	for expected, compute := range map[string]figure{
		"loop is slower than ants": emptyTasks.newRatio("loop", "ants", isSlower),
		"ants is tied with loop":   emptyTasks.newRatio("ants", "loop", isTied),
		"no result of absent":      emptyTasks.newRatio("absent", "loop", isSlower),
	} {
		if value, err := compute(requirePublishedRuns(t)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %q and error %v, expected an error that contains %q", value, err, expected)
		}
	}
}
