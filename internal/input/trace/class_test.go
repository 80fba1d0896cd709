package trace

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// writeMixedLog writes 100 cheap requests, 10 that make 8 calls each, and extraLines.
func writeMixedLog(t *testing.T, extraLines string) string {
	t.Helper()
	log := "at_ms,path,calls,took_ms\n" + extraLines
	for i := range 100 {
		if log += fmt.Sprintf("%d,/items/%d?page=2,,4\n", 10*i+1, i); i%10 == 0 {
			log += fmt.Sprintf("%d,/report,8,25\n", 10*i+2)
		}
	}
	return writeLog(t, log)
}

func readWithClasses(t *testing.T, path, fanOutColumn string, classes ...string) (*Trace, error) {
	t.Helper()
	options := Options{FanOutColumn: fanOutColumn}
	err := errors.Join(options.Time.Set("at_ms"), options.Duration.Set("took_ms"))
	for _, class := range classes {
		err = errors.Join(err, options.AddClass(class))
	}
	if err != nil {
		return nil, err
	}
	return Read(t.Context(), path, options)
}

func TestClassesHaveTheirOwnFigures(t *testing.T) {
	path := writeMixedLog(t, "")
	for _, test := range []struct {
		fanOutColumn, expected string
		classes                []string
	}{
		{expected: "path=/items/* 100 62% 1 4ms; path=/report 10 38% 1 25ms; "},
		{fanOutColumn: "calls", expected: "path=/report 10 83% 8 25ms; path=/items/* 100 17% 1 4ms; "},
		{classes: []string{"path=/rep*, Fan-Out=8"}, expected: "path=/rep* 10 83% 8 25ms; other 100 17% 1 4ms; "},
		{classes: []string{"path=/items/1*,path=/items/2*", "took_ms=4"}, expected: "path=/items/1*,path=/items/2* 22 14% 1 4ms; took_ms=4 78 48% 1 4ms; other 10 38% 1 25ms; "},
		{classes: []string{"path=/none"}, expected: `the class "path=/none" matches no request`},
		{classes: []string{"fan-out=8"}, expected: "a class must have a condition"},
		{classes: []string{"route=/report"}, expected: `--class: found no column "route"`},
		{fanOutColumn: "path", expected: `line 2: the fan-out in "path" must be a whole number`},
	} {
		trace, err := readWithClasses(t, path, test.fanOutColumn, test.classes...)
		actual := fmt.Sprint(err)
		if err == nil {
			actual = ""
			for _, c := range trace.Classes {
				actual += fmt.Sprintf("%s %d %.0f%% %v %v; ", c.Name, c.Requests, 100*c.WorkShare, c.FanOut, c.P99)
			}
		}
		if !strings.Contains(actual, test.expected) {
			t.Errorf("classes %q, column %q: got %q, expected %q", test.classes, test.fanOutColumn, actual, test.expected)
		}
	}
}

func TestLongRecordsAreNamedWithTheFlagThatLeavesThemOut(t *testing.T) {
	for extraLines, expected := range map[string]string{
		"": "[]",
		"5,/rooms/1/ws,,4000\n6,/rooms/2/ws,,4000\n": "92% of the work is in 2 records of over 1 s, on /rooms/*/ws. If those are WebSockets or streams and not requests, leave them out with --where 'path!=/rooms/*/ws'",
		"5,/report,,4000\n":                          "No route sets them apart",
	} {
		trace, err := readWithClasses(t, writeMixedLog(t, extraLines), "")
		if err != nil || !strings.Contains(fmt.Sprint(trace.Warnings), expected) {
			t.Errorf("got %+v and the error %v, expected the warning %q", trace.Warnings, err, expected)
		}
	}
}

func TestPatternThatSpansSeveralRecordsIsRefused(t *testing.T) {
	path := writeLog(t, strings.ReplaceAll(formatRequests("<end> GET took <go> ;"), "\n", " "))
	_, err := Read(t.Context(), path, Options{Pattern: regexp.MustCompile(`^(?P<time>\S+) .* took (?P<duration>\S+)`)})
	if expected := "spans several records"; !strings.Contains(fmt.Sprint(err), expected) {
		t.Errorf("got the error %v, expected %q", err, expected)
	}
}
