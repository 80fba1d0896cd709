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
	"github.com/poolbench/poolbench/internal/job/gate/source"
	"github.com/poolbench/poolbench/internal/job/gate/testhook"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/store"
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
	profiles  map[string][2]*profile.Profile // by the prefix of their paths
}

// profileRegressions sets the causes of the regressions, worst first, until it has used timeLeft.
func (src *goTestSource) profileRegressions(ctx context.Context, result *compare.Result, timeLeft time.Duration) error {
	const maxTime, maxTimeProfiles = 18 * time.Second, 3
	regressions := slices.DeleteFunc(result.ListWorstFirst(), func(c *compare.Change) bool {
		_, isKnown := profileKinds[c.Unit]
		return c.Verdict != compare.Regression || !isKnown
	})
	totalTime := min(timeLeft, maxTime)
	timeCount := len(slices.DeleteFunc(slices.Clone(regressions), func(c *compare.Change) bool { return c.Unit != "sec/op" }))
	duration := min(totalTime/2/time.Duration(min(max(timeCount, 1), maxTimeProfiles)), 10*src.BenchTime)
	directory, err := filepath.Abs(filepath.Join(src.outputDirectory, "profiles")) // each test binary runs in its own directory
	if err != nil {
		return err
	}
	p := profiler{src, directory, map[string][2]*profile.Profile{}}
	profileCtx, cancel := context.WithTimeout(ctx, totalTime)
	defer cancel()
	for _, change := range regressions {
		index := slices.IndexFunc(src.benchmarks, func(t *trial) bool { return t.name == change.Name })
		for _, d := range src.benchmarks[index].reached {
			change.Reaches = append(change.Reaches, compare.Function{Function: d.Name, File: d.File, Line: d.Line})
		}
		if profileCtx.Err() == nil {
			src.Status.ShowText("profiling " + change.Name)
			if err := p.explainChange(profileCtx, change, index, duration); err != nil && profileCtx.Err() == nil { // the verdict stands without its causes
				src.addNote("%s could not be profiled: %v.", change.Name, err)
			}
		}
	}
	if profileCtx.Err() != nil && len(regressions) > 0 {
		src.addNote("There was no time to profile every regression. Select one with --bench.")
	}
	return ctx.Err()
}

// explainChange profiles the benchmark at index.
func (p profiler) explainChange(ctx context.Context, change *compare.Change, index int, duration time.Duration) (err error) {
	b, kind, sources := p.benchmarks[index], profileKinds[change.Unit], p.sources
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
func (b *trial) getCPURatio(change *compare.Change, profileRatio float64) float64 {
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
func (p profiler) takeProfiles(ctx context.Context, b *trial, paths [2]string, isAllocation bool, duration time.Duration) (profiles [2]*profile.Profile, err error) {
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
	usualPlan, _ := b.program.newPlan(head, batch{trials: []*trial{b}})
	for side, binary := range b.program.binaries {
		processes.Go(func() error {
			e, err := binary.run(ctx, 0, testhook.HookPlan{
				Iterations: map[string]int{b.benchmarkName: iterations}, Core: testhook.HookUnpinned, BenchTime: p.Timeout,
				Profiles: map[string]string{b.benchmarkName: paths[side]}, ProfilesAllocations: isAllocation, Excluded: usualPlan.Excluded,
			}, runLimits{})
			if err != nil {
				return err
			}
			if o := e.getOutcome(b.benchmarkName); o.Runs == nil {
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
func (p profiler) saveProfile(path string, original *profile.Profile, code *source.Source, scale float64) error {
	saved := original.Copy()
	if scale > 0 && !math.IsInf(scale, 0) {
		saved.Scale(scale)
	}
	for _, function := range saved.Function {
		if name := code.FindFile(function.Filename); name != "" {
			function.Filename = filepath.Join(p.repositoryTop, name)
		}
	}
	for _, mapping := range saved.Mapping {
		mapping.File, mapping.BuildID = "", "" // the executable is deleted, and the profile has its symbols
	}
	return store.WriteFile(path, saved.Write)
}
