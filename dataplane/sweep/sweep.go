// Package sweep removes the pods and ConfigMaps of attempts that no group follows: those that have
// ended, and those that the control plane no longer knows. It does no I/O and reads no clock.
package sweep

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/group"
)

// Objects is what one attempt has in the cluster.
type Objects struct {
	Key     group.Key
	Pods    map[string]*corev1.Pod // by name
	Barrier *corev1.ConfigMap
	// Since is when they were first seen, last said to await adoption, or when their group ended.
	Since time.Time
	// Closed is set once the control plane has acknowledged the attempt's end.
	Closed bool
}

// Sweeper decides what to delete. It is not safe for concurrent use.
type Sweeper struct {
	// KeepFailed and MaxFailedPods bound the failed pods that stay for people to look at.
	KeepFailed    time.Duration
	MaxFailedPods int
	// Local converts the API server's times to the agent's.
	Local func(time.Time) time.Time

	// asked says when each object's delete was last sent.
	asked map[types.UID]time.Time
}

const askAgain = 10 * time.Second

// Step returns all deletes that stop something, and up to tidy of those that only clean up.
func (s *Sweeper) Step(strays []*Objects, w *group.World, tidy int) []group.Write {
	if s.asked == nil {
		s.asked = map[types.UID]time.Time{}
	}
	var writes []group.Write
	ask := func(write group.Write) bool {
		if w.Now.Sub(s.asked[write.UID]) < askAgain {
			return false
		}
		s.asked[write.UID] = w.Now
		writes = append(writes, write)
		return true
	}
	clean := func(write group.Write) {
		if tidy > 0 && ask(write) {
			tidy--
		}
	}

	slices.SortFunc(strays, func(a, b *Objects) int { return cmp.Compare(b.Key.Attempt, a.Key.Attempt) })
	kept := 0
	for _, o := range strays {
		// An attempt that we never knew may be a newer leader's, unless the control plane has since answered us.
		over := o.Closed || w.Contact.AnsweredSince(o.Since)
		live := false
		for _, pod := range o.Pods {
			remove := group.Write{Kind: group.DeletePod, Name: pod.Name, UID: pod.UID}
			switch {
			case pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0:
				// Someone else's finalizer keeps it, or else its delete was cut off halfway.
				if over && len(pod.Finalizers) == 0 {
					clean(remove)
				}
			case !group.Finished(pod):
				live = true
				if grace, due := s.stop(o, pod, over, w); due {
					remove.Grace = grace
					ask(remove)
				}
			case !over:
			case pod.Status.Phase == corev1.PodFailed && kept < s.MaxFailedPods && w.Now.Sub(o.Since) < s.KeepFailed:
				kept++
			default:
				clean(remove)
			}
		}
		if over && !live && o.Barrier != nil && o.Barrier.DeletionTimestamp == nil {
			clean(group.Write{Kind: group.DeleteBarrier, Name: o.Barrier.Name, UID: o.Barrier.UID})
		}
	}
	return writes
}

// stop says whether to delete a pod that has not finished, and with what grace.
func (s *Sweeper) stop(o *Objects, pod *corev1.Pod, over bool, w *group.World) (grace time.Duration, due bool) {
	since, down := w.NodesDown[pod.Spec.NodeName]
	abandoned := down && w.Now.Sub(since) >= w.NodeLostTimeout ||
		pod.DeletionTimestamp != nil && w.Now.Sub(s.Local(pod.DeletionTimestamp.Time)) >= w.NodeLostTimeout
	grace = max(group.GraceOf(&pod.Spec), time.Second)
	switch {
	case over && abandoned:
		return 0, true // no kubelet will finish a graceful delete
	case pod.DeletionTimestamp != nil:
		return 0, false
	case over:
		return grace, true
	}
	// The agent has started during a partition, and has only the pod to go by.
	if pod.Annotations[group.AnnotationWhenCutOff] != string(api.CutOffHold) && w.Contact.CutOff(grace, w.Now) {
		return w.Contact.Grace(grace, w.Now), true
	}
	timeout, err := time.ParseDuration(pod.Annotations[group.AnnotationTimeout])
	return grace, err == nil && o.Barrier != nil && w.Now.Sub(s.Local(o.Barrier.CreationTimestamp.Time)) >= timeout
}

// Gone takes in that an object no longer exists.
func (s *Sweeper) Gone(uid types.UID) { delete(s.asked, uid) }
