// Package compare decides whether metrics have got worse. A [Case] is one benchmark on
// both sides: regress fills it with paired samples, and [CompareSets] with stored results.
package compare

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// A Verdict is what happened to one metric, or to a whole case.
type Verdict = stats.Verdict

// The verdicts.
const (
	Regression  = stats.Regression
	Undecided   = stats.Inconclusive
	Improvement = stats.Improvement
	Unchanged   = stats.Unchanged

	Accepted   Verdict = "accepted" // beyond the threshold or undecided, and within an Acceptance
	Changed    Verdict = "changed"  // beyond the threshold, in a unit of unknown direction
	Failing    Verdict = "failing"  // it did not finish on either side
	Skipped    Verdict = "skipped"  // the new side names it, and has no result
	Removed    Verdict = "removed"
	Added      Verdict = "added"
	Unaffected Verdict = "unaffected" // the change does not reach it
)

// Verdicts lists the verdicts, worst first.
var Verdicts = []Verdict{Regression, Failing, Undecided, Accepted, Changed, Skipped, Removed, Added, Improvement, Unchanged, Unaffected}

// A Change is the verdict on one metric of a case or, if Unit is empty, on the whole case.
type Change struct {
	Name, Unit         string
	Old, New           float64 // the old median, and that median after the estimated change
	SampleCount        int     // on the side that has fewer
	Package, Benchmark string  // of a Go benchmark, whose Name may have both
	stats.Judgement
	StandardError float64 // of the logarithm of the ratio
	Explanation
	MayBeLarge bool      // it is Undecided, and a slowdown of stats.LargeChange is not ruled out
	IsDerived  bool      // it is a rate that only repeats the verdict on the time
	IsTooSlow  bool      // it is Undecided because it does not fit the budget
	Evidence   *Evidence // nil for a verdict on a whole case
	Method     string    // how regress measured a Go benchmark
	Note       string
}

// NewCaseChange returns a verdict on a whole case.
func NewCaseChange(name string, verdict Verdict, note string) Change {
	return Change{Name: name, Judgement: stats.Judgement{Verdict: verdict}, Note: note}
}

// NewUnmeasuredChange is for a case that both sides have, and that could not be compared.
func NewUnmeasuredChange(name, reason string) Change {
	return Change{Name: name, Judgement: stats.Judgement{Verdict: Undecided, Priority: 1}, MayBeLarge: true, Note: reason}
}

// Availability is whether a case produced measurements on one side. The zero value says that it did.
type Availability struct {
	IsAbsent   bool   // the side does not have the case
	SkipReason string // why it does not apply
	Failure    string // why it did not finish
	IsFault    bool   // the failure was the case's own, and not a limit
}

// GetAvailability returns the availability of a pool's sample.
func GetAvailability(sample schema.Sample) Availability {
	a := Availability{Failure: sample.Failure(), IsFault: sample.IsFault() || sample.Status == schema.Deadlock || sample.Status == schema.OverLimit}
	if sample.Status == schema.Unsupported {
		a.SkipReason = sample.Detail
	}
	return a
}

const newlySkippedSuffix = "; the old side ran it"

// IsNewlySkipped reports whether only the new side skips the case.
func (c Change) IsNewlySkipped() bool {
	return c.Verdict == Skipped && strings.HasSuffix(c.Note, newlySkippedSuffix)
}

// JudgeAvailability returns the verdict on a case that lacks measurements on either
// side. It reports false if both sides have them.
func JudgeAvailability(name string, before, after Availability) (_ Change, decided bool) {
	var verdict Verdict
	var note string
	switch ranBefore := !before.IsAbsent && before.SkipReason == ""; {
	case after.IsAbsent:
		verdict = Removed
	case after.SkipReason != "" && !ranBefore:
		verdict, note = Skipped, after.SkipReason
	case after.SkipReason != "" && after.Failure == "":
		verdict, note = Skipped, after.SkipReason+newlySkippedSuffix
	case !ranBefore && after.IsFault: // there will never be a base on which it was ok
		verdict, note = Regression, "added, and "+after.Failure
	case !ranBefore:
		verdict, note = Added, after.Failure
	case before.Failure == "" && after.Failure == "":
		return Change{}, false
	case before.Failure == "":
		verdict, note = Regression, "was ok; now "+after.Failure
	case after.Failure == "":
		verdict, note = Improvement, "now ok; was "+before.Failure
	default:
		verdict, note = Failing, after.Failure
	}
	return NewCaseChange(name, verdict, note), true
}

// A Result is a whole comparison.
type Result struct {
	Revisions
	Thresholds Thresholds
	Changes    []Change
	Notes      []string   // on differences in the environment, and on what was not compared
	Uncovered  []Function // that are changed, and that no benchmark reaches
	Identical  bool       // both sides have the same files, so nothing was measured
}

// ListWorstFirst returns the changes by verdict. Within a verdict, the case with the largest change is first.
func (r Result) ListWorstFirst() []*Change {
	type key struct {
		verdict Verdict
		name    string
	}
	changes, sizes := make([]*Change, len(r.Changes)), map[key]float64{}
	for i, c := range r.Changes {
		changes[i] = &r.Changes[i]
		size := math.Abs(math.Log1p(max(c.Change.Center, -1)))
		if c.Unit == "" || c.Old == 0 && c.New != 0 {
			size = math.Inf(1)
		}
		if c.Verdict != Unchanged { // which keep their order
			sizes[key{c.Verdict, c.Name}] = max(sizes[key{c.Verdict, c.Name}], size)
		}
	}
	slices.SortStableFunc(changes, func(a, b *Change) int {
		return cmp.Or(slices.Index(Verdicts, a.Verdict)-slices.Index(Verdicts, b.Verdict), cmp.Compare(sizes[key{b.Verdict, b.Name}], sizes[key{a.Verdict, a.Name}]))
	})
	return changes
}

// MarkDerived sets IsDerived on each rate that is computed from a time that r has too.
func (r *Result) MarkDerived() {
	hasTime := map[string]bool{}
	for _, c := range r.Changes {
		hasTime[c.Name] = hasTime[c.Name] || c.Unit == timeUnit
	}
	for i, c := range r.Changes {
		r.Changes[i].IsDerived = hasTime[c.Name] && strings.HasSuffix(c.Note, derivedNote)
	}
}

// HasRegression reports whether anything got worse.
func (r Result) HasRegression() bool {
	return slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Verdict == Regression && !c.IsDerived })
}

// CountMayBeLarge counts the changes that could hide a large slowdown.
func (r Result) CountMayBeLarge() (count int) {
	for _, change := range r.Changes {
		if change.MayBeLarge && !change.IsDerived {
			count++
		}
	}
	return count
}

// CountVerdict counts the changes that have verdict.
func (r Result) CountVerdict(verdict Verdict) (count int) {
	for _, change := range r.Changes {
		if change.Verdict == verdict && !change.IsDerived {
			count++
		}
	}
	return count
}

// HasOnlyAdded reports whether the old side had none of the cases, so that nothing can have regressed.
func (r Result) HasOnlyAdded() bool {
	added := r.CountVerdict(Added)
	return added > 0 && added+r.CountVerdict(Skipped)+r.CountVerdict(Unaffected) == len(r.Changes)
}

// IsEmpty reports whether no metric was compared, and no case is unaffected.
func (r Result) IsEmpty() bool {
	return !r.Identical && !slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Unit != "" || c.Verdict == Unaffected })
}

// An Outcome is what a whole comparison shows. A Result has the first that applies.
type Outcome int

// The outcomes.
const (
	Regressed      Outcome = iota
	MayBeLarge             // a large slowdown is not ruled out
	NoneCompared           // no case has results on both sides
	NotAllCompared         // some fail on both sides, or were both added and removed
	NotAllDecided
	NotAllMeasured // no benchmark ran some changed function
	NoRegression
)

// GetOutcome returns what r shows.
func (r Result) GetOutcome() Outcome {
	switch {
	case r.HasRegression():
		return Regressed
	case r.CountMayBeLarge() > 0:
		return MayBeLarge
	case r.IsEmpty():
		return NoneCompared
	case r.CountVerdict(Failing) > 0 || r.CountVerdict(Removed) > 0 && r.CountVerdict(Added) > 0:
		return NotAllCompared
	case r.CountVerdict(Undecided) > 0:
		return NotAllDecided
	case len(r.Uncovered) > 0:
		return NotAllMeasured
	}
	return NoRegression
}
