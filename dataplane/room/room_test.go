package room_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/room"
	. "github.com/towline/towline/dataplane/room/roomtest" //nolint:staticcheck // fixtures read better bare
)

const gpu = "example.com/gpu"

func TestGroupsArePackedOnTheFullestNodes(t *testing.T) {
	cluster := Cluster(4, 4, 4)
	cluster.Occupy(Booking("n2", 2), false)

	require.Equal(t, []string{"n2", "n2", "n0"}, cluster.Snapshot().Place(Shape(1, 1, 1)))
}

func TestTheHardestMemberIsPlacedFirst(t *testing.T) {
	require.Equal(t, []string{"n1", "n0"}, Cluster(3, 1).Snapshot().Place(Shape(1, 3)))
}

func TestPodsAreSizedAsKubernetesAdmitsThem(t *testing.T) {
	limits := []*corev1.LimitRange{{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, DefaultRequest: CPUs(1)},
	}}}}
	sidecar := Spec(1).Containers[0]
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	for name, c := range map[string]struct {
		spec corev1.PodSpec
		want int64
	}{
		"no resources":   {corev1.PodSpec{Containers: []corev1.Container{{}}}, 1000},
		"only a limit":   {corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: CPUs(3)}}}}, 3000},
		"native sidecar": {corev1.PodSpec{Containers: Spec(1).Containers, InitContainers: []corev1.Container{sidecar}}, 2000},
		"large init":     {corev1.PodSpec{Containers: Spec(1).Containers, InitContainers: Spec(5).Containers}, 5000},
		"pod level":      {corev1.PodSpec{Containers: Spec(1).Containers, Resources: &corev1.ResourceRequirements{Requests: CPUs(4)}}, 4000},
	} {
		shape := room.NewShape(api.ShapeOf([]api.Pod{{Spec: c.spec}}), limits)
		require.Equal(t, c.want, shape.Members[0].Requests.MilliCPU, name)
	}
}

func TestAnAbsurdRequestFitsNowhere(t *testing.T) {
	spec := Spec(1)
	spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("9e18")

	require.Nil(t, Cluster(4).Snapshot().Place(ShapeOf(spec, spec)))
}

func TestSpecialNodesAreLeftToPodsThatNeedThem(t *testing.T) {
	cluster := Cluster(1)
	special := Node("gpu", 4)
	special.Status.Allocatable[gpu] = resource.MustParse("1")
	cluster.SetNode(special)
	cluster.Occupy(Booking("gpu", 2), false)
	needsGPU := Spec(1)
	needsGPU.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
	free := cluster.Snapshot()

	require.Equal(t, []string{"n0"}, free.Place(Shape(1)))
	require.Equal(t, []string{"gpu"}, free.Place(ShapeOf(needsGPU)))
	require.Equal(t, "no node has 1 of example.com/gpu free", free.Explain(ShapeOf(needsGPU)))
	require.Equal(t, []string{"gpu"}, free.Place(Shape(1)), "when nothing else is left")
}

func TestExplanationsNameWhatIsLacking(t *testing.T) {
	cluster := Cluster(4, 4)
	cluster.Occupy(Booking("n0", 2), false)
	cluster.Occupy(Booking("n1", 3), true)
	elsewhere := Spec(1)
	elsewhere.NodeSelector = map[string]string{"zone": "b"}
	free := cluster.Snapshot()

	require.Equal(t, "no node has 16 CPUs", free.Explain(Shape(16)))
	require.Equal(t, "no node has 3 CPUs free", free.Explain(Shape(3)))
	require.Equal(t, "no room for all 2 of its pods", free.Explain(Shape(2, 2)))
	require.Contains(t, free.Explain(ShapeOf(elsewhere)), "no node matches")
	require.Equal(t, "no node is ready", Cluster().Snapshot().Explain(Shape(1)))
}

func TestRoomIsReservedOnlyIfWaitingWouldHelp(t *testing.T) {
	cluster := Cluster(8, 8)
	cluster.Occupy(Booking("n0", 3), false)
	cluster.Occupy(Booking("n1", 7), true)
	free := cluster.Snapshot()

	require.False(t, free.Reserve(Shape(6, 6).Members), "someone else's pod may never end")
	require.True(t, free.Reserve(Shape(6).Members))
	require.Nil(t, free.Place(Shape(5, 1)), "the last CPU of n1 is kept")
	require.Equal(t, []string{"n0"}, free.Place(Shape(5)))
}

func TestQuotaIsCheckedAgainstItsOwnCountAndOurs(t *testing.T) {
	quota := &corev1.ResourceQuota{
		Spec:   corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"requests.cpu": resource.MustParse("7")}},
		Status: corev1.ResourceQuotaStatus{Used: corev1.ResourceList{"requests.cpu": resource.MustParse("1")}},
	}
	left := room.QuotaLeft([]*corev1.ResourceQuota{quota}, room.Quota{"requests.cpu": 3000}, nil)

	left, exceeded := left.Without(Shape(1, 1, 1))
	require.Empty(t, exceeded)
	_, exceeded = left.Without(Shape(1, 1))
	require.EqualValues(t, "requests.cpu", exceeded)
}

func TestALargeMemoryQuotaIsCountedExactly(t *testing.T) {
	quota := &corev1.ResourceQuota{
		Spec:   corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"requests.memory": resource.MustParse("20Ti")}},
		Status: corev1.ResourceQuotaStatus{Used: corev1.ResourceList{"requests.memory": resource.MustParse("19Ti")}},
	}
	spec := Spec(1)
	spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse("1Ti")

	left, exceeded := room.QuotaLeft([]*corev1.ResourceQuota{quota}, nil, nil).Without(ShapeOf(spec))

	require.Empty(t, exceeded)
	require.Equal(t, room.Quota{"requests.memory": 0}, left)
}

func TestAShapeLearnsWhereAdmissionSendsItsPods(t *testing.T) {
	cluster := Cluster(1)
	pool := Node("pool", 4)
	pool.Labels = map[string]string{"pool": "batch"}
	pool.Spec.Taints = []corev1.Taint{{Key: "batch", Effect: corev1.TaintEffectNoSchedule}}
	cluster.SetNode(pool)
	shape := Shape(1)
	require.Equal(t, []string{"n0"}, cluster.Snapshot().Place(shape))

	admitted := &corev1.Pod{Spec: Spec(1)}
	admitted.Spec.NodeSelector = pool.Labels
	admitted.Spec.Tolerations = []corev1.Toleration{{Key: "batch", Operator: corev1.TolerationOpExists}}
	shape.Members[0].Learn(admitted)

	require.Equal(t, []string{"pool"}, cluster.Snapshot().Place(shape))
}

// The model is checked against a plain count of what each node holds.
func TestPlacementsNeverBreakARule(t *testing.T) {
	type node struct {
		cpus, used        int
		zone              string
		tainted, cordoned bool
	}
	zones := rapid.SampledFrom([]string{"", "a", "b"})
	rapid.Check(t, func(t *rapid.T) {
		cluster, nodes := room.NewCluster(), map[string]*node{}
		var held []room.Booking
		names := rapid.Custom(func(t *rapid.T) string { return fmt.Sprint("n", rapid.IntRange(0, 4).Draw(t, "node")) })
		used := map[string]int{} // outlasts its node, as pods do
		allows := func(n *node, spec corev1.PodSpec, cpus int) bool {
			zone := spec.NodeSelector["zone"]
			return n != nil && !n.cordoned && n.used+cpus <= n.cpus && (zone == "" || zone == n.zone) && (!n.tainted || spec.Tolerations != nil)
		}
		t.Repeat(map[string]func(*rapid.T){
			"set node": func(t *rapid.T) {
				name := names.Draw(t, "name")
				n := &node{rapid.IntRange(1, 8).Draw(t, "cpus"), used[name], zones.Draw(t, "zone"), rapid.Bool().Draw(t, "tainted"), rapid.IntRange(0, 5).Draw(t, "cordon") == 5}
				object := Node(name, n.cpus)
				object.Labels, object.Spec.Unschedulable = map[string]string{"zone": n.zone}, n.cordoned
				if n.tainted {
					object.Spec.Taints = []corev1.Taint{{Key: "special", Effect: corev1.TaintEffectNoSchedule}}
				}
				cluster.SetNode(object)
				nodes[name] = n
			},
			"remove node": func(t *rapid.T) {
				name := names.Draw(t, "name")
				cluster.RemoveNode(name)
				delete(nodes, name)
			},
			"end a pod": func(t *rapid.T) {
				if len(held) == 0 {
					t.Skip()
				}
				cluster.Vacate(held[0], true)
				used[held[0].Node] -= int(held[0].Requests.MilliCPU / 1000)
				if n := nodes[held[0].Node]; n != nil {
					n.used = used[held[0].Node]
				}
				held = held[1:]
			},
			"place a group": func(t *rapid.T) {
				sizes := rapid.SliceOfN(rapid.IntRange(1, 4), 1, 4).Draw(t, "sizes")
				specs := make([]corev1.PodSpec, len(sizes))
				for i, cpus := range sizes {
					specs[i] = Spec(cpus)
					if zone := zones.Draw(t, "zone"); zone != "" {
						specs[i].NodeSelector = map[string]string{"zone": zone}
					}
					if rapid.Bool().Draw(t, "tolerant") {
						specs[i].Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
					}
				}
				free := cluster.Snapshot()
				_, _, before := free.Totals()
				plan := free.Place(ShapeOf(specs...))
				if plan == nil {
					_, _, after := free.Totals()
					require.Equal(t, before, after, "a group that does not fit books nothing")
					for name, n := range nodes {
						require.False(t, len(sizes) == 1 && allows(n, specs[0], sizes[0]), "it fits on %s", name)
					}
				}
				for i, name := range plan {
					require.True(t, allows(nodes[name], specs[i], sizes[i]), "member %d on %s", i, name)
					used[name] += sizes[i]
					nodes[name].used = used[name]
					held = append(held, Booking(name, sizes[i]))
					cluster.Occupy(held[len(held)-1], true)
				}
			},
		})
	})
}
