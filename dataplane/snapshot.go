package dataplane

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/budget"
	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/dataplane/room"
	"github.com/towline/towline/dataplane/sweep"
)

// snapshot returns the cluster as the budget needs it. The room that an unanswered sync has asked to
// fill is not booked, as nothing more is claimed until the answer has come.
func (c *cycle) snapshot() budget.Cluster {
	cluster := budget.Cluster{
		Window: c.writer.window, Consumers: c.scale.Consumers, Max: c.scale.Max,
		MaxPending: c.MaxPendingPods, ReserveAfter: c.ReserveAfter,
	}
	if c.room != nil {
		cluster.Room = c.room.Snapshot()
	}
	var unmade []*room.Pod
	var lag time.Duration
	for _, g := range c.groups {
		if g.Phase() < group.Ended {
			cluster.Held++
		}
		if g.Phase() == group.Starting || g.Phase() == group.Opening {
			cluster.Releasing += g.releasing(g.Size(), c.world.Now)
		}
		if g.Phase() != group.Holding {
			continue
		}
		p := g.Placement(g.shape, c.world.Now)
		unmade = append(unmade, p.Unmade...)
		cluster.Launching += len(p.Planned)
		cluster.Stalled = cluster.Stalled || p.Stalled
		for _, booking := range p.Planned {
			if cluster.Room != nil {
				cluster.Room.Book(booking)
			}
		}
		if len(p.Planned) > len(p.Unmade) { // one whose creates fail says nothing of the scheduler
			lag = max(lag, p.Age)
		}
		if len(p.Pending) > 0 {
			cluster.Waiting = append(cluster.Waiting, budget.Waiting{
				Attempt: g.Claim.Attempt, Lane: g.Claim.Lane, Priority: g.Claim.Spec.Priority,
				Age: p.Age, Refused: p.Refused, Placed: append(p.Placed, p.Planned...), Pending: p.Pending,
			})
		}
		if len(p.Pending) == 0 {
			cluster.Releasing += g.releasing(len(p.Placed), c.world.Now)
		}
		if p.Refused > 0 {
			c.lanes.doubt(g.Claim.Lane, c.world.Now)
		}
	}
	for _, w := range cluster.Waiting {
		if g := c.groups[w.Attempt]; cluster.Room != nil {
			c.lanes.doubtModel(w, g.pinned, cluster.Room, c.world.Now)
			g.pinned = false
		}
	}
	c.writer.lag(lag, c.world.Now)
	c.writer.underWay(cluster.Launching+cluster.Releasing, c.world.Now)
	slices.SortFunc(cluster.Waiting, func(a, b budget.Waiting) int { return cmp.Compare(a.Attempt, b.Attempt) })
	if len(c.quotas) > 0 {
		cluster.Quota = c.quotaLeft(unmade)
	}
	return cluster
}

// releasing says how many of a group's bound members count against the window. A pod that is held for
// long costs two more writes, an error from its kubelet and our nudge, so few are kept in that state.
// A group that waits for images, or is stuck, has paid that already and holds up nobody.
func (g *held) releasing(bound int, now time.Time) int {
	if g.Claim.Spec.Start == api.StartReady || now.Sub(g.claimedAt) > slowLaunch {
		return 0
	}
	return bound
}

func (c *cycle) quotaLeft(unmadePods []*room.Pod) room.Quota {
	all, unmade := room.Quota{}, room.Quota{}
	for _, pod := range unmadePods {
		unmade.Add(pod.Charge)
	}
	for _, g := range c.groups {
		if g.Phase() == group.Ended {
			continue
		}
		all.Add(room.BarrierCharge)
		if g.Phase() < group.Running {
			unmade.Add(room.BarrierCharge)
		}
		for _, pod := range g.shape.Members {
			all.Add(pod.Charge)
		}
	}
	return room.QuotaLeft(slices.Collect(maps.Values(c.quotas)), all, unmade)
}

// unblock undoes what the budget says to, and reports whether there was any.
func (c *cycle) unblock(cluster budget.Cluster, offered []budget.Lane) bool {
	for _, g := range c.groups {
		if g.undone && g.Phase() == group.Stopping {
			return false // the room that it frees may be enough
		}
	}
	undos := budget.Unblock(cluster, offered)
	for _, undo := range undos {
		g := c.groups[undo.Attempt]
		g.Undo(api.ReasonNoRoom, "It went back to the queue, as "+string(undo.Why)+".")
		g.undone = true
		if undo.Why == budget.Oversized {
			c.lanes.giveUp(g.Claim.Lane, c.PlaceTimeout, c.world.Now)
		}
	}
	return len(undos) > 0
}

// Clean-up waits for the end of a burst, unless it falls this many attempts behind.
const (
	tidyAtOnce  = 16
	tidyBacklog = 1000
)

func (c *cycle) sweep() {
	var strays []*sweep.Objects
	for key, objects := range c.objects {
		if c.groupOf(key) == nil {
			strays = append(strays, objects)
		}
	}
	slots := tidyAtOnce
	if c.writer.bursting(c.world.Now) && len(strays) < tidyBacklog {
		slots = 0
	}
	for _, write := range c.sweeper.Step(strays, &c.world, slots-c.writer.tidying) {
		c.writer.tidying++
		c.write(c.Namespace, write, func(group.Answer) { c.writer.tidying-- })
	}
}
