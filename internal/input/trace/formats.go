package trace

import (
	"strings"
	"time"
)

// A format describes the log that one program writes. A column's name may list alternatives, as in a|b.
type format struct {
	name                       string
	syntax                     lineSyntax // nil for CSV
	timeColumn, durationColumn Column
	endColumn                  Column        // in place of durationColumn
	note                       string        // on what reading it assumes
	unitHint                   string        // what decides the unit of a duration that has none
	minMedian                  time.Duration // below it, the durations are probably in another unit than durationColumn's
	routeColumn                string        // if the log has none of routeColumns

	// markerColumn is a third column that must be present for a log to match.
	markerColumn string
	// inferHeader is set if a CSV format can lack a header. It returns the names of
	// the leading columns of a data row, or nil if the row is not in this format.
	inferHeader func(row []string) []string
	// isRequest reports whether a record with this value in markerColumn is a
	// request. If it is nil, every record is.
	isRequest func(marker string) bool
	// kindColumn, where the log has it, differs between kinds of record that may not all be requests.
	kindColumn string
	// exclusions apply as well as upgradedConnection, where the log has their columns.
	exclusions []exclusion
}

// An exclusion leaves out records that resemble requests, and would distort the trace.
type exclusion struct {
	reason, column string
	matches        func(value, durationText string) bool
}

var (
	upgradedConnection = exclusion{
		"an upgraded connection, such as a WebSocket", "status|status_code|response_code|DownstreamStatus|sc-status|http.status_code|http.response.status_code|data.tags.status",
		func(status, _ string) bool { return status == "101" },
	}
	tcpConnection = exclusion{
		"a TCP connection", "protocol",
		func(protocol, _ string) bool { return protocol == "" || protocol == "-" },
	}
	failedConnection = exclusion{
		"a connection that failed before its request", "status|data.tags.status",
		func(status, duration string) bool { return status == "0" && strings.Trim(duration, "0.,") == "" },
	}
	hijackedConnection = exclusion{ // Traefik never sees the status of one
		upgradedConnection.reason, "status|DownstreamStatus",
		func(status, _ string) bool { return status == "0" || status == "-" },
	}
	otherSpan = exclusion{
		"a span that is not a server's", "kind",
		func(kind, _ string) bool { return kind != "2" && kind != "SPAN_KIND_SERVER" },
	}
	jmeterTransaction = exclusion{
		"a transaction, which repeats its requests", "responseMessage",
		func(message, _ string) bool { return strings.HasPrefix(message, "Number of samples in transaction") },
	}
)

const (
	commonLogPrefix   = `{client} - {user} [{time...}] "{method} {path} {protocol}" {status} `
	envoyPrefix       = `[{start_time}] "{method} {path} {protocol}" {response_code} {response_flags} `
	combinedLogPrefix = commonLogPrefix + `{size} "{referer...}" "{user_agent...}" `
	lastNumberHint    = "Apache and Tomcat 10 write %D in us, and Tomcat 9 in ms; if the line's last number is no duration, give --duration-column none"
	durationNames     = "duration|latency|elapsed|took"
)

func newStartColumn(name string) Column { return Column{name: name, event: requestStart} }
func newEndColumn(name string) Column   { return Column{name: name, event: requestEnd} }
func isK6Request(metric string) bool    { return strings.EqualFold(metric, "http_req_duration") }

// Caddy's error and proxy loggers log the same request again, also with a duration.
func isCaddyRequest(logger string) bool { return strings.HasPrefix(logger, "http.log.access") }

// formats are tried in order.
var formats = []format{
	{
		name: "hey", markerColumn: "DNS+dialup",
		timeColumn: Column{"offset", seconds, requestStart}, durationColumn: Column{name: "response-time", unit: seconds},
	},
	{
		name: "oha", markerColumn: "DNS+dialup",
		timeColumn: Column{"request-start", seconds, requestStart}, durationColumn: Column{name: "request-duration", unit: seconds},
	},
	{
		name: "vegeta-csv", inferHeader: inferVegetaHeader,
		timeColumn: Column{"timestamp", nanoseconds, requestStart}, durationColumn: Column{name: "latency", unit: nanoseconds},
	},
	{
		name: "vegeta-json", syntax: jsonSyntax{}, markerColumn: "attack",
		timeColumn: newStartColumn("timestamp"), durationColumn: Column{name: "latency", unit: nanoseconds},
	},
	{
		// JMeter's default jmeter.properties sets sampleresult.timestamp.start=true.
		name: "jmeter", markerColumn: "label", routeColumn: "label", inferHeader: inferJMeterHeader, exclusions: []exclusion{jmeterTransaction},
		timeColumn: Column{"timeStamp", milliseconds, requestStart}, durationColumn: Column{name: "elapsed", unit: milliseconds},
	},
	{
		// In k6 and Caddy the unit of the time is configurable, so it is inferred from the value.
		name: "k6", markerColumn: "metric_name", routeColumn: "name", isRequest: isK6Request, exclusions: []exclusion{failedConnection},
		timeColumn: newEndColumn("timestamp"), durationColumn: Column{name: "metric_value", unit: milliseconds},
	},
	{
		name: "k6-json", syntax: jsonSyntax{}, markerColumn: "metric", isRequest: isK6Request, exclusions: []exclusion{failedConnection},
		timeColumn: newEndColumn("data.time"), durationColumn: Column{name: "data.value", unit: milliseconds},
	},
	{
		name: "caddy", syntax: jsonSyntax{}, markerColumn: "logger", isRequest: isCaddyRequest,
		timeColumn: newEndColumn("ts"), durationColumn: Column{name: "duration", unit: seconds},
	},
	{
		name: "caddy-console", syntax: zapConsoleSyntax{}, markerColumn: "logger", isRequest: isCaddyRequest,
		timeColumn: newEndColumn("time"), durationColumn: Column{name: "duration", unit: seconds},
	},
	{
		name: "zap-console", syntax: zapConsoleSyntax{}, kindColumn: "message",
		timeColumn: newEndColumn("time"), durationColumn: Column{name: durationNames, unit: seconds},
		note: "A duration with no unit is taken to be in seconds, as zap writes one. For another unit, pass --duration-column :ms.",
	},
	{
		name: "envoy-json", syntax: jsonSyntax{}, kindColumn: "upstream_cluster", markerColumn: "response_code", exclusions: []exclusion{tcpConnection},
		timeColumn: newStartColumn("start_time"), durationColumn: Column{name: "duration", unit: milliseconds},
	},
	{
		name: "envoy", exclusions: []exclusion{tcpConnection},
		syntax:     newTemplate(envoyPrefix + `{bytes_received#} {bytes_sent#} {duration} `),
		timeColumn: newStartColumn("start_time"), durationColumn: Column{name: "duration", unit: milliseconds},
	},
	{
		name: "istio", exclusions: []exclusion{tcpConnection}, kindColumn: "upstream_cluster", // a sidecar logs both directions
		syntax: newTemplate(envoyPrefix + `{details...} "{failure_reason...}" {bytes_received#} {bytes_sent#} {duration} {upstream_time} ` +
			`"{forwarded_for...}" "{user_agent...}" "{request_id...}" "{authority...}" "{upstream_host...}" {upstream_cluster}`),
		timeColumn: newStartColumn("start_time"), durationColumn: Column{name: "duration", unit: milliseconds},
	},
	{
		name: "traefik-json", syntax: jsonSyntax{}, exclusions: []exclusion{hijackedConnection},
		timeColumn: newStartColumn("StartUTC|StartLocal"), durationColumn: Column{name: "Duration", unit: nanoseconds},
	},
	{
		name: "nginx", syntax: newTemplate(commonLogPrefix + `{other...} rt={rt}`),
		timeColumn: newEndColumn("time"), durationColumn: Column{name: "rt", unit: seconds},
	},
	{
		name: "nginx-json", syntax: jsonSyntax{},
		timeColumn: newEndColumn("msec|time_iso8601|time_local"), durationColumn: Column{name: "request_time|upstream_response_time", unit: seconds},
	},
	{
		name: "ingress-nginx", syntax: newTemplate(combinedLogPrefix + `{request_length#} {request_time} [{upstream_name...}] `),
		timeColumn: newEndColumn("time"), durationColumn: Column{name: "request_time", unit: seconds},
	},
	{
		name: "traefik", exclusions: []exclusion{hijackedConnection},
		syntax:     newTemplate(combinedLogPrefix + `{count} "{router...}" "{server...}" {duration}`),
		timeColumn: newStartColumn("time"), durationColumn: Column{name: "duration"},
	},
	{
		name:       "haproxy",
		syntax:     newTemplate(` [{time}] {frontend} {backend} {TR}/{Tw}/{Tc}/{response}/{Ta} {status} {other...}"{method} {path}`),
		timeColumn: newStartColumn("time"), durationColumn: Column{name: "Ta", unit: milliseconds},
	},
	{
		name: "aws-alb",
		syntax: newTemplate(`{type} {time} app/{elb} {client} {target} {request_processing_time} {target_processing_time} ` +
			`{response_processing_time} {status} {target_status} {received_bytes} {sent_bytes} "{method} {url}`),
		timeColumn: newEndColumn("time"), durationColumn: Column{name: "target_processing_time", unit: seconds},
	},
	{
		name: "gin", syntax: newTemplate(`[GIN] {time...}|{status...}|{latency...}|{client...}|{method} {path}`),
		timeColumn: newEndColumn("time"), durationColumn: Column{name: "latency"},
	},
	{
		name: "logfmt", syntax: logfmtSyntax{}, kindColumn: "msg",
		timeColumn: newEndColumn("time|ts"), durationColumn: Column{name: durationNames},
	},
	{
		name: "slog-json", syntax: jsonSyntax{}, markerColumn: "msg", kindColumn: "msg", minMedian: 10 * time.Microsecond,
		timeColumn: newEndColumn("time"), durationColumn: Column{name: durationNames, unit: nanoseconds},
		note: "A duration with no unit is taken to be in nanoseconds, as log/slog writes a time.Duration. For another unit, pass --duration-column :ms.",
	},
	{
		name: "slog-json", syntax: jsonSyntax{}, markerColumn: "msg", kindColumn: "msg",
		timeColumn: newEndColumn("time"), durationColumn: Column{name: "duration_ms|latency_ms|elapsed_ms|took_ms", unit: milliseconds},
	},
	{
		name: "otlp", syntax: jsonSyntax{}, markerColumn: "otlp", kindColumn: "service.name", routeColumn: "name", exclusions: []exclusion{otherSpan},
		timeColumn: Column{"startTimeUnixNano", nanoseconds, requestStart}, endColumn: Column{name: "endTimeUnixNano", unit: nanoseconds},
		note: "If the spans are sampled, the real rate is higher: multiply it with --load.",
	},
	{name: "cloudfront", markerColumn: "x-edge-location", timeColumn: newEndColumn("time"), durationColumn: Column{name: "time-taken", unit: seconds}},
	{name: "iis", markerColumn: "sc-win32-status", timeColumn: newEndColumn("time"), durationColumn: Column{name: "time-taken", unit: milliseconds}},
	{
		name: "w3c", markerColumn: "cs-method", timeColumn: newEndColumn("time"), durationColumn: Column{name: "time-taken"},
		unitHint: "the W3C format and Tomcat write s, and IIS ms",
	},
	// Apache logs a request's start, and Tomcat its end.
	{name: "access-log", syntax: newTemplate(combinedLogPrefix + `{duration$}`), timeColumn: Column{name: "time"}, durationColumn: Column{name: "duration"}, unitHint: lastNumberHint},
	{name: "access-log", syntax: newTemplate(commonLogPrefix + `{size} {duration$}`), timeColumn: Column{name: "time"}, durationColumn: Column{name: "duration"}, unitHint: lastNumberHint},
	{name: "access-log", syntax: newTemplate(commonLogPrefix), timeColumn: Column{name: "time"}}, // for --duration-column none
	// These match any log whose columns the user names.
	{name: "zap-console", syntax: zapConsoleSyntax{}},
	{name: "json", syntax: jsonSyntax{}, kindColumn: "msg"},
	{name: "logfmt", syntax: logfmtSyntax{}},
	{name: "csv"},
}

// ghzFormat is one JSON document, so it is detected and read apart from the others.
var ghzFormat = format{
	name: "ghz", syntax: jsonSyntax{},
	timeColumn: newEndColumn("timestamp"), durationColumn: Column{name: "latency", unit: nanoseconds},
}

func inferVegetaHeader(row []string) []string {
	if len(row) < 9 || !isUnixTime(row[0], nanoseconds) || len(row[1]) > len("200.00") {
		return nil
	}
	for _, field := range row[1:5] { // status code, latency, bytes out and bytes in
		if !isNumber(field) {
			return nil
		}
	}
	names := []string{"timestamp", "code", "latency", "bytes_out", "bytes_in", "error", "body", "attack", "seq", "method", "url"}
	return names[:min(len(names), len(row))]
}

func inferJMeterHeader(row []string) []string {
	if len(row) < 8 || !isUnixTime(row[0], milliseconds) || !isNumber(row[1]) {
		return nil
	}
	if success := strings.ToLower(row[7]); success != "true" && success != "false" {
		return nil
	}
	return []string{"timeStamp", "elapsed", "label", "responseCode", "responseMessage", "threadName", "dataType", "success"}
}

func isNumber(text string) bool {
	_, ok := parseWithEitherSeparator(text)
	return ok
}

func isUnixTime(text string, u unit) bool {
	number, ok := parseWithEitherSeparator(text)
	return ok && inferUnixTimeUnit(number) == u
}
