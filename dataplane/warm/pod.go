package warm

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/room"
)

const (
	// LabelPlaceholder holds a digest of the placeholder's size and node selection.
	LabelPlaceholder = api.ReservedPrefix + "placeholder"
	// LabelServes holds the workloads' namespace, so that agents can share a placeholder namespace.
	LabelServes = api.ReservedPrefix + "serves"
)

// kindOf is the same for pods that can stand in for each other.
func kindOf(pod *room.Pod) string {
	encoded, _ := json.Marshal(reserving(pod)) // a PodSpec always encodes
	return fmt.Sprintf("%.8x", sha256.Sum256(encoded))
}

// reserving returns the part of a spec that takes the room of pod.
func reserving(pod *room.Pod) corev1.PodSpec {
	requests := pod.Requests.List()
	limits := corev1.ResourceList{}
	for name := range pod.Requests.Extended {
		limits[name] = requests[name] // these cannot be overcommitted, so Kubernetes wants both
	}
	return corev1.PodSpec{
		Containers:   []corev1.Container{{Name: "placeholder", Resources: corev1.ResourceRequirements{Requests: requests, Limits: limits}}},
		NodeSelector: pod.NodeSelector,
		Affinity:     pod.Affinity.DeepCopy(),
		Tolerations:  pod.Tolerations,
	}
}

// podFor returns a placeholder that passes Pod Security "restricted". It only prefers its node:
// a pin would keep a node autoscaler from adding one for it, and no preference would spread it.
func (p *Pool) podFor(kind string, pod *room.Pod, node string) *corev1.Pod {
	spec := reserving(pod)
	spec.PriorityClassName = p.PriorityClass
	spec.TerminationGracePeriodSeconds = new(int64(0))
	spec.AutomountServiceAccountToken, spec.EnableServiceLinks = new(false), new(false)
	spec.SecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(int64(65535)),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	spec.Containers[0].Image = p.Image
	spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	if node != "" {
		if spec.Affinity == nil {
			spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}}
		}
		spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{{
			Weight: 100,
			Preference: corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{
				Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
			}}},
		}}
	}
	return &corev1.Pod{
		Name:        "towline-placeholder-" + rand.String(10),
		Labels:      map[string]string{LabelPlaceholder: kind, LabelServes: p.Serves},
		Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"},
		Spec:        spec,
	}
}
