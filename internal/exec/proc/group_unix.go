//go:build unix

package proc

import (
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
)

// groups holds the process groups that StartGroup has started and that still run.
var groups = struct {
	sync.Mutex
	running map[int]bool
}{running: map[int]bool{}}

// StartGroup starts cmd in a process group of its own. end kills what is left of
// the group, so that nothing that the child spawned outlives it.
func StartGroup(cmd *exec.Cmd) (end func(), err error) {
	watchSuspensions()
	cmd.SysProcAttr = groupAttributes()
	groups.Lock()
	defer groups.Unlock()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	group := cmd.Process.Pid
	groups.running[group] = true
	return func() {
		groups.Lock()
		defer groups.Unlock()
		delete(groups.running, group)
		_ = syscall.Kill(-group, syscall.SIGKILL) // it is usually empty
	}, nil
}

// ContainChildren does nothing: the parent's StartGroup has seen to it.
func ContainChildren() error { return nil }

var suspensions atomic.Int64

// CountSuspensions returns a number that grows whenever this process is stopped or continued.
func CountSuspensions() int64 { return suspensions.Load() }

// watchSuspensions handles Ctrl-Z, which does not reach other process groups. They
// would run on with nobody to watch their limits, so they are killed.
var watchSuspensions = sync.OnceFunc(func() {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	go func() {
		for received := range signals {
			suspensions.Add(1)
			if received == syscall.SIGTSTP {
				killGroupsAndStop()
			}
		}
	}()
})

func killGroupsAndStop() {
	groups.Lock()
	defer groups.Unlock()
	for group := range groups.running {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
}
