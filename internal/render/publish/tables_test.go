package main

import (
	"testing"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

func TestVerdictFollowsStandings(t *testing.T) {
	for _, test := range []struct {
		project, other stats.Standing
		baselineHigh   float64
		expected       string
	}{
		{stats.Leads, stats.Behind, 1.1, "wins"},
		{stats.Leads, stats.Behind, 0.9, "wins; loses to loop"},
		{stats.Leads, stats.Tied, 1.1, "ties"},
		{stats.Leads, stats.Undecided, 1.1, "undecided"},
		{stats.Behind, stats.Leads, 0.9, "loses"},
	} {
		board := ranking.Board{MetricSet: schema.MetricSet{RankedBy: schema.Time}, Rows: []ranking.Row{
			{PoolInfo: schema.PoolInfo{Name: report.ProjectPool}, Standing: test.project}, {PoolInfo: schema.PoolInfo{Name: "other"}, Standing: test.other},
		}}
		if actual := formatVerdict(board, board.Rows[0], competitor{"loop", stats.Interval{High: test.baselineHigh}}); actual != test.expected {
			t.Errorf("%+v: verdict = %q, expected %q", test, actual, test.expected)
		}
	}
}
