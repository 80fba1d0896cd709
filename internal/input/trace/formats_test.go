package trace

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

// formatRequests expands line for each of fixtureRequests.
func formatRequests(line string) (text string) {
	for _, r := range fixtureRequests {
		start := time.Date(2027, 1, 15, 8, 0, 0, 1e8, time.UTC).Add(r.Arrival)
		end := start.Add(r.Duration)
		text += strings.NewReplacer(
			"<start>", start.Format(time.RFC3339Nano), "<end>", end.Format(time.RFC3339Nano),
			"<clf-start>", start.Format("02/Jan/2006:15:04:05.000"), "<clf-end>", end.Format("02/Jan/2006:15:04:05.000"),
			"<gin-end>", end.Format("2006/01/02 - 15:04:05.000"), "<offset>", fmt.Sprint(r.Arrival.Seconds()),
			"<s>", fmt.Sprint(r.Duration.Seconds()), "<ms>", fmt.Sprint(r.Duration.Milliseconds()), "<ns>", fmt.Sprint(r.Duration.Nanoseconds()), "<go>", r.Duration.String(),
			"<unix-start>", fmt.Sprint(start.UnixNano()), "<unix-end>", fmt.Sprint(end.UnixNano()), "<w3c-end>", end.Format("2006-01-02 15:04:05.000"),
			"<retried>", fmt.Sprint((r.Duration-ms).Seconds(), ", - : 0.001"),
		).Replace(line) + "\n"
	}
	return text
}

func TestServicesLogsYieldTheSameRequests(t *testing.T) {
	const at, clf = "2027-01-15T08:00:09Z", `192.0.2.1 - - [<clf-end> +0000] "GET /a HTTP/1.1" `
	const alb = `h2 <end> app/lb/50dc 192.0.2.1:2817 192.0.2.2:80 0.000 <s> 0.000 200 200 3 6 "GET https://a.example:443/ HTTP/2.0" "curl/8" - -`
	const envoy, k6 = `[<start>] "GET /a HTTP/2" 200 - `, `{"metric":"http_req_duration","type":"Point","data":{"time":"<end>","value":<ms>,"tags":{"status":"200"}}}`
	for _, test := range []struct{ format, header, line, footer, expectedSkip string }{
		{format: "oha", header: "request-start,DNS,DNS+dialup,request-duration,bytes,status\n", line: "<offset>,0,0,<s>,1,200"},
		{
			format: "jmeter", header: jmeterHeader + jmeterRows, expectedSkip: jmeterTransaction.reason,
			footer: `1800000000100,900,all,200,"Number of samples in transaction : 3, number of failing samples : 0",users 1-1,,true,`,
		},
		{format: "k6-json", line: k6, footer: strings.NewReplacer("<end>", at, "<ms>", "0", "200", "0").Replace(k6), expectedSkip: failedConnection.reason},
		{format: "ghz", header: `{"endReason":"normal","details":[` + "\n", line: `{"timestamp":"<end>","latency":<ns>,"error":"a } b"},`, footer: "{}]}", expectedSkip: skipNotRequest},
		{
			format: "caddy", line: `{"ts":"<end>","logger":"http.log.access","duration":<s>,"status":200}`,
			footer: `{"ts":"` + at + `","logger":"http.log.access","duration":900,"status":101}`, expectedSkip: upgradedConnection.reason,
		},
		{format: "caddy-console", line: "<end>\t\x1b[34mINFO\x1b[0m\thttp.log.access\thandled request\t{\"duration\": <s>}", footer: at + "\tERROR\thttp.log.error\tfailed\t{\"duration\": 1}", expectedSkip: skipOtherRecordType},
		{format: "zap-console", line: "<end>\tinfo\tweb/log.go:20\t/a\t{\"time\": \"" + at + "\", \"latency\": <s>}"},
		{
			format: "envoy-json", line: `{"start_time":"<start>","duration":<ms>,"protocol":"HTTP/2","response_code":200}`,
			footer: `{"start_time":"` + at + `","duration":605000,"protocol":null,"response_code":0}`, expectedSkip: tcpConnection.reason,
		},
		{format: "envoy", line: envoy + `154 0 <ms> 1 "-" "an agent" "id" "host" "-"`, footer: `[` + at + `] "- - -" 0 - 1 2 605000 - "-"`, expectedSkip: tcpConnection.reason},
		{format: "istio", line: envoy + `via_upstream - "-" 0 135 <ms> 4 "-" "curl" "id" "a:80" "192.0.2.2:80" inbound|80|| - -`},
		{format: "istio", line: envoy + `"-" "-" 0 135 <ms> 4 "-" "curl" "id" "a:80" "192.0.2.2:80" inbound|80|| - -`},
		{format: "traefik-json", line: `{"StartUTC":"<start>","Duration":<ns>,"DownstreamStatus":200}`},
		{format: "traefik", line: strings.Replace(clf, "end", "start", 1) + `200 5 "-" "an agent" 1 "web@docker" "http://192.0.2.9:80" <ms>ms`},
		{format: "nginx", line: "web-1  | " + clf + `200 5 "-" "an agent" rt=<s> urt="9"`, footer: "a warning", expectedSkip: skipNotRequest},
		{format: "nginx-json", line: `{"msec":"<end>","upstream_response_time":"<retried>"}`},
		{
			format: "haproxy", line: `Jan 15 08:00:00 lb haproxy[7]: 192.0.2.1:333 [<clf-start>] in~ web/a 0/0/1/2/<ms> 200 27 - - ---- 1/1/1/1/0 0/0 {a b} "GET /a HTTP/1.1"`,
			footer: `haproxy[7]: 192.0.2.1:333 [15/Jan/2027:08:00:09.000] in db/a 0/0/5007 212 -- 0/0/0/0/3 0/0`, expectedSkip: skipNotRequest,
		},
		{format: "aws-alb", line: alb, footer: strings.NewReplacer("<end>", at, "<s>", "-1").Replace(alb), expectedSkip: skipNegativeDuration},
		{format: "gin", header: "[GIN-debug] GET /a\n", line: "[GIN] <gin-end> |\x1b[97;42m 200 \x1b[0m|     <go> |   ::1 |\x1b[97;44m GET     \x1b[0m \"/a\"", expectedSkip: skipNotRequest},
		{format: "logfmt", header: "time=" + at + " msg=migrated took=2s\n", line: `time=<end> msg=request latency=<go>`, expectedSkip: skipMissingDuration},
		{format: "logfmt", line: `time=<end> level=INFO msg="a request, duration=9s" duration=<go>`},
		{format: "slog-json", line: `{"duration":<ns>,"level":"INFO","msg":"request","time":"<end>"}`},
		{format: "slog-json", line: `{"time":"<end>","level":"INFO","msg":"request","latency_ms":<ms>}`},
		{format: "ghz", header: `{"count":3,"details":[`, line: `{"error":"a } b","latency":<ns>,"timestamp":"<end>"},`, footer: `{}],"endReason":"normal"}`, expectedSkip: skipNotRequest},
		{format: "ingress-nginx", line: clf + `200 5 "-" "an agent" 140 <s> [shop-80] [] 192.0.2.9:80 5 9.000 200 93b885ad`},
		{format: "traefik", line: strings.Replace(clf, "end", "start", 1) + `200 5 "-" "-" 1 "r" "-" <ms>ms`, footer: `192.0.2.1 - - [15/Jan/2027:08:00:00 +0000] "GET /ws HTTP/1.1" 0 0 "-" "-" 2 "r" "-" 4013ms`, expectedSkip: upgradedConnection.reason},
		{format: "cloudfront", header: "#Version: 1.0\n#Fields: date time x-edge-location time-taken\n", line: "<w3c-end>\tA 1\t<s>"},
		{format: "iis", header: "#Software: IIS\n#Fields: date time cs(User-Agent) sc-win32-status time-taken\n", line: `<w3c-end> "an agent" 0 <ms>`},
		{
			format: "otlp", expectedSkip: otherSpan.reason,
			line: `{"resourceSpans":[{"scopeSpans":[{"spans":[{"kind":3,"startTimeUnixNano":"<unix-start>","endTimeUnixNano":"<unix-end>"},{"endTimeUnixNano":"<unix-end>","kind":2,"startTimeUnixNano":"<unix-start>"}]}]}]}`,
		},
		{format: "logfmt", line: `{"log":"time=<end> ","stream":"stdout","time":"` + at + `"}` + "\n" + `{"time":"` + at + `","stream":"stdout","log":"took=<go>\n"}`},
		{format: "slog-json", line: `{"__REALTIME_TIMESTAMP":"1","MESSAGE":"{\"time\":\"<end>\",\"msg\":\"a\",\"took\":<ns>}"}`, footer: `{"MESSAGE":[27,91,109]}`, expectedSkip: skipInvalidJSON},
		{format: "logfmt", line: `{"__REALTIME_TIMESTAMP":"1","MESSAGE":"time=<end> took=<go>"}`, footer: `{"MESSAGE":null}`, expectedSkip: skipNotRequest},
		{format: "slog-json", line: `{"time":"<end>","msg":"a","log":"access","stream":"b","took":<ns>}`},
		{format: "iis", header: "#Fields: date time cs(User-Agent) sc-win32-status time-taken\n", line: `<w3c-end> "Moz 0 <ms>`},
		{format: "ingress-nginx", line: clf + `200 5 "-" "an \"old\" agent" 140 <s> [shop-80] [] 192.0.2.9:80 5 9.000 200 93b885ad`},
		{format: "otlp", header: `{"resourceLogs":[]}` + "\n", line: `{"resourceSpans":[{"scopeSpans":[{"spans":[{"kind":2,"startTimeUnixNano":"<unix-start>","endTimeUnixNano":"<unix-end>"}]}]}]}`},
	} {
		text := test.header + formatRequests(test.line) + test.footer
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
			actual, err := Read(t.Context(), writeLog(t, saved), Options{})
			if err != nil {
				t.Errorf("%s: got the error %q, expected none", test.format, err)
				continue
			}
			skip := ""
			for _, skipped := range actual.Skipped {
				skip += skipped.Reason
			}
			if actual.Summary.Format != test.format || !hasSameTimes(actual.Requests, fixtureRequests) || skip != test.expectedSkip {
				t.Errorf("got %s with %v, skipping %q; expected %s with %v, skipping %q", actual.Summary.Format, actual.Requests, skip, test.format, fixtureRequests, test.expectedSkip)
			}
		}
	}
}

func TestOptionsSelectAndDescribeRequests(t *testing.T) {
	const other = "2027-01-15T08:00:09Z"
	arrivals := []Request{{}, {Arrival: 250 * ms}, {Arrival: 1000 * ms}}
	for _, test := range []struct {
		text, time, duration, end, pattern string
		where                              []string
		expected                           []Request
	}{
		{text: "parent,from,to\n" + formatRequests("root,<start>,<end>\ns1,<start>,<start>"), time: "from", end: "to", where: []string{"parent=root"}, expected: fixtureRequests},
		{text: formatRequests("time=<end> path=/a/1 took=<go>\ntime=<end> path=/a/health took=1s\ntime=<end> path=/b took=1s"), where: []string{"path=/a*", "path!=/a/health"}, expected: fixtureRequests},
		{text: formatRequests("<end> GET took <ms>\n<end> PUT took 1"), pattern: `^(?P<time>\S+) (?P<method>\w+) took (?P<duration>\d+)`, time: ":end", duration: ":ms", where: []string{"method=GET"}, expected: fixtureRequests},
		{text: formatRequests("<start> to <end>") + other, pattern: `(?P<time>\S+) to (?P<end>\S+)`, expected: fixtureRequests},
		{text: formatRequests("time=<end> status=101 took=<go>"), where: []string{"status=*"}, expected: fixtureRequests},
		{text: strings.ReplaceAll(formatRequests("<end> took <go>;"), "\n", " "), pattern: `^(?P<time>\S+) took (?P<duration>[^;]+)`, time: ":end", expected: fixtureRequests},
		{text: formatRequests("time=<end> path=https://a.example/search?q took=<go>\ntime=<end> path=/b took=1s"), where: []string{"path=/search*"}, expected: fixtureRequests},
		{text: formatRequests("time=<end> path=/rooms/7 took=<go>\ntime=<end> path=/rooms/7/ws took=1s"), where: []string{"path!=/rooms/*/ws"}, expected: fixtureRequests},
		{text: formatRequests(`192.0.2.1 - - [<clf-end> +0000] "GET / HTTP/1.1" 200 5 <ms>`), time: ":end", duration: ":ms", expected: fixtureRequests},
		{text: "TIMESTAMP,Tokens\n" + formatRequests("<start>,20"), expected: arrivals},
		{text: "at\n" + formatRequests("<start>"), time: "at", expected: arrivals},
		{text: formatRequests("time=<end> took=<go>"), duration: "none", expected: arrivals},
	} {
		var options Options
		err := errors.Join(options.Time.Set(test.time), options.Duration.Set(test.duration), options.End.Set(test.end))
		for _, condition := range test.where {
			err = errors.Join(err, options.AddConditions(condition))
		}
		if test.pattern != "" {
			options.Pattern = regexp.MustCompile(test.pattern)
		}
		actual, readErr := Read(t.Context(), writeLog(t, test.text), options)
		if err = errors.Join(err, readErr); err != nil || !hasSameTimes(actual.Requests, test.expected) {
			t.Errorf("log %.50q: got %+v and the error %v, expected %v", test.text, actual, err, test.expected)
		}
	}
}

func TestSeveralKindsOfRecordAreNoted(t *testing.T) {
	notes := mustReadLog(t, formatRequests("time=<end> msg=request took=<go>\ntime=<end> msg=query took=1ms"), "", "").Warnings
	if expected := "--where 'msg=VALUE*'"; len(notes) != 1 || !strings.Contains(notes[0], expected) {
		t.Errorf("got the notes %q, expected the first to contain %q", notes, expected)
	}
}

func TestRefusalsGiveTheNextStep(t *testing.T) {
	vegetaRow := "1800000000100000001,200,20000000,0,2,,"
	for _, test := range []struct{ text, time, duration, expected string }{
		{"Timestamp,User Count,Type,Name,Requests/s,50%\n1799143200,50,,Aggregated,500.0,40\n", "Timestamp", "50%:ms", "Locust's summary"},
		{"timestamp,latency_ms\n1800000000,5\n", "", "", "--duration-column"},
		{`192.0.2.1 - - [15/Jan/2027:08:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "agent"`, "", "", "rt=$request_time"},
		{`192.0.2.1 - - [15/Jan/2027:08:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "agent" 20`, "", "", "has no unit"},
		{`{"time":"2027-01-15T08:00:00Z","msg":"request","duration":250}`, "", "", "state the unit"},
		{`{"time":"2027-01-15T08:00:00Z","msg":"request","duration":0.02}`, "", "", "has no unit"},
		{strings.Repeat(`{"details":[{"timestamp":"2027-01-15T08:00:00.1Z","latency":1000}]}`, 2), "", "", "more than one report"},
		{"Running 5s test @ http://a/\n  Thread Stats   Avg      Stdev\n", "", "", "summary of wrk"},
		{`{"aggregate":{"counters":{"vusers.created":5}}}`, "", "", "artillery's summary"},
		{"it took a while\n", "", "", "--pattern"},
		{formatRequests("time=<end> status=101 took=<go>"), "", "", "--where 'status=*'"},
		{vegetaRow + ",,0,GET,http://a/,\n" + vegetaRow + strings.Repeat("x", 17<<20), "", "", "-max-body=0"},
		{vegetaRow + strings.Repeat("x", 2<<20), "", "", "-max-body=0"},
		{`{"endReason":"normal","details":[{"timestamp":"2027-01-15T08:00:00.1Z","latency":1000},`, "", "", "cut short"},
	} {
		if _, err := readLog(t, test.text, test.time, test.duration); err == nil || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("log %.60q: got the error %v, expected it to contain %q", test.text, err, test.expected)
		}
	}
}
