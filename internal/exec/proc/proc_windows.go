package proc

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// DiesWithParent is false: Windows has no such setting.
const DiesWithParent = false

// GetOwnUsage returns this process's usage.
func GetOwnUsage() Usage {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) // fails only on a bad handle
	span := func(t windows.Filetime) time.Duration {
		return time.Duration(int64(t.HighDateTime)<<32|int64(t.LowDateTime)) * 100
	}
	return Usage{User: span(user), System: span(kernel)}
}

// GetChildUsage returns a child's usage.
func GetChildUsage(state *os.ProcessState) Usage {
	return Usage{User: state.UserTime(), System: state.SystemTime()}
}

// GetResidentMemory reads the working set.
func GetResidentMemory() Memory {
	var counters struct { // PROCESS_MEMORY_COUNTERS
		size, _        uint32
		peakWorkingSet uintptr
		workingSet     uintptr
		_              [6]uintptr
	}
	counters.size = uint32(unsafe.Sizeof(counters))
	query := windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")
	if ok, _, err := query.Call(uintptr(windows.CurrentProcess()), uintptr(unsafe.Pointer(&counters)), uintptr(counters.size)); ok == 0 {
		panic(err)
	}
	return Memory{Peak: int64(counters.peakWorkingSet), Now: int64(counters.workingSet)}
}
