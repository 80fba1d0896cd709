package pooltest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/poolbench/poolbench/impls"
)

// Deadline is how long a probe's process may take.
const Deadline = 20 * time.Second

const findingEnv = "POOLTEST_FINDING"

// Each runs the named probes, or all of them, as parallel subtests of t, and passes
// each finding to check. A probe runs in a new process of the test binary,
// which repeats the calling test up to here, so it may crash or hang the pool.
func Each(t *testing.T, pool impls.Impl, check func(*testing.T, Finding), names ...string) {
	t.Helper()
	if len(names) == 0 {
		names = listProbeNames()
	}
	for _, name := range names {
		if _, err := findProbe(name); err != nil {
			t.Fatal(err)
		}
		t.Run(name, func(t *testing.T) {
			if path := os.Getenv(findingEnv); path != "" {
				f, _ := Run(pool, name) // the name is known
				text, _ := json.Marshal(f)
				if err := os.WriteFile(path, text, 0o600); err != nil {
					t.Fatal(err)
				}
				return
			}
			t.Parallel()
			check(t, runInSubprocess(t, pool.Name, name))
		})
	}
}

func runInSubprocess(t *testing.T, pool, probe string) (f Finding) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), Deadline)
	defer cancel()
	path := filepath.Join(t.TempDir(), "finding.json")
	cmd := exec.CommandContext(ctx, self, "-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), findingEnv+"="+path)
	output, err := cmd.CombinedOutput()
	if text, readErr := os.ReadFile(path); readErr == nil && json.Unmarshal(text, &f) == nil {
		return f.GivenOutput(output)
	}
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Died(pool, probe, ctx.Err() != nil, fmt.Sprintf("%v: %.300s", cmd.ProcessState, output))
}
