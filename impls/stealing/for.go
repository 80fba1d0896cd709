package stealing

import (
	"context"

	"github.com/poolbench/poolbench/impls"
)

// For calls body(i) for each i from 0 to n-1, in any order, on as many of p's workers as are
// free, and returns when no call is running. The calls have the pprof labels of ctx. Called
// from a task, For uses that task's worker too.
//
// The first error from body stops the calls that have not begun, and For returns it. So does the
// end of ctx, with ctx.Err(), and a Shutdown that times out, with impls.ErrClosed; those two are
// noticed within about a millisecond, or one call. An error of a call takes precedence over
// them. A panic stops the calls too, and For then panics with a *PanicError.
//
// For makes no call if it returns ErrFull, because it would wait for longer than
// Config.MaxWait, or impls.ErrClosed, because Close has begun. Neither applies to a task.
func For(ctx context.Context, p *Pool, n int, body func(i int) error) error {
	if body == nil {
		return impls.ErrNilTask
	}
	return (&indexLoop{loop: loop{ctx: ctx}, body: body}).run(p, n)
}

// ForContext is [For] whose calls get a context derived from ctx. That is cancelled when a
// call fails or panics, with the failure as its cause, when a Shutdown times out, or when ForContext returns.
func ForContext(ctx context.Context, p *Pool, n int, body func(ctx context.Context, index int) error) error {
	if body == nil {
		return impls.ErrNilTask
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return (&indexLoop{loop: loop{ctx: ctx, cancel: cancel}, body: func(index int) error { return body(ctx, index) }}).run(p, n)
}

// Map calls f on each element of in, as [For] would, and returns the results in
// the order of in. With an error it returns no results.
func Map[A, R any](ctx context.Context, p *Pool, in []A, f func(A) (R, error)) ([]R, error) {
	if f == nil {
		return nil, impls.ErrNilTask
	}
	out := make([]R, len(in))
	err := For(ctx, p, len(in), func(i int) (err error) {
		out[i], err = f(in[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// MapContext is [Map] whose calls get a context, as those of [ForContext] do.
func MapContext[A, R any](ctx context.Context, p *Pool, in []A, f func(context.Context, A) (R, error)) ([]R, error) {
	if f == nil {
		return nil, impls.ErrNilTask
	}
	out := make([]R, len(in))
	err := ForContext(ctx, p, len(in), func(ctx context.Context, i int) (err error) {
		out[i], err = f(ctx, in[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}
