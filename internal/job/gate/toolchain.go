package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/poolbench/poolbench/internal/job/gate/testhook"
)

// A toolchain is how one side builds one module.
type toolchain struct {
	goCommand   string   // empty for the one on the PATH
	environment []string // is added to this process's
	goEnv       struct{ GOVERSION, GOFLAGS, GOROOT, GOMODCACHE, GOTOOLCHAIN, GOWORK string }
	overlay     map[string]string // for the go build -overlay of its test binaries
}

// detectToolchain sets s.goEnv from go env in dir.
func (s *side) detectToolchain(ctx context.Context, dir string) error {
	out, err := s.runGo(ctx, dir, "env", "-json", "GOVERSION", "GOFLAGS", "GOROOT", "GOMODCACHE", "GOTOOLCHAIN", "GOWORK")
	if err != nil {
		return err
	}
	return json.Unmarshal(out, &s.goEnv)
}

// selectBaseToolchain detects the toolchain of the base in baseDir, after that of the head in headDir.
//
// actions/setup-go installs the version that the head's go.mod names, and sets GOTOOLCHAIN=local.
// The base would be built with it too, so a change of version would not be measured.
func (w *workspace) selectBaseToolchain(ctx context.Context, sides [2]*side, baseDir, headDir string) error {
	installed := sides[head].goEnv.GOVERSION
	baseVersion, headVersion := readRequestedVersion(sides[base].Top, baseDir), readRequestedVersion(sides[head].Top, headDir)
	isChanged := sides[head].goEnv.GOTOOLCHAIN == "local" && baseVersion != "" && baseVersion != headVersion
	switch {
	case !isChanged || matchesVersion(installed, baseVersion):
	case matchesVersion(installed, headVersion) && version.Compare(baseVersion, "go1.16") >= 0: // an older one has no -overlay
		if baseVersion == version.Lang(baseVersion) && version.Compare(baseVersion, "go1.21") >= 0 {
			baseVersion += ".0" // the name of the first release, from Go 1.21 on
		}
		sides[base].environment = append(sides[base].environment, "GOTOOLCHAIN="+baseVersion)
	default:
		w.addNote("go.mod changes from %s to %s, but both sides are built with the installed %s.", baseVersion, headVersion, installed)
	}
	if err := sides[base].detectToolchain(ctx, baseDir); err != nil {
		return fmt.Errorf("selecting the toolchain of the base, whose go.mod names %s: %w", baseVersion, err)
	}
	if used := sides[base].goEnv.GOVERSION; used != installed {
		w.addNote("The Go version differs: %s, then %s.", used, installed)
	}
	if !supportsRandomLayout(sides[base].goEnv.GOVERSION) || !supportsRandomLayout(installed) {
		w.addNote("Go before 1.23 cannot vary the code's layout, so a small change may be due to the layout alone.")
	}
	return nil
}

// readRequestedVersion returns the Go version that the go.mod at or above dir names, or "".
func readRequestedVersion(top, dir string) string {
	module, err := readModule(findModuleDir(top, dir))
	switch {
	case err != nil || module.Go == nil:
		return ""
	case module.Toolchain != nil && version.IsValid(module.Toolchain.Name):
		return module.Toolchain.Name
	}
	return "go" + module.Go.Version
}

// matchesVersion reports whether release is requested, or a release of it, as go1.26.8 is of go1.26.
func matchesVersion(release, requested string) bool {
	return release == requested || version.Lang(release) == requested
}

// installHook sets s.overlay to the files of package testhook, and those of the user's own -overlay.
func (s *side) installHook(moduleDir string) error {
	directory, err := os.MkdirTemp(s.tempDir, "hook-")
	if err != nil {
		return err
	}
	// The go command allows no overlay in the module cache, which has the toolchains that it downloads.
	if _, isDownloaded := getRelativePath(s.goEnv.GOMODCACHE, s.goEnv.GOROOT); isDownloaded {
		link := filepath.Join(directory, "goroot")
		if err := os.Symlink(s.goEnv.GOROOT, link); err != nil {
			return err
		}
		s.goEnv.GOROOT, s.goCommand = link, filepath.Join(link, "bin", "go")
		s.environment = append(s.environment, "GOROOT="+link, "GOTOOLCHAIN=local")
	}
	if s.overlay, err = testhook.WriteOverlay(s.goEnv.GOROOT, directory); err != nil {
		return err
	}
	path, found := findGoFlag(s.goEnv.GOFLAGS, "overlay")
	if !found || path == "" {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(moduleDir, path)
	}
	var own overlayFile
	text, err := os.ReadFile(path)
	if err := errors.Join(err, json.Unmarshal(text, &own)); err != nil {
		return fmt.Errorf("reading the -overlay in GOFLAGS: %w", err)
	}
	for target, replacement := range own.Replace {
		s.overlay[s.mapPattern(target)] = replacement
	}
	return nil
}

// An overlayFile is the input of go build -overlay.
type overlayFile struct{ Replace map[string]string }

// writeOverlay writes s.overlay, with more replacements, to a file at path.
func (s *side) writeOverlay(path string, replacements map[string]string) error {
	file := overlayFile{maps.Clone(s.overlay)}
	maps.Copy(file.Replace, replacements)
	text, err := json.Marshal(file)
	return errors.Join(err, os.WriteFile(path, text, 0o600))
}

// goFlagPattern matches one flag of GOFLAGS. The go command allows quotes only around a whole flag, and has no escapes.
var goFlagPattern = regexp.MustCompile(`'([^']*)'|"([^"]*)"|(\S+)`)

// findGoFlag returns the value of the last flag in goFlags that has the given name.
func findGoFlag(goFlags, name string) (value string, found bool) {
	for _, match := range goFlagPattern.FindAllStringSubmatch(goFlags, -1) {
		if flagName, flagValue, _ := strings.Cut(strings.TrimLeft(match[1]+match[2]+match[3], "-"), "="); flagName == name {
			value, found = flagValue, true
		}
	}
	return value, found
}

func supportsRandomLayout(goVersion string) bool {
	release, _, _ := strings.Cut(goVersion, " ")
	return release == "devel" || version.Compare(release, "go1.23") >= 0
}

// getLinkerFlag returns the -ldflags argument, with the user's flags and then layoutFlag.
func (s *side) getLinkerFlag(layoutFlag string) string {
	// A value that does not begin with a dash begins with a package pattern, as in all=-X=a.b=c.
	pattern := ""
	userFlags, _ := findGoFlag(s.goEnv.GOFLAGS, "ldflags")
	if userFlags != "" && userFlags[0] != '-' {
		pattern, userFlags, _ = strings.Cut(userFlags, "=")
		pattern += "="
	}
	return "-ldflags=" + pattern + "-s -w " + userFlags + " " + layoutFlag
}
