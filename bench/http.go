package bench

import "time"

var httpWorkload = Workload{
	Name: "http", Example: "20us", About: "computes for the given time, for one request to an HTTP server on loopback",
	Parse: newDurationParser(func(d time.Duration) Work {
		const perRequest = 50 * time.Microsecond
		return Work{CPU: d + perRequest, Served: d}
	}),
}
