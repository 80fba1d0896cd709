package compare

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// The files that regress writes beside its samples.
const (
	DocumentFile = "result.json"
	SummaryFile  = "summary.md"
)

// A Document is a Result in JSON. Keys may be added, but never renamed or removed.
type Document struct {
	Format  int    `json:"format"`
	Summary string `json:"summary"`
	Revisions
	Threshold      float64            `json:"threshold"`
	UnitThresholds map[string]float64 `json:"unit_thresholds,omitempty"`
	Cases          []DocumentCase     `json:"cases"`
	Uncovered      []Function         `json:"uncovered"`
	Acceptances    []Acceptance       `json:"acceptances,omitempty"`
	Notes          []string           `json:"notes"`
}

// Revisions says what regress compared, when and where.
type Revisions struct {
	Base      string         `json:"base,omitempty"`
	Head      string         `json:"head,omitempty"` // ends in -dirty if there are uncommitted changes
	Committed time.Time      `json:"committed,omitzero"`
	Started   time.Time      `json:"started,omitzero"`
	Machine   schema.Machine `json:"machine,omitzero"`
}

// A DocumentCase is a Change in JSON. A value that is unknown or infinite is null.
type DocumentCase struct {
	Name          string    `json:"name"`
	Package       string    `json:"package,omitempty"`
	Unit          string    `json:"unit"`
	Verdict       Verdict   `json:"verdict"`
	Old           *float64  `json:"old"`
	New           *float64  `json:"new"`
	Change        *float64  `json:"change"`
	ChangeLow     *float64  `json:"change_low"`
	ChangeHigh    *float64  `json:"change_high"`
	StandardError *float64  `json:"standard_error"`
	SampleCount   int       `json:"samples"`
	MayBeLarge    bool      `json:"may_be_large,omitempty"`
	Method        string    `json:"method,omitempty"`
	Note          string    `json:"note,omitempty"`
	Evidence      *Evidence `json:"evidence,omitempty"`
	Explanation
}

// An Explanation is what regress has found out about a regression.
type Explanation struct {
	Causes  []Cause    `json:"causes,omitzero"`   // largest first; empty, but not nil, if the profiles name none
	Reaches []Function `json:"reaches,omitempty"` // the changed functions that the benchmark runs
	// BaseProfile and HeadProfile are the paths of pprof files.
	BaseProfile string `json:"base_profile,omitempty"`
	HeadProfile string `json:"head_profile,omitempty"`

	Commit      string `json:"commit,omitempty"`
	CommitRange string `json:"commit_range,omitempty"` // as git log takes it, if no one commit is shown to be responsible
	CommitNote  string `json:"commit_note,omitempty"`  // the commit's subject, or why there is only a range
}

// A Function is a function of the repository, at the head.
type Function struct {
	Function string `json:"function"`
	File     string `json:"file"` // relative to the repository root, with slashes
	Line     int    `json:"line"`
}

// A Cause is a function that accounts for part of a regression.
type Cause struct {
	Function  string  `json:"function"`
	File      string  `json:"file"` // relative to the repository root, with slashes
	Line      int     `json:"line"` // at the head, whose cost rose most
	Share     float64 `json:"share"`
	IsChanged bool    `json:"changed"` // its own code differs between the sides
}

// NewDocument returns r, with the worst results first.
func NewDocument(r Result, summary string) Document {
	d := Document{
		Format: schema.Format, Summary: summary, Revisions: r.Revisions, Threshold: r.Thresholds.Default,
		UnitThresholds: r.Thresholds.ByUnit, Cases: []DocumentCase{}, Notes: append([]string{}, r.Notes...),
		Uncovered: append([]Function{}, r.Uncovered...), Acceptances: r.Thresholds.Acceptances,
	}
	ifFinite := func(value float64) *float64 {
		if math.IsInf(value, 0) || math.IsNaN(value) {
			return nil
		}
		return new(schema.RoundMetric(value))
	}
	for _, c := range r.ListWorstFirst() {
		record := DocumentCase{
			Name: c.Name, Package: c.Package, Unit: c.Unit, Verdict: c.Verdict, SampleCount: c.SampleCount,
			MayBeLarge: c.MayBeLarge, Method: c.Method, Note: c.Note, Explanation: c.Explanation, Evidence: c.Evidence,
		}
		if c.Unit != "" {
			record.Old, record.New = ifFinite(c.Old), ifFinite(c.New)
		}
		if c.Unit != "" && (c.Old != 0 || c.New == 0) { // a rise from 0 is no fraction
			record.Change, record.StandardError = ifFinite(c.Change.Center), ifFinite(c.StandardError)
			record.ChangeLow, record.ChangeHigh = ifFinite(c.Change.Low), ifFinite(c.Change.High)
			if !c.Change.IsBounded() {
				record.ChangeLow, record.ChangeHigh = nil, nil
			}
		}
		d.Cases = append(d.Cases, record)
	}
	return d
}

// HasUnits reports whether d has a verdict on each of units.
func (d Document) HasUnits(units []string) bool {
	return !slices.ContainsFunc(units, func(unit string) bool {
		return !slices.ContainsFunc(d.Cases, func(c DocumentCase) bool {
			return len(Filter{Metrics: []string{unit}}.SelectUnits([]string{c.Unit})) > 0
		})
	})
}

// ToResult returns the changes of d that filter selects. If thresholds is not nil, it judges them again, which needs their Evidence.
func (d Document) ToResult(thresholds *Thresholds, filter Filter) (Result, error) {
	r := Result{Revisions: d.Revisions, Notes: d.Notes, Uncovered: d.Uncovered, Identical: len(d.Cases) == 0}
	r.Thresholds = *cmp.Or(thresholds, &Thresholds{Default: d.Threshold, ByUnit: d.UnitThresholds})
	r.Thresholds.Acceptances = d.Acceptances
	getValue := func(value *float64, missing float64) float64 { return *cmp.Or(value, &missing) }
	for _, c := range d.Cases {
		benchmark := strings.TrimPrefix(c.Name, c.Package+".")
		if filter.SkipsName(benchmark) || c.Unit != "" && len(filter.SelectUnits([]string{c.Unit})) == 0 {
			continue
		}
		change := Change{
			Name: c.Name, Package: c.Package, Benchmark: "Benchmark" + benchmark, Unit: c.Unit, Old: getValue(c.Old, 0), New: getValue(c.New, 0), SampleCount: c.SampleCount,
			StandardError: getValue(c.StandardError, math.NaN()), MayBeLarge: c.MayBeLarge, Method: c.Method, Note: c.Note, Evidence: c.Evidence, Explanation: c.Explanation,
		}
		change.Verdict, change.Change = c.Verdict, stats.Interval{Center: getValue(c.Change, change.New), Low: getValue(c.ChangeLow, math.Inf(-1)), High: getValue(c.ChangeHigh, math.Inf(1))}
		if thresholds != nil && c.Unit != "" {
			if c.Evidence == nil {
				return r, errors.New("--threshold needs the evidence that this result.json lacks; compare its directories base and head, whose samples are not paired")
			}
			gate := stats.Gate{Threshold: r.Thresholds.Get(c.Unit), ComparisonCount: c.Evidence.ComparisonCount, Sequential: true, FinalLook: true}
			if !strings.HasSuffix(c.Note, derivedNote) {
				change.Note = ""
			}
			change = r.Thresholds.applyAcceptances(change.judge(gate), gate)
		}
		r.Changes = append(r.Changes, change)
	}
	r.MarkDerived()
	return r, nil
}
