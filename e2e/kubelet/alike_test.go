//go:build containers && linux

package kubelet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// bothReportAlike gives each kubelet the same plain pods. It compares their statuses and warnings once
// they show what the case is about, and again once they have been deleted.
func bothReportAlike(t *testing.T, real, simulated *cluster) {
	w := newWitness(t)
	type spec = corev1.PodSpec
	script := func(script string) func(*spec) {
		return func(s *spec) { s.Containers[0] = w.container("main", script) }
	}
	hold := func(c *corev1.Container) {
		c.EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{Name: "barrier"}}}
	}
	const waits = "trap 'exit 143' TERM; result ready; forever"
	image := absentImage(t)

	for _, test := range []struct {
		name, shows, warnings string
		change                func(*spec)
	}{
		{"absent-image", "ImagePullBackOff", "Failed", func(s *spec) { s.Containers[0].Image = image }},
		{"malformed-image", "InvalidImageName", "Failed InspectFailed", func(s *spec) { s.Containers[0].Image = "example.com/Sink::1" }},
		{"running", "phase Running", "", script(waits)},
		{"succeeded", "phase Succeeded", "", script("result done")},
		{"failed", "phase Failed", "", script("exit 3")},
		{"missing-program", "phase Failed", "Failed", func(s *spec) { s.Containers[0].Command = []string{"no-such-program"} }},
		{"missing-volume", "ContainerCreating", "FailedMount", func(s *spec) { withSecretVolume(s, "absent") }},
		{"held", "CreateContainerConfigError", "Failed", func(s *spec) { hold(&s.Containers[0]) }},
		{"held-init", "CreateContainerConfigError", "Failed", func(s *spec) {
			s.InitContainers = []corev1.Container{w.container("first", ""), w.container("second", "")}
			hold(&s.InitContainers[0])
		}},
		{"held-beside-another", "running", "Failed", func(s *spec) {
			s.Containers = append(s.Containers, w.container("other", waits))
			hold(&s.Containers[0])
		}},
		{"failed-init", "phase Failed", "", func(s *spec) { s.InitContainers = []corev1.Container{w.container("init", "exit 3")} }},
		{"sidecar", "phase Succeeded", "", func(s *spec) {
			s.InitContainers = []corev1.Container{w.container("sidecar", waits)}
			s.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}},
		{"rejected", "phase Failed", "OutOfcpu", func(s *spec) {
			s.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10000")}
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			pod := &corev1.Pod{
				// The finalizer keeps the last status there to be read.
				Name: test.name, Finalizers: []string{"example.com/test"},
				Spec: spec{NodeName: nodeName, RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{w.container("main", "")}},
			}
			test.change(&pod.Spec)
			each := func(call func(*cluster) error) {
				require.NoError(t, call(real))
				require.NoError(t, call(simulated))
			}
			awaitAlike := func(shows string) {
				// A state such as a back-off comes and goes, so the two need not show it at the same moment.
				latest := map[*cluster]string{}
				assert.EventuallyWithT(t, func(collect *assert.CollectT) {
					for _, c := range []*cluster{real, simulated} {
						if seen := c.describe(t.Context(), collect, pod.Name); strings.Contains(seen, shows) || !strings.Contains(latest[c], shows) {
							latest[c] = seen
						}
					}
					require.Equal(collect, latest[real], latest[simulated])
					require.Contains(collect, latest[real], shows)
					require.Contains(collect, latest[real], "warnings ["+test.warnings+"]")
				}, patience, pollInterval, "waiting for %q", shows)
			}

			each(func(c *cluster) error {
				_, err := c.Client.CoreV1().Pods(workNamespace).Create(t.Context(), pod.DeepCopy(), metav1.CreateOptions{})
				return err
			})
			defer each(func(c *cluster) error {
				_, err := c.Client.CoreV1().Pods(workNamespace).Patch(t.Context(), pod.Name, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
				return err
			})
			awaitAlike(test.shows)
			each(func(c *cluster) error {
				return c.Client.CoreV1().Pods(workNamespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{})
			})
			// The real kubelet only sometimes fills in a rejected pod's status once it is deleted.
			if test.name != "rejected" {
				awaitAlike("deleted")
			}
		})
	}
}

// describe returns a pod's portrait, and the reasons of the warnings about it.
func (c *cluster) describe(ctx context.Context, t require.TestingT, name string) string {
	pod, err := c.Client.CoreV1().Pods(workNamespace).Get(ctx, name, metav1.GetOptions{})
	require.NoError(t, err)
	events, err := c.Client.CoreV1().Events(workNamespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.name=" + name})
	require.NoError(t, err)
	var reasons []string
	for _, event := range events.Items {
		reasons = append(reasons, event.Reason)
	}
	slices.Sort(reasons)
	return fmt.Sprintf("%swarnings %v\n", portrait(pod), slices.Compact(reasons))
}

func statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// portrait is a pod's status without its times, addresses, ids and the container runtime's own words.
func portrait(pod *corev1.Pod) string {
	var text strings.Builder
	status := pod.Status
	fmt.Fprintf(&text, "phase %s %s, started=%t\n", status.Phase, status.Reason, status.StartTime != nil)
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		text.WriteString("deleted\n")
	}
	fmt.Fprintf(&text, "address=%t host=%t\n", status.PodIP != "", status.HostIP != "")
	for _, c := range status.Conditions {
		fmt.Fprintf(&text, "%s=%s %s %s\n", c.Type, c.Status, c.Reason, c.Message)
	}
	for _, c := range statuses(pod) {
		fmt.Fprintf(&text, "%s: %s, last %s, ready=%t started=%t id=%t restarts=%d\n",
			c.Name, stateOf(c.State), stateOf(c.LastTerminationState), c.Ready, c.Started != nil && *c.Started, c.ContainerID != "", c.RestartCount)
	}
	return text.String()
}

func stateOf(state corev1.ContainerState) string {
	switch waiting, end := state.Waiting, state.Terminated; {
	case waiting != nil:
		message, _, _ := strings.Cut(waiting.Message, ": ")
		if waiting.Reason == "ErrImagePull" {
			message = ""
		}
		return fmt.Sprintf("waiting %s %q", waiting.Reason, message)
	case state.Running != nil:
		return "running"
	case end != nil:
		message := end.Message
		if end.Reason == "StartError" {
			message = ""
		}
		return fmt.Sprintf("ended %d %s %q ran=%t finished=%t", end.ExitCode, end.Reason, message, end.StartedAt.Unix() > 0, !end.FinishedAt.IsZero())
	}
	return "none"
}

// gracePeriodIsNotShortened is why the agent must ask for the right grace period the first time.
func gracePeriodIsNotShortened(t *testing.T, c *cluster, _ *witness) {
	pods := c.Client.CoreV1().Pods(workNamespace)
	for name, shorter := range map[string]int64{"hurried": 1, "forced": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWitness(t)
			main := w.container("main", "trap 'say signalled; pause; busybox sleep 10; say outlived; exit' TERM; say started; forever")
			main.Env = []corev1.EnvVar{{Name: "TOWLINE_MEMBER", Value: "it"}}
			_, err := pods.Create(t.Context(), &corev1.Pod{
				Name: name,
				Spec: corev1.PodSpec{NodeName: nodeName, RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{main}},
			}, metav1.CreateOptions{})
			require.NoError(t, err)
			w.await(t, "it started")
			require.NoError(t, pods.Delete(t.Context(), name, *metav1.NewDeleteOptions(120)))
			w.await(t, "it started", "it signalled")

			require.NoError(t, pods.Delete(t.Context(), name, *metav1.NewDeleteOptions(shorter)))

			w.proceed()
			w.await(t, "it started", "it signalled", "it outlived")
		})
	}
}
