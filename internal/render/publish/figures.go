package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/render/chart"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// A figure computes a number or a table for a page. It returns an error if the runs do not
// support the sentence around it, which a person must then rewrite.
type figure func(runsBySuite) (string, error)

// A scenario identifies a board by its suite and its short name.
type scenario struct{ suite, name string }

var (
	emptyTasks  = scenario{"headline", "noop, 2 workers"}
	emptyStream = scenario{"headline", "noop, 2 workers, as a stream"}
	shortStream = scenario{"full", "cpu:1us, 2 workers, as a stream"}
	shortTasks  = scenario{"headline", "cpu:1us, 2 workers"}
	longTasks   = scenario{"headline", "cpu:100us, 2 workers"}
	ioTasks     = scenario{"headline", "sleep:10ms, 500 workers"}
	manyIOTasks = scenario{"full", "sleep:10ms, 10,000 workers"}
	deepTree    = scenario{"forkjoin", "uts:T3, 2 workers"}
	wideTree    = scenario{"forkjoin", "uts:T1, 2 workers"}
	fibTree     = scenario{"forkjoin", "fib:36, 2 workers"}
	blocking    = scenario{"policies", "backend:20x5ms, 20 workers, queue 40, 4,000/s, poisson, load 3x, block when full, deadline 50 ms"}
	rejecting   = scenario{"policies", "backend:20x5ms, 20 workers, queue 40, 4,000/s, poisson, load 3x, reject when full, deadline 50 ms"}
	slowBackend = scenario{"policies", "backend:20x5ms, 20 workers, queue 160, 3,000/s, poisson, slowdown 4x, max wait 20 ms, reject when full, deadline 50 ms"}
)

var figures = map[string]figure{
	"min-task-stealing":    newMinTaskSize("stealing"),
	"min-task-channel":     newMinTaskSize("channel"),
	"short-channel":        shortTasks.newRatio("channel", "stealing", isSlower),
	"short-pond":           shortTasks.newRatio("pond", "stealing", isSlower),
	"short-errgroup":       shortTasks.newRatio("errgroup", "stealing", isSlower),
	"short-ants":           shortTasks.newRatio("ants", "stealing", isSlower),
	"short-go-pkgz":        shortTasks.newRatio("go-pkgz", "stealing", isMeasured),
	"long-errgroup":        longTasks.newRatio("errgroup", theLeader, isMeasured),
	"long-channel":         longTasks.newRatio("channel", theLeader, isTied),
	"io-errgroup":          ioTasks.newRatio("errgroup", theLeader, isTied),
	"many-io-errgroup":     manyIOTasks.newRatio("errgroup", "stealing", isSlower),
	"many-io-channel":      manyIOTasks.newRatio("channel", "stealing", isMeasured),
	"many-io-pond":         manyIOTasks.newRatio("pond", "stealing", isMeasured),
	"stream-go-pkgz":       emptyStream.newRatio("go-pkgz", "stealing", isSlower),
	"stream-channel":       emptyStream.newRatio("channel", "stealing", isSlower),
	"short-stream-channel": shortStream.newRatio("channel", "stealing", isMeasured),
	"io-pond":              ioTasks.newRatio("pond", theLeader, isTied),
	"deep-tree-errgroup":   deepTree.newRatio("errgroup", "stealing", isSlower),
	"wide-tree-errgroup":   wideTree.newRatio("errgroup", "stealing", isMeasured),
	"fib-stealing":         fibTree.newRatio("stealing", "recursion", isSlower),
	"empty-go-pkgz":        emptyTasks.newRatio("go-pkgz", "stealing", isSlower),
	"reject-goodput":       rejecting.newGoodput("pond"),
	"reject-channel":       rejecting.newGoodput("channel"),
	"block-goodput":        blocking.newGoodput("pond"),
	"slow-stealing":        slowBackend.newGoodput("stealing"),
	"slow-errgroup":        slowBackend.newGoodput("errgroup"),
	"slow-ants":            slowBackend.newGoodput("ants"),
	"slow-pond":            slowBackend.newGoodput("pond"),
	"slow-channel":         slowBackend.newGoodput("channel"),
	"machine":              formatMachine,
	"leaderboard":          formatLeaderboardExcerpt,
	"loss-table":           newTableFigure(newLossTable),
	"comparison-table":     newTableFigure(newComparisonTable),
	"run-table":            newTableFigure(newRunTable),
}

// A claim is what a sentence says of a ratio.
type claim struct {
	predicate string
	isShown   func(logRatio stats.Interval) bool
}

var (
	isSlower   = claim{"slower than", func(logRatio stats.Interval) bool { return logRatio.IsAbove(0) }}
	isMeasured = claim{"measured against", stats.Interval.IsBounded}
	isTied     = claim{"tied with", func(logRatio stats.Interval) bool { return stats.JudgeStanding(logRatio) == stats.Tied }}
)

// theLeader stands for the name of whichever pool leads a scenario.
const theLeader = "the leader"

// findRow returns the row of a pool that finished s, and its board.
func (s scenario) findRow(runs runsBySuite, pool string) (ranking.Board, ranking.Row, error) {
	boards := runs[s.suite].boards
	for _, board := range boards {
		row, found := board.FindRowFunc(func(row ranking.Row) bool { return row.Name == pool || pool == theLeader && row.IsLeader })
		if found && row.IsFinished() && report.FormatShortName(board, boards) == s.name {
			return board, row, nil
		}
	}
	return ranking.Board{}, ranking.Row{}, fmt.Errorf("results/%s has no result of %s in %q", s.suite, pool, s.name)
}

// newRatio returns the figure of pool's cost relative to reference's, which must support expected.
func (s scenario) newRatio(pool, reference string, expected claim) figure {
	return func(runs runsBySuite) (string, error) {
		board, row, rowErr := s.findRow(runs, pool)
		_, referenceRow, referenceErr := s.findRow(runs, reference)
		if err := errors.Join(rowErr, referenceErr); err != nil {
			return "", err
		}
		logRatio, pairCount := board.Compare(row, referenceRow)
		text := report.FormatRatioWithInterval(logRatio.Exp())
		if pairCount == 0 || !expected.isShown(logRatio) {
			return "", fmt.Errorf("the page says that %s is %s %s in %q, but the ratio is %s in %d rounds", pool, expected.predicate, reference, s.name, text, pairCount)
		}
		return text, nil
	}
}

// newGoodput returns the figure of pool's goodput, in tasks a second.
func (s scenario) newGoodput(pool string) figure {
	return func(runs runsBySuite) (string, error) {
		_, row, err := s.findRow(runs, pool)
		if err != nil {
			return "", err
		}
		return report.FormatWholeNumber(row.GetEstimate(schema.Goodput)), nil
	}
}

func findGrain(runs runsBySuite) (ranking.Grain, error) {
	grains := ranking.FindGrains(runs["grain"].boards)
	if grains == nil {
		return ranking.Grain{}, errors.New("results/grain must have a CPU-bound workload with a baseline at 4 or more task sizes, got none")
	}
	return grains[0], nil
}

// newMinTaskSize returns the figure of the smallest task at which pool is faster than a plain loop.
func newMinTaskSize(pool string) figure {
	return func(runs runsBySuite) (string, error) {
		grain, err := findGrain(runs)
		for _, curve := range grain.Curves {
			if curve.Name == pool {
				return report.FormatTaskSize(curve, curve.FindMinSize(1).Center), nil
			}
		}
		return "", cmp.Or(err, fmt.Errorf("results/grain has no result of %s", pool))
	}
}

// renderGrainChart draws the pools that the README names. The report has all of them.
func renderGrainChart(runs runsBySuite) (string, error) {
	grain, err := findGrain(runs)
	if err != nil {
		return "", err
	}
	grain.Curves = slices.DeleteFunc(grain.Curves, func(curve ranking.GrainCurve) bool {
		return !slices.Contains([]string{"stealing", "go-pkgz", "channel", "pond", "errgroup", "ants"}, curve.Name)
	})
	styles := report.Styles{}
	styles.AddPools(runs["grain"].Pools) // the same colours as in the reports
	return chart.RenderSVG(styles.NewGrainChart(grain))
}

// formatMachine returns the machine of the headline suite, and names each suite that is from another.
func formatMachine(runs runsBySuite) (string, error) {
	describe := func(suite string) string { return units.FormatMachine(runs[suite].Machine) + ", " + runs[suite].Go }
	text := describe("headline")
	for _, suite := range suites {
		if describe(suite) != describe("headline") {
			text += fmt.Sprintf("; `%s` ran on %s", suite, describe(suite))
		}
	}
	return text, nil
}

// formatLeaderboardExcerpt returns the first lines that poolbench report prints, as a code block.
func formatLeaderboardExcerpt(runs runsBySuite) (string, error) {
	const lineCount = 6
	lines := slices.Collect(strings.Lines(report.FormatLeaderboard(runs["headline"].Run)))
	return "\n```console\n$ poolbench report results/headline\n" + strings.Join(lines[:min(len(lines), lineCount)], "") + "...\n```\n", nil
}

func newTableFigure(newTable func(runsBySuite) report.Table) figure {
	return func(runs runsBySuite) (string, error) { return "\n\n" + newTable(runs).FormatMarkdown() + "\n", nil }
}
