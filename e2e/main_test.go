// Package e2e tests the built binary on real Postgres and real Kubernetes control planes.
package e2e

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// oneCluster returns a rig whose cluster has nodes of 4 CPUs, and no agent yet.
func oneCluster(t *testing.T, nodes int, serverFlags ...string) (*rig.Rig, *rig.Cluster) {
	t.Helper()
	r := rig.New(t, rig.Options{ServerFlags: append([]string{"--retry-backoff", "0s"}, serverFlags...)})
	r.Clusters[0].Nodes(nodes, "4")
	return r, r.Clusters[0]
}

// mostUnbound follows the most pods that were ever without a node at once.
func mostUnbound(t *testing.T, c *rig.Cluster) *atomic.Int64 {
	t.Helper()
	pods := c.Client.CoreV1().Pods(c.Namespace)
	list, err := pods.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	changes, err := pods.Watch(t.Context(), metav1.ListOptions{LabelSelector: api.LabelWorkload, ResourceVersion: list.ResourceVersion})
	require.NoError(t, err)
	var most atomic.Int64
	go func() {
		unbound := map[string]bool{}
		for change := range changes.ResultChan() {
			pod, ok := change.Object.(*corev1.Pod)
			if !ok {
				continue
			}
			if delete(unbound, pod.Name); change.Type != watch.Deleted && pod.Spec.NodeName == "" {
				unbound[pod.Name] = true
			}
			most.Store(max(most.Load(), int64(len(unbound))))
		}
	}()
	return &most
}

// fill takes so many CPUs with someone else's pod, and returns a function that frees them.
func fill(t *testing.T, c *rig.Cluster, cpus string) (free func()) {
	t.Helper()
	pods := c.Client.CoreV1().Pods(c.NewNamespace(t))
	pod, err := pods.Create(t.Context(), rig.Stranger(cpus, kubelet.Script{Duration: rig.Forever}), metav1.CreateOptions{})
	require.NoError(t, err)
	rig.Until(t, "the stranger runs", func() bool {
		now, err := pods.Get(t.Context(), pod.Name, metav1.GetOptions{})
		return err == nil && now.Status.Phase == corev1.PodRunning
	})
	return func() { require.NoError(t, pods.Delete(context.Background(), pod.Name, metav1.DeleteOptions{})) }
}

// member returns the run of the named member.
func member(t *testing.T, runs []kubelet.Run, name string) kubelet.Run {
	t.Helper()
	for _, run := range runs {
		if run.Labels[group.LabelMember] == name {
			return run
		}
	}
	require.FailNow(t, "no container of "+name)
	return kubelet.Run{}
}

// awaitEnd returns a workload's nth attempt, counting from 1, once that has ended.
func awaitEnd(r *rig.Rig, id string, n int) api.Attempt {
	return r.AwaitWorkload(id, "has ended an attempt", func(w api.Workload) bool {
		return len(w.Attempts) >= n && w.Attempts[n-1].Outcome != ""
	}).Attempts[n-1]
}

func requireEnded(t *testing.T, a api.Attempt, outcome api.Outcome, reason api.Reason) {
	t.Helper()
	require.Equal(t, string(outcome)+" "+string(reason), string(a.Outcome)+" "+string(a.Reason), a.Message)
}

func requireNothingRan(t *testing.T, c *rig.Cluster, id string) {
	t.Helper()
	for _, run := range c.Runs(id) {
		require.Zero(t, run.Started, "%s started", run.Pod)
	}
}
