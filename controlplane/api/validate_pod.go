package api

import (
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// podSpec checks what would break Towline's promises, and the usual mistakes that a cluster would
// otherwise refuse after the wait in the queue. The cluster still has the last word.
func (c *checker) podSpec(at *field.Path, spec *corev1.PodSpec) {
	if spec.RestartPolicy != corev1.RestartPolicyNever {
		c.fail(at.Child("restartPolicy"), "must be Never; to retry the whole group, set the workload's maxAttempts")
	}
	if spec.NodeName != "" {
		c.fail(at.Child("nodeName"), "is not allowed, since it bypasses the scheduler; use nodeSelector")
	}
	if spec.ActiveDeadlineSeconds != nil {
		c.fail(at.Child("activeDeadlineSeconds"), "is not allowed, since it would count time spent waiting for the other pods; set the workload's timeout")
	}
	if len(spec.EphemeralContainers) > 0 {
		c.fail(at.Child("ephemeralContainers"), "cannot be set on a new pod")
	}
	if spec.Priority != nil && *spec.Priority != 0 && spec.PriorityClassName == "" {
		c.fail(at.Child("priority"), "is set by the cluster; use priorityClassName, or the workload's priority for its place in the queue")
	}
	if grace := spec.TerminationGracePeriodSeconds; grace != nil && (*grace < 0 || *grace > int64(MaxDuration.Std().Seconds())) {
		c.fail(at.Child("terminationGracePeriodSeconds"), "must be from 0 to %.0f", MaxDuration.Std().Seconds())
	}
	if spec.Resources != nil {
		c.resources(at.Child("resources"), spec.Resources)
	}
	c.resourceList(at.Child("overhead"), spec.Overhead)
	c.placement(at, spec)
	c.containers(at, spec)
}

func (c *checker) placement(at *field.Path, spec *corev1.PodSpec) {
	c.labels(at.Child("nodeSelector"), spec.NodeSelector)
	for i := range spec.Tolerations {
		at, t := at.Child("tolerations").Index(i), &spec.Tolerations[i]
		checkOneOf(c, at.Child("operator"), t.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpLt, corev1.TolerationOpGt)
		checkOneOf(c, at.Child("effect"), t.Effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
		if exists := t.Operator == corev1.TolerationOpExists; exists && t.Value != "" {
			c.fail(at.Child("value"), "must be empty when the operator is Exists")
		} else if !exists && t.Key == "" {
			c.fail(at.Child("key"), "is required unless the operator is Exists")
		}
	}
	if affinity := requiredNodeAffinity(spec.Affinity); affinity != nil {
		required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		if _, err := nodeaffinity.NewNodeSelector(required); err != nil || len(required.NodeSelectorTerms) == 0 {
			c.fail(at.Child("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"),
				"must hold terms with valid keys, and the operator In or NotIn with values, Exists or DoesNotExist with none, or Gt or Lt with one number")
		}
	}
}

func (c *checker) containers(at *field.Path, spec *corev1.PodSpec) {
	if len(spec.Containers) == 0 || len(spec.Containers)+len(spec.InitContainers) > MaxContainers {
		c.fail(at.Child("containers"), "must hold at least 1 container, and at most %d counting init containers", MaxContainers)
		return
	}
	volumes, names := map[string]bool{}, map[string]bool{}
	for i := range spec.Volumes {
		name := at.Child("volumes").Index(i).Child("name")
		c.dnsLabel(name, spec.Volumes[i].Name, maxDNSLabel)
		c.unique(name, spec.Volumes[i].Name, volumes)
	}
	for i := range spec.InitContainers {
		at, container := at.Child("initContainers").Index(i), &spec.InitContainers[i]
		if restarts(container) && *container.RestartPolicy != corev1.ContainerRestartPolicyAlways {
			c.fail(at.Child("restartPolicy"), "must be Never, or Always for a sidecar")
		}
		c.container(at, container, names, volumes)
	}
	for i := range spec.Containers {
		at, container := at.Child("containers").Index(i), &spec.Containers[i]
		if restarts(container) {
			c.fail(at.Child("restartPolicy"), "must be Never; a sidecar that restarts goes in initContainers")
		}
		c.container(at, container, names, volumes)
	}
}

func restarts(container *corev1.Container) bool {
	return container.RestartPolicy != nil && *container.RestartPolicy != corev1.ContainerRestartPolicyNever
}

func (c *checker) container(at *field.Path, container *corev1.Container, names, volumes map[string]bool) {
	name := at.Child("name")
	c.dnsLabel(name, container.Name, maxDNSLabel)
	c.unique(name, container.Name, names)
	if container.Image == "" {
		c.fail(at.Child("image"), "is required")
	} else if strings.ContainsFunc(container.Image, unicode.IsSpace) {
		c.fail(at.Child("image"), "must not contain spaces")
	}
	if len(container.RestartPolicyRules) > 0 {
		c.fail(at.Child("restartPolicyRules"), "is not allowed; to retry the whole group, set the workload's maxAttempts")
	}
	checkOneOf(c, at.Child("imagePullPolicy"), container.ImagePullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	checkOneOf(c, at.Child("terminationMessagePolicy"), container.TerminationMessagePolicy, corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	c.resources(at.Child("resources"), &container.Resources)
	c.environment(at, container)
	for i := range container.Ports {
		at, port := at.Child("ports").Index(i), &container.Ports[i]
		c.between(at.Child("containerPort"), &port.ContainerPort, 1, 65535)
		c.between(at.Child("hostPort"), &port.HostPort, 0, 65535)
		checkOneOf(c, at.Child("protocol"), port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
		if port.Name != "" && validation.IsValidPortName(port.Name) != nil {
			c.fail(at.Child("name"), "must be at most 15 lower-case letters, digits and '-'")
		}
	}
	mountPaths := map[string]bool{}
	for i := range container.VolumeMounts {
		at, mount := at.Child("volumeMounts").Index(i), &container.VolumeMounts[i]
		if !volumes[mount.Name] {
			c.fail(at.Child("name"), "names none of the pod's volumes")
		}
		if mount.MountPath == "" {
			c.fail(at.Child("mountPath"), "is required")
		}
		c.unique(at.Child("mountPath"), mount.MountPath, mountPaths)
	}
}

var reservedEnv = []string{EnvWorkload, EnvMember, EnvIndex, EnvReplicas, EnvAttempt, EnvScheduledAt}

func (c *checker) environment(container *field.Path, spec *corev1.Container) {
	for i := range spec.Env {
		at := func(name string) *field.Path { return container.Child("env").Index(i).Child(name) }
		switch v := &spec.Env[i]; {
		case validation.IsRelaxedEnvVarName(v.Name) != nil:
			c.fail(at("name"), "must be printable ASCII without '='; the value goes in value")
		case slices.Contains(reservedEnv, v.Name) || strings.HasPrefix(v.Name, EnvPeerPrefix):
			c.fail(at("name"), "is reserved: Towline sets this variable")
		case v.Value != "" && v.ValueFrom != nil:
			c.fail(at("valueFrom"), "cannot be set together with value")
		case v.ValueFrom != nil && *v.ValueFrom == corev1.EnvVarSource{}:
			c.fail(at("valueFrom"), "must name a source, such as secretKeyRef")
		}
	}
	for i, source := range spec.EnvFrom {
		if (source.ConfigMapRef == nil) == (source.SecretRef == nil) {
			c.fail(container.Child("envFrom").Index(i), "must have one of configMapRef and secretRef")
		}
	}
}
