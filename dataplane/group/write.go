package group

import (
	"errors"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/towline/towline/controlplane/api"
)

// Kind says what a Write does.
type Kind string

const (
	CreatePod     Kind = "create-pod"
	DeletePod     Kind = "delete-pod"
	NudgePod      Kind = "nudge-pod"
	ReadLog       Kind = "read-log"
	CreateBarrier Kind = "create-barrier"
	DeleteBarrier Kind = "delete-barrier"
)

// Write is one call to the API server. Each kind is safe to repeat.
type Write struct {
	Kind Kind
	Name string
	// UID, if known, keeps a delete from reaching a later pod of the same name.
	UID       types.UID
	Grace     time.Duration
	Container string
	Pod       *corev1.Pod
	Barrier   *corev1.ConfigMap
}

// Answer is the outcome of a Write.
type Answer struct {
	Err error
	// Pod is a created pod, as admitted.
	Pod *corev1.Pod
	Log string
}

const (
	// unseenPatience is how long a created pod may take to show before it is asked for again.
	unseenPatience = 30 * time.Second
	// openPatience is how long a group keeps its nodes while its ConfigMap is refused.
	openPatience = 10 * time.Second
)

// retry paces a series of writes.
type retry struct {
	busy     bool
	at       time.Time
	failures int
}

func (r *retry) due(now time.Time) bool { return !r.busy && !now.Before(r.at) }

func (r *retry) fail(err error, now time.Time) {
	delay := min(100*time.Millisecond<<min(r.failures, 10), 5*time.Second)
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		delay = max(delay, time.Duration(seconds)*time.Second)
	}
	r.failures++
	r.at = now.Add(delay)
}

func (m *member) start(w Write) Write {
	m.write.busy, m.deleting = true, w.Kind == DeletePod
	w.Name = m.podName
	if m.pod != nil {
		w.UID = m.pod.UID
	}
	return w
}

func (m *member) delete(grace time.Duration) Write {
	return m.start(Write{Kind: DeletePod, Grace: grace})
}

// Wrote takes in the answer to one of the group's writes.
func (g *Group) Wrote(w Write, a Answer, now time.Time) {
	if w.Kind == CreateBarrier {
		g.opened(a.Err, now)
		return
	}
	m := g.byPod[w.Name]
	m.write.busy = false
	switch {
	case w.Kind == ReadLog:
		m.logTail = &a.Log // a result is not held up for want of a log
	case w.Kind == CreatePod && (a.Err == nil || apierrors.IsAlreadyExists(a.Err)):
		m.write.failures, m.createError = 0, ""
		if m.pod == nil && m.sent { // else the watch was quicker
			m.write.at = now.Add(unseenPatience)
			if a.Err != nil {
				m.write.at = now.Add(time.Second) // it may be the last pod, on its way out
			}
		}
	case w.Kind == CreatePod:
		if verdict, final := denial("the pod of "+m.String(), a.Err); final && m.pod == nil {
			m.sent = m.write.failures > 0 // only an earlier try could have made it
			g.decide(verdict, nil)
		}
		m.createError = a.Err.Error()
		m.write.fail(a.Err, now)
	case a.Err != nil && !apierrors.IsNotFound(a.Err) && !apierrors.IsConflict(a.Err):
		m.write.fail(a.Err, now)
	case w.Kind == NudgePod:
		m.write = retry{at: now.Add(renudge)}
	case w.Kind == DeletePod:
		m.write.failures = 0
		m.deleted = m.pod == nil && w.UID == "" || m.pod != nil && (w.UID == "" || w.UID == m.pod.UID)
	}
}

func (g *Group) opened(err error, now time.Time) {
	g.opening.busy = false
	if err == nil || apierrors.IsAlreadyExists(err) {
		if g.phase == Opening {
			g.phase = Running
		}
		return
	}
	g.opening.fail(err, now)
	verdict, final := denial("the ConfigMap that releases its pods", err)
	mark(&g.openRefusedAt, final, now)
	// An earlier try may have worked with its reply lost, and a quota refuses a repeat before it sees that.
	if lasted(g.openRefusedAt, openPatience, now) {
		g.decide(verdict, nil)
	}
}

// denial tells a create that will never work here, or not until there is room, from one worth repeating.
func denial(what string, err error) (verdict api.Verdict, final bool) {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return verdict, false
	}
	message := strings.TrimRight(status.ErrStatus.Message, ". ")
	switch code := status.ErrStatus.Code; {
	case strings.Contains(message, "exceeded quota"):
		return returned(api.ReasonQuotaExceeded, "The namespace's quota had no room for %s (%s).", what, message), true
	case strings.Contains(message, "status unknown for quota"):
		return verdict, false
	case strings.Contains(message, "denied the request"), strings.Contains(message, "denied request"), code == http.StatusForbidden:
		return refused(api.ReasonCreateDenied, "Kubernetes denied %s (%s). Change the spec, or the cluster's policy.", what, message), true
	case code == http.StatusBadRequest, code == http.StatusUnprocessableEntity, code == http.StatusRequestEntityTooLarge:
		return refused(api.ReasonInvalidPod, "Kubernetes found %s invalid (%s). Correct the spec.", what, message), true
	}
	return verdict, false
}
