package group

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

const usualGrace = corev1.DefaultTerminationGracePeriodSeconds * time.Second

// Contact is an agent's standing with the control plane.
type Contact struct {
	// At is when the last sync that was answered was sent. The control plane's own mark is no earlier.
	At time.Time
	// Lease and ClusterTimeout are the silences after which unstarted and running work is moved.
	Lease, ClusterTimeout time.Duration
}

// AnsweredSince reports whether the control plane has answered this leader since a time. A contact that
// was loaded from a predecessor has no lease, and its time may be a second or two late.
func (c Contact) AnsweredSince(t time.Time) bool { return c.Lease > 0 && t.Before(c.At) }

// CutOff reports whether a pod that may move must be stopped now, to be gone before its work is
// retried elsewhere. A long grace period is cut short, rather than let a brief break stop work.
func (c Contact) CutOff(grace time.Duration, now time.Time) bool {
	lead := grace
	if now.Sub(c.At) < max(c.Lease*3/2, c.ClusterTimeout/4) {
		lead = min(lead, time.Second)
	}
	return c.ClusterTimeout > 0 && c.left(now) <= lead
}

// Grace returns how much of its grace period a pod that may move can be given. It holds even in full
// contact, which may end at any moment: a kubelet does not shorten a grace period that has begun.
func (c Contact) Grace(grace time.Duration, now time.Time) time.Duration {
	if c.ClusterTimeout == 0 {
		return grace
	}
	return min(grace, max(c.left(now), time.Second))
}

// left keeps a margin for the delete to arrive and the kubelet to act.
func (c Contact) left(now time.Time) time.Duration {
	margin := min(30*time.Second, c.ClusterTimeout/4)
	return c.ClusterTimeout - margin - now.Sub(c.At)
}
