// Ownworkload benchmarks the built-in pools on a task of its own.
package main

import (
	"crypto/sha256"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/harness"
)

func main() {
	harness.Main(harness.WithWorkload(bench.Task("digest", func() (func(), error) {
		document := make([]byte, 16<<10) // set-up is not timed
		return func() { sha256.Sum256(document) }, nil
	})))
}
