package dispatch

import (
	"math"
	"slices"

	"github.com/towline/towline/dataplane/room"
)

// heartbeatDeadline is how long Airbyte waits to hear from work that has started.
const heartbeatDeadline = 10 * minute

// intake is how work gets from a rival's queue to its launchers.
type intake int

const (
	// push assigns clusters in rotation, at submission.
	push intake = iota
	// compete has idle consumers take the oldest work.
	compete
	// prefetch polls whether or not a slot is free, and hides what it gets from other clusters.
	prefetch
	// pollFree polls for no more than its free slots.
	pollFree
)

// design is a rival with its settings.
type design struct {
	intake intake
	onePod bool
	// slots bounds a cluster's launches. One is freed when its group runs.
	slots int
	// timeout is how long a pod may go without a node.
	timeout int
	// claimDeadline runs from submission, and launchDeadline from the claim.
	claimDeadline, launchDeadline int
	// prompt replaces launchDeadline with the shortest that timeout allows.
	prompt bool
	// weighted shares work (push) or slots (the others) by the CPUs that each cluster is meant to reach.
	weighted bool
	// skipDead has push notice a death as fast as Towline does, and reassign the work that was not claimed.
	skipDead           bool
	pollSize, hideTime int
}

// ticket is a workload in a rival's queue.
type ticket struct {
	*workload
	enteredAt, hiddenUntil int
	gone                   bool
}

// rival is a dispatcher that knows nothing of room: pending pods block its launchers' slots.
type rival struct {
	design
	world     *world
	queue     []*ticket
	launchers []*launcher
}

type launcher struct {
	*cluster
	shapes []*room.Shape
	// weight is its size over the largest cluster's, or 1.
	weight   float64
	slots    int
	launches []launch

	// credit and assigned are for push.
	credit   float64
	assigned []*ticket
	// buffers is for prefetch: one for each slot, dealt to in turn.
	buffers        []buffer
	turn, buffered int
}

type launch struct {
	*group
	// buffer, under prefetch, is the slot's.
	buffer *buffer
}

func (d design) run(s Scenario) Score {
	w := newWorld(s)
	return w.run(newRival(w, d))
}

func newRival(w *world, d design) *rival {
	r := &rival{design: d, world: w}
	largest := 0.0
	for _, c := range w.clusters {
		largest = max(largest, Shape(c.Nodes).merged()[0].CPUs)
	}
	for _, c := range w.clusters {
		l := &launcher{cluster: c, weight: 1, slots: d.slots}
		if d.weighted {
			l.weight = Shape(c.Nodes).merged()[0].CPUs / largest
		}
		if d.intake != push {
			l.slots = int(math.Ceil(l.weight * float64(d.slots)))
		}
		if d.intake == prefetch {
			l.buffers = make([]buffer, l.slots)
		}
		for _, shape := range w.Shapes {
			if d.onePod {
				shape = shape.merged()
			}
			l.shapes = append(l.shapes, shape.sized())
		}
		r.launchers = append(r.launchers, l)
	}
	return r
}

func (r *rival) submit(work *workload) {
	t := &ticket{workload: work, enteredAt: r.world.now}
	r.queue = append(r.queue, t)
	if r.intake == push {
		r.assign(t)
	}
}

func (r *rival) step() {
	for _, l := range r.launchers {
		if l.dead {
			r.giveUp(l)
		} else {
			l.launches = slices.DeleteFunc(l.launches, r.launched)
		}
	}
	for ; len(r.queue) > 0; r.queue = r.queue[1:] {
		if t := r.queue[0]; !t.gone {
			if r.world.now-t.enteredAt < r.claimDeadline {
				break
			}
			t.gone = true
			r.world.fail(t.workload)
		}
	}
	r.feed()
	for _, l := range r.launchers {
		l.follow()
	}
}

func (l *launcher) idle() int {
	if l.dead {
		return 0
	}
	return l.slots - len(l.launches)
}

// launch claims a ticket and creates its orchestrator, or its only pod.
func (l *launcher) launch(t *ticket, b *buffer) {
	t.gone = true
	members := l.shapes[t.Shape].Members
	g := l.world.claim(l.cluster, t.workload, len(members))
	l.create(&pod{needs: members[0], group: g})
	l.launches = append(l.launches, launch{g, b})
}

// follow creates the other pods of each orchestrator that has a node. They really wait
// for it to run, but here no rival pays for more than one pod start.
func (l *launcher) follow() {
	if l.dead {
		return
	}
	l.schedule()
	for _, g := range l.launches {
		if g.unbound > 0 && len(g.pods) == 1 && g.pods[0].node != nil {
			for _, needs := range l.shapes[g.Shape].Members[1:] {
				l.create(&pod{needs: needs, group: g.group})
			}
		}
	}
}

// launched reports whether a launch has freed its slot, by running or by timing out.
func (r *rival) launched(l launch) bool {
	switch {
	case r.world.now >= l.placedAt+r.world.PodStart:
	case !l.placed() && r.world.now >= r.timesOutAt(l.group):
		r.world.remove(l.group)
		r.world.fail(l.workload)
	default:
		return false
	}
	if l.buffer != nil {
		l.buffer.busy = false
	}
	return true
}

func (r *rival) timesOutAt(g *group) int { return g.pods[len(g.pods)-1].createdAt + r.timeout }

// giveUp fails a dead cluster's attempts as their deadlines pass.
func (r *rival) giveUp(l *launcher) {
	for _, g := range slices.Clone(l.groups) {
		deadline := g.claimedAt + r.launchDeadline
		if g.placedAt+r.world.PodStart < l.DiesAt {
			deadline = l.DiesAt + heartbeatDeadline
		} else if r.prompt {
			deadline = r.timesOutAt(g) + r.world.PodStart
		}
		if r.world.now >= deadline {
			r.world.remove(g)
			r.world.fail(g.workload)
		}
	}
}
