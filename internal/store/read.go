// Package store reads and writes run directories.
package store

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/poolbench/poolbench/internal/schema"
)

// The files of a run's directory.
const (
	HeaderFile      = "run.json"
	SamplesFile     = "samples.jsonl"
	GzipSamplesFile = SamplesFile + ".gz" // is read if SamplesFile is missing
	BenchFile       = "bench.txt"
	CheckFile       = "check.json"
)

// DecodeText converts r to UTF-8 according to its byte order mark, if it has one.
func DecodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ReadJSON decodes the file at path.
func ReadJSON[T any](path string) (value T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return value, err
	}
	defer func() { _ = file.Close() }()
	if err := json.NewDecoder(DecodeText(file)).Decode(&value); err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

// CheckFormat returns an error unless format is the version that this program reads.
func CheckFormat(format int) error {
	if format != schema.Format {
		return fmt.Errorf("expected format %d, got format %d", schema.Format, format)
	}
	return nil
}

// ReadHeader reads the header of the run in dir.
func ReadHeader(dir string) (schema.Header, error) {
	header, err := ReadJSON[schema.Header](filepath.Join(dir, HeaderFile))
	if errors.Is(err, fs.ErrNotExist) {
		return header, fmt.Errorf("%s holds no run: %w", dir, err)
	}
	if err != nil {
		return header, err
	}
	if err := CheckFormat(header.Format); err != nil {
		return header, fmt.Errorf("%s: %w", filepath.Join(dir, HeaderFile), err)
	}
	return header, nil
}

// ReadRun reads the run in dir.
func ReadRun(dir string) (run schema.Run, err error) {
	if run.Header, err = ReadHeader(dir); err != nil {
		return run, err
	}
	path := filepath.Join(dir, SamplesFile)
	if hasOnlyGzipSamples(dir) {
		path = filepath.Join(dir, GzipSamplesFile)
	}
	run.Directory = dir
	err = forEachLine(path, func(line []byte) error {
		var s schema.Sample
		if err := json.Unmarshal(line, &s); err != nil {
			return err
		}
		run.Samples = append(run.Samples, s)
		return validateSample(s)
	})
	return run, err
}

// hasOnlyGzipSamples reports whether dir has GzipSamplesFile and no SamplesFile.
func hasOnlyGzipSamples(dir string) bool {
	_, plainErr := os.Stat(filepath.Join(dir, SamplesFile))
	_, gzipErr := os.Stat(filepath.Join(dir, GzipSamplesFile))
	return plainErr != nil && gzipErr == nil
}

// forEachLine calls visit with each line of a samples file, trimmed and in UTF-8. It
// skips blank lines, a last line that was truncated by a killed process, and duplicate
// lines, which must be copies because no two samples have identical timings.
func forEachLine(path string, visit func(line []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	var data io.Reader = file
	if filepath.Base(path) == GzipSamplesFile {
		if data, err = gzip.NewReader(file); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	lines := bufio.NewReader(DecodeText(data))
	seen := map[[sha256.Size]byte]bool{}
	for lineNumber := 1; ; lineNumber++ {
		line, err := lines.ReadBytes('\n')
		isLast := errors.Is(err, io.EOF)
		if err != nil && !isLast {
			return fmt.Errorf("%s: %w", path, err)
		}
		line = bytes.TrimSpace(line)
		sum := sha256.Sum256(line)
		isTruncated := isLast && !json.Valid(line)
		if len(line) > 0 && !isTruncated && !seen[sum] {
			seen[sum] = true
			if err := visit(line); err != nil {
				return fmt.Errorf("%s:%d: %w", path, lineNumber, err)
			}
		}
		if isLast {
			return nil
		}
	}
}

func validateSample(s schema.Sample) error {
	if err := CheckFormat(s.Format); err != nil {
		return err
	}
	if s.Pool == "" || s.Tasks < 1 || !slices.Contains(schema.Statuses, s.Status) {
		return fmt.Errorf("a sample needs a pool, a task count and a known status, got %q, %d and %q", s.Pool, s.Tasks, s.Status)
	}
	if s.Status == schema.OK && s.IsPaced() != (s.Latency != nil) {
		return fmt.Errorf("a sample must have a latency if and only if it is paced, got paced=%t and latency=%t", s.IsPaced(), s.Latency != nil)
	}
	if s.Status == schema.OK && s.TracksCompletion() && s.Completion == nil {
		return errors.New("a sample with a policy or a deadline must have counts of rejected and on-time tasks")
	}
	return nil
}

// ReadRuns reads runs, and merges the shards of each plan into one. Each path
// is a run's directory, or the parent of several.
func ReadRuns(paths ...string) (runs []schema.Run, err error) {
	var dirs []string
	for _, path := range paths {
		dirs = append(dirs, FindRunDirectories(path)...)
	}
	var shards []schema.Run
	for _, dir := range dirs {
		run, err := ReadRun(dir)
		if err != nil {
			return nil, err
		}
		if run.Shard.Count == 0 {
			runs = append(runs, run)
		} else {
			shards = append(shards, run)
		}
	}
	for _, group := range schema.GroupBy(shards, func(shard schema.Run) string { return shard.PlanHash }) {
		run, err := mergeShards(group)
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// FindRunDirectories returns the directories of the runs directly inside dir. It
// returns dir itself if dir is a run or contains none.
func FindRunDirectories(dir string) (dirs []string) {
	entries, _ := os.ReadDir(dir) // ReadRun reports the error later
	for _, entry := range entries {
		if entry.Name() == HeaderFile {
			return []string{dir}
		}
		if _, err := os.Stat(filepath.Join(dir, entry.Name(), HeaderFile)); err == nil {
			dirs = append(dirs, filepath.Join(dir, entry.Name()))
		}
	}
	if dirs == nil {
		return []string{dir}
	}
	return dirs
}

// ReadSingleRun is ReadRuns for paths that must contain exactly one run.
func ReadSingleRun(paths ...string) (schema.Run, error) {
	runs, err := ReadRuns(paths...)
	if err != nil {
		return schema.Run{}, err
	}
	if len(runs) != 1 {
		return schema.Run{}, fmt.Errorf("expected one run, or the shards of one, got %d runs in %q", len(runs), paths)
	}
	return runs[0], nil
}

// mergeShards joins the shards of one plan, which must all be present and finished.
func mergeShards(shards []schema.Run) (schema.Run, error) {
	first := shards[0]
	merged := schema.Run{Header: first.Header}
	merged.Shard, merged.CaseCount = schema.Shard{}, 0
	seen := map[int]bool{}
	for _, run := range shards {
		name := fmt.Sprintf("shard %d/%d", run.Shard.Index, run.Shard.Count)
		switch {
		case run.Shard.Count != first.Shard.Count || run.Rounds != first.Rounds || run.Commit != first.Commit:
			return schema.Run{}, fmt.Errorf("%s (%d rounds, commit %s) is not of the same run as shard %d/%d (%d rounds, commit %s)",
				name, run.Rounds, run.Commit, first.Shard.Index, first.Shard.Count, first.Rounds, first.Commit)
		case run.Go != first.Go || !slices.Equal(run.RuntimeEnv, first.RuntimeEnv):
			return schema.Run{}, fmt.Errorf("%s ran with %s %q, and another with %s %q", name, run.Go, run.RuntimeEnv, first.Go, first.RuntimeEnv)
		case seen[run.Shard.Index]:
			return schema.Run{}, fmt.Errorf("%s is given twice", name)
		case !run.IsFinished():
			return schema.Run{}, fmt.Errorf("%s is unfinished; run it again with --resume", name)
		}
		seen[run.Shard.Index] = true
		if run.Machine.CPU != first.Machine.CPU {
			merged.Machine.CPU = "several kinds of CPU"
		}
		if quota := run.Machine.CPUQuota; quota != first.Machine.CPUQuota {
			merged.Machine.CPUQuotaVaries = true
			if quota > 0 && (merged.Machine.CPUQuota == 0 || quota < merged.Machine.CPUQuota) {
				merged.Machine.CPUQuota = quota
			}
		}
		if run.StopReason == schema.BudgetExhausted {
			merged.StopReason = schema.BudgetExhausted
		}
		merged.CaseCount += run.CaseCount
		merged.Samples = append(merged.Samples, run.Samples...)
	}
	for index := 1; index <= first.Shard.Count; index++ {
		if !seen[index] {
			return schema.Run{}, fmt.Errorf("shard %d/%d is missing", index, first.Shard.Count)
		}
	}
	return merged, nil
}
