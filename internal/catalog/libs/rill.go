//go:build !poolbench_no_rill

package libs

import (
	"errors"
	"fmt"

	"github.com/destel/rill"

	"github.com/poolbench/poolbench/impls"
)

func init() { BulkOnly = append(BulkOnly, Rill) }

// Rill is rill's ForEach. Its FromSeq makes an unbuffered channel, so the adapter fills one of the queue's size instead.
var Rill = impls.Impl{
	Name: "rill", Module: "github.com/destel/rill", About: "destel/rill's ForEach, for streams only: workers read a channel of values and errors",
	Streams: "ForEach, a buffered channel",
	New: withValidation(func(impls.Config) (impls.Pool, error) {
		return nil, fmt.Errorf("%w: it runs only streams, with --feed stream", errors.ErrUnsupported)
	}),
	RunStream: withBulkValidation(func(cfg impls.Config, stream impls.Stream) error {
		values := make(chan rill.Try[int], cfg.QueueSize())
		go func() {
			defer close(values)
			for value := range stream.Values {
				values <- rill.Try[int]{Value: value}
			}
		}()
		return rill.ForEach(values, cfg.Workers, stream.BodyWithError)
	}),
}
