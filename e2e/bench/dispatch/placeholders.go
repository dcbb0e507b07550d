package dispatch

import (
	"math/rand/v2"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	k8sgroup "github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/dataplane/room"
	"github.com/towline/towline/dataplane/warm"
)

// placeholders carries the real pool's writes to a simulated cluster, and its news back.
type placeholders struct {
	pool warm.Pool
	made map[string]placeholder
	// kinds has one size for each kind, so that the scheduler refuses a kind once.
	kinds map[string]*room.Pod
	// names replaces the pool's random names, which break its ties, with repeatable ones.
	names *rand.Rand

	// idle and expected were last asked for, and calm counts the resizes since anything changed.
	idle, calm int
	expected   []warm.Expected
}

type placeholder struct {
	*pod
	object *corev1.Pod
}

func newPlaceholders() placeholders {
	return placeholders{made: map[string]placeholder{}, kinds: map[string]*room.Pod{}, names: rand.New(rand.NewPCG(0, 0))}
}

func (a *agent) keepWarm(idle int) {
	for _, p := range a.moved {
		if h, known := a.made[p.name]; known && p.deleted {
			a.forget(h)
		} else if known {
			h.object.Spec.NodeName = p.node.name
			a.pool.Observe(h.object)
		}
		a.calm = 0
	}
	a.moved = nil

	var expected []warm.Expected
	for _, share := range a.decision.Mix {
		expected = append(expected, warm.Expected{Shape: a.lanes[share.Lane].shape, Share: share.Share})
	}
	if idle != a.idle || idle > 0 && !slices.Equal(expected, a.expected) {
		a.idle, a.expected, a.calm = idle, expected, 0
	}
	// The pool grows on the second call. After that, the same question gets the same answer.
	if a.calm++; a.calm <= 2 {
		a.write(a.pool.Resize(idle, expected, a.free, a.world.time()))
	}
}

func (a *agent) write(writes []k8sgroup.Write) {
	for _, w := range writes {
		a.calm = 0
		if w.Kind == k8sgroup.DeletePod {
			h := a.made[w.Name]
			a.delete(h.pod)
			a.forget(h)
		} else {
			a.createPlaceholder(w.Pod)
		}
	}
}

func (a *agent) forget(h placeholder) {
	a.pool.Forget(h.object)
	delete(a.made, h.name)
}

func (a *agent) createPlaceholder(object *corev1.Pod) {
	a.pool.Forget(object)
	object.Name, object.Spec.Priority = strconv.FormatUint(a.names.Uint64(), 36), new(int32(-10))
	a.pool.Observe(object)

	kind := object.Labels[warm.LabelPlaceholder]
	if a.kinds[kind] == nil {
		a.kinds[kind] = room.PodOf(object)
	}
	p := &pod{needs: a.kinds[kind], name: object.Name}
	if affinity := object.Spec.Affinity; affinity != nil {
		p.prefers = affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].Preference.MatchFields[0].Values[0]
	}
	a.made[p.name] = placeholder{p, object}
	a.create(p)
}
