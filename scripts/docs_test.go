//go:build e2e && unix

package scripts_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A codeBlock is a fenced block of a Markdown page.
type codeBlock struct{ language, content string }

// A docCommand is a line of an sh block, changed so that it finishes quickly.
type docCommand struct {
	script           string
	expectedStatuses []int  // nil means 0
	expectedPattern  string // a regular expression for the output
}

var (
	codeBlockPattern = regexp.MustCompile("(?s)```(sh|toml|go)\n(.*?)```")
	// sizeFlagPattern matches the flags that shortenCommand replaces.
	sizeFlagPattern = regexp.MustCompile(` --(tasks|count|workers|pools|except) \S+`)
	// builtInSuitePattern matches a run of a built-in suite with all of its workloads.
	builtInSuitePattern = regexp.MustCompile(` run( [a-z]+)?( --out \S+| --resume| --shard \S+)*$`)
)

// Each page gets its own clone, in which the lines of its sh blocks run in order.
func TestCommandsInTheDocs(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../docs/*.md")
	requireNoError(t, err)
	commandCount := 0
	for _, page := range append(pages, "../README.md") {
		blocks := parseCodeBlocks(readFile(t, page))
		if !slices.ContainsFunc(blocks, func(block codeBlock) bool { return block.language == "sh" }) {
			continue
		}
		for _, block := range blocks {
			commandCount += len(block.getCommandLines())
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			runCodeBlocks(t, blocks)
		})
	}
	if commandCount < 20 {
		t.Errorf("found %d commands in the docs, expected at least 20", commandCount)
	}
}

func parseCodeBlocks(page string) (blocks []codeBlock) {
	for _, match := range codeBlockPattern.FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, codeBlock{language: match[1], content: match[2]})
	}
	return blocks
}

// getCommandLines returns the lines of an sh block, without their comments.
func (b codeBlock) getCommandLines() (lines []string) {
	if b.language != "sh" {
		return nil
	}
	for line := range strings.Lines(b.content) {
		line, _, _ = strings.Cut(line, " #")
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// runCodeBlocks follows a page as its reader would: it saves the files and runs the commands.
func runCodeBlocks(t *testing.T, blocks []codeBlock) {
	clone := newClone(t)
	createExampleFiles(t, clone)
	workingDirectory := clone
	for _, block := range blocks {
		switch {
		case block.language == "toml":
			writeFile(t, filepath.Join(workingDirectory, "mine.toml"), block.content)
		case block.language == "go" && strings.Contains(block.content, "\npackage main"):
			writeFile(t, filepath.Join(workingDirectory, "main.go"), block.content)
		}
		for _, line := range block.getCommandLines() {
			if strings.HasPrefix(line, "mkdir mybench") { // each line has its own shell, so its cd would not last
				workingDirectory = t.TempDir()
				continue
			}
			command := shortenCommand(strings.ReplaceAll(line, "/path/to/poolbench", `"`+clone+`"`))
			output := runShell(t, workingDirectory, `PATH="`+clone+`/bin:$PATH"; `+command.script, command.expectedStatuses...)
			if !regexp.MustCompile(command.expectedPattern).MatchString(output) {
				t.Errorf("%s: expected a match of %q, got:\n%s", command.script, command.expectedPattern, output)
			}
		}
	}
}

// createExampleFiles adds what the examples of regress refer to: the packages ./codec
// and ./cmd/bench, the tag v1.2.0, and an uncommitted change.
func createExampleFiles(t *testing.T, clone string) {
	t.Helper()
	writeFile(t, filepath.Join(clone, "codec/codec_test.go"), `package codec; import "testing"; func BenchmarkEncode(b *testing.B) {}`)
	runShell(t, clone, "cp -R examples/ownpool cmd/bench; git add -A; git commit -qm examples; git tag v1.2.0; echo change >NOTES")
}

// shortenCommand reduces the work that a documented command does.
func shortenCommand(line string) docCommand {
	contains := func(substring string) bool { return strings.Contains(line, substring) }
	withoutSizes := sizeFlagPattern.ReplaceAllString(line, "")
	// So few samples can give any verdict, but the command must print one.
	expectVerdict := func(script string) docCommand {
		return docCommand{script: script, expectedStatuses: []int{0, 1, 2}, expectedPattern: "at a threshold of"}
	}
	switch {
	case contains("gate-experiment"), contains("go install"): // they take an hour, or need a published version
		return docCommand{script: "true"}
	case contains("make bench"):
		return docCommand{script: line + ` ARGS="` + smallScenario + `--count 1"`}
	case contains("make ") && !contains("make stat"):
		return docCommand{script: strings.Replace(line, "make ", "make -n ", 1)}
	case contains(" regress") && contains("--bench"):
		flags := " regress --budget 1ns --out $(mktemp -d ../regress.XXXXXX)"
		if !contains("./codec") {
			flags += " ./codec"
		}
		return expectVerdict(strings.Replace(line, " regress", flags, 1))
	case contains(" regress"):
		return expectVerdict(line + smallScenario + "--budget 1ns")
	case contains(" compare"):
		return expectVerdict(line)
	case contains(" advise"): // a slow machine may not meet the goal
		return docCommand{
			script:           withoutSizes + " --pools stealing --budget 2s",
			expectedStatuses: []int{0, 1},
			expectedPattern:  `Use stealing|Nothing meets the goal|"runners_up"`,
		}
	case contains(" run"):
		if builtInSuitePattern.MatchString(line) {
			withoutSizes += " --workload noop,cpu:1us"
		}
		return docCommand{script: withoutSizes + " --pools channel,stealing --tasks 100 --workers 2 --count 4"}
	case contains(" check"):
		return docCommand{script: withoutSizes + " --pools stealing"}
	case contains("go test") && contains("-bench"):
		script := strings.NewReplacer(
			" ./", " -short -benchtime 1x -count 1 ./", // the last of a repeated flag applies
			"-bench Sleep ", "-bench Sleep/channel ", // each pool takes a second
		).Replace(line)
		if contains(" > ") {
			return docCommand{script: script}
		}
		return docCommand{script: script, expectedPattern: `(?m)^Benchmark`}
	}
	return docCommand{script: line}
}
