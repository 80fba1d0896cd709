// Package bench defines what a task does: the workloads, and the built-in suites.
package bench

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/units"
)

// Workloads returns the built-in workloads.
func Workloads() []Workload {
	return []Workload{
		noop,
		cpu,
		sleep,
		backend,
		alloc,
		stack,
		lock,
		skewed,
		ramp,
		httpWorkload,
		fib,
		skynet,
		nqueens,
		uts,
	}
}

// A Workload is a kind of task. It is written as its name, or as "name:argument".
type Workload struct {
	Name    string
	Example string // an argument; empty if it takes none
	About   string
	// Parse checks the argument. It runs while planning, so it must be quick.
	Parse func(arg string) (Work, error)
}

// Work is a workload with its argument. It is flat, or else it is a Tree.
type Work struct {
	Spec      string        // the normalized spec, which names it in results
	CPU, Wait time.Duration // roughly what one task takes, to set default sizes and limits
	Longest   time.Duration // the maximum duration of a task, if tasks differ
	Unknown   bool          // CPU and Wait are not known
	Steps     []Step        // all that a task does, for advise to simulate; without them it measures the task

	// Prepare runs in the sample's process before the clock starts, and returns
	// the task. It is nil for a task that does nothing.
	Prepare func(Speed) (task func(id uint64), err error)
	// GetError, if set, returns the first error of a task, after which the sample has no result.
	GetError func() error
	// SetTaskCount, if set, is told the number of tasks before each pass, for work that depends on a task's position.
	SetTaskCount func(count int64)
	Served       time.Duration // tasks arrive over HTTP, and each computes for this long
	Tree         *Tree

	// scale returns the work with each duration multiplied. It is nil if the workload has none.
	scale func(factor float64) (Work, error)
}

// Slowed returns the work whose tasks take factor times as long. A factor of 0 means 1.
func (w Work) Slowed(factor float64) (Work, error) {
	switch {
	case factor == 0 || factor == 1 || w.Spec == Nothing:
		return w, nil
	case w.scale == nil:
		return Work{}, fmt.Errorf("slowdown needs a workload whose argument is a duration, such as sleep:5ms, got %s", w.Spec)
	case factor*float64(max(w.Longest, w.CPU+w.Wait)) > float64(maxSlowedDuration):
		return Work{}, fmt.Errorf("slowdown %g would make a task of %s last over %v", factor, w.Spec, maxSlowedDuration)
	}
	slowed, err := w.scale(factor)
	slowed.Spec = w.Spec
	return slowed, err
}

const maxSlowedDuration = 1000 * time.Hour

// Opaque reports that a task does something which its Steps do not describe.
func (w Work) Opaque() bool { return w.Served > 0 || w.Prepare != nil && w.Steps == nil }

// A Step is a part of a task. It waits, unless it computes.
type Step struct {
	Duration func(id uint64) time.Duration
	Computes bool
	Slots    int64  // the maximum number of tasks in this step at once; 0 for no limit
	Shared   string // what those slots are, in words
}

// A Tree is a fork-join computation with its known answer.
type Tree struct {
	Answer impls.Sum
	// Build returns the tree. The tree periodically calls progress with an estimate of
	// the nodes visited since the last call, since counting a node costs more than visiting it.
	Build func(progress func(nodes int64)) impls.Tree
	// Recurse, if set, computes Answer.Value as a programmer with no pool would:
	// by a recursive function written for this tree alone.
	Recurse func() int64
}

// Task makes a workload of your own code. prepare runs once in each sample's
// process, before the clock starts. The task that it returns is called from many
// goroutines at once.
func Task(name string, prepare func() (task func(), err error)) Workload {
	return Workload{Name: name, About: "added by this program", Parse: func(string) (Work, error) {
		return Work{Unknown: true, Prepare: func(Speed) (func(uint64), error) {
			task, err := prepare()
			return func(uint64) { task() }, err
		}}, nil
	}}
}

// TaskWithError is Task for code that can fail. The first error fails the sample with its
// message, so that it has no speed, and the task is not called again in that sample.
func TaskWithError(name string, setUp func() (task func() error, err error)) Workload {
	return Workload{Name: name, About: "added by this program", Parse: func(string) (Work, error) {
		var failure atomic.Pointer[error]
		return Work{
			Unknown: true,
			Prepare: func(Speed) (func(uint64), error) {
				task, err := setUp()
				return func(uint64) {
					if failure.Load() != nil {
						return
					}
					if err := task(); err != nil {
						first := err // only a failure allocates
						failure.CompareAndSwap(nil, &first)
					}
				}, err
			},
			GetError: func() error { return *cmp.Or(failure.Load(), new(error)) },
		}, nil
	}}
}

// Parse reads a spec such as "cpu:50us+sleep:5ms".
func Parse(spec string, known []Workload) (Work, error) {
	var parts []Work
	for text := range strings.SplitSeq(spec, "+") {
		part, err := parsePart(text, known)
		if err != nil {
			return Work{}, err
		}
		parts = append(parts, part)
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return Join(parts...)
}

func parsePart(text string, known []Workload) (Work, error) {
	name, arg, _ := strings.Cut(text, ":")
	arg = strings.Join(strings.Fields(arg), "")
	w, err := units.FindByName("workload", name, known, func(w Workload) string { return w.Name })
	switch {
	case err != nil:
		return Work{}, err
	case w.Example == "" && arg != "":
		return Work{}, fmt.Errorf("%s takes no argument, got %q", w.Name, arg)
	case w.Example != "" && arg == "":
		return Work{}, fmt.Errorf("%s needs an argument, as in %s:%s", w.Name, w.Name, w.Example)
	}
	work, err := w.Parse(arg)
	if err != nil {
		return Work{}, fmt.Errorf("%s: %w", w.Name, err)
	}
	// Parse may have left the normalized argument in Spec.
	if work.Spec != "" {
		arg = work.Spec
	}
	work.Spec = strings.TrimSuffix(w.Name+":"+arg, ":")
	return work, nil
}

// newSizeParser returns the Parse of a workload whose argument is a number of bytes.
func newSizeParser(limit int64, task func(bytes int) func(uint64)) func(string) (Work, error) {
	return func(arg string) (Work, error) {
		n, err := units.ParseSize(arg, 1, limit)
		const bytesPerNanosecond = 4
		return Work{
			Spec:    strings.ReplaceAll(strings.ToUpper(arg), "I", "i"),
			CPU:     time.Duration(n / bytesPerNanosecond),
			Prepare: func(Speed) (func(uint64), error) { return task(int(n)), nil },
		}, err
	}
}

// Nothing is the spec of a task that does nothing.
const Nothing = "noop"

var noop = Workload{Name: Nothing, About: "does nothing, so its time is the pool's overhead", Parse: func(string) (Work, error) { return Work{}, nil }}
