package report

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"golang.org/x/perf/benchfmt"

	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

// SaveReports writes bench.txt, report.html and report.md in run's directory.
func SaveReports(run schema.Run) error {
	findings, err := ReadBehaviour(run.Directory)
	return errors.Join(err, SaveBenchmarks(run), WriteReports(run.Directory, []schema.Run{run}, findings))
}

// ReadBehaviour returns the findings that check saved in dir, if any.
func ReadBehaviour(dir string) ([]schema.Finding, error) {
	findings, err := store.ReadJSON[[]schema.Finding](filepath.Join(dir, store.CheckFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return findings, err
}

// WriteReports writes report.html and report.md in dir.
func WriteReports(dir string, runs []schema.Run, behaviour []schema.Finding) error {
	content := newPage(runs, behaviour)
	return errors.Join(
		store.ReportHTML.Write(dir, content.writeHTML),
		store.ReportMarkdown.Write(dir, func(w io.Writer) error { return WriteStrings(w, content.formatMarkdown()) }),
	)
}

// SaveBenchmarks writes bench.txt in run's directory.
func SaveBenchmarks(run schema.Run) error {
	return store.BenchText.Write(run.Directory, func(w io.Writer) error { return writeBenchmarks(w, run) })
}

// writeBenchmarks writes the OK samples of run in the Go benchmark format. It omits the
// commit, date and seed, since benchstat splits its tables on any such line that differs.
func writeBenchmarks(w io.Writer, run schema.Run) error {
	writer := benchfmt.NewWriter(w)
	result := benchfmt.Result{Config: []benchfmt.Config{
		{Key: "goos", Value: []byte(run.Machine.OS), File: true},
		{Key: "goarch", Value: []byte(run.Machine.Arch), File: true},
		{Key: "cpu", Value: []byte(run.Machine.CPU), File: true},
	}}
	for _, sample := range run.SamplesInPlanOrder() {
		if sample.Status != schema.OK {
			continue
		}
		result.Name, result.Iters, result.Values = benchfmt.Name(option.FormatBenchmarkName(sample.Case)), int(sample.Tasks), nil
		for _, metric := range sample.ComparableMetrics() {
			result.Values = append(result.Values, benchfmt.Value{Value: schema.RoundMetric(metric.Value(sample)), Unit: metric.Unit})
		}
		if err := writer.Write(&result); err != nil {
			return err
		}
	}
	return nil
}
