package gate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/poolbench/poolbench/internal/store"
)

// createTempRoot creates the temporary directory of a comparison. Its name is the first free one of a fixed
// series, because the build cache knows a package by its directory. It first removes those that killed processes left.
func createTempRoot() (directory string, remove func() error, err error) {
	parent, err := filepath.Abs(os.TempDir())
	if err == nil {
		parent, err = filepath.EvalSymlinks(parent) // to match the paths that the go command prints
	}
	for index := 1; err == nil; index++ {
		directory = filepath.Join(parent, fmt.Sprint("poolbench-regress-", index))
		lock := flock.New(filepath.Join(directory, "lock"))
		remove = func() error {
			err := os.RemoveAll(directory) // under the lock, so that no other process removes it too
			if _ = lock.Unlock(); err != nil {
				return os.RemoveAll(directory) // Windows keeps a file that is locked
			}
			return nil
		}
		// Its owner creates base only when it has the lock. The directory of another user cannot be read.
		if info, err := os.Lstat(directory); err == nil && info.IsDir() && store.PathExists(filepath.Join(directory, "base")) {
			if isAbandoned, _ := lock.TryLock(); isAbandoned {
				_ = remove() // on failure the next name is used
			}
		}
		if err = os.Mkdir(directory, 0o700); err == nil {
			return directory, remove, lock.Lock()
		} else if errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	return "", nil, err
}
