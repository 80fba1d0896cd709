package gate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/job/gate/testhook"
	"github.com/poolbench/poolbench/internal/units"
)

// A testBinary is one side's build of a package's tests.
type testBinary struct {
	*executable
	options     *Options
	failsAtExit bool     // which discover has reported
	excluded    []string // the benchmarks that have failed in it, or are too slow to run
}

var majorVersionSuffix = regexp.MustCompile(`/v([2-9]|[1-9]\d+)$`)

// buildTestBinary links slot 0. replacements are files of the side that the build must take from elsewhere.
func (src *goTestSource) buildTestBinary(ctx context.Context, pkg *testPackage, sideIndex int, replacements map[string]string) (*testBinary, error) {
	s := pkg.module.sides[sideIndex]
	src.Status.ShowText(fmt.Sprintf("building %s at the %s", pkg.importPath, s.Name))
	name := path.Base(majorVersionSuffix.ReplaceAllString(pkg.importPath, "")) + ".test" // as go test names it, which some code checks
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	t := &testBinary{executable: newExecutable(s, "the tests of "+pkg.importPath, name, filepath.Join(s.Top, pkg.relativeDir)), options: &src.Options}
	overlayPath := t.directory + "-overlay.json"
	t.buildArgs = []string{"test", "-c", "-vet=off", "-overlay=" + overlayPath, "."}
	if err := s.writeOverlay(overlayPath, replacements); err != nil {
		return nil, err
	}
	if err := t.link(ctx, 0); err != nil {
		return nil, err
	}
	return t, nil
}

// runLimits cut off a process, to keep to the budget. The zero value has no limit.
type runLimits struct {
	deadline   time.Time
	maxRunTime time.Duration // of one run of a benchmark
}

// run starts a slot's executable as go test does, and has it follow plan. peerPipes are for a shared core.
func (t *testBinary) run(ctx context.Context, slot int, plan testhook.HookPlan, limits runLimits, peerPipes ...*os.File) (*execution, error) {
	options, planPath := t.options, t.getPath(slot, "plan.json")
	plan.EventFile, plan.Excluded, plan.BenchTime = t.getPath(slot, "events.jsonl"), slices.Concat(plan.Excluded, t.excluded), cmp.Or(plan.BenchTime, options.BenchTime)
	if options.Filter.Skip != nil {
		plan.Skip = options.Filter.Skip.String()
	}
	text, err := json.Marshal(plan)
	if err := errors.Join(err, os.WriteFile(planPath, text, 0o600), os.WriteFile(plan.EventFile, nil, 0o600)); err != nil {
		return nil, err
	}
	args := []string{"-test.paniconexit0", "-test.run=^$", "-test.bench=" + options.Bench}
	if value, found := findGoFlag(t.side.goEnv.GOFLAGS, "short"); found {
		args = append(args, "-test.short="+cmp.Or(value, "true"))
	}

	// A run's start is an event, so output alone does not postpone the timeout.
	var eventFileSize int64
	var lastEvent time.Time
	isCutOff := false
	hasTimedOut := func() bool {
		if info, err := os.Stat(plan.EventFile); err == nil && info.Size() != eventFileSize {
			eventFileSize, lastEvent = info.Size(), time.Now()
		}
		if plan.Calibration > 0 {
			options.Status.Show(func() string { return "finding the benchmarks: " + readLastName(plan.EventFile) })
		}
		isCutOff = !limits.deadline.IsZero() && time.Now().After(limits.deadline) || limits.maxRunTime > 0 && time.Since(lastEvent) > limits.maxRunTime
		return isCutOff || time.Since(lastEvent) > options.Timeout
	}
	result, err := runCommand(ctx, hasTimedOut, func() *exec.Cmd {
		lastEvent = time.Now()
		cmd := t.side.newCommand(ctx, t.sourceDir, t.getPath(slot, t.name), append(args, options.Arguments...)...)
		cmd.ExtraFiles = peerPipes
		cmd.Env = append(cmd.Env, testhook.HookPlanVariable+"="+planPath,
			"PATH="+filepath.Join(t.side.goEnv.GOROOT, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
		if options.Procs > 0 {
			cmd.Env = append(cmd.Env, fmt.Sprint("GOMAXPROCS=", options.Procs))
		}
		return cmd
	})
	if err != nil {
		return nil, err
	}
	if result.timedOut {
		result.failure = "timeout: a run did not end within --timeout " + units.FormatDuration(options.Timeout)
	}
	result.output = []byte(t.side.stripTempDir(result.output))
	return readExecution(result, plan.EventFile, isCutOff && result.timedOut)
}

// readLastName returns the benchmark of the last event in a file, or "" if that is not whole yet.
func readLastName(eventFile string) string {
	var event testhook.HookEvent
	text, _ := os.ReadFile(eventFile)
	text = bytes.TrimSpace(text)
	_ = json.Unmarshal(text[bytes.LastIndexByte(text, '\n')+1:], &event)
	return event.Name
}

// testMainName is the case that fails if a test binary does, although no benchmark did.
const testMainName = "TestMain"

// discover runs every benchmark, since sub-benchmarks appear only at run time. If one ends the process or is
// too slow, the binary is run again for those after it. The result isCutOff if it had not ended after timeout.
func (t *testBinary) discover(ctx context.Context, plan testhook.HookPlan, timeout time.Duration) (*execution, error) {
	const slowRunShare = 6 // one run may take this part of the time that is left
	t.excluded, plan.Core = nil, testhook.HookUnpinned
	all, deadline := &execution{outcomes: map[string]*outcome{}}, time.Now().Add(timeout)
	for {
		e, err := t.run(ctx, 0, plan, runLimits{deadline, max(time.Until(deadline)/slowRunShare, time.Second)})
		if err != nil {
			return nil, err
		}
		if e.failure != "" && len(e.names)+len(all.names) == 0 && !e.isCutOff {
			return nil, newRevisionError("%s fail at the %s before any benchmark: %s\n%.2000s", t.title, t.side.Name, e.failure, e.output)
		}
		hasFailure := false
		if event := (testhook.HookEvent{Name: e.interrupted, IsTooSlow: true, IsReached: true}); e.isCutOff && e.interrupted != "" && time.Now().Before(deadline) {
			e.add(event.Name, &outcome{HookEvent: event})
			e.finalEvents = append(e.finalEvents, event)
		}
		all.skippedCount, all.finalEvents = max(all.skippedCount, e.skippedCount), append(all.finalEvents, e.finalEvents...)
		for _, name := range e.names {
			o := e.outcomes[name]
			all.add(name, o)
			hasFailure = hasFailure || o.Failure != ""
			isParent := o.Failure != "" && slices.ContainsFunc(e.names, func(other string) bool { return strings.HasPrefix(other, name+"/") })
			if (o.Failure != "" || o.IsTooSlow) && (!isParent || name == e.interrupted) {
				t.excluded = append(t.excluded, name)
			}
		}
		if t.failsAtExit = e.failure != "" && !hasFailure && !e.isCutOff; t.failsAtExit {
			all.add(testMainName, e.newProcessFailure())
		}
		if all.isCutOff = e.isCutOff && (e.interrupted == "" || time.Now().After(deadline)); e.interrupted == "" || all.isCutOff {
			return all, nil
		}
		for _, event := range e.finalEvents {
			plan.Excluded = append(plan.Excluded, event.Name)
		}
	}
}
