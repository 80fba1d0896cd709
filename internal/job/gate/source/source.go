// Package source finds the declarations that differ between two copies of a repository.
//
// It compares tokens, and follows a change through the names that a declaration mentions.
// Names are not resolved, so it can mark too much as changed, and never too little.
package source

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Source is the repository's part of one side's build.
type Source struct {
	top          string
	directories  map[string]string       // relative to top, by import path
	files        map[string]*sourceFile  // by path relative to top, with slashes
	declarations map[string]*Declaration // by directory and name
}

type sourceFile struct {
	text          []byte
	lines         []string
	packageOffset int // of the end of the package clause
	declarations  []*Declaration
}

// A Declaration is a function, or a constant, variable, type or import of a package.
type Declaration struct {
	Name, File string // Name is as in a stack trace
	Line       int
	// Counterpart is the declaration on the other side, under any name. It is nil for one that was added or removed.
	Counterpart *Declaration
	IsEdited    bool // its own text differs, or it has no counterpart
	// IsChanged is set if it differs from its counterpart, or uses a constant, variable, type or native code that does.
	IsChanged bool
	// IsGlobal is set if its edit can affect code that does not mention it: it is an import or a
	// variable with an initializer, which runs in any case, or it is a method or an init function that was removed.
	IsGlobal bool

	isDependent bool        // it is edited, or mentions a declaration that is dependent
	kind        token.Token // FUNC, CONST, VAR, TYPE or IMPORT
	identifier  string
	lastLine    int
	tokens      []string
	bodyOffset  int // of the start of its body; 0 unless it is a function that is written in Go
}

// IsTest reports whether d is in a test file.
func (d *Declaration) IsTest() bool { return strings.HasSuffix(d.File, "_test.go") }

// New returns an empty Source for the copy of a repository at top.
func New(top string) *Source {
	return &Source{top: top, directories: map[string]string{}, files: map[string]*sourceFile{}, declarations: map[string]*Declaration{}}
}

// AddPackage parses the named files in directory, which is relative to the top.
func (s *Source) AddPackage(importPath, directory string, fileNames []string) error {
	s.directories[importPath] = filepath.ToSlash(directory)
	for _, fileName := range fileNames {
		if name := path.Join(filepath.ToSlash(directory), fileName); s.files[name] == nil && !filepath.IsAbs(fileName) {
			text, err := os.ReadFile(filepath.Join(s.top, name))
			if err != nil {
				return err
			}
			s.addFile(name, text)
		}
	}
	return nil
}

func (s *Source) addFile(name string, text []byte) {
	fileSet := token.NewFileSet()
	syntax, _ := parser.ParseFile(fileSet, name, text, parser.SkipObjectResolution|parser.ParseComments) // the build reports an error
	getPosition := func(position token.Pos) token.Position { return fileSet.PositionFor(position, false) }
	file := &sourceFile{text: text, lines: strings.Split(string(text), "\n"), packageOffset: getPosition(syntax.Name.End()).Offset}
	s.files[name] = file
	imports := map[string]string{} // by local name, so that a use of another package differs
	for _, spec := range syntax.Imports {
		imports[cmp.Or(spec.Name, ast.NewIdent(path.Base(strings.Trim(spec.Path.Value, `"`)))).Name] = spec.Path.Value
	}
	delete(imports, "_")
	delete(imports, "C")
	visitDeclarations(syntax, func(kind token.Token, identifier string, node ast.Node, doc *ast.CommentGroup) {
		start, end := getPosition(node.Pos()), getPosition(node.End())
		d := &Declaration{Name: syntax.Name.Name + "." + identifier, File: name, Line: start.Line, kind: kind, identifier: identifier, lastLine: end.Line}
		if doc != nil { // which may have directives
			start = getPosition(doc.Pos())
		}
		for _, word := range listTokens(text[start.Offset:max(end.Offset, start.Offset)], identifier == "C") {
			d.tokens = append(d.tokens, cmp.Or(imports[word], word))
		}
		if function, _ := node.(*ast.FuncDecl); function != nil && function.Body != nil {
			d.bodyOffset = getPosition(function.Body.Lbrace).Offset + 1
		}
		key := path.Dir(name) + " " + d.Name
		for count := 1; s.declarations[key] != nil; count++ { // as for init and _
			key = fmt.Sprint(path.Dir(name), " ", d.Name, " ", count)
		}
		file.declarations, s.declarations[key] = append(file.declarations, d), d
	})
}

// visitDeclarations calls visit with each name that file declares. An import counts only if it is blank or cgo's.
func visitDeclarations(file *ast.File, visit func(kind token.Token, identifier string, node ast.Node, doc *ast.CommentGroup)) {
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			name := decl.Name.Name
			if decl.Recv.NumFields() > 0 {
				receiver, _, _ := strings.Cut(types.ExprString(decl.Recv.List[0].Type), "[")
				if strings.HasPrefix(receiver, "*") {
					receiver = "(" + receiver + ")"
				}
				name = receiver + "." + name
			}
			visit(token.FUNC, name, decl, decl.Doc)
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.ValueSpec:
					for _, name := range spec.Names {
						if len(decl.Specs) == 1 || decl.Tok == token.CONST && usesIota(decl) {
							visit(decl.Tok, name.Name, decl, decl.Doc)
						} else {
							visit(decl.Tok, name.Name, spec, spec.Doc)
						}
					}
				case *ast.TypeSpec:
					visit(decl.Tok, spec.Name.Name, spec, nil)
				case *ast.ImportSpec:
					if spec.Path.Value == `"C"` {
						visit(decl.Tok, "C", decl, decl.Doc)
					} else if spec.Name != nil && spec.Name.Name == "_" {
						visit(decl.Tok, "_", spec, nil)
					}
				}
			}
		}
	}
}

// usesIota reports whether a constant of decl can depend on the others' order.
func usesIota(decl *ast.GenDecl) bool {
	for node := range ast.Preorder(decl) {
		name, _ := node.(*ast.Ident)
		if spec, _ := node.(*ast.ValueSpec); spec != nil && spec.Values == nil || name != nil && name.Name == "iota" {
			return true
		}
	}
	return false
}

// listTokens returns the tokens of Go source. Of the comments it keeps only directives, unless hasCCode is set.
func listTokens(text []byte, hasCCode bool) (tokens []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(text)), text, nil, scanner.ScanComments)
	for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
		if kind != token.COMMENT || strings.HasPrefix(literal, "//go:") || hasCCode {
			tokens = append(tokens, cmp.Or(literal, kind.String()))
		}
	}
	return tokens
}

// HasString reports whether a string literal contains text.
func (s *Source) HasString(text string) bool {
	for _, d := range s.declarations {
		if slices.ContainsFunc(d.tokens, func(word string) bool { return (word[0] == '"' || word[0] == '`') && strings.Contains(word, text) }) {
			return true
		}
	}
	return false
}

// ListBenchmarks returns the names of the benchmark functions in directory.
func (s *Source) ListBenchmarks(directory string) (names []string) {
	for _, d := range s.declarations {
		if d.kind == token.FUNC && d.IsTest() && path.Dir(d.File) == filepath.ToSlash(directory) && benchmarkPattern.MatchString(d.identifier) {
			names = append(names, d.identifier)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

var (
	benchmarkPattern     = regexp.MustCompile(`^Benchmark([^\p{Ll}.][^.]*)?$`)
	moduleVersionPattern = regexp.MustCompile(`@[^/]*`)
)

// FindFile returns the path, relative to the top, of a file that a profile names. It is "" for any other code.
func (s *Source) FindFile(profilePath string) string {
	name, isInTop := strings.CutPrefix(profilePath, filepath.ToSlash(s.top)+"/")
	if !isInTop { // under -trimpath it begins with an import path
		directory, found := s.directories[moduleVersionPattern.ReplaceAllString(path.Dir(profilePath), "")]
		if name = path.Join(directory, path.Base(profilePath)); !found {
			return ""
		}
	}
	return name
}

// FindFunction returns the declaration around a line of a profile, and the text of that line. It leaves
// out test files, since a benchmark is not the cause of its own regression. Assembly is found by functionName.
func (s *Source) FindFunction(profilePath, functionName string, line int) (_ *Declaration, text string) {
	name := s.FindFile(profilePath)
	if path.Ext(name) == ".s" {
		for _, d := range s.declarations {
			if d.kind == token.FUNC && d.bodyOffset == 0 && path.Dir(d.File) == path.Dir(name) && strings.HasSuffix(strings.TrimSuffix(functionName, ".abi0"), "."+d.identifier) {
				return d, fmt.Sprint(line)
			}
		}
	} else if file := s.files[name]; file != nil {
		for _, d := range file.declarations {
			if d.Line <= line && line <= d.lastLine && !d.IsTest() {
				return d, strings.TrimSpace(file.lines[line-1])
			}
		}
	}
	return nil, ""
}
