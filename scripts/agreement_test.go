//go:build e2e && unix

package scripts_test

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func TestRegressAgreesWithGoTest(t *testing.T) {
	t.Parallel()
	corpus, err := filepath.Abs("testdata/corpus/corpus_test.go")
	requireNoError(t, err)
	lib := newLibrary(t, `cp "`+corpus+`" lib_test.go; go mod edit -go 1.24`)
	lib.environment += withoutRelinking(t)
	lib.runShell(tripleSteps)
	lib.assertRegress("--all --bench . --metrics allocs/op -- -short -scale 2 -benchtime 100ms", 1,
		"Environment allocs/op 20.00 → 60.00", "LoopRunsOnce allocs/op 1.000 → 1.000", "LazySetUp allocs/op 2.000 → 2.000",
		"Siblings/find allocs/op 1.000 → 3.000", "Route//users allocs/op 16.00 → 36.00", "Route//users/1 allocs/op 18.00 → 38.00",
		"Fraction allocs/op 0.000 → 900.0m", "StopTimer allocs/op 40.00 → 40.00", "7 regressions, 4 unchanged")
	lib.assertRegress("--bench . -- -count 3", 2, "-count cannot be passed to the test binary; use --count")
}

func TestRegressTakesNoSamplesOfIdenticalPackages(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, `mkdir other; echo 'package other' >other/other.go; echo text >README.md; echo text >input.txt
		echo 'package lib; import ("os"; "testing"); var input, _ = os.ReadFile("input.txt")
		func BenchmarkInput(b *testing.B) { report(b, len(input)) }' >input_test.go`)
	lib.environment += withoutRelinking(t)
	lib.runShell(`echo more >>README.md; echo 'var X int' >>other/other.go; sed -i.old '1s|^|// A comment.\
|' lib.go; rm lib.go.old`)
	lib.assertRegress("--bench 'Code|Input'", 0, "Input identical code and data", "No regression: 3 unaffected")
	lib.runShell("echo more >>input.txt")
	lib.assertRegress("--bench Input --metrics steps/op", 1, "5.000 → 10.00")
}

// Each benchmark but the last two gets worse without running a changed line.
func TestRegressCatchesIndirectChanges(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, `echo 'package lib; import _ "embed"
		const Size = 10
		type Record struct{ bytes [10]byte }
		var Table = buildTable()
		func buildTable() []int { return make([]int, 10) }
		//go:embed page.txt
		var Page string
		var State int
		func Fill() { State = 10 }
		func Unused() int { return 10 }' >lib.go; echo 10 >page.txt
		echo 'package lib; import ("testing"; "unsafe")
		func report(b *testing.B, steps int) { b.ReportMetric(float64(steps), "ns/op") }
		func BenchmarkConstant(b *testing.B) { report(b, Size) }
		func BenchmarkLayout(b *testing.B) { report(b, int(unsafe.Sizeof(Record{}))) }
		func BenchmarkTable(b *testing.B) { report(b, len(Table)) }
		func BenchmarkEmbed(b *testing.B) { report(b, len(Page)) }
		func BenchmarkState(b *testing.B) {
			b.Run("fills", func(b *testing.B) { Fill(); report(b, 1) })
			b.Run("reads", func(b *testing.B) { report(b, State) })
		}
		func BenchmarkOther(b *testing.B) { report(b, 1) }' >lib_test.go`)
	lib.environment += withoutRelinking(t)
	const flags = "--bench . --metrics sec/op"
	lib.runShell(`sed -i.old '/Unused/s/10/20/' lib.go; rm *.old`)
	lib.assertRegress(flags, 0, "no benchmark ran them: lib.Unused, lib.go:10", "Not all measured: 7 unaffected")
	lib.assertRegress(flags+" --all", 0, "Not all measured: 7 unchanged")
	lib.runShell(`sed -E -i.old '/Size|Record|Fill/s/10/20/' lib.go; rm *.old`)
	lib.assertRegress(flags, 1, "Constant sec/op 10.00n → 20.00n", "Layout sec/op 10.00n → 20.00n", "State/reads sec/op 10.00n → 20.00n", "3 regressions, 1 unchanged, 3 unaffected")
	lib.runShell(`git checkout -q .; sed -i.old '/make/s/10/20/' lib.go; rm *.old`)
	lib.assertRegress(flags, 1, "Regressed: Table.")
	lib.runShell(`git checkout -q .; echo 10 >>page.txt`)
	lib.assertRegress(flags, 1, "Regressed: Embed.")
}

// The build cache does not see a file that C includes from a subdirectory.
func TestRegressCatchesAChangeToIncludedC(t *testing.T) {
	t.Parallel()
	if exec.Command("sh", "-c", `command -v "$(go env CC)"`).Run() != nil {
		t.Skip("cgo needs a C compiler")
	}
	lib := newLibrary(t, `mkdir native; echo 'static int steps(void) { return 10; }' >native/steps.c
		printf 'package lib\n// #include "native/steps.c"\nimport "C"\nfunc Steps() int { return int(C.steps()) }\n' >lib.go`)
	lib.environment += withoutRelinking(t) + "export CGO_ENABLED=1; "
	lib.runShell("sed -i.old s/10/30/ native/steps.c; rm native/*.old")
	lib.assertRegress("--bench Code/n --metrics steps/op", 1, "10.00 → 30.00")
}

func TestRegressSeesLateReadsAndLateFailures(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, `mkdir corpus; echo a >corpus/0; echo a >corpus/1
		echo 'package lib; import ("fmt"; "os"; "testing")
		func BenchmarkCorpus(b *testing.B) { var text []byte; for i := 0; i < b.N && i < 2; i++ { text, _ = os.ReadFile(fmt.Sprint("corpus/", i)) }; report(b, len(text)) }
		func BenchmarkParent(b *testing.B) {
			runCount := 0
			b.Run("child", func(b *testing.B) { runCount++; report(b, 1) })
			if runCount == 3 && Steps() > 10 { b.Fatal("invariant") } // only a sample has three runs
		}' >late_test.go`)
	lib.environment += withoutRelinking(t)
	// If a pause made the first iteration take the whole benchtime, there would be no second one.
	const flags = " --metrics steps/op -- -benchtime 1m"
	lib.runShell("echo more >>corpus/1")
	lib.assertRegress("--bench Corpus"+flags, 1, "2.000 → 7.000")
	lib.runShell(tripleSteps)
	lib.assertRegress("--bench Parent"+flags, 1, "Parent/child was ok; now failed", "invariant")
}

func TestRegressBlamesAPanicBetweenSubBenchmarksOnTheirParent(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, `echo 'func BenchmarkParent(b *testing.B) {
		b.Run("child", func(b *testing.B) { report(b, 1) })
		panic(Steps())
	}' >>lib_test.go`)
	lib.environment += withoutRelinking(t)
	lib.runShell(tripleSteps)
	lib.assertRegress("--bench Parent --metrics steps/op --procs 2", 2, "Parent failed: panic: 30", "Nothing was compared: 2 failing")
}

func TestRegressGatesNestedModules(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, addNestedModule+`(cd bench; go mod edit -replace example.com/lib=..); go work init .`)
	lib.environment += withoutRelinking(t)
	lib.runShell(tripleSteps)
	lib.assertRegress("--bench Use --metrics sec/op", 1, "example.com/bench.Use sec/op 10.00n → 30.00n")
}

func TestRegressGeneratesIgnoredCode(t *testing.T) {
	t.Parallel()
	const flags = "--bench Code/n --metrics steps/op"
	lib := newLibrary(t, `cp lib.go lib.tmpl; printf 'lib.go\nassets\n' >.gitignore; mkdir assets; echo text >assets/page
		printf 'package lib\nimport "embed"\n//go:embed assets\nvar Assets embed.FS\n' >assets.go`)
	lib.environment += withoutRelinking(t)
	lib.runShell("sed -i.old s/10/30/ lib.tmpl lib.go; rm *.old")
	lib.assertRegress(flags, 2, "git ignores lib.go", "generated from lib.tmpl", "--generate")
	lib.assertRegress(flags+" --generate 'test -f lib.go || cp lib.tmpl lib.go'", 1, "10.00 → 30.00")
	lib.assertRegress(flags+" --generate true", 0, "the same copy of the Go files that git ignores, such as lib.go")
}

func TestRegressUsesTheBasesGoVersionUnderALocalToolchain(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, "go mod edit -go 1.21.3")
	lib.environment += "export GOTOOLCHAIN=local GOPROXY=off GOMODCACHE=$PWD/../modules; "
	lib.runShell(`go mod edit -go "$(go env GOVERSION | sed 's/^go//; s/ .*//')"`)
	lib.assertRegress("--bench Code", 2, "the toolchain of the base, whose go.mod names go1.21.3")
}

func TestRegressNamesABenchmarkThatHangsWhileItLogs(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, `echo 'package lib; import ("testing"; "time")
		func BenchmarkHangs(b *testing.B) { for Steps() > 10 { println("waiting"); time.Sleep(time.Second/10) } }' >hang_test.go`)
	lib.runShell(tripleSteps)
	lib.assertRegress("--bench Hangs --timeout 5s", 1, "Hangs was ok; now timeout", "| waiting")
}
