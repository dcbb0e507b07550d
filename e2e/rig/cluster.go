package rig

import (
	"encoding/pem"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kube"
	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/kubelet"
)

// Cluster is a Kubernetes control plane that is registered with Towline.
type Cluster struct {
	*kubetest.Loan
	Name, Token string
	Labels      map[string]string
	// Link joins its agents to the control plane.
	Link *Link
	// Account is what new agents act as.
	Account kube.Access

	t testing.TB
}

// Nodes adds n nodes of so many CPUs each, and returns their names.
func (c *Cluster) Nodes(n int, cpus string) []string {
	c.t.Helper()
	return c.AddNodes(c.t, n, kubelet.Node{CPU: cpus})
}

// StartAgent adds a replica of the cluster's agent.
func (c *Cluster) StartAgent(flags ...string) *Process {
	c.t.Helper()
	return start(c.t, "the agent of "+c.Name, append([]string{
		"agent", "--server", c.Link.URL, "--token", c.Token, "--kubeconfig", c.Account.Kubeconfig, "--namespace", c.Namespace,
	}, flags...))
}

// ConfineToNamespace gives new agents the least rights that work, and so no sight of nodes.
func (c *Cluster) ConfineToNamespace() {
	c.t.Helper()
	c.Account = c.Limited(c.t, kubetest.Rights{c.Namespace: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"create", "delete", "patch", "list", "watch"}},
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"create", "delete", "list", "watch"}},
		{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"create", "get", "update"}},
	}})
}

// ProxyKubernetes sends new agents to their API server through a link, which it returns.
func (c *Cluster) ProxyKubernetes() *Link {
	c.t.Helper()
	config := c.Account.Config()
	tls, err := rest.TLSConfigFor(config)
	require.NoError(c.t, err)
	backend := config.Host
	link := newProxy(c.t, &http.Transport{TLSClientConfig: tls, ForceAttemptHTTP2: true}, func() []string { return []string{backend} })
	link.server.EnableHTTP2 = true
	link.server.StartTLS()
	link.URL = link.server.URL

	config.Host = link.URL
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: link.server.Certificate().Raw})
	c.Account.Kubeconfig = filepath.Join(c.t.TempDir(), "kubeconfig")
	require.NoError(c.t, kube.WriteKubeconfig(c.Account.Kubeconfig, config))
	return link
}

// Pods returns the pods of a workload, or with "" those of all workloads.
func (c *Cluster) Pods(workload string) []corev1.Pod {
	c.t.Helper()
	selector := api.LabelWorkload
	if workload != "" {
		selector += "=" + workload
	}
	pods, err := c.Client.CoreV1().Pods(c.Namespace).List(c.t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(c.t, err)
	return pods.Items
}

// Runs returns what the kubelets saw of a workload's containers, or with "" of all workloads'.
func (c *Cluster) Runs(workload string) []kubelet.Run {
	var runs []kubelet.Run
	for _, run := range c.Kubelet.Record() {
		if id := run.Labels[api.LabelWorkload]; id != "" && (workload == "" || id == workload) {
			runs = append(runs, run)
		}
	}
	return runs
}

// AwaitRunning waits until n of a workload's containers run, and returns them.
func (c *Cluster) AwaitRunning(workload string, n int) []kubelet.Run {
	c.t.Helper()
	return Await(c.t, "containers run in "+c.Name, func() ([]kubelet.Run, bool) {
		var running []kubelet.Run
		for _, run := range c.Runs(workload) {
			if run.Running() {
				running = append(running, run)
			}
		}
		return running, len(running) == n
	})
}

// Finish ends a workload's running containers with success.
func (c *Cluster) Finish(workload string) {
	c.t.Helper()
	for _, run := range c.Runs(workload) {
		if run.Running() {
			require.NoError(c.t, c.Kubelet.Finish(run.Namespace, run.Pod, run.Container, kubelet.Exit{}))
		}
	}
}

// AwaitClean waits until no workload has a pod or a ConfigMap left.
func (c *Cluster) AwaitClean() {
	c.t.Helper()
	Await(c.t, c.Name+" has no pods or ConfigMaps left", func() ([]string, bool) {
		barriers, err := c.Client.CoreV1().ConfigMaps(c.Namespace).List(c.t.Context(), metav1.ListOptions{LabelSelector: api.LabelWorkload})
		require.NoError(c.t, err)
		var left []string
		for _, pod := range c.Pods("") {
			left = append(left, pod.Name)
		}
		for _, barrier := range barriers.Items {
			left = append(left, barrier.Name)
		}
		return left, left == nil
	})
}

// Stranger returns someone else's pod, which requests so many CPUs.
func Stranger(cpus string, script kubelet.Script) *corev1.Pod {
	container := script.Container("main")
	container.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpus)}
	return &corev1.Pod{
		GenerateName: "stranger-",
		Spec:         corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{container}},
	}
}
