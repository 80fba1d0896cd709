package source

import (
	"go/parser"
	"go/token"
	"strings"
	"testing"
)

const baseText = `package p
import _ "embed"
const small, large = 1, 2
const ( first = iota; second )
type record struct{ a int }
type table [small]record
var cache = build()
//go:embed file
var page string
func build() int { return 1 }
func useCache() int { return cache }
func useSecond() int { return second }
func useTable(t table) int { return len(t) }
func usePage() string { return page }
func native()
func useNative() { native() }
func (r *record) get() int { return r.a }
func other() {}
`

func TestInstrumentProbesWhatDependsOnTheChange(t *testing.T) {
	for _, test := range []struct {
		old, new         string
		inputs           Inputs
		changed, callers string
	}{
		{old: "func other", new: "// A comment.\nfunc other"},
		{old: "func other", new: "//go:noinline\nfunc other", changed: "other"},
		{old: "return 1", new: "return 2", changed: "build", callers: "useCache"},
		{old: "= build()", new: "= 5", changed: "useCache"},
		{old: "iota;", new: "iota; inserted;", changed: "useSecond"},
		{old: "1, 2", new: "9, 2", changed: "useTable"},
		{old: "{ a int }", new: "{ padding [99]int; a int }", changed: "useTable (*record).get"},
		{inputs: Inputs{ChangedEmbedDirs: map[string]bool{".": true}}, changed: "usePage"},
		{inputs: Inputs{HasChangedNativeCode: true}, changed: "useNative"},
	} {
		base, head := New(""), New("")
		base.addFile("p.go", []byte(baseText))
		head.addFile("p.go", []byte(strings.Replace(baseText, test.old, test.new, 1)))
		Match(base, head, test.inputs)
		texts, probes, changedCount := head.Instrument()
		var names []string
		for _, d := range probes {
			names = append(names, d.identifier)
		}
		if changed, callers := strings.Join(names[:changedCount], " "), strings.Join(names[changedCount:], " "); changed != test.changed || callers != test.callers {
			t.Errorf("%q, %+v: got the changed %q and the callers %q, expected %q and %q", test.new, test.inputs, changed, callers, test.changed, test.callers)
		}
		for name, text := range texts {
			if _, err := parser.ParseFile(token.NewFileSet(), name, text, 0); err != nil {
				t.Errorf("%q: got %v, expected valid Go:\n%s", test.new, err, text)
			}
		}
	}
}
