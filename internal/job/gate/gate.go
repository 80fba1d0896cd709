// Package gate implements the regress command. It compares the working tree with a
// base revision, on either its pools or the benchmarks that go test would run.
package gate

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/exec/provenance"
	"github.com/poolbench/poolbench/internal/job/gate/checkout"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// Options say what to compare.
type Options struct {
	Base     string
	Head     string // a revision, or "" for the working tree
	Bisect   bool
	Generate string // a shell command that writes the generated code, or ""
	Tags     string // for go build -tags

	// If Bench is set, the benchmarks in Packages that match it are compared.
	Bench    string
	Packages []string
	Pairs    int           // per code layout; 0 chooses by cost
	Procs    int           // 0 for the default
	Timeout  time.Duration // of one run of a benchmark
	TestFlags
	// Otherwise the pools of the program Main are compared on Suite.
	Main, Suite string
	Settings    option.Settings

	Filter     compare.Filter
	Thresholds compare.Thresholds
	Budget     time.Duration          // for sampling and relinking, after the first build
	Command    []string               // for the stored headers
	Out        func() (string, error) // creates the output directory; called after the input is validated
	// WriteBenchmarks writes the bench.txt of a side's pools.
	WriteBenchmarks func(schema.Run) error
	Status          *progress.Status

	// A step of a bisection sets these.
	selection    selection
	testFilesTop string // the tree whose test files replace the head's, or ""
}

// The indexes of the two sides: the base revision and the working tree.
const base, head = 0, 1

// A benchmarkSource builds both sides and provides the cases to compare.
type benchmarkSource interface {
	// buildHead builds the head, and validates the input.
	buildHead(context.Context) error
	// addTrials builds the base, and adds a trial for each case of either side to the session.
	addTrials(context.Context, *session) error
	// listNotes says how the trials were measured.
	listNotes() []string
	// explain sets the causes of the regressions.
	explain(context.Context, *compare.Result) error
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
func Run(ctx context.Context, options Options) (compare.Result, error) {
	result, _, err := run(ctx, options)
	return result, err
}

func run(ctx context.Context, options Options) (result compare.Result, _ []*trial, err error) {
	tempRoot, err := os.MkdirTemp("", "poolbench-regress-")
	if err != nil {
		return result, nil, err
	}
	defer func() {
		if ctx.Err() != nil { // any other error is a consequence of the cancellation
			err = context.Cause(ctx)
		}
		err = errors.Join(err, os.RemoveAll(tempRoot))
	}()
	if options.selection != nil {
		options.Out = func() (string, error) { return filepath.Join(tempRoot, "out"), nil }
	}
	options.Status.ShowText("building both sides")
	revisions := compare.Revisions{Started: time.Now().UTC().Truncate(time.Second), Machine: provenance.DescribeMachine()}
	w, err := newWorkspace(ctx, options, tempRoot)
	if err != nil {
		return result, nil, err
	}
	result, trials, err := w.compareSides(ctx)
	revisions.Base, revisions.Head = w.sides[base].GetShortName(), w.sides[head].GetShortName()
	revisions.Committed, _ = checkout.CommitTime(ctx, w.sides[head].ID)
	result.Revisions = revisions
	return result, trials, err
}

func (w *workspace) compareSides(ctx context.Context) (result compare.Result, _ []*trial, err error) {
	if w.selection == nil {
		if err := w.readAcceptances(ctx); err != nil {
			return result, nil, err
		}
	}
	var source benchmarkSource = &poolSource{workspace: w}
	if w.Bench != "" {
		source = &goTestSource{workspace: w}
	}
	defer func() { err = errors.Join(err, source.close()) }()
	if err := source.buildHead(ctx); err != nil {
		return result, nil, err
	}
	if len(w.changedFiles) == 0 {
		return compare.Result{Thresholds: w.Thresholds, Identical: true, Notes: w.notes[:1]}, nil, nil
	}
	s := newSession(w.Options)
	if err := source.addTrials(ctx, s); err != nil {
		return result, nil, err
	}
	result, err = s.run(ctx, sampling.NewScheduler(w.Budget, rand.Uint64(), w.Status))
	w.describeAcceptances(s.trials)
	result.Notes = slices.Concat(w.notes, source.listNotes(), result.Notes)
	if err == nil && w.selection == nil {
		err = source.explain(ctx, &result)
	}
	if err == nil && w.Bisect {
		err = w.bisect(ctx, &result, s.trials)
	}
	return result, s.trials, err
}

func newWorkspace(ctx context.Context, options Options, tempRoot string) (*workspace, error) {
	tempRoot, err := filepath.EvalSymlinks(tempRoot) // to match the paths that the go command prints
	if err != nil {
		return nil, err
	}
	if tempRoot, err = filepath.Abs(tempRoot); err != nil {
		return nil, err
	}
	trees, err := checkout.Make(ctx, checkout.Request{Base: options.Base, Head: options.Head, Generate: options.Generate}, tempRoot)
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
	w.addNote("Values are each side's median. A change is measured within pairs, so it need not be their ratio.")
	return w, nil
}

// addNote adds a note to the result, unless it has the same one.
func (w *workspace) addNote(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(w.notes, note) {
		w.notes = append(w.notes, note)
	}
}
