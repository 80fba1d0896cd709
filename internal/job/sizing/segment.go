package sizing

import (
	"sort"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
)

// A trafficSegment is a range of the model's tasks at a load factor: the input of one sample or simulation.
type trafficSegment struct {
	first, tasks, warmup int64
	condition
}

// A condition is a load factor, and the factor by which tasks are slower. A slowdown of 0 is none.
type condition struct{ load, slowdown float64 }

// A timeWindow is the period of the model in which most work arrives. Its times are at a load factor of 1.
type timeWindow struct {
	start, length, warmup time.Duration
}

// minTaskCount is the smallest number of tasks that has a p99.
const minTaskCount = 100

// findWindow chooses the period that samples replay. Its warm-up is at least the model's tail duration, so
// that slow tasks can accumulate, and its length is at least twice that duration.
func (s *pacedSearch) findWindow() error {
	const maxTaskCount = 1e6
	window, peakLoad := &s.window, s.getPeakLoad()
	defaultLength := min(s.divideBudget(20), secondsToDuration(maxTaskCount/s.MeanRate()))
	window.warmup = scaleDuration(max(s.model.tail, defaultLength/12), peakLoad)
	window.length = max(scaleDuration(max(2*s.model.tail, defaultLength), peakLoad), time.Millisecond)
	if !s.ReplaysTrace() {
		window.length = max(window.length, secondsToDuration(minTaskCount/float64(s.Rate)))
	}
	if err := s.generateArrivals(window.warmup + window.length); err != nil {
		return err
	}
	for {
		first, end := int64(0), s.model.tasks
		if !s.ReplaysTrace() { // search a fixed span, as a longer search would find an ever rarer peak
			const marginWindows, searchedWindows = 3, 20
			first = s.model.findTaskAt(min(marginWindows*(window.warmup+window.length), s.model.getArrivalTime(end/3)))
			end = s.model.findTaskAt(s.model.getArrivalTime(first) + searchedWindows*window.length)
		}
		window.start = s.model.findBusiestStart(first, end, window.length)
		if segment := s.getBusiestSegment(peakLoad); segment.tasks-segment.warmup >= min(minTaskCount, s.model.tasks) || window.length > s.model.getArrivalTime(s.model.tasks) {
			return nil
		}
		window.length = scaleDuration(window.length, 1.25)
	}
}

// findBusiestMinute returns the period over which the classes are described. The samples' window has too few requests
// for the p99 of a rare class, and a chance burst of a costly class is what selects it.
func (s *pacedSearch) findBusiestMinute() timeWindow {
	length := max(scaleDuration(time.Minute, s.LoadFactor()), s.window.length)
	return timeWindow{start: s.model.findBusiestStart(0, s.model.tasks, length), length: length, warmup: s.window.warmup}
}

func scaleDuration(d time.Duration, factor float64) time.Duration {
	return time.Duration(float64(d) * factor)
}

// findTaskAt returns the first task that arrives at or after when, or the task count if there is none.
func (m *trafficModel) findTaskAt(when time.Duration) int64 {
	return int64(sort.Search(int(m.tasks), func(id int) bool { return m.getArrivalTime(int64(id)) >= when }))
}

// findBusiestStart returns the start of the period of the given length in which most work arrives, among
// the tasks from first to end.
func (m *trafficModel) findBusiestStart(first, end int64, length time.Duration) (start time.Duration) {
	start = m.getArrivalTime(first)
	var work, maximum float64
	getWork := func(id int64) float64 { // one long request must not outweigh a burst
		total, _ := m.getDurations(id, length)
		return float64(total)
	}
	for next := first; next < end; next++ {
		work += getWork(next)
		for due := m.getArrivalTime(next); due-m.getArrivalTime(first) >= length; first++ {
			work -= getWork(first)
		}
		if work > maximum {
			start, maximum = m.getArrivalTime(first), work
		}
	}
	return start
}

func (s *pacedSearch) getBusiestSegment(load float64) trafficSegment {
	return s.getSegment(condition{load: load})
}

func (s *pacedSearch) getSegment(c condition) trafficSegment { return s.getWindowSegment(s.window, c) }

// getWindowSegment returns w's tasks under a condition. Above the peak load it adds tasks
// on both sides, so that the sample lasts equally long. An overloaded queue also gets time to fill.
func (s *pacedSearch) getWindowSegment(w timeWindow, c condition) trafficSegment {
	const fillTimeFactor = 4
	m := &s.model
	widening := max(c.load/s.getPeakLoad(), 1)
	extra, warmup := scaleDuration(w.length, (widening-1)/2), w.warmup
	if widening > 1 || c.slowdown > 1 {
		warmup = max(warmup, min(scaleDuration(warmup, c.slowdown)+scaleDuration(max(s.Deadline, s.MaxP99), fillTimeFactor*s.getPeakLoad()), w.length))
	}
	first := m.findTaskAt(w.start - extra - scaleDuration(warmup, widening))
	return trafficSegment{first: first, warmup: m.findTaskAt(w.start-extra) - first, tasks: m.findTaskAt(w.start+w.length+extra) - first, condition: c}
}

// newSegmentEntry returns the entry that runs segment on a pool of the given size.
func (s *pacedSearch) newSegmentEntry(segment trafficSegment, size poolSize) schema.Entry {
	e := s.Entry
	e.First, e.Tasks, e.Warmup, e.Load = s.model.first+segment.first, segment.tasks, segment.warmup, segment.load
	e.Workers, e.Queue, e.MaxWait, e.ClassLimit, e.Slowdown = size.workers, size.queue, size.maxWait, size.classLimit, segment.slowdown
	return e
}
