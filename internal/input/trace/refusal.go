package trace

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/poolbench/poolbench/internal/units"
)

// summaryFormats have no row for each request, so they are refused even if the user names their columns.
var summaryFormats = []struct {
	pattern *regexp.Regexp
	message string
}{
	{
		regexp.MustCompile(`(?im)^.*(User Count|Request Count).*Requests/s`),
		"this is Locust's summary, which has no row for each request; use the service's access log, or write start_time and response_time from a listener of events.request",
	},
	{regexp.MustCompile(`(?im)^"?Label"?.{1,2}# Samples`), "this is JMeter's summary, which has no row for each request; use the file that jmeter -l writes"},
	{regexp.MustCompile(`(?im)^duration \(ms\).status.error`), "this is ghz's CSV, which has no times; run ghz with --format json"},
	{regexp.MustCompile(`(?m)^\s*Thread Stats\s+Avg`), "this is the summary of wrk or wrk2, which has no row for each request; use the service's access log"},
	{
		regexp.MustCompile(`(?m)^(Summary report @|Metrics for period to:)|"(vusers\.created|scenariosCreated|firstCounterAt)"\s*:`),
		"this is artillery's summary, which has no row for each request; use the service's access log",
	},
}

// unsupportedFormats are the files that users commonly pass by mistake, each
// with a substring that identifies it.
var unsupportedFormats = []struct{ substring, message string }{
	{"Success rate:", "this is oha's summary; run oha with --output-format csv"},
	{`"latencyPercentiles"`, "this is oha's summary; run oha with --output-format csv"},
	{"Response time histogram:", "this is a summary; run hey with -o csv, or ghz with --format json"},
	{"\x08BytesOut", "this is vegeta's binary output; convert it with `vegeta encode --to csv`"},
	{"<testResults", "this is JMeter's XML; save the results as CSV"},
	{"PK\x03\x04", "this is a workbook or a zip archive; save it as CSV, or unzip it"},
}

var (
	jsonArrayPattern = regexp.MustCompile(`^\s*\[\s*\{`)
	vegetaPattern    = regexp.MustCompile(`^(\{"attack":|\d{19},\d+,\d+,)`)
	commonLog        = newTemplate(commonLogPrefix)
)

const vegetaHint = "vegeta logs each response's body, so run vegeta attack with -max-body=0"

func newUnknownFormatError(head string, probableHeader []string, options Options) error {
	firstLine, _, hasNewline := strings.Cut(head, "\n")
	switch {
	case !hasText(head):
		return errors.New("the file is empty")
	case jsonArrayPattern.MatchString(head):
		return errors.New("this is a JSON array; write one object per line, as `jq -c '.[]'` does")
	case strings.HasPrefix(strings.TrimSpace(head), "{") && strings.Contains(head, `"resourceSpans"`):
		return errors.New("this is OpenTelemetry's JSON over several lines; write each export on one line, as `jq -c .` does")
	case !hasNewline && len(head) >= headSize && vegetaPattern.MatchString(head):
		return fmt.Errorf("the first line is longer than the limit of %s; %s", units.FormatBytes(headSize), vegetaHint)
	case options.Pattern != nil && probableHeader == nil:
		return fmt.Errorf("--pattern matches no line in the first %s, such as %.200q", units.FormatBytes(headSize), firstLine)
	}
	for _, unsupported := range unsupportedFormats {
		if strings.Contains(head, unsupported.substring) {
			return errors.New(unsupported.message)
		}
	}
	if names, _ := commonLog.listColumns(firstLine); names != nil && options.listKeys() == nil && options.Duration.name == "" {
		return errors.New("this is an access log with no duration that is recognised. End its format with rt=$request_time in nginx, or with %D in Apache or Tomcat. " +
			"If it has a duration elsewhere, describe a line with --pattern. --duration-column none reads only its arrivals")
	}
	if len(probableHeader) < 2 {
		return fmt.Errorf("the first %s has no CSV header, JSON, logfmt or known format. Describe a line with --pattern, "+
			"a regular expression with the groups (?P<time>...) and (?P<duration>...)", units.FormatBytes(headSize))
	}
	message := "this is not a known format; describe a line with --pattern, or name both of its columns with --time-column and --duration-column"
	for _, c := range []Column{options.End, options.Duration, options.Time} {
		if _, err := findColumn(probableHeader, c.name); c.name != "" && c.name != noDuration && err != nil {
			message = fmt.Sprintf("found no column %q; write NAME, or NAME:UNIT with one of the units s, ms, us and ns", c.name)
		}
	}
	for _, key := range options.listKeys() {
		if _, err := findColumn(probableHeader, key[1]); err != nil {
			message = fmt.Sprintf("%s: found no column %q", key[0], key[1])
		}
	}
	return fmt.Errorf("%s\nIts columns seem to be %.40q", message, probableHeader[:min(len(probableHeader), 40)])
}
