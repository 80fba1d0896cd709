package cause

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/poolbench/poolbench/internal/job/gate/source"
)

const baseSource = `package lib
func Outer() {
	parse()
	store()
}
func parse() {
	first := scan(1, 2, 3)
	use(first, "some", "more", "tokens")
}
func store() { write() }
`

// In headSource, the lines have moved, and parse is renamed and calls a new helper.
const headSource = `package lib

func Outer() {
	decode()
	store()
}
func decode() {
	first := scan(1, 2, 3)
	validate()
	use(first, "some", "more", "tokens")
}
func store() { write() }
func validate() { for {} }
`

// A stack is a sample count, and the lines of lib.go below runtime.mallocgc, innermost first.
type stack struct {
	count int64
	lines []int64
}

// newSide puts all frames of a stack in one location, as if they were inlined, with the paths of -trimpath.
func newSide(t *testing.T, text string, stacks ...stack) Side {
	t.Helper()
	top := t.TempDir()
	side := Side{source.New(top), new(profile.Profile)}
	if err := os.WriteFile(filepath.Join(top, "lib.go"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := side.AddPackage("example.com/lib", ".", []string{"lib.go"}); err != nil {
		t.Fatal(err)
	}
	for _, s := range stacks {
		location := &profile.Location{Line: []profile.Line{{Function: &profile.Function{Filename: "runtime/malloc.go"}, Line: 3}}}
		for _, line := range s.lines {
			location.Line = append(location.Line, profile.Line{Function: &profile.Function{Filename: "example.com/lib@v1.0.0/lib.go"}, Line: line})
		}
		side.Profile.Sample = append(side.Profile.Sample, &profile.Sample{Value: []int64{s.count}, Location: []*profile.Location{location}})
	}
	return side
}

func TestFind(t *testing.T) {
	for name, test := range map[string]struct {
		source   string
		stacks   []stack
		ratio    float64
		expected string
	}{
		"a renamed function with a new helper": {headSource, []stack{{500, []int64{8, 4}}, {500, []int64{12, 5}}, {200, []int64{13, 9, 4}}}, 1.2, "[{lib.decode lib.go 9 1 true}]"},
		"a slower dependency":                  {baseSource, []stack{{500, []int64{7, 3}}, {700, []int64{10, 4}}}, 1.2, "[{lib.store lib.go 10 1 false}]"},
		"too few samples":                      {baseSource, []stack{{5, []int64{7, 3}}, {7, []int64{10, 4}}}, 1.2, "[]"},
		"no more CPU time":                     {headSource, []stack{{500, []int64{8, 4}}, {500, []int64{12, 5}}}, 1, "[]"},
	} {
		base, head := newSide(t, baseSource, stack{500, []int64{7, 3}}, stack{500, []int64{10, 4}}), newSide(t, test.source, test.stacks...)
		source.Match(base.Source, head.Source, source.Inputs{})
		if actual := fmt.Sprint(Find(base, head, 0, test.ratio, true)); actual != test.expected {
			t.Errorf("%s: got %s, expected %s", name, actual, test.expected)
		}
	}
}
