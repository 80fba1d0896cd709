// Package catalog lists the pools and workloads that are available to a program.
package catalog

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/catalog/baseline"
	"github.com/poolbench/poolbench/internal/catalog/libs"
	"github.com/poolbench/poolbench/internal/input/trace"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// A Catalog is the pools and workloads that are available to a program.
type Catalog struct {
	Pools     []impls.Impl
	Workloads []bench.Workload
	Added     []string // the program's own pools, which are added to every built-in suite
}

// Validate returns an error if a pool or workload has no constructor or an invalid name.
func (c Catalog) Validate() error {
	var pools, workloads []string
	for _, pool := range c.PoolsAndBaselines() {
		if pool.New == nil {
			return fmt.Errorf("pool %q has no New function", pool.Name)
		}
		pools = append(pools, pool.Name)
	}
	for _, workload := range c.Workloads {
		if workload.Parse == nil {
			return fmt.Errorf("workload %q has no Parse function", workload.Name)
		}
		workloads = append(workloads, workload.Name)
	}
	if err := validateNames("pool", pools, ","); err != nil {
		return err
	}
	return validateNames("workload", workloads, ",:+")
}

func validateNames(kind string, names []string, reserved string) error {
	for i, name := range names {
		if name == "" || name != strings.TrimSpace(name) || !utf8.ValidString(name) ||
			strings.ContainsAny(name, reserved) || strings.ContainsFunc(name, unicode.IsControl) {
			return fmt.Errorf("%s name %q must be printable text, with none of %q and no space at either end", kind, name, reserved)
		}
		if slices.ContainsFunc(names[:i], func(other string) bool { return strings.EqualFold(name, other) }) {
			return fmt.Errorf("there is already a %s named %q", kind, name)
		}
	}
	return nil
}

// PoolsAndBaselines returns the pools, and the bulk-only libraries and baselines that bypass the Pool interface.
func (c Catalog) PoolsAndBaselines() []impls.Impl {
	return slices.Concat(c.Pools, libs.BulkOnly, []impls.Impl{baseline.RecursionImpl, baseline.LoopImpl, baseline.ChunksImpl})
}

// FindPool returns the pool of that name.
func (c Catalog) FindPool(name string) (impls.Impl, error) {
	return units.FindByName("pool", name, c.PoolsAndBaselines(), func(p impls.Impl) string { return p.Name })
}

// FindPoolForEntry returns the pool of an entry, in the variant that the entry needs or allows.
func (c Catalog) FindPoolForEntry(entry schema.Entry) (impls.Impl, error) {
	pool, err := c.FindPool(entry.Pool)
	if variant, found := libs.Batching[pool.Name]; found && entry.AllowBatching {
		pool.New, pool.RunStream = variant.New, variant.RunStream
	}
	if variant, found := libs.Rejecting[pool.Name]; found && entry.OnFull == schema.Reject && !entry.RejectsRequests() {
		pool.New = variant.New
	}
	return pool, err
}

// SelectPools returns the names of the pools that settings select, each once.
func (c Catalog) SelectPools(settings option.Settings) (names []string, err error) {
	for _, name := range settings["pools"] {
		pool, err := c.FindPool(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(names, pool.Name) {
			names = append(names, pool.Name)
		}
	}
	if names == nil {
		for _, pool := range c.Pools {
			names = append(names, pool.Name)
		}
	}
	for _, name := range settings["except"] {
		pool, err := c.FindPool(name)
		if err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == pool.Name })
	}
	return names, nil
}

// ComposeTask returns the task that scenario runs. If scenario replays a trace, the
// task waits for the duration of its request before it does work.
func ComposeTask(scenario schema.Scenario, work bench.Work, requests []trace.Request) (bench.Work, error) {
	work, err := work.Slowed(scenario.Slowdown)
	stride := uint64(scenario.FanOut.GetStride())
	work = work.From(uint64(scenario.First) * stride)
	if err == nil && scenario.BackendCapacity > 0 && scenario.Trace.Max == 0 {
		work, err = work.BehindBackend(scenario.BackendCapacity)
	}
	if err != nil || !scenario.ReplaysTrace() || scenario.Trace.Max == 0 && work.Steps != nil {
		return work, err
	}
	wait, err := bench.Waits(func(id uint64) time.Duration {
		r := requests[id/stride]
		return scenario.ApplyCutoff(r.GetCallDuration(id%stride), time.Duration(float64(requests[len(requests)-1].Arrival-r.Arrival)/scenario.LoadFactor()))
	}, scenario.Trace.Mean, scenario.Trace.Max).Slowed(scenario.Slowdown)
	if err == nil && scenario.BackendCapacity > 0 {
		wait, err = wait.BehindBackend(scenario.BackendCapacity)
	}
	if err != nil {
		return work, err
	}
	task, err := bench.Join(wait, work)
	task.Spec = work.Spec
	return task, err
}
