// Package trace reads the arrival time and the duration of each request from the
// log of a load tester or a server.
//
// [Read] works in four stages:
//
//  1. It decompresses the file and decodes it to UTF-8 (reader.go), and removes any wrapper (wrapper.go).
//  2. It detects the format and the columns from the first lines (formats.go, detect.go).
//  3. It extracts the time and the duration of each record (csv.go, lines.go), and
//     parses them into a request (collector.go, value.go, number.go).
//  4. It validates, classifies, sorts and summarizes the requests (validate.go, class.go, build.go).
package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
)

// MaxRequests is the largest number of requests in a trace.
const MaxRequests = schema.MaxTraceRequests

// A value outside these limits almost always means that a column's unit is wrong.
const (
	maxTimeSpan       = 366 * 24 * time.Hour
	maxDuration       = 24 * time.Hour
	minMedianDuration = 100 * time.Nanosecond
	maxMedianDuration = 10 * time.Minute
)

// A Request is one logged request.
type Request struct {
	Arrival  time.Duration // offset from the arrival of the first request
	Duration time.Duration // as logged, so it includes any queueing in the system that wrote the log
	FanOut   uint16        // its tasks, or 0 if the trace does not say
	route    uint16        // in collector.routes
	Class    uint8         // an index of Trace.Classes
	// CallReduction is the percentage by which every call but the first is shorter than Duration. No log sets it.
	CallReduction uint8
}

// GetCallDuration returns the duration of the request's call with that index.
func (r Request) GetCallDuration(index uint64) time.Duration {
	if index == 0 {
		return r.Duration
	}
	return r.Duration - r.Duration/100*time.Duration(r.CallReduction)
}

// A Trace holds the requests of a log. Only its Summary is stored in results.
type Trace struct {
	Requests []Request // at least one; sorted by arrival, then by duration
	Summary  schema.TraceSummary

	Classes []schema.Class // the user's, or else the routes with most work; nil if there is only one

	HasDurations bool // otherwise each is 0

	TimeDescription, DurationDescription string         // how each column was interpreted, for display
	Skipped                              []SkippedLines // sorted by FirstLine
	Notes                                []string       // assumptions, for display
	Warnings                             []string       // signs that the requests are not what the user means
}

// A SkippedLines counts the lines that were skipped for one reason.
type SkippedLines struct {
	Reason    string `json:"reason"`
	Lines     int    `json:"lines"`
	FirstLine int    `json:"first_line"`
}

// Read reads the log at path, which may be gzipped. It stops early if ctx is canceled.
func Read(ctx context.Context, path string, options Options) (*Trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // closing a read-only file loses no data
	t, err := readFile(ctx, file, options, MaxRequests)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func readFile(ctx context.Context, file *os.File, options Options, requestLimit int) (*Trace, error) {
	reader, head, err := newTextReader(ctx, file)
	if err := cmp.Or(options.validate(), err); err != nil {
		return nil, err
	}
	c := &collector{file: file, requestLimit: requestLimit, hasFanOuts: options.HasFanOuts()}
	ghzOffset := findGhzDetails(head)
	if ghzOffset > 0 {
		c.layout, _, err = findLayout(`{"timestamp":"","latency":0,"error":"","status":""}`, []format{ghzFormat}, options)
	} else {
		c.layout, err = detectLayout(head, options)
	}
	switch {
	case err != nil:
	case ghzOffset > 0:
		_, _ = reader.text.Discard(ghzOffset) // those bytes are buffered
		err = c.readLines(reader, &arrayReader{source: reader})
	case c.format.syntax != nil:
		err = c.readLines(reader, reader)
	default:
		c.numberStyle = c.detectNumberStyle(head)
		err = c.readCSV(reader)
	}
	if errors.Is(err, errRecordTooLong) && vegetaPattern.MatchString(head) {
		err = fmt.Errorf("%w; %s", err, vegetaHint)
	}
	if err != nil {
		return nil, err
	}
	return c.buildTrace()
}
