package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/job/sizing"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

// An adviseOutput is the output of advise, as text or JSON. Its Pool is empty if nothing meets the goal.
type adviseOutput struct {
	sizing.Choice
	sizing.Advice
	Hazards []schema.Finding `json:"hazards"`
	Code    string           `json:"code"`
	Results string           `json:"results"` // the output directory

	goal     sizing.Goal
	isProbed bool // the probes that fill Hazards have run
}

// formatSetup returns the pool's name, worker count and queue size.
func (o adviseOutput) formatSetup() string {
	if o.Unlimited {
		return o.Pool + ", which has no worker limit"
	}
	text := o.Pool + " with " + units.Pluralize(o.Workers, "worker")
	switch {
	case !o.goal.IsPaced() && o.goal.Queue == 0:
		return text
	case o.Queue == impls.Unbuffered:
		return text + " and no queue"
	case o.Queue == 0:
		return text + " and its unbounded queue"
	}
	if o.MaxWait > 0 {
		return fmt.Sprintf("%s, a queue of %s and a MaxWait of %s", text, units.FormatCount(o.Queue), units.FormatDuration(o.MaxWait))
	}
	return text + " and a queue of " + units.FormatCount(o.Queue)
}

func (o adviseOutput) formatHeadline() string {
	policy := map[schema.OverflowPolicy]string{schema.Reject: ", and reject tasks when it is full", schema.Block: ", and let tasks wait when it is full"}
	text := "Use " + o.formatSetup()
	if !o.Unlimited {
		text += policy[o.OnFull]
	}
	if o.Evaluation != nil {
		verdicts := map[sizing.Status]string{sizing.Confirmed: "meets", sizing.Missed: "misses"}
		text = fmt.Sprintf("%s %s the goal", o.formatSetup(), cmp.Or(verdicts[o.Status], "may meet"))
	}
	switch {
	case o.Status == sizing.Missed:
		return text + "."
	case o.Status != sizing.Unconfirmed || o.Samples > 0:
		return fmt.Sprintf("%s (%s).", text, o.Status)
	case o.goal.IsPaced():
		return text + " (simulated, unconfirmed)."
	}
	return text + " (unconfirmed)."
}

// formatSummary returns the headline and the table of metrics by load.
func (o adviseOutput) formatSummary() string {
	text := report.FormatParagraph(o.formatHeadline())
	if o.Loads == nil {
		return text + "\n"
	}
	capacityText := fmt.Sprintf("Headroom is %s: that much more load still meets the goal.", units.FormatPercent(o.Headroom))
	if !o.Unlimited {
		capacityText = fmt.Sprintf("Utilisation is %.0f%% on the busiest stretch. %s", 100*o.Utilisation, capacityText)
	}
	if o.Evaluation != nil {
		capacityText = fmt.Sprintf("Utilisation is %.0f%% on the busiest stretch.", 100*o.Utilisation)
	}
	text += report.FormatParagraph(capacityText) + "\n" + report.NewLoadTable(slices.Concat(o.Loads, o.Slowdowns)).FormatText()
	if slices.ContainsFunc(o.Loads, func(p ranking.LoadPoint) bool { return p.IsBeyondLog }) {
		text += "* More than the log shows. It holds only if the backend has no limit; give --backend-capacity.\n"
	}
	if o.goal.FanOut.Max > 0 {
		text += "The figures are for whole requests, and the queue is in tasks.\n"
	}
	return text + "\n"
}

func (o adviseOutput) formatText() string {
	var b strings.Builder
	choices := o.RunnersUp
	if o.Pool == "" {
		b.WriteString("Nothing meets the goal.\n\n")
	} else {
		b.WriteString(o.formatSummary())
	}
	if o.Samples > 0 {
		choices = append([]sizing.Choice{*cmp.Or(o.Compared, &o.Choice)}, choices...)
	}
	if o.Compared != nil && o.goal.IsPaced() {
		b.WriteString("The pools were compared on one shorter stretch of the traffic:\n")
	}
	if len(choices) > 0 {
		b.WriteString(newChoiceTable(choices, o.goal.IsPaced()).FormatText() + "\n")
	}
	for _, note := range o.Notes {
		b.WriteString(report.FormatParagraph(note))
	}
	if o.Pool == report.ProjectPool {
		b.WriteString(report.ProjectPool + " is this project's own entry.\n")
	}
	locationText := "The samples are in " + o.Results
	if o.Loads != nil {
		locationText += ", and the chart is " + filepath.Join(o.Results, store.LoadChart.Name)
	}
	b.WriteString(report.FormatParagraph(locationText))
	if o.isProbed {
		fmt.Fprintf(&b, "\ncheck finds %s in it:\n", units.Pluralize(len(o.Hazards), "hazard"))
		for _, line := range report.DescribeHazards(o.Hazards) {
			b.WriteString(report.FormatParagraph("- " + line))
		}
		if len(o.Hazards) > 0 && o.Evaluation == nil && strings.Contains(o.Code, "recover()") {
			b.WriteString("These are of the pool alone. The code below turns a task's panic into an error.\n")
		}
	}
	return b.String() + o.formatUsage()
}

// formatUsage returns an example program, or instructions if the pool has no example.
func (o adviseOutput) formatUsage() string {
	if o.Pool == "" || o.Evaluation != nil {
		return ""
	}
	if o.Code != "" {
		return "\n" + o.Code
	}
	call := "Submit"
	if o.OnFull == schema.Reject {
		call = "TrySubmit"
	}
	return fmt.Sprintf("\nBuild it with its New function and impls.Config{Workers: %d, Queue: %d}, and call %s.\n", o.Workers, o.Queue, call)
}

func newChoiceTable(choices []sizing.Choice, paced bool) report.Table {
	metricTitle := "tasks/s"
	if paced {
		metricTitle = "p99 wait"
	}
	t := report.Table{Columns: []report.Column{{Title: "pool", WrapWidth: 20}}}
	for _, title := range []string{"workers", metricTitle, "CPU/task", "memory"} {
		t.Columns = append(t.Columns, report.Column{Title: title, Numeric: true})
	}
	t.Columns = append(t.Columns, report.Column{WrapWidth: 34})
	for _, c := range choices {
		row := []string{c.Pool, units.FormatCount(c.Workers), units.FormatNumber(c.Throughput), units.FormatDuration(c.CPU), units.FormatBytes(float64(c.Memory)), c.MissReason}
		if c.Unlimited {
			row[1] = "no limit"
		}
		if paced {
			row[2] = units.FormatDuration(c.P99)
		}
		if c.RSS == 0 { // no sample finished
			copy(row[2:], []string{"-", "-", "-"})
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}
