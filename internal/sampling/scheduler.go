// Package sampling takes the samples of run, regress and advise. Its Scheduler owns the
// budget, the order of samples, the machine's state and the progress line. A command
// supplies only Experiments, which say what they still need.
package sampling

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// An Experiment is a set of cases that are compared with each other.
type Experiment interface {
	// GetDemand applies the experiment's stopping rule. It is called before every round.
	GetDemand(Machine) Demand
	// NextRound returns steps that are run back to back, in a random order. A round
	// that has begun is finished, even if the budget ends.
	NextRound(Machine) []Step
}

// A Demand is an experiment's need of another round. The zero Demand needs none.
type Demand struct {
	Urgency  Urgency
	Priority float64 // orders the demands of one urgency, highest first; ties are broken at random

	// For the progress line, one of these:
	UndecidedCases   int
	RemainingSamples int
}

// An Urgency is a class of demands. The highest is served first.
type Urgency int

// The urgencies.
const (
	Satisfied Urgency = iota
	Deferred          // a round would be of more use later
	Normal
	Urgent   // before any normal demand
	Required // even if the budget is exhausted
)

// A Step takes one sample and hands it to its experiment.
type Step struct {
	Label string // for the progress line
	// Run reports the fraction that is done to onProgress, if it knows it.
	Run func(ctx context.Context, onProgress func(fraction float64)) (StepResult, error)
}

// A StepResult is what a step tells the scheduler.
type StepResult struct {
	Elapsed time.Duration // of the budget; time for which the process was suspended is excluded
	Probe   stats.Probe
	IsSetup bool   // the step prepared later samples and took none
	Warning string // for the user, if not empty
}

// Machine is what the samples so far show of the machine's states.
type Machine struct {
	stats.States
	CurrentState int
	Version      int // changes whenever States is recomputed
}

// A Scheduler runs rounds of experiments within one budget.
type Scheduler struct {
	Budget, Used time.Duration
	Random       *rand.Rand
	Status       *progress.Status
	// ExpectedEnd, if set, is when the command will end. A command that calls Run
	// several times sets it, since the progress line cannot know its later experiments.
	ExpectedEnd time.Time

	probes  []stats.Probe // one for each sample
	machine Machine
}

// NewScheduler returns a scheduler that has used none of budget.
func NewScheduler(budget time.Duration, seed uint64, status *progress.Status) *Scheduler {
	s := &Scheduler{Budget: budget, Random: rand.New(rand.NewPCG(seed, 0)), Status: status}
	s.updateStates()
	return s
}

// Resume accounts for samples that an earlier process took.
func (s *Scheduler) Resume(samples []schema.Sample) {
	for _, sample := range samples {
		s.record(newStepResult(sample))
	}
}

// GetRemaining returns the part of the budget that is left.
func (s *Scheduler) GetRemaining() time.Duration { return max(s.Budget-s.Used, 0) }

// GetMachine returns the machine's states, as of the latest sample.
func (s *Scheduler) GetMachine() Machine {
	if s.machine.Version != len(s.probes) {
		s.updateStates()
	}
	return s.machine
}

// Run takes rounds until every experiment is satisfied or the budget is exhausted,
// and reports which.
func Run[E Experiment](ctx context.Context, s *Scheduler, experiments ...E) (satisfied bool, err error) {
	defer s.Status.Clear()
	for ctx.Err() == nil {
		next, total := chooseNext(s, s.machine, experiments)
		if total.Urgency == Satisfied { // results are judged with the states from all samples
			next, total = chooseNext(s, s.GetMachine(), experiments)
		}
		if total.Urgency == Satisfied {
			return true, nil
		}
		if total.Urgency != Required && (s.GetRemaining() == 0 || len(s.probes) >= schema.MaxSamples) {
			return false, nil
		}
		if err := s.runRound(ctx, next.NextRound(s.machine), total); err != nil {
			return false, err
		}
	}
	return false, context.Cause(ctx)
}

// chooseNext returns the experiment with the highest demand, and that demand with the
// counts of all experiments.
func chooseNext[E Experiment](s *Scheduler, machine Machine, experiments []E) (next E, total Demand) {
	tieCount := 0
	for _, experiment := range experiments {
		demand := experiment.GetDemand(machine)
		total.UndecidedCases += demand.UndecidedCases
		total.RemainingSamples += demand.RemainingSamples
		order := cmp.Or(cmp.Compare(demand.Urgency, total.Urgency), cmp.Compare(demand.Priority, total.Priority))
		if order < 0 || demand.Urgency == Satisfied {
			continue
		}
		if order > 0 {
			tieCount = 0
		}
		tieCount++
		if s.Random.IntN(tieCount) == 0 {
			next, total.Urgency, total.Priority = experiment, demand.Urgency, demand.Priority
		}
	}
	return next, total
}

func (s *Scheduler) runRound(ctx context.Context, steps []Step, total Demand) error {
	for _, i := range s.Random.Perm(len(steps)) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		result, err := steps[i].Run(ctx, s.showProgress(steps[i].Label, total))
		if err != nil {
			return err
		}
		if result.Warning != "" {
			s.Status.Note(steps[i].Label + ": " + result.Warning)
		}
		s.record(result)
		total.RemainingSamples--
	}
	return nil
}

func (s *Scheduler) record(result StepResult) {
	s.Used += result.Elapsed
	if result.IsSetup {
		return
	}
	s.probes = append(s.probes, result.Probe)
	// Finding the states takes longer as the run grows, so it is done after each 5% of growth.
	if len(s.probes) > s.machine.Version+s.machine.Version/20 {
		s.updateStates()
	}
	if state := s.machine.Classify(result.Probe.After, result.Probe.After); state != stats.NoState {
		s.machine.CurrentState = state
	}
}

func (s *Scheduler) updateStates() {
	states := stats.FindStates(s.probes)
	s.machine = Machine{States: states, CurrentState: min(s.machine.CurrentState, states.Count()-1), Version: len(s.probes)}
}
