// Package harness is the poolbench command line, for a program that adds its own
// pools or workloads:
//
//	func main() { harness.Main(harness.WithPool(impls.Impl{Name: "mine", New: newMine})) }
package harness

import (
	"os"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/cli"
)

// An Option adds to what Main knows.
type Option func(*catalog.Catalog)

// WithPool adds a pool, which then joins every built-in suite.
func WithPool(pool impls.Impl) Option {
	return func(c *catalog.Catalog) { c.Pools, c.Added = append(c.Pools, pool), append(c.Added, pool.Name) }
}

// WithWorkload adds a workload; bench.Task makes one of a function.
func WithWorkload(workload bench.Workload) Option {
	return func(c *catalog.Catalog) { c.Workloads = append(c.Workloads, workload) }
}

// Main runs the command in os.Args and exits. Each sample starts the program
// again, so whatever main does before calling Main is done for every sample.
func Main(options ...Option) {
	available := catalog.Catalog{Pools: catalog.BuiltInPools(), Workloads: bench.Workloads()}
	for _, option := range options {
		option(&available)
	}
	os.Exit(cli.Run(available, os.Args[1:], os.Stdout, os.Stderr))
}
