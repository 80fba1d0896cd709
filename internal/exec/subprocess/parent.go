package subprocess

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/poolbench/poolbench/internal/exec/coreprobe"
	"github.com/poolbench/poolbench/internal/exec/proc"
	"github.com/poolbench/poolbench/internal/schema"
)

// ChildCommand is the argument that makes this program serve one Job.
const ChildCommand = "__child"

// GetMemoryLimit is half the available memory, or what was asked for as long as that
// leaves a fifth. A container's limit counts.
func GetMemoryLimit(requested int64) (int64, error) {
	machine, err := mem.VirtualMemory()
	if err != nil {
		return 0, fmt.Errorf("finding the available memory: %w", err)
	}
	available := machine.Available
	if container, err := memlimit.FromCgroup(); err == nil && container > 0 {
		available = min(available, container)
	}
	if requested == 0 {
		return int64(available / 2), nil
	}
	return min(requested, int64(available/5*4)), nil
}

// TakeSample runs job and returns its record. progress, if not nil, is told the tasks
// done. The error is ctx's or the machine's, and never the pool's.
func TakeSample(ctx context.Context, job Job, progress func(done int64)) (schema.Sample, error) {
	return RetryIfSuspended(func() (s schema.Sample, err error) {
		began := time.Now()
		if job.MaxMemory, err = GetMemoryLimit(job.MaxMemory); err != nil {
			return s, err
		}
		s = schema.Sample{Format: schema.Format, Entry: job.Entry, RoundTrip: coreprobe.MeasureRoundTrip()}
		result, err := runJobOnce(ctx, job, progress)
		s.Outcome, s.RoundTripAfter = result.Outcome, coreprobe.MeasureRoundTrip()
		if job.Duration > 0 {
			s.Tasks = max(result.TaskCount, 1)
		}
		s.Elapsed = time.Since(began)
		return s, err
	})
}

// NewSampler returns a function that calls TakeSample for an entry, with CPU work calibrated to cpuSpeed.
// With checkWorkerLimits, each sample also checks the pool's worker limit, until one of its case has passed.
func NewSampler(cpuSpeed float64, checkWorkerLimits bool) func(context.Context, schema.Entry, func(done int64)) (schema.Sample, error) {
	checked := map[schema.Case]bool{}
	return func(ctx context.Context, entry schema.Entry, onProgress func(int64)) (schema.Sample, error) {
		job := Job{Entry: entry, CPUSpeed: cpuSpeed, CheckWorkerLimit: checkWorkerLimits && !checked[entry.Case]}
		sample, err := TakeSample(ctx, job, onProgress)
		checked[entry.Case] = checked[entry.Case] || sample.Status == schema.OK
		return sample, err
	}
}

// RunProbe runs a job that has a Probe, and whose limits are both set.
func RunProbe(ctx context.Context, job Job) (Result, error) {
	return RetryIfSuspended(func() (Result, error) { return runJobOnce(ctx, job, nil) })
}

// ErrSuspended invalidates an attempt during which this process did not run throughout.
var ErrSuspended = errors.New("the process was suspended")

// RetryIfSuspended calls try until it returns anything but ErrSuspended.
func RetryIfSuspended[T any](try func() (T, error)) (result T, err error) {
	const maxAttempts = 20
	for range maxAttempts {
		if result, err = try(); !errors.Is(err, ErrSuspended) {
			return result, err
		}
	}
	return result, fmt.Errorf("%w, or the machine stalled, in each of %d tries at one sample", err, maxAttempts)
}

// runJobOnce runs job in a child process, once.
func runJobOnce(ctx context.Context, job Job, progress func(done int64)) (Result, error) {
	self, err := os.Executable()
	if err != nil {
		return Result{}, err
	}
	shared, path, release, err := createSharedMemory()
	if err != nil {
		return Result{}, fmt.Errorf("making a sample's temporary file in TMPDIR: %w", err)
	}
	defer release()

	cmd := exec.CommandContext(ctx, self, ChildCommand, path)
	cmd.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", job.Procs))
	stdin, err := cmd.StdinPipe() // stays open: the child exits when it closes
	if err != nil {
		return Result{}, err
	}
	var output childOutput
	w := newWatcher(job, shared, progress)
	var stopped schema.Status
	err = RunGroup(cmd, &output, job.Probe != "", func() {
		_ = json.NewEncoder(stdin).Encode(job) // a child that is gone already has crashed
		stopped = w.watch(cmd)
	})
	if err != nil {
		return Result{}, err
	}

	result, hasResult := shared.readResult()
	if !hasResult && stopped == "" {
		// A signal that ends the run may reach the child too, and first.
		select {
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
	switch {
	case !hasResult && ctx.Err() != nil:
		return Result{}, context.Cause(ctx)
	case w.suspended:
		return Result{}, ErrSuspended
	case !hasResult && stopped == "":
		result.Outcome = w.buildUnfinishedOutcome(schema.Crashed, cmd.ProcessState)
		result.Detail = output.describeExit(cmd.ProcessState)
	case !hasResult:
		result.Outcome = w.buildUnfinishedOutcome(stopped, cmd.ProcessState)
	case result.Finding != nil:
		*result.Finding = result.Finding.GivenOutput(output.first)
	}
	w.finalizeOutcome(&result.Outcome, cmd.ProcessState)
	result.TaskCount = shared.ledger.CountPlanned()
	return result, nil
}

// WaitOrKill waits for cmd. After each getInterval it calls shouldKill, until that returns true and it kills cmd.
func WaitOrKill(cmd *exec.Cmd, getInterval func() time.Duration, shouldKill func() bool) (killed bool) {
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // cmd.ProcessState has the outcome
		close(exited)
	}()
	for timer := time.NewTimer(getInterval()); ; timer.Reset(getInterval()) {
		select {
		case <-exited:
			return false
		case <-timer.C:
		}
		if shouldKill() {
			killed = cmd.Process.Kill() == nil // it may just have exited
			<-exited
			return killed
		}
	}
}

// RunGroup starts cmd and calls wait, which must wait for it. It then kills any
// process that cmd has left behind. output gets cmd's standard error, and its
// standard output too if withStdout is set.
func RunGroup(cmd *exec.Cmd, output io.Writer, withStdout bool, wait func()) error {
	// With a pipe of exec's own, Wait would also wait for those other processes.
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	cmd.Stderr = writer
	if withStdout {
		cmd.Stdout = writer
	}
	// Linux kills the child when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	endGroup, err := proc.StartGroup(cmd)
	_ = writer.Close()
	if err != nil {
		return err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(output, reader)
	}()
	wait()
	endGroup()
	// A daemon that has left the group may keep the pipe open. A pipe has no deadlines
	// on Windows, but closing it cancels a read on every system.
	timer := time.AfterFunc(time.Second, func() { _ = reader.Close() })
	defer timer.Stop()
	<-copied
	return nil
}
