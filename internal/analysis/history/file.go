package history

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/store"
)

// A line is what a history file has in JSON on each line.
type line interface{ Record | compare.Document }

// readLines returns nothing if the file does not exist.
func readLines[T line](path string, getFormat func(T) int) (lines []T, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	for decoder := json.NewDecoder(store.DecodeText(file)); ; {
		var value T
		if err = decoder.Decode(&value); errors.Is(err, io.EOF) {
			return lines, nil
		} else if err = cmp.Or(err, store.CheckFormat(getFormat(value))); err != nil {
			return nil, fmt.Errorf("%s: record %d: %w", path, len(lines)+1, err)
		}
		lines = append(lines, value)
	}
}

// appendLine appends value to a file in dir, unless isRecorded, which it calls under the lock, returns true.
func appendLine[T line](dir, name string, value T, isRecorded func() (bool, error)) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	if found, err := isRecorded(); err != nil || found {
		return err
	}
	// Copy the existing lines verbatim, to preserve any field that a later release added.
	return store.WriteFile(filepath.Join(dir, name), func(w io.Writer) error {
		if old, err := os.Open(filepath.Join(dir, name)); err == nil {
			text, err := io.ReadAll(store.DecodeText(old))
			if err = errors.Join(err, old.Close()); err != nil {
				return err
			}
			if _, err := io.WriteString(w, strings.TrimLeft(strings.TrimSpace(string(text))+"\n", "\n")); err != nil {
				return err
			}
		}
		return json.NewEncoder(w).Encode(value)
	})
}
