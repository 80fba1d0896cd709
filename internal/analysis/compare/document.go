package compare

import (
	"math"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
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
	Name          string   `json:"name"`
	Package       string   `json:"package,omitempty"`
	Unit          string   `json:"unit"`
	Verdict       Verdict  `json:"verdict"`
	Old           *float64 `json:"old"`
	New           *float64 `json:"new"`
	Change        *float64 `json:"change"`
	ChangeLow     *float64 `json:"change_low"`
	ChangeHigh    *float64 `json:"change_high"`
	StandardError *float64 `json:"standard_error"`
	SampleCount   int      `json:"samples"`
	MayBeLarge    bool     `json:"may_be_large,omitempty"`
	Method        string   `json:"method,omitempty"`
	Note          string   `json:"note,omitempty"`
	Explanation
}

// An Explanation is what regress has found out about a regression.
type Explanation struct {
	Causes []Cause `json:"causes,omitzero"` // largest first; empty, but not nil, if the profiles name none
	// BaseProfile and HeadProfile are the paths of pprof files.
	BaseProfile string `json:"base_profile,omitempty"`
	HeadProfile string `json:"head_profile,omitempty"`

	Commit      string `json:"commit,omitempty"`
	CommitRange string `json:"commit_range,omitempty"` // as git log takes it, if no one commit is shown to be responsible
	CommitNote  string `json:"commit_note,omitempty"`  // the commit's subject, or why there is only a range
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
			MayBeLarge: c.MayBeLarge, Method: c.Method, Note: c.Note, Explanation: c.Explanation,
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
