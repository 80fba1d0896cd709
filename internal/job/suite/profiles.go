package suite

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/poolbench/poolbench/internal/exec/subprocess"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

// TakeProfiles takes one more sample, which is not counted, of each case that had an
// OK one, and saves its profiles under the run's directory.
func TakeProfiles(ctx context.Context, p plan.Plan, r *store.Recorder, kinds []string, status *progress.Status) error {
	ran := map[schema.Case]bool{}
	for _, s := range r.Samples {
		planned := schema.Case{Pool: s.Pool, Scenario: s.AsPlanned()}
		ran[planned] = ran[planned] || !s.Failed()
	}
	defer status.Clear()
	for _, e := range p.Entries {
		if !ran[e.Case] || len(kinds) == 0 {
			continue
		}
		// A name is printable ASCII; this leaves what every file system takes.
		name := strings.NewReplacer("/", ",", ":", "_", `\`, "%5C", "*", "%2A", "?", "%3F", `"`, "%22", "<", "%3C", ">", "%3E", "|", "%7C").
			Replace(strings.TrimPrefix(option.FormatBenchmarkName(e.Case), "Pool/"))
		dir := filepath.Join(r.Directory, "profiles", name)
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		job := subprocess.Job{Entry: e, CPUSpeed: r.CPUSpeed, Profiles: map[string]string{}}
		job.Timeout *= 4 // tracing is slow
		for _, kind := range kinds {
			job.Profiles[kind] = filepath.Join(dir, kind+".pprof")
		}
		if job.Profiles["trace"] != "" {
			job.Profiles["trace"] = filepath.Join(dir, "trace.out")
		}
		s, err := subprocess.TakeSample(ctx, job, func(int64) { status.Show(func() string { return "profiling " + option.DescribeCase(e.Case) }) })
		if err != nil {
			return err
		}
		if s.Status != schema.OK {
			status.Note("no profile of " + option.DescribeCase(e.Case) + ": " + s.Failure())
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
		}
	}
	return nil
}
