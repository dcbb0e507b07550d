package autoscaler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
)

// Cluster Autoscaler's defaults and annotations.
const (
	lowestPriority    = -10
	utilisationLimit  = 0.5
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

type snapshot struct {
	nodes    []*corev1.Node // the whole cluster's
	pods     []*corev1.Pod
	template *corev1.Node     // a new node
	pool     sets.Set[string] // our nodes, including those in the next two
	starting []string         // not yet among nodes
	leaving  sets.Set[string] // being removed
}

type plan struct {
	add      int
	unneeded sets.Set[string] // could all go together
}

// decide says how many nodes to ask for, and which are not needed now.
func decide(s snapshot, minNodes, maxNodes int) plan {
	bins, waiting := s.sortIntoBins()
	add := 0
	for _, pod := range waiting {
		if place(pod, bins) != nil || s.pool.Len()+add >= maxNodes {
			continue
		}
		if fresh := []*bin{newBin(s.template)}; place(pod, fresh) != nil {
			bins = append(bins, fresh...)
			add++
		}
	}
	staying := s.pool.Len() - s.leaving.Len()
	return plan{add: max(add, minNodes-s.pool.Len()), unneeded: s.unneeded(bins, staying-minNodes)}
}

// sortIntoBins returns a bin for each node, holding its pods, and the pods that
// are waiting for a node, largest first.
func (s snapshot) sortIntoBins() (bins []*bin, waiting []demand) {
	byName := map[string]*bin{}
	for _, node := range slices.SortedFunc(slices.Values(s.nodes), func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) }) {
		if !s.leaving.Has(node.Name) {
			byName[node.Name] = newBin(node)
			bins = append(bins, byName[node.Name])
		}
	}
	for _, name := range s.starting {
		byName[name] = newBin(s.template)
		bins = append(bins, byName[name])
	}
	for _, pod := range s.pods {
		if !counts(pod) {
			continue
		}
		if node := cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName); byName[node] != nil {
			byName[node].add(demandOf(pod))
		} else if node == "" && unschedulable(pod) {
			waiting = append(waiting, demandOf(pod))
		}
	}
	slices.SortFunc(waiting, func(a, b demand) int {
		return cmp.Or(
			cmp.Compare(b.requests[corev1.ResourceCPU], a.requests[corev1.ResourceCPU]),
			cmp.Compare(b.requests[corev1.ResourceMemory], a.requests[corev1.ResourceMemory]),
			cmp.Compare(a.pod.Name, b.pod.Name))
	})
	return bins, waiting
}

// unneeded picks up to limit of our nodes, emptiest first, whose pods can move.
func (s snapshot) unneeded(bins []*bin, limit int) sets.Set[string] {
	unneeded := sets.New[string]()
	candidates := slices.Clone(bins)
	slices.SortStableFunc(candidates, func(a, b *bin) int { return cmp.Compare(a.utilisation(), b.utilisation()) })
	for _, candidate := range candidates {
		node := candidate.node
		if unneeded.Len() >= limit || !s.pool.Has(node.Name) || node.Annotations[scaleDownDisabled] == "true" || candidate.utilisation() >= utilisationLimit {
			continue
		}
		if others := slices.DeleteFunc(slices.Clone(bins), func(b *bin) bool { return b == candidate }); moveAll(candidate, others) {
			bins = others
			unneeded.Insert(node.Name)
		}
	}
	return unneeded
}

// moveAll puts all of from's pods into others, or changes nothing.
func moveAll(from *bin, others []*bin) bool {
	var filled []*bin
	for _, d := range from.pods {
		if isDaemon(d.pod) {
			continue
		}
		var to *bin
		if evictable(d.pod) {
			to = place(d, others)
		}
		if to == nil {
			for _, b := range filled {
				b.removeLast()
			}
			return false
		}
		filled = append(filled, to)
	}
	return true
}

// counts reports whether a pod is a reason to have a node.
func counts(pod *corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed && schedulinghelper.PodPriority(pod) >= lowestPriority
}

func unschedulable(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

func evictable(pod *corev1.Pod) bool {
	annotation := pod.Annotations[safeToEvict]
	return annotation == "true" || annotation != "false" && metav1.GetControllerOfNoCopy(pod) != nil
}

func isDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}
