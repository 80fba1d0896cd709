// Package benchlog reads the output of go test -bench, or of a test binary, as
// terminals and CI systems record it: with -v or -json, in colour, with a prefix on
// every line, and mixed with the benchmarks' own output.
//
// Each line passes through three stages:
//   - The router removes escape codes, prefixes and JSON, and selects the stream
//     of the job or package that printed the line.
//   - The stream drops the benchmarks' own output, rejoins the result lines that
//     it has split, and detects failures and skips.
//   - The parser passes the cleaned lines to x/perf's benchfmt.Reader.
package benchlog

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Log is the content of one input. A run that failed is data here, not an error.
type Log struct {
	Results []Result
	// Skipped lists the benchmarks that reported no value and did not fail. Without
	// -v, go test does not print one that skips in its first iteration.
	Skipped []Outcome
	// Failed lists the benchmarks and tests that failed, and their parents.
	Failed []Outcome
	// Unfinished lists the benchmarks that were running when their output ended.
	Unfinished []Outcome
	// Failure quotes the first line that shows that the run failed, or is empty.
	Failure string
	// Passed reports that nothing failed, and that PASS or ok followed every
	// result. It is false if the log is truncated, or those lines were removed.
	Passed bool

	Units Units
	// Config has the distinct values of goos, goarch, cpu and go (its version).
	Config   map[string][]string
	Warnings []string // about lines that resemble results or metadata and were not used
}

// An ID names a benchmark.
type ID struct {
	Package string // empty if the log does not say
	Name    string // as printed, such as BenchmarkSort/n=10-4
}

// A Result is one sample of one benchmark.
type Result struct {
	ID
	// Procs is the suffix of the name, or 1. Only with -v can a sub-benchmark
	// called n-4 at GOMAXPROCS 1 be distinguished from one called n at 4.
	Procs      int
	Iterations int64 // 0 if the benchmark's own output is joined to the count
	Values     []Value
}

// A Value is a finite measurement, in a unit normalized by [Tidy].
type Value struct {
	Value float64
	Unit  string
}

// An Outcome is a benchmark without a result. Its name lacks the GOMAXPROCS
// suffix if it ended in its first iteration, before go test chose one.
type Outcome struct {
	ID
	Reason string
}

// SplitProcs splits a name from its GOMAXPROCS suffix, which go test omits for 1.
func SplitProcs(name string) (stem string, procs int) {
	if i := strings.LastIndexByte(name, '-'); i >= 0 {
		if n, err := strconv.ParseUint(name[i+1:], 10, 16); err == nil && n > 1 {
			return name[:i], int(n)
		}
	}
	return name, 1
}

const maxLineLength = 64 << 20

// Read reads UTF-8, or UTF-16 with a byte order mark. It returns an error only if
// r does, or if a line is longer than 64 MiB.
func Read(r io.Reader) (*Log, error) {
	log := &Log{Units: Units{}, Config: map[string][]string{}}
	router := router{parser: &parser{log: log}, streamsByOrigin: map[origin]*stream{}}
	// A bufio.Scanner would take quadratic time on a long line, since the decoder returns 4 KiB at a time.
	input := &io.LimitedReader{R: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
	reader := bufio.NewReader(input)
	for lineNumber, isLast := 1, false; !isLast; lineNumber++ {
		input.N = maxLineLength + 1
		line, err := reader.ReadString('\n')
		if isLast = errors.Is(err, io.EOF); err != nil && !isLast {
			return nil, err
		}
		if line = strings.TrimSuffix(line, "\n"); len(line) > maxLineLength {
			return nil, fmt.Errorf("line %d is longer than %d MiB", lineNumber, maxLineLength>>20)
		}
		router.routeLine(lineNumber, line)
	}
	log.Passed = router.closeStreams() && log.Failure == "" && log.Unfinished == nil
	return log, nil
}

func (l *Log) addWarning(lineNumber int, problem, text string) {
	l.Warnings = append(l.Warnings, fmt.Sprintf("line %d %s: %.100q", lineNumber, problem, strings.TrimSpace(text)))
}

// recordFailure keeps the first description that is not empty.
func (l *Log) recordFailure(description string) {
	l.Failure = cmp.Or(l.Failure, description)
}

func quoteLine(lineNumber int, line string) string {
	return fmt.Sprintf("line %d is %.200q", lineNumber, strings.TrimSpace(line))
}
