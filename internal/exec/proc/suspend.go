package proc

import "time"

// A SuspendDetector notices that this process did not run for a while: it was stopped with
// Ctrl-Z, the machine slept, or the virtual machine was paused. Whatever
// was being timed meanwhile is invalid.
type SuspendDetector struct {
	maxGap      time.Duration
	suspensions int64
	last        time.Time
	suspended   bool
}

// NewSuspendDetector returns a detector for which a gap of more than maxGap between two
// calls of WasSuspended is a suspension.
func NewSuspendDetector(longestGap time.Duration) *SuspendDetector {
	return &SuspendDetector{maxGap: longestGap, suspensions: CountSuspensions(), last: wallClock()}
}

// WasSuspended reports whether the process has been suspended since NewSuspendDetector.
func (v *SuspendDetector) WasSuspended() bool {
	now := wallClock()
	if now.Sub(v.last) > v.maxGap || CountSuspensions() != v.suspensions {
		v.suspended = true
	}
	v.last = now
	return v.suspended
}

// wallClock leaves out the monotonic reading, which stands still while a machine sleeps.
func wallClock() time.Time { return time.Now().Round(0) }
