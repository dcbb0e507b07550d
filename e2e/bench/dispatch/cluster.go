package dispatch

import (
	"slices"

	"github.com/towline/towline/dataplane/room"
)

type pod struct {
	needs *room.Pod
	// group is nil for a placeholder, which has a name instead.
	group *group
	name  string
	// prefers is tried first. A pin is no more than that, as the agent unpins a pod that is refused.
	prefers   string
	node      *node
	createdAt int
	boundAt   int
	deleted   bool
}

func (p *pod) booking() room.Booking {
	return room.Booking{Node: p.node.name, Requests: p.needs.Requests}
}

// cluster is Kubernetes: a scheduler that packs the fullest node, and a node autoscaler.
type cluster struct {
	Site
	nodePool
	world *world
	dead  bool
	// groups holds the open attempts, oldest first. A dead cluster's stay until their dispatcher gives them up.
	groups []*group
	// pending holds the pods that have no node, oldest first.
	pending []*pod
	// changed says that the scheduler has reason to try them.
	changed bool

	model *room.Cluster
	// free is the room that workloads leave, and spare what placeholders leave of that.
	free, spare *room.Snapshot
	// moved holds the placeholders that have been bound or evicted since their agent last looked.
	moved []*pod
}

func newCluster(w *world, site Site) *cluster {
	c := &cluster{Site: site, world: w, model: room.NewCluster()}
	c.startNodes()
	return c
}

// advance does what time alone brings about.
func (c *cluster) advance() {
	if c.DiesAt > 0 && c.world.now == c.DiesAt {
		for _, g := range c.groups {
			c.deletePods(g)
		}
		c.dead = true
	}
	if !c.dead {
		c.joinNodes()
		c.schedule()
	}
}

func (c *cluster) create(p *pod) {
	p.createdAt = c.world.now
	if p.group != nil {
		p.group.pods = append(p.group.pods, p)
	}
	c.pending, c.changed = append(c.pending, p), true
}

func (c *cluster) deletePods(g *group) {
	for _, p := range g.pods {
		c.delete(p)
	}
}

func (c *cluster) delete(p *pod) {
	if p.deleted {
		return
	}
	p.deleted, c.changed = true, true
	if p.node == nil {
		c.stopWaiting(p)
		return
	}
	c.spare.Release(p.booking())
	if p.group == nil {
		p.node.placeholders = slices.DeleteFunc(p.node.placeholders, func(other *pod) bool { return other == p })
		return
	}
	p.node.members--
	c.free.Release(p.booking())
	c.model.Vacate(p.booking(), true)
	c.world.meter.hold(p, c.world.PodStart, c.world.now)
}

func (c *cluster) evict(placeholder *pod) {
	c.delete(placeholder)
	c.moved = append(c.moved, placeholder)
}

// schedule binds every pending pod that fits, workloads before placeholders.
func (c *cluster) schedule() {
	if !c.changed || c.dead {
		return
	}
	for _, placeholders := range []bool{false, true} {
		refused := map[*room.Pod]bool{}
		for _, p := range c.pending {
			if p.deleted || (p.group == nil) != placeholders || refused[p.needs] {
				continue
			}
			if n := c.choose(p); n != nil {
				c.bind(p, n)
			} else {
				refused[p.needs] = true
			}
		}
	}
	c.pending = slices.DeleteFunc(c.pending, func(p *pod) bool { return p.deleted || p.node != nil })
	c.changed = false
}

// choose returns a pod's node, or nil. A workload takes placeholders' room only if pinned to it, or if there is no other.
func (c *cluster) choose(p *pod) *node {
	allowed := []*room.Snapshot{c.spare, c.free}
	if p.group == nil {
		allowed = allowed[:1]
	}
	if allowed[len(allowed)-1].Has(room.Booking{Node: p.prefers, Requests: p.needs.Requests}) {
		return c.byName[p.prefers]
	}
	for _, snapshot := range allowed {
		if name := snapshot.Pack(p.needs); name != "" {
			snapshot.Release(room.Booking{Node: name, Requests: p.needs.Requests})
			return c.byName[name]
		}
	}
	return nil
}

func (c *cluster) bind(p *pod, n *node) {
	p.node, p.boundAt = n, c.world.now
	for !c.spare.Has(p.booking()) {
		c.evict(n.placeholders[len(n.placeholders)-1])
	}
	c.spare.Book(p.booking())
	c.stopWaiting(p)
	if p.group == nil {
		n.placeholders, c.moved = append(n.placeholders, p), append(c.moved, p)
		return
	}
	n.members++
	c.free.Book(p.booking())
	c.model.Occupy(p.booking(), true)
	c.world.bound(p.group)
}

// longestPending is how long the oldest pod without a node has waited.
func (c *cluster) longestPending() int {
	for _, p := range c.pending {
		if !p.deleted {
			return c.world.now - p.createdAt
		}
	}
	return 0
}
