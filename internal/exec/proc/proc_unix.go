//go:build unix

package proc

import (
	"os"
	"syscall"
	"time"
)

func ownRusage() *syscall.Rusage {
	var r syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &r) // fails only on bad arguments
	return &r
}

// GetOwnUsage returns this process's usage.
func GetOwnUsage() Usage { return convert(ownRusage()) }

// GetChildUsage returns a child's usage.
func GetChildUsage(state *os.ProcessState) Usage { return convert(state.SysUsage().(*syscall.Rusage)) }

func convert(r *syscall.Rusage) Usage {
	//nolint:unconvert // the counts have 32 bits on some systems
	return Usage{time.Duration(r.Utime.Nano()), time.Duration(r.Stime.Nano()), int64(r.Nvcsw), int64(r.Nivcsw)}
}
