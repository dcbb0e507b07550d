package dataplane

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/towline/towline/dataplane/room"
	"github.com/towline/towline/dataplane/warm"
)

// Informers keep every object that they have seen, so each is cut down to what the agent reads.

// tenant is a pod of another namespace: only the room that it takes matters.
type tenant struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	room.Booking
}

// DeepCopyObject may share the parts of a tenant, as none is ever changed.
func (t *tenant) DeepCopyObject() runtime.Object { return new(*t) }

func trimTenant(pod *corev1.Pod) *tenant {
	t := &tenant{Namespace: pod.Namespace, Name: pod.Name}
	if pod.Spec.NodeName != "" && !warm.Yields(pod) {
		t.Booking = bookingOf(pod)
	}
	return t
}

func bookingOf(pod *corev1.Pod) room.Booking {
	return room.Booking{Node: pod.Spec.NodeName, Requests: room.RequestsOf(pod)}
}

func trimPod(pod *corev1.Pod) *corev1.Pod {
	pod.ManagedFields = nil
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
		}
	}
	return pod
}

func trimBarrier(barrier *corev1.ConfigMap) *corev1.ConfigMap {
	barrier.ManagedFields, barrier.Data = nil, nil
	return barrier
}

func trimEvent(e *corev1.Event) *corev1.Event {
	return &corev1.Event{
		Namespace: e.Namespace, Name: e.Name,
		InvolvedObject: corev1.ObjectReference{Name: e.InvolvedObject.Name, UID: e.InvolvedObject.UID},
		Reason:         e.Reason,
		Message:        e.Message,
	}
}

func whole[T any](object *T) *T { return object }
