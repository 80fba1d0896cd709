// Package chart renders line charts and dot plots as SVG.
//
// Each series has a label next to its last point, so a reader can identify it
// without distinguishing up to 16 colors.
package chart

import (
	"cmp"
	"fmt"
	"html"
	"image/color"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A Chart is a set of series that share two axes.
type Chart struct {
	Title   string
	Caption string // not drawn; it ends the chart's accessible name
	X, Y    Axis
	Series  []Series
	// ReferenceY, if positive, is the Y value of a horizontal line labeled ReferenceLabel.
	ReferenceY     float64
	ReferenceLabel string
	Legend         bool // list the labels as a legend, for series that end at the same point
	Wide           bool // make the chart 30% wider
	Compact        bool // fit a phone: make the chart narrow, and list the labels below it
}

// A Series is a named sequence of points.
type Series struct {
	Name       string
	Style      int // selects the color, the marker and the dash pattern
	Points     plotter.XYs
	Stopped    bool // mark the last point with a cross
	PointsOnly bool // draw the points without a line
}

// AddPoint appends a point.
func (s *Series) AddPoint(x, y float64) { s.Points = append(s.Points, plotter.XY{X: x, Y: y}) }

// palette holds Okabe and Ito's colors followed by Paul Tol's muted ones. Both
// sets are designed for color-blind readers.
var palette = []uint32{
	0x888888, 0xE69F00, 0x56B4E9, 0x0072B2, 0xCC79A7, 0x009E73, 0x000000, 0xD55E00,
	0x332288, 0x44AA99, 0x882255, 0x117733, 0x999933, 0xAA4499, 0xCC6677, 0x664400,
}

var markerShapes = []draw.GlyphDrawer{draw.RingGlyph{}, draw.PyramidGlyph{}, draw.SquareGlyph{}, draw.BoxGlyph{}, draw.TriangleGlyph{}, draw.PlusGlyph{}, draw.CircleGlyph{}}

// GetCSSColor returns the color of a style in CSS notation.
func GetCSSColor(style int) string { return fmt.Sprintf("#%06x", palette[style%len(palette)]) }

// GetCSSClass returns the class of the elements that show a style's series. They also have the class "series".
func GetCSSClass(style int) string { return fmt.Sprint("p", style) }

func (s Series) getColor(alpha uint8) color.Color {
	rgb := palette[s.Style%len(palette)]
	return color.NRGBA{uint8(rgb >> 16), uint8(rgb >> 8), uint8(rgb), alpha}
}

func (s Series) getMarkerStyle() draw.GlyphStyle {
	return draw.GlyphStyle{Color: s.getColor(opaque), Radius: 3, Shape: markerShapes[(s.Style+6)%len(markerShapes)]}
}

// Dimensions in points.
const chartWidth, chartHeight, compactSize, fontSize = 400, 290, 290, 11

// Alpha values.
const opaque, translucent = 0xff, 0xa0

var (
	labelFont = font.Font{Typeface: "Liberation", Variant: "Sans", Size: fontSize}
	textColor = color.Gray{0x22}
)

// RenderSVG returns one image of the charts, stacked vertically.
func RenderSVG(charts ...Chart) (string, error) { return RenderGrid(1, charts...) }

// RenderGrid returns one image of the charts, arranged in the given number of columns.
func RenderGrid(columns int, charts ...Chart) (string, error) {
	tiles := draw.Tiles{Cols: columns, Rows: (len(charts) + columns - 1) / columns}
	tileWidth, tileHeight := vg.Length(chartWidth), vg.Length(chartHeight)
	if first := charts[0]; first.Compact {
		tileWidth, tileHeight = compactSize, compactSize-40+getLegendHeight(len(first.Series))
	} else if first.Wide {
		tileWidth *= 1.3
	}
	canvas := vgsvg.New(tileWidth*vg.Length(tiles.Cols), tileHeight*vg.Length(tiles.Rows))
	var groups seriesGroups
	var names []string
	for i, c := range charts {
		c.drawOn(tiles.At(draw.New(canvas), i%columns, i/columns), &groups)
		names = append(names, strings.TrimSuffix(c.Y.Label+" by "+c.X.Label+": "+cmp.Or(c.Caption, c.Title), ": "))
	}
	var document strings.Builder
	_, err := canvas.WriteTo(&document)
	_, content, _ := strings.Cut(document.String(), "<svg") // without the XML prolog, so that HTML can embed it
	svg := "<svg " + formatAccessibleName(strings.Join(names, "; ")) + groups.addClasses(content)
	// The viewer may lack Liberation Sans. Arial has the same glyph widths.
	return strings.ReplaceAll(svg, "Liberation Sans;font-variant:normal;font-weight:normal;font-style:normal", "Liberation Sans,Arial,sans-serif"), err
}

func formatAccessibleName(name string) string {
	return `role="img" aria-label="` + html.EscapeString(name) + `"`
}

func (c Chart) drawOn(canvas draw.Canvas, groups *seriesGroups) {
	p := plot.New()
	p.Title.Text, p.Title.TextStyle.Font, p.Title.Padding = c.Title, labelFont, 6
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{0xe8}, color.Gray{0xe8}
	labels := seriesLabels{style: p.X.Tick.Label, isLegend: c.Legend, groups: groups}
	labels.style.Font, labels.style.Color = labelFont, textColor
	for _, s := range c.Series {
		s.Points = slices.DeleteFunc(slices.Clone(s.Points), func(xy plotter.XY) bool { return !c.X.canPlot(xy.X) || !c.Y.canPlot(xy.Y) })
		if len(s.Points) > 0 {
			labels.series = append(labels.series, s)
		}
	}
	p.Add(grid, referenceLine{c.ReferenceY, c.ReferenceLabel, labels.style})
	if !c.Compact {
		p.Add(labels)
	}
	for _, s := range labels.series {
		line := &plotter.Line{XYs: s.Points, LineStyle: draw.LineStyle{Color: s.getColor(opaque), Width: 1.4}}
		if s.Style/8%2 == 1 { // the second half of the palette
			line.Dashes = []vg.Length{5, 2}
		}
		markers := &plotter.Scatter{XYs: s.Points, GlyphStyle: s.getMarkerStyle()}
		if s.Stopped || len(s.Points) > 12 {
			markers.XYs = s.Points[len(s.Points)-1:]
		}
		if s.Stopped {
			markers.Shape, markers.Radius = crossGlyph{}, 4
		}
		p.Add(plotterFunc(func(canvas draw.Canvas) { groups.open(canvas, s.Style) }))
		if !s.PointsOnly {
			p.Add(line)
		}
		p.Add(markers, plotterFunc(groups.close))
	}
	c.X.applyTo(&p.X)
	c.Y.applyTo(&p.Y)
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	if c.Compact {
		p.Draw(draw.Crop(canvas, 2, -8, getLegendHeight(len(c.Series))+6, -6))
		labels.drawBelow(canvas)
		return
	}
	p.Draw(draw.Crop(canvas, 2, -labels.measureWidth(), 2, -6))
}
