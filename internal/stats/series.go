package stats

import (
	"maps"
	"math"
	"slices"
)

// A Shift is a lasting change from index From on: at once, or gradually up to To.
type Shift struct {
	From, To int
	Change   float64 // as a fraction
}

// A Link is a commit's ratio to an earlier one or, if Parent is NoParent, to a reference that does not change.
type Link struct {
	Parent                  int
	LogRatio, StandardError float64
}

// NoParent is the Parent of a Link that depends on no other.
const NoParent = -1

// A Series places commits on one scale by adding up their links, whose errors add up too.
type Series struct {
	// The first index of these is 0 for nothing, and then one more commit each: they hold cumulative sums.
	levels      []float64
	covariances [][]float64
}

// NewSeries returns the series of links.
func NewSeries(links []Link) Series {
	count := len(links)
	s := Series{make([]float64, count+1), make([][]float64, count+1)}
	levels, covariances := make([]float64, count+1), make([][]float64, count+1)
	s.covariances[0], covariances[0] = make([]float64, count+1), make([]float64, count+1)
	for index, link := range links {
		i, parent := index+1, link.Parent+1
		levels[i], covariances[i] = levels[parent]+link.LogRatio, slices.Clone(covariances[parent])
		for j := range i {
			covariances[j][i] = covariances[i][j]
		}
		covariances[i][i] = covariances[parent][parent] + link.StandardError*link.StandardError
	}
	for i := 1; i <= count; i++ {
		s.levels[i], s.covariances[i] = s.levels[i-1]+levels[i], make([]float64, count+1)
		for j := 1; j <= count; j++ {
			s.covariances[i][j] = covariances[i][j] + s.covariances[i-1][j] + s.covariances[i][j-1] - s.covariances[i-1][j-1]
		}
	}
	return s
}

// LinkRatios returns the links of ratios that were measured apart, and whose error only their scatter shows.
// Each is the median of three neighbours, so that one outlier does not pass for a step.
func LinkRatios(ratios []float64) (links []Link) {
	const minCount = 5
	if len(ratios) < minCount {
		return nil
	}
	var differences []float64
	for i := 1; i < len(ratios); i++ {
		differences = append(differences, math.Abs(math.Log(ratios[i]/ratios[i-1])))
	}
	// The median successive difference of normal noise is 0.954 deviations, whatever steps there
	// are. A short series estimates it poorly, so every series gets a margin, and a short one more.
	noise := max(Median(differences)/0.954, 0.002) * 1.25 * (1 + 4/float64(len(differences)))
	for i := range ratios {
		links = append(links, Link{NoParent, math.Log(Median(ratios[min(max(i-1, 0), len(ratios)-3):][:3])), noise})
	}
	return links
}

// getCovariance returns that of the means of two runs of width commits, which start at a and b.
func (s Series) getCovariance(a, b, width int) float64 {
	return (s.covariances[a+width][b+width] - s.covariances[a][b+width] - s.covariances[a+width][b] + s.covariances[a][b]) / float64(width*width)
}

// compareRuns returns the difference between the means of those two runs, and how many standard errors that is.
func (s Series) compareRuns(a, b, width int) (change, score float64) {
	const minVariance = 1e-8 // of exact counts
	change = (s.levels[b+width] - s.levels[b] - s.levels[a+width] + s.levels[a]) / float64(width)
	return change, math.Abs(change) / math.Sqrt(max(s.getCovariance(a, a, width)+s.getCovariance(b, b, width)-2*s.getCovariance(a, b, width), minVariance))
}

// GetRatio returns a commit's ratio, with its 95% confidence interval.
func (s Series) GetRatio(index int) Interval {
	const twoSidedZ = 1.96
	level, margin := s.levels[index+1]-s.levels[index], twoSidedZ*math.Sqrt(max(s.getCovariance(index, index, 1), 0))
	return Interval{level, level - margin, level + margin}.Exp()
}

// minShiftScore is the standard errors that a shift must exceed, since every pair of commits is a chance of a false positive.
const minShiftScore = 4

// FindShifts returns each step from one commit to the next that exceeds threshold and, between two steps, the
// clearest drift that does. It compares the means of 1, 2, 4 or more commits on each side, whichever is most significant.
func (s Series) FindShifts(threshold float64) (shifts []Shift) {
	limit, count, start := math.Log1p(threshold), len(s.levels)-1, 0
	for i := 1; i <= count; i++ {
		step := Shift{}
		if i < count {
			step = s.findStep(start, i, limit)
		}
		if step.Change == 0 && i < count {
			continue
		}
		for _, shift := range []Shift{s.findDrift(start, i, limit), step} {
			if shift.Change != 0 {
				shifts = append(shifts, shift)
			}
		}
		start = i
	}
	return shifts
}

// findStep returns the step at index, or the zero Shift. It uses no commit before start.
func (s Series) findStep(start, index int, limit float64) (step Shift) {
	jump, _ := s.compareRuns(index-1, index, 1)
	bestScore := float64(minShiftScore)
	for width := 1; math.Abs(jump) > limit && index-width >= start && index+width < len(s.levels); width *= 2 {
		// A longer run must agree with the jump, or it shows a drift or another step.
		if change, score := s.compareRuns(index-width, index, width); score > bestScore && math.Abs(change) > limit && math.Abs(change-jump) < math.Abs(jump)/2 {
			step, bestScore = Shift{index, index, math.Expm1(change)}, score
		}
	}
	return step
}

// findDrift returns the clearest drift among the commits from start to end-1, or the zero Shift.
func (s Series) findDrift(start, end int, limit float64) (drift Shift) {
	bestScore := float64(minShiftScore)
	for width := 1; 2*width <= end-start; width *= 2 {
		for from := start; from < end; from++ {
			for to := from + max(width, 2); to+width <= end; to++ {
				if change, score := s.compareRuns(from, to, width); score >= bestScore && math.Abs(change) > limit {
					drift, bestScore = Shift{from, to + width - 1, math.Expm1(change)}, score
				}
			}
		}
	}
	return drift
}

// FindStepsAcrossStates finds the large steps in a series whose commits were measured in different states
// of the machine. It is given each commit's ratios by state. A step must separate all ratios of the two
// commits before it from those of the two after it, by more than a change of state could.
func FindStepsAcrossStates(ratios []map[int]float64) (steps []Shift) {
	const window, minSeparation, maxStateEffect = 2, 1.5, 4
	for i := window; i+window <= len(ratios); i++ {
		var before, after []float64
		hasCommonState := false
		for _, old := range ratios[i-window : i] {
			for _, current := range ratios[i : i+window] {
				before, after = slices.AppendSeq(before, maps.Values(old)), slices.AppendSeq(after, maps.Values(current))
				for state := range old {
					hasCommonState = hasCommonState || current[state] > 0
				}
			}
		}
		separation := max(slices.Min(after)/slices.Max(before), slices.Min(before)/slices.Max(after))
		if separation > maxStateEffect || separation > minSeparation && hasCommonState {
			steps = append(steps, Shift{i, i, Median(after)/Median(before) - 1})
		}
	}
	return steps
}
