package proc

import (
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// StartGroup starts cmd. end kills it, and with it whatever it has spawned since
// it called ContainChildren.
func StartGroup(cmd *exec.Cmd) (end func(), err error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() { _ = cmd.Process.Kill() }, nil // it has usually exited
}

// ContainChildren has the processes that this one spawns killed when it ends, by
// joining a job whose only handle it holds.
func ContainChildren() error {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	return windows.AssignProcessToJobObject(job, windows.CurrentProcess())
}

// CountSuspensions is always 0: Windows tells a process nothing of them.
func CountSuspensions() int64 { return 0 }
