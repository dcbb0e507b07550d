package group

import (
	"time"

	"github.com/towline/towline/controlplane/api"
)

// stop removes what still runs, and ends the group once nothing does. Pods that have finished stay
// until the end is acknowledged, as they are the only record of it.
func (g *Group) stop(w *World) []Write {
	var writes []Write
	stopped := !g.opening.busy
	for _, m := range g.members {
		switch {
		case m.write.busy:
		case m == g.culprit && w.ShareLogs && m.logTail == nil:
			writes = append(writes, m.start(Write{Kind: ReadLog, Container: m.result.container}))
		case g.stopped(m, w):
			continue
		case m.deleted || !m.write.due(w.Now) && m.write.failures > 0 || m.windingDown(w.Now):
		default:
			writes = append(writes, m.delete(g.graceFor(m, w)))
		}
		stopped = false
	}
	if stopped {
		g.conclude(w)
	}
	return writes
}

func (g *Group) stopped(m *member, w *World) bool {
	switch {
	case !g.mayHaveOpened && m.pod == nil:
		return !m.sent || m.deleted
	case !g.mayHaveOpened:
		return m.pod.DeletionTimestamp != nil || !m.goneAt.IsZero() // a finalizer may keep the object
	case m.pod != nil && Finished(m.pod):
		return true
	case m.settled() && !m.any(func(c container) bool { return c.State.Running != nil }):
		return true
	case !m.goneAt.IsZero():
		return !w.Now.Before(m.goneAt) || m.nodeLost(w)
	}
	return m.nodeLost(w) && m.beyondReach(w)
}

// beyondReach reports whether a delete has had its chance on a lost node, whose kubelet may yet be listening.
func (m *member) beyondReach(w *World) bool {
	since, down := w.NodesDown[m.node()]
	return down && since.IsZero() || lasted(m.terminatingAt, m.graceOnALostNode()+kubeletLag, w.Now)
}

// graceOnALostNode is bounded, as the node is most likely dead, and the retry waits for it.
func (m *member) graceOnALostNode() time.Duration { return min(GraceOf(&m.template.Spec), usualGrace) }

// windingDown leaves a pod whose work is done to its kubelet, which stops native sidecars by itself
// unless an injected container keeps the pod alive.
func (m *member) windingDown(now time.Time) bool {
	return !m.goneAt.IsZero() || !m.settledAt.IsZero() && !lasted(m.settledAt, forcedStop, now)
}

func (g *Group) graceFor(m *member, w *World) time.Duration {
	if !g.mayHaveOpened {
		return 0
	}
	grace := GraceOf(&m.template.Spec)
	if m.nodeLost(w) {
		grace = m.graceOnALostNode()
	}
	// Zero would remove the object at once, and with it the proof that the containers have stopped.
	grace = max(grace, time.Second)
	if g.Claim.Spec.WhenCutOff != api.CutOffHold {
		return w.Contact.Grace(grace, w.Now)
	}
	return grace
}

// conclude corrects the verdict for what came to light while the group stopped.
func (g *Group) conclude(w *World) {
	g.phase = Ended
	if g.ordered {
		return
	}
	ran := !g.all(func(m *member) bool { return !m.ran })
	switch {
	case g.verdict.Outcome == api.OutcomeRefused && ran:
		g.verdict.Outcome = api.OutcomeFailed
	case g.verdict.Outcome == api.OutcomeReturned && ran:
		g.verdict.Outcome = api.OutcomeInterrupted
	case g.verdict.Reason == api.ReasonMemberFailed:
		// A member often fails on a broken connection long before its peer's node is known to be dead.
		for _, m := range g.members {
			if m != g.culprit && !m.settled() && m.nodeLost(w) {
				g.verdict = m.nodeLoss()
			}
		}
	}
}
