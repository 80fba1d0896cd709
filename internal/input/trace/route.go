package trace

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/units"
)

// routeColumns are the names under which logs have a request's route or path, best first.
const routeColumns = "route|http.route|path|http.path|url.path|request.path|RequestPath|cs-uri-stem|uri|request.uri|request_uri|url|http.url|data.tags.name"

// removeOrigin returns the path of a whole URL, as HAProxy logs an HTTP/2 request, and any other text as it is.
func removeOrigin(target string) string {
	scheme, rest, isURL := strings.Cut(target, "://")
	if !isURL || strings.ContainsAny(scheme, "/? ") {
		return target
	}
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		return rest[i:]
	}
	return "/"
}

// getRoute returns target's path without its query, and with * for each segment that is an ID.
func getRoute(target string) string {
	path, _, _ := strings.Cut(removeOrigin(target), "?")
	var route []byte
	copied, start := 0, 0
	for segment := range strings.SplitSeq(path, "/") {
		if start > 0 && isID(segment) {
			route, copied = append(append(route, path[copied:start]...), '*'), start+len(segment)
		}
		start += len(segment) + 1
	}
	if route == nil {
		return path
	}
	return string(append(route, path[copied:]...))
}

// isID reports whether a path's segment is a number, or has too many digits for a name such as v2 or sha256.
func isID(segment string) bool {
	const maxDigitsInName = 3
	digitCount := 0
	for i := range len(segment) {
		if '0' <= segment[i] && segment[i] <= '9' {
			digitCount++
		}
	}
	return digitCount > maxDigitsInName || digitCount > 0 && digitCount == len(segment)
}

// A routeTable numbers the routes of a log from 1. Those past its limit share the number 0 with requests that have none.
type routeTable struct {
	indexes map[string]uint16
	names   []string
}

func (t *routeTable) getIndex(route string) uint16 {
	if t.indexes == nil {
		t.indexes, t.names = map[string]uint16{"": 0}, []string{""}
	}
	index, found := t.indexes[route]
	if !found && len(t.names) <= math.MaxUint16 {
		route, index = strings.Clone(route), uint16(len(t.names)) // it is part of a large block
		t.indexes[route], t.names = index, append(t.names, route)
	}
	return index
}

// sortByWork returns the indexes of the routes that have work, most first.
func (t *routeTable) sortByWork(work []float64) (indexes []int) {
	for index := 1; index < len(work); index++ {
		if work[index] > 0 {
			indexes = append(indexes, index)
		}
	}
	slices.SortFunc(indexes, func(a, b int) int { return cmp.Or(cmp.Compare(work[b], work[a]), cmp.Compare(t.names[a], t.names[b])) })
	return indexes
}

// describeLongRecords returns a warning if a few long records hold most of the work, or else "". A server
// logs a WebSocket or a stream of events when it closes, often with the status of an ordinary request.
func (c *collector) describeLongRecords(requests []Request, median time.Duration) string {
	const medianFactor, maxShareOfRecords, maxRoutes = 20, 0.1, 3
	minDuration := max(medianFactor*median, time.Second)
	var longCount int
	var longWork, work float64
	routeWork, surplus := make([]float64, len(c.routes.names)), make([]int, len(c.routes.names)) // of long records over others
	for _, r := range requests {
		if work += float64(r.Duration); r.Duration < minDuration {
			surplus[r.route]--
			continue
		}
		longCount, longWork = longCount+1, longWork+float64(r.Duration)
		routeWork[r.route] += float64(r.Duration)
		surplus[r.route]++
	}
	if 2*longWork <= work || float64(longCount) > maxShareOfRecords*float64(len(requests)) {
		return ""
	}
	text := fmt.Sprintf("%.0f%% of the work is in %s of over %s", 100*longWork/work, units.Pluralize(longCount, "record"), units.FormatDuration(minDuration))
	var names, flags []string
	for _, index := range c.routes.sortByWork(routeWork) {
		if surplus[index] >= 0 && len(names) < maxRoutes {
			names, flags = append(names, c.routes.names[index]), append(flags, "--where", c.routeColumn+"!="+c.routes.names[index])
		}
	}
	if names == nil {
		return text + ", which may be WebSockets or streams and not requests. No route sets them apart, so leave them out by another column with --where."
	}
	return fmt.Sprintf("%s, on %s. If those are WebSockets or streams and not requests, leave them out with %s", text, strings.Join(names, ", "), units.QuoteCommand(flags))
}
