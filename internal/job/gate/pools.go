package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/exec/subprocess"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

// A poolSource is the benchmarkSource for the pools of a program that calls harness.Main.
type poolSource struct {
	*workspace
	program      program
	dependencies []goPackage // of the head's program, which is the last element
	headResponse message     // to the request for a plan; both sides use its CPU calibration
	recorders    [2]*store.Recorder
}

func (src *poolSource) buildHead(ctx context.Context) (err error) {
	s := src.sides[head]
	dir, pkg := src.getBuildTarget(s)
	if src.dependencies, err = s.listPackages(ctx, dir, "-deps", "--", pkg); err != nil {
		return err
	}
	const hint = "--main names the package that calls harness.Main; to compare go test benchmarks, use --bench"
	if len(src.dependencies) == 0 {
		return fmt.Errorf("%s is not a package; %s", src.Main, hint)
	}
	switch main := src.dependencies[len(src.dependencies)-1]; {
	case main.Name == "":
		return fmt.Errorf("%s; %s", s.stripTempDir([]byte(main.Error.Err)), hint)
	case main.Name != "main":
		return fmt.Errorf("%s is the library %s, not a program; %s", src.Main, main.Name, hint)
	}
	if err := errors.Join(src.checkSources(src.dependencies), src.checkGeneratedCode(src.dependencies), src.buildSide(ctx, head, nil)); err != nil {
		return err
	}
	if src.headResponse, err = s.callAgent(ctx, message{Suite: src.Suite, Settings: src.Settings}); err != nil {
		return err
	}
	if src.headResponse.InputError != "" {
		return errors.New(src.headResponse.InputError)
	}
	src.notes = append(src.notes, src.headResponse.Plan.Notes...)
	return nil
}

// getBuildTarget returns the directory in which to run go build, and the package argument.
// If Main is a directory, go runs there, since it may be a separate module.
func (src *poolSource) getBuildTarget(s *side) (dir, pkg string) {
	dir = s.mapPattern(src.Main)
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.Dir, dir)
	}
	if hasGoFiles(dir) {
		return dir, "."
	}
	return s.Dir, s.mapPattern(src.Main)
}

// buildSide links one side for the first time, and stores the function that relinks it.
func (src *poolSource) buildSide(ctx context.Context, sideIndex int, flags []string) (err error) {
	s := src.sides[sideIndex]
	dir, pkg := src.getBuildTarget(s)
	if sideIndex == head {
		err = s.detectToolchain(ctx, dir)
	} else {
		headDir, _ := src.getBuildTarget(src.sides[head])
		err = src.selectBaseToolchain(ctx, src.sides, dir, headDir)
	}
	if err != nil {
		return err
	}
	src.program.layout = 1
	src.program.link[sideIndex] = func(ctx context.Context) error {
		args := slices.Concat([]string{"build", "-buildvcs=false", s.getLinkerFlag(), "-o", s.getAgentPath()}, flags, []string{"--", pkg})
		if _, err := s.runGo(ctx, dir, args...); err != nil {
			return fmt.Errorf("building %s at the %s (%s): %w", src.Main, s.Name, s.Commit, err)
		}
		return nil
	}
	return src.program.link[sideIndex](ctx)
}

// buildBase uses the head's program if the base has none.
func (src *poolSource) buildBase(ctx context.Context) error {
	relative, inside := getRelativePath(src.sides[head].Top, src.dependencies[len(src.dependencies)-1].Dir)
	if !inside || hasGoFiles(filepath.Join(src.sides[base].Top, relative)) {
		return src.buildSide(ctx, base, nil)
	}
	src.notes = append(src.notes, fmt.Sprintf("The base has no %s, so it runs the working tree's, built with its own code.", src.Main))
	flags, err := src.copyProgramToBase(ctx, src.dependencies)
	if err != nil {
		return fmt.Errorf("copying the working tree's %s to the base: %w", src.Main, err)
	}
	return src.buildSide(ctx, base, flags)
}

// addTrials takes the cases from the head. The base's plan is used only to find removed cases.
func (src *poolSource) addTrials(ctx context.Context, s *session) error {
	if err := src.buildBase(ctx); err != nil {
		return err
	}
	baseResponse, err := src.sides[base].callAgent(ctx, message{Suite: src.Suite, Settings: src.Settings})
	if err != nil {
		return err
	}
	if hasWarmEntry(src.headResponse.Plan) && !hasWarmEntry(baseResponse.Plan) && baseResponse.Plan.Entries != nil {
		src.notes = append(src.notes, "The base cannot take warm samples, so both sides take cold ones.")
		src.Settings = maps.Clone(src.Settings)
		src.Settings["start"] = []string{string(schema.Cold)}
		if src.headResponse, err = src.sides[head].callAgent(ctx, message{Suite: src.Suite, Settings: src.Settings}); err != nil {
			return err
		}
	}
	seen := map[string]bool{}
	for i, entry := range slices.Concat(src.headResponse.Plan.Entries, baseResponse.Plan.Entries) {
		name, title := option.FormatBenchmarkName(entry.Case), option.DescribeCase(entry.Case)
		if seen[name] || src.selection != nil && src.selection[caseID{name: title}] == nil {
			continue
		}
		seen[name] = true
		if src.Filter.SkipsName(name) || src.Filter.SkipsName(title) {
			s.skippedCount++
			continue
		}
		t := s.addPairedTrial(title, poolCase{src, entry}, &src.program)
		t.pairsPerBlock = src.headResponse.Plan.Rounds
		if i >= len(src.headResponse.Plan.Entries) {
			t.markRemoved()
		}
	}
	dir, err := src.Out()
	if err != nil {
		return err
	}
	for i, h := range []schema.Header{baseResponse.Header, src.headResponse.Header} {
		h.Commit, h.Command, h.CPUSpeed = src.sides[i].Commit, src.Command, src.headResponse.Header.CPUSpeed
		h.Rounds, h.Budget = 0, 0 // a single side has no count or budget of its own
		if src.recorders[i], err = store.OpenRecorder(filepath.Join(dir, src.sides[i].Name), h, false); err != nil {
			return err
		}
	}
	return nil
}

func (*poolSource) listNotes() []string { return nil }

// explain does nothing, since run --profile gives the profiles of a pool.
func (*poolSource) explain(context.Context, *compare.Result) error { return nil }

func (src *poolSource) close() (err error) {
	for _, r := range src.recorders {
		if r != nil {
			err = errors.Join(err, src.WriteBenchmarks(r.Run), r.Close())
		}
	}
	return err
}

// A poolCase is the subject for one pool in one scenario.
type poolCase struct {
	*poolSource
	entry schema.Entry
}

func (c poolCase) measure(ctx context.Context, side, layout int) (sample, error) {
	response, err := c.sides[side].callAgent(ctx, message{Job: &subprocess.Job{Entry: c.entry, CPUSpeed: c.headResponse.Header.CPUSpeed}})
	if err != nil {
		return sample{}, err
	}
	poolSample := response.Sample
	// A side that does not know one of the scenario's options has measured a different scenario.
	if response.InputError != "" || option.FormatBenchmarkName(poolSample.Case) != option.FormatBenchmarkName(c.entry.Case) {
		return sample{Availability: compare.Availability{IsAbsent: true}, elapsed: response.elapsed}, nil
	}
	result := sample{units: compare.PoolUnits, elapsed: response.elapsed, Availability: compare.GetAvailability(poolSample)}
	if !poolSample.Failed() {
		result.Measurement = compare.NewMeasurement(poolSample)
	}
	poolSample.Round = layout
	return result, c.recorders[side].Append(poolSample)
}

func hasWarmEntry(p plan.Plan) bool {
	return slices.ContainsFunc(p.Entries, func(entry schema.Entry) bool { return entry.Start == schema.Warm })
}
