// Package cause names the functions that account for a regression, from a profile of each side.
//
// A sample is charged to the innermost function on its stack whose code has changed, so that what
// a function spends in the runtime, in a library or in a new helper is its own. If none has changed,
// it is charged to the innermost function of the repository. Functions are found by their source
// lines and matched by name or by their text, so inlining, moved lines and renaming do not matter.
package cause

import (
	"cmp"
	"math"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/job/gate/source"
	"github.com/poolbench/poolbench/internal/stats"
)

// A Side is one side's profile and source.
type Side struct {
	*source.Source
	Profile *profile.Profile
}

// A cost is what one side's profile charges to a function.
type cost struct {
	file   string // that has its code, which for assembly is not that of its declaration
	total  float64
	byText map[string]float64 // by the text of a line, which survives a move
	lines  map[string]int     // the number of a line that has the text
}

// Sum returns the total of a profile's values at valueIndex.
func Sum(p *profile.Profile, valueIndex int) (sum float64) {
	for _, sample := range p.Sample {
		sum += float64(sample.Value[valueIndex])
	}
	return sum
}

// chargeSamples returns the cost of each function, as a fraction of the whole profile.
func (s Side) chargeSamples(valueIndex int) map[*source.Declaration]*cost {
	costs, sum := map[*source.Declaration]*cost{}, Sum(s.Profile, valueIndex)
	for _, sample := range s.Profile.Sample {
		d, text, frame := s.findOwner(sample)
		if d == nil || sample.Value[valueIndex] == 0 {
			continue
		}
		if costs[d] == nil {
			costs[d] = &cost{file: s.FindFile(frame.Function.Filename), byText: map[string]float64{}, lines: map[string]int{}}
		}
		fraction := float64(sample.Value[valueIndex]) / sum
		costs[d].total += fraction
		costs[d].byText[text] += fraction
		costs[d].lines[text] = int(frame.Line)
	}
	return costs
}

func (s Side) findOwner(sample *profile.Sample) (owner *source.Declaration, text string, ownerFrame profile.Line) {
	for _, location := range sample.Location { // both loops go from the innermost call
		for _, frame := range location.Line {
			d, frameText := s.FindFunction(frame.Function.Filename, frame.Function.Name, int(frame.Line))
			if d != nil && d.IsChanged {
				return d, frameText, frame
			}
			if d != nil && (owner == nil || owner.Counterpart == nil && d.Counterpart != nil) {
				owner, text, ownerFrame = d, frameText, frame
			}
		}
	}
	return owner, text, ownerFrame
}

// Find returns the causes, largest first. ratio is the head's cost per operation over the base's,
// which may be infinite. If isSampled is set, the first value of each sample is a count of random samples.
func Find(base, head Side, valueIndex int, ratio float64, isSampled bool) []compare.Cause {
	const (
		minChangedShare   = 0.1
		minUnchangedShare = 0.3 // a code layout alone can move the cost of a function
		maxCauses         = 5
	)
	causes := []compare.Cause{}
	if !(ratio > 1) {
		return causes
	}
	// Costs are fractions of the head's.
	baseCosts, increase := base.chargeSamples(valueIndex), 1-1/ratio
	for d, now := range head.chargeSamples(valueIndex) {
		before := cmp.Or(baseCosts[d.Counterpart], new(cost))
		difference := now.total - before.total/ratio
		c := compare.Cause{Function: d.Name, File: now.file, Share: difference / increase, IsChanged: d.IsChanged || d.IsEdited}
		if isSampled && !stats.IsShareLarger(now.total, Sum(head.Profile, 0), before.total, Sum(base.Profile, 0), ratio) || c.Share < minChangedShare || !c.IsChanged && c.Share < minUnchangedShare {
			continue
		}
		largest := math.Inf(-1)
		for text, value := range now.byText {
			if rise := value - before.byText[text]/ratio; rise > largest {
				largest, c.Line = rise, now.lines[text]
			}
		}
		causes = append(causes, c)
	}
	slices.SortFunc(causes, func(a, b compare.Cause) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Function, b.Function))
	})
	causes = causes[:min(len(causes), maxCauses)]

	// Other functions may have become faster, so that these add up to more than the whole.
	total := 0.0
	for _, c := range causes {
		total += c.Share
	}
	for i := range causes {
		causes[i].Share = math.Round(100*causes[i].Share/max(total, 1)) / 100
	}
	return causes
}
