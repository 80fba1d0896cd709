package report

import (
	"errors"
	"io"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"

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

// ReadBehaviour returns the findings that check saved in the directories, or in the runs directly inside them.
func ReadBehaviour(directories ...string) (all []schema.Finding, _ error) {
	for _, directory := range directories {
		for _, directory := range slices.Compact(append([]string{directory}, store.FindRunDirectories(directory)...)) {
			findings, err := store.ReadJSON[[]schema.Finding](filepath.Join(directory, store.CheckFile))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			all = append(all, findings...)
		}
	}
	return all, nil
}

// WriteReports writes report.html and report.md in dir.
func WriteReports(dir string, runs []schema.Run, behaviour []schema.Finding) error {
	content := newPage(runs, behaviour, listLinks(dir))
	return errors.Join(
		store.ReportHTML.Write(dir, content.writeHTML),
		store.ReportMarkdown.Write(dir, func(w io.Writer) error { return WriteStrings(w, content.formatMarkdown()) }),
	)
}

// listLinks returns links from the report in dir to the index that covers it, and to that index's other reports.
func listLinks(dir string) (links []link) {
	const indexText, maxSiblings = "Compare pools", 20
	if store.IndexHTML.ExistsIn(dir) {
		return []link{{indexText, store.IndexHTML.Name}}
	}
	parent := filepath.Join(dir, "..")
	if !store.IndexHTML.ExistsIn(parent) {
		return nil
	}
	links = []link{{indexText, "../" + store.IndexHTML.Name}}
	if siblings := store.FindRunDirectories(parent); len(siblings) <= maxSiblings {
		for _, sibling := range siblings {
			links = append(links, link{filepath.Base(sibling), "../" + formatReportURL(sibling)})
		}
	}
	return links
}

// formatReportURL returns the URL of a run's report, relative to the parent of its directory.
func formatReportURL(directory string) string {
	return url.PathEscape(filepath.Base(directory)) + "/" + store.ReportHTML.Name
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
