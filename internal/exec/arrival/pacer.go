package arrival

import (
	"time"

	"github.com/poolbench/poolbench/internal/timer"
)

// A Pacer blocks one submitter until each of its tasks is due.
//
// Sleeping until the due time would make every task late by the machine's
// wake-up time, which is more than most pools take. Spinning all the way would
// keep a processor from the workers. So it sleeps until a little before, by as
// much as wake-ups have lately overshot, and busy-waits from there. It
// sets the next timer in that time too, to be out of the way once it has submitted.
type Pacer struct {
	// SpinTime is the time that it has spent busy-waiting.
	SpinTime time.Duration

	schedule Schedule
	start    time.Duration
	stride   uint64 // from one of its tasks to the next
	timer    *timer.Timer
	timerDue time.Duration // the due time that the timer is set for
	lead     time.Duration
}

const (
	// The lead shrinks by a step after a wake-up in time, and grows by many
	// after a late one, so it converges where 1 in lateOneIn is late.
	firstLead, leadStep, lateOneIn = 50 * time.Microsecond, 100 * time.Nanosecond, 200
	// A longer gap between two clock readings was not spent spinning.
	maxSpinGap = 20 * time.Microsecond
)

// NewPacer returns a Pacer for every stride'th task of a schedule that began when timer.ReadClock returned start.
func NewPacer(schedule Schedule, start time.Duration, stride uint64) (*Pacer, error) {
	a, err := timer.New()
	if err != nil {
		return nil, err
	}
	return &Pacer{schedule: schedule, start: start, stride: stride, timer: a, lead: firstLead}, nil
}

// WaitUntilDue returns when task id is due.
func (p *Pacer) WaitUntilDue(id uint64) error {
	due, now := p.schedule.Due(id), timer.ReadClock()-p.start
	if now >= due {
		return nil
	}
	if p.timerDue != due {
		if err := p.setTimer(now, now, due); err != nil {
			return err
		}
	}
	if err := p.timer.Wait(); err != nil {
		return err
	}
	now = timer.ReadClock() - p.start
	if now >= due {
		p.lead = min(p.lead+lateOneIn*leadStep, timer.MaxWakeLatency)
		return nil
	}
	p.lead -= min(p.lead, leadStep)

	strides := (p.schedule.After(id) - id + p.stride - 1) / p.stride
	err := p.setTimer(now, due, p.schedule.Due(id+strides*p.stride))
	for now < due {
		before := now
		now = timer.ReadClock() - p.start
		if now-before < maxSpinGap {
			p.SpinTime += now - before
		}
	}
	return err
}

// setTimer sets the timer for due. It leaves the workers at least half the time from idle on.
func (p *Pacer) setTimer(now, idle, due time.Duration) error {
	p.timerDue = due
	return p.timer.Set(due - min(p.lead, (due-idle)/2) - now)
}

// Close releases the Pacer's timer.
func (p *Pacer) Close() { p.timer.Close() }
