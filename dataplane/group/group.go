// Package group follows one attempt's pods: create, hold, release, judge, stop.
// It does no I/O and reads no clock. Its caller feeds it what the cluster shows, and carries out the
// writes that Step returns.
package group

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
)

// Policy holds an agent's patience.
type Policy struct {
	// PlaceTimeout is how long a group may wait for nodes.
	PlaceTimeout time.Duration
	// StartGrace is how long a member may show an error that could heal, such as a failing pull.
	StartGrace time.Duration
	// NodeLostTimeout is how long a node may be silent before its pods are given up.
	NodeLostTimeout time.Duration
	// ShareLogs sends the end of a failed member's log with its result.
	ShareLogs bool
}

// World is what a step needs to know beyond the group itself.
type World struct {
	Policy
	Now     time.Time
	Contact Contact
	// NodesDown says since when each silent node has been so. A deleted one has the zero time.
	NodesDown map[string]time.Time
	// HoldCreates delays new pods for a moment, while their room is being cleared.
	HoldCreates bool
}

// Phase is how far a group has come. It only moves forward.
type Phase int

const (
	// Holding groups are being created and placed. They cannot run.
	Holding Phase = iota
	// Starting groups are all admitted, and wait for the control plane to accept their start.
	Starting
	// Opening groups have leave to start, and no barrier ConfigMap yet.
	Opening
	Running
	// Stopping groups have a verdict, and wait for their containers to stop.
	Stopping
	// Ended groups have only their End to report.
	Ended
)

// Group is one attempt. It is not safe for concurrent use.
type Group struct {
	Claim api.Claim

	members []*member
	byPod   map[string]*member
	phase   Phase
	verdict api.Verdict
	// ordered verdicts come from the control plane, and stand whatever ran.
	ordered bool
	// culprit is the member that the verdict blames, if any.
	culprit *member
	// mayHaveOpened is set before the barrier's ConfigMap is first sent. Until then no pod can run.
	mayHaveOpened bool
	opening       retry
	// openRefusedAt is when the API server first refused the ConfigMap.
	openRefusedAt time.Time

	claimedAt, startedAt time.Time
	warnings             []api.Warning
	warned               map[[2]string]bool // by member and reason
}

// New returns a freshly claimed group. Nodes, if any, holds the node to pin each member to.
func New(claim api.Claim, nodes []string, now time.Time) *Group {
	g := &Group{Claim: claim, byPod: map[string]*member{}, claimedAt: now.Add(-claim.Age.Std())}
	for i := range claim.Spec.Pods {
		template := &claim.Spec.Pods[i]
		for index := range template.Count() {
			m := &member{template: template, index: index, podName: podName(claim, template, index)}
			if len(g.members) < len(nodes) {
				m.pin = nodes[len(g.members)]
			}
			g.members = append(g.members, m)
			g.byPod[m.podName] = m
		}
	}
	return g
}

// Adopt returns a group that an earlier leader claimed, from what is left of it in the cluster.
func Adopt(claim api.Claim, pods []*corev1.Pod, opened bool, now time.Time) *Group {
	g := New(claim, nil, now)
	if claim.Started {
		g.phase, g.startedAt, g.mayHaveOpened = Opening, g.claimedAt, true
		if opened {
			g.phase = Running
		}
	}
	for _, pod := range pods {
		g.Observe(pod, now)
	}
	for _, m := range g.members {
		if claim.Started && m.pod == nil {
			m.vanish(now)
			m.ran = true // for all we know
			m.result = &result{Verdict: interrupted(api.ReasonResultLost,
				"The pod of %s was removed before an agent had read its result. If that is common, find what deletes finished pods.", m), at: unknownTime}
		}
	}
	return g
}

// Phase returns how far the group has come.
func (g *Group) Phase() Phase { return g.phase }

// Step moves the group on, and returns the writes to make. Each must be answered with Wrote.
func (g *Group) Step(w *World) []Write {
	if g.phase < Stopping {
		g.review(w)
	}
	switch g.phase {
	case Holding:
		return g.hold(w)
	case Opening:
		return g.open(w)
	case Running:
		return g.nudge(w)
	case Stopping:
		return g.stop(w)
	}
	return nil
}

// Accept records the control plane's leave to start.
func (g *Group) Accept(now time.Time) {
	if g.phase == Starting {
		g.phase, g.startedAt = Opening, now
		for _, m := range g.members {
			m.admittedAt = now // the wait for this answer is not the member's slowness
		}
	}
}

// Order ends the group as the control plane says, unless its pods have already settled the matter.
func (g *Group) Order(verdict api.Verdict, w *World) {
	if g.phase == Running {
		g.review(w)
	}
	if g.phase < Stopping {
		g.ordered = true
		g.decide(verdict, nil)
	}
}

// Undo gives back a group that is still held.
func (g *Group) Undo(reason api.Reason, message string) {
	if g.phase == Holding {
		g.decide(api.Verdict{Outcome: api.OutcomeReturned, Reason: reason, Message: message}, nil)
	}
}

func (g *Group) decide(verdict api.Verdict, culprit *member) {
	if g.phase < Stopping {
		g.phase, g.verdict, g.culprit = Stopping, verdict, culprit
	}
}

// Start is the report of a Starting group.
func (g *Group) Start() api.Start {
	return api.Start{Attempt: g.Claim.Attempt, Members: g.memberReports()}
}

// End is the report of an Ended group.
func (g *Group) End() api.End {
	return api.End{Attempt: g.Claim.Attempt, Verdict: g.verdict, Members: g.memberReports()}
}

// Size is the number of members.
func (g *Group) Size() int { return len(g.members) }

func (g *Group) memberReports() []api.Member {
	reports := make([]api.Member, len(g.members))
	for i, m := range g.members {
		reports[i] = m.report()
	}
	return reports
}

func (g *Group) all(test func(*member) bool) bool {
	return !slices.ContainsFunc(g.members, func(m *member) bool { return !test(m) })
}

func verdict(outcome api.Outcome) func(api.Reason, string, ...any) api.Verdict {
	return func(reason api.Reason, format string, args ...any) api.Verdict {
		return api.Verdict{Outcome: outcome, Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
}

var (
	failed      = verdict(api.OutcomeFailed)
	interrupted = verdict(api.OutcomeInterrupted)
	refused     = verdict(api.OutcomeRefused)
	returned    = verdict(api.OutcomeReturned)
)
