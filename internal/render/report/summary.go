package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// A cellFact is something that the summary counts for each pool.
type cellFact struct {
	label   string
	matches func(overviewCell) bool
}

func newMarkFact(label, mark string) cellFact {
	return cellFact{label + " (" + mark + ")", func(cell overviewCell) bool { return strings.Contains(cell.Text, mark) }}
}

var cellFacts = []cellFact{
	newMarkFact("Ahead of every other ranked pool", markLeader),
	newMarkFact("Ahead of every other library", markLibrary),
	{"Faster than every pool, with no pool", func(cell overviewCell) bool {
		return cell.row.Baseline && strings.HasPrefix(cell.Text, "(") && cell.row.HasRatio() && cell.row.LogRatio.IsBelow(0)
	}},
	{"Shortest total time, in one sample", func(cell overviewCell) bool { return cell.isShortest }},
	newMarkFact("Did not finish", markFailed),
	newMarkFact("Finished no task on time", markNoGoodput),
	newMarkFact("Could not hold the arrival rate", markFellBehind),
	{"Not run", func(cell overviewCell) bool { return cell.isOmitted }},
}

// summarize returns the summary of a report. It reads nothing but the overview's rows, and every
// sentence covers all of them, so that a reader can check it against the table.
func (o overview) summarize() []string {
	sentences := []string{o.describeLeads()}
	for _, fact := range cellFacts {
		var pools []string
		for _, row := range o.Rows {
			for i, cell := range row.Cells {
				if fact.matches(cell) {
					pools = append(pools, o.Pools[i])
				}
			}
		}
		var clauses []string
		for _, groups := range schema.GroupBy(groupByFrequency(pools, strings.Clone), func(group []string) int { return len(group) }) {
			clauses = append(clauses, fmt.Sprint(joinWithAnd(slices.Compact(slices.Concat(groups...))), " in ", len(groups[0])))
		}
		if clauses != nil {
			sentences = append(sentences, fact.label+": "+strings.Join(clauses, "; ")+".")
		}
	}
	return append(sentences, o.describeLargestLead())
}

// getLead describes the first place of row.
func (row overviewRow) getLead() string {
	leader, found := row.board.FindLeader()
	switch {
	case !found || !row.board.HasRival(leader):
		return "no two pools can be ranked"
	case showsTotalTime(row.board):
		return "one sample cannot decide the lead"
	case row.board.GetOutcome(leader) == stats.Leads:
		return "one pool leads"
	}
	return "the lead is " + string(row.board.GetOutcome(leader))
}

func (o overview) describeLeads() string {
	var leads []string
	for _, rows := range schema.GroupBy(o.Rows, overviewRow.getLead) {
		leads = append(leads, fmt.Sprint(rows[0].getLead(), " in ", len(rows)))
	}
	return fmt.Sprintf("The table has %s: %s.", units.Pluralize(len(o.Rows), "scenario"), joinWithAnd(leads))
}

// describeLargestLead finds the row in which the closest pool is furthest behind the leader.
func (o overview) describeLargestLead() (sentence string) {
	largest := 1.0
	for _, row := range o.Rows {
		i := slices.IndexFunc(row.Cells, func(cell overviewCell) bool { return strings.Contains(cell.Text, markLeader) })
		if i < 0 {
			continue
		}
		closest, _ := row.board.FindRowFunc(func(r ranking.Row) bool { return r.Standing == stats.Behind })
		if ratio := closest.GetRatio().Center; ratio > largest {
			largest, sentence = ratio, fmt.Sprintf("The largest lead is %s, of %s over %s, in “%s”.", FormatRatio(ratio), o.Pools[i], closest.Name, row.Title)
		}
	}
	return sentence
}
