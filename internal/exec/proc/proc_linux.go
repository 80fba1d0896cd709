package proc

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// DiesWithParent says that a child of StartGroup is killed when the thread that
// started it ends.
const DiesWithParent = true

func groupAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// GetResidentMemory reads VmHWM, because a child's ru_maxrss starts at its parent's peak.
func GetResidentMemory() Memory {
	status, err := os.ReadFile("/proc/self/status")
	field := func(name string) (kib int64) {
		_, rest, _ := strings.Cut(string(status), name)
		_, _ = fmt.Sscan(rest, &kib) // some sandboxes lack RssFile
		return kib << 10
	}
	m := Memory{Peak: field("VmHWM:"), Now: field("VmRSS:"), FromFiles: field("RssFile:")}
	if m.Peak == 0 {
		panic(errors.Join(errors.New("/proc/self/status gives no peak memory"), err))
	}
	return m
}
