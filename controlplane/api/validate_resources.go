package api

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Far above any node, and low enough that sums over a pod cannot overflow.
const (
	maxCores    = 1 << 20
	maxQuantity = 1 << 46 // 64Ti
)

func (c *checker) resources(at *field.Path, r *corev1.ResourceRequirements) {
	requests, limits := at.Child("requests"), at.Child("limits")
	c.resourceList(requests, r.Requests)
	c.resourceList(limits, r.Limits)
	for _, name := range sortedKeys(r.Requests) {
		request := r.Requests[name]
		switch limit, limited := r.Limits[name]; {
		case (isExtended(name) || isHugePages(name)) && (!limited || !request.Equal(limit)):
			c.fail(keyPath(requests, string(name)), "needs an equal limit, since this resource cannot be overcommitted")
		case limited && request.Cmp(limit) > 0:
			c.fail(keyPath(requests, string(name)), "must not be above its limit")
		}
	}
}

func (c *checker) resourceList(list *field.Path, resources corev1.ResourceList) {
	for _, name := range sortedKeys(resources) {
		at := func() *field.Path { return keyPath(list, string(name)) }
		inBytes := name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || isHugePages(name)
		amount := resources[name]
		switch value := amount.AsApproximateFloat64(); {
		case !inBytes && name != corev1.ResourceCPU && (!strings.Contains(string(name), "/") || content.IsLabelKey(string(name)) != nil):
			c.fail(at(), "must be cpu, memory, ephemeral-storage, hugepages-SIZE or a name with a domain, such as nvidia.com/gpu")
		case value < 0:
			c.fail(at(), "must not be negative")
		case name == corev1.ResourceCPU && value > maxCores:
			c.fail(at(), "is above the limit of %d cores", maxCores)
		case value > maxQuantity:
			c.fail(at(), "is above the limit of 64Ti")
		case inBytes && value > 0 && value < 1000 && amount.MilliValue()%1000 != 0:
			c.fail(at(), "is a fraction of a byte: m means thousandths, and Mi means mebibytes")
		case isExtended(name) && amount.MilliValue()%1000 != 0:
			c.fail(at(), "must be a whole number")
		}
	}
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}
