package kubelet

import (
	"slices"
	"strings"
	"time"
)

const (
	reasonEvicted = "Evicted"
	// minGrace is what containers get even when a deletion allows nothing.
	minGrace = time.Second
)

func (w *worker) stopping() bool { return !w.killAt.IsZero() }

// stopWithin begins to stop the pod. As on a real kubelet, nothing shortens a grace period that has begun.
func (w *worker) stopWithin(grace time.Duration) {
	if !w.stopping() {
		w.killAt = time.Now().Add(max(grace, minGrace))
	}
}

func (w *worker) gracePeriod() time.Duration {
	if seconds := w.pod.DeletionGracePeriodSeconds; seconds != nil {
		return time.Duration(*seconds) * time.Second
	}
	return time.Duration(*w.pod.Spec.TerminationGracePeriodSeconds) * time.Second
}

func (w *worker) noteReasonsToStop() {
	if w.ended {
		return
	}
	if w.in.gone || w.in.orphaned || w.pod.DeletionTimestamp != nil || hasEnded(w.pod) {
		w.stopWithin(w.gracePeriod())
	}
	if w.in.rejection != nil {
		w.failure = w.in.rejection
		w.tryToWarn(w.failure.reason, strings.TrimPrefix(w.failure.message, rejectedPrefix))
		w.stopWithin(0)
	}
	if eviction := w.in.eviction; eviction != nil {
		if !eviction.EventOnly {
			w.failure = &failure{reasonEvicted, eviction.Message}
		}
		w.stopWithin(0)
	}
	// The deadline counts from admission, even for a pod that is held.
	if seconds := w.pod.Spec.ActiveDeadlineSeconds; seconds != nil && !w.stopping() && w.reached(w.in.arrived.Add(time.Duration(*seconds)*time.Second)) {
		w.failure = &failure{"DeadlineExceeded", "Pod was active on the node longer than the specified deadline"}
		w.stopWithin(w.gracePeriod())
	}
}

// stopContainers sends SIGTERM, to sidecars last and in reverse order, and
// SIGKILL to whatever outlasts the grace period.
func (w *worker) stopContainers() {
	anyRunning := false
	for _, c := range slices.Backward(w.containers) {
		if !c.running {
			continue
		}
		run := c.latest.Load()
		switch {
		case w.reached(w.killAt):
			run.kill()
		case !run.signalled && (!c.sidecar || !anyRunning):
			run.signalled = true
			w.kubelet.record.amend(c, func(entry *Run) {
				if entry.Stopped.IsZero() {
					entry.Signalled = time.Now()
				}
			})
			run.terminate()
		}
		anyRunning = true
	}
	if !anyRunning && !w.ended {
		w.ended = true
		w.releaseRoom() // before the scheduler can hear of it
	}
}
