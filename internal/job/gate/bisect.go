package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/job/gate/checkout"
)

// A bisection finds the commits of a run's regressions.
type bisection struct {
	// listCommits returns the commits that head has and base lacks, along first parents, oldest first.
	listCommits func(ctx context.Context, base, head string) ([]checkout.Commit, error)
	// measure compares a commit with its merge base with base. It returns each target's portion, or nil if it cannot be built.
	measure func(ctx context.Context, base string, commit checkout.Commit, targets []*compare.Change) ([]portion, error)
}

// A portion is how much of a regression a commit has: 0 for none of it, and 1 for all.
type portion struct {
	fraction float64
	isShown  bool // to be on that side of one half
}

// The fractions of a regression.
const (
	minCulpritFraction = 0.7 // that one commit must add
	maxStartFraction   = 0.2 // that a range may start after, and that may follow its end
)

// locate sets the commit or range of each regression. It bisects for the worst, and tries each commit that it finds on the rest.
func (b bisection) locate(ctx context.Context, base, head string, pending []*compare.Change) error {
	for len(pending) > 0 {
		target := pending[0]
		pending = pending[1:]
		culprit, err := b.search(ctx, base, head, target)
		if err != nil {
			return err
		}
		if culprit == nil || len(pending) == 0 {
			continue
		}
		steps, err := b.measure(ctx, culprit.Parents[0], *culprit, pending)
		if err != nil {
			return err
		}
		for i, step := range steps {
			if step.isWhole() {
				pending[i].Commit, pending[i].CommitNote = target.Commit, target.CommitNote
			}
		}
		pending = slices.DeleteFunc(pending, func(c *compare.Change) bool { return c.Commit != "" })
	}
	return nil
}

func (p portion) isWhole() bool { return p.isShown && p.fraction >= minCulpritFraction }

// search sets target's commit and returns it, or else sets its range.
func (b bisection) search(ctx context.Context, base, head string, target *compare.Change) (*checkout.Commit, error) {
	commits, err := b.listCommits(ctx, base, head)
	if err != nil || len(commits) == 0 {
		target.CommitNote = "the head has no commit that the base lacks"
		return nil, err
	}
	last := len(commits) - 1
	fractions := map[int]float64{-1: 0, last: 1} // by index; NaN if the commit cannot be measured
	// findCrossing returns the nearest commits that are known to be below limit, and at or above it.
	findCrossing := func(limit float64) (low, high int, err error) {
		for {
			low, high = -1, 0
			for high < last && !(fractions[high] >= limit) {
				high++
			}
			for i := range high {
				if fraction, isKnown := fractions[i]; isKnown && !math.IsNaN(fraction) {
					low = i
				}
			}
			var untried []int
			for i := low + 1; i < high; i++ {
				if _, isKnown := fractions[i]; !isKnown {
					untried = append(untried, i)
				}
			}
			if untried == nil {
				return low, high, nil
			}
			next := untried[len(untried)/2]
			measured, err := b.measure(ctx, base, commits[next], []*compare.Change{target})
			if err != nil {
				return 0, 0, err
			}
			if fractions[next] = math.NaN(); measured != nil {
				fractions[next] = measured[0].fraction
			}
		}
	}

	low, high, err := findCrossing(0.5)
	if err != nil {
		return nil, err
	}
	reason := "the commits between these cannot be measured"
	if suspect := commits[high]; high == low+1 && len(suspect.Parents) > 0 {
		// A wrong turn above would name an innocent commit, so it is compared with its own parent.
		step := []portion{{1, true}}
		if last > 0 || suspect.Parents[0] != base {
			if step, err = b.measure(ctx, suspect.Parents[0], suspect, []*compare.Change{target}); err != nil {
				return nil, err
			}
		}
		if step != nil && step[0].isWhole() {
			return b.searchMerge(ctx, suspect, target)
		}
		reason = "no single commit is shown to add most of it"
		if low, _, err = findCrossing(maxStartFraction); err != nil {
			return nil, err
		}
		if _, high, err = findCrossing(1 - maxStartFraction); err != nil {
			return nil, err
		}
		if high == low+1 { // these measurements contradict the comparison with its parent
			low, high = -1, last
		}
	}
	start := base
	if low >= 0 {
		start = commits[low].ID
	}
	target.CommitRange, target.CommitNote = fmt.Sprintf("%.12s..%s", start, commits[high].GetShortName()), reason
	return nil, nil
}

// searchMerge is given the commit that adds the regression. If that merges a branch that has it too, it searches the branch.
func (b bisection) searchMerge(ctx context.Context, commit checkout.Commit, target *compare.Change) (*checkout.Commit, error) {
	for _, parent := range commit.Parents[1:] {
		measured, err := b.measure(ctx, commit.Parents[0], checkout.Commit{ID: parent}, []*compare.Change{target})
		if err != nil {
			return nil, err
		}
		if measured != nil && measured[0].isWhole() {
			return b.search(ctx, commit.Parents[0], parent, target)
		}
	}
	target.Commit, target.CommitNote = commit.GetShortName(), commit.Subject
	return &commit, nil
}

// bisect sets the commit of each regression in result. An error ends the search, and the verdicts stand.
func (w *workspace) bisect(ctx context.Context, result *compare.Result, trials []*trial) {
	regressions := slices.DeleteFunc(result.ListWorstFirst(), func(c *compare.Change) bool { return c.Verdict != compare.Regression || c.IsDerived })
	b := bisection{listCommits: checkout.ListCommits, measure: func(ctx context.Context, base string, commit checkout.Commit, targets []*compare.Change) ([]portion, error) {
		return w.measureCommit(ctx, base, commit, targets, trials)
	}}
	if err := b.locate(ctx, w.sides[base].ID, w.headRevision, regressions); err != nil {
		result.Notes = append(result.Notes, fmt.Sprintf("The bisection failed: %v.", err))
	}
}

// narrowOptions returns the options of a comparison of the targets alone, with half of each regression as its threshold.
// selected has the trials of the targets, and others the rest.
func (w *workspace) narrowOptions(targets []*compare.Change, selected, others []*trial) Options {
	const minBudget, budgetPerCase = 25 * time.Second, 5 * time.Second
	options := w.Options
	options.Bisect, options.Profiles, options.StopsEarly, options.Precision = false, false, false, 0
	options.Budget = max(minBudget, budgetPerCase*time.Duration(len(selected)))
	options.Filter.Metrics, options.Thresholds = nil, compare.Thresholds{Default: w.Thresholds.Default, ByUnit: map[string]float64{}}
	for _, target := range targets {
		if threshold, found := options.Thresholds.ByUnit[target.Unit]; target.Unit != "" && (!found || getHalfThreshold(target) < threshold) {
			options.Filter.Metrics, options.Thresholds.ByUnit[target.Unit] = append(options.Filter.Metrics, target.Unit), getHalfThreshold(target)
		}
	}
	if slices.ContainsFunc(selected, func(t *trial) bool { return t.isScreened }) { // a sibling may be the cause
		options.Budget = max(options.Budget, w.Budget)
		return options
	}
	skipped := []string{cmp.Or(w.Filter.Skip, regexp.MustCompile("^$")).String()}
	for _, other := range others {
		name := cmp.Or(other.benchmarkName, other.name)
		if function := getFunctionName(name); other.benchmarkName != "" && !slices.ContainsFunc(selected, func(t *trial) bool { return getFunctionName(t.benchmarkName) == function }) {
			name = function // so that its set-up does not run
		}
		if !slices.ContainsFunc(selected, func(t *trial) bool { return t.benchmarkName == name }) {
			skipped = append(skipped, "^"+regexp.QuoteMeta(name)+"$")
		}
	}
	options.Filter.Skip = regexp.MustCompile(strings.Join(slices.Compact(skipped), "|"))
	return options
}

// measureCommit compares commit with base. It returns nil if the commit does not build, or has no result.
func (w *workspace) measureCommit(ctx context.Context, base string, commit checkout.Commit, targets []*compare.Change, trials []*trial) ([]portion, error) {
	w.Status.Note(fmt.Sprintf("bisecting: %s against %.12s", commit.GetShortName(), base))
	var selected, others []*trial
	for _, t := range trials {
		if slices.ContainsFunc(targets, func(c *compare.Change) bool { return c.Name == t.name }) {
			selected = append(selected, t)
		} else {
			others = append(others, t)
		}
	}
	options := w.narrowOptions(targets, selected, others)
	options.Base, options.Head = base, commit.ID
	options.Out = func() (string, error) { return os.MkdirTemp(w.sides[head].tempDir, "bisection-") }
	reason := "it has no result"
	// The benchmark may be newer than the commit, so the head's version is tried first.
	for _, options.EditHead = range []func(string) error{func(top string) error { return w.copyTestFiles(ctx, selected, top) }, nil} {
		result, err := Run(ctx, options)
		if errors.As(err, new(revisionError)) {
			reason, _, _ = strings.Cut(err.Error(), "\n")
			continue
		} else if err != nil && result.Changes == nil || ctx.Err() != nil {
			return nil, err
		}
		var steps []portion
		for _, target := range targets {
			steps = append(steps, getPortion(target, result))
		}
		if slices.ContainsFunc(steps, func(p portion) bool { return !math.IsNaN(p.fraction) }) {
			return steps, nil
		}
	}
	w.Status.Note(fmt.Sprintf("bisecting: skipped %s: %s", commit.GetShortName(), reason))
	return nil, nil
}

// copyTestFiles replaces the test files of the targets' packages below top by those of the head.
func (w *workspace) copyTestFiles(ctx context.Context, targets []*trial, top string) (err error) {
	for _, t := range targets {
		for _, from := range []string{top, w.sides[head].Top} {
			entries, _ := os.ReadDir(filepath.Join(from, t.relativeDir)) // the commit may lack the package
			for _, entry := range entries {
				if name := filepath.Join(t.relativeDir, entry.Name()); t.benchmarkName == "" || !strings.HasSuffix(name, "_test.go") {
					continue
				} else if from == top {
					err = errors.Join(err, os.Remove(filepath.Join(top, name)))
				} else {
					err = errors.Join(err, checkout.Copy(ctx, filepath.Join(from, name), filepath.Join(top, name)))
				}
			}
		}
	}
	return err
}

// getSize returns a change on a scale on which the changes of successive commits add up.
func getSize(c *compare.Change) float64 {
	if c.Old == 0 {
		return c.New
	}
	return math.Log1p(c.Change.Center)
}

func getHalfThreshold(c *compare.Change) float64 {
	if c.Old == 0 {
		return 0 // only a negligible difference is tolerated
	}
	return math.Expm1(math.Abs(getSize(c)) / 2)
}

// getPortion returns how much of target a comparison shows. Its fraction is NaN if that has no result for it.
func getPortion(target *compare.Change, result compare.Result) portion {
	for _, c := range result.Changes {
		switch {
		case c.Name != target.Name && (target.Benchmark == "" || c.Package != target.Package || !strings.HasPrefix(target.Benchmark+"/", c.Benchmark+"/")):
		case c.Verdict == compare.Unaffected, c.Unit != "" && target.Unit == "":
			return portion{0, true}
		case c.Verdict == compare.Regression && c.Unit+target.Unit == "":
			return portion{1, true}
		case c.Unit != "" && c.Unit == target.Unit:
			fraction := getSize(&c) / getSize(target)
			if target.Old == 0 {
				fraction = (c.New - c.Old) / target.New
			}
			return portion{fraction, c.Verdict != compare.Undecided && c.Priority == 0}
		}
	}
	if result.Identical {
		return portion{0, true}
	}
	return portion{fraction: math.NaN()}
}
