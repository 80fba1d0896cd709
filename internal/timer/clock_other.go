//go:build !windows

package timer

import "time"

var clockOrigin = time.Now()

// ReadClock returns the monotonic time since an arbitrary origin.
func ReadClock() time.Duration { return time.Since(clockOrigin) }
