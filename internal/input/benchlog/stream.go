package benchlog

import (
	"bufio"
	"cmp"
	"regexp"
	"strings"
)

// A stream cleans the output of test binaries that ran one after another.
//
// Without -v, go test prints a benchmark's name, runs it, and then prints its
// measurements, so the benchmark's own output splits the result line. With -v it
// announces the name on a separate line, and prints the whole result afterwards.
type stream struct {
	*parser
	eventPackage string          // the package named by -json events
	partialLine  strings.Builder // the start of a line that -json has split
	lineNumber   int
	hasPassed    bool // some binary printed PASS
	isTruncated  bool // some binary's output ended without PASS
	binaryState
}

// binaryState is the state of the current test binary.
type binaryState struct {
	lines         []*cleanLine // parsed at the end, since only the ok line may name the package
	pendingName   string       // printed without -v, and its measurements have not followed yet
	announcedName string       // the latest name that -v announced
	isRunning     bool         // announcedName has no result or outcome yet
	ambiguous     *cleanLine   // the latest result, if it may be a name and the benchmark's own output
	fatalLine     string       // quotes a line that means a failure, unless PASS follows
	hasHeader     bool         // the goarch line has been read
	hasResult     bool         // since the header
	awaitsPackage bool         // the header's pkg line has not been read
	awaitsPass    bool         // a benchmark has started since the last PASS
}

const nameExpression = `Benchmark(?:[^\s\p{Ll}]\S*)?`

var (
	testLogPattern       = regexp.MustCompile(`(?:^|\s) {3}\S+\.go:\d+: `) // from b.Log
	announcementPattern  = regexp.MustCompile(`^` + nameExpression + `$`)
	paddedNamePattern    = regexp.MustCompile(`(` + nameExpression + `)(?: +\t| {3,})`)
	trailingNamePattern  = regexp.MustCompile(`(` + nameExpression + `)\s*$`)
	resultLikePattern    = regexp.MustCompile(nameExpression + `\s+\d+\s`)
	outcomePattern       = regexp.MustCompile(`--- (FAIL|SKIP): (\S+)`)
	packageStatusPattern = regexp.MustCompile(`^(ok|FAIL)\s+(\S+)\s+(?:[\d.]+s\b|\(cached\)|\[\w+ failed\])`)
	fatalPattern         = regexp.MustCompile(`^(?:FAIL$|panic: |fatal error: |signal: |exit status \d+$|\*\*\* Test killed)`)
	packagePathPattern   = regexp.MustCompile(`^pkg: +\S+/\S+$`)
	goVersionPattern     = regexp.MustCompile(`^go(?:-?version)?: +(?:\d|go\d|go version |devel)`)

	// These two lines are printed before the router has learnt their prefix.
	goosPattern = regexp.MustCompile(`goos: \w+$`)
	unitPattern = regexp.MustCompile(`\bUnit\s+\S+(?:\s+\w+=\S+)+$`)

	// The testing package pads the iteration count to 8 columns and each value to
	// at least 7, which distinguishes its measurements from other numbers and words.
	tabbedMeasurementsPattern = regexp.MustCompile(`(^\s*\d+| *\d+)((?:\t[-+. \dNaInfe]{7,} \S+|\t *\S+ ns/op)+)$`)
	spacedMeasurementsPattern = regexp.MustCompile(`(?:^|\s)\d+ {2,}\S+ ns/op(?: .*)?$`) // as copied from a web page
)

func (s *stream) flushPartialLine(lineNumber int) {
	s.processLine(lineNumber, stripControlCodes(s.partialLine.String()))
	s.partialLine.Reset()
}

func (s *stream) processLine(lineNumber int, line string) {
	s.lineNumber = lineNumber
	if s.isTestLog(line) || s.processUnpaddedResult(line) {
		return
	}
	line = strings.TrimRight(s.cutPaddedName(line), " \t")
	if s.processMeasurements(line) || s.processStatus(line) || s.processMetadata(strings.TrimSpace(line)) {
		return
	}
	if s.pendingName == "" && resultLikePattern.MatchString(line) {
		s.log.addWarning(lineNumber, "resembles a result, but is not a valid one", line)
	}
}

// isTestLog reports whether line is from b.Log, whose later lines are indented by 8 columns.
func (s *stream) isTestLog(line string) bool {
	if s.pendingName != "" {
		return false
	}
	if s.hasHeader && strings.HasPrefix(line, "        ") && strings.Contains(line, "Benchmark") {
		return true
	}
	if !strings.Contains(line, ".go:") {
		return false
	}
	match := testLogPattern.FindStringIndex(line)
	return match != nil && !paddedNamePattern.MatchString(line[:match[1]])
}

// processUnpaddedResult handles a valid result that lacks go test's padding. Either
// another program wrote it, or it includes a benchmark's own output.
func (s *stream) processUnpaddedResult(line string) bool {
	if !strings.HasPrefix(line, "Benchmark") {
		return false
	}
	if _, measurements := splitMeasurements(strings.TrimRight(line, " \t")); measurements != "" || !isValidResult(line) {
		return false
	}
	if s.pendingName != "" {
		s.log.addWarning(s.lineNumber, "is treated as a benchmark's own output", line)
		return true
	}
	name := strings.Fields(line)[0]
	s.ambiguous = s.appendResult(name, line[len(name):])
	return true
}

// cutPaddedName sets pendingName if line has the start of a result, and returns
// the text after the name. Output without a newline may precede the name.
func (s *stream) cutPaddedName(line string) string {
	match := paddedNamePattern.FindStringSubmatchIndex(line)
	if match == nil || s.pendingName != "" && match[0] > 0 {
		return line
	}
	if hasTab := line[match[1]-1] == '\t'; !hasTab && (!s.hasHeader || s.announcedName != "") {
		return line // spaces replace the tab only where a name is expected
	}
	s.skipPendingName()
	s.pendingName, s.awaitsPass = line[match[2]:match[3]], true
	return line[match[1]:]
}

// splitMeasurements splits line before the iteration count and values that go test
// printed at its end. measurements is empty if there are none.
func splitMeasurements(line string) (before, measurements string) {
	const countWidth = 8
	tail := line[max(len(line)-bufio.MaxScanTokenSize, 0):] // the patterns are slow on megabytes
	if match := tabbedMeasurementsPattern.FindStringSubmatch(tail); match != nil {
		before, count, values := strings.TrimSuffix(line, match[0]), match[1], match[2]
		if before != "" && len(count) < countWidth {
			return line, ""
		}
		if before != "" && len(count) > countWidth && count[0] != ' ' && !strings.HasSuffix(before, "\t") {
			count = "0" // some of the digits may be the benchmark's own output
		}
		return before, count + values
	}
	measurements = spacedMeasurementsPattern.FindString(tail)
	return strings.TrimSuffix(line, measurements), measurements
}

// processMeasurements joins the measurements at the end of line to their benchmark's name.
func (s *stream) processMeasurements(line string) bool {
	before, measurements := splitMeasurements(line)
	if measurements == "" {
		return false
	}
	switch match := trailingNamePattern.FindStringSubmatch(before); {
	case match != nil && (s.pendingName == "" || match[0] == before):
		s.skipPendingName()
		s.appendResult(match[1], measurements)
	case s.pendingName != "":
		s.appendResult(s.pendingName, measurements)
	case s.ambiguous != nil:
		s.ambiguous.text = "" // it was a name and the benchmark's own output
		s.appendResult(s.ambiguous.name, measurements)
	case s.isRunning: // not an announcement: the padding after the name was trimmed
		name := s.announcedName
		s.announcedName = ""
		s.appendResult(name, measurements)
	default:
		s.log.addWarning(s.lineNumber, "has measurements without a benchmark name", line)
	}
	return true
}

// processStatus handles the lines that report the state of a benchmark or a binary.
func (s *stream) processStatus(line string) bool {
	if match := outcomePattern.FindStringSubmatch(line); match != nil {
		if match[1] == "FAIL" {
			s.appendOutcome(&s.log.Failed, match[2], quoteLine(s.lineNumber, line))
			s.log.recordFailure(quoteLine(s.lineNumber, line))
		} else if strings.HasPrefix(match[2], "Benchmark") {
			s.appendOutcome(&s.log.Skipped, match[2], "it skipped itself")
		}
		s.pendingName, s.isRunning = "", false
		return true
	}
	if match := packageStatusPattern.FindStringSubmatch(line); match != nil {
		if match[1] == "ok" {
			s.markPassed()
		} else {
			s.fatalLine = cmp.Or(s.fatalLine, quoteLine(s.lineNumber, line))
		}
		s.endBinary(match[2])
		return true
	}
	switch line = strings.TrimSpace(line); {
	case line == "PASS":
		s.markPassed()
	case fatalPattern.MatchString(line):
		s.fatalLine = cmp.Or(s.fatalLine, quoteLine(s.lineNumber, line))
	case announcementPattern.MatchString(line):
		s.announcedName, s.isRunning = line, true
	default:
		return false
	}
	return true
}

// processMetadata keeps Unit lines, and the configuration lines that are not a
// benchmark's own output.
func (s *stream) processMetadata(line string) bool {
	switch {
	case strings.Contains(line, "Unit") && unitPattern.MatchString(line):
		line = unitPattern.FindString(line)
	case goosPattern.MatchString(line):
		line = goosPattern.FindString(line)
	case strings.HasPrefix(line, "goarch: "):
		if s.hasHeader || s.awaitsPass && (s.hasResult || s.pendingName != "") {
			s.endBinary("")
		}
		s.hasHeader, s.awaitsPackage, s.hasResult = true, true, false
	case s.pendingName != "":
		return false
	case strings.HasPrefix(line, "pkg: ") && (s.awaitsPackage || !s.hasHeader):
		s.awaitsPackage = false
	case packagePathPattern.MatchString(line) && !s.isRunning: // programs that rewrite results print only the changed keys
	case strings.HasPrefix(line, "cpu: ") && (!s.hasHeader || !s.hasResult && !s.isRunning):
	case goVersionPattern.MatchString(line):
	default:
		return false
	}
	s.appendLine(&cleanLine{text: line})
	return true
}

func (s *stream) appendResult(name, measurements string) *cleanLine {
	s.pendingName, s.isRunning, s.ambiguous = "", false, nil
	s.hasResult, s.awaitsPackage, s.awaitsPass = true, false, true
	if i := strings.LastIndex(name, s.announcedName); s.announcedName != "" && i > 0 && name[i-1] != '/' {
		name = name[i:] // output that starts with "Benchmark" precedes the name
	}
	line := &cleanLine{text: name + " " + measurements, name: name, isAnnounced: name == s.announcedName}
	s.appendLine(line)
	return line
}

func (s *stream) appendOutcome(outcomes *[]Outcome, name, reason string) {
	s.appendLine(&cleanLine{text: placeholderResult, name: name, outcomes: outcomes, reason: reason})
}

func (s *stream) appendLine(line *cleanLine) {
	if len(line.text) >= bufio.MaxScanTokenSize { // benchfmt would stop reading
		s.log.addWarning(s.lineNumber, "is ignored, because a result or metadata must be shorter than 64 KiB", line.text)
		return
	}
	line.number = s.lineNumber
	s.lines = append(s.lines, line)
}

// skipPendingName records that the output has continued without pendingName's measurements.
func (s *stream) skipPendingName() {
	if s.pendingName != "" {
		s.appendOutcome(&s.log.Skipped, s.pendingName, "no measurements follow its name")
		s.log.addWarning(s.lineNumber, "comes before any measurements of a benchmark", s.pendingName)
		s.pendingName = ""
	}
}

func (s *stream) markPassed() {
	s.fatalLine, s.hasPassed = "", true
	s.isRunning, s.awaitsPass, s.hasHeader = false, false, false
}

// endBinary parses the current binary's lines. packagePath is empty if it is unknown.
func (s *stream) endBinary(packagePath string) {
	if !s.awaitsPass {
		s.skipPendingName()
	}
	if s.pendingName == "" && s.isRunning && s.hasHeader {
		s.pendingName = s.announcedName
	}
	if s.pendingName != "" && s.fatalLine != "" {
		s.appendOutcome(&s.log.Failed, s.pendingName, s.fatalLine)
	} else if s.pendingName != "" {
		s.appendOutcome(&s.log.Unfinished, s.pendingName, "its output ends before its measurements")
	}
	s.log.recordFailure(s.fatalLine)
	s.parseLines(s.lines, cmp.Or(s.eventPackage, packagePath))
	s.isTruncated = s.isTruncated || s.awaitsPass
	s.binaryState = binaryState{}
}
