package kubelet_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/kubelet"
)

// BenchmarkBurst runs 1,500 pods of one second on 50 nodes. Its CPU figure is
// this process's: the kubelet and the client that creates the pods.
func BenchmarkBurst(b *testing.B) {
	const burst = 1500
	loan := kubetest.Cluster(b)
	loan.AddNodes(b, 50, kubelet.Node{})
	pods := loan.Client.CoreV1().Pods(loan.Namespace)
	main := requesting(corev1.ResourceCPU, "100m", kubelet.Script{Duration: time.Second}.Container("main"))
	made, cpuBefore := 0, cpuTime(b)
	for b.Loop() {
		var creating errgroup.Group
		creating.SetLimit(32)
		for range burst {
			made++
			p := pod(fmt.Sprint("pod-", made), main)
			creating.Go(func() error {
				_, err := pods.Create(b.Context(), p, metav1.CreateOptions{})
				return err
			})
		}
		require.NoError(b, creating.Wait())
		require.Eventually(b, func() bool {
			left, err := pods.List(b.Context(), metav1.ListOptions{ResourceVersion: "0", FieldSelector: "status.phase!=Succeeded"})
			return err == nil && len(left.Items) == 0
		}, 10*time.Minute, 500*time.Millisecond)
	}
	require.Len(b, loan.Kubelet.Record(), made)
	b.ReportMetric((cpuTime(b)-cpuBefore).Seconds()*1000/float64(made), "cpu-ms/pod")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
