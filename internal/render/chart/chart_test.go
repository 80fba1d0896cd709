package chart

import (
	"encoding/xml"
	"fmt"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/plot/plotter"
)

func TestTicksAreFewRoundNumbers(t *testing.T) {
	for _, test := range []struct {
		axis      Axis
		low, high float64
		expected  string
	}{
		{Axis{}, 0, 103, "[0 50 100]"},
		{Axis{Log: true}, 0.9, 22, "[1 2 5 10 20]"},
		{Axis{Log: true}, 0.9, 1100, "[1 10 100 1000]"},
		{Axis{Log: true, Base: 2}, 3, 40, "[4 8 16 32]"},
		{Axis{Ticks: []float64{3, 7}}, 0, 100, "[3 7]"},
	} {
		if actual := fmt.Sprintf("%.6g", test.axis.selectTicks(test.low, test.high)); actual != test.expected {
			t.Errorf("from %g to %g: got the ticks %s, expected %s", test.low, test.high, actual, test.expected)
		}
	}
}

func TestAnyNameAndValueGiveValidSVG(t *testing.T) {
	const name = `<b x="&">`
	nan, inf := math.NaN(), math.Inf(1)
	for _, isLog := range []bool{false, true} {
		axis := Axis{Label: name, Log: isLog, Format: func(value float64) string { return fmt.Sprint(value) }}
		documents := []string{DotPlot{Caption: name, X: Axis{Label: name, Log: true, Format: axis.Format}, ReferenceX: 1, Rows: []DotRow{
			{Name: name, Dots: []Dot{{Value: 2, Low: 0, High: inf}}},
		}}.RenderSVG()}
		for _, points := range []plotter.XYs{nil, {{X: 1, Y: 1}}, {{X: 0, Y: 0}, {X: 1, Y: nan}, {X: 2, Y: inf}, {X: 3, Y: 5}}} {
			document, err := RenderSVG(Chart{Title: name, X: axis, Y: axis, Series: []Series{{Name: name, Points: points}}})
			if err != nil {
				t.Fatalf("%v: got the error %q, expected none", points, err)
			}
			documents = append(documents, document)
		}
		for _, document := range documents {
			var root struct {
				Label string `xml:"aria-label,attr"`
			}
			err := xml.Unmarshal([]byte(document), &root)
			if err != nil || !strings.Contains(root.Label, name) || strings.Contains(document, "<b ") || strings.Contains(document, "NaN") || strings.Contains(document, "Inf") {
				t.Errorf("got the error %v for this document, expected finite numbers and %s as text:\n%s", err, name, document)
			}
		}
	}
}
