package subprocess

import (
	"bytes"
	"fmt"
	"os"
)

// childOutput keeps, in bounded space, what matters of all that a child prints.
type childOutput struct {
	first []byte // how it began
	line  []byte // the line being written
	last  []byte // the last line that was not blank
	fatal []byte // the last line in which the runtime gave up
}

func (o *childOutput) Write(text []byte) (int, error) {
	const maxPrefixBytes, maxLineBytes = 64 << 10, 300
	o.first = appendUpTo(o.first, text, maxPrefixBytes)
	for part := range bytes.Lines(text) {
		o.line = appendUpTo(o.line, part, maxLineBytes)
		if part[len(part)-1] == '\n' {
			o.endLine()
		}
	}
	return len(text), nil
}

func appendUpTo(kept, more []byte, limit int) []byte {
	return append(kept, more[:min(len(more), limit-len(kept))]...)
}

func (o *childOutput) endLine() {
	line := bytes.TrimSpace(o.line)
	switch {
	case bytes.HasPrefix(o.line, []byte("panic: ")), bytes.HasPrefix(o.line, []byte("fatal error: ")):
		o.fatal = append(o.fatal[:0], bytes.TrimSuffix(line, []byte(" [recovered, repanicked]"))...)
	case len(line) > 0:
		o.last = append(o.last[:0], line...)
	}
	o.line = o.line[:0]
}

// describeExit gives the runtime's reason for the child's end, or else its last line.
func (o *childOutput) describeExit(state *os.ProcessState) string {
	switch {
	case o.fatal != nil:
		return string(o.fatal)
	case o.last != nil:
		return fmt.Sprintf("the process ended early (%s) after printing %q", state, o.last)
	}
	return fmt.Sprintf("the process ended early (%s)", state)
}
