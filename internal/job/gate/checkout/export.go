package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// exportCommit writes the files of a commit to dir as the user's checkout would have them:
// within its sparse patterns, and with the submodules that it has checked out.
func (r repository) exportCommit(ctx context.Context, commit, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	source := r
	if _, err := r.runGit(ctx, "cat-file", "-e", commit+"^{tree}"); err != nil {
		// A shallow submodule has only the commit that is checked out.
		if source, err = r.createDownloadRepository(ctx); err != nil {
			return err
		}
		if _, err := source.runGit(ctx, "fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "origin", commit); err != nil {
			return err
		}
	}
	index := filepath.Join(r.scratch, "index")
	source.environment = []string{"GIT_INDEX_FILE=" + index}
	// The filter of Git LFS would write to the user's git directory.
	_, err := source.runGit(ctx, "-c", "filter.lfs.process=", "-c", "filter.lfs.smudge=", "-c", "filter.lfs.clean=", "-c", "filter.lfs.required=false",
		"-c", "index.sparse=false", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=", "-c", "core.hooksPath="+os.DevNull,
		"--work-tree="+dir, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
	if err != nil {
		return err
	}
	entries, entriesErr := source.listEntries(ctx, "ls-files", "-z", "--stage")
	lfsPaths, lfsErr := source.listEntries(ctx, "-C", dir, "--git-dir="+source.getGitDirectory(ctx), "--work-tree=.", "ls-files", "-z", "--", ":(attr:filter=lfs)")
	if err := errors.Join(entriesErr, lfsErr, os.Remove(index), r.resolveLFSPointers(ctx, dir, lfsPaths)); err != nil {
		return err
	}
	for _, entry := range entries {
		object, isSubmodule := strings.CutPrefix(entry, "160000 ")
		if !isSubmodule {
			continue
		}
		commit, _, _ := strings.Cut(object, " ")
		_, path, _ := strings.Cut(object, "\t")
		if submodule, found := r.findNested(path); found {
			if err := submodule.exportCommit(ctx, commit, filepath.Join(dir, path)); err != nil {
				return fmt.Errorf("the submodule %s must have the commit %s: %w", path, commit, err)
			}
		}
	}
	return nil
}

func (r repository) getGitDirectory(ctx context.Context) string {
	path, _ := r.runGit(ctx, "rev-parse", "--absolute-git-dir") // the command that is given "" reports the error
	return path
}

// createDownloadRepository returns an empty repository with r's remotes and credentials, so that nothing is downloaded into r.
func (r repository) createDownloadRepository(ctx context.Context) (repository, error) {
	config, configErr := r.getGitPath(ctx, "config")
	dir, dirErr := os.MkdirTemp(r.scratch, "download-")
	if err := errors.Join(configErr, dirErr); err != nil {
		return r, err
	}
	created, err := r.initRepository(ctx, dir)
	if err == nil {
		_, err = created.runGit(ctx, "config", "include.path", config)
	}
	return created, err
}
