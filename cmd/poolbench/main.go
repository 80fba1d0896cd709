// Poolbench benchmarks and compares goroutine pools.
package main

import "github.com/poolbench/poolbench/harness"

func main() { harness.Main() }
