package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/towline/towline/e2e/bench/baseline"
	"github.com/towline/towline/e2e/bench/plot"
	"github.com/towline/towline/e2e/bench/replay"
	"github.com/towline/towline/e2e/bench/trace"
)

// plotStep is the seconds between plotted points.
const plotStep = 10

// recorder notes what a policy asks for between two times.
type recorder struct {
	replay.Policy
	from, to  float64
	consumers []float64
}

func (r *recorder) Consumers(p *replay.Pool) int {
	if p.Now >= r.from && p.Now < r.to && int(p.Now-r.from)%plotStep == 0 {
		r.consumers = append(r.consumers, float64(p.Ready+p.Pending))
	}
	return r.Policy.Consumers(p)
}

// scalerFigure shows Towline and the default HPA over 90 minutes near the trace's end.
func scalerFigure(s replay.Scenario) plot.Figure {
	from := max(0, math.Floor(s.Trace.Length/trace.Hour)-2.25) * trace.Hour
	to := min(from+1.5*trace.Hour, s.Trace.Length)
	points := int(math.Ceil((to - from) / plotStep))
	point := func(t float64) int { return int(math.Ceil((t - from) / plotStep)) }

	demand := make([]float64, points)
	for _, job := range s.Trace.Jobs {
		for i := max(0, point(job.Submit)); i < min(points, point(job.Submit+job.Duration)); i++ {
			demand[i]++
		}
	}
	consumers := plot.Panel{Title: "Consumers paid for", Lines: []plot.Line{{Name: "demand, if nothing waited", Color: "#999999", Values: demand}}}
	waits := plot.Panel{Title: "Wait by time of arrival, s", Lines: []plot.Line{{Name: "target", Color: "#999999", Dashed: true, Values: []float64{s.TargetWait, s.TargetWait}}}}

	add := func(name, color string, policy replay.Policy) {
		r := &recorder{Policy: policy, from: from, to: to}
		longest := slices.Repeat([]float64{-1}, points)
		for j, wait := range s.Run(r).Waits {
			if i := point(s.Trace.Jobs[j].Submit); i >= 0 && i < points {
				longest[i] = max(longest[i], wait)
			}
		}
		// A step with no arrivals repeats the one before.
		for i := range longest {
			if longest[i] < 0 {
				longest[i] = max(0, longest[max(0, i-1)])
			}
		}
		consumers.Lines = append(consumers.Lines, plot.Line{Name: name, Color: color, Values: r.consumers})
		waits.Lines = append(waits.Lines, plot.Line{Name: name, Color: color, Values: longest})
	}
	add("HPA at 70%", "#d9822b", baseline.DefaultHPA().Policy)
	add("Towline", "#1663b5", replay.NewTowline(s))

	hour := math.Ceil(from / trace.Hour)
	return plot.Figure{
		Title:  fmt.Sprintf("Simulated: new consumers take %g s to start", s.Startup),
		XLabel: fmt.Sprintf("minutes from hour %g of the trace", hour),
		From:   from/60 - hour*60, To: to/60 - hour*60,
		Panels: []plot.Panel{consumers, waits},
	}
}
