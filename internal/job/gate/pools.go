package gate

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/exec/subprocess"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

// A poolSource is the benchmarkSource for the pools of a program that calls harness.Main.
type poolSource struct {
	*workspace
	executables  [2]*executable
	entries      map[*trial]schema.Entry
	dependencies []goPackage // of the head's program, which is the last element
	headResponse message     // to the request for a plan; both sides use its CPU calibration
	recorders    [2]*store.Recorder
}

func (src *poolSource) prepareHead(ctx context.Context) (err error) {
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
	if src.headResponse, err = src.executables[head].callAgent(ctx, 0, message{Suite: src.Suite, Settings: src.Settings}); err != nil {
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

// buildSide links one side for the first time.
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
	src.executables[sideIndex] = newExecutable(s, src.Main, "poolbench.exe", dir)
	src.executables[sideIndex].buildArgs = slices.Concat([]string{"build", "-buildvcs=false"}, flags, []string{"--", pkg})
	return src.link(ctx, sideIndex, 0)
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
	baseResponse, err := src.executables[base].callAgent(ctx, 0, message{Suite: src.Suite, Settings: src.Settings})
	if err != nil {
		return err
	}
	g := s.addGroup(src, 0)
	src.entries, s.Pairs = map[*trial]schema.Entry{}, src.headResponse.Plan.Rounds
	seen := map[string]bool{}
	for i, entry := range slices.Concat(src.headResponse.Plan.Entries, baseResponse.Plan.Entries) {
		name, title := option.FormatBenchmarkName(entry.Case), option.DescribeCase(entry.Case)
		if seen[name] {
			continue
		}
		seen[name] = true
		if src.Filter.SkipsName(name) || src.Filter.SkipsName(title) {
			s.skippedCount++
			continue
		}
		t := s.addTrial(title)
		g.trials, src.entries[t] = append(g.trials, t), entry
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

// explain does nothing, since run --profile gives the profiles of a pool.
func (*poolSource) explain(context.Context, *session, *compare.Result) error { return nil }

func (src *poolSource) close() (err error) {
	for _, r := range src.recorders {
		if r != nil {
			err = errors.Join(err, src.WriteBenchmarks(r.Run), r.Close())
		}
	}
	return err
}

func (src *poolSource) link(ctx context.Context, side, slot int) error {
	return src.executables[side].link(ctx, slot)
}

// run takes a sample of the one pool of work. Until it has a pair, it also checks the pool's worker limit.
func (src *poolSource) run(ctx context.Context, side int, work batch) ([]*sample, error) {
	t := work.trials[0]
	job := subprocess.Job{Entry: src.entries[t], CPUSpeed: src.headResponse.Header.CPUSpeed, CheckWorkerLimit: t.shortPairs == nil}
	response, err := src.executables[side].callAgent(ctx, work.slot, message{Job: &job})
	if err != nil {
		return nil, err
	}
	poolSample := response.Sample
	t.sampleCost = response.elapsed
	// A side that does not know one of the scenario's options has measured a different scenario.
	if response.InputError != "" || option.FormatBenchmarkName(poolSample.Case) != option.FormatBenchmarkName(job.Case) {
		return []*sample{{Availability: compare.Availability{IsAbsent: true}}}, nil
	}
	result := sample{units: compare.PoolUnits, Availability: compare.GetAvailability(poolSample)}
	if !poolSample.Failed() {
		result.Measurement = compare.NewMeasurement(poolSample)
	}
	poolSample.Round = work.number
	return []*sample{&result}, src.recorders[side].Append(poolSample)
}
