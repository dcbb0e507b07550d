//go:build bench

// Package cluster times Towline on a real API server and scheduler, beside plain pods.
// Postgres is durable, and every setting is the default.
package cluster

import (
	"bytes"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kube"
	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/deploy/local/postgres"
	"github.com/towline/towline/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// stack returns a control plane and a cluster of its own, with no agent yet.
func stack(b *testing.B, nodes int, cpus string) (*rig.Rig, *rig.Cluster) {
	database, err := postgres.Start(b.Context(), postgres.Config{})
	require.NoError(b, err)
	b.Cleanup(database.Stop)
	loan := &kubetest.Loan{}
	loan.Cluster, err = kube.Start(b.Context(), kube.Config{})
	require.NoError(b, err)
	b.Cleanup(loan.Stop)
	loan.Namespace = loan.NewNamespace(b)
	loan.Kubelet, err = kubelet.Start(b.Context(), loan.Cluster, kubelet.Config{})
	require.NoError(b, err)
	b.Cleanup(loan.Kubelet.Stop)

	r := rig.New(b, rig.Options{DatabaseURL: database.URL(), Loans: []*kubetest.Loan{loan}, Direct: true})
	r.Clusters[0].Nodes(nodes, cpus)
	return r, r.Clusters[0]
}

func startAgent(r *rig.Rig, c *rig.Cluster, flags ...string) *rig.Process {
	agent := c.StartAgent(flags...)
	r.AwaitCluster(c, "is ready", func(c api.Cluster) bool { return c.State == api.ClusterReady && c.Report.Nodes > 0 })
	return agent
}

// plainPods creates the pods of n copies of a spec directly, 32 groups at a time.
func plainPods(b *testing.B, c *rig.Cluster, n int, spec api.Spec) {
	var creates errgroup.Group
	creates.SetLimit(32 * 3)
	for range n {
		for _, template := range spec.Pods {
			for range template.Count() {
				creates.Go(func() error {
					pod := &corev1.Pod{GenerateName: "plain-", Labels: map[string]string{"plain": "yes"}, Spec: *template.Spec.DeepCopy()}
					pod.Spec.RestartPolicy = corev1.RestartPolicyNever
					_, err := c.Client.CoreV1().Pods(c.Namespace).Create(b.Context(), pod, metav1.CreateOptions{})
					return err
				})
			}
		}
	}
	require.NoError(b, creates.Wait())
}

func removePlainPods(b *testing.B, c *rig.Cluster) {
	require.NoError(b, c.Client.CoreV1().Pods(c.Namespace).DeleteCollection(b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "plain"}))
}

// span is when the last of some containers started and stopped, counted from before they were asked for.
type span struct{ started, stopped time.Duration }

// timed calls launch, and reads from the kubelets' record when so many new containers had run.
func timed(b *testing.B, c *rig.Cluster, containers int, launch func()) span {
	before, began := len(c.Kubelet.Record()), time.Now()
	launch()
	return rig.Await(b, "every container has run", func() (s span, done bool) {
		ran := 0
		for _, run := range c.Kubelet.Record()[before:] {
			if !run.Started.IsZero() && !run.Stopped.IsZero() {
				ran++
				s = span{max(s.started, run.Started.Sub(began)), max(s.stopped, run.Stopped.Sub(began))}
			}
		}
		return s, ran == containers
	})
}

var writeCounter = regexp.MustCompile(`^apiserver_request_total\{.*verb="(POST|PUT|PATCH|APPLY|DELETE|DELETECOLLECTION)".*\} (\S+)`)

// writes returns how many writes the API server has served, from everyone.
func writes(b *testing.B, c *rig.Cluster) (total float64) {
	page, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(b.Context())
	require.NoError(b, err)
	for line := range bytes.Lines(page) {
		if match := writeCounter.FindSubmatch(line); match != nil {
			count, err := strconv.ParseFloat(string(match[2]), 64)
			require.NoError(b, err)
			total += count
		}
	}
	return total
}

// awaitClean asks for one object at a time, as listing them all would slow what is being timed.
func awaitClean(b *testing.B, c *rig.Cluster) {
	one := metav1.ListOptions{LabelSelector: api.LabelWorkload, Limit: 1}
	rig.Until(b, "nothing is left", func() bool {
		barriers, err := c.Client.CoreV1().ConfigMaps(c.Namespace).List(b.Context(), one)
		require.NoError(b, err)
		return len(barriers.Items) == 0 && len(c.Pods("")) == 0
	})
}
