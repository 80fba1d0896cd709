package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/poolbench/poolbench/internal/store"
)

var lfsPointerPattern = regexp.MustCompile(`^version https://git-lfs\.github\.com/spec/v1\r?\n(?:.*\n)*?oid sha256:([0-9a-f]{64})`)

// readLFSPointer returns the object ID in the pointer file at path, or "" if it is another file.
func readLFSPointer(path string) (objectID string, text []byte) {
	const maxPointerSize = 1024
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxPointerSize {
		return "", nil
	}
	text, _ = os.ReadFile(path) // an unreadable file is no pointer
	if match := lfsPointerPattern.FindSubmatch(text); match != nil {
		return string(match[1]), text
	}
	return "", nil
}

// resolveLFSPointers replaces the pointer files in dir with their content, except
// where the user's checkout has pointers too.
func (r repository) resolveLFSPointers(ctx context.Context, dir string, paths []string) error {
	isPointerInCheckout := func(path string) bool {
		objectID, _ := readLFSPointer(filepath.Join(r.top, path))
		return objectID != ""
	}
	if len(paths) == 0 {
		return nil
	}
	hasPointers := slices.ContainsFunc(paths, isPointerInCheckout)
	objects, err := r.getGitPath(ctx, "objects")
	if err != nil {
		return err
	}
	for _, path := range paths {
		target := filepath.Join(dir, path)
		objectID, pointer := readLFSPointer(target)
		if objectID == "" || isPointerInCheckout(path) || hasPointers && !store.PathExists(filepath.Join(r.top, path)) {
			continue
		}
		file, err := os.Create(target)
		if err != nil {
			return err
		}
		if stored, openErr := os.Open(filepath.Join(filepath.Dir(objects), "lfs", "objects", objectID[:2], objectID[2:4], objectID)); openErr == nil {
			err = errors.Join(copyContent(ctx, file, stored), stored.Close())
		} else {
			err = r.downloadLFSObject(ctx, pointer, file)
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return fmt.Errorf("getting the Git LFS object of %s, which git lfs fetch can download: %w", path, err)
		}
	}
	return nil
}

func (r repository) downloadLFSObject(ctx context.Context, pointer []byte, output *os.File) error {
	client, err := r.createDownloadRepository(ctx)
	if err != nil {
		return err
	}
	if err := copyFile(ctx, filepath.Join(r.top, ".lfsconfig"), filepath.Join(client.top, ".lfsconfig")); err != nil && !isUnavailable(err) {
		return err
	}
	client.environment = []string{"GIT_LFS_SKIP_SMUDGE=0"}
	// git lfs installs its hooks, and the user's settings may name a directory for them.
	return client.pipeGit(ctx, bytes.NewReader(pointer), output, "-c", "core.hooksPath="+filepath.Join(client.top, "hooks"), "lfs", "smudge")
}
