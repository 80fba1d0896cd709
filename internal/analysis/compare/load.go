package compare

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/input/benchlog"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

// A Set is one side of a comparison of stored results.
type Set struct {
	keys        []benchmarkKey // in the order of the input
	benchmarks  map[benchmarkKey]*benchmark
	packages    map[string]bool
	units       benchlog.Units
	warnings    []string
	environment map[string]string // by the names in environmentNames
	endsInPass  bool              // as the complete output of go test does
	run         schema.Run        // zero if the set is go test's output
}

type benchmarkKey struct{ pkg, name string }

func (k benchmarkKey) String() string { return strings.TrimSpace(k.pkg + " " + k.name) }

type benchmark struct {
	measurements []Measurement
	Availability
}

func newSet() *Set {
	return &Set{benchmarks: map[benchmarkKey]*benchmark{}, packages: map[string]bool{}, environment: map[string]string{}}
}

func (s *Set) getOrAdd(pkg, name string) *benchmark {
	key := benchmarkKey{pkg, strings.TrimPrefix(name, "Benchmark")}
	if s.benchmarks[key] == nil {
		s.keys, s.benchmarks[key], s.packages[pkg] = append(s.keys, key), &benchmark{}, true
	}
	return s.benchmarks[key]
}

// hasRun reports whether the benchmark is in s, with a measurement or a failure.
func (s *Set) hasRun(key benchmarkKey) bool {
	b := s.benchmarks[key]
	return b != nil && (b.measurements != nil || b.Failure != "")
}

// LoadSet reads a run's directory, or a file in the Go benchmark format.
func LoadSet(path string) (*Set, error) {
	// A run's bench.txt omits the samples that failed, so the whole run is read.
	if slices.Contains([]string{store.BenchFile, store.SamplesFile, store.GzipSamplesFile}, filepath.Base(path)) {
		if _, err := store.ReadHeader(filepath.Dir(path)); err == nil {
			path = filepath.Dir(path)
		}
	}
	_, headerErr := os.Stat(filepath.Join(path, store.HeaderFile))
	if _, err := os.Stat(filepath.Join(path, store.BenchFile)); err == nil && headerErr != nil {
		path = filepath.Join(path, store.BenchFile) // one side of regress --bench
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		s := newSet()
		return s, s.wrapReadError(path, s.readRun(path))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return ReadSet(path, file)
}

// ReadSet reads the output of go test -bench. Errors refer to it as name.
func ReadSet(name string, text io.Reader) (*Set, error) {
	s := newSet()
	return s, s.wrapReadError(name, s.readLog(text))
}

// wrapReadError adds the input's name to err. An empty set is an error too.
func (s *Set) wrapReadError(name string, err error) error {
	if err == nil && s.keys == nil {
		err = errors.New("it holds no benchmark results; expected the text output of go test -bench, or a run's directory")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (s *Set) readRun(directory string) (err error) {
	if s.run, err = store.ReadSingleRun(directory); err != nil {
		return err
	}
	if !s.run.IsFinished() {
		return fmt.Errorf("the run is unfinished: %s; continue it with --resume", units.FormatUnfinished(s.run))
	}
	for _, sample := range s.run.SamplesInPlanOrder() {
		b := s.getOrAdd("", option.FormatBenchmarkName(sample.Case))
		if !sample.Failed() {
			b.measurements = append(b.measurements, NewMeasurement(sample))
		} else if !b.IsFault {
			b.Availability = GetAvailability(sample)
		}
	}
	s.units = PoolUnits
	s.environment = map[string]string{
		"cpu": s.run.Machine.CPU, "goos": s.run.Machine.OS, "goarch": s.run.Machine.Arch, "go": s.run.Go,
		"runtime": cmp.Or(strings.Join(s.run.RuntimeEnv, " "), "default"),
	}
	return nil
}

// environmentNames lists the keys of Set.environment, with the name that notes give each.
var environmentNames = []struct{ key, name string }{
	{"cpu", "CPU"}, {"go", "Go version"}, {"goos", "system"}, {"goarch", "architecture"}, {"runtime", "runtime's environment"},
}

func (s *Set) readLog(text io.Reader) error {
	log, err := benchlog.Read(text)
	switch {
	case err != nil:
		return err
	case log.Failed != nil:
		return fmt.Errorf("the run failed in %s; %s", log.Failed[0].Name, log.Failed[0].Reason)
	case log.Failure != "":
		return errors.New("the run failed; " + log.Failure)
	case log.Unfinished != nil:
		return fmt.Errorf("the run ended in the middle of %s", log.Unfinished[0].Name)
	}
	s.endsInPass, s.units, s.warnings = log.Passed, log.Units, log.Warnings
	for _, e := range environmentNames {
		s.environment[e.key] = strings.Join(log.Config[e.key], " and ")
		if len(log.Config[e.key]) > 1 && e.key != "go" {
			s.warnings = append(s.warnings, fmt.Sprintf("samples from more than one %s are taken together: %s", e.name, s.environment[e.key]))
		}
	}
	for _, result := range log.Results {
		b := s.getOrAdd(result.Package, result.Name)
		b.measurements = append(b.measurements, Measurement{Values: result.Values})
	}
	for _, skipped := range log.Skipped {
		if b := s.getOrAdd(skipped.Package, skipped.Name); b.measurements == nil {
			b.SkipReason = "no result: " + skipped.Reason
		} else if warning := fmt.Sprintf("a sample of %s has no result: %s", skipped.Name, skipped.Reason); !slices.Contains(s.warnings, warning) {
			s.warnings = append(s.warnings, warning)
		}
	}
	return nil
}

// formatWarnings returns notes on the first few warnings about one side.
func (s *Set) formatWarnings(side string) (notes []string) {
	const maxWarnings = 5
	for _, warning := range s.warnings[:min(len(s.warnings), maxWarnings)] {
		notes = append(notes, fmt.Sprintf("In the %s results, %s.", side, warning))
	}
	if omittedCount := len(s.warnings) - maxWarnings; omittedCount > 0 {
		notes = append(notes, fmt.Sprintf("The %s results have %d more such warnings.", side, omittedCount))
	}
	return notes
}
