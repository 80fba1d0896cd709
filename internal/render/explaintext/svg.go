package explaintext

import (
	"fmt"
	"html"
	"strings"

	"github.com/poolbench/poolbench/internal/units"
)

// Dimensions in pixels.
const margin, rowHeight = 16, 22

// An svgWriter draws an SVG image in rows, from top to bottom.
type svgWriter struct {
	body strings.Builder
	y    int // of the top of the current row
}

func (w *svgWriter) drawText(x float64, attributes, text string) {
	fmt.Fprintf(&w.body, `<text x="%.1f" y="%d" %s>%s</text>`+"\n", x, w.y+15, attributes, html.EscapeString(units.ReplaceControls(text)))
}

// drawRect draws a rectangle that leaves padding pixels free at the top and the bottom of the row.
func (w *svgWriter) drawRect(x, width float64, padding int, attributes string) {
	fmt.Fprintf(&w.body, `<rect x="%.1f" y="%d" width="%.1f" height="%d" %s/>`, x, w.y+padding, max(width, 0), rowHeight-2*padding, attributes)
}

// drawLines draws each line in a row of its own.
func (w *svgWriter) drawLines(lines []string) {
	for _, line := range lines {
		w.drawText(margin, `xml:space="preserve"`, line)
		w.y += rowHeight
	}
}

// formatDocument returns everything above the current row, on a white background.
func (w *svgWriter) formatDocument(width int) string {
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`+
		"\n"+`<rect width="100%%" height="100%%" fill="white"/>`+"\n%s</svg>\n", width, w.y+margin, w.body.String())
}
