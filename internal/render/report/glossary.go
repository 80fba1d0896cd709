package report

import (
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
)

// newPoolTable describes each pool that boards have, in the order of the header.
func newPoolTable(header schema.Header, boards []ranking.Board) Table {
	table := Table{Columns: []Column{{Title: "pool"}, {Title: "version"}, {Title: "design", WrapWidth: wrapRemaining}}}
	for _, pool := range header.Pools {
		if hasPool(boards, pool.Name) {
			table.Rows = append(table.Rows, []string{pool.Name, pool.Version, pool.About})
		}
	}
	return table
}

func hasPool(boards []ranking.Board, pool string) bool {
	return slices.ContainsFunc(boards, func(board ranking.Board) bool {
		_, found := board.FindRow(pool)
		return found
	})
}

// defineWorkloads says what one task does in each workload that boards have.
func defineWorkloads(header schema.Header, boards ...ranking.Board) string {
	isUsed := map[string]bool{}
	for _, board := range boards {
		for part := range strings.SplitSeq(board.Workload, "+") {
			name, _, _ := strings.Cut(part, ":")
			isUsed[name] = true
		}
	}
	var definitions []string
	for _, workload := range header.Workloads {
		if isUsed[workload.Name] {
			definitions = append(definitions, workload.Name+": "+workload.About+".")
		}
	}
	return strings.Join(definitions, " ")
}

// couldRun reports whether a reader would expect pool on board.
func couldRun(pool schema.PoolInfo, board ranking.Board) bool {
	return !pool.Baseline && (!pool.IsBulkOnly || pool.GetBulkCall(board.Feed) != "")
}

// describeOmittedPools names the pools that could have run on boards and did not, after subject.
// It adds the suite's reason for the first board.
func describeOmittedPools(header schema.Header, boards []ranking.Board, subject string) string {
	var names []string
	for _, pool := range header.Pools {
		if !hasPool(boards, pool.Name) && slices.ContainsFunc(boards, func(board ranking.Board) bool { return couldRun(pool, board) }) {
			names = append(names, pool.Name)
		}
	}
	if names == nil || len(boards) == 0 {
		return ""
	}
	text := subject + " " + joinWithAnd(names) + "."
	order := boards[0].Rows[0].Samples[0].Order
	for _, omission := range header.Omissions {
		if omission.FirstOrder <= order && order <= omission.LastOrder {
			text += " " + omission.Reason
		}
	}
	return text
}

// A term is a word of the scenarios' names or of their results.
type term struct {
	name, meaning string
	isUsed        func(ranking.Board) bool // nil if every report uses it
}

var terms = []term{
	{"workers", "the most tasks that may run at once", nil},
	{"submitters", "the goroutines that submit the tasks", nil},
	{"procs", "GOMAXPROCS", nil},
	{"sample, round", "a sample is one process that runs one pool; a round runs a scenario's pools one after another", nil},
	{"time/task", "the total time divided by the tasks, so it is less than one task takes when several run at once", func(b ranking.Board) bool { return !b.IsPaced() }},
	{"allocs", "allocations for each task", func(b ranking.Board) bool { return !b.IsPaced() }},
	{"lib", "marks a library from another module; the other pools are this project's", nil},
	{"+", "joins the parts of one task", func(b ranking.Board) bool { return strings.Contains(b.Workload, "+") }},
	{"tree", "one task is one node. A pool with a worker limit runs most nodes as plain calls, and forks only a few", func(b ranking.Board) bool { return b.Rows[0].Samples[0].IsTree }},
	{"as a loop", "the pool gets all tasks in one call", func(b ranking.Board) bool { return b.Feed == schema.LoopFeed }},
	{"as a stream", "the pool gets a sequence of values, whose length it does not know", func(b ranking.Board) bool { return b.Feed == schema.StreamFeed }},
	{"queue", "the most tasks that may wait for a worker", func(b ranking.Board) bool { return b.Queue != 0 }},
	{"poisson", "tasks arrive at random times, as from independent clients, so the actual rate varies", func(b ranking.Board) bool { return b.Pattern == schema.Poisson }},
	{"load", "multiplies the arrival rate", func(b ranking.Board) bool { return b.Load > 0 }},
	{"slowdown", "multiplies the time that each task takes", func(b ranking.Board) bool { return b.Slowdown > 0 }},
	{"max wait", "the pool rejects a task that would wait longer than this, unless its note says “no max wait”", func(b ranking.Board) bool { return b.MaxWait > 0 }},
	{"hold the rate", "to start tasks as fast as they arrive", ranking.Board.IsPaced},
	{"p99 wait", "the 99th percentile of the time from a task's arrival to its start; it excludes rejected tasks", ranking.Board.IsPaced},
	{"p99 total", "the same, to the task's end", ranking.Board.TracksCompletion},
	{"goodput", "the tasks a second that finish on time, which is within the deadline if there is one", ranking.Board.TracksCompletion},
	{"near, far", "two states of this machine, in which its cores exchange data quickly or slowly", func(b ranking.Board) bool { return b.StateName != "" }},
}

// newTermTable defines the terms that boards use.
func newTermTable(boards []ranking.Board) Table {
	table := Table{Columns: []Column{{Title: "term"}, {Title: "meaning", WrapWidth: wrapRemaining}}}
	for _, term := range terms {
		if term.isUsed == nil || slices.ContainsFunc(boards, term.isUsed) {
			table.Rows = append(table.Rows, []string{term.name, term.meaning})
		}
	}
	return table
}
