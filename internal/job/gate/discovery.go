package gate

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/job/gate/testhook"
	"github.com/poolbench/poolbench/internal/store"
)

// discover finds pkg's benchmarks, which of them the change reaches, and how long each takes.
// It shares two thirds of the budget with packageCount-1 later packages.
func (src *goTestSource) discover(ctx context.Context, s *session, pkg *testPackage, packageCount int) (err error) {
	const (
		calibration, shortCalibration = 10 * time.Millisecond, time.Millisecond
		runsPerBudget, shortRunFactor = 30, 6 // a verdict takes about that many runs, and a screening may take less of the budget
	)
	if pkg.probed, err = src.buildTestBinary(ctx, pkg, head, src.probeOverlay); err != nil {
		return err
	}
	if err := src.buildBaseWithHeadTests(ctx, pkg); err != nil {
		return err
	}
	if pkg.baseWithHeadTests == nil && len(src.listEdits(pkg, true)) > 0 {
		pkg.scope = max(pkg.scope, global)
	}
	plan := testhook.HookPlan{Calibration: min(calibration, src.BenchTime), ProbeCount: len(src.probes), ChangedCount: src.changedCount, ReachesAll: pkg.scope == whole, MaxRunTime: src.Budget / runsPerBudget}
	if pkg.scope > sameCode {
		plan.ShortCalibration, plan.MaxShortRunTime = min(shortCalibration, src.BenchTime), plan.MaxRunTime/shortRunFactor
	}
	run := func(binary *testBinary, plan testhook.HookPlan, share int) (*execution, error) {
		start := time.Now()
		defer func() { s.scheduler.Used += time.Since(start) }()
		timeLeft := src.Budget*2/3 - s.scheduler.Used
		if packageCount > 1 {
			timeLeft -= timeLeft / 4
		}
		return binary.discover(ctx, plan, max(timeLeft*time.Duration(share)/3, src.Budget/20))
	}
	// A failure that may be transient gets a second attempt.
	for range 2 {
		if pkg.headDiscovery, err = run(pkg.probed, plan, 2); err != nil {
			return err
		}
		if err := src.discoverBase(ctx, pkg, plan, func(binary *testBinary, plan testhook.HookPlan) (*execution, error) { return run(binary, plan, 3) }); err != nil {
			return err
		}
		if !slices.ContainsFunc(pkg.headDiscovery.names, func(name string) bool { return pkg.getDiscoveredPair(name).mayBeTransient() }) {
			break
		}
	}
	pkg.isExposed = map[string]bool{}
	followsChange := pkg.scope == global // changed code may have left some state
	for _, event := range pkg.headDiscovery.finalEvents {
		pkg.isExposed[event.Name], followsChange = followsChange || event.Probes != nil, followsChange || event.IsReached
		for _, index := range event.Probes {
			src.isCalled[index] = true
		}
	}
	return nil
}

// discoverBase calibrates the reached benchmarks at the base. The base's own test files run only
// if the head's do not compile or have no result there, or if a benchmark may have been removed.
func (src *goTestSource) discoverBase(ctx context.Context, pkg *testPackage, plan testhook.HookPlan, run func(*testBinary, testhook.HookPlan) (*execution, error)) (err error) {
	pkg.baseDiscoveries = map[*testBinary]*execution{}
	plan.Iterations, plan.ShortCalibration, plan.ReachesAll = map[string]int{}, 0, false
	for _, name := range pkg.headDiscovery.names {
		if pkg.isReached(name) && !pkg.headDiscovery.outcomes[name].IsTooSlow {
			plan.Iterations[name] = 0
		}
	}
	plan.Excluded = pkg.listSlowSiblings(plan.Iterations, src.Budget/siblingShare, true)
	for _, name := range pkg.headDiscovery.names {
		if pkg.headDiscovery.outcomes[name].IsTooSlow {
			plan.Excluded = append(plan.Excluded, name)
		}
	}
	needsOwn := len(plan.Iterations) > 0
	if pkg.baseWithHeadTests != nil && needsOwn {
		if pkg.baseDiscoveries[pkg.baseWithHeadTests], err = run(pkg.baseWithHeadTests, plan); err != nil && ctx.Err() != nil {
			return err
		}
		for name := range plan.Iterations {
			if pkg.selectBase(name) == pkg.baseWithHeadTests {
				delete(plan.Iterations, name)
			}
		}
		needsOwn = len(plan.Iterations) > 0
	}
	if !needsOwn && !slices.ContainsFunc(src.listChangedTestFiles(pkg), func(name string) bool {
		path := filepath.Join(src.sides[base].Top, name)
		return store.PathExists(path) && declaresBenchmark(path)
	}) {
		return nil
	}
	if err := src.buildOwnBase(ctx, pkg); err != nil || pkg.binaries[base] == nil {
		return err
	}
	pkg.baseDiscoveries[pkg.binaries[base]], err = run(pkg.binaries[base], plan)
	return err
}

// isReached reports whether the named benchmark runs changed code, or fails. If not, it has not been run at the base.
func (pkg *testPackage) isReached(name string) bool {
	o := pkg.headDiscovery.getOutcome(name)
	return o.IsReached || o.Failure != ""
}

// selectBase returns the base's binary for a benchmark: the one with the head's version, unless that has no result.
func (pkg *testPackage) selectBase(name string) *testBinary {
	if e := pkg.baseDiscoveries[pkg.baseWithHeadTests]; pkg.baseWithHeadTests != nil && (!pkg.isReached(name) || e.getOutcome(name).Runs != nil || e != nil && e.isCutOff) {
		return pkg.baseWithHeadTests
	}
	return pkg.binaries[base]
}

// getOutcomes returns the discovery of a benchmark on each side. The head's stands for both if the change does not reach it.
func (pkg *testPackage) getOutcomes(name string) [2]*outcome {
	atHead, e := pkg.headDiscovery.getOutcome(name), pkg.baseDiscoveries[pkg.selectBase(name)]
	switch atBase := e.getOutcome(name); {
	case !pkg.isReached(name) || atHead.IsTooSlow:
		return [2]*outcome{atHead, atHead}
	case atBase.IsAbsent && e != nil && e.isCutOff:
		return [2]*outcome{atHead, atHead} // its samples show whether the base has it
	default:
		return [2]*outcome{atBase, atHead}
	}
}

func (pkg *testPackage) getDiscoveredPair(name string) *pair {
	outcomes := pkg.getOutcomes(name)
	return &pair{outcomes[base].getSample(false), outcomes[head].getSample(false)}
}

// listSelected returns the benchmark functions of one side that the options select.
func (src *goTestSource) listSelected(pkg *testPackage, side int) []string {
	first, _, _ := strings.Cut(src.Bench, "/")
	pattern, err := regexp.Compile(first)
	return slices.DeleteFunc(src.sources[side].ListBenchmarks(pkg.relativeDir), func(name string) bool {
		return err == nil && !pattern.MatchString(name) || src.Filter.SkipsName(name)
	})
}

// listUndiscovered returns the benchmark functions that had not ended when discovery was cut off.
func (src *goTestSource) listUndiscovered(pkg *testPackage, discovery *execution) []string {
	if !discovery.isCutOff {
		return nil
	}
	return slices.DeleteFunc(src.listSelected(pkg, head), func(name string) bool {
		return discovery.outcomes[name] != nil || slices.ContainsFunc(discovery.finalEvents, func(e testhook.HookEvent) bool { return e.Name == name })
	})
}

// listRemoved returns the benchmarks that only the base has.
func (src *goTestSource) listRemoved(pkg *testPackage) []string {
	if pkg.isRemoved {
		return src.listSelected(pkg, base)
	}
	e := pkg.baseDiscoveries[pkg.binaries[base]]
	if e == nil || pkg.headDiscovery.isCutOff {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.names), func(name string) bool { return name == testMainName || pkg.headDiscovery.outcomes[name] != nil })
}
