package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/perf/benchunit"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// FormatChanges formats a whole comparison for a terminal, grouped by verdict and then by case.
func FormatChanges(result compare.Result) string {
	out := ""
	for _, verdict := range compare.Verdicts {
		if cases := groupCases(selectChanges(result, verdict)); cases != nil {
			out += strings.ToUpper(string(verdict)) + "\n" + formatCases(cases, math.MaxInt) + "\n"
		}
	}
	return out + formatFooter(result, listChangeNotes(result), math.MaxInt)
}

// FormatImportantChanges is FormatChanges for one screen. It has what changed or keeps the gate
// from passing, and also what is unchanged if showsUnchanged is set.
func FormatImportantChanges(result compare.Result, showsUnchanged bool) string {
	const maxCauses, maxFunctions = 2, 5
	out, lineBudget := "", 14 // for the first verdict; each later one gets half as much
	for _, verdict := range compare.Verdicts {
		changes := slices.DeleteFunc(selectChanges(result, verdict), func(c *compare.Change) bool {
			switch verdict {
			case compare.Undecided:
				return c.IsDerived || !c.MayBeLarge && !showsUnchanged
			case compare.Unchanged:
				return c.IsDerived || !showsUnchanged
			}
			return c.IsDerived || slices.Contains([]compare.Verdict{compare.Skipped, compare.Removed, compare.Added, compare.Unaffected}, verdict)
		})
		for i, c := range changes {
			changes[i] = new(*c)
			changes[i].Causes, changes[i].Reaches = c.Causes[:min(len(c.Causes), maxCauses)], c.Reaches[:min(len(c.Reaches), maxCauses)]
			if i > 0 {
				changes[i].HeadProfile = ""
			}
		}
		if len(changes) > 0 {
			out += strings.ToUpper(string(verdict)) + "\n" + formatCases(groupCases(changes), lineBudget) + "\n"
			lineBudget /= 2
		}
	}
	return out + formatFooter(result, slices.Concat(result.Notes, listUnitHints(result)), maxFunctions)
}

func groupCases(changes []*compare.Change) [][]*compare.Change {
	return schema.GroupBy(changes, func(c *compare.Change) string { return c.Name })
}

// formatCases starts no further case after maxLines, and counts those that it leaves out.
func formatCases(cases [][]*compare.Change, maxLines int) string {
	var lines []string
	for i, changes := range cases {
		if len(lines) > maxLines {
			lines = append(lines, fmt.Sprintf("and %d more, which --verbose lists", len(cases)-i))
			break
		}
		lines = append(lines, changes[0].Name)
		for j, change := range changes {
			if cells := formatChangeCells(*change); change.Unit != "" {
				lines = append(lines, fmt.Sprintf("  %-17s %8s → %-8s %8s  %-19s n=%-3s %s", change.Unit, cells[0], cells[1], cells[2], cells[3], cells[4], cells[5]))
			} else if change.Note != "" {
				lines = append(lines, strings.Split(strings.TrimSuffix("  "+FormatParagraph(change.Note), "\n"), "\n")...)
			}
			for _, line := range listExplanation(change.Explanation) {
				lines = append(lines, "    "+line)
			}
			if isLast := j+1 == len(changes) || changes[j+1].HeadProfile != change.HeadProfile; change.HeadProfile != "" && isLast {
				lines = append(lines, "    "+units.QuoteCommand([]string{"go", "tool", "pprof", "-diff_base", change.BaseProfile, change.HeadProfile}))
			}
		}
	}
	var out strings.Builder
	for _, line := range lines {
		out.WriteString(strings.TrimRight(units.ReplaceControls(line), " ") + "\n")
	}
	return out.String()
}

// formatFooter ends in the summary, on one line for scripts.
func formatFooter(result compare.Result, notes []string, maxFunctions int) (out string) {
	if lines := listUncovered(result, maxFunctions); lines != nil {
		out = uncoveredTitle + "\n  " + strings.Join(lines, "\n  ") + "\n\n"
	}
	for _, note := range notes {
		out += FormatParagraph(note)
	}
	return out + SummarizeChanges(result) + "\n"
}

const uncoveredTitle = "Changed, and not measured, since no benchmark ran them:"

func listUncovered(result compare.Result, maxCount int) (lines []string) {
	for i, function := range result.Uncovered {
		if i == maxCount {
			return append(lines, fmt.Sprintf("and %d more", len(result.Uncovered)-i))
		}
		lines = append(lines, units.ReplaceControls(formatFunction(function)))
	}
	return lines
}

func formatFunction(f compare.Function) string {
	return fmt.Sprintf("%s, %s:%d", f.Function, f.File, f.Line)
}

// listExplanation returns a line for each cause, and for the commit.
func listExplanation(e compare.Explanation) (lines []string) {
	for _, cause := range e.Causes {
		line := fmt.Sprintf("%.0f%% in %s, %s:%d", 100*cause.Share, cause.Function, cause.File, cause.Line)
		if !cause.IsChanged {
			line += ", whose own code is unchanged"
		}
		lines = append(lines, line)
	}
	if e.Causes != nil && len(e.Causes) == 0 {
		lines = append(lines, "the profiles name no function")
	}
	for _, function := range e.Reaches {
		if len(e.Causes) == 0 {
			lines = append(lines, "it runs the changed "+formatFunction(function))
		}
	}
	switch {
	case e.Commit != "":
		lines = append(lines, fmt.Sprintf("since %s: %s", e.Commit, e.CommitNote))
	case e.CommitRange != "":
		lines = append(lines, fmt.Sprintf("within %s: %s", e.CommitRange, e.CommitNote))
	case e.CommitNote != "":
		lines = append(lines, "not bisected: "+e.CommitNote)
	}
	return lines
}

func selectChanges(result compare.Result, verdict compare.Verdict) []*compare.Change {
	return slices.DeleteFunc(result.ListWorstFirst(), func(c *compare.Change) bool { return c.Verdict != verdict })
}

// FormatChangesMarkdown formats a comparison as a pull request comment.
func FormatChangesMarkdown(result compare.Result) string {
	const maxRows = 100 // of each verdict, since a comment's size is limited
	var out strings.Builder
	out.WriteString("## poolbench\n\n**" + escapeMarkdown(SummarizeChanges(result)) + "**\n\n")
	for _, verdict := range compare.Verdicts {
		changes := selectChanges(result, verdict)
		table := Table{Columns: []Column{{Title: "case"}, {Title: "figure"}}}
		table.AddNumericColumns("base", "new", "change", "interval", "samples")
		table.Columns = append(table.Columns, Column{Title: "note"})
		for _, change := range changes[:min(len(changes), maxRows)] {
			table.Rows = append(table.Rows, append([]string{change.Name, change.Unit}, formatChangeCells(*change)...))
		}
		if len(changes) > 0 {
			open := ""
			if verdict == compare.Regression || verdict == compare.Failing || verdict == compare.Undecided || verdict == compare.Accepted {
				open = " open"
			}
			fmt.Fprintf(&out, "<details%s><summary>%s: %d</summary>\n\n%s\n", open, verdict, len(changes), table.FormatMarkdown())
			for _, change := range changes[:min(len(changes), maxRows)] {
				if lines := listExplanation(change.Explanation); lines != nil {
					out.WriteString(escapeMarkdown(strings.TrimSpace(change.Name+" "+change.Unit)) + ":\n\n")
					for _, line := range lines {
						out.WriteString("- " + escapeMarkdown(line) + "\n")
					}
					out.WriteString("\n")
				}
			}
			if len(changes) > maxRows {
				fmt.Fprintf(&out, "The first %d are shown.\n\n", maxRows)
			}
			out.WriteString("</details>\n\n")
		}
	}
	if lines := listUncovered(result, maxRows); lines != nil {
		out.WriteString(uncoveredTitle + "\n\n")
		for _, line := range lines {
			out.WriteString("- " + escapeMarkdown(line) + "\n")
		}
		out.WriteString("\n")
	}
	for _, note := range listChangeNotes(result) {
		out.WriteString(escapeMarkdown(note) + "\n\n")
	}
	return out.String()
}

// listChangeNotes returns the comparison's notes, and says how to read it.
func listChangeNotes(result compare.Result) []string {
	notes := slices.Clone(result.Notes)
	if slices.ContainsFunc(result.Changes, func(c compare.Change) bool { return c.Unit != "" }) {
		notes = append(notes, explainVerdicts(result.Thresholds.Default))
	}
	return append(notes, listUnitHints(result)...)
}

// listUnitHints returns a hint for each changed unit whose direction is unknown.
func listUnitHints(result compare.Result) (notes []string) {
	unknownUnits := listDistinct(selectChanges(result, compare.Changed), func(c *compare.Change) string { return c.Unit })
	for _, unit := range slices.Sorted(slices.Values(unknownUnits)) {
		notes = append(notes, fmt.Sprintf(`Nothing says whether more %s is better, so it is not gated. To gate it, have the benchmarks print the line "Unit %[1]s better=higher", or better=lower.`, unit))
	}
	return notes
}

// SummarizeChanges counts the verdicts. It starts with "No regression" only if nothing regressed, is undecided or may have been missed.
func SummarizeChanges(result compare.Result) string {
	if result.Identical {
		return "No regression: both sides are the same program with the same files, so there is nothing to compare."
	}
	var counts []string
	for _, verdict := range compare.Verdicts {
		switch count := result.CountVerdict(verdict); {
		case count == 0:
		case verdict == compare.Regression || verdict == compare.Improvement:
			counts = append(counts, units.Pluralize(count, string(verdict)))
		default:
			counts = append(counts, fmt.Sprint(count, " ", verdict))
		}
	}
	text := fmt.Sprintf("%s, at a threshold of %v.", strings.Join(counts, ", "), result.Thresholds)
	text += listNames("Regressed", selectChanges(result, compare.Regression)) + listNames("Removed", selectChanges(result, compare.Removed))
	text += listNames("Newly skipped", slices.DeleteFunc(selectChanges(result, compare.Skipped), func(c *compare.Change) bool { return !c.IsNewlySkipped() }))
	text += listNames("Too slow for the budget", slices.DeleteFunc(selectChanges(result, compare.Undecided), func(c *compare.Change) bool { return !c.IsTooSlow }))
	if count := len(result.Uncovered); count > 0 {
		text += fmt.Sprintf(" No benchmark ran %s.", units.Pluralize(count, "changed function"))
	}
	return [...]string{
		compare.MayBeLarge:   fmt.Sprintf("Undecided, and %d may be %.4g%% worse: ", result.CountMayBeLarge(), 100*max(stats.LargeChange, result.Thresholds.Default)),
		compare.NoneCompared: "Nothing was compared: ", compare.NotAllCompared: "Not all compared: ", compare.NotAllDecided: "Not all decided: ",
		compare.NotAllMeasured: "Not all measured: ", compare.NoRegression: "No regression: ",
	}[result.GetOutcome()] + text
}

// listNames returns a sentence with the first few names of changes, or "" if there are none.
func listNames(label string, changes []*compare.Change) string {
	const maxNames = 3
	names := listDistinct(changes, func(c *compare.Change) string { return units.ReplaceControls(c.Name) })
	if len(names) > maxNames {
		return fmt.Sprintf(" %s: %s and %d more.", label, strings.Join(names[:maxNames], ", "), len(names)-maxNames)
	} else if len(names) > 0 {
		return fmt.Sprintf(" %s: %s.", label, strings.Join(names, ", "))
	}
	return ""
}

// formatChangeCells returns the old and new medians, the change, its interval, the sample count and a note.
func formatChangeCells(change compare.Change) []string {
	if change.Unit == "" {
		return []string{"", "", "", "", "", change.Note}
	}
	class := benchunit.ClassOf(change.Unit)
	delta, interval := formatSignedPercent(change.Change.Center), formatSignedPercent(change.Change.Low)+" to "+formatSignedPercent(change.Change.High)
	if change.Old == 0 { // the change is a difference, not a fraction
		interval = fmt.Sprintf("%+.3g to %+.3g", change.Change.Low, change.Change.High)
		if change.Change.Center != 0 {
			delta = "from 0"
		}
	}
	switch {
	case !change.Change.IsBounded():
		interval = "too few samples"
	case change.Change.Low == change.Change.High:
		interval = ""
	}
	note := change.Note
	if change.Unit == "sec/op" {
		note = strings.Trim(note+"; "+change.Method, "; ")
	}
	if change.MayBeLarge {
		note = strings.TrimSuffix("may be large; "+note, "; ")
	}
	return []string{benchunit.Scale(change.Old, class), benchunit.Scale(change.New, class), delta, interval, fmt.Sprint(change.SampleCount), note}
}

// explainVerdicts says how the verdicts and the exit status follow from the printed intervals.
func explainVerdicts(threshold float64) string {
	large := max(stats.LargeChange, threshold)
	return fmt.Sprintf("Each interval is the one that decided, and has at least 95%% confidence. A regression or improvement is a change "+
		"beyond %s or %s whose interval excludes 0. Unchanged means that the interval's worse end is within those limits. "+
		`An undecided interval that reaches %s, or %s for a rate, "may be large".`,
		formatSignedPercent(threshold), formatSignedPercent(1/(1+threshold)-1), formatSignedPercent(large), formatSignedPercent(1/(1+large)-1))
}

func formatSignedPercent(fraction float64) string {
	if math.Abs(fraction) >= 10 {
		return fmt.Sprintf("%+.0f%%", 100*fraction)
	}
	return fmt.Sprintf("%+.1f%%", 100*fraction)
}
