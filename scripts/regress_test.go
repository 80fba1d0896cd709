//go:build e2e && unix

package scripts_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// unlimitedBudget lets regress sample until it has a verdict, however slow the machine is.
const unlimitedBudget = " --budget 1h "

// withoutRelinking returns a script prefix that puts a wrapper of go on PATH. The wrapper
// copies the first executable when go tool link is called, so that a program is linked once and not for each
// code layout. A verdict takes at least eight links, which take over a second each for poolbench.
func withoutRelinking(t *testing.T) string {
	t.Helper()
	directory := t.TempDir()
	writeFile(t, filepath.Join(directory, "wrapper"), `#!/bin/sh
		[ "$1 $2" = "tool link" ] || exec "$REAL_GO" "$@"
		eval "output=\${$(($# - 1))}"
		first=${output%/*/*}/0/${output##*/}
		[ "$first" = "$output" ] || { cp "$first" "$output.new" && mv "$output.new" "$output"; }`)
	// A file that this process wrote can be open in a child that it is starting, and then fails with ETXTBSY.
	runShell(t, directory, "cp wrapper go; chmod +x go")
	return `export REAL_GO="$(command -v go)" PATH="` + directory + `:$PATH"; `
}

// libraryBenchmarks report constants, so no test depends on measured times.
const libraryBenchmarks = `package lib
import ("fmt"; "io/ioutil"; "os"; "testing")
func TestMain(m *testing.M) { fmt.Println("Unit steps/op better=lower"); os.Exit(m.Run()) }
func report(b *testing.B, steps int) { b.ReportMetric(float64(steps), "steps/op"); b.ReportMetric(1e9, "ns/op") }
func BenchmarkCode(b *testing.B) {
	b.Run("n=1/a+b", func(b *testing.B) { for b.Loop() {}; report(b, Steps()) })
	b.Run("size-2", func(b *testing.B) { fmt.Print("no newline"); report(b, 5) })
}
func BenchmarkData(b *testing.B) {
	text, err := ioutil.ReadFile("testdata/input")
	if err != nil { b.Fatal(err) }
	ioutil.WriteFile("untracked", nil, 0600)
	report(b, len(text))
}
func BenchmarkSkips(b *testing.B) { b.Skip("not here") }
`

// Scripts that edit a library.
const (
	tripleSteps     = "sed -i.old s/10/30/ lib.go; rm lib.go.old"
	addNestedModule = `mkdir bench; printf 'module example.com/bench\ngo 1.18\nrequire example.com/lib v1.0.0\n' >bench/go.mod
		echo 'package bench; import ("testing"; "example.com/lib"); func BenchmarkUse(b *testing.B) { b.ReportMetric(float64(lib.Steps()), "ns/op") }' >bench/use_test.go
		`
)

// A library is a user's git repository, with benchmarks.
type library struct {
	t         *testing.T
	directory string
	// environment prefixes a script. It adds poolbench to PATH, and sets TMPDIR to ../temp.
	environment string
}

// newLibrary runs setUpScript in the library before its only commit.
func newLibrary(t *testing.T, setUpScript string) library {
	t.Helper()
	requireTemplate(t)
	root := t.TempDir()
	lib := library{
		t:         t,
		directory: filepath.Join(root, "the lib"),
		environment: fmt.Sprintf(`export PATH="%s/bin:$PATH" TMPDIR="%s/temp" GOCACHE="$(go env GOCACHE)" XDG_CACHE_HOME="%[2]s/cache"; `,
			template.directory, root),
	}
	requireNoError(t, os.Mkdir(filepath.Join(root, "temp"), 0o700))
	for path, content := range map[string]string{
		"go.mod":         "module example.com/lib\ngo 1.16\n",
		"lib.go":         "package lib; func Steps() int { return 10 }\n",
		"lib_test.go":    libraryBenchmarks,
		"testdata/input": "data\n",
	} {
		writeFile(t, filepath.Join(lib.directory, path), content)
	}
	lib.runShell("git init -q -b main\n" + setUpScript + "\ngit add -A; git commit -qm first")
	return lib
}

func (l library) runShell(script string, expectedStatuses ...int) string {
	l.t.Helper()
	return runShell(l.t, l.directory, l.environment+script, expectedStatuses...)
}

// assertRegress runs regress and checks its output, in which each run of white space counts
// as one space. The checkout and the temporary directory must be unchanged afterwards.
func (l library) assertRegress(arguments string, expectedStatus int, expectedSubstrings ...string) {
	l.t.Helper()
	const printState = "git status --short --ignored; git diff; ls ../temp"
	before := l.runShell(printState)
	if strings.Contains(arguments, "--bench") && !strings.Contains(arguments, " -- ") {
		arguments += " -- -benchtime 1ms"
	}
	output := l.runShell("poolbench regress --verbose"+unlimitedBudget+arguments, expectedStatus)
	assertContains(l.t, strings.Join(strings.Fields(output), " "), expectedSubstrings...)
	assertEqual(l.t, "state of the checkout and TMPDIR", l.runShell(printState), before)
}

func TestRegressDetectsChangesToCodeAndData(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, "")
	lib.assertRegress("--bench .", 0, "the same program with the same files")
	lib.assertRegress("--main .", 2, "the library lib, not a program")
	lib.runShell(tripleSteps + "; echo longer data >testdata/input")
	lib.assertRegress("--bench . --metrics steps/op,sec/op --out ../out", 1,
		"REGRESSION Code/n=1/a+b steps/op 10.00 → 30.00", "Data steps/op 5.000 → 12.00", "SKIPPED Skips", "Code/size-2 sec/op")
	assertContains(t, lib.runShell("poolbench compare ../out/base/bench.txt ../out/head/bench.txt --metrics steps/op", 1), "2 regressions")
	assertContains(t, lib.runShell("poolbench compare ../out", 1), "2 regressions, 1 skipped, 4 unchanged")
	assertContains(t, lib.runShell("poolbench compare ../out --threshold 170%", 1), "1 regression")
}

func TestRegressAppliesItsBudgetAndFilters(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, "")
	lib.runShell(tripleSteps)
	lib.assertRegress("--bench . --budget 1ns", 2, "too few samples", "Undecided")
	lib.assertRegress("--bench Nothing", 2, "no benchmark in ./... matches")
	lib.assertRegress("--bench Code --skip a.b --metrics steps/op --count 1", 0, "Not all measured: 1 unaffected")
}

func TestRegressReportsFailedAddedAndRemovedBenchmarks(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, `echo 'func BenchmarkGone(b *testing.B) {}' >>lib_test.go`)
	lib.runShell(`git mv testdata/input testdata/renamed; sed -i.old s/BenchmarkGone/BenchmarkNew/ lib_test.go; rm *.old
		echo 'package lib; import "testing"; func BenchmarkPanics(b *testing.B) { panic("boom") }' >a_test.go`)
	lib.assertRegress("--bench 'Data|Gone|Panics'", 1, "Data was ok; now failed", "REMOVED Gone", "Panics added, and failed", "boom", "a_test.go:1")
}

func TestRegressRunsTheWorkingTreesBenchmarksOnBothSides(t *testing.T) {
	t.Parallel()
	const flags = "--bench Code/n --metrics steps/op --count 1"
	lib := newLibrary(t, `echo 'package lib' >old_test.go`)
	lib.environment += withoutRelinking(t)
	lib.runShell(tripleSteps + `; git rm -q old_test.go; sed -i.old 's|report(b, Steps())|report(b, Steps()/10)|' lib_test.go; rm *.old`)
	lib.assertRegress(flags, 1, "1.000 → 3.000", "built with the head's test files")

	lib.runShell(`git checkout -q lib_test.go; sed -i.old 's|for b.Loop() {};|for b.Loop() {}; if Steps() < 30 { b.Fatal("old") };|' lib_test.go; rm *.old`)
	lib.assertRegress(flags, 1, "10.00 → 30.00", "has no result at the base, so each side ran its own version")

	lib.runShell(`echo 'func New() {}' >>lib.go; echo 'var _ = New' >>lib_test.go; echo more >>testdata/input`)
	lib.assertRegress(flags, 1, "10.00 → 30.00", "do not compile at the base", "edits in lib_test.go", "testdata of example.com/lib differs")
}

func TestRegressPassesFirstAndRepairedBenchmarks(t *testing.T) {
	t.Parallel()
	const flags = "--bench Code/n --metrics steps/op --count 1"
	first := newLibrary(t, "mv lib_test.go ..")
	first.runShell(`mv ../lib_test.go .; echo 'func New() {}' >>lib.go; echo 'var _ = New' >>lib_test.go`)
	first.assertRegress(flags, 0, "ADDED Code/n=1/a+b")

	repaired := newLibrary(t, "cp lib_test.go ..; echo 'var _ = missing' >>lib_test.go")
	repaired.environment += withoutRelinking(t)
	repaired.runShell("cp ../lib_test.go .")
	repaired.assertRegress(flags, 0, "own tests of example.com/lib do not compile", "No regression: 1 unaffected")
}

func TestRegressFailsIfABenchmarkFailsOnBothSides(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, "rm -r testdata")
	lib.environment += withoutRelinking(t)
	lib.runShell("echo '// a comment' >>lib.go")
	lib.assertRegress("--bench 'Data|Code/n' --metrics steps/op --count 1", 2, "open testdata/input", "Not all compared", "1 benchmark failed on both sides")
}

func TestRegressKeepsQuotedLinkerFlags(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, `echo 'package lib; var Text string; func Steps() int { return 10*len(Text) }' >lib.go`)
	lib.environment += withoutRelinking(t) + `export GOFLAGS="$GOFLAGS -coverpkg=all '-ldflags=all=-X example.com/lib.Text=ab'"; `
	lib.runShell(tripleSteps)
	lib.assertRegress("--bench Code/n --metrics steps/op --count 1", 1, "20.00 → 60.00")
}

func TestRegressUsesEachRevisionsVendorDirectory(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, `mkdir ../dep; printf 'module example.com/dep\ngo 1.16\n' >../dep/go.mod
		echo 'package dep; const Steps = 10' >../dep/dep.go
		echo 'package lib; import "example.com/dep"; func Steps() int { return dep.Steps }' >lib.go
		go mod edit -require example.com/dep@v1.0.0 -replace example.com/dep=../dep; go mod vendor`)
	lib.runShell("sed -i.old s/10/30/ ../dep/dep.go; go mod edit -require example.com/dep@v1.1.0; go mod vendor")
	lib.assertRegress("--bench Code/n --metrics steps/op --count 1", 1, "10.00 → 30.00")
}

func TestRegressUsesAWorkspaceAboveTheRepository(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, addNestedModule+`(cd ..; go work init "$PWD/the lib" "./the lib/bench"); sed -i.old /require/d bench/go.mod`)
	lib.runShell(tripleSteps)
	lib.assertRegress("--bench Use ./bench --metrics sec/op --count 1", 1, "10.00n → 30.00n")
}

func TestRegressRejectsAChangeToAReplacedModule(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, addNestedModule+`mkdir ../published; cp go.mod lib.go ../published
		(cd bench; go mod edit -replace example.com/lib=../../published)`)
	lib.runShell(tripleSteps)
	assertContains(t, lib.runShell("cd bench; poolbench regress --base main --bench .", 2), "lib.go has changed, but the build takes its module, example.com/lib, from")
}

func TestRegressBuildsTheNewMainPackageAtABaseThatLacksIt(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, "")
	lib.environment += withoutRelinking(t)
	// The version is part of the build cache key. This is the one that go mod tidy
	// chooses in docs/own.md, so the two tests share their compiled packages.
	const version = "v0.0.0-00010101000000-000000000000"
	lib.runShell(fmt.Sprintf(`poolbench="%s/origin"; module=$(cd "$poolbench" && go list -m)
		mkdir gate; cp "$poolbench/examples/ownpool/main.go" gate; cp "$poolbench/go.sum" .
		sed '1s|.*|module example.com/lib|; /^tool/d' "$poolbench/go.mod" >go.mod
		go mod edit -require "$module@%s" -replace "$module=$poolbench"`, template.directory, version))
	lib.assertRegress("--main ./gate --pools mine --metrics allocs/op --count 1 --out ../out"+smallScenario, 0, "The base has no ./gate", "No regression: 1 unchanged")
}

func TestRegressReportsFailedAddedAndRemovedPools(t *testing.T) {
	t.Parallel()
	clone := newClone(t)
	runShell(t, clone, `scripts/plant.sh deadlock; sed -i.old 's/"mine"/"renamed"/' examples/ownpool/main.go`)
	// --pools could not name both mine and renamed, since each side has only one of them.
	otherPools := runShell(t, clone, `bin/poolbench list | awk 'NR > 1 && !NF { exit } NR > 1 && /^[^ ]/ && $1 != "channel" { print $1 }'`)
	output := runShell(t, clone, "bin/poolbench regress --verbose --base HEAD --main ./examples/ownpool --metrics allocs/op"+smallScenario+
		"--except "+strings.Join(strings.Fields(otherPools), ","), 1)
	assertContains(t, output, "now deadlock", "ADDED\nrenamed", "REMOVED\nmine")
	assertContains(t, runShell(t, clone, "bin/poolbench regress --base nowhere", 2), "not a commit")
}

func TestInterruptedRegressRemovesItsTemporaryFiles(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, `echo 'package lib; import ("os"; "testing"; "time")
		func BenchmarkBlocks(b *testing.B) { os.WriteFile(os.Getenv("STARTED_FILE"), nil, 0600); time.Sleep(time.Hour) }' >block_test.go`)
	lib.runShell(tripleSteps)
	startedFile := filepath.Join(lib.directory, "..", "started")
	cmd := newShellCommand(t, lib.directory, lib.environment+"exec poolbench regress --base main --bench Blocks --timeout 1h")
	var stderr strings.Builder
	cmd.Stderr, cmd.Env = &stderr, append(cmd.Env, "STARTED_FILE="+startedFile)
	requireNoError(t, cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }() // at the latest after waitTimeout

	for _, err := os.Stat(startedFile); err != nil; _, err = os.Stat(startedFile) {
		select {
		case exitError := <-exited:
			t.Fatalf("regress exited (error: %v), expected it to start BenchmarkBlocks\n%s", exitError, &stderr)
		case <-time.After(10 * time.Millisecond):
		}
	}
	requireNoError(t, cmd.Process.Signal(os.Interrupt))
	assertEqual(t, "result of regress", fmt.Sprint(<-exited), "exit status 2")
	assertEqual(t, "files in TMPDIR", lib.runShell("ls ../temp"), "")
	if expected := "poolbench: interrupt signal received\n"; !strings.HasSuffix(stderr.String(), expected) {
		t.Errorf("got the standard error %q, expected the suffix %q", &stderr, expected)
	}
}
