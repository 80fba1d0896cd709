package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/poolbench/poolbench/internal/store"
)

// A repository is a git working tree, which this package only reads.
type repository struct {
	top         string
	scratch     string
	isSeparate  bool     // it is not the repository that GIT_DIR and the like describe
	environment []string // is added to this process's
}

// findRepository returns the repository that contains the current directory, and
// that directory's path relative to its top.
func findRepository(ctx context.Context, scratch string) (r repository, subdirectory string, err error) {
	top, err := r.runGit(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return r, "", fmt.Errorf("regress must run inside a git repository: %w", err)
	}
	if subdirectory, err = r.runGit(ctx, "rev-parse", "--show-prefix"); err != nil {
		return r, "", err
	}
	r.top = filepath.FromSlash(top)
	if r.scratch, err = filepath.EvalSymlinks(scratch); err != nil {
		return r, "", err
	}
	// From a copy inside the repository, git and relative paths would find the user's files.
	if containsPath(r.top, r.scratch) {
		return r, "", fmt.Errorf("the temporary directory %s is inside the repository %s; set TMPDIR to a directory outside it", scratch, r.top)
	}
	return r, subdirectory, nil
}

// resolveBase returns the commit to compare with, and a description of it. As in git diff,
// REF..HEAD is REF itself and REF...HEAD is its merge base with HEAD. A plain REF is the merge
// base too, so that a branch is not judged by what has landed on REF since it began.
func (r repository) resolveBase(ctx context.Context, revisions, head string) (commit, description string, err error) {
	if revisions == "" {
		if revisions, err = r.findDefaultBranch(ctx); err != nil {
			return "", "", err
		}
	}
	ref, end, isRange := strings.Cut(revisions, "..")
	end, hasThreeDots := strings.CutPrefix(end, ".")
	if end != "" && end != "HEAD" && end != head {
		return "", "", fmt.Errorf("a range in --base must end in HEAD, as main...HEAD does, got %q; --head names another revision", revisions)
	}
	tip, err := r.runGit(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return "", "", fmt.Errorf("%q is not a commit in this repository; a shallow clone may have to fetch it first", ref)
	}
	if isRange && !hasThreeDots {
		return tip, tip[:12], nil
	}
	commit, err = r.runGit(ctx, "merge-base", tip, head)
	switch {
	case err != nil:
		return "", "", fmt.Errorf("%s and %s have no common ancestor in this clone. Run git fetch --unshallow if it is shallow, or compare with that commit itself: --base %[1]s..HEAD", ref, head)
	case commit != tip:
		return commit, fmt.Sprintf("%s (the merge base with %s)", commit[:12], ref), nil
	}
	return commit, commit[:12], nil
}

// findDefaultBranch returns the remote's default branch or, failing that, the first that exists of the usual names.
func (r repository) findDefaultBranch(ctx context.Context) (string, error) {
	configured, _ := r.runGit(ctx, "config", "init.defaultBranch") // it may not be set
	candidates := []string{"origin/HEAD", "origin/main", "origin/master", "main", "master", cmp.Or(configured, "trunk")}
	for _, name := range candidates {
		if _, err := r.runGit(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}"); err == nil {
			return name, nil
		}
	}
	return "", fmt.Errorf("--base must name a revision, since this repository has none of %s", strings.Join(candidates, ", "))
}

func (r repository) runGit(ctx context.Context, args ...string) (string, error) {
	return r.runGitWithInput(ctx, "", args...)
}

func (r repository) runGitWithInput(ctx context.Context, input string, args ...string) (string, error) {
	var stdout strings.Builder
	err := r.pipeGit(ctx, strings.NewReader(input), &stdout, args...)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

func (r repository) pipeGit(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	// In a container job, another user owns the checkout. The gate runs its code anyway.
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "safe.directory=*"}, args...)...)
	cmd.Dir, cmd.Env = r.top, append(os.Environ(), "GIT_OPTIONAL_LOCKS=0")
	if r.isSeparate {
		cmd.Env = RemoveGitVariables(cmd.Env)
	}
	var stderr bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(cmd.Env, r.environment...), stdin, stdout, &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git %s: %w\n%s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}

// listEntries runs a git command that has the -z flag, and splits its output.
func (r repository) listEntries(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.runGit(ctx, args...)
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

// findNested returns the repository whose top is the directory path, if there is one.
func (r repository) findNested(path string) (_ repository, found bool) {
	inner := repository{top: filepath.Join(r.top, path), scratch: r.scratch, isSeparate: true}
	info, err := os.Lstat(inner.top)
	return inner, err == nil && info.IsDir() && store.PathExists(filepath.Join(inner.top, ".git"))
}

// copyWorkingTree copies the files that git does not ignore to dir.
func (r repository) copyWorkingTree(ctx context.Context, dir string) error {
	paths, err := r.listEntries(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	for _, path := range paths {
		if hasNonDirectoryParent(r.top, filepath.Clean(path)) {
			continue // the index lists a file whose directory has been replaced
		}
		if inner, found := r.findNested(path); found {
			err = inner.copyWorkingTree(ctx, filepath.Join(dir, path))
		} else {
			err = copyFile(ctx, filepath.Join(r.top, path), filepath.Join(dir, path))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a file may be deleted and not yet committed
			return err
		}
	}
	return ctx.Err()
}
