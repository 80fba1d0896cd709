// Package subprocess runs a job in a fresh child process, under limits.
//
// The parent watches time, CPU and memory, because a child with a million
// runnable goroutines cannot be relied on to watch itself. The two share
// a small mapped file, so the count of tasks done is exact however the child ends
// and nothing that the child prints can pass for a result.
package subprocess

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/edsrzf/mmap-go"

	"github.com/poolbench/poolbench/impls/pooltest"
	"github.com/poolbench/poolbench/internal/exec/proc"
	"github.com/poolbench/poolbench/internal/exec/runner"
	"github.com/poolbench/poolbench/internal/schema"
)

// A Job is a sample to take or, if Probe is set, a probe to run on Pool.
type Job struct {
	schema.Entry
	CPUSpeed float64 `json:"cpu_steps_per_ns"`
	// CheckWorkerLimit adds an untimed test, after the sample, that the pool keeps to its workers.
	CheckWorkerLimit bool              `json:"check_worker_limit,omitempty"`
	Profiles         map[string]string `json:"profiles,omitempty"` // paths, by kind
	Probe            string            `json:"probe,omitempty"`
	UseDefaults      bool              `json:"defaults,omitempty"` // probe the pool without its adapter's options
}

// A Result is how a Job ended.
type Result struct {
	schema.Outcome
	TaskCount int64             `json:"-"` // of the last pass; the parent reads it from the ledger
	Finding   *pooltest.Finding `json:"finding,omitempty"`
}

// sharedMemory is written by the child and read by the parent.
type sharedMemory struct {
	ledger   runner.Ledger
	started  atomic.Int64 // when the clock did, in Unix nanoseconds
	usage    schema.Usage // so far; the parent reads it only after the child has exited
	resident proc.Memory  // when the clock started; read like usage
	length   atomic.Int64 // of result, once that is whole
	result   [16 << 10]byte
}

func mapSharedMemory(file *os.File) (*sharedMemory, mmap.MMap, error) {
	memory, err := mmap.Map(file, mmap.RDWR, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("mapping %s: %w", file.Name(), err)
	}
	return (*sharedMemory)(unsafe.Pointer(&memory[0])), memory, nil
}

// createSharedMemory returns zeroed shared memory, its path, and the function that removes it.
func createSharedMemory() (shared *sharedMemory, path string, release func(), err error) {
	file, err := os.CreateTemp("", "poolbench-")
	if err != nil {
		return nil, "", nil, err
	}
	var memory mmap.MMap
	// Writing the zeros finds a full disk now, not as a fault in the child.
	if _, err = file.Write(make([]byte, unsafe.Sizeof(sharedMemory{}))); err == nil {
		shared, memory, err = mapSharedMemory(file)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return nil, "", nil, err
	}
	return shared, file.Name(), func() {
		_ = memory.Unmap()
		_ = os.Remove(file.Name())
	}, nil
}

func (shared *sharedMemory) writeResult(r Result) error {
	const maxDetailLength = 600
	if text := []rune(r.Detail); len(text) > maxDetailLength {
		r.Detail = string(text[:maxDetailLength]) + "…"
	}
	text, err := json.Marshal(r)
	shared.length.Store(int64(copy(shared.result[:], text)))
	return err
}

func (shared *sharedMemory) readResult() (r Result, hasResult bool) {
	n := shared.length.Load()
	return r, n > 0 && json.Unmarshal(shared.result[:n], &r) == nil
}

// getElapsed is how long the clock has run.
func (shared *sharedMemory) getElapsed() time.Duration {
	if started := shared.started.Load(); started != 0 {
		return time.Since(time.Unix(0, started))
	}
	return 0
}
