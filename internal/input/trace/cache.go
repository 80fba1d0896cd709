package trace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/edsrzf/mmap-go"
)

// A log is parsed once. Its requests are cached in their in-memory layout, in a file
// named by their hash, which each sample's process maps. Every process of one command,
// on either side of regress, inherits the cache directory in this variable.
const cacheVariable = "POOLBENCH_TRACES"

// RequestSize is the size of a Request in bytes.
const RequestSize = int64(unsafe.Sizeof(Request{}))

// InitCache chooses the cache directory, unless a parent process has, and returns
// the function that removes it.
func InitCache() (remove func()) {
	if os.Getenv(cacheVariable) != "" {
		return func() {}
	}
	directory := filepath.Join(os.TempDir(), "poolbench-traces-"+rand.Text())
	if absolute, err := filepath.Abs(directory); err == nil {
		directory = absolute
	}
	_ = os.Setenv(cacheVariable, directory) // the name is valid
	return func() {
		_ = os.Unsetenv(cacheVariable)
		_ = os.RemoveAll(directory)
	}
}

// WriteCache stores requests under hash, for MapCache.
func WriteCache(hash string, requests []Request) error {
	directory := os.Getenv(cacheVariable)
	path := filepath.Join(directory, hash)
	temporaryPath := path + rand.Text() // so that no other process maps a partial file
	content := unsafe.Slice((*byte)(unsafe.Pointer(&requests[0])), int64(len(requests))*RequestSize)
	if err := errors.Join(os.MkdirAll(directory, 0o700), os.WriteFile(temporaryPath, content, 0o600)); err != nil {
		return fmt.Errorf("caching the trace in TMPDIR: %w", err)
	}
	return os.Rename(temporaryPath, path)
}

// MapCache maps the cached requests of the trace with that hash.
func MapCache(hash string) (mmap.MMap, error) {
	file, err := os.Open(filepath.Join(os.Getenv(cacheVariable), hash))
	if err != nil {
		return nil, fmt.Errorf("opening the cached trace: %w", err)
	}
	memory, err := mmap.Map(file, mmap.RDONLY, 0)
	return memory, errors.Join(err, file.Close())
}
