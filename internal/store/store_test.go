package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/poolbench/poolbench/internal/schema"
)

// The files in format1 never change: every release must read all of their fields.
const format1 = "testdata/format1"

// readFormat1 returns the run in format1, and the text of its samples file.
func readFormat1(t *testing.T) (schema.Run, string) {
	t.Helper()
	run, err := ReadRun(format1)
	text, textErr := os.ReadFile(filepath.Join(format1, SamplesFile))
	assertNoError(t, err, textErr)
	return run, string(text)
}

// writeFormat1 returns a new directory with the header of format1 and one file of samples.
func writeFormat1(t *testing.T, fileName, content string) string {
	t.Helper()
	dir := t.TempDir()
	header, err := os.ReadFile(filepath.Join(format1, HeaderFile))
	assertNoError(t, err, os.WriteFile(filepath.Join(dir, HeaderFile), header, 0o600), os.WriteFile(filepath.Join(dir, fileName), []byte(content), 0o600))
	return dir
}

func assertNoError(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func assertErrorContains(t *testing.T, actual error, expected string) {
	t.Helper()
	if actual == nil || !strings.Contains(actual.Error(), expected) {
		t.Errorf("got error %v, expected one containing %q", actual, expected)
	}
}

func assertSamples(t *testing.T, dir string, expected []schema.Sample) {
	t.Helper()
	if actual, err := ReadRun(dir); err != nil || !reflect.DeepEqual(actual.Samples, expected) {
		t.Errorf("got %+v and error %v, expected %+v", actual.Samples, err, expected)
	}
}

// assertFieldsPreserved checks that value has every field of the JSON it was decoded from.
func assertFieldsPreserved[T any](t *testing.T, stored string, value T) {
	t.Helper()
	var expected, actual map[string]any
	text, err := json.Marshal(value)
	assertNoError(t, err, json.Unmarshal([]byte(stored), &expected), json.Unmarshal(text, &actual))
	for key := range expected {
		if !reflect.DeepEqual(actual[key], expected[key]) {
			t.Errorf("%s: got %v, expected %v", key, actual[key], expected[key])
		}
	}
}

func TestReadRunPreservesFormat1Fields(t *testing.T) {
	run, samples := readFormat1(t)
	header, _ := os.ReadFile(filepath.Join(format1, HeaderFile))
	assertFieldsPreserved(t, string(header), run.Header)
	for i, line := range strings.Split(strings.TrimSpace(samples), "\n") {
		assertFieldsPreserved(t, line, run.Samples[i])
	}
}

func TestReadRunRejectsInvalidSamples(t *testing.T) {
	_, samples := readFormat1(t)
	for expected, edit := range map[string][2]string{"format 2": {`"format":1`, `"format":2`}, "samples.jsonl:1": {`"pool"`, `pool`}, "known status": {`"status":"`, `"status":"x`}} {
		_, err := ReadRun(writeFormat1(t, SamplesFile, strings.Replace(samples, edit[0], edit[1], 1)))
		assertErrorContains(t, err, expected)
	}
}

func TestRecorderLocksDirectoryAndSurvivesFailedWrite(t *testing.T) {
	run, _ := readFormat1(t)
	dir := t.TempDir()
	recorder, err := OpenRecorder(dir, run.Header, false)
	assertNoError(t, err)
	assertNoError(t, recorder.Append(run.Samples[0]), recorder.file.Close())
	_, err = OpenRecorder(dir, run.Header, true)
	assertErrorContains(t, err, "another run")
	assertErrorContains(t, recorder.Append(run.Samples[1]), os.ErrClosed.Error())
	_ = recorder.Close()
	assertSamples(t, dir, run.Samples[:1])
	run.BinaryHash = "other"
	_, err = OpenRecorder(dir, run.Header, true)
	assertErrorContains(t, err, "must not be mixed")
}

func TestReencodedSamplesCanBeReadAndResumed(t *testing.T) {
	run, samples := readFormat1(t)
	crlf := strings.ReplaceAll(samples, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	added := run.Samples[0]
	added.Round++
	for name, content := range map[string]string{
		"duplicated": samples + crlf, "UTF-16": utf16, "truncated UTF-16": utf16 + "{\x00\"", "BOM and no final newline": "\ufeff" + strings.TrimSpace(crlf),
	} {
		t.Run(name, func(t *testing.T) {
			dir := writeFormat1(t, SamplesFile, content)
			assertSamples(t, dir, run.Samples)
			recorder, err := OpenRecorder(dir, run.Header, true)
			assertNoError(t, err)
			assertNoError(t, recorder.Append(added), recorder.Close())
			assertSamples(t, dir, append(slices.Clone(run.Samples), added))
		})
	}
}

func TestGzipSamples(t *testing.T) {
	run, samples := readFormat1(t)
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write([]byte(samples))
	assertNoError(t, err, writer.Close())
	dir := writeFormat1(t, GzipSamplesFile, compressed.String())
	assertSamples(t, dir, run.Samples)
	for resume, expected := range map[bool]string{true: "gunzip", false: "already holds results"} {
		_, err := OpenRecorder(dir, run.Header, resume)
		assertErrorContains(t, err, expected)
	}
	truncated := compressed.String()[:compressed.Len()/2]
	for _, invalid := range []string{truncated, samples} {
		_, err := ReadRun(writeFormat1(t, GzipSamplesFile, invalid))
		assertErrorContains(t, err, GzipSamplesFile)
	}
}
