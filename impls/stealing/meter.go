package stealing

import (
	"math"
	"time"
)

// A backlog is a reading of the cumulative counts of one line of work: the queue's tasks, the
// requests, or one group's tasks.
type backlog struct {
	time             time.Duration
	arrived, started uint64
}

// A meter predicts the wait in one line from its present backlog: how long the oldest has waited,
// and how many have started meanwhile. It keeps nothing across an idle period.
type meter struct {
	readings []backlog // of the arrivals that may still be waiting, oldest first
	// If tasks differ much in duration, the rate of starts does too, and accepted work is late.
	// lateness is the longest recent wait, as a multiple of the limit, in an overload that continues.
	lateness              float64
	lastLate, lastRefusal time.Duration
}

func (m *meter) reset() { m.readings = m.readings[:0] }

// record adds a reading, in which arrived includes what is arriving now.
func (m *meter) record(now backlog, maxWait time.Duration) {
	const resolution = 16 // readings in each maxWait
	if now.started+1 >= now.arrived {
		m.reset()
	}
	for len(m.readings) > 1 && m.readings[0].arrived <= now.started {
		m.readings = m.readings[1:]
	}
	if last := len(m.readings) - 1; last >= 0 && (now.time-m.readings[last].time < maxWait/resolution || now.arrived <= m.readings[last].arrived) {
		m.readings[last].arrived = max(m.readings[last].arrived, now.arrived)
		return
	}
	m.readings = append(m.readings, now)
}

// estimateWait returns how long something that arrives now would wait to start.
func (m *meter) estimateWait(now backlog, maxWait time.Duration, workerCount int) time.Duration {
	if now.started >= now.arrived || len(m.readings) == 0 {
		return 0
	}
	oldest := m.readings[0]
	for i := 1; i < len(m.readings) && oldest.arrived <= now.started; i++ {
		oldest = m.readings[i]
	}
	age, startCount := now.time-oldest.time, float64(max(now.started, oldest.started+1)-oldest.started)
	if age < maxWait { // too soon to tell: every worker may be about to finish
		startCount = max(startCount, 1.25*float64(workerCount))
	}
	// The starts in a given time vary by about their square root. That margin makes
	// most accepted work start within the estimate, where the mean would let half of it miss.
	ahead := float64(now.arrived - now.started + 1)
	wait := float64(age) * max((ahead+math.Sqrt(ahead)-1)/startCount, 1) * m.updateMargin(now.time, age, maxWait)
	if wait > float64(maxWait) {
		m.lastRefusal = now.time
	}
	return time.Duration(min(wait, math.MaxInt64/2))
}

// updateMargin returns the factor by which recent lateness raises the estimate.
func (m *meter) updateMargin(now, age, maxWait time.Duration) float64 {
	// In units of maxWait. A longer wait than maxLateness is a stall, which says nothing of the tasks that follow it.
	const maxLateness, memory, overloadGap = 4, 20, 2
	lateness := float64(age) / float64(maxWait)
	if lateness > maxLateness || (now-m.lastLate)/memory > maxWait || (now-m.lastRefusal)/overloadGap > maxWait {
		m.lateness = 1
	} else if lateness > 1 {
		m.lateness = max(m.lateness, lateness)
	}
	if lateness > 1 {
		m.lastLate = now
	}
	return max(m.lateness*m.lateness, 1)
}
