package dataplane

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/dataplane/room"
	"github.com/towline/towline/dataplane/sweep"
	"github.com/towline/towline/dataplane/warm"
)

// view is what the informers have shown of the cluster.
type view struct {
	// synced is set once every informer has listed. Until then, absence proves nothing.
	synced bool
	// room is nil where nodes, or other namespaces' pods, cannot be read.
	room *room.Cluster
	// objects holds every pod and ConfigMap of Towline's in the namespace, followed by a group or not.
	objects map[group.Key]*sweep.Objects
	// owners finds the attempt of a pod that an event names.
	owners   map[types.UID]group.Key
	warnings map[types.UID]map[string]*corev1.Event // by pod, then by the event's name
	quotas   map[string]*corev1.ResourceQuota
	limits   map[string]*corev1.LimitRange
	// notices say what the agent must do without.
	notices []string
}

func newView() view {
	return view{
		objects: map[group.Key]*sweep.Objects{}, owners: map[types.UID]group.Key{},
		warnings: map[types.UID]map[string]*corev1.Event{},
		quotas:   map[string]*corev1.ResourceQuota{}, limits: map[string]*corev1.LimitRange{},
	}
}

// podChanged takes in any pod of the workloads' namespace.
func (c *cycle) podChanged(before, after *corev1.Pod) {
	if before != nil && after != nil && !sameMember(before, after) {
		c.podChanged(before, nil)
		before = nil
	}
	c.moveRoom(before, after)
	pod := latest(before, after)
	key, ours := group.KeyOf(pod)
	if !ours {
		return
	}
	c.startups.observe(before, after, c.world.Now)
	objects, g := c.objectsOf(key), c.groupOf(key)
	if after == nil {
		delete(objects.Pods, pod.Name)
		delete(c.owners, pod.UID)
		c.forget(objects, pod.UID)
		if g != nil {
			g.Forget(pod, c.world.Now)
		}
		return
	}
	objects.Pods[pod.Name], c.owners[pod.UID] = pod, key
	if g != nil {
		g.Observe(pod, c.world.Now)
		if before == nil {
			c.replayWarnings(g, pod)
		}
	}
}

// sameMember is false when a pod was replaced during a gap in the watch, or relabelled.
func sameMember(a, b *corev1.Pod) bool {
	keyA, _ := group.KeyOf(a)
	keyB, _ := group.KeyOf(b)
	return a.UID == b.UID && keyA == keyB
}

func (c *cycle) moveRoom(before, after *corev1.Pod) {
	holds := func(pod *corev1.Pod) bool {
		return c.room != nil && pod != nil && pod.Spec.NodeName != "" && !group.Finished(pod) && !warm.Yields(pod)
	}
	if holds(before) {
		_, ours := group.KeyOf(before)
		c.room.Vacate(bookingOf(before), ours)
	}
	if holds(after) {
		_, ours := group.KeyOf(after)
		c.room.Occupy(bookingOf(after), ours)
	}
}

func (c *cycle) barrierChanged(before, after *corev1.ConfigMap) {
	barrier := latest(before, after)
	if key, ours := group.KeyOf(barrier); ours && barrier.Name == key.Barrier() {
		objects := c.objectsOf(key)
		if objects.Barrier = after; after == nil {
			c.forget(objects, barrier.UID)
		}
	}
}

func (c *cycle) objectsOf(key group.Key) *sweep.Objects {
	if c.objects[key] == nil {
		c.objects[key] = &sweep.Objects{Key: key, Pods: map[string]*corev1.Pod{}, Since: c.world.Now}
	}
	return c.objects[key]
}

func (c *cycle) forget(objects *sweep.Objects, uid types.UID) {
	c.sweeper.Gone(uid)
	if len(objects.Pods) == 0 && objects.Barrier == nil {
		delete(c.objects, objects.Key)
	}
}

func (c *cycle) groupOf(key group.Key) *held {
	if g := c.groups[key.Attempt]; g != nil && g.Key() == key {
		return g
	}
	return nil
}

func (c *cycle) eventChanged(before, after *corev1.Event) {
	pod := latest(before, after).InvolvedObject.UID
	if after == nil {
		if delete(c.warnings[pod], before.Name); len(c.warnings[pod]) == 0 {
			delete(c.warnings, pod)
		}
		return
	}
	if c.warnings[pod] == nil {
		c.warnings[pod] = map[string]*corev1.Event{}
	}
	c.warnings[pod][after.Name] = after
	if g := c.groupOf(c.owners[pod]); g != nil {
		g.Warn(after, c.world.Now)
	}
}

// replayWarnings gives a group the events that came before it knew of their pod.
func (c *cycle) replayWarnings(g *held, pod *corev1.Pod) {
	for _, event := range c.warnings[pod.UID] {
		g.Warn(event, c.world.Now)
	}
}

// deletedNodeMemory outlasts the pods of a deleted node, which Kubernetes collects within a minute.
const deletedNodeMemory = 10 * time.Minute

func (c *cycle) nodeChanged(before, after *corev1.Node) {
	name, down := latest(before, after).Name, c.world.NodesDown
	if after == nil {
		c.room.RemoveNode(name)
		c.startups.nodeGone(name)
		down[name] = time.Time{}
		time.AfterFunc(deletedNodeMemory, func() {
			c.post(func() {
				if down[name].IsZero() {
					delete(down, name)
				}
			})
		})
		return
	}
	c.room.SetNode(after)
	if before == nil && c.synced {
		c.startups.nodeAdded(name, c.world.Now)
	}
	if room.Ready(after) {
		delete(down, name)
	} else if down[name].IsZero() {
		down[name] = c.world.Now
	}
}

func (c *cycle) tenantChanged(before, after *tenant) {
	if before != nil && before.Node != "" {
		c.room.Vacate(before.Booking, false)
	}
	if after != nil && after.Node != "" {
		c.room.Occupy(after.Booking, false)
	}
}

func (c *cycle) quotaChanged(before, after *corev1.ResourceQuota) {
	keep(c.quotas, before, after)
	// Unlike "pods", this counts finished pods too, so kept failures could use it all up.
	c.sweeper.MaxFailedPods = c.MaxFailedPods
	for _, quota := range c.quotas {
		if hard, limited := quota.Spec.Hard["count/pods"]; limited {
			c.sweeper.MaxFailedPods = min(c.sweeper.MaxFailedPods, int(hard.Value()/10))
		}
	}
}

func (c *cycle) limitsChanged(before, after *corev1.LimitRange) {
	keep(c.limits, before, after)
	c.lanes.resize(slices.Collect(maps.Values(c.limits)))
}

func keep[T any, P interface {
	*T
	metav1.Object
}](byName map[string]P, before, after P) {
	if after == nil {
		delete(byName, before.GetName())
	} else {
		byName[after.GetName()] = after
	}
}

func latest[T any](before, after *T) *T {
	if after != nil {
		return after
	}
	return before
}
