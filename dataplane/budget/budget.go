// Package budget decides what a cluster takes from an offer, and which held groups it gives back.
// It is pure: it reads no clock and does no I/O.
package budget

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/room"
)

// Cluster is one moment of a cluster, as its agent sees it.
type Cluster struct {
	// Room has planned pods booked already. It is nil where nodes cannot be read.
	Room  *room.Snapshot
	Quota room.Quota
	// Held counts all groups, from claim to end.
	Held int
	// Waiting are the held groups that have pending members, oldest first.
	Waiting []Waiting
	// Launching counts members that have planned room and are not bound to it yet.
	Launching int
	// Releasing counts members that are bound, and should pass their barrier in a moment.
	Releasing int
	// Window bounds the two together, so that a slow API server, scheduler or kubelet slows claims.
	Window int
	// Stalled says that the scheduler is not answering.
	Stalled bool

	Consumers, Max, MaxPending int
	// ReserveAfter is how long a group may be overtaken before room is kept for it.
	ReserveAfter time.Duration
}

// Waiting is a held group that is not fully placed.
type Waiting struct {
	Attempt, Lane int64
	Priority      int32
	// Age is the time since its claim, and Refused since the scheduler first found no room for it.
	Age, Refused time.Duration
	Placed       []room.Booking
	// Pending members have no node and no planned room, whether or not they are created yet.
	Pending []*room.Pod
}

func (w Waiting) constrained() bool {
	return slices.ContainsFunc(w.Pending, func(p *room.Pod) bool { return p.Constrained })
}

// Lane is an offered lane with what the agent knows about it.
type Lane struct {
	api.Lane
	Shape *room.Shape
	// Resting, if set, says why nothing is to be taken from it for now.
	Resting string
	// Doubted lanes have lately been refused by the scheduler, so an estimated fit is not trusted.
	Doubted bool
	// Misjudged lanes have lately been refused room that the model sees, by a rule that it does not know.
	Misjudged bool
	// FreeOnly lanes have lately been denied claims beyond free room.
	FreeOnly bool
}

// estimated reports whether only the scheduler can say for sure where the lane's groups fit.
func (l *Lane) estimated() bool { return l.Shape.Constrained || l.Misjudged }

// Take is one group to claim.
type Take struct {
	Lane int64
	// Nodes, if any, holds the node to pin each member to.
	Nodes []string
	// Pending groups are not expected to fit until room is freed or added.
	Pending bool
}

// Plan is what to claim, and what could be done for the rest of the offer.
type Plan struct {
	Takes   []Take
	Reports []api.LaneReport
}

// Pending counts the members that have no node and no planned room.
func (c Cluster) Pending() int {
	pending := 0
	for _, w := range c.Waiting {
		pending += len(w.Pending)
	}
	return pending
}

// Decide takes what fits free room and then, as backpressure allows, what does not.
// It changes none of its arguments.
func Decide(c Cluster, lanes []Lane, usage map[string]float64) Plan {
	b := &budget{Cluster: c, pending: c.Pending(), taken: map[int64]int{}, usage: map[string]float64{}}
	maps.Copy(b.usage, usage)
	if c.Room != nil {
		b.Room = c.Room.Clone()
		b.yieldToWaiting()
	}
	if !c.Stalled {
		b.deal(lanes, b.takeFree)
		b.deal(lanes, b.takePending)
	}
	return Plan{Takes: b.takes, Reports: b.report(lanes)}
}

// budget is a Cluster with the takes so far counted in.
type budget struct {
	Cluster
	pending int
	takes   []Take
	taken   map[int64]int // by lane
	usage   map[string]float64
	// Room may be kept for one held group, and for the head of one offered lane.
	keptForGroup *Waiting
	keptForLane  *api.Lane
	emptied      *room.Snapshot
	// windowFull is set once a group that fits has had to wait for the window.
	windowFull bool
}

// yieldToWaiting books the room that the scheduler is about to give to pending pods.
func (b *budget) yieldToWaiting() {
	for i, w := range b.Waiting {
		if w.Refused > 0 && w.constrained() && b.Room.Fits(w.Pending) {
			continue // it waits for something other than room
		}
		var left []*room.Pod
		for _, pod := range w.Pending {
			if b.Room.Spread(pod) == "" {
				left = append(left, pod)
			}
		}
		// The room stays kept once it is free, as the scheduler tries new pods before one that it has refused.
		if b.keptForGroup == nil && w.Age >= b.ReserveAfter && b.Room.Reserve(left) {
			b.keptForGroup = &b.Waiting[i]
		}
	}
}

// deal offers lanes to take, one group at a time, until each is empty or declined.
// The queue that holds least goes next; within a queue, the offer's order stands.
func (b *budget) deal(lanes []Lane, take func(*Lane) bool) {
	var queues [][]*Lane
	index := map[string]int{}
	for i := range lanes {
		if lane := &lanes[i]; lane.Resting == "" && lane.Depth > b.taken[lane.ID] {
			if _, ok := index[lane.Queue]; !ok {
				index[lane.Queue] = len(queues)
				queues = append(queues, nil)
			}
			queues[index[lane.Queue]] = append(queues[index[lane.Queue]], lane)
		}
	}
	for b.Held < b.Max {
		next := -1
		for i, q := range queues {
			if len(q) > 0 && (next < 0 || b.usage[q[0].Queue] < b.usage[queues[next][0].Queue]) {
				next = i
			}
		}
		if next < 0 {
			return
		}
		if lane := queues[next][0]; b.taken[lane.ID] >= lane.Depth || !take(lane) {
			queues[next] = queues[next][1:]
		}
	}
}

func (b *budget) takeFree(lane *Lane) bool {
	size := len(lane.Shape.Members)
	if underWay := b.Launching + b.Releasing; !b.windowFull && underWay > 0 && underWay+size > b.Window {
		_, why := b.trial(lane).fit(lane)
		b.windowFull = why == ""
	}
	if b.windowFull { // for every lane, or smaller groups would overtake that one for as long as the cluster is busy
		return false
	}
	nodes, why := b.fit(lane)
	if why != "" {
		if b.Room != nil && b.keptForLane == nil && lane.Waited.Std() >= b.ReserveAfter {
			b.reserveFor(lane)
		}
		return false
	}
	if nodes == nil {
		b.pending += size
	} else {
		b.Launching += size
	}
	b.record(lane, Take{Lane: lane.ID, Nodes: nodes})
	return true
}

// trial returns a copy to fit a lane's groups on.
func (b *budget) trial(lane *Lane) *budget {
	trial := *b
	if b.Room != nil && b.Room.Holds(lane.Shape) { // else nothing will be booked
		trial.Room = b.Room.Clone()
	}
	return &trial
}

func (b *budget) reserveFor(lane *Lane) {
	if _, exceeded := b.Quota.Without(lane.Shape); exceeded != "" || lane.estimated() && lane.Doubted {
		return // it waits for something other than room
	}
	if b.couldHold(lane.Shape) && b.Room.Reserve(lane.Shape.Members) {
		b.keptForLane = &lane.Lane
	}
}

// keptForOthers reports whether room is being kept for other work, of no lower priority. That includes a
// held group of the same lane, which newer pods would overtake while the scheduler backs off from it.
func (b *budget) keptForOthers(lane *Lane) bool {
	group, head := b.keptForGroup, b.keptForLane
	return group != nil && group.Priority >= lane.Priority || head != nil && head.ID != lane.ID && head.Priority >= lane.Priority
}

const noRoom = "no room"

// fit books free room for one group, or says why not. It returns nodes only if the fit is certain.
// A group that is only likely to fit counts as pending until the scheduler has agreed.
func (b *budget) fit(lane *Lane) (nodes []string, why string) {
	if _, exceeded := b.Quota.Without(lane.Shape); exceeded != "" {
		return nil, fmt.Sprintf("the namespace's quota of %s is used up", exceeded)
	}
	if b.Room == nil || lane.estimated() {
		switch {
		case !b.mayPend(lane):
			return nil, b.backpressure()
		case lane.Doubted:
			return nil, "the scheduler has lately found no room for it"
		case b.Room == nil && b.Held >= max(b.Consumers, 1):
			return nil, b.busy()
		case b.Room != nil && b.Room.Place(lane.Shape) == nil:
			return nil, noRoom
		}
		return nil, ""
	}
	if nodes = b.Room.Place(lane.Shape); nodes == nil {
		return nil, noRoom
	}
	return nodes, ""
}

func (b *budget) takePending(lane *Lane) bool {
	if b.Held >= b.Consumers || lane.FreeOnly || !b.mayPend(lane) {
		return false
	}
	if _, exceeded := b.Quota.Without(lane.Shape); exceeded != "" {
		return false
	}
	// Unpinned pods go wherever there is room, even room that is planned or kept for others.
	if b.Room != nil && (b.Launching > 0 || b.windowFull || b.keptForOthers(lane)) && b.couldHold(lane.Shape) {
		return false
	}
	b.pending += len(lane.Shape.Members)
	b.record(lane, Take{Lane: lane.ID, Pending: true})
	return true
}

// mayPend lets a group that is larger than the limit wait alone.
func (b *budget) mayPend(lane *Lane) bool {
	return b.pending == 0 || b.pending+len(lane.Shape.Members) <= b.MaxPending
}

func (b *budget) couldHold(shape *room.Shape) bool {
	if b.emptied == nil {
		b.emptied = b.Room.Emptied()
	}
	return b.emptied.Holds(shape)
}

func (b *budget) record(lane *Lane, take Take) {
	b.takes = append(b.takes, take)
	b.taken[lane.ID]++
	b.usage[lane.Queue] += lane.Cost
	b.Quota, _ = b.Quota.Without(lane.Shape)
	b.Held++
}
