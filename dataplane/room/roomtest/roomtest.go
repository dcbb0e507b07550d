// Package roomtest builds nodes and shapes for tests and simulations of the room model.
package roomtest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/room"
)

// CPUs returns a list of so many whole CPUs.
func CPUs(n int) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(int64(n), resource.DecimalSI)}
}

// Node returns a ready node with room for 110 pods.
func Node(name string, cpus int) *corev1.Node {
	allocatable := CPUs(cpus)
	allocatable[corev1.ResourcePods] = resource.MustParse("110")
	return &corev1.Node{
		Name: name,
		Status: corev1.NodeStatus{
			Allocatable: allocatable,
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// Cluster returns nodes n0, n1 and so on, of so many CPUs each.
func Cluster(cpus ...int) *room.Cluster {
	cluster := room.NewCluster()
	for i, n := range cpus {
		cluster.SetNode(Node(fmt.Sprintf("n%d", i), n))
	}
	return cluster
}

// Spec returns a pod of one container that requests so many CPUs.
func Spec(cpus int) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Requests: CPUs(cpus)}}}}
}

// Shape returns a group whose members request so many CPUs each.
func Shape(cpus ...int) *room.Shape {
	specs := make([]corev1.PodSpec, len(cpus))
	for i, n := range cpus {
		specs[i] = Spec(n)
	}
	return ShapeOf(specs...)
}

// ShapeOf returns a group of these pods.
func ShapeOf(specs ...corev1.PodSpec) *room.Shape {
	pods := make([]api.Pod, len(specs))
	for i, spec := range specs {
		pods[i].Spec = spec
	}
	return room.NewShape(api.ShapeOf(pods), nil)
}

// Booking returns the room of one pod of so many CPUs.
func Booking(node string, cpus int) room.Booking {
	return room.Booking{Node: node, Requests: room.Resources{MilliCPU: int64(cpus) * 1000, Pods: 1}}
}
