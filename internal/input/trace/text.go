package trace

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-logfmt/logfmt"
)

// A template is the syntax of a text format, such as `[{time}] {status} {message...}|{took}`. A field
// ends at the text that follows it, and has spaces only if its name ends in "...". One that ends in "#" must be a whole number, and one
// that ends in "$" must end the line. Text before the first field may come anywhere in the line. A regular expression would take ten times as long.
type template struct {
	prefix string
	fields []templateField
}

type templateField struct {
	name, terminator            string
	hasSpaces, isNumber, isLast bool
}

func newTemplate(text string) template {
	parts := strings.Split(text, "{")
	t := template{prefix: parts[0]}
	for _, part := range parts[1:] {
		name, terminator, _ := strings.Cut(part, "}")
		name, hasSpaces := strings.CutSuffix(name, "...")
		name, isNumber := strings.CutSuffix(name, "#")
		name, isLast := strings.CutSuffix(name, "$")
		t.fields = append(t.fields, templateField{name, terminator, hasSpaces, isNumber, isLast})
	}
	return t
}

func (t template) listColumns(line string) (names, keys []string) {
	if t.splitLine(strings.TrimSpace(line), nil, new(lineFields)) != "" {
		return nil, nil
	}
	for _, field := range t.fields {
		names = append(names, field.name)
	}
	return names, names
}

func (t template) splitLine(line string, _ []string, fields *lineFields) (skipReason string) {
	line = strings.ReplaceAll(removeColors(line), `\"`, "'") // an escaped quote ends no field
	_, rest, found := strings.Cut(line, t.prefix)
	for i := 0; found && i < len(t.fields); i++ {
		field, value := t.fields[i], ""
		rest = strings.TrimLeft(rest, " ")
		if field.isLast {
			value = rest
		} else if field.terminator == "" {
			value, _, _ = strings.Cut(rest, " ")
		} else {
			value, rest, found = strings.Cut(rest, field.terminator)
		}
		if i == 0 && t.prefix == "" { // what precedes it is a prefix, as from docker or syslog
			value = value[strings.LastIndexByte(value, ' ')+1:]
		}
		found = found && (field.hasSpaces || strings.IndexByte(value, ' ') < 0) && (!field.isNumber || value != "" && strings.Trim(value, "0123456789") == "")
		fields.values = append(fields.values, strings.Trim(value, ` "`))
	}
	if !found {
		return skipNotRequest
	}
	return ""
}

var colorPattern = regexp.MustCompile("\x1b\\[[0-9;]*m")

func removeColors(line string) string {
	if strings.IndexByte(line, '\x1b') < 0 {
		return line
	}
	return colorPattern.ReplaceAllString(line, "")
}

// patternSyntax is the user's regular expression. Its named groups are the columns.
type patternSyntax struct{ *regexp.Regexp }

func (p patternSyntax) listColumns(line string) (names, keys []string) {
	if !p.MatchString(strings.TrimSpace(line)) {
		return nil, nil
	}
	return p.SubexpNames(), p.SubexpNames()
}

func (p patternSyntax) splitLine(line string, _ []string, fields *lineFields) (skipReason string) {
	offsets := p.FindStringSubmatchIndex(line)
	if offsets == nil {
		return skipNoMatch
	}
	for i := 0; i < len(offsets); i += 2 {
		fields.values = append(fields.values, line[max(offsets[i], 0):max(offsets[i+1], 0)])
	}
	if offsets[1] > 0 {
		fields.rest = strings.TrimLeft(line[offsets[1]:], " \t,;|")
	}
	return ""
}

// checkOneRecord returns an error if a match in head takes its time from one record of a line and its duration from another.
func (p patternSyntax) checkOneRecord(head string) error {
	for line := range strings.Lines(head) {
		line = strings.TrimSpace(line)
		offsets, lastStart := p.FindStringSubmatchIndex(line), 0
		for _, name := range []string{"time", "duration", "end"} {
			if i := p.SubexpIndex(name); i >= 0 && offsets != nil {
				lastStart = max(lastStart, offsets[2*i])
			}
		}
		var fields lineFields
		if i := p.SubexpIndex("duration"); i >= 0 && lastStart > 0 && p.splitLine(line[:lastStart], nil, &fields) == "" &&
			strings.ContainsAny(fields.values[i], "0123456789") && countSimilar(line, fields.values[p.SubexpIndex("time")]) > 1 {
			return fmt.Errorf("one match of --pattern spans several records of the line %.200q; write .*? in place of .*", line)
		}
	}
	return nil
}

// countSimilar returns how many parts of line have the form of example, with any digits.
func countSimilar(line, example string) int {
	return strings.Count(digitsPattern.ReplaceAllString(line, "0"), digitsPattern.ReplaceAllString(example, "0"))
}

var digitsPattern = regexp.MustCompile(`\d+`)

// logfmtSyntax has key=value pairs, as the text handler of log/slog writes them.
type logfmtSyntax struct{}

// visitPairs stops at the first syntax error, since the pairs before it are still valid.
func visitPairs(line string, visit func(key, value []byte)) {
	decoder := logfmt.NewDecoderSize(strings.NewReader(line), len(line)+1)
	for decoder.ScanRecord(); decoder.ScanKeyval(); {
		visit(decoder.Key(), decoder.Value())
	}
}

func (logfmtSyntax) listColumns(line string) (names, keys []string) {
	visitPairs(line, func(key, value []byte) {
		if value != nil && !slices.Contains(names, string(key)) {
			names = append(names, string(key))
		}
	})
	return names, names
}

func (logfmtSyntax) splitLine(line string, keys []string, fields *lineFields) (skipReason string) {
	fields.values = append(fields.values, make([]string, len(keys))...)
	skipReason = skipNotRequest
	visitPairs(line, func(key, value []byte) {
		if i := slices.IndexFunc(keys, func(known string) bool { return known == string(key) }); i >= 0 && fields.values[i] == "" {
			fields.values[i], skipReason = string(value), ""
		}
	})
	return skipReason
}
