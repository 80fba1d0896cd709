package report

import (
	"cmp"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
)

// formatPoolNote returns the scenario's limits that a pool does not enforce, and what its adapter calls or sets.
func formatPoolNote(row ranking.Row) string {
	sample := row.Samples[0]
	switch {
	case sample.IsTree && row.Forks != "":
		return row.Forks
	case row.GetBulkCall(sample.Feed) != "":
		return row.GetBulkCall(sample.Feed)
	}
	var notes []string
	if sample.Feed != "" {
		notes = append(notes, map[schema.Feed]string{schema.LoopFeed: "Submit for each index", schema.StreamFeed: "Submit for each value"}[sample.Feed])
	}
	if notes = append(notes, row.Caveat); row.Caveat == schema.UnboundedQueue && !sample.IsPaced() {
		notes = append(notes, "no steady state")
	}
	if sample.MaxWait > 0 && !row.HasMaxWait {
		notes = append(notes, "no max wait")
	}
	if row.HasTooFewTasks() {
		notes = append(notes, "fewer tasks than workers")
	}
	options := row.Options
	switch {
	case sample.AllowBatching && sample.Feed == "":
		options = cmp.Or(row.Batches, options)
	case sample.RejectsRequests() && row.Requests != "":
		options += ", " + row.Requests
	case sample.OnFull == schema.Reject:
		options += ", " + row.Rejects
	}
	return joinNotes(append(notes, strings.Trim(options, ", "))...)
}

const noteLegend = "A note gives the options that the benchmark sets, and the limits that the pool cannot enforce. " +
	"A pool with an unbounded queue has no steady state: its backlog grows, so its ratio depends on the length of a sample."
