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
	rejected, onTime           int64
	minEarlyResponse           time.Duration // response in the first quarter
	minLateResponse            time.Duration // and in the last

	// The measured tasks arrive between from and until. startCount and busySeconds cover that period.
	// They include warm-up tasks, on which a pool with a backlog spends part of it.
	from, until time.Duration
	startCount  int64
	busySeconds float64

	classes []*TaskRecorder // by index; each has the measured tasks of one class
}

const maxLatency, unset = 24 * time.Hour, time.Duration(math.MaxInt64)

// NewTaskRecorder returns the recorder for scenario's tasks.
func NewTaskRecorder(schedule arrival.Schedule, scenario schema.Scenario) *TaskRecorder {
	t := &TaskRecorder{scenario: scenario, schedule: schedule, tasks: uint64(scenario.Tasks), waits: newHistogram(), minEarlyResponse: unset, minLateResponse: unset}
	t.from, t.until = schedule.Due(t.getFirstID()), schedule.Due(schedule.After(t.tasks-1)) // the last burst has its own interval
	if scenario.TracksCompletion() {
		t.responses = newHistogram()
	}
	classCount := scenario.Trace.ClassCount
	for scenario.Trace.ClassCount = 0; len(t.classes) < classCount; {
		t.classes = append(t.classes, NewTaskRecorder(schedule, scenario))
	}
	return t
}

// getClass returns the recorder of task id's class, or nil if t has none.
func (t *TaskRecorder) getClass(id uint64) *TaskRecorder {
	if t.classes == nil {
		return nil
	}
	return t.classes[t.schedule.GetRequest(id).Class]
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
	if class := t.getClass(id); class != nil {
		class.RecordStart(id, due, started)
	}
	if t.from <= started && started < t.until {
		t.startCount++
	}
	if id >= t.getFirstID() {
		recordDuration(t.waits, started-due)
		t.lastStart = max(t.lastStart, started)
	}
}

// RecordFinish records the end of task id. The scenario must track completion.
func (t *TaskRecorder) RecordFinish(id uint64, due, started, ended time.Duration) {
	t.RecordServiceTime(id, started, ended)
	t.RecordResponse(id, due, started, ended)
}

// RecordServiceTime records that a task of arrival id kept a worker from started to ended.
func (t *TaskRecorder) RecordServiceTime(id uint64, started, ended time.Duration) {
	t.busySeconds += max(min(ended, t.until)-max(started, t.from), 0).Seconds()
	if t.durations != nil && id >= t.getFirstID() {
		t.durations.add(ended - started)
	}
}

// RecordResponse records the end of the last task of arrival id.
func (t *TaskRecorder) RecordResponse(id uint64, due, started, ended time.Duration) {
	if id < t.getFirstID() {
		return
	}
	if class := t.getClass(id); class != nil {
		class.RecordResponse(id, due, started, ended)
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
	if class := t.getClass(id); class != nil {
		class.RecordRejection(id)
	}
	if id >= t.getFirstID() {
		t.rejected++
	}
}

func (t *TaskRecorder) merge(other *TaskRecorder) {
	for i, class := range t.classes {
		class.merge(other.classes[i])
	}
	t.waits.Merge(other.waits)
	if t.responses != nil {
		t.responses.Merge(other.responses)
	}
	t.durations = t.durations.merge(other.durations)
	t.lastStart = max(t.lastStart, other.lastStart)
	t.lastOnTimeStart = max(t.lastOnTimeStart, other.lastOnTimeStart)
	t.startCount += other.startCount
	t.busySeconds += other.busySeconds
	t.rejected += other.rejected
	t.onTime += other.onTime
	t.minEarlyResponse = min(t.minEarlyResponse, other.minEarlyResponse)
	t.minLateResponse = min(t.minLateResponse, other.minLateResponse)
}

// computeRate spreads an amount over the arrival period, or until last if that is later.
func (t *TaskRecorder) computeRate(amount float64, last time.Duration) float64 {
	return amount / max(t.until-t.from, last-t.from, 1).Seconds()
}

// GetLatency returns the distribution of the time from arrival to start.
func (t *TaskRecorder) GetLatency() *schema.Latency {
	at := func(percentile float64) time.Duration { return time.Duration(t.waits.ValueAtPercentile(percentile)) }
	// A short stall at the very end is not a failure to keep up, and a pool that
	// rejects tasks has come to the end of its queue.
	const tolerance, maxStall = 1.05, 20 * time.Millisecond
	return &schema.Latency{
		P50: at(50), P99: at(99), P999: at(99.9), Max: at(100),
		Rate:       t.computeRate(float64(t.startCount), 0),
		FellBehind: t.rejected == 0 && t.lastStart > time.Duration(float64(t.until)*tolerance)+maxStall,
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
		BusyWorkers: t.computeRate(t.busySeconds, 0),
		Durations:   t.durations.listBins(),
	}
	for _, class := range t.classes {
		count := class.waits.TotalCount() + class.rejected
		d.Classes = append(d.Classes, schema.ClassCompletion{
			Requests: count, Rejected: class.rejected, Offered: t.computeRate(float64(count), 0), Goodput: t.computeRate(float64(class.onTime), t.lastOnTimeStart),
			WaitP99: time.Duration(class.waits.ValueAtPercentile(99)), ResponseP99: time.Duration(class.responses.ValueAtPercentile(99)), ResponseMean: time.Duration(class.responses.Mean()),
		})
	}
	between := t.schedule.Due(t.tasks-t.getQuarterSize()) - t.schedule.Due(t.getFirstID())
	if between > 0 && t.minEarlyResponse != unset && t.minLateResponse != unset {
		d.BacklogGrowth = float64(t.minLateResponse-t.minEarlyResponse) / float64(between)
	}
	return d
}
