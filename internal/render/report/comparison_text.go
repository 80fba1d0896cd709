package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

var outcomeSigns = map[ranking.Outcome]string{ranking.Better: "+ ", ranking.Worse: "- ", ranking.Tied: "= ", ranking.Undecided: "? "}

// isCompared reports whether the first of pools, and at least one other, ran on board.
func isCompared(board ranking.Board, pools []string) bool {
	hasRun := func(pool string) bool { return hasPool([]ranking.Board{board}, pool) }
	return hasRun(pools[0]) && slices.ContainsFunc(pools[1:], hasRun)
}

// FormatText compares pools with the first of them, for a terminal. The summary is last, so that it stays on the screen.
func (c Comparison) FormatText(pools []string) string {
	table, footnotes := c.newTable(pools)
	out := table.FormatText() + "\n"
	for i, note := range footnotes {
		out += FormatParagraph(fmt.Sprintf("[%d] %s", i+1, note))
	}
	selected := slices.DeleteFunc(slices.Clone(c.pools), func(pool schema.PoolInfo) bool { return !slices.Contains(pools, pool.Name) })
	out += "\n" + FormatParagraph("+ is better, - is worse, = is tied and ? is undecided. "+comparisonLegend) + FormatParagraph(c.describeMachines(selected))

	behaviour := Table{Columns: []Column{{Title: "behaviour that differs (! is a hazard)", WrapWidth: 40}}}
	for _, pool := range pools {
		behaviour.Columns = append(behaviour.Columns, Column{Title: pool, WrapWidth: 18})
	}
	for _, result := range c.listProbeResults(pools) {
		if len(slices.Compact(removeEmpty(slices.Clone(result.Outcomes)...))) > 1 {
			behaviour.Rows = append(behaviour.Rows, append([]string{result.Definition}, result.Outcomes...))
		}
	}
	if behaviour.Rows != nil {
		out += "\n" + behaviour.FormatText()
	} else if c.behaviour == nil {
		out += FormatParagraph("To compare their behaviour too, run poolbench check --out with the directory of a run.")
	}
	for _, pool := range pools[1:] {
		out += "\n" + FormatParagraph("A switch from "+pools[0]+" to "+pool+":")
		for _, sentence := range c.describeSwitch(pools[0], pool) {
			out += FormatParagraph("- " + sentence)
		}
	}
	return out
}

// newTable returns a row for each scenario. A cell refers to its pool's note by an index into footnotes, from 1.
func (c Comparison) newTable(pools []string) (table Table, footnotes []string) {
	const scenarioWidth, poolWidth = 19, 25
	table.Columns = []Column{{Title: "scenario"}}
	for _, pool := range pools {
		table.Columns = append(table.Columns, Column{Title: pool})
	}
	wrap := func(s string, width int) string {
		return strings.ReplaceAll(text.WrapSoft(units.ReplaceControls(s), width), "\n", lineSeparator)
	}
	for _, run := range c.runs {
		if slices.ContainsFunc(run.boards, func(board ranking.Board) bool { return isCompared(board, pools) }) {
			heading := lineSeparator + wrap(strings.TrimSuffix(strings.ToUpper(run.name)+": "+run.common, ": "), scenarioWidth)
			table.Rows = append(table.Rows, append([]string{heading}, make([]string, len(pools))...))
		}
		for i, board := range run.boards {
			if !isCompared(board, pools) {
				continue
			}
			cells := []string{wrap(run.titles[i], scenarioWidth)}
			for j, pool := range pools {
				own, pair := cmp.Or(newPoolResult(board, pool), &poolResult{Result: string(ranking.NotRun)}), board.ComparePools(pool, pools[0])
				if j > 0 {
					own.Result = outcomeSigns[pair.Outcome] + cmp.Or(formatPairRatio(pair), own.Result)
				}
				if note := pool + ": " + own.Note; own.Note != "" {
					if !slices.Contains(footnotes, note) {
						footnotes = append(footnotes, note)
					}
					own.Usage += fmt.Sprintf("[%d]", slices.Index(footnotes, note)+1)
				}
				cells = append(cells, wrap(own.Result, poolWidth)+lineSeparator+own.Usage)
			}
			table.Rows = append(table.Rows, cells)
		}
	}
	return table, footnotes
}
