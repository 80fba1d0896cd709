package gate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/job/gate/checkout"
)

// A side is the base or the working tree, with its build settings.
type side struct {
	checkout.Tree
	toolchain
	tempDir string // for its programs and temporary files
	tags    string // for go build -tags
}

// newCommand returns a command that runs in dir, with its temporary files in s.tempDir.
func (s *side) newCommand(ctx context.Context, dir, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	cmd.Env = checkout.RemoveGitVariables(cmd.Environ())
	cmd.Env = append(cmd.Env, "TMPDIR="+s.tempDir, "TMP="+s.tempDir, "GOTMPDIR="+s.tempDir)
	if goWork := os.Getenv("GOWORK"); filepath.IsAbs(goWork) {
		cmd.Env = append(cmd.Env, "GOWORK="+s.Path(goWork))
	}
	cmd.Env = append(cmd.Env, s.environment...)
	return cmd
}

// runGo runs go in dir, and returns its standard output.
func (s *side) runGo(ctx context.Context, dir string, args ...string) ([]byte, error) {
	stdout, _, err := s.runGoWithLog(ctx, dir, args...)
	return stdout, err
}

// runGoWithLog is runGo that also returns the standard error.
func (s *side) runGoWithLog(ctx context.Context, dir string, args ...string) (_, stderr []byte, _ error) {
	if s.tags != "" && slices.Contains([]string{"build", "list", "test"}, args[0]) {
		args = slices.Insert(slices.Clone(args), 1, "-tags="+s.tags)
	}
	var stdout bytes.Buffer
	result, err := runCommand(ctx, nil, func() *exec.Cmd {
		stdout.Reset()
		cmd := s.newCommand(ctx, dir, cmp.Or(s.goCommand, "go"), args...)
		cmd.Env = append([]string{"GOGC=400"}, cmd.Env...) // which saves the compiler a quarter of its time; the user's value wins
		cmd.Stdout = &stdout
		return cmd
	})
	if err == nil && result.failure != "" {
		err = fmt.Errorf("go %s: %s\n%s", args[0], result.failure, s.stripTempDir(result.output))
	}
	return stdout.Bytes(), result.output, err
}

// stripTempDir rewrites the paths in message to those in the user's checkout.
func (s *side) stripTempDir(message []byte) string {
	return strings.ReplaceAll(string(bytes.TrimSpace(message)), strings.TrimSuffix(s.Path("/"), "/"), "")
}

// A goPackage is a package as go list -json describes it.
type goPackage struct {
	ImportPath, Name, Dir     string
	ForTest, DefaultGODEBUG   string
	DepOnly, Standard         bool
	GoFiles, CgoFiles, SFiles []string
	TestGoFiles, XTestGoFiles []string
	EmbedFiles, Deps          []string
	Module                    struct{ Path, GoVersion string }
	Error                     struct{ Err string }
}

// listPackages runs go list in dir. A missing package has an Error.
func (s *side) listPackages(ctx context.Context, dir string, args ...string) (packages []goPackage, err error) {
	out, err := s.runGo(ctx, dir, append([]string{"list", "-e", "-json"}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("at the %s (%s): %w", s.Name, s.Commit, err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		packages = append(packages, p)
	}
	return packages, nil
}

// mapPattern maps a package argument that is an absolute path into the side's copy.
func (s *side) mapPattern(argument string) string {
	if filepath.IsAbs(argument) {
		return s.Path(argument)
	}
	return argument
}

// getRelativePath returns path relative to dir, and whether it is inside dir.
func getRelativePath(dir, path string) (string, bool) {
	relative, err := filepath.Rel(dir, path)
	return relative, err == nil && filepath.IsLocal(relative)
}
