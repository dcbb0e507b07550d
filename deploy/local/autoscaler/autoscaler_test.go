package autoscaler

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/kubelet"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

type bundle struct {
	*kubetest.Loan
	*Autoscaler
	t *testing.T
}

func setup(t *testing.T, config Config) bundle {
	loan := kubetest.Cluster(t)
	config.Interval = 20 * time.Millisecond
	scaler, err := Start(t.Context(), loan.Client, loan.Kubelet, config)
	require.NoError(t, err)
	t.Cleanup(scaler.Stop)
	return bundle{loan, scaler, t}
}

func (b bundle) create(pod *corev1.Pod) string {
	pod, err := b.Client.CoreV1().Pods(b.Namespace).Create(b.t.Context(), pod, metav1.CreateOptions{})
	require.NoError(b.t, err)
	return pod.Name
}

// await waits for the pool's size and the number of running containers, which it returns.
func (b bundle) await(nodes, containers int) (running []kubelet.Run) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(c *assert.CollectT) {
		ready, starting := b.Size()
		require.Equal(c, [2]int{nodes, 0}, [2]int{ready, starting})
		running = slices.DeleteFunc(b.Kubelet.Record(), func(run kubelet.Run) bool { return !run.Running() })
		require.Len(c, running, containers)
	}, time.Minute, 10*time.Millisecond)
	return running
}

func TestNodesComeForWaitingPodsAndGoAfterThem(t *testing.T) {
	const startDelay = 300 * time.Millisecond
	b := setup(t, Config{Node: kubelet.Node{CPU: "2"}, Max: 5, StartDelay: startDelay, IdleDelay: time.Second})
	for range 6 {
		b.create(pod(1))
	}
	running := b.await(3, 6)
	for _, run := range running[1:] {
		require.NoError(t, b.Kubelet.Finish(b.Namespace, run.Pod, "", kubelet.Exit{}))
	}
	b.await(1, 1)
	require.Equal(t, []string{running[0].Node}, b.Kubelet.Nodes())
	require.Len(t, b.History(), 3)
	for _, lifetime := range b.History() {
		require.GreaterOrEqual(t, lifetime.Ready.Sub(lifetime.Requested), startDelay)
	}
}

func TestAPodThatIsSafeToEvictMakesWay(t *testing.T) {
	b := setup(t, Config{Max: 1, IdleDelay: 100 * time.Millisecond})
	b.create(pod(1, safe("true")))
	b.await(1, 1)
	b.AddNodes(t, 1, kubelet.Node{Name: "roomy"})
	b.await(0, 0)
	require.Equal(t, []string{"roomy"}, b.Kubelet.Nodes())
	require.NotZero(t, b.Kubelet.Record()[0].Signalled)
}

func TestALostNodeIsReplaced(t *testing.T) {
	b := setup(t, Config{Min: 2, Max: 2})
	nodes := b.Kubelet.Nodes()
	require.Len(t, nodes, 2)
	require.NoError(t, b.Kubelet.RemoveNode(t.Context(), nodes[0]))
	require.Eventually(t, func() bool { return len(b.History()) == 3 }, time.Minute, 10*time.Millisecond)
	b.await(2, 0)
}

func TestBadBoundsAreRefused(t *testing.T) {
	_, err := Start(t.Context(), nil, nil, Config{Min: 2, Max: 1})
	require.ErrorContains(t, err, "Min 2 and Max 1")
}
