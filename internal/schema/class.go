package schema

import "time"

// A Class is the requests of a trace that match a condition, or that have one route. Its
// name is text from the log, so samples refer to a class only by its index.
type Class struct {
	Name      string        `json:"name"`
	Requests  int           `json:"requests"`
	Rate      float64       `json:"rate"`
	WorkShare float64       `json:"work_share"` // of the time of all tasks
	FanOut    float64       `json:"fan_out"`    // the mean
	Mean      time.Duration `json:"mean_ns"`
	P99       time.Duration `json:"p99_ns"`
}

// ClassCompletion is the part of a sample's measured requests that is in one class.
type ClassCompletion struct {
	Requests     int64         `json:"requests"`
	Rejected     int64         `json:"rejected"`
	Offered      float64       `json:"offered"`
	Goodput      float64       `json:"goodput"`
	WaitP99      time.Duration `json:"p99_ns"`
	ResponseP99  time.Duration `json:"response_p99_ns"`
	ResponseMean time.Duration `json:"response_mean_ns"`
}

// A ClassLimit keeps one class from filling a pool. Up to Running of its requests are in the pool at
// once, up to Waiting more wait for their turn, and any others are rejected. The zero value has no limit.
type ClassLimit struct {
	Class   int   `json:"class"`
	Running int64 `json:"running"`
	Waiting int64 `json:"waiting"`
}

// ForClass returns m for the requests of one class. m must be P99, Response, Rejected or Goodput.
func (m Metric) ForClass(index int) Metric {
	getValue := m.Value
	m.Value = func(s Sample) float64 {
		c := s.Classes[index]
		s.Tasks, s.Warmup, s.Latency = max(c.Requests, 1), 0, &Latency{P99: c.WaitP99}
		s.Completion = &Completion{Rejected: c.Rejected, Goodput: c.Goodput, ResponseP99: c.ResponseP99}
		return getValue(s)
	}
	return m
}
