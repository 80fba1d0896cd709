package plan

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

// A Suite is shared settings, and groups of scenarios that add to them.
type Suite struct {
	Name, About string
	BuiltIn     bool
	Shared      option.Settings
	Groups      []option.Settings
}

const maxSuiteSize = 1 << 20

// LoadSuite reads a built-in suite, or a file if name looks like a path.
func LoadSuite(name string) (Suite, error) {
	builtIn, err := units.MatchName("suite", name, bench.SuiteNames())
	var text []byte
	if err == nil {
		name = builtIn
		text, err = bench.Suite(name)
	} else if IsFile(name) {
		text, err = readSuiteFile(name)
	}
	if err != nil {
		return Suite{}, err
	}
	suite, err := parseSuite(text)
	if err != nil {
		return Suite{}, fmt.Errorf("%s: %w", name, err)
	}
	suite.Name, suite.BuiltIn = name, builtIn != ""
	for _, settings := range append(suite.Groups, suite.Shared) {
		settings.ResolvePaths(filepath.Dir(name))
	}
	return suite, nil
}

// IsFile reports whether the name of a suite is a path.
func IsFile(suite string) bool { return strings.ContainsAny(suite, `./\`) }

func readSuiteFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(store.DecodeText(file), maxSuiteSize+1))
	if len(text) > maxSuiteSize {
		return nil, fmt.Errorf("%s is too large; the limit for a suite is %s", path, units.FormatBytes(maxSuiteSize))
	}
	return text, err
}

func parseSuite(text []byte) (suite Suite, err error) {
	var table map[string]any
	if err := toml.Unmarshal(text, &table); err != nil {
		if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := decodeErr.Position()
			err = fmt.Errorf("line %d: %w\n%s", line, err, decodeErr.String())
		}
		return suite, err
	}
	suite.Shared, err = suite.parseTable(table, "about", "title", "question", "omitted", "scenario")
	suite.About = suite.Shared.GetText("about")
	return suite, err
}

// parseTable parses a TOML table whose keys are option names or extraKeys.
func (s *Suite) parseTable(table map[string]any, extraKeys ...string) (option.Settings, error) {
	keys := extraKeys
	for _, o := range option.All {
		keys = append(keys, o.Name)
	}
	settings := option.Settings{}
	for _, rawKey := range slices.Sorted(maps.Keys(table)) {
		key, err := units.MatchName("key", rawKey, keys)
		if err != nil {
			return nil, err
		}
		if _, isDuplicate := settings[key]; isDuplicate {
			return nil, fmt.Errorf("%s is set twice", key)
		}
		values, isList := table[rawKey].([]any)
		if !isList {
			values = []any{table[rawKey]}
		}
		if len(values) == 0 {
			return nil, fmt.Errorf("%s must have at least one value, got an empty list", key)
		}
		if len(values) > 1 && option.GetKind(key) >= option.Verbatim {
			return nil, fmt.Errorf("%s takes one value, got %d; give each its own [[scenario]]", key, len(values))
		}
		settings[key] = nil
		for _, value := range values {
			if key == "scenario" {
				err = s.addGroup(value)
			} else {
				err = addValue(settings, key, value)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return settings, nil
}

func (s *Suite) addGroup(value any) error {
	table, ok := value.(map[string]any)
	if !ok {
		return fmt.Errorf("scenario must be a table that starts with [[scenario]], got %v", value)
	}
	group, err := s.parseTable(table, "omitted")
	for _, key := range []string{"count", "budget", "precision"} {
		if group[key] != nil {
			err = fmt.Errorf("%s applies to the whole suite; move it above the first [[scenario]]", key)
		}
	}
	if err != nil {
		return fmt.Errorf("scenario %d: %w", len(s.Groups)+1, err)
	}
	s.Groups = append(s.Groups, group)
	return nil
}

func addValue(settings option.Settings, key string, value any) error {
	switch value.(type) {
	case string, int64, float64:
		settings.Add(key, fmt.Sprint(value))
		return nil
	}
	return fmt.Errorf("%s must be text, a number or a list of them, got %v", key, value)
}
