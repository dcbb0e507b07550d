package kubelet

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const rejectedPrefix = "Pod was rejected: "

// A failure is why a pod as a whole has failed.
type failure struct{ reason, message string }

// admit decides whether w's pod gets room on its node. It needs k.mu.
func (k *Kubelet) admit(w *worker) {
	defer w.wakeUp()
	pod, node := w.inbox.pod, w.node
	w.inbox.arrived = time.Now()
	w.inbox.orphaned = pod.Spec.RestartPolicy != corev1.RestartPolicyAlways && hasStarted(pod)
	if w.inbox.gone || w.inbox.orphaned || pod.DeletionTimestamp != nil || hasEnded(pod) {
		return // it will never start, so it needs no room
	}
	requests := Requests(pod)
	if name, short := node.capacity.Lacks(node.used, requests); short {
		w.inbox.rejection = outOf(name, requests, node.used, node.capacity)
	} else if k.rejections > 0 {
		k.rejections--
		w.inbox.rejection = outOf(corev1.ResourceCPU, requests, node.capacity, node.capacity)
	} else {
		w.room = requests
		node.used.Add(requests)
	}
	if !k.config.NoRecord {
		k.record.arrived(w, w.inbox)
	}
}

func outOf(name corev1.ResourceName, requested, used, capacity Amounts) *failure {
	return &failure{"OutOf" + string(name), rejectedPrefix + fmt.Sprintf(
		"Node didn't have enough resource: %s, requested: %d, used: %d, capacity: %d", name, requested[name], used[name], capacity[name])}
}

// vacate gives back w's room, if it holds any. It needs k.mu.
func (w *worker) vacate() {
	if w.room != nil {
		w.node.used.Subtract(w.room)
		w.room = nil
		w.kubelet.record.vacated(w)
	}
}

func hasStarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses),
		func(status corev1.ContainerStatus) bool { return status.ContainerID != "" })
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
