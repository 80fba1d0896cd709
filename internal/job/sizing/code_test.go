package sizing_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/job/sizing"
	"github.com/poolbench/poolbench/internal/schema"
)

// serviceCheck uses the generated pool as handlers do, also while it shuts down.
const serviceCheck = `
func check() {
	ctx, pool := context.Background(), NewPool()
	if _, err := Do(ctx, pool, func(context.Context) (int, error) { panic("a fault") }); err == nil {
		panic("got no error from a task that panics, expected one")
	}
	var handlers sync.WaitGroup
	for range 20 {
		handlers.Go(func() {
			for {
				results, err := DoAll(ctx, pool, 2, func(_ context.Context, index int) (int, error) { return index, nil })
				if errors.Is(err, ErrClosed) {
					return
				}
				if err == nil && results[1] != 1 {
					panic(fmt.Sprint("got ", results, ", expected [0 1]"))
				}
				_ = pool.Shutdown(ctx)
			}
		})
	}
	handlers.Wait()
	main()
}
`

func TestGeneratedCodeRunsForEveryPool(t *testing.T) {
	// All examples go in one program, since linking dominates the time.
	topLevelName := regexp.MustCompile(`\b(main\(|check\(|Pool\b[{), ]|NewPool\(\)|Do\b|DoAll|ErrBusy|ErrClosed|workers|queue|maxWait)`)
	directory, calls, expected := t.TempDir(), "", ""
	for _, pool := range catalog.BuiltInPools() {
		for _, variant := range []struct {
			setup   advice.Setup
			traffic schema.Scenario
		}{
			{advice.Setup{}, schema.Scenario{}},
			{advice.Setup{OnFull: schema.Block}, schema.Scenario{Rate: 1}},
			{advice.Setup{OnFull: schema.Reject}, schema.Scenario{Rate: 1}},
			{advice.Setup{OnFull: schema.Reject, ClassLimit: schema.ClassLimit{Running: 1, Waiting: 2}}, schema.Scenario{Rate: 1, FanOut: schema.FanOut{Min: 1, Max: 2}}},
			{advice.Setup{OnFull: schema.Reject, MaxWait: time.Hour}, schema.Scenario{Rate: 1}},
			{advice.Setup{OnFull: schema.Reject, MaxWait: time.Hour}, schema.Scenario{Rate: 1, FanOut: schema.FanOut{Min: 1, Max: 2}}},
		} {
			variant.setup.Workers, variant.setup.Queue = 6, 7
			code, err := sizing.GenerateCode(pool, variant.setup, advice.Goal{Entry: schema.Entry{Case: schema.Case{Scenario: variant.traffic}}, Classes: []schema.Class{{Name: "path=\"*/\n"}}})
			if err != nil {
				t.Fatal(pool.Name, err)
			}
			if code == "" || variant.setup.MaxWait > 0 && !pool.HasMaxWait || variant.setup.OnFull == schema.Reject && pool.Queue == impls.CallerQueue {
				continue // advise never asks for these
			}
			if pool.Queue == impls.BoundedQueue && !strings.Contains(code, "queue = 7") {
				t.Errorf("%s: expected queue = 7 for a bounded queue, got:\n%s", pool.Name, code)
			}
			switch {
			case !variant.traffic.IsPaced():
				code, expected = strings.Replace(code, "/* your work */", `println("ran")`, 1)+"func check() { main() }", expected+"ran\n"
			case variant.traffic.FanOut.Max > 0:
				code, expected = code+serviceCheck, expected+"[your work your work] <nil> <nil>\n"
			default:
				code, expected = code+serviceCheck, expected+"your work <nil> <nil>\n"
			}
			prefix := fmt.Sprint("x", strings.Count(expected, "\n"))
			code = strings.ReplaceAll(topLevelName.ReplaceAllString(code, prefix+"$1"), "."+prefix+"Do(", ".Do(")
			calls += prefix + "check();"
			writeFile(t, filepath.Join(directory, prefix+".go"), code)
		}
	}
	writeFile(t, filepath.Join(directory, "main.go"), "package main\nfunc main() {"+calls+"}")
	files, _ := filepath.Glob(filepath.Join(directory, "*.go"))
	actual, err := exec.Command("go", append([]string{"run"}, files...)...).CombinedOutput()
	if err != nil || len(files) < 35 || string(actual) != expected {
		t.Errorf("%d examples printed %q with error %v, expected at least 35 that print %q", len(files), actual, err, expected)
	}
}
