package group

import "time"

// Contact is an agent's standing with the control plane.
type Contact struct {
	// At is when the last sync that was answered was sent. The control plane's own mark is no earlier.
	At time.Time
	// Lease and ClusterTimeout are the silences after which unstarted and running work is moved.
	Lease, ClusterTimeout time.Duration
}

// CutOff reports whether a pod that may move must be stopped now, to be gone before its work is
// retried elsewhere. A long grace period is cut short, rather than let a brief break stop work.
func (c Contact) CutOff(grace time.Duration, now time.Time) bool {
	brief := now.Sub(c.At) < max(c.Lease*3/2, c.ClusterTimeout/4)
	if brief {
		grace = min(grace, time.Second)
	}
	return c.ClusterTimeout > 0 && c.left(now) <= grace
}

// Grace returns as much of a grace period as is left to a pod that has been cut off.
func (c Contact) Grace(grace time.Duration, now time.Time) time.Duration {
	return min(grace, max(c.left(now), time.Second))
}

// left keeps a margin for the delete to arrive and the kubelet to act.
func (c Contact) left(now time.Time) time.Duration {
	margin := min(30*time.Second, c.ClusterTimeout/4)
	return c.ClusterTimeout - margin - now.Sub(c.At)
}
