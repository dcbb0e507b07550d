package helm_test

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/yaml"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kube"
	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
	"github.com/towline/towline/deploy/local/servicetest"
	"github.com/towline/towline/doctor"
)

// These use a real API server, where the test plays the part of the charts' pods.

func (r release) install(t *testing.T, kubeconfig string) {
	output, err := r.run(t, kubeconfig, "upgrade", "--install")
	require.NoError(t, err)
	require.NotContains(t, output, "Warning")
}

func accountOf(t *testing.T, cluster *kubetest.Loan, namespace string, pod corev1.PodSpec) kube.Access {
	_, err := cluster.Client.CoreV1().ServiceAccounts(namespace).Get(t.Context(), pod.ServiceAccountName, metav1.GetOptions{})
	require.NoError(t, err)
	access, err := cluster.ServiceAccount(t.Context(), namespace, pod.ServiceAccountName)
	require.NoError(t, err)
	return access
}

// checksOf returns what `towline doctor` checks in an agent's pod.
func checksOf(t *testing.T, c agentCommand) doctor.Command {
	checks := servicetest.Defaults[doctor.Command](t, "--request-timeout=1m", "--namespace", c.Settings.Namespace,
		"--placeholder-namespace", c.Settings.PlaceholderNamespace, "--placeholder-priority-class", c.Settings.PlaceholderPriorityClass)
	checks.Cluster.ShareLogs = c.Settings.ShareLogs
	return checks
}

func podsIn(t require.TestingT, cluster *kubetest.Loan, namespace string) []corev1.Pod {
	pods, err := cluster.Client.CoreV1().Pods(namespace).List(context.Background(), metav1.ListOptions{})
	require.NoError(t, err)
	return pods.Items
}

func TestTheChartGrantsExactlyWhatDoctorChecks(t *testing.T) {
	r := agent.set("shareLogs=true,cleanUp=false")
	var needed []string
	for _, right := range checksOf(t, r.command(t, "DaemonSet").Agent).Cluster.Rights() {
		for _, verb := range right.Verbs {
			needed = append(needed, right.Namespace+" "+verb+" "+right.Resource)
		}
	}
	slices.Sort(needed)
	require.ElementsMatch(t, slices.Compact(needed), granted(t, r))
}

func TestAnAPIServerAcceptsEveryOptionUnderRestrictedPodSecurity(t *testing.T) {
	cluster := kubetest.Cluster(t)
	namespace, err := cluster.Client.CoreV1().Namespaces().Get(t.Context(), cluster.Namespace, metav1.GetOptions{})
	require.NoError(t, err)
	namespace.Labels["pod-security.kubernetes.io/warn"] = "restricted"
	_, err = cluster.Client.CoreV1().Namespaces().Update(t.Context(), namespace, metav1.UpdateOptions{})
	require.NoError(t, err)

	// The Prometheus operator's kinds are not installed here.
	for _, r := range []release{
		agent.withEverything().set("podMonitor.enabled=false"),
		server.withEverything().set("serviceMonitor.enabled=false,prometheusRule.rules="),
	} {
		r = r.in(cluster.Namespace)
		r.with("--no-hooks").install(t, cluster.Kubeconfig)
		for _, o := range r.objects(t) {
			if o.Kind == "Job" {
				var job batchv1.Job
				require.NoError(t, yaml.UnmarshalStrict(o.text, &job))
				_, err := cluster.Client.BatchV1().Jobs(cluster.Namespace).Create(t.Context(), &job, metav1.CreateOptions{})
				require.NoError(t, err)
			}
		}
	}
}

func TestAnAgentWorksUnderTheChartsAccountAndUninstallLeavesNoPod(t *testing.T) {
	cluster := kubetest.Cluster(t)
	cluster.AddNodes(t, 1, kubelet.Node{CPU: "2"})
	// A shared namespace for placeholders leaves their removal to the hook.
	r := agent.in(cluster.Namespace).set("shareLogs=true,settings.maxPendingPods=1,placeholders.createNamespace=false,placeholders.namespace=" + cluster.NewNamespace(t))
	r.install(t, cluster.Kubeconfig)
	command, account := r.command(t, "DaemonSet").Agent, accountOf(t, cluster, r.namespace, r.pod(t, "DaemonSet").Spec)
	work, warm := command.Settings.Namespace, command.Settings.PlaceholderNamespace

	checks := checksOf(t, command)
	checks.Cluster.Kubeconfig = account.Kubeconfig
	servicetest.Eventually(t, func(c *assert.CollectT) {
		findings := checks.Examine(t.Context())[0].Findings
		require.Len(c, findings, 4)
		for _, finding := range findings {
			require.Equal(c, doctor.OK, finding.Level, finding.Text)
		}
	})

	plane := servicetest.StartServer(t, pgtest.URL(t), "--scaler-tick=100ms")
	running := plane.StartAgent(t, "eu", account.Config(), command.Settings)
	_, err := plane.UpdateCluster(t.Context(), "eu", api.ClusterUpdate{Scaler: api.ScalerSettings{Min: new(4)}})
	require.NoError(t, err)
	sized := func(script kubelet.Script, replicas int32) api.Spec {
		spec := servicetest.Workload(script)
		spec.Pods[0].Replicas = new(replicas)
		spec.Pods[0].Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
		return spec
	}
	failed := plane.Run(t, sized(kubelet.Script{ExitCode: 1, Log: "the last words"}, 1), api.Failed)
	require.Contains(t, failed.Attempts[0].Members[0].LogTail, "the last words")
	plane.Run(t, sized(kubelet.Script{Duration: kubelet.Forever}, 1), api.Running)
	plane.Run(t, sized(kubelet.Script{}, 2), api.Claimed) // one member is held, and one has no node
	plane.Run(t, sized(kubelet.Script{}, 2), api.Queued)  // room is kept warm for this one
	servicetest.Eventually(t, func(c *assert.CollectT) {
		require.Len(c, podsIn(c, cluster, work), 4)
		require.NotEmpty(c, podsIn(c, cluster, warm))
	})
	state, err := plane.GetCluster(t.Context(), "eu")
	require.NoError(t, err)
	require.Empty(t, state.Report.Notices)

	theirs := &corev1.Pod{Name: "theirs", Spec: servicetest.Workload(kubelet.Script{}).Pods[0].Spec}
	for _, namespace := range []string{work, warm} {
		_, err = cluster.Client.CoreV1().Pods(namespace).Create(t.Context(), theirs, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	running.Stop()
	r.uninstall(t, cluster)
	servicetest.Eventually(t, func(c *assert.CollectT) {
		for _, namespace := range []string{work, warm} {
			pods := podsIn(c, cluster, namespace)
			require.Len(c, pods, 1)
			require.Equal(c, theirs.Name, pods[0].Name)
		}
	})
	requireNothingOfTowlines(t, cluster, work)

	r.install(t, cluster.Kubeconfig) // it takes over the namespace that it left
}

// uninstall runs Helm, and the Job that Helm then waits for.
func (r release) uninstall(t *testing.T, cluster *kubetest.Loan) {
	var output bytes.Buffer
	helm := helmCommand(t, cluster.Kubeconfig, "uninstall", r.name, "--namespace", r.namespace)
	helm.Stdout, helm.Stderr = &output, &output
	require.NoError(t, helm.Start())

	jobs := cluster.Client.BatchV1().Jobs(r.namespace)
	var job *batchv1.Job
	servicetest.Eventually(t, func(c *assert.CollectT) {
		var err error
		job, err = jobs.Get(t.Context(), r.name+"-clean-up", metav1.GetOptions{})
		require.NoError(c, err)
	})
	var command commands
	parse(t, job.Spec.Template.Spec, &command)
	command.Hook.CleanUp.Kubeconfig = accountOf(t, cluster, r.namespace, job.Spec.Template.Spec).Kubeconfig
	servicetest.Eventually(t, func(c *assert.CollectT) { require.NoError(c, command.Hook.CleanUp.Run(t.Context())) })

	job.Status = batchv1.JobStatus{StartTime: &job.CreationTimestamp, CompletionTime: new(metav1.Now()), Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	_, err := jobs.UpdateStatus(t.Context(), job, metav1.UpdateOptions{})
	require.NoError(t, err)
	require.NoError(t, helm.Wait(), &output)
}

func requireNothingOfTowlines(t *testing.T, cluster *kubetest.Loan, work string) {
	objects, err := metadata.NewForConfig(cluster.FastConfig())
	require.NoError(t, err)
	for group, resources := range map[string][]string{
		"": {"configmaps", "serviceaccounts"}, "apps": {"daemonsets"}, "batch": {"jobs"},
		"coordination.k8s.io": {"leases"}, "scheduling.k8s.io": {"priorityclasses"},
		"rbac.authorization.k8s.io": {"roles", "rolebindings", "clusterroles", "clusterrolebindings"},
	} {
		for _, name := range resources {
			list, err := objects.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: name}).List(t.Context(), metav1.ListOptions{})
			require.NoError(t, err)
			for _, o := range list.Items {
				if strings.Contains(o.Namespace+o.Name, cluster.Namespace) {
					require.Equal(t, "default", o.Name, "%s in %q", name, o.Namespace)
				}
			}
		}
	}
	namespace, err := cluster.Client.CoreV1().Namespaces().Get(t.Context(), work, metav1.GetOptions{})
	require.NoError(t, err)
	require.Nil(t, namespace.DeletionTimestamp, "users' Secrets and volumes are in it")
}

func TestANamespaceAdministratorCanInstallANamespaceOnlyAgent(t *testing.T) {
	cluster := kubetest.Cluster(t)
	cluster.AddNodes(t, 1, kubelet.Node{})
	work := cluster.NewNamespace(t)
	all := []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}}
	r := agent.in(cluster.Namespace).set("namespaceOnly=true,workloads.namespace=" + work)
	r.install(t, cluster.Limited(t, kubetest.Rights{r.namespace: all, work: all}).Kubeconfig)

	plane := servicetest.StartServer(t, pgtest.URL(t), "--scaler-tick=100ms")
	account := accountOf(t, cluster, r.namespace, r.pod(t, "DaemonSet").Spec)
	plane.StartAgent(t, "eu", account.Config(), r.command(t, "DaemonSet").Agent.Settings)
	plane.Run(t, servicetest.Workload(kubelet.Script{}), api.Succeeded)
}
