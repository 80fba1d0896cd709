package report

import (
	"io"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/poolbench/poolbench/internal/units"
)

// terminalWidth is the maximum line width of terminal output.
const terminalWidth = 100

// A Table is plain text in cells, which each format escapes in its own way.
type Table struct {
	Columns []Column
	Rows    [][]string
}

// A Column is the title and layout of a table column.
type Column struct {
	Title            string
	Numeric          bool // aligned to the right
	WrapWidth        int  // on a terminal, the width at which cells wrap; 0 for none
	HiddenOnTerminal bool
}

// wrapRemaining is the WrapWidth that gives the last column all the remaining width.
const wrapRemaining = -1

const columnGap = "  "

// lineSeparator starts a new line in a cell on a terminal. A newline would be replaced, as all control characters are.
const lineSeparator = "\u2028"

// AddNumericColumns appends a right-aligned column for each title.
func (t *Table) AddNumericColumns(titles ...string) {
	for _, title := range titles {
		t.Columns = append(t.Columns, Column{Title: title, Numeric: true})
	}
}

// getRemainingWidth returns the terminal width that is available to the last column.
func (t Table) getRemainingWidth() int {
	const minWidth = 10
	remaining := terminalWidth
	for i, column := range t.Columns[:len(t.Columns)-1] {
		width := len(column.Title)
		for _, row := range t.Rows {
			width = max(width, text.StringWidthWithoutEscSequences(row[i]))
		}
		if column.WrapWidth > 0 {
			width = min(width, column.WrapWidth)
		}
		if !column.HiddenOnTerminal {
			remaining -= width + len(columnGap)
		}
	}
	return max(remaining, minWidth)
}

// FormatText formats the table for a terminal.
func (t Table) FormatText() string {
	writer := table.NewWriter()
	style := table.StyleDefault
	style.Options, style.Format.Header = table.OptionsNoBordersAndSeparators, text.FormatDefault
	style.Box.PaddingLeft, style.Box.PaddingRight = "", columnGap
	writer.SetStyle(style)
	writer.SuppressTrailingSpaces()
	var header table.Row
	var configs []table.ColumnConfig
	for i, column := range t.Columns {
		config := table.ColumnConfig{Number: i + 1, WidthMax: column.WrapWidth, WidthMaxEnforcer: text.WrapSoft, Align: text.AlignLeft, Hidden: column.HiddenOnTerminal}
		if column.WrapWidth == wrapRemaining {
			config.WidthMax = t.getRemainingWidth()
		}
		if column.Numeric {
			config.Align, config.AlignHeader = text.AlignRight, text.AlignRight
		}
		header, configs = append(header, column.Title), append(configs, config)
	}
	writer.AppendHeader(header)
	writer.SetColumnConfigs(configs)
	for _, cells := range t.Rows {
		row := make(table.Row, len(cells))
		for i, cell := range cells {
			row[i] = strings.ReplaceAll(units.ReplaceControls(cell), lineSeparator, "\n")
		}
		writer.AppendRow(row)
	}
	return writer.Render() + "\n"
}

// FormatMarkdown formats the table as GitHub Flavored Markdown.
func (t Table) FormatMarkdown() string {
	var out strings.Builder
	var titles, delimiters []string
	for _, column := range t.Columns {
		delimiter := "---"
		if column.Numeric {
			delimiter = "--:"
		}
		titles, delimiters = append(titles, column.Title), append(delimiters, delimiter)
	}
	for i, cells := range append([][]string{titles}, t.Rows...) {
		for _, cell := range cells {
			out.WriteString("| " + escapeMarkdown(cell) + " ")
		}
		out.WriteString("|\n")
		if i == 0 {
			out.WriteString("| " + strings.Join(delimiters, " | ") + " |\n")
		}
	}
	return out.String()
}

var markdownEscaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "@", "@<!---->", "://", `\://`, "www.", `www\.`,
)

// escapeMarkdown escapes s so that it cannot render as markup, HTML, a link or a mention.
func escapeMarkdown(s string) string { return markdownEscaper.Replace(units.ReplaceControls(s)) }

// FormatParagraph wraps s for a terminal, and indents every line after the first.
func FormatParagraph(s string) string {
	lines := strings.Split(text.WrapSoft(units.ReplaceControls(s), terminalWidth-2), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.Join(lines, "\n  ") + "\n"
}

// WriteStrings writes the parts to w.
func WriteStrings(w io.Writer, parts ...string) error {
	_, err := io.WriteString(w, strings.Join(parts, ""))
	return err
}
