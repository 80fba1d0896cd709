package trace

import (
	"errors"
	"fmt"
	"time"

	"github.com/poolbench/poolbench/internal/units"
)

// validateLineCounts returns an error if the file has no requests, or more
// malformed lines than requests.
func (c *collector) validateLineCounts() error {
	if c.countSkipped(skipInvalidTime)+c.countSkipped(skipInvalidDuration) > c.requestCount {
		return c.firstSyntaxError
	}
	if rowCount := c.countSkipped(skipExtraFields); rowCount > c.requestCount {
		return fmt.Errorf("most rows (%d) have more fields than the header, which has %d; quote every value that contains the delimiter %q",
			rowCount, c.headerFieldCount, c.delimiter)
	}
	if c.requestCount > 0 {
		return nil
	}
	message := "found no requests"
	for _, skip := range c.skipped {
		message += fmt.Sprintf("\nSkipped %s, from line %d: %s", units.Pluralize(skip.Lines, "line"), skip.FirstLine, skip.Reason)
		for _, e := range c.exclusions {
			if e.reason == skip.Reason && e.reason != skipNotSelected {
				message += fmt.Sprintf("; to keep them, pass --where '%s=*'", e.column)
			}
		}
	}
	return errors.New(message)
}

// validateTimes returns an error if the times were rounded, or are implausible in their unit.
func (c *collector) validateTimes() error {
	if 2*c.roundedTimeCount > c.requestCount {
		return fmt.Errorf("%d of %d times are rounded to more than a second, as when a spreadsheet saves 1.79907E+12; use the original file, or format the column as a whole number",
			c.roundedTimeCount, c.requestCount)
	}
	span := float64(c.latest.nanos) - float64(c.earliest.nanos)
	if span > float64(maxTimeSpan) {
		return fmt.Errorf("the times on lines %d and %d are %s apart, and the limit is a year; remove the outlier or, if the unit is wrong, %s",
			c.earliest.line, c.latest.line, units.FormatSeconds(span/1e9), c.formatTimeUnitHint())
	}
	// If the numbers are Unix times less than a year apart in another unit, then
	// they are not offsets from the start of a run, and the stated unit is wrong.
	if unixUnit := inferUnixTimeUnit(c.earliest.number); unixUnit.isKnown() && unixUnit != c.earliest.unit {
		first, _ := c.earliest.number.toNanoseconds(unixUnit)
		if last, ok := c.latest.number.toNanoseconds(unixUnit); ok && time.Duration(last-first) < maxTimeSpan {
			return fmt.Errorf("the times are Unix times in %s, not %s; %s", unixUnit.name, c.earliest.unit.name, c.formatTimeUnitHint())
		}
	}
	return nil
}

// validateMedianDuration returns an error if median is implausible for a service.
func (c *collector) validateMedianDuration(median time.Duration) error {
	minMedian := minMedianDuration
	if c.isUnitAssumed() {
		minMedian = c.format.minMedian
	}
	if median == 0 || minMedian <= median && median <= maxMedianDuration {
		return nil
	}
	return fmt.Errorf("the median duration must be from %s to %s, got %s when read in %s; %s",
		units.FormatDuration(minMedian), units.FormatDuration(maxMedianDuration), units.FormatDuration(median),
		c.describeDurationUnit(), c.formatDurationUnitHint())
}

// isUnitAssumed reports whether plain numbers are taken to be whole nanoseconds only because that is the logger's default.
func (c *collector) isUnitAssumed() bool {
	return c.format.minMedian > 0 && c.hasPlainDurations && !c.options.Duration.unit.isKnown()
}
