package kubetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/towline/towline/deploy/local/kubelet"
)

func TestMain(m *testing.M) { Main(m) }

func idlePod() *corev1.Pod {
	return &corev1.Pod{
		GenerateName: "idle-", Finalizers: []string{"example.com/keep"},
		Spec: corev1.PodSpec{Containers: []corev1.Container{kubelet.Script{Duration: kubelet.Forever}.Container("main")}},
	}
}

func TestTheNextBorrowerGetsTheSameClusterWiped(t *testing.T) {
	var hosts []string
	for range 2 {
		t.Run("borrower", func(t *testing.T) {
			loan, ctx, create := Cluster(t), t.Context(), metav1.CreateOptions{}
			hosts = append(hosts, loan.Config().Host)
			pods, err := loan.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
			require.NoError(t, err)
			require.Empty(t, pods.Items)

			// Each of these would fail if the last borrower's were still there.
			loan.AddNodes(t, 1, kubelet.Node{Name: "only"})
			fixed := metav1.ObjectMeta{Name: "fixed"}
			_, err = loan.Client.SchedulingV1().PriorityClasses().Create(ctx, &schedulingv1.PriorityClass{ObjectMeta: fixed}, create)
			require.NoError(t, err)
			_, err = loan.Client.CoreV1().Pods(loan.NewNamespace(t)).Create(ctx, idlePod(), create)
			require.NoError(t, err)
			// The webhook names a Service that does not exist, and so refuses everything.
			_, err = loan.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(ctx, &admissionv1.ValidatingWebhookConfiguration{
				ObjectMeta: fixed,
				Webhooks: []admissionv1.ValidatingWebhook{{
					Name: "down.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
					ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: loan.Namespace, Name: "none"}},
					Rules: []admissionv1.RuleWithOperations{{
						Operations: []admissionv1.OperationType{admissionv1.OperationAll},
						APIGroups:  []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"},
					}},
				}},
			}, create)
			require.NoError(t, err)
		})
	}
	require.Equal(t, hosts[0], hosts[1])
}

func TestLimitedAccessHasOnlyItsRights(t *testing.T) {
	loan := Cluster(t)
	list := func(resource string) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{{Verbs: []string{"list"}, APIGroups: []string{""}, Resources: []string{resource}}}
	}
	access := loan.Limited(t, Rights{loan.Namespace: list("pods"), "": list("nodes")})
	config, err := clientcmd.BuildConfigFromFlags("", access.Kubeconfig)
	require.NoError(t, err)
	core := kubernetes.NewForConfigOrDie(config).CoreV1()

	_, err = core.Pods(loan.Namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	_, err = core.Nodes().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	_, err = core.Pods("default").List(t.Context(), metav1.ListOptions{})
	require.True(t, apierrors.IsForbidden(err), err)
	_, err = kubernetes.NewForConfigOrDie(rest.AnonymousClientConfig(config)).Discovery().ServerVersion()
	require.True(t, apierrors.IsUnauthorized(err), err)
}

func TestQuotaIsEnforced(t *testing.T) {
	loan := Cluster(t)
	_, err := loan.Client.CoreV1().ResourceQuotas(loan.Namespace).Create(t.Context(), &corev1.ResourceQuota{
		Name: "none",
		Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := loan.Client.CoreV1().Pods(loan.Namespace).Create(t.Context(), idlePod(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		require.ErrorContains(c, err, "exceeded quota")
	}, time.Minute, 20*time.Millisecond)
}

func TestOnlyTestsThatHoldNothingWaitForALoan(t *testing.T) {
	p := newPool()
	var other testing.TB
	t.Run("holder-not", func(t *testing.T) { other = t })
	t.Run("holder", func(t *testing.T) {
		require.True(t, p.mayLend(t, loanLimit+1))
		p.reserve(t, loanLimit-1)
		require.True(t, p.mayLend(other, 1))
		require.False(t, p.mayLend(other, 2))
		require.True(t, p.mayLend(t, 3))
		t.Run("subtest", func(t *testing.T) { require.True(t, p.mayLend(t, 3)) })
		p.giveBack(t, make([]*pooledCluster, loanLimit-1))
		require.True(t, p.mayLend(other, 2))
	})
}
