//go:build containers && linux

package kubelet

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/controlplane/api"
)

// doctorPassesInTheAgentsPod shows that the agent has its own account: doctor objects to any right on Secrets.
func doctorPassesInTheAgentsPod(t *testing.T, real *cluster) {
	agent := real.pods(t, agentNamespace, "")[0]
	require.Equal(t, "towline", agent.Spec.ServiceAccountName)
	id := strings.TrimPrefix(agent.Status.ContainerStatuses[0].ContainerID, "containerd://")

	report := ctr(t, "tasks", "exec", "--exec-id=doctor", id, "towline", "doctor")

	t.Log(report)
	require.Equal(t, 1, strings.Count(report, "Fix:"), "only the test's plain HTTP calls for one")
}

func workloadsCarryOnThroughAnUpgrade(t *testing.T, c *cluster, w *witness) {
	running := c.submit(t, group(w.member("running", "say started; pause; result done")))
	held := c.submit(t, group(w.member("held", "say started"), unplaceable(w.member("late", "say started"), "upgraded")))
	w.await(t, "running started")
	c.awaitHeld(t, held, 1)

	c.install(t, "2")
	c.awaitAgent(t, "2")

	require.Equal(t, []string{"running started"}, w.said())
	c.labelNode(t, "upgraded")
	c.requireEnd(t, held, api.Succeeded, api.ReasonCompleted)
	w.proceed()
	require.Equal(t, "done", memberOf(t, c.requireEnd(t, running, api.Succeeded, api.ReasonCompleted), "running").Message)
	require.ElementsMatch(t, []string{"running started", "held started", "late started"}, w.said())
	c.awaitTidy(t, running)
	c.awaitTidy(t, held)
}

func uninstallLeavesNothingStuck(t *testing.T, c *cluster, w *witness) {
	c.submit(t, group(w.member("running", stopsGracefully)))
	w.await(t, "running started")
	_, err := c.towline.UpdateCluster(t.Context(), c.name, api.ClusterUpdate{Scaler: api.ScalerSettings{Min: new(4)}})
	require.NoError(t, err)
	eventually(t, func(collect *assert.CollectT) {
		require.NotEmpty(collect, c.pods(t, placeholderNamespace, ""))
	})
	c.awaitHeld(t, c.submit(t, group(w.member("held", "say started"), unplaceable(w.member("late", "say started"), "never"))), 1)

	c.helm(t, "uninstall", "towline")

	eventually(t, func(collect *assert.CollectT) {
		for _, pod := range c.pods(t, metav1.NamespaceAll, "") {
			require.Fail(collect, "a pod is left", "%s/%s\n%s", pod.Namespace, pod.Name, portrait(&pod))
		}
		_, err := c.Client.CoreV1().Namespaces().Get(t.Context(), placeholderNamespace, metav1.GetOptions{})
		require.True(collect, apierrors.IsNotFound(err), "the placeholders' namespace is left")
	})
	require.Equal(t, []string{"running started", "running stopped"}, w.said())
	barriers, err := c.Client.CoreV1().ConfigMaps(workNamespace).List(t.Context(), metav1.ListOptions{LabelSelector: api.LabelWorkload})
	require.NoError(t, err)
	require.Empty(t, barriers.Items)
	leases, err := c.Client.CoordinationV1().Leases(workNamespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Empty(t, leases.Items)
}
