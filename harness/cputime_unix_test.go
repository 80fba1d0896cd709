//go:build e2e && unix

package harness_test

import (
	"syscall"
	"time"
)

// getCPUTime returns the user and system time of this process.
func getCPUTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
