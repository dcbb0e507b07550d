package group

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/room"
)

const (
	// pinPatience covers a scheduler that has not yet heard of room that the agent has seen freed.
	pinPatience = 500 * time.Millisecond
	// slowPlacement is how long planned room counts as certain, without a word from the scheduler.
	slowPlacement = 15 * time.Second
	maxRemakes    = 4
	// renudge allows for a kubelet that looked again before it could see the ConfigMap.
	renudge   = 2 * time.Second
	maxNudges = 3
)

// hold brings every member to a node, and moves on once all are admitted.
func (g *Group) hold(w *World) []Write {
	if g.all(func(m *member) bool { return g.releasable(m, w) }) {
		g.phase = Starting
		return nil
	}
	if w.Contact.Lease > 0 && w.Now.Sub(w.Contact.At) > w.Contact.Lease {
		g.Undo(api.ReasonLeaseExpired, "The cluster lost contact with the control plane before it had started.")
	}
	if w.Now.Sub(g.claimedAt) >= w.PlaceTimeout && !g.all((*member).admitted) {
		g.Undo(api.ReasonPlaceTimeout, fmt.Sprintf("It was not placed within %s. %s", api.Duration(w.PlaceTimeout), g.Progress(w.Now).Message))
	}
	if g.phase != Holding {
		return g.stop(w)
	}
	var writes []Write
	for _, m := range g.members {
		if m.pin != "" && lasted(m.refusedAt, pinPatience, w.Now) {
			m.pin = "" // it now counts as pending, which the budget sees before the pod is made again
		}
		switch {
		case !m.write.due(w.Now):
		case m.pod == nil && !w.HoldCreates:
			m.sent = true
			writes = append(writes, m.start(Write{Kind: CreatePod, Pod: g.podFor(m)}))
		case m.pod != nil && !m.deleted && (m.lost() || m.onSilentNode(w) || m.unpinned()):
			writes = append(writes, m.delete(0))
		}
	}
	return writes
}

func (g *Group) releasable(m *member, w *World) bool {
	if !m.admitted() || m.deleted || m.write.busy && m.deleting || m.onSilentNode(w) || m.troubled(w.Now) || w.Now.Before(m.clearAt) {
		return false
	}
	return g.Claim.Spec.Start != api.StartReady || m.pod.Status.PodIP != "" && m.atBarrier(g.Key().Barrier())
}

func (m *member) onSilentNode(w *World) bool {
	_, down := w.NodesDown[m.node()]
	return down
}

// unpinned reports whether the pod carries a pin that has been given up. A pin cannot be edited.
func (m *member) unpinned() bool {
	return m.node() == "" && m.pin == "" && m.pod.Annotations[annotationPin] != ""
}

// replace makes way for another pod, as losing a held one costs nothing. The next goes wherever the scheduler likes.
func (g *Group) replace(m *member, now time.Time) {
	if !m.unpinned() {
		m.remakes++
	}
	switch rejected := m.pod.Status.Reason; {
	case m.remakes <= maxRemakes:
	case rejected == "" || rejected == reasonEvicted || strings.HasPrefix(rejected, "OutOf"):
		g.decide(returned(api.ReasonNoRoom, "The pod of %s was lost %d times while it was held (%s).", m, m.remakes, m.podsWords()), nil)
	default:
		g.decide(refused(api.ReasonNodeRejected, "Nodes keep rejecting %s (%s). Change the spec to suit them.", m, m.podsWords()), nil)
	}
	if m.node() != "" && !Finished(m.pod) {
		m.clearAt = now.Add(kubeletLag) // until its kubelet hears of the delete, the barrier would release it too
	}
	m.discarded = append(m.discarded, m.pod.UID)
	m.pin, m.incarnation = "", incarnation{}
	m.write.at = now.Add(time.Duration(max(m.remakes-1, 0)) * time.Second)
}

func (g *Group) open(w *World) []Write {
	if !g.opening.due(w.Now) {
		return nil
	}
	// A start this old is adopted. Its pods may have been told to stop during the silence, unseen as yet.
	if g.opening.failures == 0 && w.Now.Sub(g.startedAt) > w.Contact.Lease && g.all(func(m *member) bool { return !m.ran }) {
		g.decide(returned(api.ReasonLeaseExpired, "No agent released its pods within a lease of its start."), nil)
		return g.stop(w)
	}
	g.mayHaveOpened, g.opening.busy = true, true
	return []Write{{Kind: CreateBarrier, Barrier: g.barrier()}}
}

// nudge wakes the kubelets that have already looked for the ConfigMap in vain.
func (g *Group) nudge(w *World) []Write {
	var writes []Write
	for _, m := range g.members {
		if m.result == nil && !m.ran && m.nudges < maxNudges && m.write.due(w.Now) && m.atBarrier(g.Key().Barrier()) {
			m.nudges++
			writes = append(writes, m.start(Write{Kind: NudgePod}))
		}
	}
	return writes
}

// Placement says where a group's members stand, beyond what their bound pods show.
type Placement struct {
	// Planned is room that pinned members are about to take. Placed is what bound ones hold.
	Planned, Placed []room.Booking
	// Pending members have no node and no planned room.
	Pending []*room.Pod
	// Unmade members have no pod yet.
	Unmade []*room.Pod
	// Age is the time since the claim, and Refused since the scheduler first refused a pending member.
	Age, Refused time.Duration
	// Stalled says that the scheduler has long been silent about a pinned member.
	Stalled bool
}

// Placement returns the standing of a Holding group of this shape.
func (g *Group) Placement(shape *room.Shape, now time.Time) Placement {
	p := Placement{Age: now.Sub(g.claimedAt)}
	for i, m := range g.members {
		needs := shape.Members[i]
		switch {
		case m.pod == nil:
			p.Unmade = append(p.Unmade, needs)
		case m.needs != nil:
			needs = m.needs
		case m.pod.Annotations[annotationPin] == "":
			m.needs = room.PodOf(m.pod)
			needs = m.needs
		}
		switch {
		case m.node() != "" && !m.lost():
			p.Placed = append(p.Placed, room.Booking{Node: m.node(), Requests: needs.Requests})
		case m.pin != "" && !m.lost() && !m.slow(p.Age):
			p.Planned = append(p.Planned, room.Booking{Node: m.pin, Requests: needs.Requests})
		default:
			p.Pending = append(p.Pending, needs)
			p.Stalled = p.Stalled || m.ignored()
			if !m.refusedAt.IsZero() && !m.unpinned() {
				p.Refused = max(p.Refused, now.Sub(m.refusedAt), 1)
			}
		}
	}
	return p
}

// Learn corrects a shape by one of the group's pods, as the API server admitted it.
func (g *Group) Learn(shape *room.Shape, pod *corev1.Pod) {
	shape.Members[slices.Index(g.members, g.byPod[pod.Name])].Learn(pod)
}

// slow members no longer count as on their way, or they would hold up every other claim.
func (m *member) slow(age time.Duration) bool {
	return age >= slowPlacement && (m.pod != nil || m.createError != "")
}

// ignored reports whether the default scheduler owes an answer on a pinned pod.
func (m *member) ignored() bool {
	return m.pin != "" && !m.lost() && m.refusedAt.IsZero() && m.pod != nil && m.pod.Status.NominatedNodeName == "" &&
		len(m.pod.Spec.SchedulingGates) == 0 && m.pod.Spec.SchedulerName == corev1.DefaultSchedulerName
}

// schedulersAsides follow every refusal, and say only what else did not help.
var schedulersAsides = regexp.MustCompile(` (no new claims to deallocate|preemption:).*`)

// Progress says what a Holding group waits for, once there is something to say.
func (g *Group) Progress(now time.Time) api.Progress {
	progress := api.Progress{Attempt: g.Claim.Attempt}
	slow := now.Sub(g.claimedAt) >= slowPlacement
	for _, m := range g.members {
		var message string
		unplaced := slow && !m.admitted()
		switch {
		case m.troubled(now):
			message = fmt.Sprintf("%s cannot start yet: %s", m, m.trouble.detail)
		case m.createError != "":
			message = fmt.Sprintf("The pod of %s cannot be created yet: %s", m, m.createError)
		case !m.refusedAt.IsZero() && m.pin == "":
			refusal, _ := Refusal(m.pod)
			message, unplaced = fmt.Sprintf("%s waits for room: %s", m, schedulersAsides.ReplaceAllString(refusal, "")), true
		case unplaced:
			message = fmt.Sprintf("No node has admitted %s yet.", m)
		}
		if progress.Message == "" || unplaced && !progress.Unplaced {
			progress.Message, progress.Unplaced = message, unplaced
		}
	}
	return progress
}
