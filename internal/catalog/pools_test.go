package catalog_test

import (
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/pooltest"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/testwait"
)

func TestStrategiesConform(t *testing.T) {
	for _, pool := range catalog.BuiltInPools() {
		if pool.Module != "" {
			continue
		}
		t.Run(pool.Name, func(t *testing.T) {
			if err := pooltest.Conform(pool); err != nil {
				t.Error(err)
			}
		})
	}
}

// The harness relies on this part of the contract for the libraries too.
func TestCloseDrainsAndSubmitWaitWaits(t *testing.T) {
	for _, impl := range catalog.BuiltInPools() {
		t.Run(impl.Name, func(t *testing.T) {
			if _, err := impl.New(impls.Config{}); err == nil {
				t.Error("New with 0 workers returned nil, expected an error")
			}
			pool, err := impl.New(impls.Config{Workers: 3, Queue: 5})
			if err != nil {
				t.Fatal(err)
			}
			if waiter, ok := pool.(impls.Waiter); ok {
				testwait.Call(t, "SubmitWait", func() {
					ran := false
					if err := waiter.SubmitWait(func() { ran = true }); err != nil || !ran {
						t.Errorf("SubmitWait returned %v with ran = %v, expected nil and true", err, ran)
					}
				})
			}
			const tasks = 1000
			var finished atomic.Int64
			testwait.Call(t, "Submit", func() {
				for range tasks {
					if err := pool.Submit(func() { finished.Add(1) }); err != nil {
						t.Errorf("Submit returned %v, expected nil", err)
						return
					}
				}
			})
			testwait.Call(t, "Close", pool.Close)
			if actual := finished.Load(); actual != tasks {
				t.Errorf("finished tasks when Close returned = %d, expected %d", actual, tasks)
			}
		})
	}
}

func TestStrategiesImportOnlyTheStandardLibrary(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}",
		"../../impls/inline", "../../impls/unbounded", "../../impls/semaphore", "../../impls/channel", "../../impls/reflectselect", "../../impls/scheduler", "../../impls/stealing").Output()
	if packages := strings.Fields(string(out)); err != nil || len(packages) != 7+1 {
		t.Errorf("go list returned %v and error %v, expected only the seven strategies and impls", packages, err)
	}
}
