// Publish rebuilds the reports in results/ and their index, and fills in the figures, tables and
// chart of the pages that quote them. It writes no prose. It runs in the root of the repository.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

func main() {
	if err := publish(); err != nil {
		log.Fatal(err)
	}
}

func publish() error {
	runs, err := readRuns(".")
	if err != nil {
		return err
	}
	files, err := generateFiles(".", runs)
	if err != nil {
		return err
	}
	for path, text := range files {
		err = errors.Join(err, os.WriteFile(path, []byte(text), 0o666))
	}
	for _, run := range runs {
		behaviour, readErr := report.ReadBehaviour(run.Directory)
		err = errors.Join(err, readErr, report.WriteReports(run.Directory, []schema.Run{run.Run}, behaviour))
	}
	return err
}

var suites = []string{"headline", "grain", "policies", "full", "forkjoin", "scale", "billion", "overload"}

// A suiteRun is one suite's run with its leaderboards.
type suiteRun struct {
	schema.Run
	boards []ranking.Board
}

// runsBySuite has a run for each of suites.
type runsBySuite map[string]suiteRun

func readRuns(root string) (runsBySuite, error) {
	runs := runsBySuite{}
	for _, suite := range suites {
		run, err := store.ReadRun(filepath.Join(root, "results", suite))
		if err != nil {
			return nil, err
		}
		if !run.IsFinished() {
			return nil, fmt.Errorf("%s is unfinished; continue it with --resume", run.Directory)
		}
		runs[suite] = suiteRun{run, ranking.RankRun(run)}
	}
	return runs, nil
}

// generateFiles returns the content of each page and of the chart, keyed by its path relative to root.
func generateFiles(root string, runs runsBySuite) (map[string]string, error) {
	svg, svgErr := renderGrainChart(runs)
	var index strings.Builder
	var stored []schema.Run
	for _, suite := range suites {
		stored = append(stored, runs[suite].Run)
	}
	behaviour, behaviourErr := report.ReadBehaviour(filepath.Join(root, "results"))
	indexErr := errors.Join(behaviourErr, report.NewComparison(stored, behaviour).WriteIndex(&index, false))
	files, err := map[string]string{"results/headline.svg": svg, "results/index.html": index.String()}, errors.Join(svgErr, indexErr)
	for _, path := range []string{"README.md", "results/README.md"} {
		text, pageErr := os.ReadFile(filepath.Join(root, path))
		if pageErr == nil {
			files[path], pageErr = fillFigures(string(text), runs)
		}
		if pageErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", path, pageErr))
		}
	}
	return files, err
}

// figurePattern matches a figure in a page: <!--=NAME-->VALUE<!--/-->.
var figurePattern = regexp.MustCompile(`(?s)<!--=([\w-]+)-->.*?<!--/-->`)

// fillFigures replaces the value of each figure in page, and leaves all other text as it is.
func fillFigures(page string, runs runsBySuite) (_ string, err error) {
	page = figurePattern.ReplaceAllStringFunc(page, func(match string) string {
		name := figurePattern.FindStringSubmatch(match)[1]
		compute, found := figures[name]
		if !found {
			err = errors.Join(err, fmt.Errorf("figure %s is not defined in figures.go", name))
			return match
		}
		value, figureErr := compute(runs)
		if figureErr != nil {
			err = errors.Join(err, fmt.Errorf("figure %s: %w", name, figureErr))
		}
		return "<!--=" + name + "-->" + value + "<!--/-->"
	})
	return page, err
}
