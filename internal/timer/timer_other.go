//go:build !linux

package timer

import "time"

// MaxWakeLatency is the usual upper bound on the delay between an Timer's expiry and
// the return of Wait.
const MaxWakeLatency = 2 * time.Millisecond

// runtimeRoundsTimers is true where an idle Go process rounds its timers up to
// a whole millisecond.
const runtimeRoundsTimers = false

// An Timer is a one-shot timer. On this platform it uses the runtime's timer,
// which may expire a millisecond late.
type Timer struct{ expiry time.Time }

// New returns an Timer that is not armed.
func New() (*Timer, error) { return &Timer{}, nil }

// Set arms the timer to expire after d. It replaces any earlier expiry time.
func (a *Timer) Set(d time.Duration) error {
	a.expiry = time.Now().Add(d)
	return nil
}

// Wait blocks until the timer has expired.
func (a *Timer) Wait() error {
	time.Sleep(time.Until(a.expiry))
	return nil
}

// Close does nothing on this platform.
func (*Timer) Close() {}
