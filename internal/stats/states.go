package stats

import (
	"math"
	"slices"
	"time"
)

// Probed is a measurement during which the cache-line round trip between two cores
// was probed. RoundTrips returns two readings that bracket it; 0 is a failed reading.
type Probed interface {
	RoundTrips() (a, b time.Duration)
}

// A Probe is the readings just before and just after a sample.
type Probe struct{ Before, After time.Duration }

// RoundTrips implements Probed.
func (p Probe) RoundTrips() (before, after time.Duration) { return p.Before, p.After }

// States is the one or two states in which a machine has been.
type States struct {
	// RoundTrips has the median reading of each state, lowest first. If there were
	// no readings, there is one state, with a round trip of 0.
	RoundTrips []time.Duration
	boundary   time.Duration
}

// NoState is the state of a measurement during which the state changed or is unknown.
const NoState = -1

// Count returns the number of states.
func (s States) Count() int { return len(s.RoundTrips) }

// GetName returns "near" or "far", or "" if there is only one state.
func (s States) GetName(state int) string {
	if s.Count() < 2 {
		return ""
	}
	return [...]string{"near", "far"}[state]
}

// Classify returns the index of the state that both readings are in, or NoState.
func (s States) Classify(a, b time.Duration) int {
	switch {
	case s.Count() < 2:
		return 0
	case min(a, b) == 0:
		return NoState
	case max(a, b) < s.boundary:
		return 0
	case min(a, b) >= s.boundary:
		return 1
	}
	return NoState
}

// SplitByState returns the measurements that were taken in each state. One during
// which the state changed is in neither. Only measurements of one state are comparable.
func SplitByState[T Probed](states States, measurements []T) [][]T {
	if states.Count() < 2 {
		return [][]T{measurements}
	}
	groups := make([][]T, states.Count())
	for _, measurement := range measurements {
		if state := states.Classify(measurement.RoundTrips()); state != NoState {
			groups[state] = append(groups[state], measurement)
		}
	}
	return groups
}

// IsStable reports whether the state held through most of measurements. If it changed
// during over a quarter of them, two equal readings say little about the time between them.
func IsStable[T Probed](states States, measurements []T) bool {
	changeCount := 0
	for _, measurement := range measurements {
		if states.Classify(measurement.RoundTrips()) == NoState {
			changeCount++
		}
	}
	return 4*changeCount <= len(measurements)
}

// minStateRatio is the smallest ratio between the round trips of two states.
const minStateRatio = 2

// FindStates looks for two states. Their readings must form two separate clusters, and
// each must be stable. A machine with many cores gives scattered readings, depending on
// which two cores the probe runs on, and those say nothing about the sample in between.
func FindStates[T Probed](measurements []T) States {
	readings := make([]float64, 0, 2*len(measurements))
	probes := make([]Probe, 0, len(measurements)) // that have both readings
	for _, measurement := range measurements {
		if a, b := measurement.RoundTrips(); min(a, b) > 0 {
			readings, probes = append(readings, float64(a), float64(b)), append(probes, Probe{a, b})
		}
	}
	if len(probes) == 0 {
		return States{RoundTrips: []time.Duration{0}}
	}
	slices.Sort(readings)
	split := findBestSplit(readings)
	low, high := readings[:split], readings[split:]
	near, far := Median(low), Median(high)
	states := States{[]time.Duration{time.Duration(near), time.Duration(far)}, time.Duration(math.Ceil(math.Sqrt(near * far)))}

	const minGap = 1.5 // from the 90th percentile of one cluster to the 10th of the other
	areSeparate := far >= minStateRatio*near && high[len(high)/10] >= minGap*low[len(low)*9/10]
	// Each state must hold through more measurements than there are changes of state.
	const minPerState = 3
	groups := SplitByState(states, probes)
	changeCount := len(probes) - len(groups[0]) - len(groups[1])
	areStable := min(len(groups[0]), len(groups[1])) >= max(changeCount, minPerState)
	if areSeparate && areStable && 2*len(probes) >= len(measurements) {
		return states
	}
	return States{RoundTrips: []time.Duration{time.Duration(Median(readings))}}
}

// findBestSplit returns the index that splits sorted values into the two groups whose
// logarithms have the least variance within them.
func findBestSplit(sorted []float64) (best int) {
	var total, below, bestScore float64
	for _, v := range sorted {
		total += math.Log(v)
	}
	best = 1
	for i := 1; i < len(sorted); i++ {
		below += math.Log(sorted[i-1])
		left, right := float64(i), float64(len(sorted)-i)
		distance := (total-below)/right - below/left
		if score := left * right * distance * distance; score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

// IsSameState reports whether the median round trips of two runs are of one state.
// They may differ more than readings within a run do, as the hosts may differ.
func IsSameState(a, b time.Duration) bool {
	return a == b || float64(max(a, b)) < 1.25*minStateRatio*float64(min(a, b))
}
