package scaler

import (
	"slices"
	"time"
)

// growth is what is known of how a cluster gains nodes.
type growth struct {
	// Startups holds the latest measurements, oldest first.
	Startups []float64 `json:"startups,omitempty"`
	// Ceiling is the supply at which the cluster, at StuckAt, failed to grow.
	Ceiling int     `json:"ceiling,omitempty"`
	StuckAt float64 `json:"stuckAt,omitempty"`
}

const keptStartups = 9

// startup is the upper quartile of recent node start-ups: a late node costs
// more than an early one. It is two minutes until one is measured.
func (g *growth) startup(c clock) float64 {
	if len(g.Startups) == 0 {
		return c.hour / 30
	}
	var buffer [keptStartups]float64
	sorted := buffer[:copy(buffer[:], g.Startups)]
	slices.Sort(sorted)
	return clamp(sorted[len(sorted)*3/4], c.tick, c.hour/3)
}

func (g *growth) observe(c clock, startups []time.Duration, unplacedFor time.Duration, supply int) {
	if len(startups) > 0 {
		all := slices.Clone(g.Startups)
		for _, s := range startups {
			all = append(all, s.Seconds())
		}
		g.Startups = all[max(0, len(all)-keptStartups):]
	}
	switch {
	case unplacedFor.Seconds() > 2*g.startup(c)+5*c.tick && (!g.stuck(c) || supply <= g.Ceiling):
		g.Ceiling, g.StuckAt = supply, c.now
	case supply > g.Ceiling:
		g.Ceiling, g.StuckAt = 0, 0
	}
}

// stuck outlasts the hour, so that the next spike does not find the same
// ceiling the slow way. Any growth past the ceiling ends it.
func (g *growth) stuck(c clock) bool { return g.StuckAt > 0 && c.now-g.StuckAt < 3*c.hour }

// orders is the counts asked for within the last start-up and not taken back
// since, oldest and lowest first.
type orders []order

type order struct {
	At        float64 `json:"at"`
	Consumers int     `json:"n"`
}

// place returns the orders once a count has been asked for.
func (o orders) place(c clock, startup float64, consumers int) orders {
	for len(o) > 1 && o[1].At+startup <= c.now {
		o = o[1:]
	}
	at := c.now
	if n := len(o); n > 0 && o[n-1].Consumers == consumers {
		return o
	}
	for n := len(o); n > 0 && o[n-1].Consumers >= consumers; n = len(o) {
		at, o = o[n-1].At, o[:n-1]
	}
	// Orders close in time merge, which bounds the list.
	if n := len(o); n > 0 && at-o[n-1].At < startup/steps/2 {
		at, o = o[n-1].At, o[:n-1]
	}
	return append(slices.Clip(o), order{at, consumers})
}

// placedBy is how many consumers had been asked for by a time. They count as
// supply one start-up later, even if they are overdue.
func (o orders) placedBy(t float64) int {
	consumers := 0
	for _, order := range o {
		if order.At <= t {
			consumers = order.Consumers
		}
	}
	return consumers
}
