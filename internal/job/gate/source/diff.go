package source

import (
	"fmt"
	"go/token"
	"maps"
	"path"
	"slices"
	"strings"
)

// Inputs says which of the build's other files differ between the sides.
type Inputs struct {
	// HasChangedNativeCode is set if a file differs that assembly or C code may be, or may include.
	HasChangedNativeCode bool
	ChangedEmbedDirs     map[string]bool // the directories of the packages that embed a changed file
}

func (inputs Inputs) isChanged(d *Declaration) bool {
	if d.identifier == "C" || d.kind == token.FUNC && d.bodyOffset == 0 {
		return inputs.HasChangedNativeCode
	}
	return inputs.ChangedEmbedDirs[path.Dir(d.File)] && slices.ContainsFunc(d.tokens, func(word string) bool { return strings.HasPrefix(word, "//go:embed") })
}

// Match pairs the declarations of two sides, and marks those that differ.
func Match(base, head *Source, inputs Inputs) {
	for key, d := range head.declarations {
		if d.Counterpart = base.declarations[key]; d.Counterpart != nil {
			d.Counterpart.Counterpart = d
		}
	}
	matchRenamed(base.listSorted(), head.listSorted())
	for _, d := range slices.Concat(base.listSorted(), head.listSorted()) {
		d.IsEdited = d.Counterpart == nil || !slices.Equal(d.tokens, d.Counterpart.tokens) || inputs.isChanged(d)
		d.IsChanged = d.IsEdited && d.Counterpart != nil
		d.IsGlobal = d.IsEdited && (d.kind == token.VAR && slices.Contains(d.tokens, "=") || d.kind == token.IMPORT)
	}
	// A probe shows who runs a changed Go function, so only the other changes pass to those that mention them.
	head.propagate(func(d *Declaration) *bool { return &d.IsChanged }, false)
	for _, d := range head.declarations {
		if d.isDependent = d.IsEdited || d.IsChanged; d.Counterpart != nil {
			d.Counterpart.IsChanged = d.IsChanged
		}
	}
	head.propagate(func(d *Declaration) *bool { return &d.isDependent }, true)
	for _, d := range base.declarations {
		d.IsGlobal = d.IsGlobal || d.Counterpart == nil && (d.identifier == "init" || strings.Contains(d.identifier, "."))
	}
}

// propagate sets the flag of each declaration that mentions one whose flag is set, until there are no more.
// Only if followsCalls is set does a Go function pass its flag on, and then only its body counts, since every method names its type.
func (s *Source) propagate(getFlag func(*Declaration) *bool, followsCalls bool) {
	getScopedName := func(d *Declaration, name string) string {
		if token.IsExported(name) {
			return name
		}
		return path.Dir(d.File) + " " + name
	}
	var pending []*Declaration
	mentions := map[string][]*Declaration{}
	for _, d := range s.declarations {
		body := d.tokens
		if followsCalls && d.bodyOffset > 0 {
			body = body[slices.Index(body, "{")+1:]
		}
		for _, word := range body {
			if token.IsIdentifier(word) && word != "_" {
				mentions[getScopedName(d, word)] = append(mentions[getScopedName(d, word)], d)
			}
		}
		if *getFlag(d) {
			pending = append(pending, d)
		}
	}
	for ; len(pending) > 0; pending = pending[1:] {
		d := pending[0]
		if name := getScopedName(d, d.identifier[strings.LastIndex(d.identifier, ".")+1:]); followsCalls || d.bodyOffset == 0 {
			for _, user := range mentions[name] {
				if !*getFlag(user) {
					*getFlag(user), pending = true, append(pending, user)
				}
			}
			delete(mentions, name)
		}
	}
}

func (s *Source) listSorted() (declarations []*Declaration) {
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		declarations = append(declarations, s.files[name].declarations...)
	}
	return declarations
}

// matchRenamed pairs each removed function with the most similar added one, if there is one.
func matchRenamed(base, head []*Declaration) {
	isMatched := func(d *Declaration) bool { return d.Counterpart != nil || d.kind != token.FUNC || d.IsTest() }
	added := slices.DeleteFunc(head, isMatched)
	for _, old := range slices.DeleteFunc(base, isMatched) {
		var best *Declaration
		bestSimilarity := 0.6
		for _, d := range added {
			if similarity := getSimilarity(old.tokens, d.tokens); d.Counterpart == nil && similarity > bestSimilarity {
				best, bestSimilarity = d, similarity
			}
		}
		if best != nil {
			old.Counterpart, best.Counterpart = best, old
		}
	}
}

// getSimilarity returns the share of the pairs of adjacent tokens that a and b have in common.
func getSimilarity(a, b []string) float64 {
	counts := map[[2]string]int{}
	for i := 1; i < len(a); i++ {
		counts[[2]string{a[i-1], a[i]}]++
	}
	sharedCount := 0
	for i := 1; i < len(b); i++ {
		if key := [2]string{b[i-1], b[i]}; counts[key] > 0 {
			counts[key]--
			sharedCount++
		}
	}
	return float64(2*sharedCount) / float64(len(a)+len(b)-2)
}

// ListEdited returns the declarations that are edited. Match must have been called.
func (s *Source) ListEdited() []*Declaration {
	return slices.DeleteFunc(s.listSorted(), func(d *Declaration) bool { return !d.IsEdited })
}

// Instrument adds a probe to each function that depends on the change: a call of testing.HookReach with its index in probes.
// The first changedCount of those are edited or changed. The rest can only call one that is, which may alter how they are compiled.
// It returns the new text of each file that has a probe, by its path. No line number changes.
func (s *Source) Instrument() (texts map[string][]byte, probes []*Declaration, changedCount int) {
	var callers []*Declaration
	for _, d := range s.listSorted() {
		if d.bodyOffset > 0 && (d.IsEdited || d.IsChanged) {
			probes = append(probes, d)
		} else if d.bodyOffset > 0 && d.isDependent {
			callers = append(callers, d)
		}
	}
	changedCount, probes, texts = len(probes), append(probes, callers...), map[string][]byte{}
	for name := range s.files {
		file := s.files[name]
		text := append(slices.Clone(file.text[:file.packageOffset]), `; import poolbenchHook "testing"`...)
		offset := file.packageOffset
		for _, d := range file.declarations {
			if d.bodyOffset > 0 && d.isDependent {
				text, offset = fmt.Appendf(text, "%spoolbenchHook.HookReach(%d);", file.text[offset:d.bodyOffset], slices.Index(probes, d)), d.bodyOffset
			}
		}
		if offset > file.packageOffset {
			texts[name] = append(text, file.text[offset:]...)
		}
	}
	return texts, probes, changedCount
}
