// Package gate implements the regress command. It compares the working tree with a
// base revision, on either its pools or the benchmarks that go test would run.
package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/exec/provenance"
	"github.com/poolbench/poolbench/internal/job/gate/checkout"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// Options say what to compare.
type Options struct {
	Base     string // a revision, or "" for the default branch
	Head     string // a revision, or "" for the working tree
	Bisect   bool
	Generate string // a shell command that writes the generated code, or ""
	Tags     string // for go build -tags

	// If Bench is set, the benchmarks in Packages that match it are compared.
	Bench    string
	Packages []string
	All      bool          // measure also the benchmarks that the change does not reach
	Pairs    int           // per code layout; 0 chooses by cost
	Procs    int           // 0 for the default
	Timeout  time.Duration // of one run of a benchmark
	TestFlags
	// Otherwise the pools of the program Main are compared on Suite.
	Main, Suite string
	Settings    option.Settings

	Filter     compare.Filter
	Thresholds compare.Thresholds
	Precision  float64                // if positive, the fraction to which each change must be known
	Budget     time.Duration          // for all but compiling and Bisect
	StopsEarly bool                   // see session.getMinPriority
	Profiles   bool                   // name the functions that cause a regression
	Command    []string               // for the stored headers
	Out        func() (string, error) // creates the output directory; called after the input is validated
	// WriteBenchmarks writes the bench.txt of a side's pools.
	WriteBenchmarks func(schema.Run) error
	Status          *progress.Status
	// EditHead, if set, changes the copy of the head at top before it is compared.
	EditHead func(top string) error
}

// A revisionError says that a revision does not build, or has nothing to measure.
type revisionError struct{ error }

func newRevisionError(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if strings.Contains(err.Error(), syscall.ENOSPC.Error()) { // the machine's fault
		return err
	}
	return revisionError{err}
}

// The indexes of the two sides: the base revision and the working tree.
const base, head = 0, 1

// A benchmarkSource builds both sides and provides the cases to compare.
type benchmarkSource interface {
	// prepareHead validates the input.
	prepareHead(context.Context) error
	// addTrials adds a trial for each case of either side to the session.
	addTrials(context.Context, *session) error
	// explain adds what it knows of the trials to result, such as the causes of the regressions.
	explain(context.Context, *session, *compare.Result) error
	// close finishes the stored results.
	close() error
}

// A workspace is a temporary copy of each side, with the options of the comparison.
type workspace struct {
	Options
	sides          [2]*side
	repositoryTop  string
	headRevision   string   // the ID of Options.Head
	changedFiles   []string // that differ between the sides, relative to the repository root
	generatedFiles []string // that Options.Generate wrote, likewise
	ignoredPaths   []string // that both sides have from the user's checkout, likewise
	notes          []string
}

// Run samples both sides until every metric is decided or the budget is exhausted, and explains the regressions.
// If ctx ends during that, it returns what is known with the error.
func Run(ctx context.Context, options Options) (result compare.Result, err error) {
	tempRoot, removeTempRoot, err := createTempRoot()
	if err != nil {
		return result, err
	}
	defer func() {
		if ctx.Err() != nil { // any other error is a consequence of the cancellation
			err = context.Cause(ctx)
		}
		err = errors.Join(err, removeTempRoot())
	}()
	options.Status.ShowText("copying both sides")
	revisions := compare.Revisions{Started: time.Now().UTC().Truncate(time.Second), Machine: provenance.DescribeMachine()}
	w, err := newWorkspace(ctx, options, tempRoot)
	if err != nil {
		return result, err
	}
	result, err = w.compareSides(ctx)
	revisions.Base, revisions.Head = w.sides[base].GetShortName(), w.sides[head].GetShortName()
	revisions.Committed, _ = checkout.CommitTime(ctx, w.sides[head].ID)
	result.Revisions = revisions
	return result, err
}

func (w *workspace) compareSides(ctx context.Context) (result compare.Result, err error) {
	var source benchmarkSource = &poolSource{workspace: w}
	if w.Bench != "" {
		source = &goTestSource{workspace: w}
	}
	defer func() { err = errors.Join(err, source.close()) }()
	if err := cmp.Or(w.readAcceptances(ctx), source.prepareHead(ctx)); err != nil {
		return result, err
	}
	if len(w.changedFiles) == 0 {
		return compare.Result{Thresholds: w.Thresholds, Identical: true, Notes: w.notes[:1]}, nil
	}
	s := newSession(w.Options, rand.Uint64())
	if err := source.addTrials(ctx, s); err != nil {
		return result, err
	}
	if result, err = s.run(ctx); err == nil {
		err = source.explain(ctx, s, &result)
	}
	w.describeAcceptances(s.trials)
	result.Notes = slices.Concat(w.notes, result.Notes)
	if err == nil && w.Bisect {
		w.bisect(ctx, &result, s.trials)
	}
	return result, err
}

func newWorkspace(ctx context.Context, options Options, tempRoot string) (*workspace, error) {
	trees, err := checkout.Make(ctx, checkout.Request{Base: options.Base, Head: options.Head, Generate: options.Generate, EditHead: options.EditHead}, tempRoot)
	if err != nil {
		return nil, err
	}
	w := &workspace{Options: options, repositoryTop: trees.RepositoryTop, changedFiles: trees.Changed, ignoredPaths: trees.Ignored, generatedFiles: trees.Generated}
	if options.Head != "" {
		w.headRevision = trees.Head.ID
	}
	for i, tree := range []checkout.Tree{trees.Base, trees.Head} {
		w.sides[i] = &side{Tree: tree, tempDir: filepath.Join(tempRoot, tree.Name+"-work"), tags: options.Tags}
		if err := os.Mkdir(w.sides[i].tempDir, 0o700); err != nil {
			return nil, err
		}
	}
	w.addNote("Base %s against the %s, on %s.", trees.Base.Commit, trees.Head.Commit, units.FormatMachine(provenance.DescribeMachine()))
	return w, nil
}

// addNote adds a note to the result, unless it has the same one.
func (w *workspace) addNote(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(w.notes, note) {
		w.notes = append(w.notes, note)
	}
}
