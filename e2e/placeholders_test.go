package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/autoscaler"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

func TestPlaceholdersHoldRoomAndBlockNobody(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 3, "--scaler-tick", "500ms")
	c.StartAgent(c.KeepWarm()...)
	r.Scale(c, api.ScalerSettings{Min: new(10), Max: new(10)})
	r.AwaitFirstTry(r.Run(rig.Triplet(0))) // teaches the scaler a shape

	rig.Until(t, "placeholders fill the nodes, and more wait", func() bool { all, placed := c.Placeholders(); return all == 30 && placed == 12 })
	warm := r.AwaitCluster(c, "reports them", func(c api.Cluster) bool { return c.Report.Placeholders == 30 && c.Report.Supply == 4 })
	require.Zero(t, warm.Report.PendingPods, "they are not backpressure")
	require.EqualValues(t, 12000, warm.Report.FreeMilliCPU, "they count as free room")

	fill(t, c, "3") // someone else's pod preempts them
	r.RunMany(3, rig.Triplet(rig.Forever))
	c.AwaitRunning("", 9)
	rig.Until(t, "idle consumers have theirs again", func() bool { all, placed := c.Placeholders(); return all == 21 && placed == 0 })
	require.Len(t, r.Seen(), 4, "no group had to go back")

	r.Scale(c, api.ScalerSettings{Min: new(0), Max: new(3)})
	rig.Until(t, "none is left", func() bool { all, _ := c.Placeholders(); return all == 0 })
}

func TestAnAgentWithoutThePriorityClassMakesNoPlaceholdersAndSaysSo(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1, "--scaler-tick", "500ms")
	spare := c.NewNamespace(t)
	c.StartAgent("--placeholder-namespace", spare, "--placeholder-priority-class", "absent")
	r.Scale(c, api.ScalerSettings{Min: new(2)})
	r.AwaitFirstTry(r.Run(rig.Triplet(0)))

	r.AwaitCluster(c, "says so", func(c api.Cluster) bool {
		return slices.ContainsFunc(c.Report.Notices, func(notice string) bool { return strings.Contains(notice, "no PriorityClass with name absent") })
	})
	pods, err := c.Client.CoreV1().Pods(spare).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Empty(t, pods.Items)
}

func TestPendingPodsGrowAClusterFromNothing(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 0, "--scaler-tick", "500ms")
	const startDelay = 2 * time.Second
	c.Autoscale(autoscaler.Config{Node: kubelet.Node{CPU: "4"}, Max: 6, StartDelay: startDelay})
	c.StartAgent()

	r.RunMany(8, rig.Triplet(rig.Forever))

	c.AwaitRunning("", 24)
	measured := rig.Await(t, "the scaler knows how long a node takes", func() (float64, bool) {
		decisions, err := r.ScalerDecisions(t.Context(), c.Name, 1)
		if err != nil || len(decisions) == 0 {
			return 0, false
		}
		seconds := decisions[0].Inputs.NodeStartupSeconds
		return seconds, 0 < seconds && seconds < 60
	})
	require.GreaterOrEqual(t, measured, startDelay.Seconds()/2)
}

// A node takes longer than the target, so only a forecast can meet it. Its clock cannot
// wait for a starved machine, so it does not run beside the other tests.
func TestNodesArriveBeforeARepeatingSpikeAndLeaveAfterIt(t *testing.T) {
	const (
		hour, nodeStartup, target = 30 * time.Second, 6 * time.Second, 5 * time.Second
		spike, nodesForSpike      = 4, 3
		// The third spike is the first to be foreseen. A busy machine may spoil one, so there are some to spare.
		mostSpikes = 7
	)
	r, c := oneCluster(t, 0, "--scaler-tick", "500ms", "--scaler-hour", hour.String())
	r.Scale(c, api.ScalerSettings{
		TargetLatency: new(api.Duration(target)), Cooldown: new(api.Duration(time.Second)),
		StableWindow: new(api.Duration(time.Second)), PanicWindow: new(api.Duration(500 * time.Millisecond)),
	})
	// A node is empty while its placeholders give way to work, and must outlast that.
	pool := c.Autoscale(autoscaler.Config{Node: kubelet.Node{CPU: "4"}, Max: 10, StartDelay: nodeStartup, IdleDelay: target})
	c.StartAgent(c.KeepWarm()...)
	r.AwaitCluster(c, "is ready", func(c api.Cluster) bool { return c.State == api.ClusterReady })

	first := time.Now()
	var quietSince time.Time
	for number := 1; ; number++ {
		submitted := time.Now()
		r.AwaitFirstTry(r.RunMany(spike, rig.Triplet(time.Second))...)
		ran := r.Ran()
		wait := ran[len(ran)-1].Started.Sub(submitted)
		// These were asked for while there was no work, and had arrived before there was any.
		ahead := len(slices.DeleteFunc(pool.History(), func(node autoscaler.Lifetime) bool {
			return node.Requested.Before(quietSince) || node.Ready.IsZero() || node.Ready.After(submitted)
		}))
		t.Logf("spike %d found %d new nodes, and waited %s", number, ahead, wait)
		if number == 1 {
			require.Greater(t, wait, target, "the first spike is a surprise")
		} else if ahead >= nodesForSpike && wait <= target {
			break
		}
		require.Less(t, number, mostSpikes, "no spike was foreseen")

		quietSince = time.Now()
		<-time.After(hour - time.Since(first)%hour)
	}
	rig.Until(t, "the nodes have gone again", func() bool { return len(c.Kubelet.Nodes()) == 0 })
}
