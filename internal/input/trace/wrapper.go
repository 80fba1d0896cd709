package trace

import (
	"cmp"
	"io"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// A wrapper is a kind of file whose lines must be converted before their format is recognised.
type wrapper struct {
	matches func(firstLine string) bool
	// convert appends to text the lines that line stands for, each with its newline.
	convert func(text []byte, line string) []byte
}

// wrappers are removed in order, so a container's log can hold any of the later ones.
var wrappers = []wrapper{
	{hasJSONKeys("MESSAGE", "__REALTIME_TIMESTAMP"), convertJournalEntry},
	{isDockerEntry, convertDockerEntry},
	{regexp.MustCompile(`^\s*\{\s*"resource(Spans|Metrics|Logs)"`).MatchString, convertSpans},
	{regexp.MustCompile(`(?i)^#(Version|Software|Fields|Date):`).MatchString, convertW3CLine},
}

func hasJSONKeys(keys ...string) func(string) bool {
	return func(line string) bool {
		for _, key := range keys {
			if !gjson.Get(line, key).Exists() {
				return false
			}
		}
		return true
	}
}

// isDockerEntry allows one more key, attrs. A service's own line with those names has more.
func isDockerEntry(line string) bool {
	return hasJSONKeys("log", "stream", "time")(line) && gjson.Get(line, "@keys.#").Int() <= 4
}

// convertJournalEntry reads a line of journalctl -o json, which writes a message with control characters as an array of bytes.
func convertJournalEntry(text []byte, line string) []byte {
	message := gjson.Get(line, "MESSAGE")
	if message.Type == gjson.Null && hasText(line) { // a long message, without --all
		return append(text, "null\n"...) // so that it is counted as skipped
	}
	if !message.IsArray() {
		return append(append(text, message.Str...), '\n')
	}
	for _, value := range message.ForEach {
		text = append(text, byte(value.Int()))
	}
	return append(text, '\n')
}

// convertDockerEntry reads a line of the json-file driver. It splits a long line into entries, of which only the last has the newline.
func convertDockerEntry(text []byte, line string) []byte {
	if message := gjson.Get(line, "log"); message.Exists() {
		return append(text, message.Str...)
	}
	return append(append(text, line...), '\n')
}

// convertSpans turns one export request of OpenTelemetry's JSON encoding into an object for each span, with its attributes as keys.
func convertSpans(text []byte, line string) []byte {
	if !gjson.Valid(line) {
		return append(text, line[:min(len(line), 1)]+"\n"...) // so that it is counted as skipped
	}
	for _, resource := range gjson.Get(line, "resourceSpans").ForEach {
		service := resource.Get(`resource.attributes.#(key=="service.name").value.stringValue`).Raw
		for _, scope := range resource.Get("scopeSpans").ForEach {
			for _, span := range scope.Get("spans").ForEach {
				text = append(text, '{')
				var attributes gjson.Result
				for key, value := range span.ForEach {
					switch key.Str {
					case "attributes":
						attributes = value
					case "startTimeUnixNano", "endTimeUnixNano", "kind", "name":
						text = appendMember(text, key.Raw, value.Raw)
					}
				}
				for _, attribute := range attributes.ForEach {
					text = appendMember(text, attribute.Get("key").Raw, attribute.Get("value.*Value").Raw)
				}
				text = append(appendMember(text, `"service.name"`, service), `"otlp":true}`+"\n"...)
			}
		}
	}
	return text
}

func appendMember(text []byte, key, value string) []byte {
	if key == "" || value == "" {
		return text
	}
	return append(append(append(append(text, key...), ':'), value...), ',')
}

var w3cDatePattern = regexp.MustCompile(`^\d{4}-\d\d-\d\d[ \t]\d\d:`)

// convertW3CLine turns the W3C extended log format into tab-separated values, in which a leading date and time are one column.
func convertW3CLine(text []byte, line string) []byte {
	if strings.HasPrefix(line, "#") {
		if directive, names, _ := strings.Cut(line, ":"); strings.EqualFold(directive, "#Fields") {
			text = append(text, strings.TrimPrefix(strings.Join(strings.Fields(names), "\t"), "date\t")...)
		}
		return append(text, '\n')
	}
	start, isQuoted := len(text), false
	hasTabs, hasQuotedValues := strings.Contains(line, "\t"), strings.Count(line, `"`)%2 == 0
	for _, b := range []byte(line) {
		switch {
		case b == '"':
			isQuoted = hasQuotedValues && !isQuoted
		case b == ' ' && !isQuoted && !hasTabs:
			text = append(text, '\t')
		default:
			text = append(text, b)
		}
	}
	if w3cDatePattern.MatchString(line) {
		text[start+len("2006-01-02")] = 'T'
	}
	return append(text, '\n')
}

func (w wrapper) convertBlock(block string) []byte {
	text := make([]byte, 0, len(block))
	for line := range strings.Lines(block) {
		text = w.convert(text, strings.TrimRight(line, "\r\n"))
	}
	return text
}

// A convertingReader reads the converted blocks of a file.
type convertingReader struct {
	blocks *blockMapper[[]byte]
	unread []byte
}

func (r *convertingReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		var found bool
		if r.unread, found = r.blocks.next(); !found {
			return 0, cmp.Or(r.blocks.scanner.Err(), io.EOF)
		}
	}
	count := copy(p, r.unread)
	r.unread = r.unread[count:]
	return count, nil
}
