// Package report renders results for a terminal, and as HTML, Markdown, CSV and JSON.
package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

const standingsLegend = "A ratio compares a pool with the leader in the same rounds, and its confidence interval is at least 95%. " +
	"A pool's result is the leader's median scaled by that ratio, and its CPU time is scaled alike. The other figures are medians. " +
	"A pool is tied if it is shown to be within 5% of the leader, behind if it is shown to be slower, and otherwise undecided. " +
	"Memory is the peak above what the process held at the start. " + noteLegend

// FormatLeaderboard formats the results of run for a terminal.
func FormatLeaderboard(run schema.Run) string {
	var out strings.Builder
	boards := ranking.RankRun(run)
	for _, board := range boards {
		out.WriteString(FormatParagraph(appendStateName(option.DescribeScenario(board.Scenario), board)))
		if table := NewStandingsTable(board); len(table.Rows) > 0 {
			out.WriteString(formatStandings(table, board))
		}
		for _, line := range slices.Concat(describeOtherState(board), DescribeFailures(board)) {
			out.WriteString(FormatParagraph(line))
		}
		out.WriteString("\n")
	}
	for _, grain := range ranking.FindGrains(boards) {
		out.WriteString(FormatParagraph("The smallest task that is worth a pool: "+FormatGrainTitle(grain)) + NewGrainTable(grain).FormatText() + "\n")
	}
	return out.String() + FormatParagraph(standingsLegend) + FormatParagraph(strings.Join(append(listRunNotes(run), describeRun(run)), " "))
}

// formatStandings formats a standings table for a terminal. A scenario that tracks completion
// has too many columns to fit the notes, so they follow the table.
func formatStandings(table Table, board ranking.Board) string {
	if !board.TracksCompletion() {
		return table.FormatText()
	}
	last := len(table.Columns) - 1
	table.Columns[last].HiddenOnTerminal = true
	var notes []string
	for _, row := range table.Rows {
		if pool, note := row[1], row[last]; note != "" {
			notes = append(notes, pool+" ("+note+")")
		}
	}
	if notes == nil {
		return table.FormatText()
	}
	return table.FormatText() + FormatParagraph("Notes: "+strings.Join(notes, ", ")+".")
}

// appendStateName appends the board's machine state to title, if the run had two states.
func appendStateName(title string, board ranking.Board) string {
	return strings.TrimSuffix(title+"; "+describeState(board), "; ")
}

// describeState describes the board's machine state. It is empty if the run had only one.
func describeState(board ranking.Board) string {
	if board.StateName == "" {
		return ""
	}
	if board.StateName == ranking.MixedState {
		return "cores changing between near and far"
	}
	return fmt.Sprintf("cores %s (%s)", board.StateName, units.FormatDuration(board.RoundTrip))
}

// listRunNotes returns the notes that a reader needs to interpret the tables of run.
func listRunNotes(run schema.Run) (sentences []string) {
	sentences = describeThrottling(run)
	if roundTrips := stats.FindStates(run.Samples).RoundTrips; len(roundTrips) > 1 {
		sentences = append(sentences, fmt.Sprintf(
			"The machine had two states: a cache line's round trip between two cores took %s (near) or %s (far). Pools are compared only within one state, except where a heading says that the cores were changing.",
			units.FormatDuration(roundTrips[0]), units.FormatDuration(roundTrips[1])))
	}
	if slices.ContainsFunc(run.Samples, func(s schema.Sample) bool { return s.Status == schema.OK && !s.HasStartMemory() }) {
		sentences = append(sentences, "This run did not record what a process held at the start, so its memory is the peak of heap and stacks, of which about 1 MiB was there already.")
	}
	if slices.ContainsFunc(run.Samples, schema.Sample.TracksCompletion) {
		sentences = append(sentences, "Goodput is the number of tasks a second that finished on time, and its ratio is the leader's goodput divided by the pool's. The p99 wait ends when a task starts, and the p99 total when it finishes. Both exclude rejected tasks.")
	}
	if slices.ContainsFunc(run.Samples, schema.Sample.ReplaysTrace) {
		sentences = append(sentences, "A trace's durations include any queueing in the system that logged them.")
	}
	if slices.ContainsFunc(run.Samples, func(s schema.Sample) bool { return s.Start == "" && s.Warmup == 0 }) {
		sentences = append(sentences, "A cold start is a new process with no warm-up, so a short sample measures start-up too.")
	}
	if run.Precision > 0 && run.StopReason == schema.BudgetExhausted {
		sentences = append(sentences, fmt.Sprintf("Some ratios are not yet known to %s.", units.FormatPercent(run.Precision)))
	}
	if run.StopReason == schema.BudgetExhausted {
		sentences = append(sentences, fmt.Sprintf("The budget of %s ended the run; --resume with a larger --budget narrows its intervals.", units.FormatDuration(run.Budget)))
	}
	return sentences
}

// describeThrottling returns a warning if the CPU quota is below the procs of any scenario of run.
func describeThrottling(run schema.Run) []string {
	procs := int64(math.MaxInt64) // the lowest that can be throttled
	for _, sample := range run.Samples {
		if run.Machine.CanThrottle(sample.Procs) {
			procs = min(procs, sample.Procs)
		}
	}
	if procs == math.MaxInt64 {
		return nil
	}
	return []string{fmt.Sprintf("The CPU quota of %s can throttle scenarios with %s or more, and throttled time counts as the pool's cost.",
		units.FormatCPUQuota(run.Machine), units.Pluralize(procs, "proc"))}
}

func describeRun(run schema.Run) string {
	text := fmt.Sprintf("%s on %s, with %s, commit %s.", units.Pluralize(len(run.Samples), "sample"), units.FormatMachine(run.Machine), run.Go, run.Commit)
	if !run.IsFinished() {
		text += " The run is unfinished: " + units.FormatUnfinished(run) + "."
	}
	return text
}

// NewStandingsTable returns a table of the pools that finished.
func NewStandingsTable(board ranking.Board) Table {
	table := Table{Columns: []Column{
		{Title: "standing"}, {Title: "pool", WrapWidth: 17}, {Title: board.RankedBy.Title, Numeric: true},
		{Title: "ratio", Numeric: true}, {Title: "interval", Numeric: true}, {Title: "samples", Numeric: true, HiddenOnTerminal: true},
	}}
	if showsTotalTime(board) {
		table.Columns[0].Title, table.Columns[4].Title = "status", "total time"
	}
	for _, metric := range board.Secondary {
		table.Columns = append(table.Columns, Column{Title: metric.Title, Numeric: true, HiddenOnTerminal: metric.Minor})
	}
	table.Columns = append(table.Columns, Column{Title: "note", WrapWidth: wrapRemaining})
	reference, _ := board.FindReference()
	for _, row := range board.Rows {
		if !row.IsFinished() {
			continue
		}
		ratio, interval, note := FormatRatio(row.GetRatio().Center), formatInterval(row.GetRatio()), formatPoolNote(row)
		if row.Name == reference.Name {
			interval = ""
		}
		if !row.HasRatio() {
			ratio, interval = "", ""
		}
		if row.PairCount == 0 {
			note = joinNotes(note, "no round with the leader in this state")
		}
		cells := []string{cmp.Or(string(row.Standing), "-"), row.Name, units.FormatMetric(board.RankedBy, row.Score), ratio, interval, strconv.Itoa(len(row.Samples))}
		if showsTotalTime(board) {
			cells[0], cells[4] = "finished", formatTotalTime(row.Samples[0].Wall)
		}
		for _, metric := range board.Secondary {
			cells = append(cells, units.FormatMetric(metric, row.GetEstimate(metric)))
		}
		table.Rows = append(table.Rows, append(cells, note))
	}
	return table
}

// showsTotalTime reports whether each pool of board ran a fixed number of tasks once. One sample
// decides no standing, so the result is whether each pool finished, and in what total time.
func showsTotalTime(board ranking.Board) bool {
	return board.RankedBy.Unit == schema.Time.Unit && board.Duration == 0 &&
		!slices.ContainsFunc(board.Rows, func(row ranking.Row) bool { return len(row.Samples) > 1 })
}

// describeOtherState describes how the results differ in the machine's other state, if there is one.
func describeOtherState(board ranking.Board) []string {
	if board.Other == nil {
		return nil
	}
	text := "With the " + describeState(*board.Other)
	if leader, found := board.Other.FindLeader(); found {
		text += fmt.Sprintf(", %s has the best estimate, %s (%s)", leader.Name, FormatScore(*board.Other, leader), board.Other.GetOutcome(leader))
	}
	var differing []string
	reference, _ := board.FindReference()
	otherReference, _ := board.Other.FindReference()
	for _, row := range board.Other.Rows {
		mainRow, _ := board.FindRow(row.Name)
		if reference.Name == otherReference.Name && mainRow.HasRatio() && row.HasRatio() && row.LogRatio.DiffersFrom(mainRow.LogRatio) {
			differing = append(differing, row.Name+" "+FormatRatio(row.GetRatio().Center))
		}
	}
	if differing != nil {
		text += ". Ratios that differ there: " + joinWithAnd(differing)
	}
	return []string{text + "."}
}

// DescribeFailures returns a line for each pool that failed, with its progress and resource usage,
// followed by the lines of describeExclusions.
func DescribeFailures(board ranking.Board) (lines []string) {
	for _, row := range board.Rows {
		if sample := row.GetTypicalSample(); hasFailed(row) {
			line := fmt.Sprintf("%s: %s in %d of %s; %s.", row.Name, sample.Status, len(row.Failed), units.Pluralize(len(row.Samples), "sample"), sample.Detail)
			if sample.Status != schema.TaskFailed { // after which the ledger counts tasks that did nothing
				line += fmt.Sprintf(" It had done %s in %s, with %s of CPU, %s and %s.",
					units.Pluralize(sample.Done, "task"), units.FormatDuration(sample.Wall), units.FormatDuration(sample.CPU()),
					units.FormatBytes(float64(sample.Memory())), units.Pluralize(sample.PeakGoroutines, "goroutine"))
			}
			lines = append(lines, line)
		}
	}
	return append(lines, describeExclusions(board)...)
}

// hasFailed reports whether a pool supports the scenario, but did not finish it.
func hasFailed(row ranking.Row) bool {
	return !row.IsFinished() && row.GetTypicalSample().Status != schema.Unsupported
}

func getPoolName(row ranking.Row) string { return row.Name }

// describeExclusions lists the pools that fell behind the arrival rate or do not support the scenario.
func describeExclusions(board ranking.Board) (lines []string) {
	var unsupported []ranking.Row
	for _, row := range board.Rows {
		if row.FellBehind {
			lines = append(lines, fmt.Sprintf("%s: cannot hold the rate; it finished %s tasks/s, so its waits grow with the run", row.Name, units.FormatNumber(row.GetThroughput())))
		} else if row.GetTypicalSample().Status == schema.Unsupported {
			unsupported = append(unsupported, row)
		}
	}
	getReason := func(row ranking.Row) string { return row.GetTypicalSample().Detail }
	for _, rows := range schema.GroupBy(unsupported, getReason) {
		lines = append(lines, strings.Join(listDistinct(rows, getPoolName), ", ")+": "+getReason(rows[0]))
	}
	return lines
}
