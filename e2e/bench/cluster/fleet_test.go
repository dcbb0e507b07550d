//go:build bench

package cluster

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/bench/figure"
	"github.com/towline/towline/e2e/rig"
)

// fillFleet adds full nodes that have no kubelet, with pods about as large as a service's.
func fillFleet(b *testing.B, c *rig.Cluster, nodes, podsEach int) {
	namespace := c.NewNamespace(b)
	template := rig.Stranger("1", kubelet.Script{})
	template.Labels = map[string]string{"app": "service", "team": "platform", "version": "1.2.3"}
	for i := range 20 {
		template.Spec.Containers[0].Env = append(template.Spec.Containers[0].Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: strings.Repeat("v", 40)})
	}
	var creates errgroup.Group
	creates.SetLimit(16)
	for i := range nodes {
		creates.Go(func() error {
			node, err := kubelet.Node{Name: fmt.Sprint("busy-", i), CPU: strconv.Itoa(podsEach)}.Object()
			if err == nil {
				_, err = c.Client.CoreV1().Nodes().Create(b.Context(), node, metav1.CreateOptions{})
			}
			for n := 0; n < podsEach && err == nil; n++ {
				pod := template.DeepCopy()
				pod.Spec.NodeName = node.Name
				_, err = c.Client.CoreV1().Pods(namespace).Create(b.Context(), pod, metav1.CreateOptions{})
			}
			return err
		})
	}
	require.NoError(b, creates.Wait())
}

var cycleBucket = regexp.MustCompile(`towline_agent_cycle_seconds_bucket\{le="(\S+)"\} (\d+)`)

// cycleBound returns the least bucket of the agent's histogram that holds this part of its passes, in ms.
func cycleBound(b *testing.B, agent *rig.Process, part float64) float64 {
	number := func(text string) float64 {
		n, err := strconv.ParseFloat(text, 64)
		require.NoError(b, err)
		return n
	}
	buckets := cycleBucket.FindAllStringSubmatch(agent.Metrics(), -1)
	all := number(buckets[len(buckets)-1][2])
	for _, bucket := range buckets {
		if number(bucket[2]) >= part*all {
			return number(bucket[1]) * 1000
		}
	}
	return 0
}

func BenchmarkAgentAtFleetSize(b *testing.B) {
	r, c := stack(b, 10, "32")
	fillFleet(b, c, 990, 30)
	var peak, settled, standing, median, p99 figure.Samples
	for range *figure.Rounds {
		leader := c.StartAgent()
		r.AwaitCluster(c, "sees every node", func(c api.Cluster) bool { return c.Report.Nodes == 1000 })
		rig.Until(b, "it leads", leader.Leads)
		standby := c.StartAgent()
		r.AwaitFirstTry(r.RunMany(100, rig.Triplet(0))...)
		awaitClean(b, c)

		peak.Add(figure.Megabytes(b, leader.PID(), "VmHWM"))
		settled.Add(figure.Megabytes(b, leader.PID(), "VmRSS"))
		standing.Add(figure.Megabytes(b, standby.PID(), "VmRSS"))
		median.Add(cycleBound(b, leader, 0.5))
		p99.Add(cycleBound(b, leader, 0.99))
		b.Logf("the standby's memory, less the pages of its binary: %.1f MB", figure.Megabytes(b, standby.PID(), "RssAnon"))
		standby.Quit()
		leader.Quit()
	}
	figure.Print(b, "Agent, 1,000 nodes and 30,000 pods: peak MB", peak, "under 200")
	figure.Print(b, "Agent, 1,000 nodes and 30,000 pods: MB after 100 triplets", settled, "")
	figure.Print(b, "Agent, 1,000 nodes and 30,000 pods: median cycle, ms at most", median, "")
	figure.Print(b, "Agent, 1,000 nodes and 30,000 pods: p99 cycle, ms at most", p99, "under 20")
	figure.Print(b, "Standby agent: MB", standing, "under 30")
}
