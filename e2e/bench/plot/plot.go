// Package plot draws line charts, one above the other, as SVG.
package plot

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// Line is values at even steps across a Figure.
type Line struct {
	Name, Color string
	Dashed      bool
	Values      []float64
}

// Panel is lines that share a scale from zero.
type Panel struct {
	Title string
	Lines []Line
}

// Figure is panels that share an x axis, from From to To.
type Figure struct {
	Title, XLabel string
	From, To      float64
	Panels        []Panel
}

// The layout, in pixels.
const (
	width, left, right = 900.0, 56.0, 876.0
	header, footer     = 36.0, 44.0
	gap, panelHeight   = 36.0, 190.0
	characterWidth     = 7.0
)

type canvas struct{ strings.Builder }

// SVG returns the figure as a whole file.
func (f Figure) SVG() []byte {
	var c canvas
	bottom := header + float64(len(f.Panels))*(gap+panelHeight)
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%g" font-family="sans-serif" font-size="13">`+"\n", width, bottom+footer)
	c.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	c.text(width/2, 24, "middle", f.Title)
	for i, panel := range f.Panels {
		c.panel(panel, header+gap+float64(i)*(gap+panelHeight))
	}
	step := roundStep(f.To-f.From, 12)
	for i := math.Ceil(f.From / step); i*step <= f.To; i++ {
		x := left + (right-left)*(i*step-f.From)/(f.To-f.From)
		c.rule(x, bottom, x, bottom+5, "#888888")
		c.text(x, bottom+19, "middle", fmt.Sprintf("%.6g", i*step))
	}
	c.text((left+right)/2, bottom+37, "middle", f.XLabel)
	c.WriteString("</svg>\n")
	return []byte(c.String())
}

func (c *canvas) panel(p Panel, top float64) {
	highest := 1.0
	for _, line := range p.Lines {
		highest = max(highest, slices.Max(line.Values))
	}
	step := roundStep(highest, 5)
	steps := math.Ceil(highest / step)
	y := func(value float64) float64 { return top + panelHeight*(1-value/step/steps) }
	for i := 0.0; i <= steps; i++ {
		c.rule(left, y(i*step), right, y(i*step), "#e4e4e4")
		c.text(left-8, y(i*step)+4, "end", fmt.Sprintf("%.6g", i*step))
	}

	c.text(left, top-10, "start", p.Title)
	legend := right
	for _, line := range slices.Backward(p.Lines) {
		legend -= characterWidth*float64(len(line.Name)) + 40
		c.rule(legend, top-14, legend+20, top-14, line.Color)
		c.text(legend+25, top-10, "start", line.Name)
	}
	for _, line := range p.Lines {
		fmt.Fprintf(c, `<polyline fill="none" stroke="%s" stroke-width="1.5"`, html.EscapeString(line.Color))
		if line.Dashed {
			c.WriteString(` stroke-dasharray="5 4"`)
		}
		c.WriteString(` points="`)
		for i, value := range line.Values {
			fmt.Fprintf(c, "%.1f,%.1f ", left+(right-left)*float64(i)/float64(max(1, len(line.Values)-1)), y(value))
		}
		c.WriteString("\"/>\n")
	}
}

func (c *canvas) text(x, y float64, anchor, s string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s" fill="#222222">%s</text>`+"\n", x, y, anchor, html.EscapeString(s))
}

func (c *canvas) rule(x1, y1, x2, y2 float64, color string) {
	fmt.Fprintf(c, `<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke="%s" stroke-width="1.5"/>`+"\n", x1, y1, x2, y2, html.EscapeString(color))
}

// roundStep is the smallest of 1, 2 and 5 times a power of ten that splits a span into at most so many parts.
func roundStep(span, parts float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(span/parts)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power*parts >= span {
			return factor * power
		}
	}
	return 10 * power
}
