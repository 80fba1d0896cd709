package trace

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const ms = time.Millisecond

// fixtureRequests are the requests in each of the logs below. The second one ends last.
var fixtureRequests = []Request{{Duration: 20 * ms}, {Arrival: 250 * ms, Duration: 1500 * ms}, {Arrival: 1000 * ms, Duration: 5 * ms}}

const (
	heyHeader = "response-time,DNS+dialup,DNS,Request-write,Response-delay,Response-read,status-code,offset\n"
	heyRows   = "0.0200,0,0,0,0,0,200,0.1000\n0.0050,0,0,0,0,0,200,1.1000\n1.5000,0,0,0,0,0,200,0.3500\n"
	heyLog    = heyHeader + heyRows

	jmeterHeader = "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,failureMessage\n"
	jmeterRows   = `1800000000100,20,home,200,OK,users 1-1,text,true,
1800000001100,5,home,500,Error,users 1-1,text,false,"expected ""a"", and got
1800000000500,7,b"
1800000000350,1500,"search, slow",200,OK,users 1-2,text,true,
`
	k6Log = `metric_name,timestamp,metric_value,check
http_reqs,1800000000120,1.000000,
http_req_duration,1800000000120,20.000000,
http_req_waiting,1800000000120,19.000000,
vus,1800000000120,1.000000,
checks,1800000000120,1.000000,"two
http_req_duration,1800000000120,1,lines"
http_req_duration,1800000001105,5.000000,
http_req_duration,1800000001850,1500.000000,
http_req_duration,1800000001850,,`
	caddyLog = `{"level":"info","ts":1800000000,"msg":"serving"}
{"ts":1800000000.12,"logger":"http.log.access.log0","request":{"uri":"/secret","duration":9},"duration":0.02}
{"ts":1800000001.105,"logger":"http.log.error","duration":0.005}
{"ts":1800000001.105,"logger":"http.log.access.log0","duration":5e-3}
panic: not JSON
Jan 15 08:00:01 web caddy[7]: {"ts":1800000001.85,"logger":"http.log.access","duration":1.5}
{"ts":1800000002.5,"logger":"http.log.access","duration":0.1`
)

func hasSameTimes(a, b []Request) bool {
	return slices.EqualFunc(a, b, func(x, y Request) bool { return x.Arrival == y.Arrival && x.Duration == y.Duration })
}

func writeLog(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readLog(t *testing.T, text, timeFlag, durationFlag string) (*Trace, error) {
	t.Helper()
	var options Options
	if err := errors.Join(options.Time.Set(timeFlag), options.Duration.Set(durationFlag)); err != nil {
		return nil, err
	}
	return Read(t.Context(), writeLog(t, text), options)
}

func mustReadLog(t *testing.T, text, timeFlag, durationFlag string) *Trace {
	t.Helper()
	trace, err := readLog(t, text, timeFlag, durationFlag)
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

func compressGzip(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text)) // writing to a bytes.Buffer cannot fail
	_ = w.Close()
	return b.String()
}

func TestEveryFormatAndEncodingYieldsTheSameRequests(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(heyLog, ",", "\t"))
	expectedHash := mustReadLog(t, heyLog, "", "").Summary.Hash
	for _, test := range []struct{ name, format, text, time, duration string }{
		{name: "hey", format: "hey", text: heyLog},
		{name: "gzip", format: "hey", text: compressGzip(heyLog)},
		{name: "UTF-16 and tabs", format: "hey", text: utf16},
		{name: "BOM, CRLF and capitals", format: "hey", text: "\ufeff" + strings.ToUpper(strings.ReplaceAll(heyLog, "\n", "\r\n"))},
		{name: "CR", format: "hey", text: strings.ReplaceAll(heyLog, "\n", "\r")},
		{name: "decimal commas", format: "hey", text: "sep=;\n" + strings.NewReplacer(",", ";", ".", ",").Replace(heyLog)},
		{name: "other lines", format: "hey", text: "Load test, Monday\n\n" + heyHeader + "a \"stray\" quote\n,,,\n" + heyRows + "done\n"},
		{name: "JMeter", format: "jmeter", text: jmeterHeader + jmeterRows},
		{name: "JMeter with no header", format: "jmeter", text: jmeterRows},
		{name: "JMeter set to log the end", format: "jmeter", time: ":end",
			text: "timeStamp,elapsed,label\n1800000000120,20,a\n1800000001105,5,a\n1800000001850,1500,a\n"},
		{name: "thousands", format: "jmeter",
			text: "timeStamp;elapsed;label\n1.800.000.000.350;1.500;a\n1.800.000.000.100;20;a\n1.800.000.001.100;5;a\n"},
		{name: "Caddy", format: "caddy", text: caddyLog},
		{name: "vegeta CSV", format: "vegeta-csv", text: `1800000000100000001,200,20000000,0,2,,b2s=,,0,GET,http://a/,
1800000001100000001,0,5000000,0,0,"Get ""http://a/"": EOF",,,2,GET,http://a/,
1800000000350000001,200,1500000000,0,2,,b2s=,,1,GET,http://a/,`},
		{name: "vegeta JSON", format: "vegeta-json", text: `{"attack":"","timestamp":"2027-01-15T08:00:00.1Z","latency":20000000}
{"attack":"","timestamp":"2027-01-15T09:00:01.1+01:00","latency":5000000}
{"attack":"","timestamp":"2027-01-15T08:00:00.35Z","latency":1500000000}`},
		{name: "k6", format: "k6", text: k6Log},
		{name: "units in names", format: "csv", time: "End time (s)", duration: "tookMs",
			text: "label,tookMs,End time (s)\na,20,0.02\na,1500,1.75\na,5,1.005\n"},
		{name: "units in flags", format: "csv", time: "AT:ms", duration: "took:us",
			text: "at|took\n0|20000\n250|1500000\n1000|5000\n"},
		{name: "concatenated files", format: "csv", time: "at:ms", duration: "took:ms",
			text: "at,took\n0,20\ntook,at\n1500,250\n5,1000\n"},
		{name: "nested and dotted keys", format: "json", time: "@time:end", duration: "http.req.took", text: `{"@time":"2027-01-15 08:00:00,000"}
{"@time":"2027-01-15 08:00:00,020","http":{"req.took":"20ms"}}
{"@time":"2027-01-15 08:00:01,005","http":{"req.took":"5000 µs"}}
{"@time":"2027-01-15 08:00:01,750","http":{"req.took":"1.5s"}}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			actual := mustReadLog(t, test.text, test.time, test.duration)
			if !hasSameTimes(actual.Requests, fixtureRequests) {
				t.Errorf("Requests = %v, expected %v", actual.Requests, fixtureRequests)
			}
			if actual.Summary.Format != test.format || actual.Summary.Hash != expectedHash {
				t.Errorf("Format, Hash = %s, %s, expected %s, %s", actual.Summary.Format, actual.Summary.Hash, test.format, expectedHash)
			}
		})
	}
}

func TestHashDependsOnEveryNanosecond(t *testing.T) {
	original := mustReadLog(t, caddyLog, "", "").Summary.Hash
	modified := mustReadLog(t, strings.Replace(caddyLog, "1.5}", "1.500000001}", 1), "", "").Summary.Hash
	if len(original) != 64 || original == modified {
		t.Errorf("hashes = %q and %q, expected two different hashes of 64 digits", original, modified)
	}
}

func TestSummaryJSONContainsNoTextFromTheLog(t *testing.T) {
	summary := mustReadLog(t, caddyLog, "", "").Summary
	summary.Hash = ""
	actual, err := json.Marshal(summary)
	const expected = `{"hash":"","format":"caddy","requests":3,"seconds":1,"rate":2,"peak_rate":2,` +
		`"mean_ns":508333333,"p50_ns":20000000,"p99_ns":1500000000,"max_ns":1500000000,"spread":false}`
	if err != nil || string(actual) != expected {
		t.Errorf("JSON = %s (error %v), expected %s", actual, err, expected)
	}
}

func TestSkippedLinesAreCounted(t *testing.T) {
	for _, test := range []struct {
		text     string
		expected []SkippedLines
	}{
		{k6Log, []SkippedLines{{skipOtherRecordType, 4, 2}, {skipMissingDuration, 1, 10}}},
		{caddyLog, []SkippedLines{{skipOtherRecordType, 2, 1}, {skipInvalidJSON, 2, 5}}},
		{
			"title\n" + heyLog + heyHeader + "n/a,0,0,0,0,0,200,1\n,0,0,0,0,0,200,1\n-1,0,0,0,0,0,200,1\n0,5,0,0,0,0,0,200,1\n0.02,0,0\n",
			[]SkippedLines{{skipAboveHeader, 1, 1}, {skipRepeatedHeader, 1, 6}, {skipInvalidDuration, 1, 7}, {skipMissingDuration, 1, 8}, {skipNegativeDuration, 1, 9}, {skipExtraFields, 1, 10}, {skipNotRequest, 1, 11}},
		},
	} {
		actual := mustReadLog(t, test.text, "", "")
		if !slices.Equal(actual.Skipped, test.expected) {
			t.Errorf("Skipped = %v, expected %v", actual.Skipped, test.expected)
		}
		if !hasSameTimes(actual.Requests, fixtureRequests) {
			t.Errorf("Requests = %v, expected %v", actual.Requests, fixtureRequests)
		}
	}
}

func TestJitterIsUniformAndIndependentOfLineOrder(t *testing.T) {
	const rowCount = 70_000 // more than chunkSize
	rows := make([]string, rowCount)
	for i := range rows {
		rows[i] = fmt.Sprintf("%d,%d\n", 1800000000+i%2*10, 1+i%100)
	}
	trace := mustReadLog(t, "at,took\n"+strings.Join(rows, ""), "at", "took:ms")
	slices.Reverse(rows)
	if reversed := mustReadLog(t, "at,took\n"+strings.Join(rows, ""), "at", "took:ms"); reversed.Summary != trace.Summary {
		t.Errorf("Summary of the reversed rows = %+v, expected %+v", reversed.Summary, trace.Summary)
	}
	if s := trace.Summary; !s.Spread || s.Requests != rowCount || s.P99 != 99*ms || s.PeakRate != rowCount/2 {
		t.Errorf("Summary = %+v, expected Spread:true Requests:%d P99:99ms PeakRate:%d", s, rowCount, rowCount/2)
	}
	if !strings.Contains(trace.Notes[0], "spread") {
		t.Errorf("first note = %q, expected it to contain %q", trace.Notes[0], "spread")
	}
	histogram := map[time.Duration]int{}
	for _, request := range trace.Requests {
		histogram[request.Arrival.Truncate(100*ms)]++
	}
	for i := range time.Duration(10) {
		for _, bucket := range []time.Duration{i * 100 * ms, 10*time.Second + i*100*ms} {
			if actual := histogram[bucket]; actual < 3200 || actual > 3800 {
				t.Errorf("%d arrivals in the 100 ms from %v, expected 3200 to 3800", actual, bucket)
			}
		}
	}
}

func TestJSONLineNumbersContinueAcrossBlocks(t *testing.T) {
	const recordCount = 100_000 // more than maxPendingBlocks blocks
	var text strings.Builder
	for i := range recordCount {
		fmt.Fprintf(&text, "{\"at_ms\":%d,\"took_us\":%d}\n\n", i, i+1)
	}
	trace := mustReadLog(t, text.String()+"not JSON", "at_ms", "took_us")
	if expected := []SkippedLines{{skipInvalidJSON, 1, 2*recordCount + 1}}; !slices.Equal(trace.Skipped, expected) {
		t.Errorf("Skipped = %v, expected %v", trace.Skipped, expected)
	}
	if len(trace.Requests) != recordCount {
		t.Fatalf("read %d requests, expected %d", len(trace.Requests), recordCount)
	}
	for i, actual := range trace.Requests {
		if expected := (Request{Arrival: time.Duration(i) * ms, Duration: time.Duration(i+1) * time.Microsecond}); actual != expected {
			t.Fatalf("request %d = %v, expected %v", i, actual, expected)
		}
	}
}

func TestInvalidOrAmbiguousLogsReturnAnError(t *testing.T) {
	for _, test := range []struct{ text, time, duration, expected string }{
		{"", "", "", "empty"},
		{heyHeader, "", "", "no requests"},
		{"at,took\n1,2\n", "", "", `--duration-column` + "\n" + `Its columns seem to be ["at" "took"]`},
		{"at,took\n1,2\n", "at", "took:min", `no column "took:min"`},
		{"at,took\n1,2\n", "at:s:ms", "took", `at most one unit, got "at:s:ms"`},
		{"at,took\n1,2\n", "at:s", "took:end", "valid only in --time-column"},
		{"at,took\n1,2\n", "at:s", "at:s", "cannot be both"},
		{"at,took,took\n1,2,3\n", "at:s", "took:s", "two columns"},
		{"at,took\n1,2\n", "at:s", "took", `line 2: the duration "2" has no unit; state the unit with --duration-column "took:UNIT"`},
		{"at,took\n1,2\n", "at", "took:s", `--time-column "at:UNIT"`},
		{"at,took\n1,5000\n", "at:s", "took:s", "the median duration must be from"},
		{"at,took\n1,5\n", "at:s", "took:ns", "got 5 ns when read in nanoseconds"},
		{"at,took\n1,5000000\n", "at:s", "took:s", "limit of a day"},
		{"at,took\n1800000000000,5\n", "at:s", "took:ms", "too large to be in seconds"},
		{"at,took\n1800000000,5\n1800000009,5\n", "at:ms", "took:ms", "Unix times in seconds, not milliseconds"},
		{"at,took\n1800000000,5\n0,5\n", "at:s", "took:ms", "lines 3 and 2"},
		{"at,took\n1.79907E+12,5\n", "at", "took:ms", "spreadsheet"},
		{"at,took\n01/02/2027 10:00:00,5\n", "at", "took:ms", `line 2: the time must be a number or have the form 2027-01-31T15:04:05.123Z, got "01/02/2027 10:00:00"`},
		{"at,took\n1,\"1,234\"\n", "at:s", "took:ms", "decimals or for thousands"},
		{"at;took\n1;1.234\n", "at:s", "took:ms", "decimals or for thousands"},
		{"at,took\n1,5,2,5\n", "at:s", "took:ms", "more fields than the header"},
		{"at,took\n1,\"5\n2,5\n3,5\n", "at:s", "took:ms", "line 2 opens a quote"},
		{"[\n {\"at\": 1}\n]", "", "", "JSON array"},
		{"Summary:\nResponse time histogram:\n", "", "", "-o csv"},
		{compressGzip(heyLog)[:60], "", "", "truncated"},
		{caddyLog + strings.Repeat("x", 17<<20), "", "", "limit of 16 MiB"},
		{heyLog + strings.Repeat("x", 17<<20), "", "", "limit of 16 MiB"},
	} {
		if _, err := readLog(t, test.text, test.time, test.duration); err == nil || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("log %.60q: error = %v, expected it to contain %q", test.text, err, test.expected)
		}
	}
}

func TestRequestLimitIsEnforced(t *testing.T) {
	for _, test := range []struct {
		copies, limit   int
		expectedError   string
		maxFractionRead float64
	}{
		{1, 3, "<nil>", 1},
		{1, 2, "the limit is 2 requests, and this file has more", 1},
		{600_000, 500_000, "the limit is 500,000 requests, and this file has", 0.2},
	} {
		file, err := os.Open(writeLog(t, heyHeader+strings.Repeat(heyRows, test.copies)))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		if _, err := readFile(t.Context(), file, Options{}, test.limit); !strings.Contains(fmt.Sprint(err), test.expectedError) {
			t.Errorf("limit %d: error = %v, expected it to contain %q", test.limit, err, test.expectedError)
		}
		if actual := getFractionRead(file); actual > test.maxFractionRead {
			t.Errorf("limit %d: read %.2f of the file, expected at most %.2f", test.limit, actual, test.maxFractionRead)
		}
	}
}

func TestReadStopsWhenContextIsCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Read(ctx, writeLog(t, heyLog), Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, expected %v", err, context.Canceled)
	}
}

func TestManyRequestsAreSorted(t *testing.T) {
	random, actual := rand.New(rand.NewPCG(1, 2)), make([]Request, 300_000)
	for i := range actual {
		actual[i] = Request{Arrival: time.Duration(random.Int64N(1000)), Duration: time.Duration(i)}
	}
	expected := slices.SortedFunc(slices.Values(actual), compareRequests)
	sortRequests(actual)
	for i := range expected {
		if actual[i] != expected[i] {
			t.Fatalf("request %d is %+v, expected %+v", i, actual[i], expected[i])
		}
	}
}
