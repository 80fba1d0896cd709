// Package libs adapts third-party pools to [impls.Pool], a file for each.
//
// An adapter makes the library's leanest public call, names any option that it
// sets, and hides nothing: where a library panics on a Submit after Close, or has
// no notion of being closed, so does its adapter.
//
// The build tag poolbench_no_NAME leaves out the file NAME.go, so that a library's
// author can benchmark a version that the adapter does not compile with.
package libs

import (
	"errors"

	"github.com/poolbench/poolbench/impls"
)

// All lists the adapters in this build.
var All []impls.Impl

// BulkOnly lists the libraries that have a RunLoop or a RunStream, and take no single tasks.
var BulkOnly []impls.Impl

// A Variant builds a library's pool with options that suit only some scenarios.
type Variant struct {
	Option    string
	New       func(impls.Config) (impls.Pool, error)
	RunStream func(impls.Config, impls.Stream) error // if the options apply to streams
}

// Rejecting holds, by name, the variant of each adapter that needs one to reject a task.
var Rejecting = map[string]Variant{}

// Batching holds, by name, the variant of each adapter that can delay tasks until they
// fill a batch or the pool is closed.
var Batching = map[string]Variant{}

// nonblockingPool is a pool whose Submit is configured to return errFull rather than block.
type nonblockingPool struct {
	impls.Pool
	errFull error
}

func (p nonblockingPool) TrySubmit(task func()) error {
	err := p.Submit(task)
	if err != nil && errors.Is(err, p.errFull) {
		return impls.ErrFull
	}
	return err
}

// withValidation makes build reject an invalid Config, which some libraries treat
// as "no limit" and others panic on.
func withValidation(build func(impls.Config) (impls.Pool, error)) func(impls.Config) (impls.Pool, error) {
	return func(cfg impls.Config) (impls.Pool, error) {
		if err := cfg.Validate(); err != nil {
			return nil, err
		}
		return build(cfg)
	}
}

// withBulkValidation is withValidation for a RunLoop or a RunStream.
func withBulkValidation[W impls.Loop | impls.Stream](run func(impls.Config, W) error) func(impls.Config, W) error {
	return func(cfg impls.Config, work W) error {
		if err := cfg.Validate(); err != nil {
			return err
		}
		return run(cfg, work)
	}
}

// translateClosedError turns the library's own "closed" error into impls.ErrClosed.
func translateClosedError(err, closed error) error {
	if err != nil && errors.Is(err, closed) {
		return impls.ErrClosed
	}
	return err
}
