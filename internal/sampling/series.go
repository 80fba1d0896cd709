package sampling

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// A Sampler takes one sample of entry, and meanwhile reports the tasks that are done.
// Its error is never the pool's: that is in the sample's status.
type Sampler func(ctx context.Context, entry schema.Entry, onProgress func(done int64)) (schema.Sample, error)

// A Series takes and stores the samples of pools that are compared with each other.
// With a stopping rule, such as FixedRounds, it is an Experiment.
type Series struct {
	Entries  []schema.Entry
	Samples  [][]schema.Sample        // for each entry
	Describe func(schema.Case) string // for the progress line

	sampler Sampler
	store   func(schema.Sample) error
}

// NewSeries returns a series with no samples. It passes each new sample to store.
func NewSeries(entries []schema.Entry, sampler Sampler, store func(schema.Sample) error) *Series {
	return &Series{Entries: entries, Samples: make([][]schema.Sample, len(entries)), Describe: option.DescribeCase, sampler: sampler, store: store}
}

// NewStep returns the step that samples the entry at index in the given round.
func (s *Series) NewStep(index, round int) Step {
	entry := s.Entries[index]
	return Step{Label: s.Describe(entry.Case), Run: func(ctx context.Context, onProgress func(float64)) (StepResult, error) {
		start := time.Now()
		sample, err := s.sampler(ctx, entry, func(done int64) {
			// A sample ends with its last task or at its timeout.
			if entry.Tasks > 0 { // otherwise only the sample's process knows the count
				onProgress(min(max(float64(done)/float64(entry.Tasks), float64(time.Since(start))/float64(entry.Timeout)), 1))
			}
		})
		if err != nil {
			return StepResult{}, err
		}
		sample.Round = round
		if err := s.store(sample); err != nil {
			return StepResult{}, fmt.Errorf("storing a sample: %w", err)
		}
		s.Samples[index] = append(s.Samples[index], sample)
		return newStepResult(sample), nil
	}}
}

func newStepResult(sample schema.Sample) StepResult {
	result := StepResult{Elapsed: sample.Elapsed, Probe: stats.Probe{Before: sample.RoundTrip, After: sample.RoundTripAfter}}
	if sample.Status != schema.Unsupported {
		result.Warning = sample.Failure()
	}
	return result
}

// FixedRounds is the Experiment that takes Count samples of each entry. Experiments
// advance in step, so a slow period of the machine affects them all alike.
type FixedRounds struct {
	*Series
	Count       int
	RoundOffset int     // is added to the round numbers, which start at 1
	Urgency     Urgency // Normal if it is not set
	// StopEarly, if set, reports that an entry with these samples needs no more.
	StopEarly func([]schema.Sample) bool
}

func (f FixedRounds) needsSample(index int) bool {
	return len(f.Samples[index]) < f.Count && (f.StopEarly == nil || !f.StopEarly(f.Samples[index]))
}

// countCompleteRounds returns the fewest samples of any entry that needs more, and how many they need in all.
func (f FixedRounds) countCompleteRounds() (completeRounds, remainingSamples int) {
	completeRounds = math.MaxInt
	for i, samples := range f.Samples {
		if f.needsSample(i) {
			completeRounds = min(completeRounds, len(samples))
			remainingSamples += f.Count - len(samples)
		}
	}
	return completeRounds, remainingSamples
}

// GetDemand implements Experiment.
func (f FixedRounds) GetDemand(Machine) Demand {
	completeRounds, remainingSamples := f.countCompleteRounds()
	if remainingSamples == 0 {
		return Demand{}
	}
	return Demand{Urgency: cmp.Or(f.Urgency, Normal), Priority: -float64(completeRounds), RemainingSamples: remainingSamples}
}

// NextRound implements Experiment. It first completes a round that was interrupted.
func (f FixedRounds) NextRound(Machine) (steps []Step) {
	completeRounds, _ := f.countCompleteRounds()
	for i, samples := range f.Samples {
		if len(samples) == completeRounds && f.needsSample(i) {
			steps = append(steps, f.NewStep(i, f.RoundOffset+completeRounds+1))
		}
	}
	return steps
}
