package explain

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/poolbench/poolbench/internal/analysis/explanation"
	"github.com/poolbench/poolbench/internal/render/explaintext"
)

func checkWellFormedXML(t *testing.T, document string) {
	t.Helper()
	if err := xml.Unmarshal([]byte(document), new(struct{})); err != nil {
		t.Errorf("parsing the SVG: %v, expected well-formed XML:\n%s", err, document)
	}
}

// isConsistent reports whether the states before and after step index agree with its rule.
func isConsistent(trace explanation.FibTrace, index int) bool {
	s := trace.Steps[index]
	state := s.GetState(s.Worker - 1)
	switch s.Rule {
	case explanation.RuleFork:
		return strings.Contains(s.Description, " "+state.Deque[len(state.Deque)-1]+" ")
	case explanation.RuleStealIdle:
		return len(state.Stack) == 1
	case explanation.RulePopOwn, explanation.RuleStealAtJoin:
		task := state.Stack[len(state.Stack)-1]
		owner := 1 + slices.IndexFunc(trace.Steps[index-1].States, func(s explanation.WorkerState) bool { return slices.Contains(s.Deque, task) })
		return len(state.Stack) > 1 && owner > 0 && (owner == s.Worker) == (s.Rule == explanation.RulePopOwn)
	}
	return true
}

func listRules(trace explanation.FibTrace) (rules []string) {
	for _, s := range trace.Steps {
		rules = append(rules, s.Rule)
	}
	return rules
}

// The fake clock of synctest makes the workers overlap on a machine of any speed.
func TestRecordedStepsAreConsistentWithTheirRules(t *testing.T) {
	var actualRules []string
	for n, expected := range map[int]int{1: 1, 4: 3, 5: 5, MaxFib: 55} {
		synctest.Test(t, func(t *testing.T) {
			trace, err := RecordFib(n, 2)
			if err != nil || trace.Result != expected {
				t.Fatalf("fib(%d) = %d (error %v), expected %d", n, trace.Result, err, expected)
			}
			for index, s := range trace.Steps {
				if !isConsistent(trace, index) {
					t.Fatalf("step %d has the states %v, expected states that agree with rule %s:\n%s", index+1, s.States, s.Rule, (explaintext.FibTrace{FibTrace: trace}).RenderText())
				}
			}
			checkWellFormedXML(t, (explaintext.FibTrace{FibTrace: trace}).RenderSVG())
			actualRules = append(actualRules, listRules(trace)...)
		})
	}
	for _, expected := range []string{explanation.RuleFork, explanation.RuleStealIdle, explanation.RulePopOwn, explanation.RuleWaitAtJoin} {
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
	child := r.trace.Root.Children[0]
	grandchild := child.Children[0]

	r.recordStart(first, r.trace.Root)
	r.recordFork(1, child)
	r.recordStart(second, child)
	r.recordFork(2, grandchild)
	r.recordJoinStart(1, child)
	r.recordStart(first, grandchild)
	r.recordReturn(1, grandchild, 1)

	expected := []string{explanation.NoRule, explanation.RuleFork, explanation.RuleStealIdle, explanation.RuleFork, explanation.RuleEmptyDeque, explanation.RuleStealAtJoin, explanation.NoRule, explanation.RuleWaitAtJoin}
	if actual := listRules(r.trace); !slices.Equal(actual, expected) {
		t.Errorf("rules = %q, expected %q", actual, expected)
	}
	if actual := strings.Count((explaintext.FibTrace{FibTrace: r.trace}).RenderText(), waitSuffix); actual != 1 {
		t.Errorf("%d steps end in %q, expected 1:\n%s", actual, waitSuffix, (explaintext.FibTrace{FibTrace: r.trace}).RenderText())
	}
}
