package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
)

// splitScenarioNames splits the scenario names into the phrases that all share, and the rest of each name.
func splitScenarioNames(boards []ranking.Board) (common string, distinct []string) {
	const separator = ", "
	var names [][]string
	counts := map[string]int{}
	for _, board := range boards {
		phrases := strings.Split(FormatShortName(board, boards), separator)
		names = append(names, phrases)
		for _, phrase := range phrases {
			counts[phrase]++
		}
	}
	isCommon := func(phrase string) bool { return counts[phrase] == len(boards) }
	if len(boards) == 1 {
		return "", []string{FormatShortName(boards[0], boards)}
	}
	common = strings.Join(slices.DeleteFunc(slices.Clone(names[0]), func(phrase string) bool { return !isCommon(phrase) }), separator)
	for _, phrases := range names {
		distinct = append(distinct, cmp.Or(strings.Join(slices.DeleteFunc(phrases, isCommon), separator), common))
	}
	return common, distinct
}

// FormatShortName describes the scenario of board, without the values that are defaults or are not
// needed to distinguish it from the other boards.
func FormatShortName(board ranking.Board, boards []ranking.Board) string {
	scenario := board.Scenario
	if scenario.Submitters == 1 {
		scenario.Submitters = 0
	}
	if !slices.ContainsFunc(boards, func(other ranking.Board) bool { return other.Procs != board.Procs }) {
		scenario.Procs = 0
	}
	if len(boards) > 1 && !differOnlyInTasks(boards) {
		scenario.Tasks = 0
	}
	if !slices.ContainsFunc(boards, func(other ranking.Board) bool { return other.Duration > 0 && other.Duration != board.Duration }) {
		scenario.Duration = 0
	}
	if scenario.Start == schema.Warm {
		scenario.Warmup = 0
	}
	return option.DescribeScenario(scenario)
}

func differOnlyInTasks(boards []ranking.Board) bool {
	tasks := map[schema.Scenario]int64{}
	for _, board := range boards {
		key := board.Scenario
		key.Tasks = 0
		if other, seen := tasks[key]; seen && other != board.Tasks {
			return true
		}
		tasks[key] = board.Tasks
	}
	return false
}
