package stealing

import (
	"context"

	"github.com/poolbench/poolbench/impls"
)

// Impl describes this strategy to the harness.
var Impl = impls.Impl{
	Name: "stealing", New: impls.Constructor(New), About: "our own entry: workers share a lock-free queue, and steal forked tasks from each other",
	Design: "Tasks wait in one lock-free queue. " +
		"Workers start when they are needed, take one task at a time, and park when there is none. Forks wait in each worker's own deque, where idle workers steal them: explain with no pool shows that.",
	RunLoop: runLoop, Loops: "For", RunStream: runStream, Streams: "ForSeq", Requests: "TrySubmitAll, which leaves a batch out of the queue's count", HasMaxWait: true,
	Usage: newUsage(),
}

func newUsage() impls.Usage {
	usage := impls.StrategyUsage("stealing", "New")
	usage.BuildWithMaxWait = `pool, err := stealing.New(impls.Config{Workers: workers, Queue: queue, MaxWait: maxWait})
		if err != nil {
			panic(err)
		}`
	usage.SubmitRequest = `tasks := make([]func(), count)
		for index := range tasks {
			tasks[index] = func() { run(index) }
		}
		if pool.TrySubmitAll(tasks) != nil { // admits all of a request, or none
			return 0
		}`
	return usage
}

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
