package trace

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Options say how to read a log. The zero value reads every request of a known format.
type Options struct {
	Time, Duration, End Column
	Pattern             *regexp.Regexp // with the named groups time, and duration or end
	Where               []Condition
}

// noDuration is the name of the duration column that leaves the durations out.
const noDuration = "none"

// A Condition selects records by the value in one column.
type Condition struct {
	Key       string
	Values    []string // any of these; a final * matches any ending
	IsNegated bool
}

// AddCondition parses KEY=VALUE or KEY!=VALUE. Values for the same key are alternatives.
func (o *Options) AddCondition(text string) error {
	key, value, found := strings.Cut(text, "=")
	key, isNegated := strings.CutSuffix(strings.TrimSpace(key), "!")
	if key = strings.TrimSpace(key); !found || key == "" {
		return fmt.Errorf("a condition must be KEY=VALUE or KEY!=VALUE, got %q", text)
	}
	i := slices.IndexFunc(o.Where, func(c Condition) bool { return c.Key == key && c.IsNegated == isNegated })
	if i < 0 {
		i, o.Where = len(o.Where), append(o.Where, Condition{Key: key, IsNegated: isNegated})
	}
	o.Where[i].Values = append(o.Where[i].Values, strings.TrimSpace(value))
	return nil
}

// newExclusion returns the exclusion of the records that c does not select.
func (c Condition) newExclusion() exclusion {
	return exclusion{skipNotSelected, c.Key, func(actual, _ string) bool {
		return c.IsNegated == slices.ContainsFunc(c.Values, func(value string) bool {
			prefix, isPrefix := strings.CutSuffix(value, "*")
			return actual == value || isPrefix && strings.HasPrefix(actual, prefix)
		})
	}}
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
