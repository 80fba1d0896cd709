package trace

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// The Unix times of the years 2000 and 2100. A number is in this range in at most one unit.
const (
	minUnixNanos = 946_684_800e9
	maxUnixNanos = 4_102_444_800e9
)

// inferUnixTimeUnit returns the unit in which n is a Unix time from 2000 to 2100,
// or the zero unit if there is none.
func inferUnixTimeUnit(n decimal) unit {
	for _, u := range []unit{seconds, milliseconds, microseconds, nanoseconds} {
		if nanos, ok := n.toNanoseconds(u); ok && minUnixNanos <= nanos && nanos < maxUnixNanos {
			return u
		}
	}
	return unit{}
}

// dateLayouts are the layouts in which the day and the month are unambiguous. Each
// also accepts fractional seconds. A date without a time zone is in UTC.
var dateLayouts = []string{
	time.RFC3339,
	"2006-01-02 15:04:05",
	"2006-01-02T15:04:05",
	"2006/01/02 15:04:05",
	"2006-01-02T15:04:05Z0700",
	"2006-01-02 15:04:05Z07:00",
	"2006-01-02 15:04:05Z07",
	"2006-01-02 15:04:05 Z07:00",
	"2006-01-02 15:04:05 Z0700",
	"2006-01-02 15:04:05 Z0700 MST",
	"2006-01-02 15:04:05 UTC",
	"02/Jan/2006:15:04:05 -0700",
	"[02/Jan/2006:15:04:05 -0700]",
	"02/Jan/2006:15:04:05",
	"2006/01/02 - 15:04:05",
	"2.1.2006 15:04:05",
	"2 Jan 2006 15:04:05",
	"Mon, 02 Jan 2006 15:04:05 GMT",
	time.RFC1123Z,
}

// findDateLayout returns the layout of a date, or "" if text is none.
func findDateLayout(text string) string {
	if strings.Count(text, ":") >= 2 {
		for _, layout := range dateLayouts {
			if _, err := time.Parse(layout, text); err == nil {
				return layout
			}
		}
	}
	return ""
}

func (c *collector) parseDate(text string) (time.Time, error) {
	date, err := time.Parse(c.dateLayout, text)
	if err != nil {
		c.dateLayout = cmp.Or(findDateLayout(text), c.dateLayout)
		return time.Parse(c.dateLayout, text)
	}
	return date, nil
}

// A timestamp is a parsed value of the time column.
type timestamp struct {
	nanos  int64
	number decimal // the value as written; zero for a date
	unit   unit    // the unit of number
	line   int
}

// parseTime parses a date, or a number in the unit u if that is known.
func (c *collector) parseTime(text string, u unit) (timestamp, error) {
	n, err := c.numberStyle.parseNumber(text)
	if errors.Is(err, errSyntax) {
		date, err := c.parseDate(text)
		if err != nil || date.Year() < 1970 || date.Year() > 2200 {
			return timestamp{}, errSyntax
		}
		return timestamp{nanos: date.UnixNano()}, nil
	}
	if err != nil {
		return timestamp{}, err
	}
	if !u.isKnown() {
		u = inferUnixTimeUnit(n)
	}
	if !u.isKnown() {
		return timestamp{}, fmt.Errorf("is neither a date nor a Unix time, so its unit is unknown; %s", c.formatTimeUnitHint())
	}
	nanos, ok := n.toNanoseconds(u)
	if !ok {
		return timestamp{}, fmt.Errorf("is too large to be in %s; %s", u.name, c.formatTimeUnitHint())
	}
	return timestamp{nanos: nanos, number: n, unit: u}, nil
}

// parseEndTime returns the duration from start to the time in text.
func (c *collector) parseEndTime(text string, start timestamp) (time.Duration, error) {
	end, err := c.parseTime(text, c.durationColumn.unit)
	if err == nil && start.nanos != 0 && float64(end.nanos)-float64(start.nanos) > float64(maxDuration) {
		err = errors.New("is over the limit of a day after the start; remove the line")
	}
	return time.Duration(end.nanos - start.nanos), err
}

// sumAttempts parses what nginx logs for a request that it passed to several servers, such as "1.000, 0.020".
func (c *collector) sumAttempts(text string) (total time.Duration, err error) {
	for attempt := range strings.SplitSeq(strings.ReplaceAll(text, " : ", ", "), ", ") {
		if attempt != "-" {
			d, err := c.parseDuration(attempt)
			if err != nil {
				return 0, err
			}
			total += d
		}
	}
	return total, nil
}

// parseDuration parses a number, or a value with a unit such as "1.5 ms".
func (c *collector) parseDuration(text string) (time.Duration, error) {
	if strings.HasSuffix(text, "s") || strings.HasSuffix(text, "S") || strings.HasSuffix(text, "m") || strings.HasSuffix(text, "h") {
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil {
			return 0, errSyntax
		}
		if d > maxDuration {
			return 0, errors.New("exceeds the limit of a day; remove the line")
		}
		return d, nil
	}
	if strings.Contains(text, ", ") || strings.Contains(text, " : ") {
		return c.sumAttempts(text)
	}
	n, err := c.numberStyle.parseNumber(text)
	if err != nil || n.significand == 0 {
		return 0, err
	}
	u := c.durationColumn.unit
	c.hasPlainDurations = true
	if !u.isKnown() || n.exponent < 0 && c.isUnitAssumed() {
		return 0, errors.New(strings.TrimSuffix("has no unit; "+c.formatDurationUnitHint()+": "+c.format.unitHint, ": "))
	}
	nanos, ok := n.toNanoseconds(u)
	if !ok || time.Duration(nanos) > maxDuration {
		return 0, fmt.Errorf("in %s exceeds the limit of a day; remove the line or, if the unit is wrong, %s", u.name, c.formatDurationUnitHint())
	}
	return time.Duration(nanos), nil
}

func (l *layout) formatTimeUnitHint() string { return formatUnitHint("--time-column", l.timeColumn) }
func (l *layout) formatDurationUnitHint() string {
	return formatUnitHint("--duration-column", l.durationColumn)
}

func formatUnitHint(flag string, c Column) string {
	return fmt.Sprintf("state the unit with %s %q, where UNIT is s, ms, us or ns", flag, c.name+":UNIT")
}
