package main

import (
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// newComparisonTable compares report.ProjectPool with its best competitors, with a row for each
// scenario of the headline suite and each state of the machine.
func newComparisonTable(runs runsBySuite) report.Table {
	run := runs["headline"]
	table := report.Table{Columns: []report.Column{
		{Title: "scenario"}, {Title: "cores"}, {Title: report.ProjectPool}, {Title: "its result", Numeric: true},
		{Title: "best other pool"}, {Title: "best library"}, {Title: "no pool"},
	}}
	for _, board := range listBoardsInEachState(run) {
		projectRow, found := board.FindRow(report.ProjectPool)
		if !found {
			continue
		}
		pool, library, baseline := findCompetitors(board, projectRow)
		table.Rows = append(table.Rows, []string{
			report.FormatShortName(board, run.boards), board.StateName, formatVerdict(board, projectRow, baseline), report.FormatScore(board, projectRow), pool.String(), library.String(), baseline.String(),
		})
	}
	return table
}

// A competitor is another pool with its ratio to report.ProjectPool. The zero value means that there is none.
type competitor struct {
	name  string
	ratio stats.Interval
}

// findCompetitors returns the best other pool, the best library and the best baseline.
func findCompetitors(board ranking.Board, projectRow ranking.Row) (pool, library, baseline competitor) {
	leader, _ := board.FindLeader()
	leaderFirst := append([]ranking.Row{leader}, board.Rows...) // standings are relative to the leader, so prefer it
	findBest := func(matches func(ranking.Row) bool) competitor {
		for _, other := range leaderFirst {
			logRatio, pairCount := board.Compare(other, projectRow)
			if other.Name != projectRow.Name && pairCount > 0 && !other.IsDivergent() && matches(other) {
				return competitor{other.Name, logRatio.Exp()}
			}
		}
		return competitor{}
	}
	return findBest(func(r ranking.Row) bool { return r.Standing != "" }),
		findBest(func(r ranking.Row) bool { return r.IsLibrary() }),
		findBest(func(r ranking.Row) bool { return r.Baseline })
}

func (c competitor) String() string {
	if c.name == "" {
		return ""
	}
	return c.name + " " + report.FormatRatioWithInterval(c.ratio)
}

// formatVerdict describes the standing of projectRow, and whether baseline is shown to be faster.
func formatVerdict(board ranking.Board, projectRow ranking.Row, baseline competitor) string {
	text := map[stats.Standing]string{
		stats.Leads: "wins", stats.Tied: "ties", stats.Behind: "loses", stats.Undecided: "undecided", "": "not ranked",
	}[board.GetOutcome(projectRow)]
	if baseline.name != "" && baseline.ratio.IsBelow(1) && board.RankedBy.Unit == schema.Time.Unit && board.GetOutcome(projectRow) != stats.Behind {
		text += "; loses to " + baseline.name
	}
	return text
}

func listBoardsInEachState(run suiteRun) (boards []ranking.Board) {
	for _, board := range run.boards {
		boards = append(boards, board.InEachState()...)
	}
	return boards
}

// newLossTable lists every scenario in which report.ProjectPool is behind the leader, or has no goodput where the leader has some.
func newLossTable(runs runsBySuite) report.Table {
	table := report.Table{Columns: []report.Column{{Title: "suite"}, {Title: "scenario"}, {Title: "leader"}, {Title: report.ProjectPool + " against the leader"}}}
	for _, suite := range suites {
		for _, board := range listBoardsInEachState(runs[suite]) {
			projectRow, found := board.FindRow(report.ProjectPool)
			leader, hasLeader := board.FindLeader()
			name := report.FormatShortName(board, runs[suite].boards)
			if board.StateName == "far" {
				name += "; cores far"
			}
			switch {
			case !found || !hasLeader:
			case projectRow.Standing == stats.Behind:
				table.Rows = append(table.Rows, []string{suite, name, leader.Name, report.FormatRatioWithInterval(projectRow.GetRatio())})
			case !projectRow.IsFinished():
				table.Rows = append(table.Rows, []string{suite, name, leader.Name, string(projectRow.GetTypicalSample().Status)})
			case projectRow.IsDivergent():
				table.Rows = append(table.Rows, []string{suite, name, leader.Name, report.FormatScore(board, projectRow) + ", against " + report.FormatScore(board, leader)})
			}
		}
	}
	return table
}

// newRunTable gives the command, the commit and the size of each run.
func newRunTable(runs runsBySuite) report.Table {
	table := report.Table{Columns: []report.Column{{Title: "command"}, {Title: "commit"}, {Title: "date"}, {Title: "samples", Numeric: true}}}
	for _, suite := range suites {
		run := runs[suite]
		table.Rows = append(table.Rows, []string{units.QuoteCommand(run.Command), run.Commit, run.Started.Format(time.DateOnly), units.FormatCount(int64(len(run.Samples)))})
	}
	return table
}
