package timer

import (
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// MaxWakeLatency is the usual upper bound on the delay between an Timer's expiry and
// the return of Wait.
const MaxWakeLatency = 200 * time.Microsecond

// runtimeRoundsTimers is true where an idle Go process rounds its timers up to
// a whole millisecond.
const runtimeRoundsTimers = true

// A Timer is a one-shot timer with sub-millisecond resolution. Wait parks the
// goroutine in the network poller until a timerfd is readable.
//
// Its system calls never block. They use RawSyscall because Syscall wakes the
// runtime's sysmon thread, which costs more CPU time than the rest of the wait.
type Timer struct {
	fd   uintptr
	file *os.File
	conn syscall.RawConn
}

// New returns an Timer that is not armed.
func New() (*Timer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("creating a timerfd: %w", err)
	}
	a := &Timer{fd: uintptr(fd), file: os.NewFile(uintptr(fd), "timerfd")}
	a.conn, err = a.file.SyscallConn()
	return a, err
}

// Set arms the timer to expire after d. It replaces any earlier expiry time.
func (a *Timer) Set(d time.Duration) error {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(d, 1)))} // 0 would disarm it
	if _, _, errno := unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, a.fd, 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0); errno != 0 {
		return fmt.Errorf("setting a timerfd to expire after %v: %w", d, errno)
	}
	return nil
}

// Wait blocks until the timer has expired.
func (a *Timer) Wait() error {
	return a.conn.Read(func(fd uintptr) (expired bool) {
		var expirations uint64
		_, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&expirations)), unsafe.Sizeof(expirations))
		return errno != unix.EAGAIN
	})
}

// Close closes the timerfd.
func (a *Timer) Close() { _ = a.file.Close() }
