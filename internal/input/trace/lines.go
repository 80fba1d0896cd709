package trace

import (
	"io"
	"slices"
	"strings"
)

// A lineSyntax is how a format with one record on each line names and separates its fields.
type lineSyntax interface {
	// listColumns returns the names of the fields of line and their keys, or nil if line is not a record.
	listColumns(line string) (names, keys []string)
	// splitLine prepares line for getField. It returns the reason to skip it, if it is not a record.
	splitLine(line string, keys []string, fields *lineFields) (skipReason string)
}

// lineFields holds the fields of one line: the values of its first columns, and a JSON object with the rest.
type lineFields struct {
	values []string
	object string
	rest   string // of the line, if that may hold more records
}

// A record is the result of parsing one line or row: two fields, a reason to skip it, or isBlank.
type record struct {
	timeText, durationText string
	kind                   string // see format.kindColumn
	route, fanOutText      string
	class                  int
	skipReason             string
	continuesLine          bool // it is not the first record of its line
	isBlank                bool
}

// selectRecord applies the marker and the exclusions to a line or a row.
func (l *layout) selectRecord(getField func(index int) string) record {
	if l.format.isRequest != nil && !l.format.isRequest(getField(l.markerIndex)) {
		return record{skipReason: skipOtherRecordType}
	}
	r := record{timeText: getField(l.timeIndex), durationText: "0"}
	if l.durationColumn.name != "" {
		r.durationText = getField(l.durationIndex)
	}
	if l.kindColumn != "" {
		r.kind, _, _ = strings.Cut(getField(l.kindIndex), "|") // Istio has inbound|80||
	}
	for _, e := range l.exclusions {
		if e.matches(getField(e.index), r.durationText) && r.timeText != "" {
			return record{skipReason: e.reason}
		}
	}
	if l.routeColumn != "" {
		r.route = getRoute(getField(l.routeIndex))
	}
	if l.options.FanOutColumn != "" {
		r.fanOutText = getField(l.fanOutIndex)
	}
	isExcluded := func(e locatedExclusion) bool { return e.matches(getField(e.index), "") }
	for r.class < len(l.classExclusions) && slices.ContainsFunc(l.classExclusions[r.class], isExcluded) {
		r.class++
	}
	return r
}

// parseLine may reuse the memory of fields, which may be nil.
func (l *layout) parseLine(line string, fields *lineFields) record {
	if fields == nil {
		fields = new(lineFields)
	}
	if line = strings.TrimSpace(line); line == "" {
		return record{isBlank: true}
	}
	fields.values = fields.values[:0]
	if reason := l.format.syntax.splitLine(line, l.keys, fields); reason != "" {
		return record{skipReason: reason}
	}
	return l.selectRecord(func(index int) string {
		if index < len(fields.values) {
			return fields.values[index]
		}
		return getJSONField(fields.object, l.keys[index])
	})
}

// readLines reads lines, which is reader or comes from it.
func (c *collector) readLines(reader *textReader, lines io.Reader) error {
	blocks, line := newBlockMapper(reader, lines, c.parseBlock), 0
	for records, found := blocks.next(); found; records, found = blocks.next() {
		for _, r := range records {
			if !r.continuesLine {
				line++
			}
			if err := c.addRecord(line, r); err != nil {
				return err
			}
		}
	}
	return blocks.scanner.Err()
}

// parseBlock returns the records of block, at least one for each line. It is safe to call
// concurrently, because only the layout of a CSV file changes after detection.
func (l *layout) parseBlock(block string) []record {
	records := make([]record, 0, strings.Count(block, "\n")+1)
	var fields lineFields
	for line := range strings.Lines(block) {
		records = append(records, l.parseLine(line, &fields))
		for fields.rest != "" {
			line, fields.rest = fields.rest, ""
			if r := l.parseLine(line, &fields); r.skipReason != skipNoMatch {
				r.continuesLine = true
				records = append(records, r)
			}
		}
	}
	return records
}
