//go:build e2e

package harness_test

import (
	"time"

	"golang.org/x/sys/windows"
)

// getCPUTime returns the user and system time of this process.
func getCPUTime() time.Duration {
	var creation, exit, system, user windows.Filetime
	if err := windows.GetProcessTimes(windows.CurrentProcess(), &creation, &exit, &system, &user); err != nil {
		panic(err)
	}
	ticks := int64(system.HighDateTime+user.HighDateTime)<<32 + int64(system.LowDateTime) + int64(user.LowDateTime)
	return time.Duration(ticks) * 100 * time.Nanosecond
}
