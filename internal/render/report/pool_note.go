package report

import (
	"cmp"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
)

// formatPoolNote returns the scenario's limits that a pool does not enforce, and the options that its adapter sets.
func formatPoolNote(row ranking.Row) string {
	sample := row.Samples[0]
	switch {
	case sample.IsTree && row.Forks != "", sample.Feed == schema.LoopFeed && row.Loops != "":
		return getPoolOptions(row)
	case sample.Feed == schema.LoopFeed:
		return joinNotes("Submit for each index", row.Caveat, getPoolOptions(row))
	case sample.MaxWait > 0 && !row.HasMaxWait:
		return joinNotes(row.Caveat, "no max wait", getPoolOptions(row))
	}
	return joinNotes(row.Caveat, getPoolOptions(row))
}

// getPoolOptions returns what the pool's adapter calls or sets in row's scenario.
func getPoolOptions(row ranking.Row) string {
	sample, options := row.Samples[0], row.Options
	switch {
	case sample.IsTree && row.Forks != "":
		return row.Forks
	case sample.Feed == schema.LoopFeed:
		return cmp.Or(row.Loops, options)
	case sample.AllowBatching:
		options = cmp.Or(row.Batches, options)
	}
	if sample.OnFull == schema.Reject {
		return strings.Trim(options+", "+row.Rejects, ", ")
	}
	return options
}

func formatNameWithOptions(row ranking.Row) string {
	if options := getPoolOptions(row); options != "" {
		return row.Name + " (" + options + ")"
	}
	return row.Name
}

// joinNotes joins the notes that are not empty.
func joinNotes(notes ...string) string {
	return strings.Join(removeEmpty(notes...), "; ")
}
