package stealing

import (
	"context"
	"runtime/pprof"
)

// noLabels is the result of copyLabels for a context that has none.
var noLabels = context.Background()

// copyLabels returns a context that has only the pprof labels of ctx. Setting a goroutine's
// labels from it takes a few nanoseconds, however many values ctx has.
func copyLabels(ctx context.Context) context.Context {
	var pairs []string
	pprof.ForLabels(ctx, func(key, value string) bool {
		pairs = append(pairs, key, value)
		return true
	})
	if pairs == nil {
		return noLabels
	}
	return pprof.WithLabels(noLabels, pprof.Labels(pairs...))
}
