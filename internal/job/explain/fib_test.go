package explain

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

func checkWellFormedXML(t *testing.T, document string) {
	t.Helper()
	if err := xml.Unmarshal([]byte(document), new(struct{})); err != nil {
		t.Errorf("parsing the SVG: %v, expected well-formed XML:\n%s", err, document)
	}
}

// isConsistent reports whether the states before and after step index agree with its rule.
func isConsistent(trace FibTrace, index int) bool {
	s := trace.steps[index]
	state := s.getState(s.worker - 1)
	switch s.rule {
	case ruleFork:
		return strings.Contains(s.description, " "+state.deque[len(state.deque)-1]+" ")
	case ruleStealIdle:
		return len(state.stack) == 1
	case rulePopOwn, ruleStealAtJoin:
		task := state.stack[len(state.stack)-1]
		owner := 1 + slices.IndexFunc(trace.steps[index-1].states, func(s workerState) bool { return slices.Contains(s.deque, task) })
		return len(state.stack) > 1 && owner > 0 && (owner == s.worker) == (s.rule == rulePopOwn)
	}
	return true
}

func listRules(trace FibTrace) (rules []string) {
	for _, s := range trace.steps {
		rules = append(rules, s.rule)
	}
	return rules
}

// The fake clock of synctest makes the workers overlap on a machine of any speed.
func TestRecordedStepsAreConsistentWithTheirRules(t *testing.T) {
	var actualRules []string
	for n, expected := range map[int]int{1: 1, 4: 3, 5: 5, MaxFib: 55} {
		synctest.Test(t, func(t *testing.T) {
			trace, err := RecordFib(n, 2)
			if err != nil || trace.result != expected {
				t.Fatalf("fib(%d) = %d (error %v), expected %d", n, trace.result, err, expected)
			}
			for index, s := range trace.steps {
				if !isConsistent(trace, index) {
					t.Fatalf("step %d has the states %v, expected states that agree with rule %s:\n%s", index+1, s.states, s.rule, trace.RenderText())
				}
			}
			checkWellFormedXML(t, trace.RenderSVG())
			actualRules = append(actualRules, listRules(trace)...)
		})
	}
	for _, expected := range []string{ruleFork, ruleStealIdle, rulePopOwn, ruleWaitAtJoin} {
		if !slices.Contains(actualRules, expected) {
			t.Errorf("rules = %q, expected them to include %q", actualRules, expected)
		}
	}
}

// Whether a real worker steals inside a join depends on the scheduler, so this
// test calls the recorder directly.
func TestStealInsideAJoinReplacesTheWaitStep(t *testing.T) {
	r := newRecorder(4, 2)
	first, second := new(poolWorker), new(poolWorker)
	child := r.trace.root.children[0]
	grandchild := child.children[0]

	r.recordStart(first, r.trace.root)
	r.recordFork(1, child)
	r.recordStart(second, child)
	r.recordFork(2, grandchild)
	r.recordJoinStart(1, child)
	r.recordStart(first, grandchild)
	r.recordReturn(1, grandchild, 1)

	expected := []string{noRule, ruleFork, ruleStealIdle, ruleFork, ruleEmptyDeque, ruleStealAtJoin, noRule, ruleWaitAtJoin}
	if actual := listRules(r.trace); !slices.Equal(actual, expected) {
		t.Errorf("rules = %q, expected %q", actual, expected)
	}
	if actual := strings.Count(r.trace.RenderText(), waitSuffix); actual != 1 {
		t.Errorf("%d steps end in %q, expected 1:\n%s", actual, waitSuffix, r.trace.RenderText())
	}
}
