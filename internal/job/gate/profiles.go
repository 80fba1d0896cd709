package gate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/job/gate/cause"
	"github.com/poolbench/poolbench/internal/job/gate/testhook"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

// profileKinds has the index of the sample value that explains each unit, in a CPU or allocation profile.
var profileKinds = map[string]struct {
	isAllocation bool
	valueIndex   int
}{"sec/op": {false, 1}, "allocs/op": {true, 0}, "B/op": {true, 1}}

// A profiler explains the regressions of one run, after its samples have been taken.
type profiler struct {
	*goTestSource
	directory string
	sources   map[*group][2]*cause.Source
	profiles  map[string][2]*profile.Profile // by the prefix of their paths
}

// explain sets the causes of the regressions, worst first, until it has used the time for that.
func (src *goTestSource) explain(ctx context.Context, result *compare.Result) error {
	const totalTime, cpuProfileTime, minProfileTime = 18 * time.Second, 10 * time.Second, time.Second
	regressions := slices.DeleteFunc(result.ListWorstFirst(), func(c *compare.Change) bool {
		_, isKnown := profileKinds[c.Unit]
		return c.Verdict != compare.Regression || !isKnown
	})
	timeCount := len(slices.DeleteFunc(slices.Clone(regressions), func(c *compare.Change) bool { return c.Unit != "sec/op" }))
	duration := min(max(cpuProfileTime/time.Duration(max(timeCount, 1)), minProfileTime), 10*src.BenchTime)
	directory, err := filepath.Abs(filepath.Join(src.outputDirectory, "profiles")) // each test binary runs in its own directory
	if err != nil {
		return err
	}
	p := profiler{src, directory, map[*group][2]*cause.Source{}, map[string][2]*profile.Profile{}}
	start, explained := time.Now(), map[string]bool{}
	for i, change := range regressions {
		if !explained[change.Name] && time.Since(start) > totalTime { // a benchmark's other units take little more
			result.Notes = append(result.Notes, fmt.Sprintf("There was no time to profile %s. Select them with --bench.", units.Pluralize(len(regressions)-i, "smaller regression")))
			break
		}
		explained[change.Name] = true
		src.Status.ShowText("profiling " + change.Name)
		profileCtx, cancel := context.WithTimeoutCause(ctx, 2*totalTime, errors.New("it took too long"))
		err := p.explainChange(profileCtx, change, duration)
		if cancel(); ctx.Err() != nil {
			return err
		} else if err != nil { // the verdict stands without its causes
			result.Notes = append(result.Notes, fmt.Sprintf("%s could not be profiled: %v.", change.Name, err))
		}
	}
	return nil
}

func (p profiler) explainChange(ctx context.Context, change *compare.Change, duration time.Duration) error {
	benchmarks := p.listBenchmarks()
	index := slices.IndexFunc(benchmarks, func(b *benchmark) bool { return b.name == change.Name })
	b, kind := benchmarks[index], profileKinds[change.Unit]
	sources, err := p.loadSources(ctx, b.group)
	if err != nil {
		return err
	}
	prefix := filepath.Join(p.directory, fmt.Sprint(index+1, "-cpu"))
	if kind.isAllocation {
		prefix = filepath.Join(p.directory, fmt.Sprint(index+1, "-allocs"))
	} else { // a large change needs few samples
		const smallChange = 0.15
		duration = min(duration, max(time.Duration(float64(duration)*smallChange/change.Change.Center), duration/4))
	}
	paths := [2]string{prefix + "-base.pprof", prefix + "-head.pprof"}
	profiles, isTaken := p.profiles[prefix]
	if !isTaken {
		if profiles, err = p.takeProfiles(ctx, b, paths, kind.isAllocation, duration); err != nil {
			return err
		}
		p.profiles[prefix] = profiles
	}

	profileRatio := cause.Sum(profiles[head], kind.valueIndex) / cause.Sum(profiles[base], kind.valueIndex)
	ratio := profileRatio
	if !kind.isAllocation {
		ratio = b.getCPURatio(change, profileRatio)
	}
	change.Causes = cause.Find(cause.Side{Source: sources[base], Profile: profiles[base]}, cause.Side{Source: sources[head], Profile: profiles[head]}, kind.valueIndex, ratio, !kind.isAllocation)
	change.BaseProfile, change.HeadProfile = paths[base], paths[head]
	if isTaken {
		return nil
	}
	// go tool pprof -diff_base subtracts totals, so the base's must be for the same speed of the machine.
	scale := profileRatio / ratio
	return errors.Join(p.saveProfile(paths[base], profiles[base], sources[base], scale), p.saveProfile(paths[head], profiles[head], sources[head], 1))
}

// getCPURatio returns the ratio of the sides' CPU times, or 1 if that is not what made b slower, as when it
// sleeps. Its samples give that more exactly than profileRatio, which is from one run, if they have CPU times.
func (b *benchmark) getCPURatio(change *compare.Change, profileRatio float64) float64 {
	if b.usesOneCore {
		return 1 + change.Change.Center
	}
	var ratios, increases []float64
	for _, p := range b.pairs {
		before, after := p[base].run, p[head].run
		if before.ProcessCPU > 0 && before.TimerStarts <= testhook.HookMaxTimerStarts {
			oldSeconds, newSeconds := before.ProcessCPU.Seconds()/float64(before.Iterations), after.ProcessCPU.Seconds()/float64(after.Iterations)
			ratios, increases = append(ratios, newSeconds/oldSeconds), append(increases, newSeconds-oldSeconds)
		}
	}
	switch {
	case ratios == nil && profileRatio > 1+change.Change.Center/2:
		return profileRatio
	case ratios != nil && stats.Median(increases) > change.Old*change.Change.Center/2:
		return stats.Median(ratios)
	}
	return 1
}

// takeProfiles runs b once on each side. The slower takes about duration for a CPU profile.
func (p profiler) takeProfiles(ctx context.Context, b *benchmark, paths [2]string, isAllocation bool, duration time.Duration) (profiles [2]*profile.Profile, err error) {
	if err := os.MkdirAll(p.directory, 0o777); err != nil {
		return profiles, err
	}
	var processes errgroup.Group
	if !b.usesOneCore {
		processes.SetLimit(1)
		duration /= 2
	}
	if isAllocation {
		duration = min(duration, 5*time.Millisecond) // recording every allocation makes it far longer
	}
	slowest := 0.0
	for _, s := range b.pairs[len(b.pairs)-1] {
		seconds := s.run.Elapsed.Seconds() / float64(s.run.Iterations)
		if b.usesOneCore {
			seconds = s.run.ProcessCPU.Seconds() / float64(s.run.Iterations)
		}
		slowest = max(slowest, seconds)
	}
	iterations := int(min(math.Ceil(duration.Seconds()/slowest), 1e9))
	for side, binary := range b.group.binaries {
		processes.Go(func() error {
			e, err := binary.run(ctx, 0, testhook.HookPlan{
				Iterations: map[string]int{b.fullName: iterations}, Core: testhook.HookUnpinned, BenchTime: p.Timeout,
				Profiles: map[string]string{b.fullName: paths[side]}, ProfilesAllocations: isAllocation,
			})
			if err != nil {
				return err
			}
			if o := e.getOutcome(b.fullName); o.Runs == nil {
				return fmt.Errorf("it had no result at the %s (%s)", binary.side.Name, o.Failure)
			}
			text, err := os.ReadFile(paths[side])
			if err != nil {
				return err
			}
			if profiles[side], err = profile.ParseData(text); err == nil {
				profiles[side].Sample = slices.DeleteFunc(profiles[side].Sample, func(s *profile.Sample) bool { return s.Label[testhook.HookUntimedLabel] != nil })
			}
			return err
		})
	}
	err = processes.Wait()
	return profiles, err
}

// saveProfile writes a scaled copy of original, with the paths of the user's checkout in place of the copy's.
func (p profiler) saveProfile(path string, original *profile.Profile, source *cause.Source, scale float64) error {
	saved := original.Copy()
	if scale > 0 && !math.IsInf(scale, 0) {
		saved.Scale(scale)
	}
	for _, function := range saved.Function {
		if name := source.FindFile(function.Filename); name != "" {
			function.Filename = filepath.Join(p.repositoryTop, name)
		}
	}
	for _, mapping := range saved.Mapping {
		mapping.File, mapping.BuildID = "", "" // the executable is deleted, and the profile has its symbols
	}
	return store.WriteFile(path, saved.Write)
}

func (p profiler) loadSources(ctx context.Context, g *group) (sources [2]*cause.Source, err error) {
	if sources, found := p.sources[g]; found {
		return sources, nil
	}
	for side, binary := range g.binaries {
		sources[side] = cause.NewSource(binary.side.Top)
		packages, err := binary.side.listPackages(ctx, binary.pkg.Dir, "-overlay="+binary.getOverlayPath(), "-deps", "-test", ".")
		if err != nil {
			return sources, err
		}
		for _, pkg := range packages {
			if directory, inside := getRelativePath(binary.side.Top, pkg.Dir); inside && pkg.Name != "main" || pkg.Dir == binary.pkg.Dir {
				if err := sources[side].AddPackage(pkg.ImportPath, directory, slices.Concat(pkg.GoFiles, pkg.CgoFiles)); err != nil {
					return sources, err
				}
			}
		}
	}
	cause.Match(sources[base], sources[head])
	p.sources[g] = sources
	return sources, nil
}
