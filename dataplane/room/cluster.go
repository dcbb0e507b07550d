package room

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// Cluster keeps a running total for each node, so that a snapshot costs the same however many pods there are.
type Cluster struct {
	nodes map[string]*node
	// usage may name nodes that are not known yet, or any more: pods and nodes arrive separately.
	usage  map[string]usage
	layout *layout // nil after a change to nodes
}

type node struct {
	object      *corev1.Node // see TrimNode
	allocatable Resources
}

type usage struct{ ours, others Resources }

// layout numbers the usable nodes. Snapshots, and what pods remember about nodes, share it.
type layout struct {
	nodes []*node
	index map[string]int
}

// Booking is room that one pod takes on a node.
type Booking struct {
	Node     string
	Requests Resources
}

// NewCluster returns a cluster with no nodes.
func NewCluster() *Cluster {
	return &Cluster{nodes: map[string]*node{}, usage: map[string]usage{}}
}

// TrimNode keeps what decides where pods fit, and drops what changes with every heartbeat.
func TrimNode(n *corev1.Node) *corev1.Node {
	trimmed := &corev1.Node{
		Name: n.Name, Labels: n.Labels, CreationTimestamp: n.CreationTimestamp,
		Spec:   corev1.NodeSpec{Taints: n.Spec.Taints, Unschedulable: n.Spec.Unschedulable},
		Status: corev1.NodeStatus{Allocatable: n.Status.Allocatable},
	}
	if Ready(n) {
		trimmed.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}
	return trimmed
}

// Ready reports whether a node's kubelet is answering.
func Ready(n *corev1.Node) bool {
	return slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// SetNode adds or updates a node. One that is cordoned or not ready offers no room.
func (c *Cluster) SetNode(n *corev1.Node) {
	if n.Spec.Unschedulable || !Ready(n) {
		c.RemoveNode(n.Name)
		return
	}
	n = TrimNode(n)
	if old, ok := c.nodes[n.Name]; !ok || !equality.Semantic.DeepEqual(old.object, n) {
		c.nodes[n.Name] = &node{object: n, allocatable: resourcesOf(n.Status.Allocatable)}
		c.layout = nil
	}
}

// RemoveNode forgets a node.
func (c *Cluster) RemoveNode(name string) {
	if _, ok := c.nodes[name]; ok {
		delete(c.nodes, name)
		c.layout = nil
	}
}

// Occupy counts a bound pod. Ours are the ones that are sure to end.
func (c *Cluster) Occupy(b Booking, ours bool) { c.count(b, ours, 1) }

// Vacate undoes Occupy.
func (c *Cluster) Vacate(b Booking, ours bool) { c.count(b, ours, -1) }

func (c *Cluster) count(b Booking, ours bool, sign int64) {
	u := c.usage[b.Node]
	if ours {
		u.ours = u.ours.add(b.Requests, sign)
	} else {
		u.others = u.others.add(b.Requests, sign)
	}
	c.usage[b.Node] = u
	if u.ours.Pods == 0 && u.others.Pods == 0 {
		delete(c.usage, b.Node)
	}
}

// Snapshot returns the room that is free now, to be booked at will.
func (c *Cluster) Snapshot() *Snapshot {
	if c.layout == nil {
		nodes := slices.SortedFunc(maps.Values(c.nodes), func(a, b *node) int {
			return strings.Compare(a.object.Name, b.object.Name)
		})
		c.layout = &layout{nodes: nodes, index: make(map[string]int, len(nodes))}
		for i, n := range nodes {
			c.layout.index[n.object.Name] = i
		}
	}
	count := len(c.layout.nodes)
	s := &Snapshot{layout: c.layout, free: make([]Resources, count), lasting: make([]Resources, count)}
	for i, n := range c.layout.nodes {
		u := c.usage[n.object.Name]
		s.lasting[i] = n.allocatable.Minus(u.others)
		s.free[i] = s.lasting[i].Minus(u.ours)
	}
	return s
}
