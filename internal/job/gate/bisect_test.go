package gate

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"testing"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/job/gate/checkout"
)

func TestBisectionNamesOneCommitOnlyWithEvidence(t *testing.T) {
	const commitCount = 30
	getID := func(index int) string { return fmt.Sprintf("%012d", index) }
	newStep := func(culprit int) func(int) float64 {
		return func(index int) float64 { return float64(min(max(index-culprit+1, 0), 1)) }
	}
	for name, test := range map[string]struct {
		getLevel    func(index int) float64 // NaN if the commit does not build
		misjudged   int                     // a commit that looks slower than it is, against the base
		expected    string
		maxMeasured int
	}{
		"a step":           {newStep(11), 0, getID(11), 6},
		"the first commit": {newStep(1), 0, getID(1), 6},
		"the last commit":  {newStep(30), 0, getID(30), 6},
		"a broken commit elsewhere": {func(index int) float64 {
			return map[bool]float64{true: math.NaN(), false: newStep(22)(index)}[index == 15]
		}, 0, getID(22), 7},
		"a broken parent": {func(index int) float64 {
			return map[bool]float64{true: math.NaN(), false: newStep(11)(index)}[index == 10]
		}, 0, getID(9) + ".." + getID(11), 7},
		"a gradual slowdown": {func(index int) float64 { return min(max(float64(index-10)/8, 0), 1) }, 0, getID(11) + ".." + getID(17), 12},
		"a wrong turn":       {newStep(25), 15, getID(0) + ".." + getID(30), 12},
	} {
		measuredCount := 0
		b := bisection{
			listCommits: func(context.Context, string, string) (commits []checkout.Commit, _ error) {
				for i := 1; i <= commitCount; i++ {
					commits = append(commits, checkout.Commit{ID: getID(i), Parents: []string{getID(i - 1)}})
				}
				return commits, nil
			},
			measure: func(_ context.Context, base string, commit checkout.Commit, _ []*compare.Change) ([]portion, error) {
				measuredCount++
				oldIndex, _ := strconv.Atoi(base)
				index, _ := strconv.Atoi(commit.ID)
				fraction := test.getLevel(index) - test.getLevel(oldIndex)
				if index == test.misjudged && oldIndex == 0 {
					fraction = 1
				}
				if math.IsNaN(fraction) {
					return nil, nil
				}
				return []portion{{fraction, true}}, nil
			},
		}
		var change compare.Change
		err := b.locate(t.Context(), getID(0), "", []*compare.Change{&change})
		if actual := change.Commit + change.CommitRange; err != nil || actual != test.expected || measuredCount > test.maxMeasured {
			t.Errorf("%s: got %q after %d measurements (error: %v), expected %q after at most %d", name, actual, measuredCount, err, test.expected, test.maxMeasured)
		}
	}
}
