package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/poolbench/poolbench/internal/render/report"
)

// localResultsDirectory is the parent of the output directory if --out is not given.
var localResultsDirectory = filepath.Join("results", "local")

// createTimestampedDirectory creates a directory in parent, named by the current time or the next unused second.
func createTimestampedDirectory(parent, suffix string) (string, error) {
	if err := createIgnoredDirectory(parent); err != nil {
		return "", err
	}
	for timestamp := time.Now().UTC(); ; timestamp = timestamp.Add(time.Second) {
		directory := filepath.Join(parent, timestamp.Format("20060102-150405")+suffix)
		if err := os.Mkdir(directory, 0o777); !errors.Is(err, os.ErrExist) {
			return directory, err
		}
	}
}

// createIgnoredDirectory creates a directory that git ignores, so that results do not make the next build -dirty.
func createIgnoredDirectory(directory string) error {
	path := filepath.Join(directory, ".gitignore")
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return errors.Join(os.MkdirAll(directory, 0o777), os.WriteFile(path, []byte("*\n"), 0o666))
}

// checkNoResults returns an error if --out was given and its directory already has the named result file.
func checkNoResults(out, fileName string) error {
	if _, err := os.Stat(filepath.Join(out, fileName)); out != "" && err == nil {
		return fmt.Errorf("%s already holds results (%s); choose another --out", out, fileName)
	}
	return nil
}

// newTextWriter returns a callback for store.WriteFile that writes text.
func newTextWriter(text string) func(io.Writer) error {
	return func(w io.Writer) error { return report.WriteStrings(w, text) }
}
