package group

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/controlplane/api"
)

const (
	LabelAttempt = api.ReservedPrefix + "attempt"
	LabelMember  = api.ReservedPrefix + "member"
	LabelIndex   = api.ReservedPrefix + "index"

	// These let an agent that starts during a partition stop pods in time, without their specs.
	AnnotationWhenCutOff = api.ReservedPrefix + "when-cut-off"
	AnnotationTimeout    = api.ReservedPrefix + "timeout"

	annotationPin = api.ReservedPrefix + "pin"
	// AnnotationNudge is changed to make a kubelet look for the barrier's ConfigMap now, not in 12 s.
	AnnotationNudge = api.ReservedPrefix + "nudge"
)

// Key names an attempt. The number alone could recur after a database is replaced.
type Key struct {
	Attempt  int64
	Workload string
}

// Key returns the group's key.
func (g *Group) Key() Key { return Key{g.Claim.Attempt, g.Claim.Workload} }

// KeyOf returns the attempt that a pod or ConfigMap belongs to, if it is Towline's.
func KeyOf(object metav1.Object) (Key, bool) {
	labels := object.GetLabels()
	attempt, err := strconv.ParseInt(labels[LabelAttempt], 10, 64)
	return Key{attempt, labels[api.LabelWorkload]}, err == nil && labels[api.LabelWorkload] != ""
}

func (k Key) labels() map[string]string {
	return map[string]string{api.LabelWorkload: k.Workload, LabelAttempt: strconv.FormatInt(k.Attempt, 10)}
}

// suffix is at most 21 characters for any number below 10¹⁴.
func (k Key) suffix() string { return fmt.Sprintf("%.6s-%d", k.Workload, k.Attempt) }

// Barrier returns the name of the ConfigMap whose absence holds the attempt's containers.
func (k Key) Barrier() string { return "towline-" + k.suffix() }

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// podName is the same every time, so that a repeated create makes no second pod.
// It gives the workload's name whatever is left of a host name's 63 characters.
func podName(claim api.Claim, template *api.Pod, index int) string {
	rest := fmt.Sprintf("-%s-%s-%d", Key{claim.Attempt, claim.Workload}.suffix(), template.Name, index)
	name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(claim.Spec.Name), "-"), "-")
	if name == "" {
		name = "towline"
	}
	return strings.TrimRight(name[:min(len(name), 24, max(63-len(rest), 1))], "-") + rest
}

func (g *Group) podFor(m *member) *corev1.Pod {
	pod := &corev1.Pod{
		Name:   m.podName,
		Labels: g.Key().labels(),
		Annotations: map[string]string{
			"cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
			"karpenter.sh/do-not-disrupt":                    "true",
			AnnotationWhenCutOff:                             string(g.Claim.Spec.WhenCutOff),
		},
		Spec: *m.template.Spec.DeepCopy(),
	}
	maps.Copy(pod.Labels, m.template.Labels)
	maps.Copy(pod.Annotations, m.template.Annotations)
	pod.Labels[LabelMember], pod.Labels[LabelIndex] = m.template.Name, strconv.Itoa(m.index)
	if timeout := g.Claim.Spec.Timeout; timeout > 0 {
		pod.Annotations[AnnotationTimeout] = timeout.String()
	}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever

	// The barrier goes last, so that a missing Secret before it shows while the group is still held.
	barrier := corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{
		Name: g.Key().Barrier(),
	}}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			c := &containers[i]
			c.EnvFrom = append(c.EnvFrom, barrier)
			c.Env = append(g.envFor(m), c.Env...) // first, so that the spec's own may refer to them
		}
	}
	if m.pin != "" {
		pod.Annotations[annotationPin] = m.pin
		pinTo(&pod.Spec, m.pin)
	}
	return pod
}

func (g *Group) envFor(m *member) []corev1.EnvVar {
	env := []corev1.EnvVar{
		{Name: api.EnvWorkload, Value: g.Claim.Workload},
		{Name: api.EnvMember, Value: m.template.Name},
		{Name: api.EnvIndex, Value: strconv.Itoa(m.index)},
		{Name: api.EnvReplicas, Value: strconv.Itoa(m.template.Count())},
		{Name: api.EnvAttempt, Value: strconv.FormatInt(g.Claim.Attempt, 10)},
	}
	if at := g.Claim.ScheduledAt; !at.IsZero() {
		env = append(env, corev1.EnvVar{Name: api.EnvScheduledAt, Value: at.UTC().Format(time.RFC3339)})
	}
	return env
}

// pinTo narrows each of the pod's own terms to one node. Unlike nodeName, this leaves the scheduler its say.
func pinTo(spec *corev1.PodSpec, node string) {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity.NodeAffinity == nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	affinity := spec.Affinity.NodeAffinity
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}}
	}
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		terms[i].MatchFields = append(terms[i].MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
		})
	}
}

// barrier is immutable, so that a kubelet neither watches it nor forgets it.
func (g *Group) barrier() *corev1.ConfigMap {
	barrier := &corev1.ConfigMap{
		Name: g.Key().Barrier(), Labels: g.Key().labels(),
		Immutable: new(true),
		Data:      map[string]string{},
	}
	if g.Claim.Spec.Start != api.StartReady {
		return barrier
	}
	for _, m := range g.members {
		name := api.EnvPeerPrefix + strings.ToUpper(strings.ReplaceAll(m.template.Name, "-", "_"))
		if m.index > 0 {
			barrier.Data[name] += ","
		}
		barrier.Data[name] += m.pod.Status.PodIP
	}
	return barrier
}

// GraceOf returns how long a pod may take to stop.
func GraceOf(spec *corev1.PodSpec) time.Duration {
	if grace := spec.TerminationGracePeriodSeconds; grace != nil {
		return seconds(*grace)
	}
	return usualGrace
}

// seconds converts a grace period, which may be long enough to overflow.
func seconds(n int64) time.Duration { return time.Duration(min(n, 1<<31)) * time.Second }

// Finished reports whether a pod is in a final phase, and so holds no room.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Refusal returns the scheduler's reason for not placing a pod, if it has given one.
// A pod that is preempting others has not been refused.
func Refusal(pod *corev1.Pod) (message string, refused bool) {
	c := condition(pod, corev1.PodScheduled)
	if c == nil || c.Status != corev1.ConditionFalse || c.Reason != corev1.PodReasonUnschedulable ||
		pod.Spec.NodeName != "" || pod.Status.NominatedNodeName != "" {
		return "", false
	}
	return c.Message, true
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}
