//go:build e2e && unix

package harness_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// killedStatus is what ProcessState.ExitCode returns for a process that a signal killed.
const killedStatus = -1

// waitUntil polls until done is true. After waitTimeout it fails with the latest actual value.
func waitUntil(t *testing.T, expected string, poll func() (actual string, done bool)) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(10 * time.Millisecond) {
		actual, done := poll()
		if done {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: got %s, expected %s", waitTimeout, actual, expected)
		}
	}
}

// waitForPIDs returns the process IDs in pidFile, once there are at least count.
func waitForPIDs(t *testing.T, directory string, count int) (pids []int) {
	t.Helper()
	var fields []string
	waitUntil(t, fmt.Sprintf("at least %d process IDs", count), func() (string, bool) {
		content, err := os.ReadFile(filepath.Join(directory, pidFile))
		fields = strings.Fields(string(content))
		return fmt.Sprintf("%v (error: %v)", fields, err), len(fields) >= count
	})
	for _, field := range fields {
		pid, err := strconv.Atoi(field)
		requireNoError(t, err)
		pids = append(pids, pid)
	}
	return pids
}

// exitedState is the state of a process that is a zombie or does not exist.
const exitedState = "exited"

func waitForProcessState(t *testing.T, pid int, expectedState string) {
	t.Helper()
	waitUntil(t, fmt.Sprintf("state %q", expectedState), func() (string, bool) {
		state := exitedState
		if states, err := (&process.Process{Pid: int32(pid)}).Status(); err == nil && states[0] != process.Zombie {
			state = states[0]
		}
		return fmt.Sprintf("process %d in state %q", pid, state), state == expectedState
	})
}

// startPaused starts a run of the pool pause, and returns when the process of
// sample sampleNumber, from 1, is about to block.
func startPaused(t *testing.T, directory, arguments string, sampleNumber int) (run *command, samplePID int) {
	t.Helper()
	writeFile(t, filepath.Join(directory, pauseFile), strconv.Itoa(sampleNumber))
	run = newCommand(t, directory, arguments)
	requireNoError(t, run.Start())
	pids := waitForPIDs(t, directory, sampleNumber)
	return run, pids[len(pids)-1]
}

const singleSampleRun = "run --workload noop --tasks 9 --pools pause --count 1 --timeout 1h --out o"

func TestSignalTerminatesTheSampleProcess(t *testing.T) {
	t.Parallel()
	for signal, expectedStatus := range map[syscall.Signal]int{syscall.SIGINT: 2, syscall.SIGKILL: killedStatus} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			directory := t.TempDir()
			run, samplePID := startPaused(t, directory, singleSampleRun, 1)
			requireNoError(t, run.Process.Signal(signal))
			run.waitForStatus(t, expectedStatus)
			waitForProcessState(t, samplePID, exitedState)
			readSamples(t, 0, directory, "o")
		})
	}
}

func TestResumeKeepsFinishedSamples(t *testing.T) {
	t.Parallel()
	const arguments = "run --workload noop --tasks 9 --pools pause,channel --count 4 --timeout 1h"
	const sampleCount = 8
	findSamplesFile := func(t *testing.T, directory string) string {
		t.Helper()
		paths := globFiles(t, directory, "results", "local", "*", "samples.jsonl")
		if len(paths) != 1 {
			t.Fatalf("got the sample files %q, expected one", paths)
		}
		return paths[0]
	}
	for name, createPartialRun := range map[string]func(t *testing.T, directory string){
		"killed": func(t *testing.T, directory string) {
			run, _ := startPaused(t, directory, arguments, 3)
			requireNoError(t, run.Process.Kill())
			run.waitForStatus(t, killedStatus)
			requireNoError(t, os.Remove(filepath.Join(directory, pauseFile)))
		},
		"truncated line": func(t *testing.T, directory string) {
			runPoolbench(t, directory, 0, arguments)
			path := findSamplesFile(t, directory)
			content := readFile(t, path)
			lineEnd := strings.LastIndex(content[:len(content)/2], "\n")
			requireNoError(t, os.Truncate(path, int64(lineEnd+10)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			directory := t.TempDir()
			createPartialRun(t, directory)
			path := findSamplesFile(t, directory)
			runDirectory, before := filepath.Dir(path), readFile(t, path)
			completeLines := before[:strings.LastIndex(before, "\n")+1]

			assertContains(t, runPoolbench(t, directory, 2, arguments+" --out", runDirectory), "already holds results")
			assertContains(t, runPoolbench(t, directory, 2, arguments+" --workers 777 --resume --out", runDirectory), "other pools, scenarios or limits")
			runPoolbench(t, directory, 0, arguments+" --resume")
			readSamples(t, sampleCount, runDirectory)
			if after := readFile(t, path); !strings.HasPrefix(after, completeLines) {
				t.Errorf("samples.jsonl after --resume:\n%s\nexpected the prefix:\n%s", after, completeLines)
			}
		})
	}
}

func TestSuspendedSampleIsRetried(t *testing.T) {
	t.Parallel()
	// The program cannot catch SIGSTOP, and infers it from a gap of over 2 s on its clock.
	const suspension = 3 * time.Second
	for name, signal := range map[string]syscall.Signal{"SIGTSTP": syscall.SIGTSTP, "SIGSTOP": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			directory := t.TempDir()
			run, samplePID := startPaused(t, directory, singleSampleRun, 1)
			requireNoError(t, run.Process.Signal(signal))
			waitForProcessState(t, run.Process.Pid, process.Stop)
			if signal == syscall.SIGTSTP { // a suspended parent cannot enforce the sample's limits
				waitForProcessState(t, samplePID, exitedState)
			} else {
				time.Sleep(suspension)
			}
			requireNoError(t, os.Remove(filepath.Join(directory, pauseFile)))
			requireNoError(t, run.Process.Signal(syscall.SIGCONT))
			run.waitForStatus(t, 0)
			assertEqual(t, "status", readSamples(t, 1, directory, "o")[0].Status, "ok")
			assertAtLeast(t, "sample processes", len(waitForPIDs(t, directory, 1)), 2)
		})
	}
}

func TestProcessSpawnedByPoolExitsWithItsSample(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	runPoolbench(t, directory, 0, "run --workload noop --tasks 9 --pools spawn-process --count 1"+sampleTimeoutFlag)
	waitForProcessState(t, waitForPIDs(t, directory, 1)[0], exitedState)
}

func TestInterruptedAdvisePrintsTheSimulatedResult(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	stderr, err := os.Create(filepath.Join(directory, "stderr"))
	requireNoError(t, err)
	advise := newCommand(t, directory, "advise --workload sleep:5s --rate 100 --max-p99 10ms --pools channel")
	advise.Stderr = stderr
	requireNoError(t, advise.Start())
	requireNoError(t, stderr.Close())

	const estimate = "Confirming will take about 2" // minutes
	waitUntil(t, fmt.Sprintf("the substring %q", estimate), func() (string, bool) {
		content := readFile(t, stderr.Name())
		return fmt.Sprintf("the standard error %q", content), strings.Contains(content, estimate)
	})
	requireNoError(t, advise.Process.Signal(os.Interrupt))
	advise.waitForStatus(t, 2)

	const recommendation = "Use channel with 5" // hundreds of workers
	output := advise.stdout.String()
	if count := strings.Count(output, recommendation); count != 2 {
		t.Errorf("got %q %d times, expected 2: before and after the interrupt\n%s", recommendation, count, output)
	}
	assertContains(t, output, "(simulated, unconfirmed)", "the code in pool.go")
}
