package trace

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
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
	slices.SortFunc(requests, compareRequests)
	subtractFromArrivals(requests, requests[0].Arrival)

	summary := summarizeRequests(requests)
	summary.Format, summary.Spread = c.format.name, !c.hasSubsecondTimes
	if err := c.validateMedianDuration(summary.P50); err != nil {
		return nil, err
	}
	return &Trace{
		Requests: requests, Summary: summary, HasDurations: hasDurations,
		TimeDescription: c.describeTimeColumn(), DurationDescription: c.describeDurationColumn(), Skipped: c.skipped, Notes: c.listNotes(summary),
	}, nil
}

// concatChunks moves the chunks into one slice. To limit peak memory, it returns
// the parser's garbage to the operating system before the copy, and the chunks after it.
func (c *collector) concatChunks() []Request {
	if len(c.chunks) == 1 {
		return slices.Clone(c.chunks[0])
	}
	debug.FreeOSMemory()
	requests := slices.Concat(c.chunks...)
	c.chunks = nil
	debug.FreeOSMemory()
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
	slices.SortFunc(requests, compareRequests)
	random := rand.NewPCG(1, 1)
	for i := range requests {
		requests[i].Arrival += time.Duration(random.Uint64() % uint64(time.Second))
	}
}

func compareRequests(a, b Request) int {
	if a.Arrival != b.Arrival {
		return cmp.Compare(a.Arrival, b.Arrival)
	}
	return cmp.Compare(a.Duration, b.Duration)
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
	return fmt.Sprintf("%q, in %s", c.durationColumn.name, cmp.Or(c.durationColumn.unit.name, "the unit written with each value"))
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
	if c.hasSeveralKinds {
		notes = append(notes, fmt.Sprintf("The lines that were read differ in %q. If not all of them are requests to this service, select those that are with --where '%[1]s=VALUE*'.", c.kindColumn))
	}
	if c.options.Duration.name == noDuration {
		return append(notes, "The trace has only arrivals, so --workload must say what each request does.")
	}
	if c.format.note != "" && c.options.Duration.unit == (unit{}) {
		notes = append(notes, c.format.note)
	}
	const minRequestsForOutlier = 10
	if total := float64(summary.Mean) * float64(summary.Requests); summary.Requests >= minRequestsForOutlier && float64(summary.Max) > total/2 {
		notes = append(notes, fmt.Sprintf("One request of %s is over half of all the work. If it is a stream or a download, leave it out with --where KEY!=VALUE.", units.FormatDuration(summary.Max)))
	}
	if summary.P50 == 0 {
		notes = append(notes, "At least half of the durations are 0: the log may be too coarse for these requests.")
	}
	return append(notes, "A logged duration includes any queueing in the system that logged it, so a log of an overloaded system overstates the work.")
}
