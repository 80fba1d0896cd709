package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A GeneratedFile is a file that a command derives from samples, in a directory
// that may also hold the user's files.
type GeneratedFile struct {
	Name string
	// Marker is text that every version of the file contains. An existing file
	// without it is the user's. If Marker is empty, no existing file is replaced.
	Marker string
}

// The generated files.
var (
	BenchText       = GeneratedFile{Name: BenchFile, Marker: "BenchmarkPool/workload="}
	ReportMarkdown  = GeneratedFile{Name: "report.md", Marker: "# poolbench report"}
	ReportHTML      = GeneratedFile{Name: "report.html", Marker: "<title>poolbench report"}
	IndexHTML       = GeneratedFile{Name: "index.html", Marker: "<title>poolbench results"}
	AdviceJSON      = GeneratedFile{Name: "advice.json"}
	PoolCode        = GeneratedFile{Name: "pool.go"}
	LoadChart       = GeneratedFile{Name: "load.svg"}
	BenchmarksChart = GeneratedFile{Name: "benchmarks.svg", Marker: "ratio to the first commit"}
	HistoryChart    = GeneratedFile{Name: "history.svg", Marker: "ratio to the reference"}
)

// CheckReplaceable returns an error if writing files to directory would replace a file of the user's.
func CheckReplaceable(directory string, files ...GeneratedFile) error {
	for _, file := range files {
		path := filepath.Join(directory, file.Name)
		content, err := os.ReadFile(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case len(content) > 0 && (file.Marker == "" || !bytes.Contains(content, []byte(file.Marker))):
			return fmt.Errorf("%s already exists and would be overwritten; move it, or choose another directory", path)
		}
	}
	return nil
}

// ExistsIn reports whether directory has the generated file, and not one of the user's with its name.
func (f GeneratedFile) ExistsIn(directory string) bool {
	content, err := os.ReadFile(filepath.Join(directory, f.Name))
	return err == nil && bytes.Contains(content, []byte(f.Marker))
}

// Write writes the file in directory, unless that would replace a file of the user's.
func (f GeneratedFile) Write(directory string, write func(io.Writer) error) error {
	if err := CheckReplaceable(directory, f); err != nil {
		return err
	}
	return WriteFile(filepath.Join(directory, f.Name), write)
}

// PathExists reports whether path names anything, even a broken symlink.
func PathExists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
