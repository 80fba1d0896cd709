package gate

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/job/gate/testhook"
)

func TestEventsAndTheExitGiveEachBenchmarksOutcome(t *testing.T) {
	type events = []testhook.HookEvent
	start := func(name string) testhook.HookEvent { return testhook.HookEvent{Name: name} }
	pass := func(name string) testhook.HookEvent {
		return testhook.HookEvent{Name: name, IsFinal: true, Runs: []testhook.HookRun{{Iterations: 1}}}
	}
	fail := func(name string) testhook.HookEvent {
		return testhook.HookEvent{Name: name, IsFinal: true, Failed: true, Output: "no file\nmore"}
	}
	for _, test := range []struct {
		events   events
		result   commandResult
		isCutOff bool
		expected string
	}{
		{events: events{start("A"), start("A/x"), pass("A/x"), {Name: "A", IsFinal: true}}, expected: "A/x: ;"},
		{events: events{start("A"), start("A/x"), fail("A/x"), fail("A")}, expected: "A/x: failed: no file;"},
		{events: events{start("A"), {Name: "A", IsFinal: true, Skipped: true}}, expected: "A: no result: it skipped itself;"},
		{events: events{start("A"), pass("A"), start("B")}, result: commandResult{failure: "exit status 2", output: []byte("log\npanic: boom\nstack")}, expected: "A: ;B: failed: panic: boom;"},
		{events: events{start("A")}, expected: "A: failed: the process exited;"},
		{events: events{start("A")}, result: commandResult{failure: "timeout", timedOut: true}, expected: "A: timeout;"},
		{events: events{start("A")}, result: commandResult{failure: "timeout", timedOut: true}, isCutOff: true},
	} {
		var text []byte
		for _, event := range test.events {
			line, _ := json.Marshal(event)
			text = append(append(text, line...), '\n')
		}
		path := filepath.Join(t.TempDir(), "events")
		if err := os.WriteFile(path, append(text, `{"Name":"cut sh`...), 0o600); err != nil {
			t.Fatal(err)
		}
		e, err := readExecution(test.result, path, test.isCutOff)
		if err != nil {
			t.Fatal(err)
		}
		actual := ""
		for _, name := range e.names {
			actual += name + ": " + e.outcomes[name].Failure + e.outcomes[name].SkipReason + ";"
		}
		if actual != test.expected {
			t.Errorf("got the outcomes %q, expected %q", actual, test.expected)
		}
	}
}

func TestSampleIsTheLastRunOrTheWholeLoop(t *testing.T) {
	o := outcome{HookEvent: testhook.HookEvent{Runs: []testhook.HookRun{
		{Iterations: 1, Time: 6 * time.Second, ProcessCPU: 2 * time.Second, Allocs: 4},
		{Iterations: 3, Time: 6 * time.Second, ProcessCPU: 3 * time.Second},
	}}}
	for _, test := range []struct {
		usesLoop, isShared bool
		expected           string
	}{{false, false, "2 sec/op 0 B/op 0 allocs/op"}, {false, true, "1 sec/op 0 B/op 0 allocs/op"}, {true, false, "3 sec/op 0 B/op 1 allocs/op"}} {
		o.UsesLoop = test.usesLoop
		var values []string
		for _, v := range o.getSample(test.isShared).Values {
			values = append(values, fmt.Sprintf("%.3g %s", v.Value, v.Unit))
		}
		if actual := strings.Join(values, " "); actual != test.expected {
			t.Errorf("got %q, expected %+v", actual, test)
		}
	}
}
