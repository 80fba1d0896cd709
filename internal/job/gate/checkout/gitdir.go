package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// RemoveGitVariables removes the variables that a git hook sets, which point to the user's checkout.
func RemoveGitVariables(environment []string) []string {
	return slices.DeleteFunc(environment, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}, name)
	})
}

// getGitPath returns the absolute path of a file in r's git directory.
func (r repository) getGitPath(ctx context.Context, name string) (string, error) {
	path, err := r.runGit(ctx, "rev-parse", "--git-path", name)
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.top, path)
	}
	return path, err
}

// initRepository creates an empty repository in dir, with r's hash algorithm.
func (r repository) initRepository(ctx context.Context, dir string) (repository, error) {
	created := repository{top: dir, scratch: r.scratch, isSeparate: true}
	format, err := r.runGit(ctx, "rev-parse", "--show-object-format")
	if err == nil {
		_, err = created.runGit(ctx, "init", "--quiet", "--template=", "--object-format="+format)
	}
	return created, err
}

// createGitDirectory makes the copy in dir a repository with r's refs, and with commit checked
// out, since a benchmark may read the history or look for .git to find its files.
func (r repository) createGitDirectory(ctx context.Context, dir, commit string) error {
	created, err := r.initRepository(ctx, dir)
	if err != nil {
		return err
	}
	refs, refsErr := r.runGit(ctx, "for-each-ref", "--format=create %(refname) %(objectname)", "refs/heads", "refs/tags")
	shallow, shallowErr := r.getGitPath(ctx, "shallow")
	objects, objectsErr := r.getGitPath(ctx, "objects")
	if err := errors.Join(refsErr, shallowErr, objectsErr); err != nil {
		return err
	}
	// It reads r's objects, and writes its own.
	if err := os.WriteFile(filepath.Join(dir, ".git", "objects", "info", "alternates"), []byte(filepath.ToSlash(objects)+"\n"), 0o666); err != nil {
		return err
	}
	if err := copyFile(ctx, shallow, filepath.Join(dir, ".git", "shallow")); err != nil && !isUnavailable(err) {
		return err
	}
	if _, err := created.runGit(ctx, "update-ref", "--no-deref", "HEAD", commit); err != nil {
		return err
	}
	if refs != "" {
		if _, err := created.runGitWithInput(ctx, refs+"\n", "update-ref", "--stdin"); err != nil {
			return err
		}
	}
	_, err = created.runGit(ctx, "read-tree", commit)
	return err
}
