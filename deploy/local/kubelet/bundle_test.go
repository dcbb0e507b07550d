package kubelet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/kubelet"
)

// These tests run one at a time, so that they share one control plane.
func TestMain(m *testing.M) { kubetest.Main(m) }

var (
	idles = kubelet.Script{Duration: kubelet.Forever}
	// hasty shows errors at once, and retries only when a pod is updated.
	hasty = kubelet.Timing{Setup: time.Millisecond, Retry: time.Hour}
)

type bundle struct {
	*kubetest.Loan
	t    *testing.T
	node string
	pods typedcorev1.PodInterface
}

func setup(t *testing.T) *bundle {
	loan := kubetest.Cluster(t)
	loan.Kubelet.SetTiming(hasty)
	return &bundle{loan, t, loan.AddNodes(t, 1, kubelet.Node{CPU: "2"})[0], loan.Client.CoreV1().Pods(loan.Namespace)}
}

func pod(name string, containers ...corev1.Container) *corev1.Pod {
	return &corev1.Pod{
		Name: name,
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: containers},
	}
}

func shell(name, script string) corev1.Container {
	return corev1.Container{Name: name, Image: "example.com/shell:1", Command: []string{"sh", "-c"}, Args: []string{script}}
}

func heldBy(configMap string, container corev1.Container) corev1.Container {
	container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named(configMap)}})
	return container
}

func requesting(name corev1.ResourceName, amount string, container corev1.Container) corev1.Container {
	container.Resources.Limits = corev1.ResourceList{name: resource.MustParse(amount)}
	return container
}

func named(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }

func (b *bundle) eventually(check func(c *assert.CollectT)) {
	b.t.Helper()
	require.EventuallyWithT(b.t, check, time.Minute, 10*time.Millisecond)
}

func (b *bundle) create(pods ...*corev1.Pod) {
	b.t.Helper()
	for _, pod := range pods {
		_, err := b.pods.Create(b.t.Context(), pod, metav1.CreateOptions{})
		require.NoError(b.t, err)
	}
}

// bind creates a pod on the node, whether or not it fits.
func (b *bundle) bind(pod *corev1.Pod) {
	b.t.Helper()
	pod.Spec.NodeName = b.node
	b.create(pod)
}

func (b *bundle) createConfigMap(name string, data map[string]string) {
	_, err := b.Client.CoreV1().ConfigMaps(b.Namespace).Create(b.t.Context(), &corev1.ConfigMap{Name: name, Data: data}, metav1.CreateOptions{})
	require.NoError(b.t, err)
}

func (b *bundle) createSecret(name string, data map[string]string) {
	_, err := b.Client.CoreV1().Secrets(b.Namespace).Create(b.t.Context(), &corev1.Secret{Name: name, StringData: data}, metav1.CreateOptions{})
	require.NoError(b.t, err)
}

func (b *bundle) annotate(name string) {
	_, err := b.pods.Patch(b.t.Context(), name, types.MergePatchType, []byte(`{"metadata":{"annotations":{"poked":"yes"}}}`), metav1.PatchOptions{})
	require.NoError(b.t, err)
}

func (b *bundle) delete(name string, graceSeconds int64) {
	require.NoError(b.t, b.pods.Delete(b.t.Context(), name, *metav1.NewDeleteOptions(graceSeconds)))
}

func (b *bundle) await(name string, check func(c *assert.CollectT, pod *corev1.Pod)) (found *corev1.Pod) {
	b.t.Helper()
	b.eventually(func(c *assert.CollectT) {
		var err error
		found, err = b.pods.Get(b.t.Context(), name, metav1.GetOptions{})
		require.NoError(c, err)
		check(c, found)
	})
	return found
}

func (b *bundle) awaitPhase(name string, phase corev1.PodPhase) *corev1.Pod {
	b.t.Helper()
	return b.await(name, func(c *assert.CollectT, pod *corev1.Pod) { require.Equal(c, phase, pod.Status.Phase) })
}

// awaitStates waits until the containers, init containers first, are in these states.
func (b *bundle) awaitStates(name string, want ...string) *corev1.Pod {
	b.t.Helper()
	return b.await(name, func(c *assert.CollectT, pod *corev1.Pod) { require.Equal(c, want, states(pod)) })
}

func states(pod *corev1.Pod) (states []string) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch state := status.State; {
		case state.Waiting != nil:
			states = append(states, state.Waiting.Reason)
		case state.Terminated != nil:
			states = append(states, state.Terminated.Reason)
		default:
			states = append(states, "Running")
		}
	}
	return states
}

func (b *bundle) awaitGone(name string) {
	b.t.Helper()
	b.eventually(func(c *assert.CollectT) {
		_, err := b.pods.Get(b.t.Context(), name, metav1.GetOptions{})
		require.True(c, apierrors.IsNotFound(err))
	})
}

func (b *bundle) awaitEvent(name, reason string) (message string) {
	b.t.Helper()
	b.eventually(func(c *assert.CollectT) {
		events, err := b.Client.CoreV1().Events(b.Namespace).List(b.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name + ",reason=" + reason})
		require.NoError(c, err)
		require.Len(c, events.Items, 1)
		message = events.Items[0].Message
	})
	return message
}

func (b *bundle) awaitLog(name, want string) (log string) {
	b.t.Helper()
	b.eventually(func(c *assert.CollectT) {
		raw, err := b.pods.GetLogs(name, &corev1.PodLogOptions{}).DoRaw(b.t.Context())
		require.NoError(c, err)
		log = string(raw)
		require.Contains(c, log, want)
	})
	return log
}

// settle runs a pod from start to end. Whatever the kubelet was going to do
// about earlier changes, it has had a whole pod's life to do.
func (b *bundle) settle(name string) {
	b.t.Helper()
	b.create(pod(name, kubelet.Script{}.Container("main")))
	b.awaitPhase(name, corev1.PodSucceeded)
}

func (b *bundle) runs(pod string) []kubelet.Run {
	return slices.DeleteFunc(b.Kubelet.Record(), func(run kubelet.Run) bool { return run.Pod != pod })
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}
