package kubelet_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/deploy/local/kubelet"
)

func TestTheSchedulerSeesANodesLabelsTaintsAndResources(t *testing.T) {
	b := setup(t)
	a := pod("a", requesting("example.com/gpu", "2", idles.Container("main")))
	a.Spec.NodeSelector = map[string]string{"pool": "gpu"}
	intolerant := a.DeepCopy()
	intolerant.Name = "intolerant"
	a.Spec.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}
	gpu := kubelet.Node{
		Name: "gpu", Labels: a.Spec.NodeSelector, Resources: map[corev1.ResourceName]string{"example.com/gpu": "2"},
		Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}},
	}
	b.AddNodes(t, 1, gpu)
	b.create(intolerant, a)
	require.Equal(t, "gpu", b.awaitPhase("a", corev1.PodRunning).Spec.NodeName)

	_, err := b.Kubelet.AddNode(t.Context(), gpu)
	require.ErrorContains(t, err, "already exists")
	_, err = b.Kubelet.AddNode(t.Context(), kubelet.Node{CPU: "plenty"})
	require.ErrorContains(t, err, `cpu "plenty"`)
	require.Equal(t, []string{"gpu", b.node}, b.Kubelet.Nodes())
}

func TestAFrozenNodeDoesNothingUntilThawed(t *testing.T) {
	b := setup(t)
	for _, name := range []string{"exits", "deleted", "forced", "survives"} {
		b.bind(pod(name, idles.Container("main")))
		b.awaitPhase(name, corev1.PodRunning)
	}
	b.AddNodes(t, 1, kubelet.Node{})
	require.NoError(t, b.Kubelet.FreezeNotReady(t.Context(), b.node))
	require.NoError(t, b.Kubelet.Finish(b.Namespace, "exits", "main", kubelet.Exit{Code: 5}))
	b.delete("deleted", 1)
	b.delete("forced", 0)
	b.bind(pod("new", idles.Container("main")))
	b.settle("elsewhere")

	node, err := b.Client.CoreV1().Nodes().Get(t.Context(), b.node, metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, corev1.ConditionUnknown, node.Status.Conditions[0].Status)
	require.Len(t, node.Spec.Taints, 2)
	require.Equal(t, corev1.ConditionFalse, condition(b.awaitStates("exits", "Running"), corev1.PodReady).Status)
	require.True(t, b.runs("deleted")[0].Running())
	require.True(t, b.runs("forced")[0].Running())
	require.Empty(t, b.runs("new"))

	require.NoError(t, b.Kubelet.Thaw(t.Context(), b.node))
	b.awaitPhase("exits", corev1.PodFailed)
	b.awaitGone("deleted")
	b.awaitPhase("new", corev1.PodRunning)
	b.eventually(func(c *assert.CollectT) { require.False(c, b.runs("forced")[0].Running()) })
	b.await("survives", func(c *assert.CollectT, pod *corev1.Pod) {
		require.Equal(c, corev1.ConditionTrue, condition(pod, corev1.PodReady).Status)
	})
	node, err = b.Client.CoreV1().Nodes().Get(t.Context(), b.node, metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, corev1.ConditionTrue, node.Status.Conditions[0].Status)
	require.Empty(t, node.Spec.Taints)
}

func TestANodeThatComesBackDoesNotRunItsPodsAgain(t *testing.T) {
	b := setup(t)
	b.create(pod("a", kubelet.Script{}.Container("done"), idles.Container("main")))
	b.awaitStates("a", "Completed", "Running")
	b.settle("later")
	require.NoError(t, b.Kubelet.RemoveNode(t.Context(), b.node))
	b.AddNodes(t, 1, kubelet.Node{Name: b.node})
	require.Equal(t, []string{"Completed", "ContainerStatusUnknown"}, states(b.awaitPhase("a", corev1.PodFailed)))
	require.Len(t, b.runs("a"), 2)
}

func TestNoProcessOutlivesItsContainer(t *testing.T) {
	b := setup(t)
	for name, end := range map[string]func(node string){
		"killed": func(string) { b.delete("killed", 1) },
		"lost":   func(node string) { require.NoError(t, b.Kubelet.RemoveNode(t.Context(), node)) },
	} {
		// The pipe reaches its end only when every process that holds it has gone.
		path := filepath.Join(t.TempDir(), "pipe")
		require.NoError(t, syscall.Mkfifo(path, 0o600))
		p := pod(name, shell("main", `trap '' TERM; exec 3>"$0"; sleep 600 & wait`))
		p.Spec.Containers[0].Args = append(p.Spec.Containers[0].Args, path)
		p.Spec.NodeName = b.AddNodes(t, 1, kubelet.Node{})[0]
		b.create(p)
		pipe, err := os.Open(path)
		require.NoError(t, err)
		defer pipe.Close()
		b.awaitPhase(name, corev1.PodRunning)

		end(p.Spec.NodeName)
		_, err = io.ReadAll(pipe)
		require.NoError(t, err)
		b.eventually(func(c *assert.CollectT) { require.Equal(c, 137, b.runs(name)[0].ExitCode) })
	}
	b.awaitStates("lost", "Running")
}
