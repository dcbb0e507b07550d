package kubelet

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Amounts counts CPU in thousandths and other resources in units, as a kubelet does.
type Amounts map[corev1.ResourceName]int64

// AmountsOf converts a resource list.
func AmountsOf(list corev1.ResourceList) Amounts {
	amounts := make(Amounts, len(list)+1)
	for name, quantity := range list {
		amounts[name] = amountOf(name, quantity)
	}
	return amounts
}

func amountOf(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// Requests returns the room that a pod takes, including one of the node's pod slots.
func Requests(pod *corev1.Pod) Amounts {
	requests := AmountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	requests[corev1.ResourcePods] = 1
	return requests
}

// Add adds other to a.
func (a Amounts) Add(other Amounts) {
	for name, amount := range other {
		a[name] += amount
	}
}

// Subtract takes other from a.
func (a Amounts) Subtract(other Amounts) {
	for name, amount := range other {
		a[name] -= amount
	}
}

// Lacks names the first resource, alphabetically, of which capacity a has too
// little left for requests.
func (a Amounts) Lacks(used, requests Amounts) (first corev1.ResourceName, found bool) {
	for name, amount := range requests {
		if amount > 0 && used[name]+amount > a[name] && (!found || name < first) {
			first, found = name, true
		}
	}
	return first, found
}
