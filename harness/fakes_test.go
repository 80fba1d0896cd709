//go:build e2e

package harness_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/harness"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/channel"
)

const (
	// specialName is a pool name with characters that are special in CSV, HTML,
	// Markdown and the Go benchmark format.
	specialName = `=1+1 <b>|x*y/z-2`

	touchedBytes          = 96 << 20
	reservedBytes         = 2 << 20
	memoryLimitBytes      = 128 << 20
	spinDuration          = 100 * time.Millisecond // of CPU time
	blockedSubmitterCount = 5000

	// The pools pause and spawn-process append a process ID to pidFile.
	pidFile = "pids"
	// While pauseFile holds the number N, the pool pause blocks from its Nth process on.
	pauseFile = "pause"
)

// newFakeOptions returns the pools and workloads that the tests add to the program.
func newFakeOptions() []harness.Option {
	return []harness.Option{
		withThirdSubmit("drop-task", func(func()) {}),
		withThirdSubmit("repeat-task", func(task func()) { task(); task() }),
		withSubmit("drop-and-repeat", dropAndRepeat),
		withThirdSubmit("panic-in-submit", func(func()) { panic("on purpose") }),
		withThirdSubmit("exit-in-submit", func(func()) { os.Exit(0) }),
		withThirdSubmit("block-forever", func(func()) { select {} }),
		withThirdSubmit("sleep-forever", func(func()) { time.Sleep(time.Hour) }),
		withSubmit("block-submitters", blockSubmitter),
		withThirdSubmit("touch-memory", func(task func()) { touchMemory(touchedBytes); task() }),
		withThirdSubmit("reserve-memory", func(task func()) { retained = make([]byte, reservedBytes); task() }),
		withThirdSubmit("exceed-memory", func(func()) { touchMemory(memoryLimitBytes); time.Sleep(time.Hour) }),
		withThirdSubmit("spin-cpu", func(task func()) { spinCPU(); task() }),
		withThirdSubmit("pause", func(task func()) { waitWhilePaused(); task() }),
		withThirdSubmit("spawn-process", func(task func()) { spawnProcess(); task() }),
		withThirdSubmit(specialName, func(task func()) { printMisleadingOutput(); task() }),
		harness.WithPool(impls.Impl{Name: "double-workers", New: func(cfg impls.Config) (impls.Pool, error) {
			cfg.Workers *= 2
			return channel.New(cfg)
		}}),
		harness.WithPool(impls.Impl{Name: "skip-index", New: channel.Impl.New, RunLoop: func(_ impls.Config, loop impls.Loop) error {
			for index := 1; index < loop.Count; index++ {
				loop.Body(index)
			}
			return nil
		}, RunStream: func(_ impls.Config, stream impls.Stream) error {
			for value := range stream.Values {
				stream.Body(max(value, 1))
			}
			return nil
		}}),
		harness.WithPool(impls.Impl{Name: "read-queue", New: func(cfg impls.Config) (impls.Pool, error) {
			if cfg.Queue != cfg.QueueSize() {
				return nil, fmt.Errorf("got Queue %d, expected %d", cfg.Queue, cfg.QueueSize())
			}
			return &fakePool{submit: func(_ int64, task func()) { task() }}, nil
		}}),

		harness.WithWorkload(bench.Task("custom", func() (func(), error) {
			return func() { time.Sleep(time.Millisecond) }, nil
		})),
		harness.WithWorkload(bench.Task("lazy-setup", func() (func(), error) {
			return sync.OnceFunc(func() { time.Sleep(300 * time.Millisecond) }), nil
		})),
		harness.WithWorkload(bench.Task("setup-garbage", func() (func(), error) {
			touchMemory(32 << 20)
			retained = nil
			return func() {}, nil
		})),
		harness.WithWorkload(bench.Task("setup-spin", func() (func(), error) {
			spinCPU()
			return func() {}, nil
		})),
		harness.WithWorkload(bench.TaskWithError("query", func() (func() error, error) {
			var callCount atomic.Int64
			return func() error {
				if callCount.Add(1) > 50 {
					return errors.New("no such table")
				}
				return nil
			}, nil
		})),
		harness.WithWorkload(bench.Task("setup-error", func() (func(), error) {
			return nil, errors.New("no database")
		})),
	}
}

// A fakePool has no workers. Submit calls submit with the task's number, from 1.
type fakePool struct {
	submit    func(taskNumber int64, task func())
	taskCount atomic.Int64
}

func (p *fakePool) Submit(task func()) error {
	p.submit(p.taskCount.Add(1), task)
	return nil
}

func (p *fakePool) Close() {}

func withSubmit(name string, submit func(taskNumber int64, task func())) harness.Option {
	return harness.WithPool(impls.Impl{Name: name, New: func(impls.Config) (impls.Pool, error) {
		return &fakePool{submit: submit}, nil
	}})
}

// withThirdSubmit adds a pool that passes its third task to submit, and runs the others inline.
func withThirdSubmit(name string, submit func(task func())) harness.Option {
	return withSubmit(name, func(taskNumber int64, task func()) {
		if taskNumber == 3 {
			submit(task)
		} else {
			task()
		}
	})
}

// dropAndRepeat drops one task and runs another twice, so the total count is correct.
func dropAndRepeat(taskNumber int64, task func()) {
	if taskNumber != 3 {
		task()
	}
	if taskNumber == 4 {
		task()
	}
}

// blockSubmitter never returns. The only goroutine that can wake is the newest,
// which is the last in a stack dump.
func blockSubmitter(taskNumber int64, _ func()) {
	if taskNumber == blockedSubmitterCount {
		go time.Sleep(time.Hour)
	}
	select {}
}

// retained keeps an allocation from being collected.
var retained []byte

// touchMemory allocates byteCount bytes and writes them, which makes them resident.
func touchMemory(byteCount int) { retained = bytes.Repeat([]byte{1}, byteCount) }

// spinCPU returns when the process has used spinDuration more CPU time.
func spinCPU() {
	for start := getCPUTime(); getCPUTime()-start < spinDuration; {
	}
}

func waitWhilePaused() {
	processNumber := appendPID(os.Getpid())
	for ; ; time.Sleep(10 * time.Millisecond) {
		content, _ := os.ReadFile(pauseFile) // a missing file is not a number either
		if firstPaused, err := strconv.Atoi(string(content)); err != nil || processNumber < firstPaused {
			return
		}
	}
}

// spawnProcess starts a process that holds the sample's standard error open.
func spawnProcess() {
	sleep := exec.Command("sleep", "600")
	sleep.Stderr = os.Stderr
	if err := sleep.Start(); err != nil {
		panic(err)
	}
	appendPID(sleep.Process.Pid)
}

// appendPID returns the number of process IDs that pidFile then holds.
func appendPID(pid int) int {
	content, _ := os.ReadFile(pidFile) // the first process finds no file
	content = fmt.Appendln(content, pid)
	// The rename keeps a test from reading a partial file.
	if err := errors.Join(os.WriteFile(pidFile+".new", content, 0o600), os.Rename(pidFile+".new", pidFile)); err != nil {
		panic(err)
	}
	return len(strings.Fields(string(content)))
}

// printMisleadingOutput prints lines that resemble a benchmark result, a sample and a panic.
func printMisleadingOutput() {
	fmt.Println("BenchmarkFake 1 1 ns/op\n" + `{"format":1,"status":"ok"}`)
	fmt.Fprintln(os.Stderr, "panic: not really")
}
