package chart

import (
	"fmt"
	"html"
	"math"
	"strings"

	prettytext "github.com/jedib0t/go-pretty/v6/text"
)

// A DotPlot has a row for each pool, with its values as dots on one horizontal axis.
type DotPlot struct {
	Caption    string // not drawn; it ends the plot's accessible name
	X          Axis
	ReferenceX float64 // if positive, the value of a vertical line
	Rows       []DotRow
}

// A DotRow is one pool's values.
type DotRow struct {
	Name  string
	Style int
	Dots  []Dot
}

// A Dot is a value, with an interval if High is positive.
type Dot struct {
	Value, Low, High float64
	IsHollow         bool
}

// getRange returns the ends of the axis. An interval that exceeds them is cut off.
func (p DotPlot) getRange() (low, high float64) {
	low, high = math.Inf(1), 1e-9
	if p.ReferenceX > 0 {
		low, high = p.ReferenceX, 1.1*p.ReferenceX
	}
	for _, row := range p.Rows {
		for _, dot := range row.Dots {
			if p.X.canPlot(dot.Value) {
				low, high = min(low, dot.Value), max(high, dot.Value)
			}
		}
	}
	if !p.X.Log {
		return 0, 1.05 * high
	}
	low = min(low, high)
	padding := math.Pow(high/low, 0.08) * 1.03
	return low / padding, high * padding
}

// RenderSVG returns the image of p, or "" if it has no rows.
func (p DotPlot) RenderSVG() string {
	const width, leftMargin, rowHeight, topMargin, maxNameLength = 380, 122, 19, 8, 17
	if len(p.Rows) == 0 {
		return ""
	}
	right := width - 22.0
	low, high := p.getRange()
	scale := func(value float64) float64 { return value }
	if p.X.Log {
		scale = math.Log
	}
	getX := func(value float64) float64 {
		return leftMargin + (right-leftMargin)*(scale(min(max(value, low), high))-scale(low))/(scale(high)-scale(low))
	}
	var out strings.Builder
	drawText := func(x float64, y int, anchor, text string) {
		fmt.Fprintf(&out, `<text x="%.0f" y="%d" text-anchor="%s">%s</text>`, x, y+4, anchor, html.EscapeString(text))
	}
	bottom := topMargin + len(p.Rows)*rowHeight + 4
	for _, tick := range p.X.selectTicks(low, high) {
		fmt.Fprintf(&out, `<path d="M%.1f %dV%d" stroke="#e4e4e4"/>`, getX(tick), topMargin, bottom)
		drawText(getX(tick), bottom+9, "middle", p.X.Format(tick))
	}
	if p.ReferenceX > 0 {
		fmt.Fprintf(&out, `<path d="M%.1f %dV%d" stroke="#777"/>`, getX(p.ReferenceX), topMargin, bottom)
	}
	drawText(width/2, bottom+27, "middle", p.X.Label)
	for i, row := range p.Rows {
		rowY, color := topMargin+i*rowHeight+rowHeight/2, GetCSSColor(row.Style)
		out.WriteString(formatGroupTag(row.Style))
		drawText(leftMargin-8, rowY, "end", prettytext.Snip(row.Name, maxNameLength, "…"))
		for _, dot := range row.Dots {
			y, fill := rowY, color
			if dot.IsHollow {
				y, fill = rowY+5, "white"
			}
			if dot.High > 0 {
				fmt.Fprintf(&out, `<path d="M%.1f %dH%.1f" stroke="%s" stroke-width="1.5"/>`, getX(dot.Low), y, getX(dot.High), color)
			}
			fmt.Fprintf(&out, `<circle cx="%.1f" cy="%d" r="3.5" stroke="%s" fill="%s" fill-opacity=".8"/>`, getX(dot.Value), y, color, fill)
		}
		out.WriteString("</g>")
	}
	return fmt.Sprintf(`<svg %s class="dots" viewBox="0 0 %d %d" font-size="12" font-family="Liberation Sans,Arial,sans-serif">%s</svg>`, formatAccessibleName(p.X.Label+": "+p.Caption), width, bottom+40, &out)
}
