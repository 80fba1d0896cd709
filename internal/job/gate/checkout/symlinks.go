package checkout

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

// maxSymlinkDepth is the length at which a chain of symlinks counts as a loop.
const maxSymlinkDepth = 255

// A redirector makes the symlinks in and around one copy lead to that copy instead
// of the repository. Paths are the user's, not the copy's, unless stated otherwise.
type redirector struct {
	repo      repository
	tree      Tree
	ancestors map[string]fs.FileInfo // repo.top and its ancestor directories
	isolated  map[string]bool        // external directories that have no path to the repository
	mirrored  map[string]bool        // external directories that have a mirror
}

// redirectSymlinks links tree to the siblings of the repository, and retargets the
// symlinks in tree that are absolute or leave the repository.
func redirectSymlinks(ctx context.Context, repo repository, tree Tree) error {
	r := redirector{
		repo:      repo,
		tree:      tree,
		ancestors: map[string]fs.FileInfo{},
		isolated:  map[string]bool{},
		mirrored:  map[string]bool{},
	}
	for path := repo.top; r.ancestors[path] == nil; path = filepath.Dir(path) {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		r.ancestors[path] = info
	}
	if err := r.linkSiblings(ctx); err != nil {
		return err
	}

	// Resolve all symlinks before changing any, since they can refer to each other.
	targets := map[string]string{} // by the symlink's path in the copy
	err := walkFiles(ctx, tree.Top, func(path string, entry fs.DirEntry) (err error) {
		if entry.Type() != fs.ModeSymlink {
			return nil
		}
		if resolved, isInternal := r.resolvePath(filepath.Join(repo.top, path[len(tree.Top):])); !isInternal {
			targets[path], err = r.isolateTarget(ctx, resolved)
		}
		return err
	})
	if err != nil {
		return err
	}
	for path, target := range targets {
		if err := errors.Join(os.Remove(path), r.createSymlink(path, target)); err != nil {
			return err
		}
	}
	return nil
}

// linkSiblings creates a symlink to each sibling of the repository and of its
// ancestors. It copies go.work files instead, since they may have to be edited.
// It does not search the siblings for symlinks: they are the whole file system.
func (r redirector) linkSiblings(ctx context.Context) error {
	for ancestor := range r.ancestors {
		if ancestor == r.repo.top {
			continue
		}
		entries, _ := os.ReadDir(ancestor) // a directory that cannot be listed is seldom needed
		for _, entry := range entries {
			path := filepath.Join(ancestor, entry.Name())
			target := path
			switch {
			case r.ancestors[path] != nil, entry.Name() == ".git":
				continue
			case strings.HasPrefix(entry.Name(), "go.work") && entry.Type().IsRegular():
				if err := copyFile(ctx, path, r.tree.Path(path)); err != nil {
					return err
				}
				continue
			case entry.Type() == fs.ModeSymlink:
				target, _ = r.resolvePath(path)
			}
			if r.overlapsRepository(target) {
				target = r.tree.Path(target)
			}
			_ = r.createSymlink(r.tree.Path(path), target) // Windows may refuse; a build that needs it reports that
		}
	}
	return ctx.Err()
}

// resolvePath follows the symlinks in the last element of path as the kernel would
// if the copy were in the repository's position. Unlike filepath.EvalSymlinks, it
// accepts a target that does not exist. resolved is empty for a symlink loop.
// isInternal reports that every step stayed inside the repository.
func (r redirector) resolvePath(path string) (resolved string, isInternal bool) {
	resolved, isInternal = filepath.Dir(path), true
	pending := []string{filepath.Base(path)}
	for depth := 0; len(pending) > 0; {
		resolved, pending = filepath.Join(resolved, pending[0]), pending[1:]
		location := resolved
		if containsPath(r.repo.top, resolved) {
			location = r.tree.Path(resolved)
		} else {
			resolved, isInternal = r.canonicalizeAncestor(resolved), false
		}
		target, err := os.Readlink(location)
		if err != nil {
			continue // not a symlink
		}
		if depth++; depth > maxSymlinkDepth {
			return "", false
		}
		resolved = filepath.Dir(resolved)
		if filepath.IsAbs(target) {
			volume := filepath.VolumeName(target)
			resolved, target = volume+string(filepath.Separator), target[len(volume):]
		}
		pending = append(strings.Split(filepath.ToSlash(target), "/"), pending...)
	}
	return resolved, isInternal
}

// canonicalizeAncestor returns the key of r.ancestors that is the same directory
// as path, or else path. Bind mounts and case-insensitive names give other spellings.
func (r redirector) canonicalizeAncestor(path string) string {
	if info, err := os.Lstat(path); err == nil {
		for ancestor, ancestorInfo := range r.ancestors {
			if os.SameFile(info, ancestorInfo) {
				return ancestor
			}
		}
	}
	return path
}

// overlapsRepository reports whether path is in the repository or is an ancestor of it.
func (r redirector) overlapsRepository(path string) bool {
	return containsPath(r.repo.top, path) || r.ancestors[path] != nil
}

// isolateTarget returns the target that a symlink to resolved must have in the copy.
// An external directory that leads back to the repository, as Bazel's output
// directories do, is replaced by a mirror: a directory with a symlink for each entry.
func (r redirector) isolateTarget(ctx context.Context, resolved string) (string, error) {
	if r.overlapsRepository(resolved) {
		return r.tree.Path(resolved), nil
	}
	visited := map[string]bool{}
	if !r.leadsToRepository(ctx, resolved, visited) {
		maps.Copy(r.isolated, visited)
		return resolved, ctx.Err()
	}
	mirror := Tree{root: r.tree.root + "-mirrors"}.Path(resolved)
	if r.mirrored[resolved] {
		return mirror, nil
	}
	r.mirrored[resolved] = true
	entries, err := os.ReadDir(resolved)
	if err := errors.Join(err, os.MkdirAll(mirror, 0o777)); err != nil {
		return "", err
	}
	for _, entry := range entries {
		target, _ := r.resolvePath(filepath.Join(resolved, entry.Name()))
		target, err := r.isolateTarget(ctx, target)
		if err != nil {
			return "", err
		}
		if path := filepath.Join(mirror, entry.Name()); path != target { // a subdirectory's mirror is already there
			if err := r.createSymlink(path, target); err != nil {
				return "", err
			}
		}
	}
	return mirror, nil
}

// leadsToRepository reports whether the repository can be reached from the resolved
// path through subdirectories and symlinks. It adds the directories searched to visited.
func (r redirector) leadsToRepository(ctx context.Context, path string, visited map[string]bool) bool {
	if r.overlapsRepository(path) {
		return true
	}
	if visited[path] || r.isolated[path] || path == r.repo.scratch || ctx.Err() != nil {
		return false
	}
	visited[path] = true
	entries, _ := os.ReadDir(path) // it may be a file, or unreadable
	for _, entry := range entries {
		if entry.IsDir() || entry.Type() == fs.ModeSymlink {
			if target, _ := r.resolvePath(filepath.Join(path, entry.Name())); r.leadsToRepository(ctx, target, visited) {
				return true
			}
		}
	}
	return false
}

// createSymlink creates a symlink at path in the scratch directory. An empty target
// stands for a loop. A symlink within the repository's copy is relative, so that it
// can be copied to the other side.
func (r redirector) createSymlink(path, target string) (err error) {
	if target == "" {
		target = filepath.Base(path)
	} else if containsPath(r.tree.Top, target) {
		if target, err = filepath.Rel(filepath.Dir(path), target); err != nil {
			return err
		}
	}
	return os.Symlink(target, path)
}
