package api

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Shape is the part of a workload that decides where it fits. It has no images, commands or
// environment, so that many workloads share one.
type Shape struct {
	Pods []PodShape `json:"pods" doc:"One for each of the spec's pods, in order."`
}

// EncodedShape is a Shape as JSON, which takes a twentieth of the memory.
type EncodedShape = json.RawMessage

// PodShape is the shape of one pod template.
type PodShape struct {
	Count int            `json:"count"`
	Spec  corev1.PodSpec `json:"spec" doc:"Only resources, node selection and tolerations."`
	// Constrained pods have placement rules that only the scheduler can judge.
	Constrained bool `json:"constrained,omitempty"`
}

// ShapeOf returns the shape of a spec's pods. Equal shapes have equal JSON.
func ShapeOf(pods []Pod) Shape {
	shape := Shape{Pods: make([]PodShape, len(pods))}
	for i := range pods {
		spec := &pods[i].Spec
		shape.Pods[i] = PodShape{
			Count:       pods[i].Count(),
			Constrained: constrained(spec),
			Spec: corev1.PodSpec{
				InitContainers: containerShapes(spec.InitContainers),
				Containers:     containerShapes(spec.Containers),
				Resources:      spec.Resources,
				Overhead:       spec.Overhead,
				NodeSelector:   spec.NodeSelector,
				Affinity:       requiredNodeAffinity(spec.Affinity),
				Tolerations:    spec.Tolerations,
			},
		}
	}
	return shape
}

func containerShapes(containers []corev1.Container) []corev1.Container {
	var shapes []corev1.Container
	for i := range containers {
		c := &containers[i]
		shapes = append(shapes, corev1.Container{
			Resources:     corev1.ResourceRequirements{Requests: c.Resources.Requests, Limits: c.Resources.Limits},
			RestartPolicy: c.RestartPolicy,
		})
	}
	return shapes
}

func requiredNodeAffinity(a *corev1.Affinity) *corev1.Affinity {
	if a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
	}}
}

func constrained(spec *corev1.PodSpec) bool {
	if a := spec.Affinity; a != nil {
		prefersNodes := a.NodeAffinity != nil && len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
		if prefersNodes || a.PodAffinity != nil || a.PodAntiAffinity != nil {
			return true
		}
	}
	usesHostPort := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 || spec.HostNetwork })
	}
	return len(spec.TopologySpreadConstraints)+len(spec.ResourceClaims)+len(spec.SchedulingGates) > 0 ||
		spec.RuntimeClassName != nil ||
		spec.SchedulerName != "" && spec.SchedulerName != corev1.DefaultSchedulerName ||
		slices.ContainsFunc(spec.Volumes, attachesStorage) ||
		slices.ContainsFunc(spec.Containers, usesHostPort) ||
		slices.ContainsFunc(spec.InitContainers, usesHostPort)
}

// attachesStorage reports whether a volume may tie its pod to some nodes.
func attachesStorage(v corev1.Volume) bool {
	s := v.VolumeSource
	s.EmptyDir, s.ConfigMap, s.Secret, s.Projected, s.DownwardAPI, s.HostPath, s.Image = nil, nil, nil, nil, nil, nil, nil
	return s != corev1.VolumeSource{}
}
