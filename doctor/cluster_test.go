package doctor

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/servicetest"
)

// The charts' tests cover an installation in which all is well.

func TestAMissingRightFailsOnlyIfTheAgentNeedsIt(t *testing.T) {
	cluster := kubetest.Cluster(t)
	work := cluster.NewNamespace(t)
	access := cluster.Limited(t, kubetest.Rights{work: {
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods", "secrets"}, Verbs: []string{"create", "delete", "list"}},
	}})
	output := requireFailure(t, "may not patch, watch pods in "+work, "role", "--kubeconfig", access.Kubeconfig, "--namespace", work, "--share-logs")
	requireFinding(t, output, Failure, "get, update leases towline-contact", "role")
	requireFinding(t, output, Warning, "nodes across the cluster", "role")
	requireFinding(t, output, Warning, "pods/log", "role")
	requireFinding(t, output, Warning, "may read Secrets", "Take that right away")
}

func TestWorkloadsBesideTheAgentsTokenFail(t *testing.T) {
	cluster := kubetest.Cluster(t)
	requireFailure(t, "can read its token", "a namespace each",
		"--kubeconfig", cluster.Kubeconfig, "--service-account", cluster.Namespace+"/agent", "--namespace", cluster.Namespace)
}

// eventuallyFinds waits for admission's caches.
func eventuallyFinds(t *testing.T, level Level, text, fix string, flags ...string) {
	t.Helper()
	servicetest.Eventually(t, func(c *assert.CollectT) {
		output, _ := doctor(t, flags...)
		requireFinding(c, output, level, text, fix)
	})
}

func TestANamespaceWithoutPodSecurityIsFoundAndNoPodIsMade(t *testing.T) {
	cluster := kubetest.Cluster(t)
	flags := []string{"--kubeconfig", cluster.Kubeconfig, "--namespace", cluster.Namespace}
	eventuallyFinds(t, Warning, "No policy", "enforce=baseline", flags...)
	pods, err := cluster.Client.CoreV1().Pods(cluster.Namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Empty(t, pods.Items)

	_, err = cluster.Client.CoreV1().Namespaces().Patch(t.Context(), cluster.Namespace, types.MergePatchType,
		[]byte(`{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	servicetest.Eventually(t, func(c *assert.CollectT) {
		output, _ := doctor(t, flags...)
		require.Contains(c, output, "reaches into its node is refused")
		require.NotContains(c, output, "unprivileged pod is refused")
	})
	requireFailure(t, "absent does not exist", "create namespace", "--kubeconfig", cluster.Kubeconfig, "--namespace", "absent")
}

func TestAFullQuotaIsNotTakenForPodSecurity(t *testing.T) {
	cluster := kubetest.Cluster(t)
	quota := &corev1.ResourceQuota{Name: "none", Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: {}}}}
	_, err := cluster.Client.CoreV1().ResourceQuotas(cluster.Namespace).Create(t.Context(), quota, metav1.CreateOptions{})
	require.NoError(t, err)
	flags := []string{"--kubeconfig", cluster.Kubeconfig, "--namespace", cluster.Namespace}
	eventuallyFinds(t, Warning, "exceeded quota", "quota", flags...)
	requireWarning(t, "No policy", "enforce=baseline", flags...)
}

func TestAWrongPriorityClassIsFound(t *testing.T) {
	cluster := kubetest.Cluster(t)
	flags := []string{"--kubeconfig", cluster.Kubeconfig, "--namespace", cluster.Namespace, "--placeholder-namespace", cluster.NewNamespace(t)}
	requireWarning(t, "no PriorityClass", "kubectl create priorityclass", flags...)
	for value, want := range map[int32]Finding{0: {Level: Failure, Text: "not below zero"}, -11: {Level: Warning, Text: "adds no nodes"}, -10: {Level: Warning, Text: "preempt"}} {
		class := &schedulingv1.PriorityClass{Name: fmt.Sprint("class", value), Value: value}
		_, err := cluster.Client.SchedulingV1().PriorityClasses().Create(t.Context(), class, metav1.CreateOptions{})
		require.NoError(t, err)
		eventuallyFinds(t, want.Level, want.Text, "--value=-10", append(flags, "--placeholder-priority-class", class.Name)...)
	}
}

func TestABadKubeconfigIsExplained(t *testing.T) {
	requireFailure(t, "no such file", "--kubeconfig", "--kubeconfig", filepath.Join(t.TempDir(), "absent"))
}
