// Package arith holds the deterministic functions that the workloads compute,
// and that the runner computes again to verify their results.
package arith

// BurnCPU uses CPU time in proportion to steps: it returns the state of a linear
// congruential generator that many steps after x. Each step depends on the
// previous one, so neither the compiler nor the processor can skip any.
//
//go:noinline
func BurnCPU(x uint64, steps int64) uint64 {
	for range steps {
		x = x*6364136223846793005 + 1
	}
	return x
}

// HashID is a bijective hash of x.
func HashID(x uint64) uint64 {
	const oddMultiplier = 0x9e3779b97f4a7c15
	x = (x + 1) * oddMultiplier
	x = (x ^ x>>32) * oddMultiplier
	return x ^ x>>29
}

// DrawUniform returns a pseudo-random number in the open interval (0, 1) that depends
// only on seed. The results for different seeds are effectively independent.
func DrawUniform(seed uint64) float64 {
	return (float64(HashID(HashID(seed))>>12) + 0.5) / (1 << 52)
}
