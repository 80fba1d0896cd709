package compare

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/input/benchlog"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// DefaultThreshold applies unless the user gives another.
const DefaultThreshold = 0.05

const maxThresholdPercent = 1e6

// Thresholds are the fractions by which metrics may get worse.
type Thresholds struct {
	Default     float64
	ByUnit      map[string]float64 // by tidy unit
	Acceptances []Acceptance
}

// An Acceptance raises the threshold of the benchmarks that match.
type Acceptance struct {
	Pattern  *regexp.Regexp `json:"pattern"`
	Fraction float64        `json:"fraction"`
	Commit   string         `json:"commit"` // that has its trailer
}

// AcceptanceTrailer is the key of the commit trailer that gives an Acceptance.
const AcceptanceTrailer = "Accept-Slowdown"

// ParseAcceptance parses the value of an AcceptanceTrailer.
func ParseAcceptance(commit, value string) (Acceptance, error) {
	a, value := Acceptance{Commit: commit}, strings.TrimSpace(value)
	err := errors.New("it needs a regular expression and a percentage")
	if i := strings.LastIndexAny(value, " \t"); i > 0 && strings.HasSuffix(value, "%") {
		var percentErr error
		a.Pattern, err = regexp.Compile(strings.TrimSpace(value[:i]))
		a.Fraction, percentErr = units.ParsePercent(value[i:], maxThresholdPercent)
		err = errors.Join(err, percentErr)
	}
	if err != nil {
		return a, fmt.Errorf("commit %s has the malformed trailer %q, expected one like %q: %w", commit, AcceptanceTrailer+": "+value, AcceptanceTrailer+": Encode 20%", err)
	}
	return a, nil
}

// Set applies a list such as 10%,allocs/op=0%.
func (t *Thresholds) Set(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		unit, percent, hasUnit := strings.Cut(item, "=")
		if !hasUnit {
			percent = unit
		}
		fraction, err := units.ParsePercent(percent, maxThresholdPercent)
		switch {
		case err != nil:
			return err
		case !hasUnit:
			t.Default = fraction
		case t.ByUnit == nil:
			t.ByUnit = map[string]float64{}
			fallthrough
		default:
			t.ByUnit[benchlog.Tidy(strings.TrimSpace(unit))] = fraction
		}
	}
	return nil
}

func (t Thresholds) String() string {
	text := fmt.Sprintf("%.4g%%", 100*t.Default)
	for _, unit := range slices.Sorted(maps.Keys(t.ByUnit)) {
		text += fmt.Sprintf(", %.4g%% for %s", 100*t.ByUnit[unit], units.ReplaceControls(unit))
	}
	return text
}

// Get returns the threshold of a unit, apart from any Acceptance.
func (t Thresholds) Get(unit string) float64 {
	for name, fraction := range t.ByUnit {
		if isSameUnit(name, unit) {
			return fraction
		}
	}
	return t.Default
}

// Judge judges one unit of c at its threshold. gate has the rest of the test.
func (t Thresholds) Judge(c Case, unit string, gate stats.Gate) Change {
	gate.Threshold = t.Get(unit)
	change := c.Judge(unit, gate)
	if change.Evidence == nil {
		return change
	}
	return t.applyAcceptances(change, gate)
}

// applyAcceptances judges change again, if it fails at gate.Threshold and a commit accepts more.
func (t Thresholds) applyAcceptances(change Change, gate stats.Gate) Change {
	var accepted Acceptance
	for _, a := range t.Acceptances {
		if a.Fraction > max(accepted.Fraction, gate.Threshold) && a.Matches(change.Name, change.Benchmark) {
			accepted = a
		}
	}
	if accepted.Pattern == nil || change.Verdict != Regression && change.Verdict != Undecided {
		return change
	}
	gate.Threshold = accepted.Fraction
	change = change.judge(gate)
	if change.Verdict == Unchanged {
		change.Verdict = Accepted
	}
	change.Note = strings.TrimSuffix(fmt.Sprintf("%s accepts %.4g%%; %s", accepted.Commit, 100*accepted.Fraction, change.Note), "; ")
	return change
}

// Matches reports whether a applies to a case with one of these names.
func (a Acceptance) Matches(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && matchesName(a.Pattern, name) })
}

// CheckUnits returns an error for a unit that none of cases has, since a misspelt one would be ignored.
func (t Thresholds) CheckUnits(cases []Case) error {
	_, err := Filter{Metrics: slices.Sorted(maps.Keys(t.ByUnit))}.checkUnits("--threshold", cases)
	return err
}
