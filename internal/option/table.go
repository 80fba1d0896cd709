// Package option has the one table of options. Flags, help, shell completion, suite
// keys, benchmark names, scenario descriptions, CSV columns and scaling charts are
// all derived from it.
package option

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// An Option is both a command-line flag and a key of a suite.
type Option struct {
	Name, Usage string
	Kind        Kind
	Choices     []string // the valid values, if they are words
	NeedsPacing bool     // it is valid only with a rate or a trace
	Axis        *Axis    // nil if the option is not a field of schema.Scenario
}

// A Kind is how an option's text is split into values.
type Kind int

// The kinds of option.
const (
	List     Kind = iota // comma-separated values
	Repeated             // a value, which may contain commas, each time that it is given
	Single               // one value
	Verbatim             // one value, which may contain commas
	Path                 // like Verbatim, and names a file
)

// An Axis maps an option to its field of a scenario. A run covers every
// combination of the values of its axes.
type Axis struct {
	Parse func(scenario *schema.Scenario, text string) error
	// Format is the inverse of Parse. It returns "" if the field is not set.
	Format func(schema.Scenario) string
	// Describe returns a phrase for a reader. It is called only if the field is set.
	Describe func(schema.Scenario) string
	// Count returns the field, if it is a count. Reports plot a scaling curve for it.
	Count func(*schema.Scenario) *int64
}

// MaxRate is the highest arrival rate, in tasks per second.
const MaxRate = 1e9

// MaxProcs is the highest GOMAXPROCS.
const MaxProcs = 1024

// All lists the options. The order of the axes is their order in benchmark names.
var All = []Option{
	{Name: "pools", Usage: "`names` of the pools to benchmark (default all)"},
	{Name: "except", Usage: "`names` of pools to leave out"},
	{Name: "workload", Usage: "`specs` of what a task does, such as noop or cpu:50us+sleep:5ms"},
	{
		Name: "tasks", Usage: "`counts` of tasks in a sample (default as many as fit the duration)",
		Axis: newCountAxis(1e12, func(s *schema.Scenario) *int64 { return &s.Tasks }, describeAsPlural("task")),
	},
	{
		Name: "workers", Usage: "`counts` of tasks that may run at once (default procs)",
		Axis: newCountAxis(impls.MaxWorkers, func(s *schema.Scenario) *int64 { return &s.Workers }, describeAsPlural("worker")),
	},
	{
		Name: "submitters", Usage: "`counts` of goroutines that submit (default 1)",
		Axis: newCountAxis(1e6, func(s *schema.Scenario) *int64 { return &s.Submitters }, describeAsPlural("submitter")),
	},
	{Name: "queue", Usage: "`counts` of tasks that may wait, or none", Axis: newQueueAxis()},
	{
		Name: "procs", Usage: "`counts` for GOMAXPROCS (default the machine's)",
		Axis: newCountAxis(MaxProcs, func(s *schema.Scenario) *int64 { return &s.Procs }, describeAsPlural("proc")),
	},
	{
		Name: "feed", Usage: "`modes` of giving tasks to a pool: submit, one closure at a time; loop, all indexes at once; or stream, a sequence of values (default submit)",
		Choices: []string{"submit", string(schema.LoopFeed), string(schema.StreamFeed)},
		Axis: &Axis{
			Parse: func(s *schema.Scenario, text string) error {
				s.Feed = schema.Feed(strings.TrimPrefix(text, "submit")) // which is stored as ""
				return nil
			},
			Format:   func(s schema.Scenario) string { return string(s.Feed) },
			Describe: func(s schema.Scenario) string { return "as a " + string(s.Feed) },
		},
	},
	{
		Name: "rate", Usage: "`counts` of tasks a second; paces arrivals and measures latency",
		Axis: newCountAxis(MaxRate, func(s *schema.Scenario) *int64 { return &s.Rate }, describeAs("%s/s")),
	},
	{
		Name: "burst", Usage: "`counts` of paced tasks that arrive together (default 1)",
		Axis: newCountAxis(1e9, func(s *schema.Scenario) *int64 { return &s.Burst }, describeAs("bursts of %s")),
	},
	{
		Name: "arrivals", NeedsPacing: true, Usage: "`patterns` of paced arrivals: even or poisson (default even)",
		Choices: []string{"even", string(schema.Poisson)},
		Axis: &Axis{
			Parse: func(s *schema.Scenario, text string) error {
				s.Pattern = schema.ArrivalPattern(strings.TrimPrefix(text, "even")) // which is stored as ""
				return nil
			},
			Format:   func(s schema.Scenario) string { return string(s.Pattern) },
			Describe: func(s schema.Scenario) string { return string(s.Pattern) },
		},
	},
	{Name: "trace", Kind: Path, Usage: "`file` of logged requests to replay, each as a wait"},
	{Name: "time-column", Kind: Verbatim, Usage: "`name` of the trace's times; add :s, :ms, :us or :ns for the unit, and :end if they are ends"},
	{Name: "duration-column", Kind: Verbatim, Usage: "`name` of the trace's durations; add :s, :ms, :us or :ns for the unit, or give none"},
	{Name: "end-column", Kind: Verbatim, Usage: "`name` of the trace's end times, in place of durations"},
	{Name: "pattern", Kind: Verbatim, Usage: "`regexp` for a line of the trace, with the named groups time, and duration or end"},
	{Name: "where", Usage: "`conditions` that select the trace's requests: KEY=VALUE or KEY!=VALUE; a final * matches any ending"},
	{Name: "class", Kind: Repeated, Usage: "`conditions` for one class of the trace's requests, and optionally its fan-out, as in path=/report*,fan-out=8; may be repeated"},
	{Name: "fan-out-column", Kind: Verbatim, Usage: "`name` of the trace's column with the number of tasks in each request"},
	{
		Name: "backend-capacity", Usage: "`counts` of the trace's tasks that can make progress at once (default no limit)",
		Axis: newCountAxis(1e6, func(s *schema.Scenario) *int64 { return &s.BackendCapacity }, describeAs("backend capacity %s")),
	},
	{
		Name: "fan-out", NeedsPacing: true, Usage: "`counts` or ranges of tasks in each arrival, such as 5-20; the figures are then for whole requests",
		Axis: newFanOutAxis(),
	},
	{
		Name: "load", NeedsPacing: true, Usage: "`factors` by which to multiply the rate, or the trace's (default 1)",
		Axis: newFactorAxis(func(s *schema.Scenario) *float64 { return &s.Load }, "load"),
	},
	{
		Name: "slowdown", Usage: "`factors` by which to multiply how long each task takes (default 1)",
		Axis: newFactorAxis(func(s *schema.Scenario) *float64 { return &s.Slowdown }, "slowdown"),
	},
	{
		Name: "max-wait", NeedsPacing: true, Usage: "`durations` that a task may wait to start, or none; a pool that can refuses the rest",
		Axis: newMaxWaitAxis(),
	},
	{
		Name: "on-full", NeedsPacing: true, Usage: "`policies` for an arrival that finds the pool full: block or reject",
		Choices: []string{string(schema.Block), string(schema.Reject)},
		Axis: &Axis{
			Parse: func(s *schema.Scenario, text string) error {
				s.OnFull = schema.OverflowPolicy(text)
				return nil
			},
			Format:   func(s schema.Scenario) string { return string(s.OnFull) },
			Describe: func(s schema.Scenario) string { return string(s.OnFull) + " when full" },
		},
	},
	{
		Name: "deadline", NeedsPacing: true, Usage: "`durations` within which a task must end, from its arrival, to be on time",
		Axis: newDurationAxis(func(s *schema.Scenario) *time.Duration { return &s.Deadline }, "deadline %s"),
	},
	{
		Name: "start", Usage: "`states` of a sample's process: warm, or cold with no warm-up (default warm; cold with --tasks)",
		Choices: []string{string(schema.Warm), string(schema.Cold)},
		Axis: &Axis{
			Parse: func(s *schema.Scenario, text string) error {
				s.Start = schema.StartMode(text)
				return nil
			},
			Format:   func(s schema.Scenario) string { return string(s.Start) },
			Describe: func(schema.Scenario) string { return "" }, // DescribeScenario names the cold start, which is the exception
		},
	},
	{
		Name: "duration", Usage: "`durations` of a warm sample (default 50ms; 2s with a rate)",
		Axis: newDurationAxis(func(s *schema.Scenario) *time.Duration { return &s.Duration }, "%s samples"),
	},
	{Name: "count", Kind: Single, Usage: "`rounds` to run (default until decided, or the budget ends)"},
	{Name: "budget", Kind: Single, Usage: "`duration` to spend on what is undecided, if there is no count (default 1m)"},
	{Name: "precision", Kind: Single, Usage: "`percentage` to which every ratio must be known, in place of deciding the standings"},
	{Name: "timeout", Kind: Single, Usage: "`duration` that a sample may take (default by scenario)"},
	{Name: "max-memory", Kind: Single, Usage: "`size` that a sample may hold (default half of what is available)"},
}

func newCountAxis(limit int64, field func(*schema.Scenario) *int64, describe func(count int64) string) *Axis {
	return &Axis{
		Parse: func(s *schema.Scenario, text string) (err error) {
			*field(s), err = units.ParseCount(text, limit)
			return err
		},
		Format:   func(s schema.Scenario) string { return omitZero(strconv.FormatInt(*field(&s), 10)) },
		Describe: func(s schema.Scenario) string { return describe(*field(&s)) },
		Count:    field,
	}
}

func newDurationAxis(field func(*schema.Scenario) *time.Duration, phraseFormat string) *Axis {
	return &Axis{
		Parse: func(s *schema.Scenario, text string) (err error) {
			*field(s), err = units.ParseDuration(text)
			return err
		},
		Format:   func(s schema.Scenario) string { return omitZero(strings.ReplaceAll(field(&s).String(), "µ", "u")) },
		Describe: func(s schema.Scenario) string { return fmt.Sprintf(phraseFormat, units.FormatDuration(*field(&s))) },
	}
}

func newFactorAxis(field func(*schema.Scenario) *float64, noun string) *Axis {
	return &Axis{
		Parse: func(s *schema.Scenario, text string) (err error) {
			*field(s), err = units.ParseFactor(text)
			return err
		},
		Format:   func(s schema.Scenario) string { return omitZero(strconv.FormatFloat(*field(&s), 'f', -1, 64)) },
		Describe: func(s schema.Scenario) string { return noun + " " + units.FormatLoad(*field(&s)) },
	}
}

func newFanOutAxis() *Axis {
	format := func(s schema.Scenario) string {
		if s.FanOut.Min == s.FanOut.Max {
			return omitZero(strconv.FormatInt(s.FanOut.Max, 10))
		}
		return fmt.Sprintf("%d-%d", s.FanOut.Min, s.FanOut.Max)
	}
	return &Axis{
		Parse: func(s *schema.Scenario, text string) (err error) {
			s.FanOut, err = units.ParseFanOut(text)
			return err
		},
		Format:   format,
		Describe: func(s schema.Scenario) string { return "fan-out " + format(s) },
	}
}

// none is the value of an axis that turns its limit off.
const none = "none"

func isNone(text string) bool { return strings.EqualFold(strings.TrimSpace(text), none) }

// newMaxWaitAxis returns a duration axis that also takes none, so that one run can have both.
func newMaxWaitAxis() *Axis {
	axis := newDurationAxis(func(s *schema.Scenario) *time.Duration { return &s.MaxWait }, "max wait %s")
	parseDuration := axis.Parse
	axis.Parse = func(s *schema.Scenario, text string) error {
		if isNone(text) {
			s.MaxWait = 0
			return nil
		}
		return parseDuration(s, text)
	}
	return axis
}

// newQueueAxis returns a count axis that also takes "none", for impls.Unbuffered.
func newQueueAxis() *Axis {
	count := newCountAxis(impls.MaxQueue, func(s *schema.Scenario) *int64 { return &s.Queue }, describeAs("queue %s"))
	return &Axis{
		Parse: func(s *schema.Scenario, text string) error {
			if isNone(text) {
				s.Queue = impls.Unbuffered
			} else if err := count.Parse(s, text); err != nil {
				return fmt.Errorf("%w; for no queue, write %s", err, none)
			}
			return nil
		},
		Format: func(s schema.Scenario) string {
			if s.Queue == impls.Unbuffered {
				return none
			}
			return count.Format(s)
		},
		Describe: func(s schema.Scenario) string {
			if s.Queue == impls.Unbuffered {
				return "no queue"
			}
			return count.Describe(s)
		},
		Count: count.Count,
	}
}

func describeAsPlural(noun string) func(int64) string {
	return func(count int64) string { return units.Pluralize(count, noun) }
}

func describeAs(format string) func(int64) string {
	return func(count int64) string { return fmt.Sprintf(format, units.FormatCount(count)) }
}

func omitZero(text string) string {
	if text == "0" || text == "0s" {
		return ""
	}
	return text
}
