package trace

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/tidwall/gjson"
)

// maxNestingDepth is the deepest level of nested objects at which a key can be a column.
const maxNestingDepth = 8

// jsonSyntax has a JSON object on each line. A column's key is its gjson path.
type jsonSyntax struct{}

func (jsonSyntax) listColumns(line string) (names, keys []string) {
	object := gjson.Parse(extractObject(line))
	if !object.IsObject() || !gjson.Valid(object.Raw) {
		return nil, nil
	}
	return listKeys(object, "", "", 1)
}

func (jsonSyntax) splitLine(line string, _ []string, fields *lineFields) (skipReason string) {
	if fields.object = extractObject(line); fields.object == "" {
		return skipInvalidJSON
	}
	return ""
}

// listKeys returns a column for each key of object. A nested key is named outer.inner.
func listKeys(object gjson.Result, namePrefix, pathPrefix string, depth int) (names, paths []string) {
	for key, value := range object.ForEach {
		name, path := namePrefix+key.Str, pathPrefix+gjson.Escape(key.Str)
		if value.IsObject() && depth < maxNestingDepth {
			innerNames, innerPaths := listKeys(value, name+".", path+".", depth+1)
			names, paths = append(names, innerNames...), append(paths, innerPaths...)
		} else {
			names, paths = append(names, name), append(paths, path)
		}
	}
	return names, paths
}

// extractObject returns the JSON object at the end of line, or "" if there is
// none. It ignores a prefix, such as the one that journalctl adds.
func extractObject(line string) string {
	line = strings.TrimRight(line, ", \t\r\n")
	start := strings.IndexByte(line, '{')
	if start < 0 || !strings.HasSuffix(line, "}") {
		return ""
	}
	return line[start:]
}

func getJSONField(object, path string) string {
	switch value := gjson.Get(object, path); value.Type {
	case gjson.Number, gjson.True, gjson.False:
		return value.Raw // a float64 would round a Unix time in nanoseconds
	default:
		return strings.TrimSpace(value.Str)
	}
}

// zapConsoleSyntax has a time, a level, an optional logger and caller, a message and a JSON object, separated by tabs.
type zapConsoleSyntax struct{}

func (z zapConsoleSyntax) listColumns(line string) (names, keys []string) {
	var fields lineFields
	if z.splitLine(line, nil, &fields) != "" {
		return nil, nil
	}
	own := []string{"time", "level", "logger", "message"}
	names, keys = jsonSyntax{}.listColumns(fields.object)
	for i, name := range names {
		if _, err := findColumn(own, name); err == nil { // ginzap adds a time of its own, to the second
			names[i] = "fields." + name
		}
	}
	return append(own, names...), append(make([]string, len(own)), keys...)
}

func (zapConsoleSyntax) splitLine(line string, _ []string, fields *lineFields) (skipReason string) {
	end := strings.LastIndex(line, "\t{")
	if end < 0 {
		return skipNotRequest
	}
	loggedTime, rest, _ := strings.Cut(removeColors(line[:end]), "\t")
	level, rest, hasMessage := strings.Cut(rest, "\t")
	logger, _, _ := strings.Cut(rest, "\t")
	if fields.object = extractObject(line[end:]); !hasMessage || fields.object == "" {
		return skipNotRequest
	}
	fields.values = append(fields.values, loggedTime, level, logger, rest[strings.LastIndexByte(rest, '\t')+1:])
	return ""
}

// findGhzDetails returns the offset after the opening bracket of the requests in ghz's report, or 0 if head is not the start of one.
func findGhzDetails(head string) int {
	details := gjson.Get(head, "details")
	if !strings.HasPrefix(strings.TrimSpace(head), "{") || !details.IsArray() || !details.Get("0.latency").Exists() {
		return 0
	}
	return details.Index + 1
}

// An arrayReader puts each element of a JSON array on a line, so that they can be parsed
// concurrently, which encoding/json cannot do. It starts after the opening bracket.
type arrayReader struct {
	source                   io.Reader
	depth                    int // -1 after the closing bracket
	isInString, isAfterSlash bool
}

func (r *arrayReader) Read(p []byte) (int, error) {
	if r.depth < 0 {
		return 0, io.EOF
	}
	count, err := r.source.Read(p)
	for i, b := range p[:count] {
		switch {
		case r.isInString:
			r.isInString, r.isAfterSlash = b != '"' || r.isAfterSlash, b == '\\' && !r.isAfterSlash
		case b == '"':
			r.isInString = true
		case b == '{' || b == '[':
			r.depth++
		case b == '}' || b == ']':
			if r.depth--; r.depth < 0 {
				return i, checkNoSecondReport(io.MultiReader(bytes.NewReader(p[i:count]), r.source))
			}
		case b == '\n':
			p[i] = ' '
		case b == ',' && r.depth == 0:
			p[i] = '\n'
		}
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("the JSON is cut short before the end of its array")
	}
	return count, err
}

// checkNoSecondReport returns an error if rest, which follows the requests of a report, has more requests.
func checkNoSecondReport(rest io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(rest, headSize))
	if bytes.Contains(text, []byte(`"details"`)) && bytes.Contains(text, []byte(`"timestamp"`)) {
		return errors.New("the file has more than one report of ghz; give one at a time")
	}
	return err
}
