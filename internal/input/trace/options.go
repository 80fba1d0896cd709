package trace

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/schema"
)

// Options say how to read a log. The zero value reads every request of a known format.
type Options struct {
	Time, Duration, End Column
	Pattern             *regexp.Regexp // with the named groups time, and duration or end
	Where               []Condition
	Classes             []ClassRule // a request is in the first that it matches
	FanOutColumn        string
	DefaultFanOut       schema.FanOut // of the requests for which neither of those gives one
}

// noDuration is the name of the duration column that leaves the durations out.
const noDuration = "none"

// A Condition selects records by the value in one column.
type Condition struct {
	Key       string
	Values    []string // any of these; a final * matches any ending
	IsNegated bool
}

// AddConditions parses a comma-separated list of KEY=VALUE or KEY!=VALUE. Values for the same key are alternatives.
func (o *Options) AddConditions(text string) (err error) {
	for _, item := range splitConditions(text) {
		if o.Where, err = appendCondition(o.Where, item); err != nil {
			return err
		}
	}
	return nil
}

// splitConditions does not split at a comma in a value.
func splitConditions(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if last := len(items) - 1; last >= 0 && !strings.Contains(item, "=") {
			items[last] += "," + item
		} else {
			items = append(items, item)
		}
	}
	return items
}

func appendCondition(conditions []Condition, text string) ([]Condition, error) {
	key, value, found := strings.Cut(text, "=")
	key, isNegated := strings.CutSuffix(strings.TrimSpace(key), "!")
	if key = strings.TrimSpace(key); !found || key == "" {
		return nil, fmt.Errorf("a condition must be KEY=VALUE or KEY!=VALUE, got %q", text)
	}
	i := slices.IndexFunc(conditions, func(c Condition) bool { return c.Key == key && c.IsNegated == isNegated })
	if i < 0 {
		i, conditions = len(conditions), append(conditions, Condition{Key: key, IsNegated: isNegated})
	}
	conditions[i].Values = append(conditions[i].Values, strings.TrimSpace(value))
	return conditions, nil
}

func (c Condition) hasValue(actual string) bool {
	return slices.ContainsFunc(c.Values, func(value string) bool {
		prefix, isPrefix := strings.CutSuffix(value, "*")
		return actual == value || isPrefix && strings.HasPrefix(actual, prefix)
	})
}

// newExclusion returns the exclusion of the records that c does not select. A URL also matches by its path, and by its route.
func (c Condition) newExclusion() exclusion {
	return exclusion{skipNotSelected, c.Key, func(actual, _ string) bool {
		return c.IsNegated == (c.hasValue(actual) || strings.IndexByte(actual, '/') >= 0 && (c.hasValue(removeOrigin(actual)) || slices.Contains(c.Values, getRoute(actual))))
	}}
}

// listKeys returns the columns that the conditions and the fan-out need, by their flag.
func (o Options) listKeys() (keys [][2]string) {
	for _, condition := range o.Where {
		keys = append(keys, [2]string{"--where", condition.Key})
	}
	for _, rule := range o.Classes {
		for _, condition := range rule.conditions {
			keys = append(keys, [2]string{"--class", condition.Key})
		}
	}
	if o.FanOutColumn != "" {
		keys = append(keys, [2]string{"--fan-out-column", o.FanOutColumn})
	}
	return keys
}

func (o Options) validate() error {
	switch {
	case o.Duration.event != "":
		return fmt.Errorf("%q is valid only in --time-column, not in --duration-column", ":"+o.Duration.event)
	case o.End.name != "" && o.Duration != Column{}:
		return errors.New("give either --end-column or --duration-column, not both")
	case o.End.name != "" && o.Time.event == requestEnd:
		return errors.New("with --end-column, --time-column must be the start")
	case o.Pattern != nil && (o.Pattern.SubexpIndex("time") < 0 || o.Duration.name != noDuration && o.Pattern.SubexpIndex("duration") < 0 && o.Pattern.SubexpIndex("end") < 0):
		return fmt.Errorf("--pattern must have the named groups time, and duration or end, as in '^(?P<time>\\S+) .* took (?P<duration>\\S+)', got %q", o.Pattern)
	}
	return nil
}
