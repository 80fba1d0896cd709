package checkout

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/store"
)

// copyChunkSize is the number of bytes copied between two checks for cancellation.
const copyChunkSize = 16 << 20

// Copy copies a file or a directory tree. It keeps the files that already exist at
// destination, and leaves out .git entries and files that it has no permission to read.
func Copy(ctx context.Context, source, destination string) error {
	return walkCopyable(ctx, source, func(path string, entry fs.DirEntry) error {
		target := filepath.Join(destination, path[len(source):])
		if !entry.IsDir() {
			err := copyFile(ctx, path, target)
			if isUnavailable(err) {
				return nil
			}
			return err
		}
		if info, err := os.Lstat(target); err == nil && !info.IsDir() {
			return fs.SkipDir
		}
		return os.MkdirAll(target, 0o777)
	})
}

// walkCopyable visits root and the entries below it, except .git entries and the
// contents of unreadable directories.
func walkCopyable(ctx context.Context, root string, visit func(path string, entry fs.DirEntry) error) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case isUnavailable(err):
			return nil
		case err != nil:
			return err
		case entry.Name() != ".git":
			return visit(path, entry)
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	})
}

// isUnavailable reports whether err says that a file is unreadable or was deleted.
func isUnavailable(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)
}

// walkFiles is walkCopyable for the entries that are not directories.
func walkFiles(ctx context.Context, root string, visit func(path string, entry fs.DirEntry) error) error {
	return walkCopyable(ctx, root, func(path string, entry fs.DirEntry) error {
		if entry.IsDir() {
			return nil
		}
		return visit(path, entry)
	})
}

// copyFile copies a regular file or a symlink. It does nothing if source has
// another type, or if destination exists.
func copyFile(ctx context.Context, source, destination string) error {
	if store.PathExists(destination) {
		return nil
	}
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(destination), 0o777); err != nil {
		return err
	}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return os.Symlink(target, destination)
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	input, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = input.Close() }()
	output, err := os.OpenFile(destination, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	return errors.Join(copyContent(ctx, output, input), output.Close())
}

// copyContent copies in chunks. On Linux each is a copy_file_range call, which
// shares the blocks if the file system supports reflinks.
func copyContent(ctx context.Context, output, input *os.File) error {
	for ctx.Err() == nil {
		if written, err := io.Copy(output, io.LimitReader(input, copyChunkSize)); err != nil || written < copyChunkSize {
			return err
		}
	}
	return ctx.Err()
}

// hasNonDirectoryParent reports whether a parent of the relative path below root
// is a file or a symlink. Writing to such a path could modify a file outside root.
func hasNonDirectoryParent(root, relative string) bool {
	for parent := filepath.Dir(relative); parent != "."; parent = filepath.Dir(parent) {
		if info, err := os.Lstat(filepath.Join(root, parent)); err == nil && !info.IsDir() {
			return true
		}
	}
	return false
}

// containsPath reports whether path is directory or is below it. Both must be clean.
func containsPath(directory, path string) bool {
	const separator = string(filepath.Separator)
	return strings.HasPrefix(path+separator, strings.TrimSuffix(directory, separator)+separator)
}

// listChangedFiles returns the relative paths of the files that differ between two directories, outside .git.
func (r repository) listChangedFiles(ctx context.Context, oldRoot, newRoot string) (changed []string, _ error) {
	outside := repository{top: r.scratch, isSeparate: true} // so that no attribute or filter applies
	entries, err := outside.listEntries(ctx, "-c", "core.autocrlf=false", "diff", "--no-index", "--no-renames", "--name-status", "-z", "--", oldRoot, newRoot)
	if exit, _ := errors.AsType[*exec.ExitError](err); err != nil && (exit == nil || exit.ExitCode() != 1 || len(entries) == 0) { // 1 means that they differ
		return nil, err
	}
	for i := 1; i < len(entries); i += 2 { // each path follows its status; the two roots have the same length
		if name := filepath.Clean(entries[i][len(oldRoot)+1:]); !containsPath(".git", name) {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	return slices.Compact(changed), nil
}
