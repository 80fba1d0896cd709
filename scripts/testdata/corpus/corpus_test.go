package lib

// These benchmarks are valid under go test -bench, and each is easy to measure wrongly.
// Steps() is 10 at the base and 30 at the head. It changes their allocations, which
// unlike their times do not depend on the machine.

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

var (
	scale   = flag.Int("scale", 0, "allocations for each step")
	isSetUp bool
	sink    *int
)

func TestMain(m *testing.M) {
	isSetUp = true
	m.Run()
}

func allocate(count int) {
	for range count {
		sink = new(int)
	}
}

func BenchmarkEnvironment(b *testing.B) {
	output, err := exec.Command("git", "log", "--format=%s", "-1", "main").CombinedOutput()
	if name := filepath.Base(os.Args[0]); name != "lib.test" || !testing.Short() || !isSetUp || string(output) != "first\n" {
		b.Fatalf("got the binary %s, -short=%v, TestMain %v and the log %q (%v), expected lib.test, true, true and first", name, testing.Short(), isSetUp, output, err)
	}
	for b.Loop() {
		allocate(*scale * Steps())
	}
}

var loopCalls int

func BenchmarkLoopRunsOnce(b *testing.B) {
	loopCalls++
	iterations := 0
	for b.Loop() {
		iterations++
		allocate(1)
	}
	if loopCalls != 1 || iterations != b.N {
		b.Fatalf("got %d calls and b.N = %d, expected 1 and %d", loopCalls, b.N, iterations)
	}
}

var setUpLazily = sync.OnceFunc(func() { allocate(1000 * Steps()) })

func BenchmarkLazySetUp(b *testing.B) {
	for range b.N {
		setUpLazily()
		allocate(2)
	}
}

func BenchmarkSiblings(b *testing.B) {
	var count int
	b.Run("fill", func(*testing.B) { count = Steps() / 10 })
	b.Run("find", func(b *testing.B) {
		for range b.N {
			allocate(count)
		}
	})
}

func BenchmarkRoute(b *testing.B) {
	for _, path := range []string{"/users", "/users/1"} {
		b.Run(path, func(b *testing.B) {
			for range b.N {
				allocate(Steps() + len(path))
			}
		})
	}
}

func BenchmarkFraction(b *testing.B) {
	for i := range b.N {
		if Steps() > 10 && i%10 != 0 {
			allocate(1)
		}
	}
}

func BenchmarkStopTimer(b *testing.B) {
	for range b.N {
		b.StopTimer()
		allocate(Steps())
		b.StartTimer()
		allocate(40)
	}
}

func BenchmarkParallel(b *testing.B) {
	var mu sync.Mutex
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			mu.Lock()
			allocate(5 * Steps())
			mu.Unlock()
		}
	})
}

func BenchmarkSleep(b *testing.B) {
	for range b.N {
		allocate(7 * Steps())
		time.Sleep(100 * time.Microsecond)
	}
}
