// Package progress shows what a long command is doing.
package progress

import (
	"io"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"
	"golang.org/x/term"

	"github.com/poolbench/poolbench/internal/units"
)

// A Status shows progress: one line that is redrawn on a terminal, and elsewhere
// a plain line every few seconds. It draws only when it is called, so it adds no
// thread to compete with a sample.
type Status struct {
	output    io.Writer
	width     int // 0 if output is not a terminal
	lastShown time.Time
}

// New returns a Status that writes to output.
func New(output io.Writer) *Status {
	s := &Status{output: output}
	if file, ok := output.(interface{ Fd() uintptr }); ok {
		s.width, _, _ = term.GetSize(int(file.Fd())) // the width is 0 on error
	}
	return s
}

// Show displays the result of formatLine, at most every 250 ms on a terminal and every 3 s elsewhere.
func (s *Status) Show(formatLine func() string) {
	switch elapsed := time.Since(s.lastShown); {
	case s.width > 0 && elapsed >= 250*time.Millisecond:
		s.draw(formatLine())
	case elapsed >= 3*time.Second:
		s.Note(formatLine())
	default:
		return
	}
	s.lastShown = time.Now()
}

func (s *Status) draw(line string) {
	s.write("\r" + text.Pad(text.Snip(units.ReplaceControls(line), s.width-1, "…"), s.width-1, ' ') + "\r")
}

// Note writes a permanent line.
func (s *Status) Note(line string) {
	s.Clear()
	s.write(units.ReplaceControls(line) + "\n")
}

// Clear removes the line that Show drew.
func (s *Status) Clear() {
	if s.width > 0 {
		s.draw("")
	}
}

// write ignores errors, since a failure to show progress must not fail the run.
func (s *Status) write(text string) { _, _ = io.WriteString(s.output, text) }

// ShowText is Show for a line that is already formatted.
func (s *Status) ShowText(line string) { s.Show(func() string { return line }) }
