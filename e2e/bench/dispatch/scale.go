package dispatch

import (
	"slices"
	"time"

	"github.com/towline/towline/controlplane/scaler"
)

// epoch is second 0.
var epoch = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)

func (w *world) time() time.Time { return epoch.Add(seconds(w.now)) }

func cohort(age int) scaler.Cohort { return scaler.Cohort{Age: seconds(age), Count: 1} }

// scale runs the real scaler on what the server could know. No work is announced to it.
func (s *server) scale() {
	timing, now := scaler.DefaultTiming(), s.world.now
	if seconds(now-s.scaledAt) < timing.Tick {
		return
	}
	o := scaler.Observation{Now: s.world.time()}
	if s.scaledAt >= 0 {
		o.Since = epoch.Add(seconds(s.scaledAt))
	}
	s.scaledAt = now

	var live []*agent
	var names []string
	expected := make([]bool, len(s.lanes))
	for _, a := range s.agents {
		if s.live(a) {
			live, names, o.Clusters = append(live, a), append(names, a.Name), append(o.Clusters, a.observed())
			for _, share := range a.decision.Mix {
				expected[share.Lane] = true
			}
		}
	}
	for id := range s.lanes {
		l := &s.lanes[id]
		lane := scaler.Lane{ID: int64(id), Clusters: names, Waiting: len(l.waiting), Arrived: l.arrived}
		if lane.Waiting > 0 {
			lane.OldestWait = seconds(now - l.waiting[0].enteredAt)
		}
		if lane.Waiting+lane.Arrived > 0 || expected[id] {
			o.Lanes = append(o.Lanes, lane)
		}
		l.arrived = 0
	}
	for i, decision := range scaler.Decide(timing, o) {
		live[i].decision = decision
	}
}

// observed is the cluster as the scaler sees it. Work starts, for the server, when its last pod has a node.
func (a *agent) observed() scaler.Cluster {
	c, now := a.report, a.world.now
	c.State = a.decision.State
	c.Running = slices.Grow(c.Running, len(a.claims))
	for _, claim := range a.claims {
		switch {
		case claim.over:
		case claim.placed():
			c.Running = append(c.Running, cohort(now-claim.placedAt))
		default:
			c.Held = append(c.Held, cohort(now-claim.enteredAt))
		}
	}
	a.report.Started, a.report.Finished, a.report.NodeStartups = nil, nil, nil
	return c
}
