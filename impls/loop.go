package impls

import (
	"context"
	"iter"
)

// A Loop is a range of indexes, and the function to call for each. Body and
// BodyWithError do the same work, so that an adapter can pass the form that its library
// takes without wrapping the other. Both are called from many goroutines at once.
type Loop struct {
	Count         int // the indexes are 0 to Count-1
	Body          func(index int)
	BodyWithError func(index int) error // always returns nil
}

// A Stream is a sequence of unknown length, and the function to call for each value, in the forms that libraries take.
type Stream struct {
	Values          iter.Seq[int] // may be read once
	Body            func(value int)
	BodyWithError   func(value int) error                      // always returns nil
	BodyWithContext func(ctx context.Context, value int) error // always returns nil
}
