package trace

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
)

// buildTrace validates the collected requests, converts their logged times to
// arrival offsets, and sorts them.
func (c *collector) buildTrace() (*Trace, error) {
	if err := c.validateLineCounts(); err != nil {
		return nil, err
	}
	if err := c.validateTimes(); err != nil {
		return nil, err
	}
	requests := c.concatChunks()
	classNames, err := c.nameClasses(requests)
	if err != nil {
		return nil, err
	}
	subtractFromArrivals(requests, time.Duration(c.earliest.nanos))
	if !c.hasSubsecondTimes {
		addJitter(requests)
	}
	if c.timeColumn.event == requestEnd {
		for i := range requests {
			requests[i].Arrival -= requests[i].Duration
		}
	}
	hasDurations := c.options.Duration.name != noDuration
	for i := 0; !hasDurations && i < len(requests); i++ {
		requests[i].Duration = 0
	}
	sortRequests(requests)
	subtractFromArrivals(requests, requests[0].Arrival)

	hasOwnClasses := c.options.Classes != nil || c.hasFanOuts
	var classes []schema.Class
	var summarizing sync.WaitGroup
	summarizing.Go(func() { classes = SummarizeClasses(requests, classNames) })
	summary := Summarize(requests, hasOwnClasses)
	summarizing.Wait()
	summary.Format, summary.Spread = c.format.name, !c.hasSubsecondTimes
	if hasOwnClasses {
		summary.ClassCount = len(classes)
	}
	if err := c.validateMedianDuration(summary.P50); err != nil {
		return nil, err
	}
	return &Trace{
		Requests: requests, Summary: summary, Classes: classes, Warnings: c.listWarnings(requests, summary), HasDurations: hasDurations,
		TimeDescription: c.describeTimeColumn(), DurationDescription: c.describeDurationColumn(), Skipped: c.skipped, Notes: c.listNotes(summary),
	}, nil
}

// concatChunks moves the chunks into one slice. To limit peak memory, it returns the
// parser's garbage, and then the chunks that it has copied, to the operating system.
func (c *collector) concatChunks() []Request {
	const chunksPerRelease = 32
	requests := make([]Request, 0, c.requestCount)
	for i := range c.chunks {
		if i%chunksPerRelease == 1 {
			debug.FreeOSMemory()
		}
		requests, c.chunks[i] = append(requests, c.chunks[i]...), nil
	}
	if len(c.chunks) > 1 {
		debug.FreeOSMemory()
	}
	return requests
}

func subtractFromArrivals(requests []Request, offset time.Duration) {
	for i := range requests {
		requests[i].Arrival -= offset
	}
}

// addJitter adds a random fraction of a second to each arrival. Even spacing
// would omit the random bursts that fill a queue. The sort and the fixed seed
// make the result independent of the order of the lines.
func addJitter(requests []Request) {
	sortRequests(requests)
	random := rand.NewPCG(1, 1)
	for i := range requests {
		requests[i].Arrival += time.Duration(random.Uint64() % uint64(time.Second))
	}
}

// sortRequests splits many requests at their mean arrival, and sorts the two parts concurrently.
func sortRequests(requests []Request) {
	const minConcurrentCount = 1 << 16
	var meanArrival float64
	for _, r := range requests {
		meanArrival += float64(r.Arrival) / float64(len(requests))
	}
	split := 0
	for i, r := range requests {
		if float64(r.Arrival) < meanArrival {
			requests[i], requests[split] = requests[split], r
			split++
		}
	}
	if min(split, len(requests)-split) < minConcurrentCount {
		slices.SortFunc(requests, compareRequests)
		return
	}
	var sorting sync.WaitGroup
	sorting.Go(func() { sortRequests(requests[:split]) })
	sortRequests(requests[split:])
	sorting.Wait()
}

func compareRequests(a, b Request) int {
	if a.Arrival != b.Arrival {
		return cmp.Compare(a.Arrival, b.Arrival)
	}
	return cmp.Or(cmp.Compare(a.Duration, b.Duration), cmp.Compare(a.Class, b.Class), cmp.Compare(a.FanOut, b.FanOut))
}

func (c *collector) describeTimeColumn() string {
	representation := "as a date"
	if c.earliest.unit.isKnown() {
		representation = "in " + c.earliest.unit.name
	}
	return fmt.Sprintf("%q, %s, the %s of each request", c.timeColumn.name, representation, cmp.Or(c.timeColumn.event, requestStart))
}

func (c *collector) describeDurationColumn() string {
	if c.options.Duration.name == noDuration {
		return "none"
	}
	if c.hasEndTimes {
		return fmt.Sprintf("from the start to %q", c.durationColumn.name)
	}
	return fmt.Sprintf("%q, in %s", c.durationColumn.name, c.describeDurationUnit())
}

func (c *collector) describeDurationUnit() string {
	if c.hasPlainDurations {
		return c.durationColumn.unit.name
	}
	return "the unit written with each value"
}

func (c *collector) listNotes(summary schema.TraceSummary) []string {
	var notes []string
	if !c.hasSubsecondTimes {
		notes = append(notes, "The times are only to the second, so each is spread to a random point of its second, the same on every reading.")
	}
	if c.timeColumn.event == "" {
		notes = append(notes, fmt.Sprintf("The time is taken as each request's start. If it was logged at the end, use --time-column %q.", c.timeColumn.String()+":end"))
	}
	if c.countSkipped(skipRepeatedHeader) > 0 && c.earliest.nanos < minUnixNanos {
		notes = append(notes, "The header repeats and the times are offsets: if the file joins several runs, they are read as running at once.")
	}
	if c.options.Duration.name == noDuration {
		return append(notes, "The trace has only arrivals, so --workload must say what each request does.")
	}
	if c.format.note != "" && (c.hasEndTimes || c.hasPlainDurations && !c.options.Duration.unit.isKnown()) {
		notes = append(notes, c.format.note)
	}
	if summary.P50 == 0 {
		notes = append(notes, "At least half of the durations are 0: the log may be too coarse for these requests.")
	}
	return append(notes, "A logged duration includes any queueing in the system that logged it, so a log of an overloaded system overstates the work.")
}

func (c *collector) listWarnings(requests []Request, summary schema.TraceSummary) (warnings []string) {
	if c.hasSeveralKinds {
		warnings = append(warnings, fmt.Sprintf("The lines that were read differ in %q. If not all of them are requests to this service, select those that are with --where '%[1]s=VALUE*'.", c.kindColumn))
	}
	if warning := c.describeLongRecords(requests, summary.P50); warning != "" {
		warnings = append(warnings, warning)
	}
	return warnings
}
