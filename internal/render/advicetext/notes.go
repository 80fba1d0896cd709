package advicetext

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

type notes []string

func (n *notes) add(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }

// describeAssumptions returns what the model of a trace takes for granted, which matters beyond the logged load.
func (o Answer) describeAssumptions() string {
	g := o.goal
	if g.Trace.Max == 0 || o.Pool == "" && o.Contradiction != nil {
		return ""
	}
	count := fmt.Sprint(max(g.FanOut.Min, 1))
	if g.FanOut.Min < g.FanOut.Max {
		count += fmt.Sprint(" to ", g.FanOut.Max)
	}
	switch {
	case g.BackendCapacity == 0 && g.FanOut.Max <= 1:
		return "It assumes that a request takes as long as in the log, however many run at once. If the backend has a limit, give --backend-capacity."
	case g.BackendCapacity == 0:
		return "It assumes that each of a request's " + count + " tasks takes as long as the whole request did, however many run at once. If the backend has a limit, give --backend-capacity."
	case g.FanOut.Max <= 1:
		return fmt.Sprintf("It assumes that each request holds 1 of %s for all its time. If a route makes several calls at once, give its fan-out with --class.", units.Pluralize(g.BackendCapacity, "connection"))
	}
	length := "equally long"
	if o.Evidence.HasUnequalCalls {
		length = "as long as the log allows"
	}
	return fmt.Sprintf("It assumes that each request holds %s of %s at once, for %s, and that more load does not slow a call.", count, units.Pluralize(g.BackendCapacity, "connection"), length)
}

func (o Answer) describeContradiction() string {
	c := o.Contradiction
	if c == nil {
		return ""
	}
	subject, remedy := fmt.Sprint("--backend-capacity ", o.goal.BackendCapacity), fmt.Sprintf("With this fan-out, it needs at least %d.", c.MinCapacity)
	if c.Input == "fan-out" {
		subject, remedy = "The fan-out", fmt.Sprintf("Give each route its own with --class 'CONDITION,fan-out=N'. This one would need %s.", units.Pluralize(c.MinCapacity, "connection"))
	}
	return fmt.Sprintf("%s contradicts the log: %s would have taken %s on average, and took %s. %s",
		subject, cmp.Or(c.Class, "requests"), units.FormatDuration(c.ReplayedMean), units.FormatDuration(c.LoggedMean), remedy)
}

// listFindings returns the notes that the user should read.
func (o Answer) listFindings() (n notes) {
	e := o.Evidence
	if e.Bottleneck != nil && (o.Contradiction == nil || o.Pool != "") {
		n.add("The bottleneck is %s. %s", e.Bottleneck.Name, o.describeBottleneck(*e.Bottleneck))
	}
	if o.goal.Machine.CanThrottle(o.goal.Procs) {
		n.add("The CPU quota of %s is below the %s, so this advice assumes no more CPU than the quota.", units.FormatCPUQuota(o.goal.Machine), units.Pluralize(o.goal.Procs, "proc"))
	}
	if e.HasDefaultGoal {
		n.add("With no --max-p99 or --deadline, the goal is a p99 wait of %s.", units.FormatDuration(o.goal.MaxP99))
	}
	if e.ExhaustedBudget > 0 {
		n.add("Sampling stopped at the budget of %s.", units.FormatDuration(e.ExhaustedBudget))
	}
	for _, c := range e.Failed {
		n.add("%s is ruled out (%s).", c.Pool, c.MissReason)
	}
	if o.Pool != "" && o.goal.IsPaced() {
		n = slices.Concat(n, o.describeEvaluation(), o.listPacedFindings())
	}
	if e.WorkerLimit > 0 {
		n.add("The search is limited to %s workers, where throughput still grows with each worker: give --rate to size for a load.", units.FormatCount(e.WorkerLimit))
	}
	if c := e.Alternative; c != nil {
		n.add("Over %s, the recommended pool took %.2f to %.2f times as long (95%% interval) as the fastest alternative, %s with %s.",
			units.Pluralize(c.RoundCount, "round"), c.Ratio.Low, c.Ratio.High, c.Other.Pool, units.Pluralize(c.Other.Workers, "worker"))
	}
	if c := e.PlainLoop; c != nil {
		n.add("A plain loop is as fast, at %s tasks/s: over %s it took %.2f to %.2f times as long as the recommended pool.",
			units.FormatNumber(c.Other.Throughput), units.Pluralize(c.RoundCount, "round"), 1/c.Ratio.High, 1/c.Ratio.Low)
	}
	if o.Pool == report.ProjectPool {
		n.add("%s is this project's own entry.", o.Pool)
	}
	return n
}

func (o Answer) listPacedFindings() (n notes) {
	e := o.Evidence
	if o.Status == advice.Missed {
		n.add("At the goal's load, %s.", o.MissReason)
	} else if e.IsBeyondLog {
		n.add("The pool is not confirmed, since the log does not show that its backend can take %s the load.", units.FormatLoad(o.goal.LoadFactor()))
	}
	if e.UnsampledClasses != nil {
		n.add("The pool is not confirmed, since the samples have too few requests of %s. The simulation has all of them.", strings.Join(e.UnsampledClasses, " and "))
	}
	if e.Bounds != nil && o.Status == advice.Undecided {
		n.add("%s", o.describeBounds())
	}
	if o.Evaluation == nil && !o.Unlimited {
		n.add("The workers are %.0f%% busy on the busiest stretch, and %s more load still meets the goal.", 100*o.Utilisation, units.FormatPercent(o.Headroom))
	}
	if h := e.Harm; h != nil {
		n.add("On bad days, %.0f%% of the other classes' requests are on time with the limit, and %.0f%% without it.", 100*h.With, 100*h.Without)
	}
	for _, point := range o.BusiestMinute {
		for _, class := range point.Classes {
			const minOnTimeShare = 0.15
			if class.Goodput < minOnTimeShare*class.Offered {
				n.add("At %s, only %.0f%% of the requests of %s are on time.", report.FormatCondition(point), 100*class.Goodput/class.Offered, class.Name)
			}
		}
	}
	if o.Evaluation == nil && slices.ContainsFunc(e.BadDays, func(d advice.BadDay) bool { return d.Goodput < advice.MinGoodputShare*d.Achievable }) {
		n.add("No size was found that both meets the goal and keeps %s of the achievable goodput on a bad day. A longer --deadline may allow one.", units.FormatPercent(advice.MinGoodputShare))
	}
	if e.CannotReject {
		n.add("None of these pools can reject a task, so under overload memory has no bound.")
	}
	if e.IsCPUBound {
		n.add("These tasks keep the cores busy, so a service's clients can see a higher p99: a request also waits for a core before its handler starts.")
	}
	if e.Disagreements != nil && e.Profile != nil {
		n.add("The simulated rows only approximate your task's durations, and leave out the resources that it shares.")
	}
	return n
}

func (o Answer) describeEvaluation() (n notes) {
	if o.Evaluation == nil {
		return nil
	}
	formatLimit := func(factor, unit float64) string {
		if factor >= advice.MaxEvaluatedFactor*unit {
			return "at least " + units.FormatLoad(factor)
		}
		return units.FormatLoad(factor)
	}
	if o.Evidence.IsQueueChosen {
		n.add("With no --queue, a queue of %s was chosen for these workers. Give your own, since a longer one can make every task late.", units.FormatCount(o.Queue))
	}
	if o.MaxLoad == 0 {
		n.add("In the simulation it meets the goal at no load.")
	} else {
		n.add("In the simulation it meets the goal up to %s the load, or until tasks take %s as long.", formatLimit(o.MaxLoad, o.goal.LoadFactor()), formatLimit(o.MaxSlowdown, 1))
	}
	switch surplus := o.Workers - o.NeededWorkers; {
	case o.NeededWorkers == 0:
	case surplus > 0:
		n.add("%s would meet the goal with its headroom, so %s are spare on a good day.", units.Pluralize(o.NeededWorkers, "worker"), units.FormatCount(surplus))
	case surplus < 0:
		n.add("The goal with its headroom needs %s.", units.Pluralize(o.NeededWorkers, "worker"))
	}
	return n
}

// listDetails returns the notes on how the advice was found.
func (o Answer) listDetails() (n notes) {
	e := o.Evidence
	if text := o.describeContradiction(); text != "" {
		n.add("%s", text)
	}
	if e.IsOnlyPoolTried {
		n.add("Samples take too long here to compare pools, so only one is tried.")
	}
	if e.TaskSeconds > 0 {
		n.add("With no pool, one task takes %s, of which roughly %s is CPU.", units.FormatSeconds(e.TaskSeconds), units.FormatSeconds(e.CPUSeconds))
	}
	if e.SaturatingWorkers > 0 {
		n.add("By Little's law, about %s workers keep %s busy.", units.FormatNumber(e.SaturatingWorkers), cmp.Or(e.SaturatedResource, units.FormatNumber(o.goal.GetCPUCapacity())+" cores"))
	}
	if p := e.Profile; p != nil {
		n.add("Under load, %s took %s on average and up to %s. The results exclude any case too rare to occur among them.",
			units.Pluralize(p.TaskCount, "task"), units.FormatDuration(p.Mean), units.FormatDuration(p.Max))
	}
	if e.Cutoff > 0 {
		n.add("In a sample, a request of over %s keeps its worker only until the sample's last arrival.", units.FormatDuration(e.Cutoff))
	}
	for _, c := range e.Undersized {
		n.add("The simulation and the measurement disagree: with %s at %s the load, %s. The size was raised.",
			units.Pluralize(c.Workers, "worker"), units.FormatLoad(c.Row.Samples[0].LoadFactor()), c.MissReason)
	}
	if e.Bounds != nil && o.Pool != "" && o.Status != advice.Undecided {
		n.add("%s", o.describeBounds())
	}
	if day := e.GoodDay; day != nil {
		n.add("On a good day, %s and a queue of %s would do. On a bad day they would keep %.0f%% of the achievable goodput.",
			units.Pluralize(day.Workers, "worker"), units.FormatCount(day.Queue), 100*day.GoodputShare)
	}
	for i, day := range e.BadDays {
		condition := []string{"At " + units.FormatLoad(advice.OverloadFactor) + " the load", "When tasks are " + units.FormatLoad(o.goal.BadDaySlowdown) + " slower"}[i]
		n.add("%s, its goodput is %s/s of an achievable %s/s.", condition, formatRate(day.Goodput), formatRate(day.Achievable))
	}
	if e.BadDayWorkers > 0 {
		n.add("Achievable is with these workers. To reject nothing on such a day takes over %s, and a backend that can serve as many at once.", units.FormatNumber(e.BadDayWorkers))
	}
	for _, d := range e.Disagreements {
		n.add("At %s, the simulation and the measurement disagree: %s.", report.FormatCondition(d.LoadPoint),
			cmp.Or(d.Failure, "the goodput or a p99 differs by more than "+units.FormatPercent(advice.Tolerance)))
	}
	return n
}

// describeBounds gives the highest bound of each metric over the classes.
func (o Answer) describeBounds() string {
	var phrases []string
	for _, bounds := range schema.GroupBy(o.Evidence.Bounds, func(b advice.Bound) string { return b.Title }) {
		b := slices.MaxFunc(bounds, func(x, y advice.Bound) int { return cmp.Compare(x.High, y.High) })
		if b.Title != advice.BacklogGrowth.Title || b.High > b.Maximum {
			phrases = append(phrases, fmt.Sprintf("%s at most %s (limit %s)", b.Title, b.Format(b.High), b.Format(b.Maximum)))
		}
	}
	sample := o.Row.Samples[0]
	tasks := sample.Tasks - sample.Warmup
	return fmt.Sprintf("%s of the busiest stretch (%s over %s) show, with 95%% confidence: %s.",
		units.Pluralize(o.Samples, "sample"), units.Pluralize(tasks, "arrival"), units.FormatSeconds(float64(tasks)/sample.Offered), strings.Join(phrases, ", "))
}

func (o Answer) describeBottleneck(b advice.Bottleneck) string {
	g := o.goal
	switch {
	case b.Capacity > 0:
		return o.describeCapacity(b)
	case b.BusyWorkers > 0:
		return fmt.Sprintf("With its headroom this load keeps %s workers busy, which is more than the search allows.", units.FormatNumber(b.BusyWorkers))
	case b.SlowClass != nil:
		return fmt.Sprintf("With no wait at all, the p99 of %s is %s, and the deadline is %s.", cmp.Or(b.SlowClass.Name, "a task"), units.FormatDuration(b.SlowClass.P99), units.FormatDuration(g.Deadline))
	case b.Simulated != nil:
		s := b.Simulated
		wait, response := s.Latency.P99, s.ResponseP99
		for _, class := range s.Classes {
			wait, response = max(wait, class.WaitP99), max(response, class.ResponseP99)
		}
		return fmt.Sprintf("At %s tasks/s, which includes the headroom, %s would still have a p99 wait of %s and a p99 total of %s%s. More workers would only move the wait into the task.",
			formatRate(s.Offered), units.Pluralize(s.Workers, "worker"), units.FormatDuration(wait), units.FormatDuration(response), map[bool]string{true: " in the worst class"}[s.Classes != nil])
	case b.LastAttempt != nil:
		c := b.LastAttempt
		return fmt.Sprintf("The last attempt was %s with %s, at %s the load: %s.", c.Pool, units.Pluralize(c.Workers, "worker"), units.FormatLoad(c.Row.Samples[0].LoadFactor()), c.MissReason)
	}
	return fmt.Sprintf("It fails even when run alone, without a pool: %s.", b.Failure)
}

func (o Answer) describeCapacity(b advice.Bottleneck) string {
	g, subject := o.goal, "That allows"
	switch b.Name {
	case advice.TaskItself:
		subject = "At unlimited concurrency, tasks complete at"
	case advice.Processors:
		available := fmt.Sprintf("the %d here allow", g.Procs)
		if g.Machine.CanThrottle(g.Procs) {
			available = fmt.Sprintf("the CPU quota of %s allows", units.FormatCPUQuota(g.Machine))
		}
		subject = fmt.Sprintf("The work alone needs %.3g cores, and %s", g.GetCPUCapacity()*g.MeanRate()/b.Capacity, available)
	}
	text := fmt.Sprintf("%s about %s tasks/s, and %s arrive", subject, formatRate(b.Capacity), formatRate(g.MeanRate()))
	if spare := b.Capacity/g.MeanRate() - 1; spare > 0 {
		return fmt.Sprintf("%s. That leaves %.1f%% of headroom, and --headroom asks for %s.", text, 100*spare, units.FormatPercent(g.Headroom))
	}
	return text + ". No pool can change that."
}

// formatRate keeps enough digits to distinguish a rate from a capacity just below it.
func formatRate(rate float64) string {
	if rate < 100 {
		return units.FormatNumber(rate)
	}
	return units.FormatCount(int64(math.Round(rate)))
}
