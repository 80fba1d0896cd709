package pooltest_test

import (
	"testing"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/channel"
	"github.com/poolbench/poolbench/impls/pooltest"
)

// paddedPool is the channel pool with more memory for each worker and each element of its queue.
type paddedPool struct {
	impls.Pool
	padding []byte
}

const workerPadding, queuePadding = 32 << 10, 200

func TestMemoryProbesMeasureKnownPadding(t *testing.T) {
	skipRepeatedCPURun(t)
	t.Parallel()
	pool := impls.Impl{Name: "padded", New: func(cfg impls.Config) (impls.Pool, error) {
		inner, err := channel.Impl.New(cfg)
		return paddedPool{inner, make([]byte, cfg.Workers*workerPadding+cfg.Queue*queuePadding)}, err
	}}
	// Beyond the padding, a worker is a goroutine and a queue element is a pointer.
	ranges := map[string][2]int64{
		pooltest.PerWorker:  {workerPadding + 2<<10, workerPadding + 12<<10},
		pooltest.PerQueued:  {queuePadding, queuePadding + 30},
		pooltest.AfterBurst: {500*workerPadding + 10_000*queuePadding, 500*(workerPadding+12<<10) + 10_000*(queuePadding+30)},
	}
	pooltest.Each(t, pool, func(t *testing.T, f pooltest.Finding) {
		if expected := ranges[f.Probe]; f.Bytes == nil || *f.Bytes < expected[0] || *f.Bytes > expected[1] {
			t.Errorf("%s (%s), expected %d to %d bytes", f.Outcome, f.Evidence, expected[0], expected[1])
		}
	}, pooltest.PerWorker, pooltest.PerQueued, pooltest.AfterBurst)
}
