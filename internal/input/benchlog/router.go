package benchlog

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// A router removes what a terminal, a CI system or -json has added to each line,
// and passes the line to the stream of the job or package that printed it.
//
// CI systems have too many prefixes to list. Instead, the text before a marker, a
// line that only go test prints, is learnt as a prefix in which the numbers may vary.
type router struct {
	parser          *parser
	prefixes        []*regexp.Regexp
	lastPrefix      string // the pattern that matched last, whose stream receives lines that match none
	streams         []*stream
	streamsByOrigin map[origin]*stream
}

type origin struct{ job, prefix, packagePath string }

const numberExpression = ` *\d+(?:[-/:.,T]\d+)*` // also a date or a time

var (
	// Jenkins's hidden notes; colour and cursor codes, also as gh spells them; links and Buildkite's timestamps.
	escapePattern          = regexp.MustCompile(`\x1b\[8mha:[^\x1b]*|(?:\x1b|\^\[)\[[0-9;:?]*[A-Za-z]|\x1b[\]_][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b\(B`)
	githubTimestampPattern = regexp.MustCompile(`^\d{4}-\d\d-\d\dT[\d:]{8}\.\d{7}Z ?`)
	markerPattern          = regexp.MustCompile(`^(|.*?[^\pL\d])(?:goarch: \w+|ok {2,}\t?\S+\s+[\d.]+s|FAIL\s+\S+\s+(?:[\d.]+s|\[\w+ failed\]))[ \t]*$`)
	// The first group is the number of a container or a build step, which does not vary.
	numberPattern = regexp.MustCompile(`(#\d+|\pL[-_]\d+(?:$|[^-:.\d]))|` + numberExpression)
)

func (r *router) routeLine(lineNumber int, line string) {
	job, line := cutGitHubJob(stripControlCodes(line))
	if r.routeEvent(lineNumber, job, line) {
		return
	}
	r.learnPrefix(line)
	prefixLength := -1
	for _, prefix := range r.prefixes {
		if match := prefix.FindStringIndex(line); match != nil && match[1] > prefixLength {
			r.lastPrefix, prefixLength = prefix.String(), match[1]
		}
	}
	r.getStream(origin{job: job, prefix: r.lastPrefix}).processLine(lineNumber, line[max(prefixLength, 0):])
}

func (r *router) getStream(key origin) *stream {
	if r.streamsByOrigin[key] == nil {
		r.streamsByOrigin[key] = &stream{parser: r.parser, eventPackage: key.packagePath}
		r.streams = append(r.streams, r.streamsByOrigin[key])
	}
	return r.streamsByOrigin[key]
}

// stripControlCodes removes escape codes, byte order marks (concatenated files have
// several) and trailing carriage returns.
func stripControlCodes(line string) string {
	if strings.Contains(line, "\x1b") || strings.Contains(line, "^[") {
		line = escapePattern.ReplaceAllString(line, "")
	}
	return strings.TrimRight(strings.ReplaceAll(line, "\ufeff", ""), "\r")
}

// cutGitHubJob removes the job, step and timestamp that gh run view --log puts before
// a line. This cannot wait for a marker, since a job may be named Benchmark.
func cutGitHubJob(line string) (job, rest string) {
	job, rest, _ = strings.Cut(line, "\t")
	_, rest, _ = strings.Cut(rest, "\t")
	if timestamp := githubTimestampPattern.FindString(rest); timestamp != "" {
		return job, rest[len(timestamp):]
	}
	return "", line
}

// learnPrefix adds the prefix of line to r.prefixes, if line is a marker.
func (r *router) learnPrefix(line string) {
	const maxPrefixCount, maxMarkerLength = 32, 1000
	mayBeMarker := strings.Contains(line, "goarch: ") || strings.Contains(line, "ok  ") || strings.Contains(line, "FAIL")
	if !mayBeMarker || len(line) > maxMarkerLength {
		return
	}
	match := markerPattern.FindStringSubmatch(line)
	if match == nil || testLogPattern.MatchString(match[1]) {
		return
	}
	pattern := buildPrefixPattern(strings.ToValidUTF8(match[1], "\ufffd"))
	if slices.ContainsFunc(r.prefixes, func(prefix *regexp.Regexp) bool { return prefix.String() == pattern }) {
		return
	}
	if first := r.streamsByOrigin[origin{}]; r.prefixes == nil && first != nil {
		delete(r.streamsByOrigin, origin{}) // the earlier lines had this prefix too
		r.streamsByOrigin[origin{prefix: pattern}] = first
	}
	if len(r.prefixes) == maxPrefixCount {
		r.prefixes = r.prefixes[1:]
	}
	r.prefixes = append(r.prefixes, regexp.MustCompile(pattern))
}

// buildPrefixPattern returns a pattern that matches prefix with any timestamp or line number.
func buildPrefixPattern(prefix string) string {
	pattern, offset := "^", 0
	for _, match := range numberPattern.FindAllStringSubmatchIndex(prefix, -1) {
		if isConstant := match[2] >= 0; !isConstant {
			pattern += regexp.QuoteMeta(prefix[offset:match[0]]) + numberExpression
			offset = match[1]
		}
	}
	return pattern + regexp.QuoteMeta(prefix[offset:])
}

var eventActions = []string{"start", "run", "pause", "cont", "pass", "bench", "fail", "output", "skip", "attr", "artifacts", "build-output", "build-fail"}

// routeEvent reports whether line is an event of go test -json. One line of output
// can span several events.
func (r *router) routeEvent(lineNumber int, job, line string) bool {
	start := strings.Index(line, `{"`)
	if start < 0 || !strings.Contains(line, `"Action"`) || strings.Contains(line[:start], " \t") {
		return false
	}
	var event struct{ Action, Package, Test, Output string }
	if err := json.Unmarshal([]byte(line[start:]), &event); err != nil {
		r.parser.log.addWarning(lineNumber, "is a malformed event of go test -json", line[start:])
		return true
	}
	if !slices.Contains(eventActions, event.Action) {
		return false
	}
	s := r.getStream(origin{job: job, packagePath: event.Package})
	switch {
	case event.Action == "output":
		for part := range strings.Lines(event.Output) {
			text, isComplete := strings.CutSuffix(part, "\n")
			s.partialLine.WriteString(text)
			if isComplete {
				s.flushPartialLine(lineNumber)
			}
		}
	case event.Action == "fail", event.Action == "build-fail":
		s.log.recordFailure(quoteLine(lineNumber, line[start:]))
	case event.Action == "start":
		s.awaitsPass = true
	case event.Test == "" && (event.Action == "pass" || event.Action == "skip"):
		s.markPassed()
	}
	return true
}

// closeStreams ends every stream, and reports whether one passed and none is truncated.
func (r *router) closeStreams() bool {
	hasPassed, isTruncated := false, false
	for _, s := range r.streams {
		s.flushPartialLine(s.lineNumber)
		s.endBinary("")
		hasPassed, isTruncated = hasPassed || s.hasPassed, isTruncated || s.isTruncated
	}
	return hasPassed && !isTruncated
}
