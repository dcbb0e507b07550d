package autoscaler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/towline/towline/deploy/local/kubelet"
)

// A demand is a pod and what it requests.
type demand struct {
	pod      *corev1.Pod
	requests kubelet.Amounts
}

func demandOf(pod *corev1.Pod) demand { return demand{pod, kubelet.Requests(pod)} }

// A bin is a node, present or planned, and the pods on it or meant for it.
type bin struct {
	node           *corev1.Node
	capacity, used kubelet.Amounts
	pods           []demand
}

func newBin(node *corev1.Node) *bin {
	return &bin{node: node, capacity: kubelet.AmountsOf(node.Status.Allocatable), used: kubelet.Amounts{}}
}

func (b *bin) add(d demand) {
	b.pods = append(b.pods, d)
	b.used.Add(d.requests)
}

func (b *bin) removeLast() {
	last := len(b.pods) - 1
	b.used.Subtract(b.pods[last].requests)
	b.pods = b.pods[:last]
}

func (b *bin) utilisation() float64 {
	share := func(name corev1.ResourceName) float64 {
		return float64(b.used[name]) / float64(max(1, b.capacity[name]))
	}
	return max(share(corev1.ResourceCPU), share(corev1.ResourceMemory))
}

func (b *bin) accepts(d demand) bool {
	if _, short := b.capacity.Lacks(b.used, d.requests); short || b.node.Spec.Unschedulable {
		return false
	}
	_, repelled := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), b.node.Spec.Taints, d.pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, false)
	matches, err := nodeaffinity.GetRequiredNodeAffinity(d.pod).Match(b.node)
	return !repelled && matches && err == nil
}

// place puts d in the first bin that accepts it, and returns that bin, or nil.
func place(d demand, bins []*bin) *bin {
	i := slices.IndexFunc(bins, func(b *bin) bool { return b.accepts(d) })
	if i < 0 {
		return nil
	}
	bins[i].add(d)
	return bins[i]
}
