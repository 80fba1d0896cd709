package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// A shutdown ends any command on SIGINT, SIGTERM, SIGHUP or a closed output pipe.
//
// A command that has only read its input ends at once, even inside a blocked read.
// One that starts processes or creates files calls requireCleanup first. It is then
// stopped through its context, and ends when it has cleaned up.
type shutdown struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	cleanup     sync.Mutex // locked by requireCleanup or by an immediate exit, whichever is first; never unlocked
	cleanupOnce sync.Once
}

func newShutdown() *shutdown {
	s := new(shutdown)
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		s.cancel(errors.New((<-signals).String() + " signal received"))
		signal.Reset(os.Interrupt, syscall.SIGTERM) // a second Ctrl-C or SIGTERM ends the program at once
	}()
	// A write to a closed pipe now returns EPIPE instead of killing the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return s
}

// requireCleanup makes runCommand wait for the command to return.
func (s *shutdown) requireCleanup() { s.cleanupOnce.Do(s.cleanup.Lock) }

// runCommand returns the error of command, or the cause of a shutdown that did not wait for it.
func (s *shutdown) runCommand(command func(context.Context) error) error {
	result := make(chan error, 1)
	go func() { result <- command(s.ctx) }()
	select {
	case err := <-result:
		return err
	case <-s.ctx.Done():
		if s.cleanup.TryLock() {
			return context.Cause(s.ctx)
		}
		return <-result
	}
}

// An outputStream is standard output or standard error. It starts a shutdown when its pipe is closed.
type outputStream struct {
	file     *os.File
	shutdown *shutdown
}

func (o outputStream) Write(text []byte) (int, error) {
	n, err := o.file.Write(text)
	if errors.Is(err, syscall.EPIPE) {
		o.shutdown.cancel(err)
	}
	return n, err
}

// Fd lets the progress line find the terminal's width.
func (o outputStream) Fd() uintptr { return o.file.Fd() }
