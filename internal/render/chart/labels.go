package chart

import (
	"cmp"
	"slices"

	prettytext "github.com/jedib0t/go-pretty/v6/text"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// seriesLabels is a plot.Plotter that labels each series in the right margin, with
// a leader line from its last point.
type seriesLabels struct {
	series   []Series
	style    text.Style
	isLegend bool // list the labels in the order of series, without leader lines
	groups   *seriesGroups
}

const gutter = 30 // the distance from the plot to the labels, in points

func truncateLabel(name string) string { return prettytext.Snip(name, 22, "…") }

func (l seriesLabels) measureWidth() (maxWidth vg.Length) {
	for _, s := range l.series {
		maxWidth = max(maxWidth, l.style.Width(truncateLabel(s.Name)))
	}
	return maxWidth + gutter + 6
}

func (l seriesLabels) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	getEndpoint := func(s Series) vg.Point {
		last := s.Points[len(s.Points)-1]
		return vg.Point{X: x(last.X), Y: y(last.Y)}
	}
	series := slices.SortedStableFunc(slices.Values(l.series), func(a, b Series) int { return cmp.Compare(getEndpoint(a).Y, getEndpoint(b).Y) })
	if l.isLegend {
		series = slices.Clone(l.series)
		slices.Reverse(series)
	}
	// The first loop moves labels up until they do not overlap. The second moves
	// them down until they are inside the canvas.
	spacing := min(fontSize+2, (c.Max.Y-c.Min.Y)/vg.Length(max(len(series)-1, 1)))
	labelY := make([]vg.Length, len(series))
	for i, s := range series {
		labelY[i] = getEndpoint(s).Y
		if l.isLegend {
			labelY[i] = c.Max.Y
		}
		if i > 0 {
			labelY[i] = max(labelY[i], labelY[i-1]+spacing)
		}
	}
	l.style.XAlign, l.style.YAlign = text.XLeft, text.YCenter
	for i, s := range slices.Backward(series) {
		labelY[i] = min(labelY[i], c.Max.Y-spacing*vg.Length(len(series)-1-i))
		l.groups.open(c, s.Style)
		leaderStyle := draw.LineStyle{Color: s.getColor(translucent), Width: 0.6, Dashes: []vg.Length{0.8, 1.8}}
		marker := vg.Point{X: c.Max.X + gutter - 7, Y: labelY[i]}
		if !l.isLegend {
			c.StrokeLines(leaderStyle, []vg.Point{getEndpoint(s), {X: c.Max.X + 4, Y: getEndpoint(s).Y}, marker})
		}
		c.DrawGlyphNoClip(s.getMarkerStyle(), marker)
		c.FillText(l.style, vg.Point{X: c.Max.X + gutter, Y: labelY[i] + 1}, truncateLabel(s.Name))
		l.groups.close(c)
	}
}

const legendColumnCount, legendRowHeight = 2, fontSize + 3

func getLegendHeight(seriesCount int) vg.Length {
	return vg.Length((seriesCount+legendColumnCount-1)/legendColumnCount) * legendRowHeight
}

// drawBelow lists the labels in columns, at the bottom of c.
func (l seriesLabels) drawBelow(c draw.Canvas) {
	l.style.XAlign, l.style.YAlign = text.XLeft, text.YCenter
	for i, s := range l.series {
		row, column := vg.Length(i/legendColumnCount), vg.Length(i%legendColumnCount)
		marker := vg.Point{X: c.Min.X + 8 + column*c.Size().X/legendColumnCount, Y: c.Min.Y + getLegendHeight(len(l.series)) - (row+0.4)*legendRowHeight}
		l.groups.open(c, s.Style)
		c.DrawGlyphNoClip(s.getMarkerStyle(), marker)
		c.FillText(l.style, marker.Add(vg.Point{X: 7, Y: 1}), truncateLabel(s.Name))
		l.groups.close(c)
	}
}

// A referenceLine is a plot.Plotter that draws a labeled horizontal line.
type referenceLine struct {
	y     float64
	name  string
	style text.Style
}

func (l referenceLine) Plot(c draw.Canvas, p *plot.Plot) {
	if l.y <= 0 || l.y > p.Y.Max {
		return
	}
	_, y := p.Transforms(&c)
	c.StrokeLine2(draw.LineStyle{Color: textColor, Width: 0.8, Dashes: []vg.Length{2, 2}}, c.Min.X, y(l.y), c.Max.X, y(l.y))
	l.style.XAlign, l.style.YAlign = text.XLeft, text.YBottom
	c.FillText(l.style, vg.Point{X: c.Min.X, Y: y(l.y) + 2}, l.name)
}

// crossGlyph is a draw.CrossGlyph with thicker lines.
type crossGlyph struct{}

func (crossGlyph) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, center vg.Point) {
	r := style.Radius
	for _, dy := range []vg.Length{-r, r} {
		c.StrokeLine2(draw.LineStyle{Color: style.Color, Width: 1.8}, center.X-r, center.Y-dy, center.X+r, center.Y+dy)
	}
}
