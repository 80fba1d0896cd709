package stealing

import (
	"fmt"
	"runtime"
	"slices"
)

// A PanicError carries a panic away from the goroutine on which it began.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // the stack at that moment

	callers []uintptr // stands in for Stack, which is slow to write, until someone can see it
}

func (e *PanicError) Error() string { return fmt.Sprintf("%v\n\n%s", e.Value, e.Stack) }

// Unwrap returns Value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// errGoexit is the failure of a fork that called runtime.Goexit.
var errGoexit = new(PanicError)

// newPanicError describes what recover returned, while the stack is still there.
func newPanicError(recovered any) *PanicError {
	switch v := recovered.(type) {
	case nil:
		return errGoexit
	case *PanicError:
		return v
	default:
		var callers [64]uintptr
		n := runtime.Callers(2, callers[:])
		return &PanicError{Value: v, callers: slices.Clone(callers[:n])}
	}
}

// withStack fills in Stack, and returns e.
func (e *PanicError) withStack() *PanicError {
	if e.callers == nil {
		return e
	}
	frames := runtime.CallersFrames(e.callers)
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		e.Stack = fmt.Appendf(e.Stack, "%s(...)\n\t%s:%d\n", frame.Function, frame.File, frame.Line)
	}
	e.callers = nil
	return e
}

// or returns the failure to report of e and a later one, either of which may be
// nil: the first panic, or else a Goexit.
func (e *PanicError) or(later *PanicError) *PanicError {
	if later != nil && (e == nil || e == errGoexit) {
		return later
	}
	return e
}

// raise carries a failure, if any, on in the goroutine that waited for it.
func (e *PanicError) raise() {
	if e == errGoexit {
		runtime.Goexit()
	}
	if e != nil {
		panic(e.withStack())
	}
}
