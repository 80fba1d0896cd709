package option

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/units"
)

// Settings holds the unparsed values of each option that is set, by name.
type Settings map[string][]string

// GetKind returns the kind of the named option, or List if there is no such option.
func GetKind(name string) Kind {
	if i := slices.IndexFunc(All, func(o Option) bool { return o.Name == name }); i >= 0 {
		return All[i].Kind
	}
	return List
}

// Add splits text as the named option's kind requires, and appends the values.
func (s Settings) Add(name, text string) {
	switch kind := GetKind(name); {
	case kind >= Verbatim:
		s[name] = []string{text}
	case kind == Repeated:
		s[name] = append(s[name], text)
	default:
		s[name] = append(s[name], strings.Split(text, ",")...)
	}
}

// GetText returns the value of an option that takes one value.
func (s Settings) GetText(name string) string { return strings.Join(s[name], ",") }

// GetDuration parses an option that is one duration.
func (s Settings) GetDuration(name string, defaultValue time.Duration) (time.Duration, error) {
	return parseSetting(s, name, defaultValue, units.ParseDuration)
}

// GetCount parses an option that is one count. It returns 0 if the option is not set.
func (s Settings) GetCount(name string, limit int64) (int, error) {
	count, err := parseSetting(s, name, 0, func(text string) (int64, error) { return units.ParseCount(text, limit) })
	return int(count), err
}

// GetSize parses an option that is one size in bytes. It returns 0 if the option is not set.
func (s Settings) GetSize(name string, minimum, maximum int64) (int64, error) {
	return parseSetting(s, name, 0, func(text string) (int64, error) { return units.ParseSize(text, minimum, maximum) })
}

func parseSetting[T time.Duration | int64](s Settings, name string, defaultValue T, parse func(string) (T, error)) (T, error) {
	if s[name] == nil {
		return defaultValue, nil
	}
	value, err := parse(s.GetText(name))
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	return value, nil
}

// ResolvePaths makes each relative path start at directory.
func (s Settings) ResolvePaths(directory string) {
	for name, values := range s {
		if GetKind(name) == Path && !filepath.IsAbs(values[0]) {
			values[0] = filepath.Join(directory, values[0])
		}
	}
}

// FormatFlags returns the settings as command-line arguments.
func (s Settings) FormatFlags() (args []string) {
	for _, option := range All {
		values := s[option.Name]
		if values != nil && option.Kind != Repeated {
			values = []string{s.GetText(option.Name)}
		}
		for _, value := range values {
			args = append(args, "--"+option.Name, value)
		}
	}
	return args
}
