package runner

import (
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/schema"
)

// A TaskRecorder turns the times of tasks, real or simulated, into metrics. All times
// are from the start. It is not safe for concurrent use.
type TaskRecorder struct {
	scenario schema.Scenario
	schedule arrival.Schedule
	tasks    uint64

	waits, responses           *hdrhistogram.Histogram
	durations                  *durationHistogram // nil unless durations are recorded
	lastStart, lastOnTimeStart time.Duration
	busySeconds                float64 // seconds
	rejected, onTime           int64
	minEarlyResponse           time.Duration // response in the first quarter
	minLateResponse            time.Duration // and in the last
}

const maxLatency, unset = 24 * time.Hour, time.Duration(math.MaxInt64)

// NewTaskRecorder returns the recorder for scenario's tasks.
func NewTaskRecorder(schedule arrival.Schedule, scenario schema.Scenario) *TaskRecorder {
	t := &TaskRecorder{scenario: scenario, schedule: schedule, tasks: uint64(scenario.Tasks), waits: newHistogram(), minEarlyResponse: unset, minLateResponse: unset}
	if scenario.TracksCompletion() {
		t.responses = newHistogram()
	}
	return t
}

func newHistogram() *hdrhistogram.Histogram {
	const significantDigits = 2
	h := hdrhistogram.New(1, int64(maxLatency), significantDigits)
	h.Reset() // touches its pages before the clock starts
	return h
}

func recordDuration(h *hdrhistogram.Histogram, d time.Duration) {
	_ = h.RecordValue(int64(min(max(d, 0), maxLatency))) // in range
}

func (t *TaskRecorder) getFirstID() uint64     { return uint64(t.scenario.Warmup) }
func (t *TaskRecorder) getQuarterSize() uint64 { return (t.tasks - t.getFirstID()) / 4 }

// RecordStart records the wait of task id.
func (t *TaskRecorder) RecordStart(id uint64, due, started time.Duration) {
	if id >= t.getFirstID() {
		recordDuration(t.waits, started-due)
		t.lastStart = max(t.lastStart, started)
	}
}

// RecordFinish records the end of task id. The scenario must track completion.
func (t *TaskRecorder) RecordFinish(id uint64, due, started, ended time.Duration) {
	t.RecordServiceTime(id, ended-started)
	t.RecordResponse(id, due, started, ended)
}

// RecordServiceTime records that a task of arrival id kept a worker for duration.
func (t *TaskRecorder) RecordServiceTime(id uint64, duration time.Duration) {
	if id < t.getFirstID() {
		return
	}
	t.busySeconds += duration.Seconds()
	if t.durations != nil {
		t.durations.add(duration)
	}
}

// RecordResponse records the end of the last task of arrival id.
func (t *TaskRecorder) RecordResponse(id uint64, due, started, ended time.Duration) {
	if id < t.getFirstID() {
		return
	}
	response := ended - due
	recordDuration(t.responses, response)
	if t.scenario.Deadline == 0 || response <= t.scenario.Deadline {
		t.onTime++
		t.lastOnTimeStart = max(t.lastOnTimeStart, started)
	}
	if id < t.getFirstID()+t.getQuarterSize() {
		t.minEarlyResponse = min(t.minEarlyResponse, response)
	} else if id >= t.tasks-t.getQuarterSize() {
		t.minLateResponse = min(t.minLateResponse, response)
	}
}

// RecordRejection records that task id was rejected.
func (t *TaskRecorder) RecordRejection(id uint64) {
	if id >= t.getFirstID() {
		t.rejected++
	}
}

func (t *TaskRecorder) merge(other *TaskRecorder) {
	t.waits.Merge(other.waits)
	if t.responses != nil {
		t.responses.Merge(other.responses)
	}
	t.durations = t.durations.merge(other.durations)
	t.lastStart = max(t.lastStart, other.lastStart)
	t.lastOnTimeStart = max(t.lastOnTimeStart, other.lastOnTimeStart)
	t.busySeconds += other.busySeconds
	t.rejected += other.rejected
	t.onTime += other.onTime
	t.minEarlyResponse = min(t.minEarlyResponse, other.minEarlyResponse)
	t.minLateResponse = min(t.minLateResponse, other.minLateResponse)
}

// getArrivalPeriod is when the tasks arrive. The last burst has its own interval.
func (t *TaskRecorder) getArrivalPeriod() (from, until time.Duration) {
	return t.schedule.Due(t.getFirstID()), t.schedule.Due(t.schedule.After(t.tasks - 1))
}

// computeRate spreads an amount over the period, or until last if that is later.
func (t *TaskRecorder) computeRate(amount float64, last time.Duration) float64 {
	from, until := t.getArrivalPeriod()
	return amount / max(until-from, last-from, 1).Seconds()
}

// GetLatency returns the distribution of the time from arrival to start.
func (t *TaskRecorder) GetLatency() *schema.Latency {
	at := func(percentile float64) time.Duration { return time.Duration(t.waits.ValueAtPercentile(percentile)) }
	// A short stall at the very end is not a failure to keep up, and a pool that
	// rejects tasks has come to the end of its queue.
	const tolerance, maxStall = 1.05, 20 * time.Millisecond
	_, until := t.getArrivalPeriod()
	return &schema.Latency{
		P50: at(50), P99: at(99), P999: at(99.9), Max: at(100),
		Rate:       t.computeRate(float64(t.waits.TotalCount()), t.lastStart),
		FellBehind: t.rejected == 0 && t.lastStart > time.Duration(float64(until)*tolerance)+maxStall,
	}
}

// GetCompletion returns nil unless the scenario tracks completion.
func (t *TaskRecorder) GetCompletion() *schema.Completion {
	if !t.scenario.TracksCompletion() {
		return nil
	}
	d := &schema.Completion{
		Rejected: t.rejected, OnTime: t.onTime,
		Goodput:     t.computeRate(float64(t.onTime), t.lastOnTimeStart),
		Offered:     t.computeRate(float64(t.tasks-t.getFirstID()), 0),
		ResponseP99: time.Duration(t.responses.ValueAtPercentile(99)),
		BusyWorkers: t.computeRate(t.busySeconds, t.lastStart),
		Durations:   t.durations.listBins(),
	}
	between := t.schedule.Due(t.tasks-t.getQuarterSize()) - t.schedule.Due(t.getFirstID())
	if between > 0 && t.minEarlyResponse != unset && t.minLateResponse != unset {
		d.BacklogGrowth = float64(t.minLateResponse-t.minEarlyResponse) / float64(between)
	}
	return d
}
