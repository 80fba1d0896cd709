package gate

import (
	"context"
	"regexp"
	"slices"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/job/gate/checkout"
)

// trailerPattern matches in any paragraph, since a squash merge joins several messages.
var trailerPattern = regexp.MustCompile(`(?im)^` + compare.AcceptanceTrailer + `[ \t]*:(.*)$`)

// readAcceptances adds the trailers of the change's commits to w.Thresholds.
func (w *workspace) readAcceptances(ctx context.Context) error {
	commits, isComplete, err := checkout.ListChange(ctx, w.sides[base].ID, w.sides[head].ID)
	if err != nil {
		return err
	}
	if !isComplete {
		w.addNote("The clone is too shallow to have every commit of the change, so an %s trailer may be missed.", compare.AcceptanceTrailer)
	}
	for _, commit := range commits {
		for _, match := range trailerPattern.FindAllStringSubmatch(commit.Message, -1) {
			acceptance, err := compare.ParseAcceptance(commit.GetShortName(), match[1])
			if err != nil {
				return err
			}
			w.Thresholds.Acceptances = append(w.Thresholds.Acceptances, acceptance)
		}
	}
	return nil
}

// describeAcceptances adds a note on each trailer.
func (w *workspace) describeAcceptances(trials []*trial) {
	for _, a := range w.Thresholds.Acceptances {
		ending := ", which matches no case"
		if slices.ContainsFunc(trials, func(t *trial) bool { return a.Matches(t.name, t.benchmarkName) }) {
			ending = ""
		}
		w.addNote("Commit %s accepts a slowdown of %.4g%% in %s%s.", a.Commit, 100*a.Fraction, a.Pattern, ending)
	}
}
