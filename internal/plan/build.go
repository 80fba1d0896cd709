package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/catalog/baseline"
	"github.com/poolbench/poolbench/internal/catalog/libs"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// Build plans the suite called name, with flags overriding its settings. If name is empty,
// the suite is fallback, or none if flags include a workload or a trace.
func Build(ctx context.Context, available catalog.Catalog, name, fallback string, flags option.Settings) (_ Plan, err error) {
	if flags["duration"] != nil && flags["tasks"] != nil {
		return Plan{}, errors.New("tasks and duration both set the size of a sample; give only one")
	}
	if flags["duration"] != nil && flags["rate"] == nil && strings.EqualFold(flags.GetText("start"), string(schema.Cold)) {
		return Plan{}, errors.New("duration needs a warm-up to calibrate the task count; give a cold start its size with tasks")
	}
	var suite Suite
	if name != "" || flags["workload"] == nil && flags["trace"] == nil {
		if suite, err = LoadSuite(cmp.Or(name, fallback)); err != nil {
			return Plan{}, err
		}
	}
	if len(suite.Groups) == 0 {
		suite.Groups = []option.Settings{{}}
	}
	b := builder{available: available, seen: map[schema.Case]bool{}, traces: map[traceSource]schema.TraceSummary{}}
	for i, group := range suite.Groups {
		settings := option.Settings{}
		for _, layer := range []option.Settings{suite.Shared, group, flags} {
			maps.Copy(settings, layer)
		}
		if flags["duration"] != nil && flags["tasks"] == nil {
			delete(settings, "tasks")
		}
		if flags["precision"] != nil { // it overrides how long the suite samples
			settings["count"], settings["budget"] = flags["count"], flags["budget"]
		}
		settings["except"] = slices.Concat(suite.Shared["except"], group["except"], flags["except"])
		if suite.BuiltIn && settings["pools"] != nil && flags["pools"] == nil {
			settings["pools"] = slices.Concat(removeUnavailablePools(available, settings["pools"]), available.Added)
		}
		firstOrder := len(b.Entries)
		if err := b.addGroup(ctx, settings); err != nil {
			if !suite.BuiltIn && suite.Name != "" {
				err = fmt.Errorf("%s: scenario %d: %w", suite.Name, i+1, err)
			}
			return Plan{}, err
		}
		reason := strings.TrimSpace(suite.Shared.GetText("omitted") + " " + group.GetText("omitted"))
		if reason != "" && flags["pools"] == nil && flags["except"] == nil {
			b.Omissions = append(b.Omissions, schema.Omission{Reason: reason, FirstOrder: firstOrder, LastOrder: len(b.Entries) - 1})
		}
	}
	if len(b.Entries) == 0 {
		return Plan{}, errors.New("nothing to run: except excludes every selected pool")
	}
	b.Suite, b.Title, b.Question = suite.Name, suite.Shared.GetText("title"), suite.Shared.GetText("question")
	return b.Plan, nil
}

// A builder accumulates the entries of a Plan.
type builder struct {
	Plan
	available   catalog.Catalog
	seen        map[schema.Case]bool
	traces      map[traceSource]schema.TraceSummary
	sampleCount float64 // before duplicates are dropped
}

// addGroup appends every combination of one group's settings.
func (b *builder) addGroup(ctx context.Context, settings option.Settings) error {
	limits, err := b.parseLimits(settings)
	if err != nil {
		return err
	}
	pools, err := b.available.SelectPools(settings)
	if err != nil {
		return err
	}
	if settings["workload"] == nil {
		if settings["trace"] == nil {
			return errors.New("no workload is set; expected a workload, a trace or both")
		}
		settings["workload"] = []string{bench.Nothing}
	}
	samples := float64(max(b.Rounds, 1)) * float64(max(len(pools), 1)) * float64(len(settings["workload"]))
	for _, axis := range option.Axes {
		samples *= float64(max(len(settings[axis.Name]), 1))
	}
	b.sampleCount += samples
	if b.sampleCount > schema.MaxSamples {
		return fmt.Errorf("the plan has at least %s samples; the limit is %s", units.FormatNumber(b.sampleCount), units.FormatCount(schema.MaxSamples))
	}
	var base schema.Scenario
	if base.Trace, err = b.readTrace(ctx, settings); err != nil {
		return err
	}
	if base.FanOut = base.Trace.FanOut; base.FanOut.Max > 0 {
		delete(settings, "fan-out") // the trace has applied it
	}
	scenarios, err := option.ExpandAxes(base, settings)
	if err != nil {
		return err
	}
	for _, spec := range settings["workload"] {
		work, err := bench.Parse(spec, b.available.Workloads)
		if err != nil {
			return err
		}
		for _, scenario := range scenarios {
			slowed, err := work.Slowed(scenario.Slowdown)
			if err != nil {
				return err
			}
			if err := applyDefaults(&scenario, slowed); err != nil {
				return err
			}
			entry := limits
			entry.IsTree = work.Tree != nil
			entry.AllowBatching = allowsBatching(scenario, slowed)
			entry.Timeout = cmp.Or(limits.Timeout, GetDefaultTimeout(scenario, work))
			for _, pool := range slices.Concat(pools, b.listExtraPools(scenario, work, pools, settings)) {
				entry.Case, entry.Order = schema.Case{Pool: pool, Scenario: scenario}, len(b.Entries)
				if !b.seen[entry.Case] {
					b.seen[entry.Case] = true
					b.Entries = append(b.Entries, entry)
				}
			}
		}
	}
	return nil
}

// DefaultBudget is the budget of a plan that sets neither count nor budget.
const DefaultBudget = time.Minute

// precisionBudget replaces it if precision is set.
const precisionBudget = time.Hour

// parseLimits sets the plan's count and budget, and returns an entry with the limits of one sample.
func (b *builder) parseLimits(settings option.Settings) (limits schema.Entry, _ error) {
	var countErr, budgetErr, timeoutErr, memoryErr error
	b.Rounds, countErr = settings.GetCount("count", schema.MaxSamples)
	defaultBudget := DefaultBudget
	if settings["precision"] != nil {
		defaultBudget = precisionBudget
		precision, err := units.ParsePercent(settings.GetText("precision"), 100)
		switch {
		case err != nil:
			return limits, fmt.Errorf("precision: %w", err)
		case precision == 0:
			return limits, errors.New("precision must be greater than 0%")
		case b.Rounds > 0:
			return limits, fmt.Errorf("precision needs as many rounds as it takes, so count must not be set, got %d", b.Rounds)
		}
		b.Precision = precision
	}
	b.Budget, budgetErr = settings.GetDuration("budget", defaultBudget)
	limits.Timeout, timeoutErr = settings.GetDuration("timeout", 0)
	limits.MaxMemory, memoryErr = settings.GetSize("max-memory", 1e6, 1<<49)
	return limits, cmp.Or(countErr, budgetErr, timeoutErr, memoryErr)
}

// removeUnavailablePools drops the names of libraries that a build tag excludes.
func removeUnavailablePools(c catalog.Catalog, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, err := c.FindPool(name)
		return err != nil
	})
}

// allowsBatching reports whether a programmer would submit these tasks in batches: they
// are short, they are all ready at the start, and no caller waits for one of them.
func allowsBatching(scenario schema.Scenario, work bench.Work) bool {
	const maxTaskDuration = 5 * time.Microsecond // above it, a channel operation is a small part of a task
	isShort := !work.Unknown && work.Wait == 0 && max(work.CPU, work.Longest) <= maxTaskDuration
	return isShort && !scenario.IsPaced() && !scenario.TracksCompletion() && work.Served == 0 && work.Tree == nil
}

// listExtraPools returns what joins the selected pools in one kind of scenario, unless
// except names it. A tree or a loop gets its hand-written baseline wherever another
// baseline is selected. A loop or a stream gets the libraries that run only those, if no pools are named.
func (b *builder) listExtraPools(scenario schema.Scenario, work bench.Work, selected []string, settings option.Settings) (names []string) {
	hasBaseline := slices.ContainsFunc(b.available.Pools, func(p impls.Impl) bool { return p.Baseline && slices.Contains(selected, p.Name) })
	if hasBaseline && work.Tree != nil && work.Tree.Recurse != nil {
		names = append(names, baseline.RecursionImpl.Name)
	}
	for _, library := range libs.BulkOnly {
		if settings["pools"] == nil && (scenario.Feed == schema.LoopFeed && library.RunLoop != nil || scenario.Feed == schema.StreamFeed && library.RunStream != nil) {
			names = append(names, library.Name)
		}
	}
	if scenario.Feed == schema.LoopFeed && (hasBaseline || settings["pools"] == nil) {
		names = append(names, baseline.ChunksImpl.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(settings["except"], func(excluded string) bool { return strings.EqualFold(strings.TrimSpace(excluded), name) })
	})
}
