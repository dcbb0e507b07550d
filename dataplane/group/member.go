package group

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/room"
)

// member is one place in a group. While the group is held, several pods may fill it in turn.
type member struct {
	template *api.Pod
	index    int
	podName  string
	// pin is the node that the next or present pod is tied to, if any.
	pin string
	// write paces the one write that may be in flight for the member.
	write retry
	// deleting says that the last write sent was a delete.
	deleting bool
	// remakes counts pods that were lost while held.
	remakes int
	// discarded pods may still be heard from, and are ignored.
	discarded []types.UID
	// clearAt is when the last of them can no longer start.
	clearAt time.Time
	incarnation
}

// incarnation is what is known about a member's present pod.
type incarnation struct {
	// pod is the latest observation. It stays after the pod has gone, for the report.
	pod *corev1.Pod
	// sent is set once a create has left, after which a pod may exist unseen.
	sent bool
	// createError is why the last create failed, while it is being retried.
	createError string
	// deleted is set once the API server has accepted our delete.
	deleted bool
	// killAt is when the first grace period that the pod was seen to have is surely over.
	killAt time.Time
	// goneAt is when the containers of a pod that has vanished have surely stopped.
	goneAt time.Time
	// When each state was first seen, by the agent's clock.
	refusedAt, admittedAt, settledAt, terminatingAt time.Time

	ran     bool
	nudges  int
	needs   *room.Pod
	trouble trouble
	result  *result
	logTail *string
}

func (m *member) String() string {
	if m.template.Count() == 1 {
		return m.template.Name
	}
	return fmt.Sprintf("%s[%d]", m.template.Name, m.index)
}

// Observe takes in a version of one of the group's pods. Versions must come in order, as the first
// sign of an ending is the one that counts.
func (g *Group) Observe(pod *corev1.Pod, now time.Time) {
	m := g.byPod[pod.Name]
	if m == nil || slices.Contains(m.discarded, pod.UID) {
		return
	}
	if m.pod != nil && m.pod.UID != pod.UID {
		g.Forget(m.pod, now) // replaced during a gap in the watch
		if m.pod != nil {
			return
		}
	}
	if m.pod == nil {
		m.pin, m.sent, m.createError = pod.Annotations[annotationPin], true, ""
		m.write.at = time.Time{}
	}
	m.pod = pod
	_, isRefused := Refusal(pod)
	mark(&m.refusedAt, isRefused, now)
	mark(&m.admittedAt, m.admitted(), now)
	mark(&m.settledAt, m.settled(), now)
	mark(&m.terminatingAt, pod.DeletionTimestamp != nil, now)
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace > 0 && m.killAt.IsZero() {
		m.killAt = now.Add(seconds(*grace))
	}
	for c := range m.declared() {
		m.ran = m.ran || !startOf(c.ContainerStatus).IsZero()
	}
	m.trouble.observe(m, g.Key().Barrier(), g.phase == Running, now)
	if m.result == nil && g.phase > Holding {
		m.result = m.judge()
	}
}

// Forget takes in that one of the group's pods has gone. Pod is its last known version.
func (g *Group) Forget(pod *corev1.Pod, now time.Time) {
	m := g.byPod[pod.Name]
	if m == nil || slices.Contains(m.discarded, pod.UID) {
		return
	}
	if m.pod == nil || m.pod.UID == pod.UID {
		g.Observe(pod, now)
	}
	if g.phase == Holding {
		g.replace(m, now)
		return
	}
	m.discarded = append(m.discarded, pod.UID)
	m.vanish(now)
	if m.result == nil {
		m.result = &result{Verdict: m.deletion(), at: now}
	}
}

const (
	// kubeletLag is the time that a kubelet may take to notice a delete.
	kubeletLag = 3 * time.Second
	// forcedStop adds its minimum grace.
	forcedStop = kubeletLag + 2*time.Second
)

// vanish notes that the pod's object has gone. After a graceful delete it is the kubelet that
// removes the object, once the containers have stopped. After a forced one they run on briefly,
// or to the end of a grace period that had already begun.
func (m *member) vanish(now time.Time) {
	switch {
	case m.killAt.IsZero():
		m.goneAt = now.Add(forcedStop)
	case ptr.Deref(m.pod.DeletionGracePeriodSeconds, 0) == 0:
		m.goneAt = m.killAt.Add(forcedStop)
	default:
		m.goneAt = now
	}
}

func mark(since *time.Time, holds bool, now time.Time) {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = now
	}
}

func lasted(since time.Time, d time.Duration, now time.Time) bool {
	return !since.IsZero() && now.Sub(since) >= d
}

// container is the status of a container that the workload declared, as opposed to an injected one.
type container struct {
	*corev1.ContainerStatus
	init, sidecar bool
}

func (m *member) declared() iter.Seq[container] {
	return func(yield func(container) bool) {
		if m.pod == nil {
			return
		}
		each := func(specs []corev1.Container, statuses []corev1.ContainerStatus, init bool) bool {
			for i := range specs {
				at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == specs[i].Name })
				if at >= 0 && !yield(container{&statuses[at], init, init && specs[i].RestartPolicy != nil}) {
					return false
				}
			}
			return true
		}
		_ = each(m.template.Spec.InitContainers, m.pod.Status.InitContainerStatuses, true) &&
			each(m.template.Spec.Containers, m.pod.Status.ContainerStatuses, false)
	}
}

func (m *member) any(test func(container) bool) bool {
	for c := range m.declared() {
		if test(c) {
			return true
		}
	}
	return false
}

func (m *member) node() string {
	if m.pod == nil {
		return ""
	}
	return m.pod.Spec.NodeName
}

// admitted is more than bound: a kubelet may still reject a bound pod.
func (m *member) admitted() bool {
	return m.node() != "" && len(m.pod.Status.ContainerStatuses) > 0 && !m.lost()
}

// lost reports whether the pod has ended or is on its way out.
func (m *member) lost() bool {
	if m.pod == nil {
		return false
	}
	_, disrupted := m.disruption()
	return disrupted || Finished(m.pod) || !m.goneAt.IsZero()
}

// atBarrier reports whether the kubelet has done all else for a container, and waits for the ConfigMap.
func (m *member) atBarrier(barrier string) bool {
	return m.any(func(c container) bool { return waitsFor(c.State.Waiting, barrier) })
}

func waitsFor(w *corev1.ContainerStateWaiting, barrier string) bool {
	return w != nil && w.Reason == reasonConfigError && strings.Contains(w.Message, `"`+barrier+`"`)
}

// settled reports whether the declared containers, native sidecars apart, have all run or never will.
func (m *member) settled() bool {
	exited := 0
	for c := range m.declared() {
		switch end := c.State.Terminated; {
		case c.sidecar || end == nil:
		case c.init && end.ExitCode != 0:
			return true
		case !c.init:
			exited++
		}
	}
	return exited == len(m.template.Spec.Containers)
}

// startOf returns when a container started, or the zero time. One that failed to start reports 1970.
func startOf(c *corev1.ContainerStatus) time.Time {
	switch {
	case c.State.Running != nil:
		return c.State.Running.StartedAt.Time
	case c.State.Terminated != nil && c.State.Terminated.StartedAt.Unix() > 0:
		return c.State.Terminated.StartedAt.Time
	}
	return time.Time{}
}

func (m *member) report() api.Member {
	r := api.Member{Name: m.template.Name, Index: m.index, Pod: m.podName, Node: m.node()}
	if m.logTail != nil {
		r.LogTail = *m.logTail
	}
	var decisive *corev1.ContainerStateTerminated
	for c := range m.declared() {
		if start := startOf(c.ContainerStatus); !start.IsZero() && (r.StartedAt.IsZero() || start.Before(r.StartedAt)) {
			r.StartedAt = start
		}
		end := c.State.Terminated
		if end == nil || c.sidecar || end.Reason == reasonStatusUnknown || c.init && end.ExitCode == 0 {
			continue
		}
		if end.FinishedAt.After(r.EndedAt) {
			r.EndedAt = end.FinishedAt.Time
		}
		blamed := m.result != nil && m.result.container == c.Name
		if decisive == nil || blamed || decisive.ExitCode == 0 && (end.ExitCode != 0 || decisive.Message == "") {
			decisive = end
		}
	}
	if decisive != nil {
		r.ExitCode, r.Message = new(decisive.ExitCode), decisive.Message
	}
	return r
}
