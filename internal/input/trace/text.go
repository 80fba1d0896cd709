package trace

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-logfmt/logfmt"
)

// A template is the syntax of a text format, such as `[{time}] {status} {message...}|{took}`. A field
// ends at the text that follows it, and has spaces only if its name ends in "...". One that ends in "#" must be a whole number. Text before the
// first field may come anywhere in the line. A regular expression would take ten times as long.
type template struct {
	prefix string
	fields []templateField
}

type templateField struct {
	name, terminator    string
	hasSpaces, isNumber bool
}

func newTemplate(text string) template {
	parts := strings.Split(text, "{")
	t := template{prefix: parts[0]}
	for _, part := range parts[1:] {
		name, terminator, _ := strings.Cut(part, "}")
		name, hasSpaces := strings.CutSuffix(name, "...")
		name, isNumber := strings.CutSuffix(name, "#")
		t.fields = append(t.fields, templateField{name, terminator, hasSpaces, isNumber})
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
	_, rest, found := strings.Cut(removeColors(line), t.prefix)
	for i := 0; found && i < len(t.fields); i++ {
		field, value := t.fields[i], ""
		rest = strings.TrimLeft(rest, " ")
		if field.terminator == "" {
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
	if fields.values = p.FindStringSubmatch(line); fields.values == nil {
		return skipNoMatch
	}
	return ""
}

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
