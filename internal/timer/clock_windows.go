package timer

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32         = windows.NewLazySystemDLL("kernel32.dll")
	queryCounter     = kernel32.NewProc("QueryPerformanceCounter")
	counterFrequency = callQuery(kernel32.NewProc("QueryPerformanceFrequency"))
)

func callQuery(query *windows.LazyProc) (value int64) {
	_, _, _ = syscall.SyscallN(query.Addr(), uintptr(unsafe.Pointer(&value))) // neither query can fail
	return value
}

// ReadClock returns the monotonic time since an arbitrary origin. It reads the
// performance counter, because time.Now advances in ticks of up to 15.6 ms on Windows.
func ReadClock() time.Duration {
	ticks := callQuery(queryCounter)
	return time.Duration(ticks/counterFrequency)*time.Second + time.Duration(ticks%counterFrequency)*time.Second/time.Duration(counterFrequency)
}
