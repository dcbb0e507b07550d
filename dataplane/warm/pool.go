// Package warm keeps room for a cluster's idle consumers with low-priority placeholder pods, which
// make a node autoscaler add nodes before the work comes. It does no I/O and reads no clock.
package warm

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/dataplane/room"
)

const (
	// mostAtOnce bounds the writes of one Resize, which share the API server with real work.
	mostAtOnce = 200
	// unseenPatience is how long a created placeholder counts without having been seen.
	unseenPatience = 30 * time.Second
	deniedRest     = 30 * time.Second
)

// Expected is one part of the work that idle consumers are likely to get.
type Expected struct {
	Shape *room.Shape
	Share float64
}

// Pool is one agent's placeholders. It is not safe for concurrent use.
type Pool struct {
	// Serves is the workloads' namespace.
	Serves, PriorityClass, Image string
	// Extended allows placeholders for GPUs and other extended resources.
	Extended bool

	// pods holds the placeholders that exist or are being created, and are not being deleted.
	pods map[string]*placeholder
	// deleting holds those whose delete has been sent, until they are seen to be gone.
	deleting map[string]bool
	// wanted is the last Resize's count of each kind.
	wanted    map[string]int
	restUntil time.Time
	notice    string
}

type placeholder struct {
	name, kind string
	room.Booking
	// sentAt is when its create was sent. It is zero once the pod has been seen.
	sentAt time.Time
	ended  bool
}

func (p *Pool) init() {
	if p.pods == nil {
		p.pods, p.deleting = map[string]*placeholder{}, map[string]bool{}
	}
}

// Observe takes in a version of a placeholder.
func (p *Pool) Observe(pod *corev1.Pod) {
	p.init()
	if p.deleting[pod.Name] || pod.DeletionTimestamp != nil {
		delete(p.pods, pod.Name)
		return
	}
	p.pods[pod.Name] = &placeholder{
		name: pod.Name, kind: pod.Labels[LabelPlaceholder],
		Node: pod.Spec.NodeName, Requests: room.RequestsOf(pod),
		ended: group.Finished(pod) || !Yields(pod),
	}
}

// Forget takes in that a placeholder has gone.
func (p *Pool) Forget(pod *corev1.Pod) {
	delete(p.pods, pod.Name)
	delete(p.deleting, pod.Name)
}

// Yields reports whether a pod is a placeholder that any ordinary pod preempts, and so counts as free room.
func Yields(pod *corev1.Pod) bool {
	return pod.Labels[LabelPlaceholder] != "" && pod.Spec.Priority != nil && *pod.Spec.Priority < 0
}

// Clear deletes the placeholders whose room real pods have been given, in free.
// That is far quicker than leaving the scheduler to preempt them one by one.
func (p *Pool) Clear(free *room.Snapshot) []group.Write {
	var writes []group.Write
	left := free.Clone()
	for _, h := range p.sorted(func(a, b *placeholder) int { return 0 }) {
		switch {
		case h.Node == "" || !left.Knows(h.Node):
		case left.Has(h.Booking):
			left.Book(h.Booking)
		default:
			writes = append(writes, p.remove(h))
		}
	}
	return writes
}

// Resize returns the writes that bring the pool to the size of idle consumers. Free is nil where nodes
// cannot be read. The pool grows only by what two calls running have wanted, as under load
// a consumer is often idle for a moment.
func (p *Pool) Resize(idle int, expected []Expected, free *room.Snapshot, now time.Time) []group.Write {
	p.init()
	wanted, templates := p.count(idle, expected)
	defer func() { p.wanted = wanted }()
	fullness := func(*placeholder) float64 { return 0 }
	if free != nil {
		free = free.Clone()
		for _, h := range p.pods {
			free.Book(h.Booking)
		}
		fullness = func(h *placeholder) float64 { return free.Fullness(h.Node) }
	}

	var writes []group.Write
	have := map[string]int{}
	// Keep those on the fullest nodes, so that what goes empties whole nodes. Unplaced ones go first.
	for _, h := range p.sorted(func(a, b *placeholder) int {
		return cmp.Or(cmp.Compare(fullness(b), fullness(a)), cmp.Compare(b.Node, a.Node))
	}) {
		switch unseen := !h.sentAt.IsZero(); {
		case unseen && now.Sub(h.sentAt) > unseenPatience:
			delete(p.pods, h.name)
		case unseen || !h.ended && have[h.kind] < wanted[h.kind]:
			have[h.kind]++
		case len(writes) < mostAtOnce:
			writes = append(writes, p.remove(h))
		}
	}

	// Kinds take turns, so that a pool that stops short of its size still has room for whole groups.
	for more := !now.Before(p.restUntil); more; {
		more = false
		for _, kind := range slices.Sorted(maps.Keys(wanted)) {
			if have[kind] >= min(wanted[kind], p.wanted[kind]) || len(writes) >= mostAtOnce {
				continue
			}
			var node string
			if free != nil {
				node = free.Pack(templates[kind])
			}
			pod := p.podFor(kind, templates[kind], node)
			p.pods[pod.Name] = &placeholder{name: pod.Name, kind: kind, sentAt: now}
			writes = append(writes, group.Write{Kind: group.CreatePod, Name: pod.Name, Pod: pod})
			have[kind]++
			more = p.notice == "" // after a denial, a few are enough to see whether it stands
		}
	}
	return writes
}

// count shares idle consumers among the expected shapes, in whole groups.
func (p *Pool) count(idle int, expected []Expected) (wanted map[string]int, templates map[string]*room.Pod) {
	wanted, templates = map[string]int{}, map[string]*room.Pod{}
	given, share := 0, 0.0
	for _, e := range expected {
		share += e.Share
		groups := min(int(math.Round(share*float64(idle))), idle) - given
		needsHardware := slices.ContainsFunc(e.Shape.Members, func(m *room.Pod) bool { return len(m.Requests.Extended) > 0 })
		if groups <= 0 {
			continue
		}
		given += groups
		if needsHardware && !p.Extended {
			continue
		}
		for _, pod := range slices.Compact(slices.Clone(e.Shape.Members)) {
			if len(pod.Requests.List()) > 0 {
				kind := kindOf(pod)
				wanted[kind] += groups * pod.Count
				templates[kind] = pod
			}
		}
	}
	return wanted, templates
}

func (p *Pool) sorted(order func(a, b *placeholder) int) []*placeholder {
	return slices.SortedFunc(maps.Values(p.pods), func(a, b *placeholder) int {
		return cmp.Or(order(a, b), cmp.Compare(a.name, b.name))
	})
}

func (p *Pool) remove(h *placeholder) group.Write {
	delete(p.pods, h.name)
	p.deleting[h.name] = true
	return group.Write{Kind: group.DeletePod, Name: h.name}
}

// Wrote takes in the answer to one of the pool's writes.
func (p *Pool) Wrote(w group.Write, a group.Answer, now time.Time) {
	switch {
	case w.Kind == group.DeletePod:
		if a.Err != nil {
			delete(p.deleting, w.Name)
			if !apierrors.IsNotFound(a.Err) {
				p.pods[w.Name] = &placeholder{name: w.Name, ended: true}
			}
		}
	case a.Err != nil:
		if h := p.pods[w.Name]; h != nil && !h.sentAt.IsZero() {
			delete(p.pods, w.Name)
		}
		if apierrors.IsForbidden(a.Err) || apierrors.IsNotFound(a.Err) || apierrors.IsInvalid(a.Err) || apierrors.IsBadRequest(a.Err) {
			p.notice, p.restUntil = "No room is kept warm, as placeholder pods are refused: "+a.Err.Error(), now.Add(deniedRest)
		}
	case !Yields(a.Pod):
		p.notice = fmt.Sprintf("No room is kept warm, as the PriorityClass %s is not below zero and would block other pods.", p.PriorityClass)
		p.restUntil = now.Add(deniedRest)
	default:
		p.notice = ""
	}
}

// Notice says why the pool is empty, if something is wrong.
func (p *Pool) Notice() string { return p.notice }

// Size returns how many placeholders there are, and the part of those wanted that have a node.
func (p *Pool) Size() (count int, placed float64) {
	bound, wanted := 0, 0
	for _, h := range p.pods {
		if h.Node != "" && !h.ended {
			bound++
		}
	}
	for _, n := range p.wanted {
		wanted += n
	}
	return len(p.pods), float64(min(bound, wanted)) / float64(max(wanted, 1))
}
