package warm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/dataplane/room"
	"github.com/towline/towline/dataplane/room/roomtest"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// grow returns the pods that a pool makes once it has wanted them twice.
func grow(p *Pool, idle int, free *room.Snapshot, expected ...Expected) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, write := range append(p.Resize(idle, expected, free, now), p.Resize(idle, expected, free, now)...) {
		pods = append(pods, write.Pod)
	}
	return pods
}

func bind(p *Pool, pod *corev1.Pod, node string) {
	pod.Spec.NodeName, pod.Spec.Priority = node, new(int32(-10))
	p.Observe(pod)
}

func TestIdleConsumersAreSharedAmongTheExpectedShapes(t *testing.T) {
	cpus := map[int64]int{}
	for _, pod := range grow(&Pool{}, 4, nil, Expected{roomtest.Shape(1, 1, 2), 0.75}, Expected{roomtest.Shape(8), 0.25}) {
		cpus[pod.Spec.Containers[0].Resources.Requests.Cpu().Value()]++
	}

	require.Equal(t, map[int64]int{1: 6, 2: 3, 8: 1}, cpus)
}

func TestAMomentsIdlenessMakesNoPods(t *testing.T) {
	p, expected := &Pool{}, []Expected{{roomtest.Shape(1), 1}}

	for _, idle := range []int{0, 5, 0, 5} {
		require.Empty(t, p.Resize(idle, expected, nil, now))
	}
}

func TestGPUsAreKeptWarmOnlyOnRequest(t *testing.T) {
	spec := roomtest.Spec(1)
	spec.Containers[0].Resources.Limits = corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}
	expected := Expected{roomtest.ShapeOf(spec), 1}

	require.Empty(t, grow(&Pool{}, 1, nil, expected))
	require.Equal(t, "1", new(grow(&Pool{Extended: true}, 1, nil, expected)[0].Spec.Containers[0].Resources.Limits["example.com/gpu"]).String())
}

func TestOnlyThePlaceholdersInPlannedRoomAreCleared(t *testing.T) {
	p, free := &Pool{}, roomtest.Cluster(4, 4).Snapshot()
	for i, pod := range grow(p, 8, free, Expected{roomtest.Shape(1), 1}) {
		bind(p, pod, []string{"n0", "n1"}[i%2])
	}

	free.Book(roomtest.Booking("n0", 3))

	require.Len(t, p.Clear(free), 3)
	require.Empty(t, p.Clear(free))
}

func TestShrinkingEmptiesWholeNodes(t *testing.T) {
	p, free, expected := &Pool{}, roomtest.Cluster(4, 4).Snapshot(), Expected{roomtest.Shape(1), 1}
	pods := grow(p, 6, free, expected)
	for i, node := range []string{"n0", "n1", "n1", "n1", "", "n1"} {
		bind(p, pods[i], node)
	}

	require.ElementsMatch(t,
		[]group.Write{{Kind: group.DeletePod, Name: pods[0].Name}, {Kind: group.DeletePod, Name: pods[4].Name}},
		p.Resize(4, []Expected{expected}, free, now))
}

func TestPlaceholdersThatWouldBlockOthersAreRemoved(t *testing.T) {
	p, expected := &Pool{PriorityClass: "high"}, Expected{roomtest.Shape(1), 1}
	pod := grow(p, 1, nil, expected)[0]
	pod.Spec.Priority = new(int32(0))

	p.Wrote(group.Write{Kind: group.CreatePod, Name: pod.Name}, group.Answer{Pod: pod}, now)
	p.Observe(pod)

	require.Equal(t, []group.Write{{Kind: group.DeletePod, Name: pod.Name}}, p.Resize(1, []Expected{expected}, nil, now))
	require.Contains(t, p.Notice(), "high is not below zero")
}
