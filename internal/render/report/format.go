package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// FormatRatio formats a ratio, such as "1.25x".
func FormatRatio(ratio float64) string { return formatRatioDigits(ratio) + "x" }

// formatRatioDigits rounds a ratio by at most 1%.
func formatRatioDigits(ratio float64) string {
	switch {
	case ratio >= 100:
		return FormatWholeNumber(ratio)
	case ratio >= 10:
		return strconv.FormatFloat(ratio, 'f', 1, 64)
	case ratio > 0 && ratio < 0.5:
		return strconv.FormatFloat(ratio, 'f', 2-int(math.Floor(math.Log10(ratio))), 64)
	}
	return strconv.FormatFloat(ratio, 'f', 2, 64)
}

// formatInterval formats the confidence interval of a ratio, or returns "?" if it is too wide to be informative.
func formatInterval(ratio stats.Interval) string {
	const maxSpread = 1e4 // the upper bound over the lower bound
	if !ratio.IsBounded() || !ratio.IsAtMost(maxSpread*ratio.Low) {
		return "?"
	}
	return formatRatioDigits(ratio.Low) + "–" + formatRatioDigits(ratio.High)
}

// FormatRatioWithInterval formats a ratio and its confidence interval, such as "1.25x (1.20–1.31)".
func FormatRatioWithInterval(ratio stats.Interval) string {
	return FormatRatio(ratio.Center) + " (" + formatInterval(ratio) + ")"
}

// FormatWholeNumber formats a value with all of its digits, such as "3,870".
func FormatWholeNumber(value float64) string { return units.FormatCount(int64(math.Round(value))) }

// FormatScore formats the metric that row is ranked by, such as "30 ns a task".
func FormatScore(board ranking.Board, row ranking.Row) string {
	return units.FormatMetric(board.RankedBy, row.Score) + " " + board.RankedBy.Suffix
}

// formatResult is FormatScore, with the share of the tasks that were rejected if the scenario allows that.
func formatResult(board ranking.Board, row ranking.Row) string {
	if !board.MayReject() {
		return FormatScore(board, row)
	}
	return FormatScore(board, row) + ", " + units.FormatMetric(schema.Rejected, row.GetMedian(schema.Rejected)) + " rejected"
}

func formatTotalTime(total time.Duration) string {
	if seconds := total.Round(time.Second) / time.Second; seconds >= 60 {
		return fmt.Sprintf("%d min %d s", seconds/60, seconds%60)
	}
	return units.FormatDuration(total)
}

// formatRange formats the lowest and the highest of values, such as "2 MiB to 5 MiB".
func formatRange(metric schema.Metric, values []float64) string {
	if len(values) == 0 {
		return "unknown"
	}
	ends := []string{units.FormatMetric(metric, slices.Min(values)), units.FormatMetric(metric, slices.Max(values))}
	return strings.Join(slices.Compact(ends), " to ")
}

// joinWithAnd joins items as "a, b and c".
func joinWithAnd(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

// joinNotes joins the notes that are not empty.
func joinNotes(notes ...string) string { return strings.Join(removeEmpty(notes...), "; ") }

func removeEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// listDistinct returns the distinct keys of items, in order of first appearance.
func listDistinct[T any](items []T, getKey func(T) string) (keys []string) {
	for _, group := range schema.GroupBy(items, getKey) {
		keys = append(keys, getKey(group[0]))
	}
	return keys
}

// groupByFrequency groups items by key, with the largest group first.
func groupByFrequency[T any](items []T, getKey func(T) string) [][]T {
	groups := schema.GroupBy(items, getKey)
	slices.SortStableFunc(groups, func(a, b []T) int { return len(b) - len(a) })
	return groups
}
