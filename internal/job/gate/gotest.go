package gate

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/units"
)

// A goTestSource is the benchmarkSource for the benchmarks that go test would run.
type goTestSource struct {
	*workspace
	modules         []*module
	packages        []*testPackage
	groups          []*group
	referenceTime   time.Duration
	benchFiles      [2]*benchFile
	outputDirectory string
}

// A testPackage is one package's test binary, on each side that has benchmarks in it.
type testPackage struct {
	module      *module
	relativeDir string // relative to the repository root
	importPath  string
	binaries    [2]*testBinary // each with its own side's test files
	// baseWithHeadTests is the base's code with the head's test files. It is nil
	// if those are the same on both sides, or do not compile with that code.
	baseWithHeadTests *testBinary

	discoveries map[*testBinary]*execution
}

func (src *goTestSource) addTrials(ctx context.Context, s *session) error {
	if err := src.buildBase(ctx); err != nil {
		return err
	}
	for _, pkg := range src.packages {
		if err := src.buildBaseWithHeadTests(ctx, pkg); err != nil {
			return err
		}
		src.Status.ShowText("finding the benchmarks in " + pkg.importPath)
		isIdentical, err := src.discoverIfIdentical(ctx, pkg)
		if err == nil && !isIdentical {
			err = src.discover(ctx, pkg, min(maxCalibrationTime, src.BenchTime))
		}
		if err != nil {
			return err
		}
		src.addPackageTrials(s, pkg, isIdentical)
	}
	if s.trials == nil {
		return fmt.Errorf("no benchmark in %s matches --bench %q without matching --skip", units.QuoteCommand(src.Packages), src.Bench)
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

const maxCalibrationTime = 20 * time.Millisecond

// discover sets pkg.discoveries. It runs each binary again after a failure that may be transient.
func (src *goTestSource) discover(ctx context.Context, pkg *testPackage, calibration time.Duration) error {
	selected := map[string]int{}
	for id := range src.selection {
		if id.directory == pkg.relativeDir {
			selected[id.name] = 0
		}
	}
	for range 2 {
		pkg.discoveries = map[*testBinary]*execution{}
		for _, binary := range []*testBinary{pkg.binaries[head], pkg.baseWithHeadTests, pkg.binaries[base]} {
			if binary == nil {
				continue
			}
			duration := calibration
			if binary == pkg.binaries[base] && !pkg.needsOwnBase() {
				duration = 0 // it only shows which benchmarks were removed
			}
			var err error
			if pkg.discoveries[binary], err = binary.discover(ctx, duration, selected); err != nil && (binary != pkg.baseWithHeadTests || ctx.Err() != nil) {
				return err
			}
		}
		if !slices.ContainsFunc(pkg.listNames(head), func(name string) bool { return pkg.getDiscoveredPair(name).mayBeTransient() }) {
			break
		}
	}
	return nil
}

// listNames returns the benchmarks that a side's own test files have.
func (pkg *testPackage) listNames(side int) []string {
	if e := pkg.discoveries[pkg.binaries[side]]; e != nil {
		return e.names
	}
	return nil
}

// selectBase returns the base's binary for a benchmark: the one with the head's version, if that has a result.
func (pkg *testPackage) selectBase(name string) *testBinary {
	if pkg.discoveries[pkg.baseWithHeadTests].getOutcome(name).Runs != nil {
		return pkg.baseWithHeadTests
	}
	return pkg.binaries[base]
}

func (pkg *testPackage) needsOwnBase() bool {
	return slices.ContainsFunc(pkg.listNames(head), func(name string) bool {
		return pkg.discoveries[pkg.binaries[head]].getOutcome(name).Runs != nil && pkg.selectBase(name) == pkg.binaries[base]
	})
}

func (pkg *testPackage) getOutcomes(name string) [2]*outcome {
	return [2]*outcome{pkg.discoveries[pkg.selectBase(name)].getOutcome(name), pkg.discoveries[pkg.binaries[head]].getOutcome(name)}
}

func (pkg *testPackage) getDiscoveredPair(name string) *pair {
	outcomes := pkg.getOutcomes(name)
	return &pair{outcomes[base].getSample(false), outcomes[head].getSample(false)}
}

// addPackageTrials adds a trial for each benchmark that either side has in a package.
func (src *goTestSource) addPackageTrials(s *session, pkg *testPackage, isIdentical bool) {
	addTrial := func(name string) *trial {
		title := strings.TrimPrefix(name, "Benchmark")
		if len(src.packages) > 1 {
			title = pkg.importPath + "." + title
		}
		t := s.addTrial(title)
		t.id, t.importPath = caseID{pkg.relativeDir, name}, pkg.importPath
		return t
	}
	groups := map[*testBinary]*group{} // by the base's binary
	if e := pkg.discoveries[pkg.binaries[head]]; e != nil {
		s.skippedCount += e.skippedCount
	}
	for _, name := range pkg.listNames(head) {
		if src.selection != nil && src.selection[caseID{pkg.relativeDir, name}] == nil {
			continue
		}
		t := addTrial(name)
		t.wasRetried = true // by discover
		if !t.checkAvailability(pkg.getDiscoveredPair(name)) {
			continue
		}
		if isIdentical {
			t.finish(compare.NewCaseChange(t.name, compare.Unchanged, "identical code and data"))
			continue
		}
		baseBinary := pkg.selectBase(name)
		if pkg.baseWithHeadTests != nil && baseBinary != pkg.baseWithHeadTests {
			src.addNote("The head's version of %s in %s has no result at the base, so each side ran its own version.", name, pkg.importPath)
		}
		if groups[baseBinary] == nil {
			g := &group{session: s, importPath: pkg.importPath, binaries: [2]*testBinary{baseBinary, pkg.binaries[head]}}
			groups[baseBinary], src.groups, s.experiments = g, append(src.groups, g), append(s.experiments, g)
		}
		t.wasRetried, t.hasExactCounts = false, true
		groups[baseBinary].benchmarks = append(groups[baseBinary].benchmarks, &benchmark{trial: t, group: groups[baseBinary], fullName: name, calibrations: pkg.getOutcomes(name)})
	}
	for _, name := range pkg.listNames(base) {
		if name != testMainName && pkg.getOutcomes(name)[head].IsAbsent {
			addTrial(name).markRemoved()
		}
	}
}

func (src *goTestSource) listBenchmarks() (benchmarks []*benchmark) {
	for _, g := range src.groups {
		benchmarks = append(benchmarks, g.benchmarks...)
	}
	return benchmarks
}

// calibrate shortens the runs if go test's would take too much of the budget.
func (src *goTestSource) calibrate() {
	const (
		referenceShare      = 0.2 // of the budget, if two cores take samples
		samplesPerBenchmark = 50  // that the budget should allow
		samplesPerReference = 10
		minSampleTime       = 5 * time.Millisecond
	)
	benchmarks := src.listBenchmarks()
	if benchmarks == nil {
		return
	}
	runCount := 0
	for _, b := range benchmarks {
		b.chooseMethod()
		if runCount++; !b.usesOneCore {
			runCount++ // each side has the whole machine
		}
	}
	sampleTime := min(src.BenchTime/samplesPerReference, max(src.Budget/time.Duration(samplesPerBenchmark*len(benchmarks)), minSampleTime))
	src.referenceTime = min(src.BenchTime, max(time.Duration(referenceShare*float64(src.Budget))/time.Duration(runCount), 5*sampleTime))
	for _, b := range benchmarks {
		b.calibrate(sampleTime, src.referenceTime)
	}
}

func (src *goTestSource) listNotes() (notes []string) {
	var hasShared, hasLongRuns bool
	var uncheckedCount int
	benchmarks := src.listBenchmarks()
	for _, b := range benchmarks {
		hasShared, hasLongRuns = hasShared || b.usesOneCore && b.pairs != nil, hasLongRuns || b.needsLongRuns
		if b.outcome == nil && b.pairs != nil && b.referencePairs == nil {
			uncheckedCount++
		}
	}
	if hasShared {
		notes = append(notes, "On a shared core, both sides ran at once, and the time is CPU time.")
	}
	if hasLongRuns {
		notes = append(notes, "Long runs were used where short ones gave another result.")
	}
	if uncheckedCount > 0 {
		notes = append(notes, fmt.Sprintf("The budget ended before the short runs of %s were checked against a long one.", units.Pluralize(uncheckedCount, "benchmark")))
	}
	if benchmarks != nil && src.referenceTime < src.BenchTime {
		notes = append(notes, fmt.Sprintf("To fit the budget, a long run took %s, where go test takes %s.", units.FormatDuration(src.referenceTime), units.FormatDuration(src.BenchTime)))
	}
	return notes
}

// close stores the pairs that count.
func (src *goTestSource) close() (err error) {
	for side, file := range src.benchFiles {
		if file == nil {
			continue
		}
		for _, g := range src.groups {
			for _, b := range g.benchmarks {
				name := b.fullName
				if procs := b.calibrations[head].Procs; procs > 1 {
					name += fmt.Sprint("-", procs)
				}
				for _, p := range b.pairs {
					err = errors.Join(err, file.writeResult(g.importPath, name, p[side]))
				}
			}
		}
		err = errors.Join(err, file.file.Close())
	}
	return err
}
