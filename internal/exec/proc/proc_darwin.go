package proc

import "syscall"

// DiesWithParent is false: macOS has no such setting.
const DiesWithParent = false

func groupAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// GetResidentMemory knows only the peak.
func GetResidentMemory() Memory {
	peak := ownRusage().Maxrss
	return Memory{Peak: peak, Now: peak}
}
