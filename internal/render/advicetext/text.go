// Package advicetext puts the result of advise into words.
package advicetext

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

// An Answer is the output of advise, as text or JSON. Its Pool is empty if nothing meets the goal.
type Answer struct {
	advice.Choice
	advice.Advice
	Classes     []schema.Class   `json:"classes,omitempty"`
	Assumptions string           `json:"assumptions,omitempty"`
	Notes       []string         `json:"notes"`
	Hazards     []schema.Finding `json:"hazards"`
	Code        string           `json:"code"`
	Results     string           `json:"results"` // the output directory

	goal       advice.Goal
	shownNotes []string // the part of Notes that fits the screen
}

// NewAnswer describes result. The first of traceNotes, and traceWarnings, are in its text, and the rest only in its JSON.
func NewAnswer(result advice.Advice, traceNotes, traceWarnings []string) Answer {
	o := Answer{Advice: result, Classes: result.Evidence.Goal.Classes, Hazards: []schema.Finding{}, goal: result.Evidence.Goal}
	if o.RunnersUp = append([]advice.Choice{}, o.RunnersUp...); result.Recommended != nil { // [] in JSON, not null
		o.Choice = *result.Recommended
	}
	findings := o.listFindings()
	o.Assumptions, o.Notes = o.describeAssumptions(), append([]string{}, slices.Concat(findings, o.listDetails(), traceNotes)...)
	o.shownNotes = slices.Concat(traceWarnings, findings, traceNotes[:min(len(traceNotes), 1)])
	return o
}

// FormatSetup returns the pool's name, worker count and queue size.
func (o Answer) FormatSetup() string {
	if o.Unlimited {
		return o.Pool + ", which has no worker limit"
	}
	text := o.Pool + " with " + units.Pluralize(o.Workers, "worker")
	switch {
	case !o.goal.IsPaced() && o.goal.Queue == 0:
		return text
	case o.Queue < 0:
		return text + " and no queue"
	case o.Queue == 0:
		return text + " and its unbounded queue"
	}
	if o.MaxWait > 0 {
		return fmt.Sprintf("%s, a queue of %s and a MaxWait of %s", text, units.FormatCount(o.Queue), units.FormatDuration(o.MaxWait))
	}
	return text + " and a queue of " + units.FormatCount(o.Queue)
}

// FormatHeadline returns the recommendation and its status.
func (o Answer) FormatHeadline() string {
	policy := map[schema.OverflowPolicy]string{schema.Reject: ", and reject tasks when it is full", schema.Block: ", and let tasks wait when it is full"}
	text := "Use " + o.FormatSetup()
	if !o.Unlimited {
		text += policy[o.OnFull]
	}
	if limit := o.ClassLimit; limit.Running > 0 {
		text += fmt.Sprintf(". Limit %s to %s at once and %s waiting", o.Classes[limit.Class].Name, units.Pluralize(limit.Running, "request"), units.FormatCount(limit.Waiting))
	}
	if o.Evaluation != nil {
		verdicts := map[advice.Status]string{advice.Confirmed: "meets", advice.Missed: "misses"}
		text = fmt.Sprintf("%s %s the goal", o.FormatSetup(), cmp.Or(verdicts[o.Status], "may meet"))
	}
	switch {
	case o.Status == advice.Missed:
		return text + "."
	case o.Status != advice.Unconfirmed || o.Samples > 0:
		return fmt.Sprintf("%s (%s).", text, o.Status)
	case o.goal.IsPaced():
		return text + " (simulated, unconfirmed)."
	}
	return text + " (unconfirmed)."
}

// FormatSummary returns the verdict, what it rests on, and the tables.
func (o Answer) FormatSummary() string {
	text := "Nothing meets the goal.\n"
	switch {
	case o.Pool != "":
		text = report.FormatParagraph(o.FormatHeadline())
	case o.Contradiction != nil:
		text = "There is no advice, since the options contradict the log.\n"
	}
	for _, line := range []string{o.describeContradiction(), o.Assumptions} {
		if line != "" {
			text += report.FormatParagraph(line)
		}
	}
	points := o.listShownPoints()
	if points == nil {
		return text + "\n"
	}
	text += "\n" + report.NewLoadTable(points).FormatText()
	if slices.ContainsFunc(points, func(p ranking.LoadPoint) bool { return p.IsBeyondLog }) {
		text += "* More than the log shows, so it rests on the assumptions.\n"
	}
	if len(o.Classes) > 1 {
		text += "\nThose rows are of the busiest few seconds. Each class, simulated over the busiest minute:\n" + o.newClassTable().FormatText()
	}
	return text + "\n"
}

// listShownPoints returns one point for each condition: the measured one, if there is one.
func (o Answer) listShownPoints() (points []ranking.LoadPoint) {
	for _, p := range slices.Concat(o.Loads, o.Slowdowns) {
		if last := len(points) - 1; last >= 0 && p.Load == points[last].Load && p.Slowdown == points[last].Slowdown {
			points = points[:last]
		}
		points = append(points, p)
	}
	return points
}

// newClassTable gives each class's goodput and p99 response time.
func (o Answer) newClassTable() report.Table {
	table := report.Table{Columns: []report.Column{{Title: "goodput, p99 total", WrapWidth: 24}}}
	table.AddNumericColumns("logged", "fan-out", "work")
	for _, class := range o.Classes {
		table.Rows = append(table.Rows, []string{class.Name, units.FormatMetric(schema.Goodput, class.Rate), units.FormatNumber(class.FanOut), fmt.Sprintf("%.0f%%", 100*class.WorkShare)})
	}
	for _, p := range o.BusiestMinute {
		table.AddNumericColumns(report.FormatCondition(p) + map[bool]string{true: " *"}[p.IsBeyondLog])
		for i, class := range p.Classes {
			cell := units.FormatMetric(schema.Goodput, class.Goodput)
			if class.Response > 0 {
				cell += ", " + units.FormatDuration(class.Response)
			}
			if class.Offered == 0 {
				cell = "no requests"
			}
			table.Rows[i] = append(table.Rows[i], cell)
		}
	}
	return table
}

// FormatText returns the whole answer.
func (o Answer) FormatText() string {
	text, choices := o.FormatSummary(), o.RunnersUp
	if o.Samples > 0 {
		choices = append([]advice.Choice{o.Choice}, choices...)
	}
	if len(choices) > 0 && !o.goal.IsPaced() {
		text += newChoiceTable(choices).FormatText() + "\n"
	}
	for _, note := range slices.Concat(o.shownNotes, o.listUnhandledHazards(), []string{o.describeFiles()}) {
		text += report.FormatParagraph(note)
	}
	return text
}

// listUnhandledHazards leaves out the hazards from which the code for a service protects its caller.
func (o Answer) listUnhandledHazards() []string {
	var names []string
	for _, hazard := range o.Hazards {
		if o.Evaluation != nil || !o.goal.IsPaced() || o.Code == "" || !slices.Contains([]string{"panic", "close"}, hazard.Probe) && (hazard.Probe != "nested" || o.OnFull != schema.Reject) {
			names = append(names, fmt.Sprintf("%s (%s)", hazard.Probe, hazard.Outcome))
		}
	}
	if names == nil {
		return nil
	}
	return []string{fmt.Sprintf("poolbench check finds hazards in %s: %s.", o.Pool, strings.Join(names, ", "))}
}

func (o Answer) describeFiles() string {
	text := "The details are in " + filepath.Join(o.Results, store.AdviceJSON.Name)
	if o.Loads != nil {
		text += ", the chart in " + store.LoadChart.Name
	}
	switch {
	case o.Pool == "" || o.Evaluation != nil:
		return text + "."
	case o.Code != "":
		return text + " and the code in " + store.PoolCode.Name + "."
	}
	call := "Submit"
	if o.OnFull == schema.Reject {
		call = "TrySubmit"
	}
	return fmt.Sprintf("%s. Build the pool with its New function and impls.Config{Workers: %d, Queue: %d}, and call %s.", text, o.Workers, o.Queue, call)
}

func newChoiceTable(choices []advice.Choice) report.Table {
	t := report.Table{Columns: []report.Column{{Title: "pool", WrapWidth: 20}}}
	for _, title := range []string{"workers", "tasks/s", "CPU/task", "memory"} {
		t.Columns = append(t.Columns, report.Column{Title: title, Numeric: true})
	}
	t.Columns = append(t.Columns, report.Column{WrapWidth: 34})
	for _, c := range choices {
		row := []string{c.Pool, units.FormatCount(c.Workers), units.FormatNumber(c.Throughput), units.FormatDuration(c.CPU), units.FormatBytes(float64(c.Memory)), c.MissReason}
		if c.Unlimited {
			row[1] = "no limit"
		}
		if c.RSS == 0 { // no sample finished
			copy(row[2:], []string{"-", "-", "-"})
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}
