package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/job/gate/source"
	"github.com/poolbench/poolbench/internal/units"
)

// A goTestSource is the benchmarkSource for the benchmarks that go test would run.
type goTestSource struct {
	*workspace
	modules  []*module
	packages []*testPackage
	sources  [2]*source.Source
	reach

	benchmarks      []*trial // that are sampled
	benchFiles      [2]*benchFile
	outputDirectory string
}

// A testPackage is a package that has benchmarks, with its test binaries.
type testPackage struct {
	module      *module
	relativeDir string // relative to the repository root
	importPath  string
	isRemoved   bool // only the base has benchmarks in it
	scope       scope
	buildDirs   map[string]bool // of the repository, that its build has

	binaries [2]*testBinary // each with its own side's test files; nil if it is not needed
	// baseWithHeadTests is the base's code with the head's test files. It is nil
	// if those are the same on both sides, or do not compile with that code.
	baseWithHeadTests *testBinary
	probed            *testBinary // the head, with a probe in each changed function; it is never timed

	headDiscovery   *execution
	isExposed       map[string]bool // the benchmarks that the change may affect indirectly
	baseDiscoveries map[*testBinary]*execution
}

func (src *goTestSource) addTrials(ctx context.Context, s *session) error {
	if err := src.prepareBase(ctx); err != nil {
		return err
	}
	if err := src.findChanges(); err != nil {
		return err
	}
	affected := slices.DeleteFunc(slices.Clone(src.packages), func(pkg *testPackage) bool { return pkg.scope == untouched || pkg.isRemoved })
	for i, pkg := range affected {
		if err := src.discover(ctx, s, pkg, len(affected)-i); err != nil {
			return err
		}
	}
	for _, pkg := range src.packages {
		if err := src.addPackageTrials(ctx, s, pkg); err != nil {
			return err
		}
	}
	if s.trials == nil {
		return newRevisionError("no benchmark in %s matches --bench %q without matching --skip", units.QuoteCommand(src.Packages), src.Bench)
	}
	src.calibrate()
	var err error
	if src.outputDirectory, err = src.Out(); err != nil {
		return err
	}
	for i, s := range src.sides {
		if src.benchFiles[i], err = createBenchFile(filepath.Join(src.outputDirectory, s.Name)); err != nil {
			return err
		}
	}
	return nil
}

// addPackageTrials adds a trial for each benchmark that either side has in a package.
func (src *goTestSource) addPackageTrials(ctx context.Context, s *session, pkg *testPackage) error {
	addTrial := func(name string) *trial {
		title := strings.TrimPrefix(name, "Benchmark")
		if len(src.packages) > 1 {
			title = pkg.importPath + "." + title
		}
		t := s.addTrial(title)
		t.benchmarkName, t.importPath, t.relativeDir = name, pkg.importPath, pkg.relativeDir
		return t
	}
	discovery := cmp.Or(pkg.headDiscovery, &execution{isCutOff: true})
	s.skippedCount += discovery.skippedCount
	programs := map[*testBinary]*benchmarkProgram{} // by the base's binary
	for _, name := range discovery.names {
		if t := addTrial(name); src.prepareTrial(t, pkg) {
			if err := src.addToProgram(ctx, t, pkg, programs); err != nil {
				return err
			}
		}
	}
	for _, name := range src.listUndiscovered(pkg, discovery) {
		if t := addTrial(name); pkg.scope <= sameCode {
			t.finish(compare.NewCaseChange(t.name, compare.Unaffected, sameCodeNote))
		} else {
			t.finish(compare.NewUnmeasuredChange(t.name, "the budget ended before it had run"))
		}
	}
	for _, name := range src.listRemoved(pkg) {
		addTrial(name).markRemoved()
	}
	return nil
}

const sameCodeNote = "identical code and data"

// prepareTrial applies what the discovery has shown to t, and reports whether it needs samples.
func (src *goTestSource) prepareTrial(t *trial, pkg *testPackage) bool {
	t.calibrations, t.isScreened = pkg.getOutcomes(t.benchmarkName), !pkg.isReached(t.benchmarkName)
	for _, index := range t.calibrations[head].Probes {
		if index < src.changedCount {
			t.reached = append(t.reached, src.probes[index])
		}
	}
	isTooSlow := t.calibrations[base].IsTooSlow || t.calibrations[head].IsTooSlow
	t.wasRetried = true // by discover
	switch {
	case !isTooSlow && !t.checkAvailability(pkg.getDiscoveredPair(t.benchmarkName)):
	case pkg.scope == sameCode:
		t.finish(compare.NewCaseChange(t.name, compare.Unaffected, sameCodeNote))
	case t.isScreened && !pkg.isExposed[t.benchmarkName]:
		t.finish(compare.NewCaseChange(t.name, compare.Unaffected, "neither it nor a benchmark before it runs code that depends on the change"))
	case isTooSlow:
		t.finish(compare.NewUnmeasuredChange(t.name, "its set-up or its first iteration is too slow to fit the budget"))
		t.outcome.IsTooSlow = true
	}
	t.wasRetried = false
	return t.outcome == nil
}

// addToProgram adds t to the group of its two binaries, which it builds if they are missing.
func (src *goTestSource) addToProgram(ctx context.Context, t *trial, pkg *testPackage, programs map[*testBinary]*benchmarkProgram) (err error) {
	const maxBatchCost = 2 * time.Second
	if pkg.binaries[head] == nil {
		err = runOnBothSides(func(side int) (err error) {
			if side == head {
				pkg.binaries[head], err = src.buildTestBinary(ctx, pkg, head, nil)
			} else if pkg.baseWithHeadTests == nil {
				err = src.buildOwnBase(ctx, pkg)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	baseBinary := pkg.selectBase(t.benchmarkName)
	if pkg.baseWithHeadTests != nil && baseBinary != pkg.baseWithHeadTests {
		src.addNote("The head's version of %s in %s has no result at the base, so each side ran its own version.", t.benchmarkName, pkg.importPath)
	}
	if programs[baseBinary] == nil {
		p := &benchmarkProgram{pkg: pkg, binaries: [2]*testBinary{baseBinary, pkg.binaries[head]}}
		programs[baseBinary], p.group = p, t.session.addGroup(p, maxBatchCost)
		pkg.binaries[head].excluded, pkg.binaries[head].failsAtExit = pkg.probed.excluded, pkg.probed.failsAtExit
		baseBinary.excluded = slices.Concat(baseBinary.excluded, pkg.probed.excluded)
	}
	t.program = programs[baseBinary]
	t.program.trials, src.benchmarks = append(t.program.trials, t), append(src.benchmarks, t)
	return nil
}

// calibrate shortens the runs if go test's would take too much of the budget.
func (src *goTestSource) calibrate() {
	const (
		referenceShare      = 0.2 // of the budget, if two cores take samples
		samplesPerBenchmark = 50  // that the budget should allow
		samplesPerReference = 10
		minReferenceFactor  = 5 // a reference that is less than this many samples long shows nothing new
		minSampleTime       = 4 * time.Millisecond
		maxScreeningTime    = 20 * time.Millisecond
	)
	reachedCount, runCount := 0, 0
	for _, t := range src.benchmarks {
		if t.chooseMethod(); !t.isScreened {
			reachedCount++
			runCount += map[bool]int{true: 1, false: 2}[t.usesOneCore] // each side has the whole machine
		}
	}
	getSampleTime := func(count int) time.Duration {
		return min(src.BenchTime/samplesPerReference, max(src.Budget/time.Duration(samplesPerBenchmark*max(count, 1)), minSampleTime))
	}
	sampleTime, screeningTime := getSampleTime(reachedCount), min(getSampleTime(len(src.benchmarks)), maxScreeningTime)
	referenceTime := min(src.BenchTime, time.Duration(referenceShare*float64(src.Budget))/time.Duration(max(runCount, 1)))
	for _, t := range src.benchmarks {
		if t.isScreened {
			t.calibrate(screeningTime, 2*screeningTime)
		} else {
			t.hasReference = referenceTime >= minReferenceFactor*sampleTime
			t.calibrate(sampleTime, max(referenceTime, minReferenceFactor*sampleTime))
		}
	}
	if runCount > 0 && referenceTime < src.BenchTime && referenceTime >= minReferenceFactor*sampleTime {
		src.addNote("To fit the budget, a long run took %s, where go test takes %s.", units.FormatDuration(referenceTime), units.FormatDuration(src.BenchTime))
	}
}

// explain says what the benchmarks did not reach or check, and profiles the regressions.
func (src *goTestSource) explain(ctx context.Context, s *session, result *compare.Result) error {
	result.Uncovered = src.listUncovered()
	uncheckedCount := 0
	for _, t := range src.benchmarks {
		if t.outcome == nil && t.pairs != nil && t.referencePairs == nil && !t.isScreened {
			uncheckedCount++
		}
	}
	if uncheckedCount > 0 {
		src.addNote("The budget did not allow a long run of %s, which would check the short ones.", units.Pluralize(uncheckedCount, "benchmark"))
	}
	if !src.Profiles {
		return nil
	}
	return src.profileRegressions(ctx, result, s.Budget-s.scheduler.Used)
}

// close stores the pairs that count.
func (src *goTestSource) close() (err error) {
	for side, file := range src.benchFiles {
		if file == nil {
			continue
		}
		for _, t := range src.benchmarks {
			name := t.benchmarkName
			if procs := t.calibrations[head].Procs; procs > 1 {
				name += fmt.Sprint("-", procs)
			}
			for _, p := range t.pairs {
				if t.outcome == nil { // a screening has too few pairs for benchstat
					err = errors.Join(err, file.writeResult(t.importPath, name, p[side]))
				}
			}
		}
		err = errors.Join(err, file.file.Close())
	}
	return err
}
