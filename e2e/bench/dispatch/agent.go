package dispatch

import (
	"math"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/towline/towline/controlplane/scaler"
	"github.com/towline/towline/dataplane"
	"github.com/towline/towline/dataplane/budget"
	"github.com/towline/towline/dataplane/room"
)

// The agent's own constants.
const (
	launchWindow = 96
	undoRest     = 1
)

// agent follows package dataplane's cycle, once a second, around the real budget and placeholder pool.
type agent struct {
	*cluster
	placeholders
	server   *server
	settings dataplane.Settings
	lanes    []knownLane
	// claims holds the open attempts, and holding those that have not started. Both are oldest first.
	claims, holding []*claim

	// room and report are what the server last heard, and decision what it last said.
	room     map[int64]int
	report   scaler.Cluster
	decision scaler.Decision
}

type knownLane struct {
	shape                   *room.Shape
	freeOnlyUntil, setbacks int
}

func newAgent(s *server, c *cluster) *agent {
	a := &agent{cluster: c, server: s, placeholders: newPlaceholders()}
	a.report = scaler.Cluster{Name: c.Name, Settings: scaler.DefaultSettings()}
	if err := kong.ApplyDefaults(&a.settings); err != nil {
		panic(err) // the agent's own flags would be broken
	}
	for _, shape := range s.world.Shapes {
		a.lanes = append(a.lanes, knownLane{shape: shape.sized()})
	}
	return a
}

func (a *agent) pass() {
	a.settle()
	snapshot, offered := a.snapshot(), a.offered()
	if undos := budget.Unblock(snapshot, offered); len(undos) > 0 {
		a.undo(undos)
		snapshot, offered = a.snapshot(), a.offered()
	}
	idle := max(min(snapshot.Consumers, snapshot.Max)-snapshot.Held, 0)
	a.keepWarm(idle)
	_, placed := a.pool.Size()
	a.report.Supply = snapshot.Held - len(snapshot.Waiting) + int(math.Round(placed*float64(idle)))
	a.report.UnplacedFor = seconds(a.longestPending())
	a.report.NodeStartups, a.startups = append(a.report.NodeStartups, a.startups...), nil

	if a.room = nil; len(offered) > 0 {
		a.take(budget.Decide(snapshot, offered, nil))
	}
}

// settle reports starts and ends, and hands back what is recalled or has waited too long.
func (a *agent) settle() {
	a.holding = slices.DeleteFunc(a.holding, func(c *claim) bool {
		switch {
		case c.placed():
			a.lanes[c.Shape].setbacks = 0
			a.report.Started = append(a.report.Started, cohort(c.placedAt-c.enteredAt))
		case c.recalled:
			a.server.handBack(c, a)
		case seconds(a.world.now-c.claimedAt) >= a.settings.PlaceTimeout:
			a.server.handBack(c, nil)
			a.backOff(c.Shape)
		}
		return c.placed() || c.over
	})
	a.claims = slices.DeleteFunc(a.claims, func(c *claim) bool {
		if c.over && c.placed() {
			a.report.Finished = append(a.report.Finished, cohort(a.world.now-c.placedAt))
		}
		return c.over
	})
}

func (a *agent) backOff(shape int) {
	l := &a.lanes[shape]
	l.freeOnlyUntil = a.world.now + min(minute<<min(l.setbacks, 10), int(a.settings.PlaceTimeout/time.Second))
	l.setbacks++
}

func (a *agent) snapshot() budget.Cluster {
	snapshot := budget.Cluster{
		Room: a.free, Held: len(a.groups), Window: launchWindow,
		Consumers: a.decision.Consumers, Max: a.report.Settings.Max,
		MaxPending: a.settings.MaxPendingPods, ReserveAfter: a.settings.ReserveAfter,
	}
	for _, c := range a.holding {
		if c.over {
			continue
		}
		age := seconds(a.world.now - c.claimedAt)
		w := budget.Waiting{Attempt: c.attempt, Lane: int64(c.Shape), Age: age, Refused: age}
		for _, p := range c.pods {
			if p.node == nil {
				w.Pending = append(w.Pending, p.needs)
			} else {
				w.Placed = append(w.Placed, p.booking())
			}
		}
		snapshot.Waiting = append(snapshot.Waiting, w)
	}
	return snapshot
}

func (a *agent) offered() []budget.Lane {
	var offered []budget.Lane
	for _, l := range a.server.offer(a) {
		known := a.lanes[l.ID]
		offered = append(offered, budget.Lane{Lane: l, Shape: known.shape, FreeOnly: a.world.now < known.freeOnlyUntil})
	}
	return offered
}

func (a *agent) undo(undos []budget.Undo) {
	for _, undo := range undos {
		i := slices.IndexFunc(a.holding, func(c *claim) bool { return c.attempt == undo.Attempt })
		c := a.holding[i]
		a.holding = slices.Delete(a.holding, i, i+1)
		a.server.handBack(c, nil)
		if l := &a.lanes[c.Shape]; undo.Why == budget.Oversized {
			a.backOff(c.Shape)
		} else {
			l.freeOnlyUntil = max(l.freeOnlyUntil, a.world.now+undoRest)
		}
	}
}

// take claims what the plan says, clears placeholders from the planned room, and creates the pods.
func (a *agent) take(plan budget.Plan) {
	a.room = map[int64]int{}
	for _, report := range plan.Reports {
		a.room[report.Lane] = report.Room
	}
	planned, pinned := a.free.Clone(), false
	for _, take := range plan.Takes {
		c := a.server.grant(a, take)
		if c == nil {
			continue
		}
		a.claims, a.holding = append(a.claims, c), append(a.holding, c)
		for i, needs := range a.lanes[take.Lane].shape.Members {
			p := &pod{needs: needs, group: c.group}
			if take.Nodes != nil {
				p.prefers, pinned = take.Nodes[i], true
				planned.Book(room.Booking{Node: p.prefers, Requests: needs.Requests})
			}
			a.create(p)
		}
	}
	if pinned {
		a.write(a.pool.Clear(planned))
	}
}
