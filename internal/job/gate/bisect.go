package gate

import (
	"context"
	"fmt"
	"math"
	"slices"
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

// bisect sets the commit of each regression in result.
func (w *workspace) bisect(ctx context.Context, result *compare.Result, trials []*trial) error {
	regressions := slices.DeleteFunc(result.ListWorstFirst(), func(c *compare.Change) bool { return c.Verdict != compare.Regression })
	b := bisection{listCommits: checkout.ListCommits, measure: func(ctx context.Context, base string, commit checkout.Commit, targets []*compare.Change) ([]portion, error) {
		return w.measureCommit(ctx, base, commit, targets, trials)
	}}
	return b.locate(ctx, w.sides[base].ID, w.headRevision, regressions)
}

// A selection limits a run to some metrics of some cases. It has the threshold of each, by caseID and unit.
type selection map[caseID]map[string]float64

// A caseID identifies a case in every revision.
type caseID struct{ directory, name string }

// measureCommit runs the gate on the targets alone, with half of each regression as its threshold.
func (w *workspace) measureCommit(ctx context.Context, base string, commit checkout.Commit, targets []*compare.Change, trials []*trial) ([]portion, error) {
	const minBudget, budgetPerCase = 20 * time.Second, 5 * time.Second
	w.Status.Note(fmt.Sprintf("bisecting: %s against %.12s", commit.GetShortName(), base))
	options := w.Options
	options.Base, options.Head, options.Bisect, options.selection = base, commit.ID, false, selection{}
	options.Filter.Metrics, options.Thresholds = nil, compare.Thresholds{}
	ids := make([]caseID, len(targets))
	for i, target := range targets {
		ids[i] = trials[slices.IndexFunc(trials, func(t *trial) bool { return t.name == target.Name })].id
		if options.selection[ids[i]] == nil {
			options.selection[ids[i]] = map[string]float64{}
		}
		options.selection[ids[i]][target.Unit] = getHalfThreshold(target)
	}
	options.Budget = max(minBudget, budgetPerCase*time.Duration(len(options.selection)))

	// The benchmark may be newer than the commit, so the head's version is tried first.
	var failure error
	for _, testFilesTop := range []string{w.sides[head].Top, ""} {
		options.testFilesTop = testFilesTop
		var measured []*trial
		if _, measured, failure = run(ctx, options); ctx.Err() != nil {
			return nil, failure
		}
		steps := make([]portion, len(targets))
		for i, target := range targets {
			steps[i] = getPortion(target, ids[i], measured)
		}
		if failure == nil && slices.ContainsFunc(steps, func(p portion) bool { return !math.IsNaN(p.fraction) }) {
			return steps, nil
		}
	}
	w.Status.Note(fmt.Sprintf("bisecting: skipped %s, which does not build or has no result", commit.GetShortName()))
	return nil, nil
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

// getPortion returns how much of target the trials show. Its fraction is NaN if they have no result for it.
// There are no trials if no file differs.
func getPortion(target *compare.Change, id caseID, trials []*trial) portion {
	i := slices.IndexFunc(trials, func(t *trial) bool { return t.id == id })
	switch {
	case trials == nil:
		return portion{0, true}
	case i < 0:
		return portion{fraction: math.NaN()}
	}
	t := trials[i]
	switch {
	case t.outcome != nil && t.outcome.Verdict == compare.Regression && target.Unit == "":
		return portion{1, true}
	case t.outcome != nil && t.outcome.Verdict == compare.Unchanged, t.pairs != nil && target.Unit == "":
		return portion{0, true}
	}
	for _, change := range t.changes {
		if t.outcome == nil && change.Unit == target.Unit {
			fraction := getSize(&change) / getSize(target)
			if target.Old == 0 {
				fraction = (change.New - change.Old) / target.New
			}
			return portion{fraction, change.Verdict != compare.Undecided && change.Priority == 0}
		}
	}
	return portion{fraction: math.NaN()}
}
