// Package check runs the behaviour probes on pools, each in its own process.
package check

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/pooltest"
	"github.com/poolbench/poolbench/internal/exec/subprocess"
	"github.com/poolbench/poolbench/internal/schema"
)

// maxConcurrentProbes exceeds the usual core count, because most probes only wait.
const maxConcurrentProbes = 6

// A Subject is a pool to probe, with either its adapter's options or the library's defaults.
type Subject struct {
	Pool        impls.Impl
	UseDefaults bool
}

// ListSubjects returns each pool as it is benchmarked. If its adapter changes the
// library's default options, a subject with the defaults precedes it.
func ListSubjects(pools []impls.Impl) (subjects []Subject) {
	for _, pool := range pools {
		if pool.NewDefault != nil {
			subjects = append(subjects, Subject{pool, true})
		}
		subjects = append(subjects, Subject{pool, false})
	}
	return subjects
}

// String returns the pool's name, followed by any options that are not the defaults.
func (s Subject) String() string {
	if s.UseDefaults || s.Pool.Options == "" {
		return s.Pool.Name
	}
	return s.Pool.Name + " " + s.Pool.Options
}

// RunProbes returns a finding for each subject and probe. It calls onProgress after each probe.
func RunProbes(ctx context.Context, subjects []Subject, onProgress func(doneCount, total int)) ([]schema.Finding, error) {
	memoryLimit, err := subprocess.GetMemoryLimit(0)
	if err != nil {
		return nil, err
	}
	findings := make([]schema.Finding, len(subjects)*len(pooltest.Probes))
	var mu sync.Mutex
	doneCount := 0
	for _, concurrency := range []int{1, maxConcurrentProbes} {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(concurrency)
		for i := range findings {
			subject, probe := subjects[i/len(pooltest.Probes)], pooltest.Probes[i%len(pooltest.Probes)]
			if probe.Racy != (concurrency == 1) { // a probe for a race condition runs alone
				continue
			}
			group.Go(func() error {
				finding, err := runProbe(ctx, subject, probe.Name, memoryLimit/maxConcurrentProbes)
				findings[i] = schema.Finding(finding)
				mu.Lock()
				defer mu.Unlock()
				doneCount++
				onProgress(doneCount, len(findings))
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	return findings, nil
}

// runProbe runs one probe in a child process. A crash or a timeout is a finding, not an error.
func runProbe(ctx context.Context, subject Subject, probe string, memoryLimit int64) (pooltest.Finding, error) {
	job := subprocess.Job{Probe: probe, UseDefaults: subject.UseDefaults, Entry: schema.Entry{Timeout: pooltest.Deadline, MaxMemory: memoryLimit}}
	job.Pool, job.Procs = subject.Pool.Name, int64(max(runtime.GOMAXPROCS(0), 2))
	result, err := subprocess.RunProbe(ctx, job)
	switch {
	case err != nil:
		return pooltest.Finding{}, err
	case result.Finding != nil:
		result.Finding.Pool = subject.String()
		return *result.Finding, nil
	case result.Status == schema.Timeout:
		return pooltest.Died(subject.String(), probe, true, fmt.Sprint("the probe timed out after ", pooltest.Deadline)), nil
	}
	return pooltest.Died(subject.String(), probe, false, result.Detail), nil
}
