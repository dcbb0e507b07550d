package dispatch

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/dataplane/room"
	"github.com/towline/towline/dataplane/room/roomtest"
)

// Cluster Autoscaler's defaults.
const (
	scanPeriod    = 10
	unneededTime  = 10 * minute
	delayAfterAdd = 10 * minute
)

const podsPerNode = 110

type node struct {
	name string
	size room.Resources
	// wanted nodes are booting or ready.
	wanted            bool
	readyAt, neededAt int
	// startup is the agent's measure of it, which counts once a refused pod gets the node.
	startup      time.Duration
	members      int
	placeholders []*pod
}

type nodePool struct {
	all, booting, ready []*node
	byName              map[string]*node
	paidCPU, readyCPU   int64
	addedAt             int
	// startups is how long pods have waited for new nodes, measured as the agent does.
	startups []time.Duration
	shortage room.Shortage
}

func (c *cluster) startNodes() {
	c.byName, c.addedAt = map[string]*node{}, -never
	for i, size := range c.Nodes {
		n := &node{name: fmt.Sprintf("n%03d", i), size: size.resources(podsPerNode)}
		c.all, c.byName[n.name] = append(c.all, n), n
		if i < c.Least {
			c.boot(n, 0)
		}
	}
	c.remodel()
	c.joinNodes()
}

func (c *cluster) boot(n *node, readyAt int) {
	n.wanted, n.readyAt = true, readyAt
	c.booting, c.paidCPU = append(c.booting, n), c.paidCPU+n.size.MilliCPU
}

func (c *cluster) joinNodes() {
	now, before := c.world.now, len(c.ready)
	for ; len(c.booting) > 0 && c.booting[0].readyAt <= now; c.booting = c.booting[1:] {
		n := c.booting[0]
		n.neededAt, n.startup = now, c.shortage.Joined(seconds(c.longestPending()), c.world.time())
		object := roomtest.Node(n.name, 0)
		maps.Copy(object.Status.Allocatable, n.size.List())
		c.model.SetNode(object)
		c.ready, c.readyCPU = append(c.ready, n), c.readyCPU+n.size.MilliCPU
	}
	if len(c.ready) > before {
		c.remodel()
	}
}

// remodel follows a change of nodes.
func (c *cluster) remodel() {
	c.free, c.spare, c.changed = c.model.Snapshot(), c.model.Snapshot(), true
	for _, n := range c.ready {
		for _, p := range n.placeholders {
			c.spare.Book(p.booking())
		}
	}
}

// stopWaiting takes in that a pending pod has been bound or deleted.
func (c *cluster) stopWaiting(p *pod) {
	if p.createdAt == c.world.now {
		return // it was never refused
	}
	c.shortage.Waited(epoch.Add(seconds(p.createdAt)), c.world.time())
	if n := p.node; n != nil && n.startup > 0 {
		c.startups, n.startup = append(c.startups, n.startup), 0
	}
}

func (c *cluster) autoscale() {
	if c.dead || c.Stuck || c.world.now%scanPeriod != 0 {
		return
	}
	c.grow()
	c.shrink()
}

// grow asks, all at once, for the nodes that pending pods need beyond those on their way.
func (c *cluster) grow() {
	if len(c.pending) == 0 {
		return
	}
	var coming []room.Resources
	for _, n := range c.booting {
		coming = append(coming, n.size)
	}
	for _, p := range c.pending {
		need := &p.needs.Requests
		i := 0
		for i < len(coming) && !coming[i].Covers(need) {
			i++
		}
		if i == len(coming) {
			next := slices.IndexFunc(c.all, func(n *node) bool { return !n.wanted && n.size.Covers(need) })
			if next < 0 {
				continue
			}
			c.boot(c.all[next], c.world.now+c.world.NodeStart)
			coming, c.addedAt = append(coming, c.all[next].size), c.world.now
		}
		coming[i] = coming[i].Minus(*need)
	}
}

// shrink removes the nodes that have long been unneeded.
func (c *cluster) shrink() {
	now := c.world.now
	for i, n := range slices.Backward(c.ready) {

		if c.needed(n) {
			n.neededAt = now
		}
		if now-n.neededAt < unneededTime || now-c.addedAt < delayAfterAdd || len(c.ready) <= c.Least {
			continue
		}
		for len(n.placeholders) > 0 {
			c.evict(n.placeholders[0])
		}
		n.wanted, c.ready = false, slices.Delete(c.ready, i, i+1)
		c.paidCPU, c.readyCPU = c.paidCPU-n.size.MilliCPU, c.readyCPU-n.size.MilliCPU
		c.model.RemoveNode(n.name)
		c.remodel()
	}
}

// needed says whether a node has a workload's pod, or placeholders that fill half of it or fit nowhere else.
func (c *cluster) needed(n *node) bool {
	if n.members > 0 || len(n.placeholders) == 0 {
		return n.members > 0
	}
	var used room.Resources
	for _, p := range n.placeholders {
		used = used.Plus(p.needs.Requests)
	}
	if 2*used.MilliCPU >= n.size.MilliCPU || 2*used.Memory >= n.size.Memory {
		return true
	}
	elsewhere := c.spare.Clone()
	elsewhere.Book(room.Booking{Node: n.name, Requests: n.size})
	return slices.ContainsFunc(n.placeholders, func(p *pod) bool { return elsewhere.Pack(p.needs) == "" })
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }
