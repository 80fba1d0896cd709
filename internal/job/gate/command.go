package gate

import (
	"context"
	"os"
	"os/exec"
	"time"

	"github.com/poolbench/poolbench/internal/exec/proc"
	"github.com/poolbench/poolbench/internal/exec/subprocess"
)

// A commandResult describes a command that has exited.
type commandResult struct {
	output   []byte // standard error, and standard output unless cmd.Stdout was set
	failure  string // empty if it exited with 0
	timedOut bool   // it was killed because hasTimedOut returned true
	elapsed  time.Duration
}

// runCommand runs the command that newCommand returns, and then kills its remaining child
// processes. It retries if this process was suspended meanwhile. The command is killed if
// hasTimedOut, which may be nil, returns true. A command's own failure is reported in
// the result, not as an error.
func runCommand(ctx context.Context, hasTimedOut func() bool, newCommand func() *exec.Cmd) (commandResult, error) {
	return subprocess.RetryIfSuspended(func() (result commandResult, err error) {
		cmd := newCommand()
		cmd.WaitDelay = 2 * time.Second
		start, output := time.Now(), new(outputBuffer)
		suspendDetector := proc.NewSuspendDetector(5 * time.Second)
		err = subprocess.RunGroup(cmd, output, cmd.Stdout == nil, func() {
			result.timedOut = subprocess.WaitOrKill(cmd, func() time.Duration { return 250 * time.Millisecond }, func() bool {
				return suspendDetector.WasSuspended() || hasTimedOut != nil && hasTimedOut()
			})
		})
		switch {
		case ctx.Err() != nil:
			return result, context.Cause(ctx)
		case err != nil:
			return result, err
		case suspendDetector.WasSuspended():
			return result, subprocess.ErrSuspended
		case result.timedOut:
			result.failure = "timeout"
		case !cmd.ProcessState.Success():
			result.failure = cmd.ProcessState.String()
		}
		result.output, result.elapsed = output.text, time.Since(start)
		return result, nil
	})
}

// interruptOnCancel makes cancellation send SIGINT, so that cmd can clean up before it is killed.
func interruptOnCancel(cmd *exec.Cmd) *exec.Cmd {
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

// An outputBuffer collects a command's output. Above 48 MiB it discards the middle.
type outputBuffer struct {
	text []byte
}

func (b *outputBuffer) Write(data []byte) (int, error) {
	const maxSize = 48 << 20
	b.text = append(b.text, data...)
	if len(b.text) > maxSize {
		b.text = append(b.text[:maxSize/4], b.text[len(b.text)-maxSize/4:]...)
	}
	return len(data), nil
}
