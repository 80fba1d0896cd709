package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// A Column names a column of a log and describes its values. Every field is
// optional. Its text form is NAME[:UNIT][:start|end].
type Column struct {
	name  string
	unit  unit  // of values that are plain numbers
	event event // only for the time column
}

// An event is the moment of a request that the time column records.
type event string

const (
	requestStart event = "start"
	requestEnd   event = "end"
)

// A unit is a unit of time, equal to 10^exponent nanoseconds. The zero value means unknown.
type unit struct {
	name     string
	exponent int
}

var (
	nanoseconds  = unit{"nanoseconds", 0}
	microseconds = unit{"microseconds", 3}
	milliseconds = unit{"milliseconds", 6}
	seconds      = unit{"seconds", 9}

	unitsByWord = map[string]unit{
		"ns": nanoseconds, "nsec": nanoseconds, "nano": nanoseconds, "nanos": nanoseconds, "nanoseconds": nanoseconds,
		"us": microseconds, "µs": microseconds, "μs": microseconds, "usec": microseconds, "micros": microseconds, "microseconds": microseconds,
		"ms": milliseconds, "msec": milliseconds, "millis": milliseconds, "milliseconds": milliseconds,
		"s": seconds, "sec": seconds, "secs": seconds, "seconds": seconds,
	}
	eventsByWord = map[string]event{
		"start": requestStart, "started": requestStart, "begin": requestStart, "arrival": requestStart, "arrived": requestStart, "offset": requestStart,
		"end": requestEnd, "ended": requestEnd, "finish": requestEnd, "finished": requestEnd, "completed": requestEnd,
	}
)

func (u unit) isKnown() bool { return u != unit{} }

// Set parses NAME[:UNIT][:start|end]. Any other suffix after a colon is part of the name.
func (c *Column) Set(text string) error {
	*c = Column{}
	parts := strings.Split(text, ":")
	for len(parts) > 1 {
		suffix := strings.ToLower(strings.TrimSpace(parts[len(parts)-1]))
		if u, ok := unitsByWord[suffix]; ok {
			if c.unit.isKnown() {
				return fmt.Errorf("a column must have at most one unit, got %q", text)
			}
			c.unit = u
		} else if e := event(suffix); e == requestStart || e == requestEnd {
			if c.event != "" {
				return fmt.Errorf("a column must have at most one of :start and :end, got %q", text)
			}
			c.event = e
		} else {
			break
		}
		parts = parts[:len(parts)-1]
	}
	c.name = strings.TrimSpace(strings.Join(parts, ":"))
	return nil
}

// String returns the column in the form that Set parses.
func (c Column) String() string {
	text := c.name
	for _, suffix := range []string{c.unit.name, string(c.event)} {
		if suffix != "" {
			text += ":" + suffix
		}
	}
	return text
}

// applyDefaults returns c with its empty fields taken from defaults, a column of
// the format. If c names a different column, they are inferred from c's name instead.
func (c Column) applyDefaults(defaults Column) Column {
	if c.name != "" && normalizeName(c.name) != normalizeName(defaults.name) {
		defaults = inferColumn(c.name)
	}
	return Column{defaults.name, cmp.Or(c.unit, defaults.unit), cmp.Or(c.event, defaults.event)}
}

// wordPattern matches each word of a name in camelCase, snake_case or plain text.
var wordPattern = regexp.MustCompile(`\p{Lu}+\p{Ll}*|\p{Ll}+`)

// inferColumn infers the unit and the event from a name such as latency_ms, endTime or "Time (s)".
func inferColumn(name string) Column {
	c := Column{name: name}
	for _, word := range wordPattern.FindAllString(name, -1) {
		word = strings.ToLower(word)
		c.unit = unitsByWord[word] // only the last word can be the unit
		c.event = cmp.Or(c.event, eventsByWord[word])
	}
	return c
}

// normalizeName returns the letters and digits of name, in lower case.
func normalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
