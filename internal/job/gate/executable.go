package gate

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An executable is one side's build of a program. It has a file in each slot, so that several code layouts can exist at once.
type executable struct {
	side      *side
	title     string   // for messages
	name      string   // of the file
	directory string   // has a subdirectory for each slot
	sourceDir string   // in which the go command runs
	buildArgs []string // for the go command, ending in the package
	linkArgs  []string // of the linker, as the go command called it; empty if they are not known
}

func newExecutable(s *side, title, name, sourceDir string) *executable {
	// Both sides' paths must have the same length, which os.MkdirTemp does not give.
	return &executable{side: s, title: title, name: name, sourceDir: sourceDir, directory: filepath.Join(s.tempDir, fmt.Sprintf("%016x", rand.Uint64()))}
}

func (e *executable) getPath(slot int, name string) string {
	return filepath.Join(e.directory, fmt.Sprint(slot), name)
}

// link writes the slot's file in a new code layout. After the first build it calls the linker
// itself, since the go command would take as long again to find that nothing else has changed.
func (e *executable) link(ctx context.Context, slot int) error {
	output, layoutFlag := e.getPath(slot, e.name), ""
	if supportsRandomLayout(e.side.goEnv.GOVERSION) {
		layoutFlag = fmt.Sprint("-randlayout=", 1+rand.Uint32N(math.MaxInt32))
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o700); err != nil {
		return err
	}
	if last := len(e.linkArgs) - 1; last > 0 { // of two equal flags the later one counts
		_, err := e.side.runGo(ctx, e.sourceDir, slices.Concat([]string{"tool", "link"}, e.linkArgs[:last], strings.Fields(layoutFlag), []string{"-o", output, e.linkArgs[last]})...)
		return err
	}
	args := slices.Insert(slices.Clone(e.buildArgs), 1, "-coverpkg=", "-cover=false", e.side.getLinkerFlag(layoutFlag), "-o", output)
	if slot == 0 && e.linkArgs == nil { // the first build prints its commands, and keeps their inputs
		if _, commands, err := e.side.runGoWithLog(ctx, e.sourceDir, slices.Insert(slices.Clone(args), 1, "-x", "-work")...); err == nil {
			e.linkArgs = parseLinkArgs(string(commands))
			return nil
		}
	}
	if _, err := e.side.runGo(ctx, e.sourceDir, args...); err != nil {
		return newRevisionError("building %s at the %s (%s): %w", e.title, e.side.Name, e.side.Commit, err)
	}
	return nil
}

var (
	linkCommandPattern = regexp.MustCompile(`(?ms)^WORK=(.*?)$.*^(?:GOROOT\w*=\S* )*\S*[/\\]link(?:\.exe)?"? (-o .*?)$`)
	argumentPattern    = regexp.MustCompile(`"(?:\\.|[^"])*"|\S+`)
)

// parseLinkArgs reads the output of go build -x. The result is empty if the linker was not called directly, as under -toolexec.
func parseLinkArgs(commands string) []string {
	args := []string{}
	if match := linkCommandPattern.FindStringSubmatch(commands); match != nil {
		for _, argument := range argumentPattern.FindAllString(match[2], -1) {
			if unquoted, err := strconv.Unquote(argument); err == nil && argument[0] == '"' {
				argument = unquoted
			}
			args = append(args, strings.ReplaceAll(argument, "$WORK", match[1]))
		}
	}
	return args
}
