package chart

import (
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg/draw"
)

// seriesGroups puts the elements of each series in SVG groups with the series' CSS class. The
// canvas cannot write a class, so each group is drawn as an identity transform and then replaced.
type seriesGroups struct {
	styles []int // of each group, in document order
}

const identityGroup = `<g transform="scale(1,1)">`

func (g *seriesGroups) open(canvas draw.Canvas, style int) {
	g.styles = append(g.styles, style)
	canvas.Push()
	canvas.Scale(1, 1)
}

func (g *seriesGroups) close(canvas draw.Canvas) { canvas.Pop() }

func (g *seriesGroups) addClasses(svg string) string {
	var out strings.Builder
	for _, style := range g.styles {
		before, after, _ := strings.Cut(svg, identityGroup)
		out.WriteString(before + formatGroupTag(style))
		svg = after
	}
	return out.String() + svg
}

func formatGroupTag(style int) string { return `<g class="series ` + GetCSSClass(style) + `">` }

// A plotterFunc is a plot.Plotter that needs only the canvas.
type plotterFunc func(draw.Canvas)

func (f plotterFunc) Plot(canvas draw.Canvas, _ *plot.Plot) { f(canvas) }
