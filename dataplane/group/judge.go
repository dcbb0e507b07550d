package group

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
)

// The kubelet's words.
const (
	reasonConfigError   = "CreateContainerConfigError"
	reasonStatusUnknown = "ContainerStatusUnknown"
	reasonEvicted       = "Evicted"
	reasonOOMKilled     = "OOMKilled"
)

// result is how one member ended.
type result struct {
	api.Verdict
	at        time.Time
	container string
}

// unknownTime sorts last, so that any ending that was really seen explains a missing pod.
var unknownTime = time.Unix(1<<40, 0)

// judge returns the member's ending, if its pod shows one. A disruption outranks any exit that it
// may have caused, even exit code 0. It does not outrank an earlier one: drains evict finished pods too.
func (m *member) judge() *result {
	exit := m.exit()
	if disruption, ok := m.disruption(); ok && (exit == nil || !exit.at.Before(disruption.at)) {
		return &disruption
	}
	if exit == nil && Finished(m.pod) {
		return &result{at: unknownTime, Verdict: interrupted(api.ReasonEvicted,
			"Its node ended %s before it had finished (%s). Check the node %s.", m, m.podsWords(), m.node())}
	}
	return exit
}

func (m *member) podsWords() string {
	words := strings.Trim(m.pod.Status.Reason+": "+strings.TrimSuffix(m.pod.Status.Message, "."), ": ")
	return cmp.Or(words, "no reason given")
}

// exit judges from the declared containers alone. Native sidecars are restarted, and killed at the end.
func (m *member) exit() *result {
	var last time.Time
	for c := range m.declared() {
		end := c.State.Terminated
		if end == nil || c.sidecar {
			continue
		}
		r := &result{at: end.FinishedAt.Time, container: c.Name}
		switch {
		case end.Reason == reasonStatusUnknown || end.Reason == "Unknown":
			r.at, r.Verdict = unknownTime, interrupted(api.ReasonNodeLost,
				"The node %s lost track of container %s of %s, as after a reboot.", m.node(), c.Name, m)
		case end.Reason == reasonOOMKilled:
			r.Verdict = failed(api.ReasonOutOfMemory, "Container %s of %s ran out of memory. Raise its memory limit.", c.Name, m)
		case end.ExitCode != 0:
			r.Verdict = failed(api.ReasonMemberFailed,
				"Container %s of %s exited with code %d. See its termination message and log.", c.Name, m, end.ExitCode)
		default:
			if r.at.After(last) {
				last = r.at
			}
			continue
		}
		return r
	}
	if m.settled() {
		return &result{at: last, Outcome: api.OutcomeSucceeded}
	}
	return nil
}

// disruption returns the first sign that something other than its own program is ending the pod.
func (m *member) disruption() (result, bool) {
	pod := m.pod
	if pod.Status.Reason == reasonEvicted {
		return result{Verdict: m.eviction(pod.Status.Message)}, true
	}
	if c := condition(pod, corev1.DisruptionTarget); c != nil && c.Status == corev1.ConditionTrue {
		r := result{Verdict: m.eviction(cmp.Or(c.Message, c.Reason)), at: c.LastTransitionTime.Time}
		switch c.Reason {
		case "DeletionByPodGC", "DeletionByTaintManager":
			r.Reason = api.ReasonNodeLost
		case corev1.PodReasonTerminationByKubelet:
			r.at = time.Time{} // written with the final status, so after the exit that it caused
		}
		return r, true
	}
	if pod.DeletionTimestamp != nil {
		asked := pod.DeletionTimestamp.Time
		if grace := pod.DeletionGracePeriodSeconds; grace != nil {
			asked = asked.Add(-time.Duration(*grace) * time.Second)
		}
		return result{Verdict: m.deletion(), at: asked}, true
	}
	return result{}, false
}

func (m *member) eviction(why string) api.Verdict {
	return interrupted(api.ReasonEvicted, "%s was evicted from the node %s (%s). If this recurs, check that node and the pod's requests.",
		m, m.node(), strings.TrimRight(why, ". "))
}

func (m *member) deletion() api.Verdict {
	return interrupted(api.ReasonPodDeleted, "Something other than Towline deleted the pod of %s. To stop a workload, cancel it.", m)
}

// review gives the group its verdict, if it has earned one.
func (g *Group) review(w *World) {
	if g.phase == Starting {
		return // a start that may have been sent is never undone
	}
	if g.phase > Holding {
		g.reviewResults(w)
		if g.Claim.Spec.WhenCutOff != api.CutOffHold && w.Contact.CutOff(g.longestGrace(), w.Now) {
			g.decide(interrupted(api.ReasonCutOff, "The cluster was cut off from the control plane for nearly %s, so its pods were stopped. "+
				"With whenCutOff: hold they would have run on.", api.Duration(w.Contact.ClusterTimeout)), nil)
		}
	}
	for _, m := range g.members {
		if m.result != nil {
			continue
		}
		if m.nodeLost(w) && g.phase > Holding {
			g.decide(m.nodeLoss(), nil)
		}
		if verdict, ok := m.givenUp(w); ok {
			g.decide(verdict, nil)
		}
	}
}

func (g *Group) reviewResults(w *World) {
	first := g.firstCause()
	timeout := g.Claim.Spec.Timeout
	switch {
	case g.all((*member).succeeded):
		g.decide(api.Verdict{Outcome: api.OutcomeSucceeded, Reason: api.ReasonCompleted, Message: "Every member succeeded."}, nil)
	case first != nil && first.result.Outcome == api.OutcomeFailed:
		g.decide(first.result.Verdict, first)
	case timeout > 0 && w.Now.Sub(g.startedAt) >= timeout.Std():
		g.decide(failed(api.ReasonTimeout, "It ran for its whole timeout of %s. Raise the timeout if that is too short.", timeout), nil)
	case first != nil && !g.mayHaveOpened:
		g.decide(returned(first.result.Reason, "%s", first.result.Message), nil)
	case first != nil:
		g.decide(first.result.Verdict, nil)
	}
}

// firstCause returns the member that went wrong first, as the rest may only have followed it.
// Times are whole seconds; in a tie, a failure is the likelier one to be the consequence.
func (g *Group) firstCause() *member {
	var first *member
	for _, m := range g.members {
		if m.result == nil || m.succeeded() {
			continue
		}
		if first == nil || m.result.at.Before(first.result.at) ||
			m.result.at.Equal(first.result.at) && m.result.Outcome == api.OutcomeInterrupted {
			first = m
		}
	}
	return first
}

func (m *member) succeeded() bool { return m.result != nil && m.result.Outcome == api.OutcomeSucceeded }

// nodeLost reports whether nothing more is to be expected of the member's kubelet.
// A delete that is long overdue says so even where nodes cannot be read.
func (m *member) nodeLost(w *World) bool {
	if since, down := w.NodesDown[m.node()]; down && w.Now.Sub(since) >= w.NodeLostTimeout {
		return true
	}
	return lasted(m.terminatingAt, GraceOf(&m.template.Spec)+w.NodeLostTimeout, w.Now)
}

func (m *member) nodeLoss() api.Verdict {
	return interrupted(api.ReasonNodeLost, "The node %s, which ran %s, stopped answering or was removed. "+
		"Its containers may still be running; TOWLINE_ATTEMPT tells a retry from them.", m.node(), m)
}

func (g *Group) longestGrace() time.Duration {
	var longest time.Duration
	for i := range g.Claim.Spec.Pods {
		longest = max(longest, GraceOf(&g.Claim.Spec.Pods[i].Spec))
	}
	return longest
}
