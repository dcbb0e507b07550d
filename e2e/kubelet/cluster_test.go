//go:build containers && linux

package kubelet

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kube"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
	"github.com/towline/towline/deploy/local/servicetest"
)

// The chart names the others after the agent's.
const (
	agentNamespace       = "towline"
	workNamespace        = "towline-workloads"
	placeholderNamespace = "towline-placeholders"
)

// eventually waits for a condition. It asks seldom, since dozens of cases wait at once.
func eventually(t testing.TB, condition func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, condition, patience, pollInterval)
}

const (
	patience     = 2 * time.Minute
	pollInterval = 250 * time.Millisecond
)

// A cluster has one node, real or simulated, and an agent that Helm installed.
type cluster struct {
	*kube.Cluster
	name    string
	towline *servicetest.Server
}

// startClusters returns the real cluster and then the simulated one. They share a control plane.
func startClusters(t testing.TB) []*cluster {
	towline := servicetest.StartServer(t, pgtest.URL(t), "--listen", machineIP+":0", "--retry-backoff", "0s")
	clusters := []*cluster{startCluster(t, towline, "real", addRealNode), startCluster(t, towline, "simulated", addSimulatedNode)}
	for _, c := range clusters {
		c.awaitAgent(t, "1")
	}
	return clusters
}

func startCluster(t testing.TB, towline *servicetest.Server, name string, addNode func(testing.TB, *kube.Cluster)) *cluster {
	kubernetes, err := kube.Start(t.Context(), kube.Config{
		Controllers:    []string{"daemonset-controller", "job-controller", "root-ca-certificate-publisher-controller"},
		APIServerFlags: []string{"--enable-admission-plugins=NodeRestriction"},
	})
	require.NoError(t, err)
	t.Cleanup(kubernetes.Stop)
	addNode(t, kubernetes)
	c := &cluster{Cluster: kubernetes, name: name, towline: towline}

	registered, err := towline.CreateCluster(t.Context(), api.NewCluster{Name: name, Labels: map[string]string{"kubelet": name}})
	require.NoError(t, err)
	require.NoError(t, c.CreateNamespace(t.Context(), agentNamespace))
	_, err = c.Client.CoreV1().Secrets(agentNamespace).Create(t.Context(), &corev1.Secret{
		Name: "towline-agent", StringData: map[string]string{"token": registered.Token},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	c.install(t, "1")
	t.Cleanup(func() {
		if t.Failed() {
			c.logAgents(t)
		}
	})
	return c
}

// install installs or upgrades the agent's chart.
func (c *cluster) install(t testing.TB, tag string) {
	c.helm(t, "upgrade", "--install", "towline", "../../deploy/helm/towline-agent",
		"--set-string", fmt.Sprintf("image.repository=%s,image.tag=%s,server.url=%s,placeholders.image=%s", towlineImage, tag, c.towline.URL, busyboxImage),
		"--set", "shareLogs=true,settings.startGrace=30s")
}

func (c *cluster) helm(t testing.TB, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), supply("helm"), append(args, "--namespace", agentNamespace)...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + c.Kubeconfig}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// awaitAgent waits until the only agent is a ready one of that tag, and the control plane has heard from it.
func (c *cluster) awaitAgent(t testing.TB, tag string) {
	eventually(t, func(collect *assert.CollectT) {
		pods := c.pods(t, agentNamespace, "")
		require.Len(collect, pods, 1)
		require.Equal(collect, towlineImage+":"+tag, pods[0].Spec.Containers[0].Image)
		require.True(collect, slices.ContainsFunc(pods[0].Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Ready }), portrait(&pods[0]))
		registered, err := c.towline.GetCluster(t.Context(), c.name)
		require.NoError(collect, err)
		require.Equal(collect, api.ClusterReady, registered.State)
	})
}

func (c *cluster) logAgents(t testing.TB) {
	ctx := context.Background() // the test's own has ended
	pods := c.Client.CoreV1().Pods(agentNamespace)
	list, err := pods.List(ctx, metav1.ListOptions{})
	require.NoError(t, err)
	for _, pod := range list.Items {
		log, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: new(int64(60))}).DoRaw(ctx)
		t.Logf("the end of the %s agent's log (error: %v):\n%s", c.name, err, log)
	}
}

func (c *cluster) pods(t testing.TB, namespace, selector string) []corev1.Pod {
	pods, err := c.Client.CoreV1().Pods(namespace).List(context.Background(), metav1.ListOptions{LabelSelector: selector}) // a last poll can outlive its test
	assert.NoError(t, err)
	return pods.Items
}

// members returns a workload's pods.
func (c *cluster) members(t testing.TB, id string) []corev1.Pod {
	return c.pods(t, workNamespace, api.LabelWorkload+"="+id)
}

func (c *cluster) labelNode(t testing.TB, key string) {
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "true"}}}`, key)
	_, err := c.Client.CoreV1().Nodes().Patch(t.Context(), nodeName, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(t, err)
}

// submit sends a workload to this cluster, and returns its id.
func (c *cluster) submit(t testing.TB, spec api.Spec) string {
	spec.ClusterSelector = map[string]string{"kubelet": c.name}
	submitted, err := c.towline.Submit(t.Context(), spec)
	require.NoError(t, err)
	return submitted.ID
}

// requireEnd waits until a workload has ended, and requires that it did so at its first attempt and for that reason.
func (c *cluster) requireEnd(t testing.TB, id string, state api.State, reason api.Reason) (workload api.Workload) {
	t.Helper()
	eventually(t, func(collect *assert.CollectT) {
		var err error
		workload, err = c.towline.Get(t.Context(), id)
		require.NoError(collect, err)
		require.True(collect, workload.State.Final(), "%s: %s", workload.State, workload.Message)
	})
	require.Equal(t, fmt.Sprint(state, " ", reason), fmt.Sprint(workload.State, " ", workload.Reason), workload.Message)
	require.Len(t, workload.Attempts, 1)
	return workload
}

// awaitHeld waits until the kubelet has tried to start n of a workload's pods, and found the barrier shut.
func (c *cluster) awaitHeld(t testing.TB, id string, n int) {
	t.Helper()
	eventually(t, func(collect *assert.CollectT) {
		held, seen := 0, ""
		for _, pod := range c.members(t, id) {
			seen += portrait(&pod)
			if slices.ContainsFunc(statuses(&pod), func(s corev1.ContainerStatus) bool {
				return s.State.Waiting != nil && s.State.Waiting.Reason == "CreateContainerConfigError"
			}) {
				held++
			}
		}
		require.Equal(collect, n, held, seen)
	})
}

// awaitTidy waits until nothing is left of a workload but failed pods, which stay for people to look at.
func (c *cluster) awaitTidy(t testing.TB, id string) {
	t.Helper()
	eventually(t, func(collect *assert.CollectT) {
		for _, pod := range c.members(t, id) {
			require.Equal(collect, corev1.PodFailed, pod.Status.Phase, portrait(&pod))
		}
		barriers, err := c.Client.CoreV1().ConfigMaps(workNamespace).List(t.Context(), metav1.ListOptions{LabelSelector: api.LabelWorkload + "=" + id})
		require.NoError(collect, err)
		require.Empty(collect, barriers.Items)
	})
}
