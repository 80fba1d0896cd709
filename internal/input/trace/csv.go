package trace

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

func newCSVReader(r io.Reader, delimiter rune) *csv.Reader {
	rows := csv.NewReader(r)
	rows.Comma = delimiter
	rows.FieldsPerRecord = -1
	rows.ReuseRecord = true
	rows.TrimLeadingSpace = delimiter != '\t' // it would trim the tab that ends an empty field
	return rows
}

// listCSVCandidates splits line at each possible delimiter, and interprets the
// result as a header or, if the format needs none, as a data row.
func (f format) listCSVCandidates(line string) []candidate {
	var candidates []candidate
	for _, delimiter := range ",;\t|" {
		if !strings.ContainsRune(line, delimiter) && (delimiter != ',' || strings.ContainsAny(line, ";\t|")) { // a file of arrivals may have one column
			continue
		}
		row, err := newCSVReader(strings.NewReader(line), delimiter).Read()
		if err != nil {
			continue
		}
		trimFields(row)
		l := layout{format: f, delimiter: delimiter}
		if f.inferHeader != nil {
			candidates = append(candidates, candidate{l, f.inferHeader(row)})
		}
		if f.inferHeader == nil || f.markerColumn != "" {
			l.headerFieldCount = len(row)
			candidates = append(candidates, candidate{l, row})
		}
	}
	return candidates
}

func trimFields(row []string) {
	for i, field := range row {
		row[i] = strings.TrimSpace(field)
	}
}

// detectNumberStyle infers the decimal separator from all the rows of head, so
// that 0,5 in a later row disambiguates 1,234 in an earlier one.
func (l *layout) detectNumberStyle(head string) numberStyle {
	style := numberStyle{pointMayGroup: l.delimiter == ';'}
	rows := newCSVReader(strings.NewReader(head), l.delimiter)
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return style
		}
		if err != nil || len(row) <= max(l.timeIndex, l.durationIndex) {
			continue
		}
		trimFields(row)
		timeText, durationText := row[l.timeIndex], row[l.durationIndex]
		if (findDateLayout(timeText) != "" || isNumber(timeText)) && isNumber(durationText) {
			style.observeNumber(timeText)
			style.observeNumber(durationText)
		}
	}
}

func (c *collector) readCSV(reader *textReader) error {
	// csv.Reader uses a bufio.Reader as its own buffer and consumes one row at a
	// time, so lines can be discarded from the buffer between two rows.
	buffer := bufio.NewReaderSize(reader, 1<<16)
	rows := newCSVReader(buffer, c.delimiter)
	pastHeader := c.headerFieldCount == 0
	discardedLines := 0 // missing from the line numbers that rows reports
	for {
		discardedLines += c.discardOtherRecordTypes(buffer)
		row, err := rows.Read()
		reader.endRecord()
		if parseErr, ok := errors.AsType[*csv.ParseError](err); ok {
			if parseErr.Line > parseErr.StartLine {
				return fmt.Errorf("line %d opens a quote that is not closed correctly, so the following lines cannot be parsed", discardedLines+parseErr.StartLine)
			}
			c.skipLine(discardedLines+parseErr.Line, skipInvalidQuote)
			continue
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		line, _ := rows.FieldPos(0)
		line += discardedLines
		if pastHeader {
			err = c.addRow(line, row)
		} else if pastHeader = c.applyHeader(row); !pastHeader {
			c.skipLine(line, skipAboveHeader)
		}
		if err != nil {
			return err
		}
	}
}

// discardOtherRecordTypes discards buffered lines for as long as their first field
// shows that they are not requests. It is an optimization for k6, which writes
// about 12 such lines per request: parsing them as CSV would take most of the time.
func (c *collector) discardOtherRecordTypes(buffer *bufio.Reader) (lineCount int) {
	skip := c.findSkip(skipOtherRecordType) // nil until addRow has skipped the first one
	if skip == nil || c.markerIndex != 0 {
		return 0
	}
	buffered, _ := buffer.Peek(buffer.Buffered()) // Peek and Discard cannot fail on buffered bytes
	for line := range bytes.Lines(buffered) {
		fieldEnd := bytes.IndexRune(line, c.delimiter)
		if fieldEnd <= 0 || line[len(line)-1] != '\n' || bytes.IndexByte(line, '"') >= 0 {
			break
		}
		if marker := strings.TrimSpace(string(line[:fieldEnd])); c.format.isRequest(marker) || strings.EqualFold(marker, c.format.markerColumn) {
			break
		}
		_, _ = buffer.Discard(len(line))
		lineCount++
	}
	skip.Lines += lineCount
	return lineCount
}

// applyHeader reports whether row is a header. If it is, l takes its column indexes from row.
func (l *layout) applyHeader(row []string) bool {
	trimFields(row)
	updated := *l
	if updated.locateColumns(row) != nil {
		return false
	}
	updated.headerFieldCount = len(row)
	*l = updated
	return true
}

func (c *collector) addRow(line int, row []string) error {
	getField := func(index int) string {
		if index >= len(row) {
			return ""
		}
		return strings.TrimSpace(row[index])
	}
	switch {
	case !slices.ContainsFunc(row, hasText):
		return nil
	case len(row) <= max(c.timeIndex, c.durationIndex, c.markerIndex):
		c.skipLine(line, skipNotRequest)
	case strings.EqualFold(getField(c.timeIndex), c.timeColumn.name) && c.applyHeader(row):
		c.skipLine(line, skipRepeatedHeader)
	case c.format.isRequest != nil && !c.format.isRequest(getField(c.markerIndex)):
		c.skipLine(line, skipOtherRecordType)
	case c.headerFieldCount > 0 && len(row) > c.headerFieldCount && slices.ContainsFunc(row[c.headerFieldCount:], hasText):
		c.skipLine(line, skipExtraFields)
	default:
		r, previousCount := c.selectRecord(getField), c.requestCount
		if err := c.addRecord(line, r); err != nil {
			return err
		}
		if c.requestCount == previousCount && !strings.ContainsAny(getField(c.timeIndex), "0123456789") {
			c.applyHeader(row) // it may be the header of a concatenated file with another column order
		}
	}
	return nil
}

func hasText(field string) bool { return strings.TrimSpace(field) != "" }
