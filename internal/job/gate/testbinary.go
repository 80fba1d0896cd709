package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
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

// A testBinary is one side's build of a package's tests. Each lane has its own
// executable, so that lanes can run at once in different code layouts.
type testBinary struct {
	options     *Options
	side        *side
	pkg         goPackage
	directory   string   // for its overlay, and a subdirectory for each lane
	failsAtExit bool     // which discover has reported
	excluded    []string // the benchmarks that have failed in it
}

// newTestBinary links lane 0. replacements are files of the side that the build must take from elsewhere.
func newTestBinary(ctx context.Context, options *Options, s *side, pkg goPackage, replacements map[string]string) (*testBinary, error) {
	// Both sides' paths must have the same length, which os.MkdirTemp does not give.
	t := &testBinary{options: options, side: s, pkg: pkg, directory: filepath.Join(s.tempDir, fmt.Sprintf("%016x", rand.Uint64()))}
	if err := errors.Join(os.Mkdir(t.directory, 0o700), s.writeOverlay(t.getOverlayPath(), replacements)); err != nil {
		return nil, err
	}
	return t, t.link(ctx, 0)
}

func (t *testBinary) getOverlayPath() string { return filepath.Join(t.directory, "overlay.json") }

func (t *testBinary) getLanePath(lane int, name string) string {
	return filepath.Join(t.directory, fmt.Sprint(lane), name)
}

var majorVersionSuffix = regexp.MustCompile(`/v([2-9]|[1-9]\d+)$`)

// getExecutable returns a path that ends in the name that go test gives it, which some code checks.
func (t *testBinary) getExecutable(lane int) string {
	name := path.Base(majorVersionSuffix.ReplaceAllString(t.pkg.ImportPath, "")) + ".test"
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return t.getLanePath(lane, name)
}

// link writes the lane's executable in a new code layout.
func (t *testBinary) link(ctx context.Context, lane int) error {
	s := t.side
	_, err := s.runGo(ctx, t.pkg.Dir, "test", "-c", "-vet=off", s.getLinkerFlag(), "-overlay="+t.getOverlayPath(), "-o", t.getExecutable(lane), ".")
	if err != nil {
		return fmt.Errorf("building the tests of %s at the %s (%s): %w", t.pkg.ImportPath, s.Name, s.Commit, err)
	}
	return nil
}

// run starts the lane's executable as go test does, and has it follow plan. peerPipes are for a shared core.
func (t *testBinary) run(ctx context.Context, lane int, plan testhook.HookPlan, peerPipes ...*os.File) (*execution, error) {
	options, planPath := t.options, t.getLanePath(lane, "plan.json")
	plan.EventFile, plan.Excluded, plan.BenchTime = t.getLanePath(lane, "events.jsonl"), t.excluded, cmp.Or(plan.BenchTime, options.BenchTime)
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
	hasTimedOut := func() bool {
		if info, err := os.Stat(plan.EventFile); err == nil && info.Size() != eventFileSize {
			eventFileSize, lastEvent = info.Size(), time.Now()
		}
		return time.Since(lastEvent) > options.Timeout
	}
	result, err := runCommand(ctx, hasTimedOut, func() *exec.Cmd {
		lastEvent = time.Now()
		cmd := t.side.newCommand(ctx, t.pkg.Dir, t.getExecutable(lane), append(args, options.Arguments...)...)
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
	return readExecution(result, plan.EventFile)
}

// testMainName is the case that fails if a test binary does, although no benchmark did.
const testMainName = "TestMain"

// discover runs every benchmark, since sub-benchmarks appear only at run time. If calibration is 0,
// each gets one iteration, as does each that selected lacks, unless that is empty. If one terminates the process, the binary is run again without it.
func (t *testBinary) discover(ctx context.Context, calibration time.Duration, selected map[string]int) (*execution, error) {
	t.excluded = nil
	all := &execution{outcomes: map[string]*outcome{}}
	for {
		e, err := t.run(ctx, 0, testhook.HookPlan{Calibration: calibration, Iterations: selected, Core: testhook.HookUnpinned})
		if err != nil {
			return nil, err
		}
		if e.failure != "" && len(e.names) == 0 && len(all.names) == 0 {
			return nil, fmt.Errorf("the tests of %s fail at the %s before any benchmark: %s\n%.2000s", t.pkg.ImportPath, t.side.Name, e.failure, e.output)
		}
		hasFailure := false
		all.skippedCount = e.skippedCount
		for _, name := range e.names {
			all.add(name, e.outcomes[name])
			if e.outcomes[name].Failure == "" {
				continue
			}
			hasFailure = true
			isParent := slices.ContainsFunc(e.names, func(other string) bool { return strings.HasPrefix(other, name+"/") })
			if !isParent || name == e.interrupted {
				t.excluded = append(t.excluded, name)
			}
		}
		if t.failsAtExit = e.failure != "" && !hasFailure; t.failsAtExit {
			all.add(testMainName, e.newProcessFailure())
		}
		if e.interrupted == "" {
			return all, nil
		}
	}
}
