package room

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	podresource "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/towline/towline/controlplane/api"
)

// Shape is what a group needs.
type Shape struct {
	// Members has one entry for each pod, in the spec's order. Replicas share theirs.
	Members []*Pod
	// Constrained groups have rules that this model does not know, so a fit is only an estimate.
	Constrained bool
	// order lists the members hardest to place first.
	order []int
}

// Selection is the part of a pod's spec that picks its nodes.
type Selection struct {
	NodeSelector map[string]string
	Affinity     *corev1.Affinity
	Tolerations  []corev1.Toleration
}

// Pod is what one pod needs.
type Pod struct {
	Selection
	// Count and Constrained are as in api.PodShape.
	Count       int
	Constrained bool
	Requests    Resources
	// Charge is what it takes from a ResourceQuota.
	Charge Quota

	affinity nodeaffinity.RequiredNodeAffinity
	// suits remembers, for the nodes of one layout, what matching labels and taints found.
	suits  []suitability
	layout *layout
}

// NewShape sizes a group as Kubernetes will once it has admitted its pods to a namespace with these limit ranges.
func NewShape(shape api.Shape, limits []*corev1.LimitRange) *Shape {
	s := &Shape{}
	for _, template := range shape.Pods {
		template.Spec = *withDefaults(&template.Spec, limits)
		pod := newPod(template)
		s.Constrained = s.Constrained || pod.Constrained
		for range template.Count {
			s.order = append(s.order, len(s.Members))
			s.Members = append(s.Members, pod)
		}
	}
	slices.SortStableFunc(s.order, func(i, j int) int {
		a, b := s.Members[i], s.Members[j]
		return cmp.Or(
			cmp.Compare(b.pickiness(), a.pickiness()),
			cmp.Compare(b.Requests.MilliCPU, a.Requests.MilliCPU),
			cmp.Compare(b.Requests.Memory, a.Requests.Memory),
		)
	})
	return s
}

// PodOf returns the needs of a pod that the API server has admitted.
func PodOf(pod *corev1.Pod) *Pod {
	return newPod(api.ShapeOf([]api.Pod{{Spec: pod.Spec}}).Pods[0])
}

func newPod(shape api.PodShape) *Pod {
	pod := &corev1.Pod{Spec: shape.Spec}
	return &Pod{
		Selection:   Selection{shape.Spec.NodeSelector, shape.Spec.Affinity, shape.Spec.Tolerations},
		Count:       shape.Count,
		Constrained: shape.Constrained,
		Requests:    RequestsOf(pod),
		Charge:      chargeOf(pod),
		affinity:    nodeaffinity.GetRequiredNodeAffinity(pod),
	}
}

// Learn takes the size, node selector and tolerations of a pod that was made from this shape,
// as admission may have changed them.
func (p *Pod) Learn(admitted *corev1.Pod) {
	p.Requests = RequestsOf(admitted)
	spec := &admitted.Spec
	if maps.Equal(p.NodeSelector, spec.NodeSelector) && reflect.DeepEqual(p.Tolerations, spec.Tolerations) {
		return
	}
	p.NodeSelector, p.Tolerations = spec.NodeSelector, spec.Tolerations
	p.affinity, p.layout = nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: corev1.PodSpec{NodeSelector: p.NodeSelector, Affinity: p.Affinity}}), nil
}

func (p *Pod) pickiness() int {
	n := len(p.Requests.Extended) + len(p.NodeSelector)
	if p.Affinity != nil {
		n++
	}
	return n
}

// withDefaults fills in requests and limits in the API server's order: a limit stands in for a
// missing request, then limit ranges supply what is still missing.
func withDefaults(spec *corev1.PodSpec, limits []*corev1.LimitRange) *corev1.PodSpec {
	spec = spec.DeepCopy()
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			r := &containers[i].Resources
			r.Requests = filled(r.Requests, r.Limits)
			for _, limitRange := range limits {
				for _, item := range limitRange.Spec.Limits {
					if item.Type == corev1.LimitTypeContainer {
						r.Requests, r.Limits = filled(r.Requests, item.DefaultRequest), filled(r.Limits, item.Default)
					}
				}
			}
		}
	}
	if r := spec.Resources; r != nil {
		ofContainers := podresource.AggregateContainerRequests(&corev1.Pod{Spec: *spec}, podresource.PodResourcesOptions{})
		r.Requests = filled(filled(r.Requests, ofContainers), r.Limits)
	}
	return spec
}

func filled(list, defaults corev1.ResourceList) corev1.ResourceList {
	all := corev1.ResourceList{}
	maps.Copy(all, defaults)
	maps.Copy(all, list)
	return all
}

// suitability orders nodes for a pod before fullness does.
type suitability int8

const (
	unknown suitability = iota
	barred
	// discouraged nodes ask to be avoided, or have hardware that the pod would keep from others.
	discouraged
	suited
)

func (p *Pod) suitability(l *layout, i int) suitability {
	if p.layout != l {
		p.layout, p.suits = l, make([]suitability, len(l.nodes))
	}
	if p.suits[i] == unknown {
		p.suits[i] = p.judge(l.nodes[i])
	}
	return p.suits[i]
}

func (p *Pod) judge(n *node) suitability {
	if matches, err := p.affinity.Match(n.object); err != nil || !matches {
		return barred
	}
	result := suited
	if len(n.allocatable.Extended) > 0 && len(p.Requests.Extended) == 0 {
		result = discouraged
	}
	for i := range n.object.Spec.Taints {
		taint := &n.object.Spec.Taints[i]
		if scheduling.TolerationsTolerateTaint(klog.Logger{}, p.Tolerations, taint, true) {
			continue
		}
		if taint.Effect != corev1.TaintEffectPreferNoSchedule {
			return barred
		}
		result = discouraged
	}
	return result
}
