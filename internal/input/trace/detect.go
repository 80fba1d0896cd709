package trace

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A layout is the format of one file and the positions of its columns.
type layout struct {
	format  format
	options Options
	// durationColumn has no name if the log has only arrivals. If hasEndTimes is set, it holds those.
	timeColumn, durationColumn Column
	hasEndTimes                bool

	timeIndex, durationIndex, markerIndex int // among the columns
	exclusions                            []locatedExclusion
	kindColumn                            string // format.kindColumn, if the log has it
	kindIndex                             int
	routeColumn                           string // empty if the log has none
	routeIndex, fanOutIndex               int
	classExclusions                       [][]locatedExclusion // for each of options.Classes

	keys             []string // of each column, for format.syntax
	delimiter        rune
	headerFieldCount int // 0 if the file has no CSV header
}

type locatedExclusion struct {
	exclusion
	index int
}

// A candidate is one interpretation of a line as a list of columns.
type candidate struct {
	layout      layout
	columnNames []string
}

var errColumnNotFound = errors.New("column not found")

// detectLayout returns the layout of the first line of head that is a header or
// a record of some format and contains the requested columns.
func detectLayout(head string, options Options) (layout, error) {
	knownFormats := formats
	if pattern := options.Pattern; pattern != nil {
		knownFormats = []format{{name: "pattern", syntax: patternSyntax{pattern}, timeColumn: Column{name: "time"}}}
		if pattern.SubexpIndex("duration") >= 0 {
			knownFormats[0].durationColumn.name = "duration"
		} else if options.Duration.name != noDuration {
			options.End.name = "end"
		}
	}
	for _, summary := range summaryFormats {
		if summary.pattern.MatchString(head[:min(len(head), 4<<10)]) {
			return layout{}, errors.New(summary.message)
		}
	}
	l, probableHeader, err := findLayout(head, knownFormats, options)
	if err == nil && options.Pattern != nil {
		err = patternSyntax{options.Pattern}.checkOneRecord(head)
	}
	isLikeDuration := func(name string) bool {
		return durationNamePattern.MatchString(name) && name != options.Time.name || inferColumn(name).unit.isKnown() && normalizeName(name) != normalizeName(options.Time.name)
	}
	if errors.Is(err, errColumnNotFound) && options.Duration == (Column{}) && options.End.name == "" && !slices.ContainsFunc(probableHeader, isLikeDuration) {
		arrivalOptions := options // the log may have only arrivals
		arrivalOptions.Duration.name = noDuration
		l, _, err = findLayout(head, slices.DeleteFunc(slices.Clone(knownFormats), format.isTemplate), arrivalOptions)
	}
	if errors.Is(err, errColumnNotFound) {
		err = newUnknownFormatError(head, probableHeader, options)
	}
	return l, err
}

var durationNamePattern = regexp.MustCompile(`(?i)dur|latenc|elapsed|took|cost|resp.*time|req.*time|^rt$|end|finish`)

// findLayout tries the lines of head in order. A service's first line with a duration may be about its start-up,
// so of the layouts of the next few lines it takes the one that reads most. It also returns the longest list of column names that it has seen.
func findLayout(head string, knownFormats []format, options Options) (best layout, probableHeader []string, err error) {
	const maxLinesAfterMatch = 50
	bestCount, linesAfterMatch, err := -1, 0, errColumnNotFound
	tried := map[[3]string]bool{}
	for line := range strings.Lines(head) {
		l, names, lineErr := findLineLayout(line, knownFormats, options)
		if len(names) > len(probableHeader) {
			probableHeader = names
		}
		switch key := [3]string{l.format.name, l.timeColumn.name, l.durationColumn.name}; {
		case errors.Is(lineErr, errColumnNotFound) || tried[key]:
		case lineErr == nil && l.format.isRequest != nil: // a general format would also read its other records
			return l, probableHeader, nil
		case lineErr != nil || l.format.syntax == nil:
			if bestCount < 0 {
				return l, probableHeader, lineErr
			}
		default:
			tried[key] = true
			count := len(slices.DeleteFunc(l.parseBlock(head), func(r record) bool { return r.timeText == "" || r.durationText == "" }))
			if count > bestCount {
				best, bestCount, err = l, count, nil
			}
		}
		if err == nil {
			if linesAfterMatch++; linesAfterMatch > maxLinesAfterMatch {
				break
			}
		}
	}
	return best, probableHeader, err
}

// findLineLayout returns the layout of the first format of which line is the header or a request.
func findLineLayout(line string, knownFormats []format, options Options) (_ layout, longestNames []string, _ error) {
	for _, f := range knownFormats {
		for _, candidate := range f.listCandidates(line) {
			l, names := candidate.layout, candidate.columnNames
			isCSVFragment := f.syntax == nil && strings.ContainsAny(line, `{=`)
			if len(names) > len(longestNames) && !slices.ContainsFunc(names, isNumber) && !isCSVFragment {
				longestNames = names
			}
			err := l.selectColumns(names, options)
			if !errors.Is(err, errColumnNotFound) && (err != nil || f.syntax == nil || l.parseLine(line, nil).skipReason != skipOtherRecordType) {
				return l, longestNames, err
			}
		}
	}
	return layout{}, longestNames, errColumnNotFound
}

func (f format) isTemplate() bool {
	_, isTemplate := f.syntax.(template)
	return isTemplate
}

func (f format) listCandidates(line string) []candidate {
	if f.syntax == nil {
		return f.listCSVCandidates(line)
	}
	names, keys := f.syntax.listColumns(line)
	if names == nil || f.isTemplate() && !f.hasTimeAndDuration(line, names) {
		return nil
	}
	return []candidate{{layout{format: f, keys: keys}, names}}
}

// hasTimeAndDuration checks a line that fits a template, which has no names to identify it.
func (f format) hasTimeAndDuration(line string, names []string) bool {
	var fields lineFields
	f.syntax.splitLine(strings.TrimSpace(line), nil, &fields)
	if i := slices.Index(names, f.durationColumn.name); i >= 0 {
		if _, err := (&collector{layout: layout{durationColumn: f.durationColumn}}).parseDuration(fields.values[i]); errors.Is(err, errSyntax) || !hasText(fields.values[i]) {
			return false
		}
	}
	return findDateLayout(fields.values[slices.Index(names, f.timeColumn.name)]) != ""
}

// selectColumns chooses the time and the duration among names.
func (l *layout) selectColumns(names []string, options Options) error {
	f := l.format
	// A log that shares only one column name with a format is not in that format.
	if !f.timeColumn.resolveName(names) || !f.durationColumn.resolveName(names) {
		return errColumnNotFound
	}
	if f.timeColumn.name == "" && options.Time.name == "" && options.Duration.name == noDuration {
		f.timeColumn.name = "timestamp|time|ts|start|start_time|arrival|@timestamp"
		if !f.timeColumn.resolveName(names) {
			return errColumnNotFound
		}
	}
	if options.Duration == (Column{}) && options.End.name == "" {
		options.End = f.endColumn
	}
	l.options, l.timeColumn, l.durationColumn = options, options.Time.applyDefaults(f.timeColumn), options.Duration.applyDefaults(f.durationColumn)
	switch {
	case options.End.name != "":
		l.durationColumn, l.hasEndTimes, l.timeColumn.event = options.End.applyDefaults(Column{}), true, requestStart
		l.durationColumn.unit = cmp.Or(l.durationColumn.unit, l.timeColumn.unit)
	case options.Duration.name == noDuration && l.timeColumn.event != requestEnd, options.Duration.name == noDuration && f.durationColumn.name == "":
		l.durationColumn = Column{}
	case options.Duration.name == noDuration: // the arrivals are the ends less these
		l.durationColumn = f.durationColumn
	case l.durationColumn.name == "":
		return errColumnNotFound
	}
	return l.locateColumns(names)
}

// resolveName sets c's name to the first of its alternatives that names has. It reports false if there is none.
func (c *Column) resolveName(names []string) bool {
	for name := range strings.SplitSeq(c.name, "|") {
		if _, err := findColumn(names, name); name == "" || !errors.Is(err, errColumnNotFound) {
			c.name = name
			return true
		}
	}
	return false
}

// locateColumns sets the column indexes of l to their positions in names.
func (l *layout) locateColumns(names []string) error {
	var timeErr, durationErr, markerErr error
	l.timeIndex, timeErr = findColumn(names, l.timeColumn.name)
	if l.durationColumn.name != "" {
		l.durationIndex, durationErr = findColumn(names, l.durationColumn.name)
	}
	if l.format.markerColumn != "" {
		l.markerIndex, markerErr = findColumn(names, l.format.markerColumn)
	}
	if err := errors.Join(timeErr, durationErr, markerErr); err != nil {
		return err
	}
	if l.timeIndex == l.durationIndex && l.durationColumn.name != "" {
		return fmt.Errorf("the column %q cannot be both the time and the duration", l.timeColumn.name)
	}
	l.kindColumn = ""
	if index, err := findColumn(names, l.format.kindColumn); err == nil {
		l.kindColumn, l.kindIndex = l.format.kindColumn, index
	}
	if err := l.locateClassColumns(names); err != nil {
		return err
	}
	l.exclusions = nil
	var selectedIndexes []int
	for _, condition := range l.options.Where {
		index, err := findColumn(names, condition.Key)
		if err != nil {
			return err
		}
		l.exclusions = append(l.exclusions, locatedExclusion{condition.newExclusion(), index})
		if !condition.IsNegated && l.selectsExcluded(condition, names, index) {
			selectedIndexes = append(selectedIndexes, index)
		}
	}
	for _, e := range l.listOwnExclusions(names) {
		if !slices.Contains(selectedIndexes, e.index) {
			l.exclusions = append(l.exclusions, e)
		}
	}
	return nil
}

// locateClassColumns finds the route, the fan-out and the keys of the classes.
func (l *layout) locateClassColumns(names []string) (err error) {
	l.routeColumn, l.classExclusions = "", make([][]locatedExclusion, len(l.options.Classes))
	if route := (Column{name: strings.TrimSuffix(routeColumns+"|"+l.format.routeColumn, "|")}); route.resolveName(names) {
		if l.routeIndex, err = findColumn(names, route.name); err == nil {
			l.routeColumn = names[l.routeIndex]
		}
	}
	for i, rule := range l.options.Classes {
		for _, condition := range rule.conditions {
			index, err := findColumn(names, condition.Key)
			if err != nil {
				return err
			}
			l.classExclusions[i] = append(l.classExclusions[i], locatedExclusion{condition.newExclusion(), index})
		}
	}
	if l.options.FanOutColumn == "" {
		return nil
	}
	l.fanOutIndex, err = findColumn(names, l.options.FanOutColumn)
	return err
}

// listOwnExclusions returns those of the format's exclusions whose columns are in names.
func (l *layout) listOwnExclusions(names []string) (located []locatedExclusion) {
	for _, e := range slices.Concat(l.format.exclusions, []exclusion{upgradedConnection}) {
		if column := (Column{name: e.column}); column.resolveName(names) {
			if index, err := findColumn(names, column.name); err == nil {
				e.column = column.name
				located = append(located, locatedExclusion{e, index})
			}
		}
	}
	return located
}

// selectsExcluded reports whether a condition on the column at index asks for the records that the format leaves out.
func (l *layout) selectsExcluded(condition Condition, names []string, index int) bool {
	return slices.ContainsFunc(l.listOwnExclusions(names), func(e locatedExclusion) bool {
		return e.index == index && slices.ContainsFunc(condition.Values, func(value string) bool { return value == "*" || e.matches(value, "0") })
	})
}

// findColumn returns the index of name in names. Without an exact match, it
// compares the normalized names.
func findColumn(names []string, name string) (int, error) {
	if name == "" {
		return 0, errColumnNotFound
	}
	normalized := normalizeName(name)
	isMatch := func(other string) bool { return normalized != "" && normalizeName(other) == normalized }
	if slices.Contains(names, name) {
		isMatch = func(other string) bool { return other == name }
	}
	index := slices.IndexFunc(names, isMatch)
	if index < 0 {
		return 0, errColumnNotFound
	}
	if slices.ContainsFunc(names[index+1:], isMatch) {
		return 0, fmt.Errorf("two columns are named %q; rename one", name)
	}
	return index, nil
}
