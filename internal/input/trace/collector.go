package trace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/poolbench/poolbench/internal/units"
)

// The values of Skip.Reason.
const (
	skipAboveHeader      = "above the header"
	skipRepeatedHeader   = "the header again"
	skipNotRequest       = "not a request"
	skipOtherRecordType  = "another metric or logger"
	skipNotSelected      = "not selected by --where"
	skipNoMatch          = "not matched by --pattern"
	skipInvalidJSON      = "not a whole JSON object"
	skipInvalidQuote     = "a stray quote"
	skipExtraFields      = "more fields than the header"
	skipMissingTime      = "no time"
	skipMissingDuration  = "no duration"
	skipInvalidTime      = "an unreadable time"
	skipInvalidDuration  = "an unreadable duration"
	skipNegativeDuration = "a negative duration"
)

// chunkSize is the number of requests in each allocation. Appending to a single
// slice would leave several copies of the requests in memory as it grows.
const chunkSize = 1 << 16

// A collector accumulates the requests of a log, and counts the lines that it skips.
type collector struct {
	layout
	numberStyle  numberStyle
	file         *os.File
	requestLimit int
	hasFanOuts   bool
	routes       routeTable

	chunks       [][]Request // until buildTrace, Arrival is the time as logged
	requestCount int

	earliest, latest  timestamp
	hasSubsecondTimes bool
	hasPlainDurations bool // numbers with no unit after them
	firstKind         string
	hasSeveralKinds   bool
	roundedTimeCount  int // times such as 1.79907E+12, whose resolution is coarser than a second

	skipped          []SkippedLines
	firstSyntaxError error
	dateLayout       string // of the latest date, which is tried first
}

// addRecord parses the two fields of a record, and adds a request or skips the line.
func (c *collector) addRecord(line int, r record) error {
	if r.skipReason != "" {
		c.skipLine(line, r.skipReason)
	}
	if r.skipReason != "" || r.isBlank {
		return nil
	}
	timeText, durationText := r.timeText, r.durationText
	loggedTime, timeErr := c.parseTime(timeText, c.timeColumn.unit)
	var duration time.Duration
	var durationErr error
	if c.hasEndTimes {
		duration, durationErr = c.parseEndTime(durationText, loggedTime)
	} else {
		duration, durationErr = c.parseDuration(durationText)
	}
	invalidTime, invalidDuration := errors.Is(timeErr, errSyntax), errors.Is(durationErr, errSyntax)
	switch {
	case invalidTime && invalidDuration:
		c.skipLine(line, skipNotRequest)
	case timeText == "":
		c.skipLine(line, skipMissingTime)
	case durationText == "" || durationText == "-":
		c.skipLine(line, skipMissingDuration)
	case invalidTime:
		c.skipLine(line, skipInvalidTime)
		c.recordSyntaxError(line, "time", timeText, "2027-01-31T15:04:05.123Z")
	case invalidDuration:
		c.skipLine(line, skipInvalidDuration)
		c.recordSyntaxError(line, "duration", durationText, "1.5ms")
	case timeErr != nil:
		return fmt.Errorf("line %d: the time %.40q %w", line, timeText, timeErr)
	case durationErr != nil:
		return fmt.Errorf("line %d: the duration %.40q %w", line, durationText, durationErr)
	case duration < 0:
		c.skipLine(line, skipNegativeDuration)
	default:
		loggedTime.line = line
		if c.requestCount == 0 {
			c.firstKind = r.kind
		}
		c.hasSeveralKinds = c.hasSeveralKinds || r.kind != c.firstKind
		fanOut, err := c.getFanOut(r, uint64(loggedTime.nanos)+uint64(duration))
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
		return c.addRequest(loggedTime, Request{Arrival: time.Duration(loggedTime.nanos), Duration: duration, FanOut: fanOut, route: c.routes.getIndex(r.route), Class: uint8(r.class)})
	}
	return nil
}

func (c *collector) addRequest(loggedTime timestamp, request Request) error {
	if c.requestCount == c.requestLimit {
		return c.newLimitError("more")
	}
	if c.requestCount == c.requestLimit/20 {
		// Fail early if the file is clearly too large. The factor of 1.5 allows for
		// fewer requests per byte in the rest of the file.
		if estimate := float64(c.requestCount) / getFractionRead(c.file); estimate > 1.5*float64(c.requestLimit) {
			return c.newLimitError("about " + units.FormatNumber(estimate))
		}
	}
	if c.requestCount == 0 || loggedTime.nanos < c.earliest.nanos {
		c.earliest = loggedTime
	}
	if c.requestCount == 0 || loggedTime.nanos > c.latest.nanos {
		c.latest = loggedTime
	}
	c.hasSubsecondTimes = c.hasSubsecondTimes || loggedTime.nanos%int64(time.Second) != 0
	if exponent := loggedTime.number.exponent; exponent > 0 && exponent+loggedTime.unit.exponent > seconds.exponent {
		c.roundedTimeCount++
	}
	if c.requestCount%chunkSize == 0 {
		c.chunks = append(c.chunks, make([]Request, 0, chunkSize))
	}
	chunk := &c.chunks[len(c.chunks)-1]
	*chunk = append(*chunk, request)
	c.requestCount++
	return nil
}

// getFractionRead returns the offset of file divided by its size, or 1 for a pipe.
func getFractionRead(file *os.File) float64 {
	offset, seekErr := file.Seek(0, io.SeekCurrent)
	info, statErr := file.Stat()
	if seekErr != nil || statErr != nil || info.Size() == 0 {
		return 1
	}
	return float64(offset) / float64(info.Size())
}

func (c *collector) newLimitError(actualCount string) error {
	return fmt.Errorf("the limit is %s requests, and this file has %s; keep only its busiest hours", units.FormatCount(int64(c.requestLimit)), actualCount)
}

func (c *collector) recordSyntaxError(line int, field, text, example string) {
	if c.firstSyntaxError == nil {
		c.firstSyntaxError = fmt.Errorf("line %d: the %s must be a number or have the form %s, got %.40q", line, field, example, text)
	}
}

func (c *collector) skipLine(line int, reason string) {
	if skip := c.findSkip(reason); skip != nil {
		skip.Lines++
		return
	}
	c.skipped = append(c.skipped, SkippedLines{Reason: reason, Lines: 1, FirstLine: line})
}

// findSkip returns nil if no line has been skipped for reason.
func (c *collector) findSkip(reason string) *SkippedLines {
	for i := range c.skipped {
		if c.skipped[i].Reason == reason {
			return &c.skipped[i]
		}
	}
	return nil
}

func (c *collector) countSkipped(reason string) int {
	if skip := c.findSkip(reason); skip != nil {
		return skip.Lines
	}
	return 0
}
