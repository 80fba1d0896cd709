package trace

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// maxClasses is the most that a user may define. The requests that match none are one more.
const maxClasses = 8

// A ClassRule selects the requests of one class.
type ClassRule struct {
	name       string
	conditions []Condition
	fanOut     schema.FanOut
}

// AddClass parses conditions as AddConditions does, and optionally fan-out=N among them.
func (o *Options) AddClass(text string) (err error) {
	var rule ClassRule
	var names []string
	for _, item := range splitConditions(text) {
		key, value, _ := strings.Cut(item, "=")
		if normalizeName(key) == "fanout" {
			rule.fanOut, err = units.ParseFanOut(value)
		} else {
			names = append(names, strings.TrimSpace(item))
			rule.conditions, err = appendCondition(rule.conditions, item)
		}
		if err != nil {
			return err
		}
	}
	if rule.name = strings.Join(names, ","); names == nil {
		return fmt.Errorf("a class must have a condition, as in path=/report*,fan-out=8, got %q", text)
	}
	if o.Classes = append(o.Classes, rule); len(o.Classes) > maxClasses {
		return fmt.Errorf("there must be at most %d classes, got %d", maxClasses, len(o.Classes))
	}
	return nil
}

// HasFanOuts reports whether each request gets its own fan-out.
func (o Options) HasFanOuts() bool {
	return o.FanOutColumn != "" || slices.ContainsFunc(o.Classes, func(rule ClassRule) bool { return rule.fanOut.Max > 0 })
}

// getFanOut returns the fan-out of a request, or 0 if the trace has none. seed chooses within a range.
func (c *collector) getFanOut(r record, seed uint64) (uint16, error) {
	if !c.hasFanOuts {
		return 0, nil
	}
	if r.fanOutText != "" && r.fanOutText != "-" {
		count, err := strconv.ParseFloat(r.fanOutText, 64)
		if err != nil || !(0 <= count && count <= units.MaxFanOut) || count != float64(int(count)) {
			return 0, fmt.Errorf("the fan-out in %q must be a whole number from 0 to %d, got %.40q", c.options.FanOutColumn, units.MaxFanOut, r.fanOutText)
		}
		return max(uint16(count), 1), nil
	}
	fanOut := c.options.DefaultFanOut
	if r.class < len(c.options.Classes) {
		fanOut = cmp.Or(c.options.Classes[r.class].fanOut, fanOut)
	}
	return uint16(fanOut.Choose(rand.NewPCG(seed, 1).Uint64())), nil
}

// otherClass is the name of the requests that are in no other class.
const otherClass = "other"

// nameClasses returns the name of each class. Without rules, it first makes a class of each of the few routes with most work.
func (c *collector) nameClasses(requests []Request) (names []string, err error) {
	if c.options.Classes == nil {
		return c.classifyByRoute(requests), nil
	}
	for index, rule := range c.options.Classes {
		if !slices.ContainsFunc(requests, func(r Request) bool { return int(r.Class) == index }) {
			return nil, fmt.Errorf("the class %q matches no request, or only those of earlier classes", rule.name)
		}
		names = append(names, rule.name)
	}
	return append(names, otherClass), nil
}

func (c *collector) classifyByRoute(requests []Request) (names []string) {
	const maxRoutes, minWorkShare = 4, 0.01
	work, totalWork := make([]float64, len(c.routes.names)), 0.0
	for _, r := range requests {
		work[r.route], totalWork = work[r.route]+r.getWork(), totalWork+r.getWork()
	}
	routes := slices.DeleteFunc(c.routes.sortByWork(work), func(index int) bool { return work[index] < minWorkShare*totalWork })
	routes = routes[:min(len(routes), maxRoutes)]
	classes := slices.Repeat([]uint8{uint8(len(routes))}, len(work))
	for class, index := range routes {
		classes[index], names = uint8(class), append(names, c.routeColumn+"="+c.routes.names[index])
	}
	for i := range requests {
		requests[i].Class = classes[requests[i].route]
	}
	return append(names, otherClass)
}

// getWork returns the time of all of r's tasks. Without durations, each task counts alike.
func (r Request) getWork() float64 { return float64(max(r.Duration, 1)) * float64(max(r.FanOut, 1)) }

// SummarizeClasses returns the figures of each class that has requests, or nil if all are in one and have no fan-out.
// Only the last class can have none.
func SummarizeClasses(requests []Request, names []string) (classes []schema.Class) {
	var totalWork float64
	durations, seconds := make([]time.Duration, 0, len(requests)), requests[len(requests)-1].Arrival.Seconds()
	for index, name := range names {
		class := schema.Class{Name: name}
		var taskCount, totalDuration float64
		durations = durations[:0]
		for _, r := range requests {
			if int(r.Class) == index {
				durations, totalDuration = append(durations, r.Duration), totalDuration+float64(r.Duration)
				taskCount, class.WorkShare = taskCount+float64(max(r.FanOut, 1)), class.WorkShare+r.getWork()
			}
		}
		if class.Requests = len(durations); class.Requests == 0 {
			continue
		}
		slices.Sort(durations)
		count := float64(class.Requests)
		class.Mean, class.P99, class.FanOut = time.Duration(totalDuration/count), getPercentile(durations, 99), schema.RoundMetric(taskCount/count)
		if seconds > 0 {
			class.Rate = schema.RoundMetric(count / float64(len(requests)) * float64(len(requests)-1) / seconds)
		}
		classes, totalWork = append(classes, class), totalWork+class.WorkShare
	}
	for i := range classes {
		classes[i].WorkShare = schema.RoundMetric(classes[i].WorkShare / totalWork)
	}
	if len(classes) == 1 && requests[0].FanOut == 0 {
		return nil
	}
	return classes
}
