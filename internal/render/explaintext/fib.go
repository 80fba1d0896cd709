// Package explaintext draws the runs that explain shows, as text and as SVG.
package explaintext

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/explanation"
)

var ruleDescriptions = []string{
	"1   A fork goes on the tail of the worker's own deque.",
	"2   An idle worker, with nothing on its call stack, steals from the head of another's deque.",
	"3   At an unfinished join, a worker takes from the tail of its own deque.",
	"4   If that is empty, it does one of two things:",
	"4a  It waits at the join.",
	"4b  It steals. Unlike in rule 2, the task that is joining is still on its call stack.",
}

// A FibTrace renders the record of a run of fib.
type FibTrace struct{ explanation.FibTrace }

func formatTitle(s explanation.Step, index int) string {
	title := fmt.Sprintf("%d. worker %d %s", index+1, s.Worker, s.Description)
	if s.Rule != explanation.NoRule {
		title += " (rule " + s.Rule + ")"
	}
	return title
}

func (t FibTrace) formatResult() string { return fmt.Sprintf("Result: %s = %d", t.Root.Name, t.Result) }

// RenderText returns the task tree, the rules and the steps as plain text.
func (t FibTrace) RenderText() string {
	var text strings.Builder
	fmt.Fprintf(&text, "The task tree\n\n%s\n", formatTree(t.Root, "", ""))
	fmt.Fprintf(&text, "The rules\n\n%s\n\n", strings.Join(ruleDescriptions, "\n"))
	text.WriteString("One real run. A call stack reads from the outermost task, and a deque from head to tail.\n\n")
	for index, s := range t.Steps {
		fmt.Fprintln(&text, formatTitle(s, index))
		stackWidth := len("(idle)")
		for _, state := range s.States {
			stackWidth = max(stackWidth, len(strings.Join(state.Stack, " > ")))
		}
		for i := range t.WorkerLimit {
			state := s.GetState(i)
			stack := cmp.Or(strings.Join(state.Stack, " > "), "(idle)")
			fmt.Fprintf(&text, "     worker %d  stack: %-*s  deque: [%s]\n", i+1, stackWidth, stack, strings.Join(state.Deque, ", "))
		}
	}
	fmt.Fprintf(&text, "\n%s\n", t.formatResult())
	return text.String()
}

// formatTree returns one line for t, after prefix, and one for each descendant, after indent.
func formatTree(t *explanation.FibTask, prefix, indent string) string {
	text := prefix + t.Name + "\n"
	if t.Children != nil {
		text += formatTree(t.Children[0], indent+"├─ ", indent+"│  ")
		text += formatTree(t.Children[1], indent+"└─ ", indent+"   ")
	}
	return text
}

// RenderSVG returns an image of the rules and the steps, with a column for each worker.
func (t FibTrace) RenderSVG() string {
	const taskWidth, labelWidth = 78, 48
	maxTaskCount := 2
	for _, s := range t.Steps {
		for _, state := range s.States {
			maxTaskCount = max(maxTaskCount, len(state.Stack), len(state.Deque))
		}
	}
	columnWidth := labelWidth + maxTaskCount*taskWidth + margin
	svg := svgWriter{y: margin}
	drawTaskRow := func(label, color string, getNames func(workerIndex int) []string) {
		for i := range t.WorkerLimit {
			left := float64(margin + i*columnWidth)
			svg.drawText(left, `fill="#555"`, fmt.Sprintf("%s %d", label, i+1))
			for j, name := range getNames(i) {
				x := left + labelWidth + 8 + float64(j*taskWidth)
				svg.drawRect(x, taskWidth-4, 1, `rx="3" fill="`+color+`"`)
				svg.drawText(x+taskWidth/2-2, `text-anchor="middle"`, name)
			}
		}
		svg.y += rowHeight
	}
	titleColors := map[string]string{explanation.RuleStealIdle: "#005a9c", explanation.RuleStealAtJoin: "#b34700"}
	svg.drawLines(ruleDescriptions)
	for index, s := range t.Steps {
		svg.y += rowHeight / 2
		svg.drawText(margin, `font-weight="bold" fill="`+cmp.Or(titleColors[s.Rule], "#222")+`"`, formatTitle(s, index))
		svg.y += rowHeight
		drawTaskRow("stack", "#cfe5f7", func(i int) []string { return s.GetState(i).Stack })
		drawTaskRow("deque", "#fbe3b5", func(i int) []string { return s.GetState(i).Deque })
	}
	svg.y += rowHeight / 2
	svg.drawLines([]string{t.formatResult()})
	return svg.formatDocument(max(720, 2*margin+t.WorkerLimit*columnWidth))
}
