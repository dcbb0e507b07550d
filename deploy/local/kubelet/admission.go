package kubelet

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// amounts counts CPU in thousandths and the rest in units, as a kubelet does.
type amounts map[corev1.ResourceName]int64

func amountOf(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func requestsOf(pod *corev1.Pod) amounts {
	requests := amounts{corev1.ResourcePods: 1}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		requests[name] = amountOf(name, quantity)
	}
	return requests
}

// A failure is why a pod as a whole has failed.
type failure struct{ reason, message string }

func outOf(name corev1.ResourceName, requested, used, capacity int64) *failure {
	return &failure{"OutOf" + string(name), fmt.Sprintf(
		"Pod was rejected: Node didn't have enough resource: %s, requested: %d, used: %d, capacity: %d", name, requested, used, capacity)}
}

// admit decides whether w's pod gets room on its node. It needs k.mu.
func (k *Kubelet) admit(w *worker) {
	defer w.wakeUp()
	pod := w.inbox.pod
	w.inbox.arrived = time.Now()
	if w.inbox.gone || pod.DeletionTimestamp != nil || hasEnded(pod) {
		return // it will never start, so it needs no room
	}
	requests := requestsOf(pod)
	w.inbox.rejection = w.node.shortage(requests)
	if w.inbox.rejection == nil && k.rejections > 0 {
		k.rejections--
		capacity := w.node.capacity(corev1.ResourceCPU)
		w.inbox.rejection = outOf(corev1.ResourceCPU, requests[corev1.ResourceCPU], capacity, capacity)
	}
	if !k.config.NoRecord {
		k.record.arrived(w, w.inbox)
	}
	if w.inbox.rejection != nil {
		return
	}
	w.room = requests
	for name, amount := range requests {
		w.node.used[name] += amount
	}
}

func (n *node) capacity(name corev1.ResourceName) int64 { return amountOf(name, n.allocatable[name]) }

func (n *node) shortage(requests amounts) *failure {
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if requests[name] > 0 && n.used[name]+requests[name] > n.capacity(name) {
			return outOf(name, requests[name], n.used[name], n.capacity(name))
		}
	}
	return nil
}

// vacate gives back w's room, if it holds any. It needs k.mu.
func (w *worker) vacate() {
	if w.room == nil {
		return
	}
	for name, amount := range w.room {
		w.node.used[name] -= amount
	}
	w.room = nil
	w.kubelet.record.vacated(w)
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
