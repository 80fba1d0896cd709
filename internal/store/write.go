package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/poolbench/poolbench/internal/schema"
)

const (
	lockFile = ".poolbench.lock"
	// reserveFile is deleted when the disk is full, to free space for the sample that
	// was just taken. reserveSize is larger than any encoded sample.
	reserveFile = ".poolbench.reserve"
	reserveSize = 64 << 10
)

// A Recorder appends samples to a directory on which it holds an exclusive lock.
type Recorder struct {
	schema.Run
	lock *flock.Flock
	file *os.File
	size int64 // in bytes, of the complete lines in file
}

// OpenRecorder starts a run in dir or, if resume is true, continues the run stored there.
func OpenRecorder(dir string, header schema.Header, resume bool) (*Recorder, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	r := &Recorder{Run: schema.Run{Header: header, Directory: dir}, lock: flock.New(filepath.Join(dir, lockFile))}
	if locked, err := r.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another run is writing to %s", dir)
	}
	if err := r.open(resume); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Recorder) getPath(name string) string { return filepath.Join(r.Directory, name) }

func (r *Recorder) open(resume bool) (err error) {
	existingFile := ""
	for _, name := range []string{BenchFile, HeaderFile, GzipSamplesFile, SamplesFile} {
		if info, err := os.Stat(r.getPath(name)); err == nil && info.Size() > 0 {
			existingFile = name
		}
	}
	if existingFile != "" && !resume {
		return fmt.Errorf("%s already holds results (%s); choose another --out, or add --resume to continue that run", r.Directory, existingFile)
	}
	if hasOnlyGzipSamples(r.Directory) {
		return fmt.Errorf("cannot resume %s: run gunzip on its %s first", r.Directory, GzipSamplesFile)
	}
	if existingFile != "" {
		old, err := ReadRun(r.Directory)
		if err == nil {
			err = checkResumable(r.Header, old.Header)
		}
		if err != nil {
			return fmt.Errorf("cannot resume %s: %w", r.Directory, err)
		}
		old.Rounds, old.Budget, old.Precision, old.StopReason, old.Command = r.Rounds, r.Budget, r.Precision, "", r.Command
		r.Run = old
		if err := normalizeSamples(r.getPath(SamplesFile)); err != nil {
			return err
		}
	}
	if r.file, err = os.OpenFile(r.getPath(SamplesFile), os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return err
	}
	if r.size, err = r.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if err := WriteJSON(r.getPath(HeaderFile), r.Header); err != nil {
		return err
	}
	_ = os.WriteFile(r.getPath(reserveFile), make([]byte, reserveSize), 0o666) // a run can proceed without the reserve
	return nil
}

// normalizeSamples rewrites the file as complete UTF-8 lines, so that samples can be appended.
func normalizeSamples(path string) error {
	return WriteFile(path, func(w io.Writer) error {
		return forEachLine(path, func(line []byte) error {
			_, err := fmt.Fprintf(w, "%s\n", line)
			return err
		})
	})
}

func (r *Recorder) writeLine(line []byte) error {
	byteCount, err := r.file.WriteAt(append(line, '\n'), r.size)
	if err == nil {
		r.size += int64(byteCount)
	}
	return err
}

// Append stores s. After an error the run must stop, but s may have been stored.
func (r *Recorder) Append(s schema.Sample) error {
	line, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err = r.writeLine(line); err != nil {
		_ = os.Remove(r.getPath(reserveFile))
		if r.writeLine(line) != nil {
			return errors.Join(err, r.file.Truncate(r.size))
		}
	}
	r.Samples = append(r.Samples, s)
	return err
}

// SetStopReason records why a run with a budget stopped.
func (r *Recorder) SetStopReason(reason schema.StopReason) error {
	r.StopReason = reason
	return WriteJSON(r.getPath(HeaderFile), r.Header)
}

// WriteRun stores a whole run in dir, which must not already contain one.
func WriteRun(dir string, run schema.Run) error {
	r, err := OpenRecorder(dir, run.Header, false)
	if err != nil {
		return err
	}
	for i := 0; i < len(run.Samples) && err == nil; i++ {
		err = r.Append(run.Samples[i])
	}
	return errors.Join(err, r.Close())
}

// Close flushes the samples to disk and unlocks the directory.
func (r *Recorder) Close() (err error) {
	if r.file != nil {
		err = errors.Join(r.file.Sync(), r.file.Close())
	}
	_ = os.Remove(r.getPath(reserveFile))
	_ = os.Remove(r.getPath(lockFile))
	return errors.Join(err, r.lock.Unlock())
}

// WriteFile atomically replaces the file at path with the output of write.
func WriteFile(path string, write func(io.Writer) error) error {
	var text bytes.Buffer
	if err := write(&text); err != nil {
		return err
	}
	tempPath := path + ".tmp" + strconv.Itoa(os.Getpid())
	file, err := os.Create(tempPath)
	if err != nil {
		return err
	}
	_, err = text.WriteTo(file)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(tempPath)
		return err
	}
	return os.Rename(tempPath, path)
}

// WriteJSON atomically replaces the file at path with value as JSON.
func WriteJSON[T any](path string, value T) error {
	return WriteFile(path, func(w io.Writer) error { return EncodeJSON(w, value) })
}

// EncodeJSON writes value as indented JSON.
func EncodeJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
