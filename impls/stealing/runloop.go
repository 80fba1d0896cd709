package stealing

import (
	"context"

	"github.com/poolbench/poolbench/impls"
)

// runLoop is Impl.RunLoop.
func runLoop(cfg impls.Config, loop impls.Loop) error {
	pool, err := New(cfg)
	if err != nil {
		return err
	}
	defer pool.Close()
	return For(context.Background(), pool, loop.Count, loop.BodyWithError)
}

// runStream is Impl.RunStream.
func runStream(cfg impls.Config, stream impls.Stream) error {
	pool, err := New(cfg)
	if err != nil {
		return err
	}
	defer pool.Close()
	return ForSeq(context.Background(), pool, stream.Values, stream.BodyWithContext)
}
