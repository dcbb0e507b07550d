package chaos

import (
	"cmp"
	"slices"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
)

const (
	// takeover is the longest that a cluster may be without a working leader once a fault is over.
	takeover = 20 * time.Second
	// catchUp is the longest that a working agent may take to notice that a fault is over.
	catchUp = longestDelay + time.Second
	// margin is how long before the cluster timeout pods that may move must have stopped.
	margin = clusterTimeout / 4
)

var (
	// disabling faults can leave a cluster with no agent that is able to stop a pod.
	disabling = []kind{killAgent, killAgents, pauseAgent, cutKube, delayKube}
	// silencing faults can keep a cluster from the control plane.
	silencing = append([]kind{partition, cutServer, delayServer, dropFromServer, killServer, pauseServer, killPostgres, stall}, disabling...)
)

// over is when a fault's effects must have passed.
func (f *fault) over() time.Time {
	if slices.Contains(disabling, f.kind) {
		return f.until.Add(takeover)
	}
	return f.until.Add(catchUp)
}

// A period is a stretch of time in one cluster, and perhaps on one of its nodes.
type period struct {
	cluster, node string
	from, until   time.Time
}

// during returns the faults of these kinds that were felt in a period, oldest first.
func (e *evidence) during(p period, kinds ...kind) []*fault {
	var felt []*fault
	for _, f := range e.faults {
		here := (f.cluster == "" || f.cluster == p.cluster) && (f.node == "" || f.node == p.node)
		if here && slices.Contains(kinds, f.kind) && f.from.Before(p.until) && f.over().After(p.from) {
			felt = append(felt, f)
		}
	}
	slices.SortFunc(felt, func(a, b *fault) int { return a.from.Compare(b.from) })
	return felt
}

// struck returns the kind of the first fault, among these, that was felt in a period.
func (e *evidence) struck(p period, kinds ...kind) kind { return e.lasted(0, p, kinds...) }

// lasted is struck, for faults that together were felt for d without a break. A brief one excuses no long silence.
func (e *evidence) lasted(d time.Duration, p period, kinds ...kind) kind {
	var first *fault
	var reach time.Time
	for _, f := range e.during(p, kinds...) {
		if f.from.After(reach) {
			first = f
		}
		if f.over().After(reach) {
			reach = f.over()
		}
		if due := first.from.Add(d); !due.After(reach) && !due.After(p.until) {
			return first.kind
		}
	}
	return ""
}

// span is the time from an attempt's claim to its end, on one node or with "" on none.
func (a *attempt) span(node string) period {
	return period{a.recorded.Cluster, node, a.recorded.ClaimedAt, a.recorded.EndedAt}
}

// onAnyNode returns the first excuse that is found for a node of the attempt.
func (a *attempt) onAnyNode(why func(node string) kind) kind {
	for _, run := range a.Runs {
		if k := why(run.Node); k != "" {
			return k
		}
	}
	return ""
}

// silentNode reports whether a node was silent for its whole timeout, as far as its agent could see.
func (e *evidence) silentNode(p period) bool {
	return e.struck(p, freezeNode) != "" && e.lasted(nodeLostTimeout, p, freezeNode, cutKube, delayKube, pauseAgent, stall) != ""
}

// whyUnstoppable excuses containers that ran past a moment only if their node or cluster had been
// declared lost, and no agent could have stopped them. A cut between agent and control plane is no
// excuse, and the loss of its cluster is none for work that holds.
func (e *evidence) whyUnstoppable(a *attempt, moment time.Time) kind {
	r := a.recorded
	if r.EndedAt.IsZero() || r.EndedAt.After(moment) {
		return ""
	}
	clusterLost := r.Reason == api.ReasonClusterLost && a.job.spec.WhenCutOff == api.CutOffMove
	lastChance := period{r.Cluster, "", r.EndedAt.Add(-margin - grace), r.EndedAt.Add(-margin)}
	if k := e.struck(lastChance, disabling...); clusterLost && k != "" {
		return k
	}
	for _, run := range a.Runs {
		lately := period{r.Cluster, run.Node, lastChance.from, r.EndedAt}
		unreachable := e.struck(lately, freezeNode) != "" && (clusterLost || e.silentNode(a.span(run.Node)))
		if late := run.Running() || run.Stopped.After(moment); late && !unreachable {
			return ""
		}
	}
	return freezeNode
}

// whyMemberLeft excuses the loss of an admitted member between the release and the first start:
// a fault on its own node, or a stop that overtook the release.
func (e *evidence) whyMemberLeft(a *attempt) kind {
	for _, run := range a.Runs {
		held := period{a.recorded.Cluster, run.Node, a.recorded.ClaimedAt, a.Started}
		if k := e.struck(held, removeNode, drainNode, freezeNode); k != "" && !placedAt(a.Started, run) {
			return k
		}
	}
	if !a.job.cancelled.IsZero() && a.recorded.Outcome == api.OutcomeCancelled {
		return "cancel"
	}
	return ""
}

func placedAt(moment time.Time, run kubelet.Run) bool {
	return !run.Admitted.IsZero() && !run.Admitted.After(moment) && (run.Vacated.IsZero() || !run.Vacated.Before(moment))
}

// whyInterrupted finds the fault that an interruption's reason points to.
func (e *evidence) whyInterrupted(a *attempt) kind {
	nodeLost := a.onAnyNode(func(node string) kind {
		if e.silentNode(a.span(node)) {
			return freezeNode
		}
		return e.struck(a.span(node), removeNode)
	})
	evicted := a.onAnyNode(func(node string) kind { return e.struck(a.span(node), drainNode) })
	silentFor := func(d time.Duration) kind {
		if a.job.spec.WhenCutOff == api.CutOffHold {
			return ""
		}
		return e.lasted(d-lease/2, a.span(""), silencing...) // the last contact came before the fault did
	}
	cutOff := silentFor(max(lease*3/2, clusterTimeout-margin-a.job.grace))

	switch a.recorded.Reason {
	case api.ReasonNodeLost:
		return nodeLost
	case api.ReasonEvicted:
		return evicted
	case api.ReasonClusterLost:
		return silentFor(clusterTimeout)
	case api.ReasonCutOff:
		return cutOff
	case api.ReasonPodDeleted, api.ReasonResultLost:
		// A new leader cannot know why its predecessor deleted a pod, but there must have been a reason.
		var cancelled kind
		if a.job.cancelAfter > 0 {
			cancelled = e.struck(a.span(""), append([]kind{stall}, disabling...)...)
		}
		return cmp.Or(evicted, nodeLost, cutOff, cancelled)
	}
	return ""
}
