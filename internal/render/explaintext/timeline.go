package explaintext

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/explanation"
	"github.com/poolbench/poolbench/internal/units"
)

// handoffTolerance is the longest delay that counts as the cost of passing a task
// to a worker, and not as queueing.
const handoffTolerance = 3 * time.Millisecond

// A Timeline renders the record of a few tasks on a pool.
type Timeline struct{ explanation.Timeline }

// DescribePool returns the pool's name and its description.
func (t Timeline) DescribePool() []string {
	return []string{strings.TrimSuffix(t.Name+": "+t.About, ": "), t.Design}
}

// SummarizeRun summarizes the goroutines, the concurrency and the queueing of the run.
func (t Timeline) SummarizeRun() string {
	usedGoroutines := map[int]bool{}
	var blockedTime time.Duration
	reorderedCount := 0
	for i, task := range t.Tasks {
		usedGoroutines[task.Goroutine] = true
		blockedTime += task.SubmitReturned - task.SubmitCalled
		if slices.ContainsFunc(t.Tasks[i+1:], func(later explanation.TaskRecord) bool { return later.Started+handoffTolerance < task.Started }) {
			reorderedCount++
		}
	}
	goroutines := units.Pluralize(len(usedGoroutines), "goroutine")
	if len(usedGoroutines) == 1 && usedGoroutines[0] {
		goroutines = "the submitter's own goroutine"
	}
	maxRunning := t.findMaxOverlap(func(r explanation.TaskRecord) (_, _ time.Duration) { return r.Started, r.Ended })
	maxQueued := t.findMaxOverlap(func(r explanation.TaskRecord) (_, _ time.Duration) {
		return r.SubmitReturned, r.Started - handoffTolerance
	})
	return fmt.Sprintf("The tasks ran on %s, at most %d at once. At most %d waited inside the pool, and %d started after a later one. The submitter was blocked for %s of %s.",
		goroutines, maxRunning, maxQueued, reorderedCount, formatMilliseconds(blockedTime), formatMilliseconds(t.Elapsed))
}

// An intervalFunc selects a half-open interval of a task's lifetime.
type intervalFunc func(explanation.TaskRecord) (start, end time.Duration)

// findMaxOverlap returns the largest number of tasks whose intervals contain the same instant.
func (t Timeline) findMaxOverlap(getInterval intervalFunc) (maxCount int) {
	for _, task := range t.Tasks {
		instant, _ := getInterval(task)
		count := 0
		for _, other := range t.Tasks {
			if start, end := getInterval(other); start <= instant && instant < end {
				count++
			}
		}
		maxCount = max(maxCount, count)
	}
	return maxCount
}

// DescribeParameters describes the parameters of the run.
func (t Timeline) DescribeParameters() string {
	return fmt.Sprintf("One real run: %d tasks that sleep, submitted %s apart, with %d workers and a queue of %d.",
		len(t.Tasks), formatMilliseconds(t.SubmitInterval), t.Workers, t.Queue)
}

func formatMilliseconds(d time.Duration) string { return fmt.Sprintf("%.0f ms", d.Seconds()*1e3) }

func formatGoroutine(r explanation.TaskRecord) string {
	if r.Goroutine == 0 {
		return "submitter"
	}
	return fmt.Sprint("g", r.Goroutine)
}

// phases are the parts of a task's bar. Where two overlap, the later one is drawn on top.
var phases = []struct {
	label       string
	symbol      rune   // in the text
	fill        string // in the SVG
	getInterval intervalFunc
}{
	{"its submitter is blocked", '.', `fill="#d55e00"`, func(r explanation.TaskRecord) (_, _ time.Duration) { return r.SubmitCalled, r.SubmitReturned }},
	{"it waits in the pool", '-', `fill="#f0c050"`, func(r explanation.TaskRecord) (_, _ time.Duration) { return r.SubmitReturned, r.Started }},
	{"it runs", '#', `fill="#0072b2"`, func(r explanation.TaskRecord) (_, _ time.Duration) { return r.Started, r.Ended }},
}

// RenderText returns a table with the times and the bar of each task, and a legend.
func (t Timeline) RenderText() string {
	const barWidth = 46
	const rowFormat = "%4v  %9s  %7s  %7s  %7s  %-9s  %s\n"
	toColumn := func(d time.Duration) int { return int((d*barWidth + t.Elapsed/2) / t.Elapsed) }
	var text strings.Builder
	fmt.Fprintf(&text, rowFormat, "task", "submitted", "blocked", "started", "ended", "on", "time →")
	for i, task := range t.Tasks {
		bar := slices.Repeat([]rune{' '}, barWidth)
		for _, phase := range phases {
			start, end := phase.getInterval(task)
			for column := toColumn(start); column < min(toColumn(end), barWidth); column++ {
				bar[column] = phase.symbol
			}
		}
		fmt.Fprintf(&text, rowFormat, i+1, formatMilliseconds(task.SubmitCalled), formatMilliseconds(task.SubmitReturned-task.SubmitCalled),
			formatMilliseconds(task.Started), formatMilliseconds(task.Ended), formatGoroutine(task), strings.TrimRight(string(bar), " "))
	}
	text.WriteString("\n")
	for _, phase := range phases {
		fmt.Fprintf(&text, "  %c %s ", phase.symbol, phase.label)
	}
	return strings.TrimSuffix(text.String(), " ") + "\n"
}

// RenderSVG returns an image of the bars below the lines of heading, which it does not wrap.
func (t Timeline) RenderSVG(heading []string) string {
	const plotLeft, plotWidth = 72, 640
	const tickResolution = 10 * time.Millisecond
	toX := func(d time.Duration) float64 { return plotLeft + plotWidth*float64(d)/float64(t.Elapsed) }
	svg := svgWriter{y: margin}
	svg.drawLines(heading)
	svg.y += rowHeight / 2
	tickInterval := max((t.Elapsed / 5).Truncate(tickResolution), tickResolution)
	for tick := time.Duration(0); tick <= t.Elapsed; tick += tickInterval {
		svg.drawText(toX(tick), `text-anchor="middle" fill="#555"`, formatMilliseconds(tick))
		fmt.Fprintf(&svg.body, `<path d="M%.1f %d v%d" stroke="#e0e0e0"/>`, toX(tick), svg.y+rowHeight, rowHeight*len(t.Tasks))
	}
	svg.y += rowHeight
	for i, task := range t.Tasks {
		svg.drawText(margin, "", fmt.Sprint("task ", i+1))
		for _, phase := range phases {
			start, end := phase.getInterval(task)
			svg.drawRect(toX(start), toX(end)-toX(start), 2, phase.fill)
		}
		svg.drawText((toX(task.Started)+toX(task.Ended))/2, `text-anchor="middle" fill="white" font-size="11"`, formatGoroutine(task))
		svg.y += rowHeight
	}
	svg.y += rowHeight / 2
	for i, phase := range phases {
		x := float64(plotLeft + i*plotWidth/len(phases))
		svg.drawRect(x, rowHeight, 2, phase.fill)
		svg.drawText(x+rowHeight+6, "", phase.label)
	}
	svg.y += rowHeight
	return svg.formatDocument(plotLeft + plotWidth + 2*margin)
}
