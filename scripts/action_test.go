//go:build e2e && unix

package scripts_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// actionEnvironment prefixes a script with the variables of a GitHub job that has no event.
const actionEnvironment = `unset GITHUB_EVENT_NAME GATE_BASE GATE_BEFORE GATE_PULL_BASE GATE_PULL_HEAD
	export GITHUB_OUTPUT=../output GITHUB_STEP_SUMMARY=../summary RUNNER_TEMP="$(dirname "$PWD")"
	`

func TestActionGatesAPush(t *testing.T) {
	t.Parallel()
	root := filepath.Dir(newClone(t))
	runShell(t, root, `(cd origin; scripts/plant.sh deadlock; git commit -qam deadlock); git clone -q --depth 1 "file://$PWD/origin" pushed`)
	pushed := filepath.Join(root, "pushed")
	output := runShell(t, pushed, actionEnvironment+`GATE_MAIN=./cmd/poolbench GATE_SUITE=ci sh "../a clone/scripts/gate.sh" --pools channel`+smallScenario, 1)
	assertContains(t, output, "was ok; now deadlock")
	assertContains(t, runShell(t, pushed, `cat ../summary; . ../output; ls "$results"`), "<summary>regression", "summary.md")
	assertEqual(t, "git status", runShell(t, pushed, "git status --short --ignored"), "")
}

func TestActionGatesUncommittedChangesInAShallowClone(t *testing.T) {
	t.Parallel()
	const printCheckoutState = "git status --short; git stash list; git diff"
	clone := newClone(t)
	runShell(t, clone, "scripts/plant.sh slow:2000:2000; echo 'package channel' >impls/channel/new.go")
	before := runShell(t, clone, printCheckoutState)
	output := runShell(t, clone, actionEnvironment+withoutRelinking(t)+"GATE_MAIN=./cmd/poolbench GATE_BASE="+template.parentCommit+
		" scripts/gate.sh --pools channel --metrics sec/op --threshold 200%"+smallScenario+unlimitedBudget, 1)
	assertContains(t, output, "REGRESSION", "sec/op")
	assertContains(t, runShell(t, clone, `cat ../summary; . ../output; make -s stat OUT="$results"`), "<summary>regression", "vs base")
	assertEqual(t, "state of the checkout", runShell(t, clone, printCheckoutState), before)
}

// Here the action builds a stub of poolbench, which prints its arguments and environment.
func TestActionChoosesTheBaseAndPassesItsInputs(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	writeFile(t, filepath.Join(root, "action/scripts/gate.sh"), readFile(t, "gate.sh"))
	writeFile(t, filepath.Join(root, "action/go.mod"), "module stub\n")
	writeFile(t, filepath.Join(root, "action/cmd/poolbench/main.go"), `package main
		import ("fmt"; "os")
		func main() { fmt.Printf("%q %s %s", os.Args[1:], os.Getenv("GOTOOLCHAIN"), os.Getenv("GOFLAGS")) }`)
	commits := strings.Fields(runShell(t, root, `git init -q -b main origin; cd origin
		create_commit() { git commit -q --allow-empty -m "$1"; git rev-parse HEAD; }
		create_commit first; git tag -am v1 v1
		git checkout -qb topic; create_commit topic
		git checkout -q main; create_commit second
		git checkout -qb merged; git merge -q --no-ff -m merge topic`))
	first, topic, second := commits[0], commits[1], commits[2]
	for _, test := range []struct {
		branch, variables, expectedOutput string
		expectedStatus                    int
	}{
		{"merged", "GATE_PULL_BASE=" + first + " GATE_PULL_HEAD=" + topic, "--base=" + second, 0},
		{"topic", "GATE_PULL_BASE=" + second + " GATE_PULL_HEAD=" + topic + " GATE_BEFORE=" + first, "--base=" + first, 0},
		{"merged", "GATE_BEFORE=" + first, "--base=" + first, 0},
		{"main", "GATE_BEFORE=0000000000", "--base=" + first, 0},
		{"merged", "GATE_BASE=v1", "--base=" + first, 0},
		{"topic", "GATE_BASE=origin/main", "--base=" + first, 0},
		{"main", "GATE_BASE=v1 GATE_HEAD=topic GATE_BISECT=true", `"--head=` + topic + `" "--bisect"`, 0},
		{"main", "GOTOOLCHAIN=local GOFLAGS=-mod=vendor", `"--bench=." "--" "./..."] local -mod=vendor`, 0},
		{"main", `GATE_SKIP='a b|$(c)' GATE_BENCH='-x;*' GATE_PACKAGES='./a *'`, `"--skip=a b|$(c)" "--bench=-x;*" "--" "./a" "*"]`, 0},
		{"main", "GIT_TEST_ASSUME_DIFFERENT_OWNER=1", "--base=" + first, 0},
		{"main", "GATE_BASE=nowhere", "cannot fetch the base nowhere", 2},
		{"main", "GATE_SUITE=ci", "suite needs main", 2},
		{"main", "GITHUB_EVENT_NAME=pull_request_target", "Use the event pull_request", 2},
		{"v1", "", "first commit", 2},
	} {
		// An unquoted * would expand to the file.
		runShell(t, root, `rm -rf clone; git clone -q --depth 1 --no-tags -b `+test.branch+` "file://$PWD/origin" clone; touch clone/file`)
		output := runShell(t, filepath.Join(root, "clone"), actionEnvironment+test.variables+" sh ../action/scripts/gate.sh", test.expectedStatus)
		assertContains(t, output, test.expectedOutput)
	}
}

func TestActionSetsEveryVariableOfItsScript(t *testing.T) {
	t.Parallel()
	action := readFile(t, "../action.yml")
	for _, variable := range regexp.MustCompile(`GATE_[A-Z_]+`).FindAllString(readFile(t, "gate.sh"), -1) {
		assertContains(t, action, variable+": ${{")
	}
}
