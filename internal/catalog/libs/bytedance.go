//go:build !poolbench_no_bytedance

package libs

import (
	"time"

	"github.com/bytedance/gopkg/util/gopool"

	"github.com/poolbench/poolbench/impls"
)

func init() { All = append(All, Bytedance) }

// Bytedance is gopkg's gopool.
var Bytedance = impls.Impl{
	Name: "bytedance", Module: "github.com/bytedance/gopkg", Queue: impls.UnboundedQueue, About: "bytedance/gopkg's gopool: an unbounded list under a mutex, with workers that exit when it is empty",
	Usage: impls.Usage{Imports: []string{"sync", "github.com/bytedance/gopkg/util/gopool"}, Code: `
		pool := gopool.NewPool("tasks", workers, gopool.NewConfig())
		var wg sync.WaitGroup // gopool has no way to wait

		wg.Add(1)
		pool.Go(func() { task(); wg.Done() })

		wg.Wait()`},
	New: withValidation(func(cfg impls.Config) (impls.Pool, error) {
		return bytedancePool{gopool.NewPool("poolbench", int32(cfg.Workers), gopool.NewConfig())}, nil
	}),
}

type bytedancePool struct{ pool gopool.Pool }

func (p bytedancePool) Submit(task func()) error {
	p.pool.Go(task)
	return nil
}

// Close polls, because gopool cannot be closed or waited for and a WaitGroup
// would add to every task. Its workers exit only when the queue is empty. The
// clock stops at the last task, so the polling interval is not timed.
func (p bytedancePool) Close() {
	for p.pool.WorkerCount() > 0 {
		time.Sleep(5 * time.Millisecond)
	}
}
