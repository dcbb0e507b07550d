package e2e

import (
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/deploy/local/tools"
	"github.com/towline/towline/e2e/rig"
)

// graceful returns a triplet whose containers exit 0 when told to stop, as if they had finished.
func graceful() api.Spec {
	spec := rig.Triplet(rig.Forever)
	for i, pod := range spec.Pods {
		spec.Pods[i] = rig.Member(pod.Name, "1", kubelet.Script{Duration: rig.Forever, TermExitCode: new(0)})
		spec.Pods[i].Spec.TerminationGracePeriodSeconds = new(int64(1))
	}
	return spec
}

// awaitRetry waits until a workload has been interrupted and runs again, and then lets it succeed.
func awaitRetry(t *testing.T, r *rig.Rig, c *rig.Cluster, id string, reason api.Reason) {
	t.Helper()
	first := awaitEnd(r, id, 1)
	requireEnded(t, first, api.OutcomeInterrupted, reason)
	finishAttempt(t, r, c, id, 2)
	require.Greater(t, r.AwaitState(id, api.Succeeded).Attempts[1].Number, first.Number)
}

// finishAttempt waits until all of the nth attempt that ran is running, and ends it with success.
func finishAttempt(t *testing.T, r *rig.Rig, c *rig.Cluster, id string, n int) {
	t.Helper()
	attempt := rig.Await(t, "the attempt runs", func() (rig.Seen, bool) {
		var ran []rig.Seen
		for _, s := range r.Ran() {
			if s.Workload == id {
				ran = append(ran, s)
			}
		}
		if len(ran) < n {
			return rig.Seen{}, false
		}
		return ran[n-1], ran[n-1].Members(kubelet.Run.Running) == ran[n-1].Size()
	})
	require.Equal(t, c.Name, attempt.Cluster.Name)
	for _, run := range attempt.Runs {
		if run.Running() {
			require.NoError(t, c.Kubelet.Finish(run.Namespace, run.Pod, run.Container, kubelet.Exit{}))
		}
	}
}

func TestADisruptionIsNeverReadAsSuccess(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	c.StartAgent("--keep-failed", "0s")
	pods := c.Client.CoreV1().Pods(c.Namespace)
	for _, disruption := range []struct {
		reason api.Reason
		cause  func(pod string) error
	}{
		{api.ReasonPodDeleted, func(pod string) error { return pods.Delete(t.Context(), pod, metav1.DeleteOptions{}) }},
		{api.ReasonEvicted, func(pod string) error {
			return pods.EvictV1(t.Context(), &policy.Eviction{Name: pod})
		}},
		{api.ReasonEvicted, func(pod string) error { return c.Kubelet.Evict(t.Context(), c.Namespace, pod, kubelet.Eviction{}) }},
		{api.ReasonEvicted, func(pod string) error {
			return c.Kubelet.Evict(t.Context(), c.Namespace, pod, kubelet.Eviction{EventOnly: true})
		}},
	} {
		id := r.Run(graceful())
		require.NoError(t, disruption.cause(member(t, c.AwaitRunning(id, 3), "source").Pod))

		require.Contains(t, awaitEnd(r, id, 1).Message, "source")
		awaitRetry(t, r, c, id, disruption.reason)
	}
	c.AwaitClean()
}

func TestAForcedDeleteDoesNotOverlapTheRetry(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	c.StartAgent()
	id := r.Run(api.Spec{Pods: []api.Pod{rig.Member("stubborn", "1", kubelet.Script{Duration: rig.Forever, StopDelay: rig.Forever})}})

	require.NoError(t, c.Client.CoreV1().Pods(c.Namespace).Delete(t.Context(), c.AwaitRunning(id, 1)[0].Pod, *metav1.NewDeleteOptions(0)))

	awaitRetry(t, r, c, id, api.ReasonPodDeleted)
}

func TestDrainingANodeInterruptsItsWorkloads(t *testing.T) {
	t.Parallel()
	kubectl, err := tools.Package{Name: "kubernetes-client", Version: tools.Kubernetes.Version, Programs: []string{"kubectl"}}.Find(t.Context(), t.Output())
	require.NoError(t, err)
	r, c := oneCluster(t, 2)
	c.StartAgent()
	id := r.Run(graceful())
	node := c.AwaitRunning(id, 3)[0].Node

	output, err := exec.Command(kubectl["kubectl"], "--kubeconfig", c.Kubeconfig, "--cache-dir", t.TempDir(), "drain", node, "--force").CombinedOutput()
	require.NoError(t, err, "%s", output)

	awaitRetry(t, r, c, id, api.ReasonEvicted)
	require.NotEqual(t, node, r.Ran()[1].Runs[0].Node)
}

func TestAFinalizerHoldsUpNeitherResultNorSlot(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	r.Scale(c, api.ScalerSettings{Max: new(1)})
	c.StartAgent()
	pods := c.Client.CoreV1().Pods(c.Namespace)
	id := r.Run(graceful())
	runs := c.AwaitRunning(id, 3)
	for _, run := range runs[:2] {
		_, err := pods.Patch(t.Context(), run.Pod, types.MergePatchType, []byte(`{"metadata": {"finalizers": ["example.com/keep"]}}`), metav1.PatchOptions{})
		require.NoError(t, err)
	}
	require.NoError(t, c.Kubelet.Finish(c.Namespace, runs[0].Pod, "", kubelet.Exit{}))
	require.NoError(t, pods.Delete(t.Context(), runs[1].Pod, metav1.DeleteOptions{}))

	awaitRetry(t, r, c, id, api.ReasonPodDeleted)

	left := rig.Await(t, "only the two are left", func() ([]corev1.Pod, bool) { left := c.Pods(id); return left, len(left) == 2 })
	for _, pod := range left {
		require.Equal(t, []string{"example.com/keep"}, pod.Finalizers)
	}
}

func TestALostNodeEndsTheAttempt(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(t *testing.T, c *rig.Cluster, run kubelet.Run) error{
		"not ready": func(t *testing.T, c *rig.Cluster, run kubelet.Run) error {
			return c.Kubelet.FreezeNotReady(t.Context(), run.Node)
		},
		"removed": func(t *testing.T, c *rig.Cluster, run kubelet.Run) error {
			return c.Kubelet.RemoveNode(t.Context(), run.Node)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Options{})
			r.MayOverlap = true
			c := r.Clusters[0]
			c.Nodes(4, "1")
			c.StartAgent("--node-lost-timeout", "2s")
			id := r.Run(graceful())

			require.NoError(t, lose(t, c, c.AwaitRunning(id, 3)[0]))

			awaitRetry(t, r, c, id, api.ReasonNodeLost)
			c.AwaitClean()
		})
	}
}

func TestAPodThatNeverFinishesTerminatingIsGivenUp(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	c.ConfineToNamespace()
	c.StartAgent("--node-lost-timeout", "2s")
	id := r.Run(graceful())
	require.NoError(t, c.Kubelet.Freeze(c.AwaitRunning(id, 3)[0].Node))

	_, err := r.Cancel(t.Context(), id)
	require.NoError(t, err)

	w := r.AwaitState(id, api.Cancelled)
	require.GreaterOrEqual(t, w.EndedAt.Sub(w.StartedAt), 3*time.Second, "it waited for the grace period and the timeout")
	c.AwaitClean()
}

func TestRunningOutOfMemoryFailsPromptlyWhateverElseThePodShows(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	c.StartAgent()
	besideAnother := rig.Single("1", rig.Forever)
	besideAnother.Pods[0].Spec.Containers = append(besideAnother.Pods[0].Spec.Containers,
		kubelet.Script{ExitCode: 137, Reason: "OOMKilled"}.Container("hungry"))
	withExitZero := api.Spec{Pods: []api.Pod{{Name: "main", Spec: corev1.PodSpec{
		Containers: []corev1.Container{kubelet.Script{Reason: "OOMKilled"}.Container("hungry")},
	}}}}

	for _, id := range []string{r.Run(besideAnother), r.Run(withExitZero)} {
		w := r.AwaitState(id, api.Failed)
		require.Equal(t, api.ReasonOutOfMemory, w.Reason)
		require.Contains(t, w.Message, "hungry of main")
	}
	c.AwaitRunning("", 0)
}
