// Package room models where pods fit. It is pure: nodes and pods in, placements out.
// It predicts the scheduler and does not replace it, so callers let the scheduler's verdict win.
package room

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"
)

// Resources is an amount of everything that a node offers. Values are never changed in place.
type Resources struct {
	MilliCPU, Memory, Storage, Pods int64
	// Extended holds GPUs, huge pages and the like. It is nil for most pods.
	Extended map[corev1.ResourceName]int64
}

// RequestsOf returns what the scheduler books for an admitted pod.
func RequestsOf(pod *corev1.Pod) Resources {
	r := resourcesOf(podresource.PodRequests(pod, podresource.PodResourcesOptions{UseStatusResources: true}))
	r.Pods = 1
	return r
}

func resourcesOf(list corev1.ResourceList) Resources {
	var r Resources
	for name, quantity := range list {
		switch name {
		case corev1.ResourceCPU:
			r.MilliCPU = amount(quantity, resource.Milli)
		case corev1.ResourceMemory:
			r.Memory = amount(quantity, 0)
		case corev1.ResourceEphemeralStorage:
			r.Storage = amount(quantity, 0)
		case corev1.ResourcePods:
			r.Pods = amount(quantity, 0)
		default:
			if !quantity.IsZero() {
				if r.Extended == nil {
					r.Extended = map[corev1.ResourceName]int64{}
				}
				r.Extended[name] = amount(quantity, 0)
			}
		}
	}
	return r
}

// amount saturates, as an absurd request would otherwise overflow into one that fits anywhere.
func amount(q resource.Quantity, scale resource.Scale) int64 {
	const most = 1 << 52
	if q.Cmp(*resource.NewScaledQuantity(most, scale)) > 0 {
		return most
	}
	return q.ScaledValue(scale)
}

// List returns r as a container's requests.
func (r Resources) List() corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(r.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(r.Memory, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(r.Storage, resource.BinarySI),
	}
	for name, n := range r.Extended {
		list[name] = *resource.NewQuantity(n, resource.DecimalSI)
	}
	maps.DeleteFunc(list, func(_ corev1.ResourceName, q resource.Quantity) bool { return q.IsZero() })
	return list
}

// Plus returns the sum of r and o.
func (r Resources) Plus(o Resources) Resources { return r.add(o, 1) }

// Minus returns what is left of r without o, which may be negative.
func (r Resources) Minus(o Resources) Resources { return r.add(o, -1) }

func (r Resources) add(o Resources, sign int64) Resources {
	r.MilliCPU += sign * o.MilliCPU
	r.Memory += sign * o.Memory
	r.Storage += sign * o.Storage
	r.Pods += sign * o.Pods
	if len(o.Extended) > 0 {
		sum := make(map[corev1.ResourceName]int64, len(r.Extended))
		maps.Copy(sum, r.Extended)
		for name, n := range o.Extended {
			sum[name] += sign * n
		}
		r.Extended = sum
	}
	return r
}

// Covers reports whether r has room for need. As in the scheduler, what is not asked for is not checked.
func (r *Resources) Covers(need *Resources) bool {
	if exceeds(need.MilliCPU, r.MilliCPU) || exceeds(need.Memory, r.Memory) ||
		exceeds(need.Storage, r.Storage) || exceeds(need.Pods, r.Pods) {
		return false
	}
	for name, n := range need.Extended {
		if exceeds(n, r.Extended[name]) {
			return false
		}
	}
	return true
}

func exceeds(need, have int64) bool { return need > 0 && need > have }

// lacking names the first part of need that r does not cover.
func (r *Resources) lacking(need *Resources) string {
	list := need.List()
	for _, name := range slices.Sorted(maps.Keys(list)) {
		quantity := list[name]
		if part := resourcesOf(corev1.ResourceList{name: quantity}); r.Covers(&part) {
			continue
		}
		if name == corev1.ResourceCPU {
			return fmt.Sprintf("%g CPUs", float64(need.MilliCPU)/1000)
		}
		return fmt.Sprintf("%s of %s", &quantity, name)
	}
	return "room for such a pod"
}

// most returns the larger of each part.
func (r Resources) most(o Resources) Resources {
	r.MilliCPU, r.Memory = max(r.MilliCPU, o.MilliCPU), max(r.Memory, o.Memory)
	r.Storage, r.Pods = max(r.Storage, o.Storage), max(r.Pods, o.Pods)
	for name, n := range o.Extended {
		if more := n - r.Extended[name]; more > 0 {
			r = r.Plus(Resources{Extended: map[corev1.ResourceName]int64{name: more}})
		}
	}
	return r
}
