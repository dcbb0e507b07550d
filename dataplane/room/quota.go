package room

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"
)

// Quota holds amounts under the names that a ResourceQuota uses.
type Quota map[corev1.ResourceName]int64

// quotaAmount counts CPUs in thousandths. Bytes would overflow that way, at a few TiB.
func quotaAmount(name corev1.ResourceName, q resource.Quantity) int64 {
	if name == corev1.ResourceCPU || name == corev1.ResourceRequestsCPU || name == corev1.ResourceLimitsCPU {
		return amount(q, resource.Milli)
	}
	return amount(q, 0)
}

// BarrierCharge is what a group's ConfigMap takes.
var BarrierCharge = Quota{corev1.ResourceConfigMaps: 1, "count/configmaps": 1}

func chargeOf(pod *corev1.Pod) Quota {
	charge := Quota{corev1.ResourcePods: 1, "count/pods": 1}
	for name, quantity := range podresource.PodRequests(pod, podresource.PodResourcesOptions{}) {
		charge[name] = quotaAmount(name, quantity)
		charge["requests."+name] = charge[name]
	}
	for name, quantity := range podresource.PodLimits(pod, podresource.PodResourcesOptions{}) {
		charge["limits."+name] = quotaAmount(name, quantity)
	}
	return charge
}

// Add adds charge to q.
func (q Quota) Add(charge Quota) {
	for name, n := range charge {
		q[name] += n
	}
}

// QuotaLeft returns what the namespace's quotas still allow. Their own count lags, so it is checked
// against ours: held is all that our groups need, and unmade the part of it that is not created yet.
// Scoped quotas are left to the API server, whose refusal hands a group back.
func QuotaLeft(quotas []*corev1.ResourceQuota, held, unmade Quota) Quota {
	left := Quota{}
	for _, q := range quotas {
		if len(q.Spec.Scopes) > 0 || q.Spec.ScopeSelector != nil {
			continue
		}
		for name, hard := range q.Spec.Hard {
			used := max(quotaAmount(name, q.Status.Used[name])+unmade[name], held[name])
			rest := quotaAmount(name, hard) - used
			if least, ok := left[name]; !ok || rest < least {
				left[name] = rest
			}
		}
	}
	return left
}

// Without returns what is left after a group, or else the name of what it would exceed.
func (q Quota) Without(shape *Shape) (left Quota, exceeded corev1.ResourceName) {
	if len(q) == 0 {
		return q, ""
	}
	left = Quota{}
	for _, name := range slices.Sorted(maps.Keys(q)) {
		need := BarrierCharge[name]
		for _, pod := range shape.Members {
			need += pod.Charge[name]
		}
		if exceeds(need, q[name]) {
			return q, name
		}
		left[name] = q[name] - need
	}
	return left, ""
}
