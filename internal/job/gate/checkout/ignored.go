package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/shirou/gopsutil/v4/disk"
)

const freeSpaceAdvice = "Move that path out of the repository and leave a symlink to it, or set TMPDIR to a directory with more free space"

// listIgnored returns the outermost paths that git ignores, such as generated code
// or downloaded data, relative to r.top.
func (r repository) listIgnored(ctx context.Context) ([]string, error) {
	entries, err := r.listEntries(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	slices.Sort(entries)
	var paths []string
	for _, entry := range entries {
		// git lists a directory that has only ignored files, and also those files.
		if path := filepath.Clean(entry); len(paths) == 0 || !containsPath(paths[len(paths)-1], path) {
			paths = append(paths, path)
		}
	}
	// git does not list what a submodule or another nested repository ignores.
	others, othersErr := r.listEntries(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	err = errors.Join(err, othersErr)
	for _, directory := range others {
		if nested, found := r.findNested(directory); found && !hasNonDirectoryParent(r.top, filepath.Clean(directory)) {
			nestedPaths, nestedErr := nested.listIgnored(ctx)
			for _, path := range nestedPaths {
				paths = append(paths, filepath.Join(directory, path))
			}
			err = errors.Join(err, nestedErr)
		}
	}
	return paths, err
}

// checkFreeSpace returns an error if two copies of the ignored paths do not fit in
// r.scratch. It reads only metadata, and stops at the first file that does not fit.
func (r repository) checkFreeSpace(ctx context.Context, ignored []string) error {
	const blockSize = 4 << 10
	usage, err := disk.UsageWithContext(ctx, r.scratch)
	if err != nil || usage.Total == 0 {
		return nil // the free space is unknown, and copyIgnored reports a full disk
	}
	var requiredBytes uint64
	var largestPath string
	sizes := map[string]uint64{}
	for _, path := range ignored {
		err := walkCopyable(ctx, filepath.Join(r.top, path), func(_ string, entry fs.DirEntry) error {
			if info, err := entry.Info(); err == nil {
				size := uint64(max(info.Size(), blockSize))
				sizes[path] += size
				requiredBytes += 2 * size
			}
			if sizes[path] > sizes[largestPath] {
				largestPath = path
			}
			if requiredBytes <= usage.Free {
				return nil
			}
			return fmt.Errorf("two copies of the files that git ignores need at least %s, but %s has %s free. %s takes at least %s.\n%s",
				humanize.IBytes(requiredBytes), filepath.Dir(r.scratch), humanize.IBytes(usage.Free),
				filepath.Join(r.top, largestPath), humanize.IBytes(sizes[largestPath]), freeSpaceAdvice)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// copyIgnored copies the ignored paths to the tree at destination, except those
// for which that tree has its own tracked version.
func (r repository) copyIgnored(ctx context.Context, ignored []string, destination string) error {
	for _, path := range ignored {
		source, target := filepath.Join(r.top, path), filepath.Join(destination, path)
		if store.PathExists(target) || hasNonDirectoryParent(destination, path) {
			continue
		}
		if err := Copy(ctx, source, target); err != nil {
			return fmt.Errorf("copying the ignored path %s: %w\n%s", source, err, freeSpaceAdvice)
		}
	}
	return nil
}
