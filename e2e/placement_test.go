package e2e

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

func TestAnOverloadedClusterFinishesEveryGroupWhole(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*testing.T, *rig.Cluster){
		"alone":                 func(*testing.T, *rig.Cluster) {},
		"without reading nodes": func(_ *testing.T, c *rig.Cluster) { c.ConfineToNamespace() },
		"among strangers":       sendStrangers,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, c := oneCluster(t, 10)
			prepare(t, c)
			c.StartAgent()

			r.AwaitFirstTry(r.RunMany(120, rig.Triplet(time.Second))...)

			ran := r.Ran()
			require.Len(t, ran, 120)
			for _, s := range ran {
				require.Equal(t, 3, s.Members(func(run kubelet.Run) bool {
					return !run.Stopped.IsZero() && run.ExitCode == 0 && !run.Admitted.After(s.Started)
				}), "%s", s)
			}
			c.AwaitClean()
		})
	}
}

// sendStrangers has other people's pods take room at random until the test ends.
func sendStrangers(t *testing.T, c *rig.Cluster) {
	pods := c.Client.CoreV1().Pods(c.NewNamespace(t))
	random := rand.New(rand.NewPCG(1, 2))
	var sending sync.WaitGroup
	t.Cleanup(sending.Wait)
	sending.Go(func() {
		for range 300 {
			select {
			case <-t.Context().Done():
				return
			case <-time.After(time.Duration(random.IntN(500)) * time.Millisecond):
			}
			stranger := rig.Stranger([]string{"1", "2"}[random.IntN(2)], kubelet.Script{Duration: time.Duration(random.IntN(3000)) * time.Millisecond})
			if _, err := pods.Create(context.Background(), stranger, metav1.CreateOptions{}); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestAFullClusterLosesItsWorkToOneWithRoom(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Clusters: 2})
	full, other := r.Clusters[0], r.Clusters[1]
	full.Nodes(1, "4")
	fill(t, full, "3") // leaves room for one member of a group
	unbound := mostUnbound(t, full)
	full.StartAgent()

	ids := r.RunMany(12, rig.Triplet(100*time.Millisecond))
	r.AwaitCluster(full, "holds three groups", func(c api.Cluster) bool { return c.Claimed == 3 && c.Report.PendingPods == 8 })
	other.Nodes(2, "4")
	other.StartAgent()

	r.AwaitFirstTry(ids...)
	for _, s := range r.Ran() {
		require.Equal(t, other, s.Cluster)
	}
	require.NotEmpty(t, full.Runs(""), "the full cluster had claimed and partly placed a group")
	require.LessOrEqual(t, unbound.Load(), int64(9))
	full.AwaitClean()
}

func TestAGroupLargerThanThePendingLimitWaitsAlone(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 0)
	r.Scale(c, api.ScalerSettings{Min: new(10)})
	unbound := mostUnbound(t, c)
	c.StartAgent()
	large := rig.Single("1", 100*time.Millisecond)
	large.Pods[0].Replicas = new(int32(12))

	ids := r.RunMany(3, large)
	r.AwaitWorkload(ids[0], "waits for room", func(w api.Workload) bool { return w.State == api.Claimed && len(c.Pods(w.ID)) == 12 })
	small := r.Run(rig.Triplet(0))
	held := r.AwaitCluster(c, "has long had pending pods", func(c api.Cluster) bool { return c.Report.UnplacedFor.Std() >= 2*time.Second })
	require.Equal(t, 1, held.Claimed)
	require.EqualValues(t, 12, unbound.Load())

	c.Nodes(3, "4")
	r.AwaitFirstTry(append(ids, small)...)
}

func TestWorkStaysInItsRegion(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Regions: []string{"eu", "us"}})
	eu, us := r.Clusters[0], r.Clusters[1]
	eu.Nodes(1, "4")
	us.Nodes(4, "4")
	eu.StartAgent()
	us.StartAgent()
	in := func(region string) api.Spec {
		spec := rig.Triplet(100 * time.Millisecond)
		spec.ClusterSelector = map[string]string{"region": region}
		return spec
	}

	nowhere := r.Run(in("mars"))
	r.AwaitFirstTry(append(r.RunMany(6, in("eu")), r.Run(in("us")))...)

	require.Len(t, us.Runs(""), 3, "only the us workload reached us, although eu was full")
	waiting := r.AwaitState(nowhere, api.Queued)
	require.Equal(t, api.ReasonNoMatchingCluster, waiting.Reason)
	require.Contains(t, waiting.Message, "clusterSelector")

	_, err := r.Cancel(t.Context(), nowhere)
	require.NoError(t, err)
	r.AwaitState(nowhere, api.Cancelled)
}

func TestAHalfLoadedClusterLeavesHalfOfItsNodesEmpty(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 12)
	c.StartAgent()

	for range 4 {
		c.AwaitRunning(r.Run(rig.Triplet(rig.Forever)), 3)
	}
	r.RunMany(4, rig.Triplet(rig.Forever))

	used := map[string]bool{}
	for _, run := range c.AwaitRunning("", 24) {
		used[run.Node] = true
	}
	require.Len(t, used, 6)
}

func TestHigherPriorityGoesFirst(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	r.Scale(c, api.ScalerSettings{Max: new(1)})
	var ids []string
	for _, priority := range []int32{0, 5, 0, 9} {
		spec := rig.Triplet(0)
		spec.Priority = priority
		ids = append(ids, r.Run(spec))
	}
	c.StartAgent()

	r.AwaitFirstTry(ids...)
	var order []string
	for _, s := range r.Ran() {
		order = append(order, s.Workload)
	}
	require.Equal(t, []string{ids[3], ids[1], ids[0], ids[2]}, order)
}

func TestSmallWorkDoesNotStarveLargeWork(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{})
	c := r.Clusters[0]
	c.Nodes(1, "8")
	c.StartAgent("--reserve-after", "2s")
	feed := func() {
		if page, err := r.List(t.Context(), api.ListOptions{States: []api.State{api.Queued}}); err == nil && len(page.Items) < 10 {
			for i := range 8 {
				r.Run(rig.Single("1", time.Duration(700+150*i)*time.Millisecond))
			}
		}
	}
	impossible := r.Run(rig.Single("16", 0))
	feed()
	rig.Until(t, "the stream runs", func() bool { feed(); return len(r.Ran()) > 8 })

	large := r.Run(rig.Single("6", 0))
	r.AwaitWorkload(large, "has succeeded", func(w api.Workload) bool { feed(); return w.State == api.Succeeded })

	before := len(r.Ran())
	rig.Until(t, "the stream runs on", func() bool { feed(); return len(r.Ran()) > before+8 })
	require.Empty(t, c.Runs(impossible))
}

func TestAGroupThatFindsNoRoomInTimeGoesBackAndNeverStartsLate(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{})
	c := r.Clusters[0]
	c.Nodes(1, "2")
	c.StartAgent("--place-timeout", "3s")

	id := r.Run(rig.Triplet(100 * time.Millisecond))
	abandoned := rig.Await(t, "two members are admitted", func() ([]kubelet.Run, bool) { runs := c.Runs(id); return runs, len(runs) >= 2 })[0]
	r.AwaitWorkload(id, "is back in the queue", func(w api.Workload) bool { return w.State == api.Queued })
	require.False(t, slices.ContainsFunc(c.Pods(id), func(p corev1.Pod) bool { return p.UID == abandoned.UID }), "its pods went first")
	c.Nodes(1, "4")

	r.AwaitFirstTry(id)
	ran := r.Ran()
	require.Len(t, ran, 1)
	require.NotEqual(t, abandoned.Labels["towline.io/attempt"], ran[0].Attempt)
}

func TestWaitingForRoomOutlastsLeasesAndCostsNothing(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1, "--lease", "6s")
	free := fill(t, c, "4")
	c.StartAgent()
	spec := rig.Triplet(0)
	spec.MaxInterruptions = new(int32(0))

	ids := r.RunMany(5, spec)
	held := r.AwaitCluster(c, "has waited for longer than a lease", func(c api.Cluster) bool { return c.Report.UnplacedFor.Std() > 8*time.Second })
	require.Equal(t, api.ClusterReady, held.State)
	require.Equal(t, 3, held.Claimed)
	require.Contains(t, r.AwaitState(ids[0], api.Claimed).Message, "Insufficient cpu")

	free()
	r.AwaitFirstTry(ids...)
}

func TestAMemberThatItsKubeletRejectsIsMadeAgain(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	c.Kubelet.RejectNext(2)
	c.StartAgent()

	id := r.Run(rig.Triplet(0))

	r.AwaitFirstTry(id)
	require.Len(t, slices.DeleteFunc(c.Runs(id), func(run kubelet.Run) bool { return run.Rejected == "" }), 2)
	c.AwaitClean()
}

func TestRulesThatOnlyTheSchedulerKnowsAreKept(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 3)
	c.StartAgent()
	spec := rig.Single("1", rig.Forever)
	spec.Pods[0].Replicas, spec.Pods[0].Labels = new(int32(3)), map[string]string{"app": "apart"}
	spec.Pods[0].Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: spec.Pods[0].Labels},
		}},
	}}

	ids := r.RunMany(3, spec) // there is room for one at a time, and the three can block each other
	for range ids {
		running, nodes := c.AwaitRunning("", 3), map[string]bool{}
		for _, run := range running {
			nodes[run.Node] = true
		}
		require.Len(t, nodes, 3)
		c.Finish(running[0].Labels[api.LabelWorkload])
	}
	r.AwaitFirstTry(ids...)
}

func TestRoomThatTheSchedulerRefusesIsNotClaimedOverAndOver(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 0)
	c.Nodes(1, "64")
	loner := rig.Stranger("1", kubelet.Script{Duration: rig.Forever})
	loner.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{}}},
	}}
	_, err := c.Client.CoreV1().Pods(c.Namespace).Create(t.Context(), loner, metav1.CreateOptions{})
	require.NoError(t, err)
	rig.Until(t, "the stranger has its node", func() bool { return len(c.Kubelet.Record()) == 1 })
	agent := c.StartAgent("--place-timeout", "4s")

	r.RunMany(20, rig.Triplet(0))

	rig.Until(t, "a group has waited in vain", func() bool { return strings.Contains(agent.Log(), "reason="+string(api.ReasonPlaceTimeout)) })
	require.Less(t, strings.Count(agent.Log(), "reason="+string(api.ReasonNoRoom)), 25, "each goes back about once")
}
