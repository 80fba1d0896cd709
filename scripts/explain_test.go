//go:build e2e && unix

package scripts_test

import "testing"

func TestRegressNamesTheFunctionThatAllocates(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, `printf 'package lib\nvar sink []byte\nfunc Steps() int {\n\tsink = make([]byte, 64)\n\treturn 10\n}\n' >lib.go
		echo 'func BenchmarkSteps(b *testing.B) { for i := 0; i < b.N; i++ { Steps() } }' >>lib_test.go`)
	lib.environment += withoutRelinking(t)
	lib.runShell(`sed -i.old 's/return 10/sink = make([]byte, 32); &/' lib.go; rm *.old`)
	lib.assertRegress("--bench Steps --metrics allocs/op --threshold 500%,allocs/op=0% --out ../out --json -- -benchtime 20ms", 1,
		`"verdict": "regression"`, `"change": 1,`, `"function": "lib.Steps", "file": "lib.go", "line": 5, "share": 1`)
	assertContains(t, readFile(t, lib.directory+"/../out/summary.md"), "- 100% in lib.Steps, lib.go:5")
	assertContains(t, lib.runShell("poolbench compare ../out --json --metrics B/op", 0, 1, 2), `"old": 64`, `"new": 96`)
	assertContains(t, lib.runShell("poolbench history ../out; git status --short"), "Steps allocs/op: a step of +100% began at")
	assertEqual(t, "git status", lib.runShell("git status --short"), " M lib.go\n")
}

func TestRegressBisectsThroughAMergeAndABrokenCommit(t *testing.T) {
	t.Parallel()
	lib := newLibrary(t, "")
	lib.environment += withoutRelinking(t)
	lib.runShell(`commit() { git add -A; git commit -qm "$1"; }
		git checkout -qb side; echo 1 >notes; commit before; ` + tripleSteps + `; commit slower
		git checkout -qb topic main; echo broken >broken.go; commit broken; rm broken.go; commit repaired
		git merge -q --no-ff -m merge side; echo 2 >notes; commit after; git checkout -q main`)
	lib.assertRegress("--head topic --bisect --bench Code/n --metrics steps/op", 1, "since "+lib.runShell("git rev-parse --short=12 side")[:12]+": slower")
}

func TestRegressAcceptsASlowdownUpToItsTrailer(t *testing.T) {
	t.Parallel()
	const flags = "--bench Code/n --metrics steps/op"
	lib := newLibrary(t, "")
	lib.environment += withoutRelinking(t)
	lib.runShell("git checkout -qb topic; " + tripleSteps + "; git commit -qam slower -m 'Accept-Slowdown: ^Code/ 150%'")
	lib.assertRegress(flags+" --skip Nothing", 1, "accepts 150%", "Regressed: Code/n=1/a+b.", `--skip "Nothing" matches nothing`)
	lib.runShell("git commit -q --allow-empty -m more -m 'accept-slowdown: BenchmarkCode 250%'")
	lib.assertRegress(flags, 0, "ACCEPTED Code/n=1/a+b steps/op 10.00 → 30.00", "accepts 250%", "1 accepted")
	lib.runShell("git commit -q --allow-empty -m more -m 'Accept-Slowdown: 20%'")
	lib.assertRegress(flags, 2, `malformed trailer "Accept-Slowdown: 20%"`)
}
