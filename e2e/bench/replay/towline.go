package replay

import (
	"math"
	"time"

	"github.com/towline/towline/controlplane/scaler"
)

// epoch is second 0 of every trace.
var epoch = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)

// Towline is the server's scaler, told only what the server could know of one
// cluster with one lane. No work is announced to it.
type Towline struct {
	timing           scaler.Timing
	seen             scaler.Observation
	arrived, started int
	// Last is the latest decision.
	Last scaler.Decision
}

// NewTowline returns the scaler at its defaults. Like every baseline it has no
// upper bound, since a trace does not say how large its cluster may grow.
func NewTowline(s Scenario) *Towline {
	settings := scaler.DefaultSettings()
	settings.Max = math.MaxInt32
	settings.TargetLatency = duration(s.TargetWait)
	return &Towline{
		timing: scaler.DefaultTiming(),
		seen: scaler.Observation{
			Clusters: []scaler.Cluster{{Name: "bench", Settings: settings}},
			Lanes:    []scaler.Lane{{ID: 1, Clusters: []string{"bench"}}},
		},
	}
}

// Consumers implements Policy.
func (t *Towline) Consumers(p *Pool) int {
	c, lane := &t.seen.Clusters[0], &t.seen.Lanes[0]
	for _, r := range p.ended {
		c.Finished = append(c.Finished, single(r.end-r.start))
	}
	if duration(p.Now)%t.timing.Tick != 0 {
		return t.Last.Consumers
	}

	for _, r := range p.running {
		c.Running = append(c.Running, single(p.Now-r.start))
	}
	for _, wait := range p.waits[t.started:] {
		c.Started = append(c.Started, single(wait))
	}
	for ; p.startups > 0; p.startups-- {
		c.NodeStartups = append(c.NodeStartups, duration(p.startup))
	}
	c.Supply, c.UnplacedFor = p.Ready, 0
	if len(p.orders) > 0 {
		c.UnplacedFor = duration(p.Now - p.orders[0].readyAt + p.startup)
	}
	lane.Arrived, lane.Waiting, lane.OldestWait = p.Arrived-t.arrived, p.Waiting(), 0
	if lane.Waiting > 0 {
		lane.OldestWait = duration(p.Now - p.jobs[p.Started].Submit)
	}
	t.seen.Since, t.seen.Now = t.seen.Now, epoch.Add(duration(p.Now))

	t.Last = scaler.Decide(t.timing, t.seen)[0]

	c.State = t.Last.State
	c.Running, c.Started, c.Finished, c.NodeStartups = c.Running[:0], c.Started[:0], c.Finished[:0], nil
	t.arrived, t.started = p.Arrived, p.Started
	return t.Last.Consumers
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func single(age float64) scaler.Cohort { return scaler.Cohort{Age: duration(age), Count: 1} }
