package queue

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/budget"
	"github.com/towline/towline/dataplane/room/roomtest"
)

func cpus(n int) option {
	return func(s *api.Spec) { s.Pods[0].Spec.Containers[0].Resources.Requests = roomtest.CPUs(n) }
}

func (r *rig) setQueue(name string, settings api.QueueSettings) {
	require.NoError(r.t, r.SetQueue(r.ctx, api.Queue{Name: name, QueueSettings: settings}))
}

// fill takes what the agent's own budget would for so many free CPUs.
func (a *agent) fill(free int) []api.Claim {
	offer := a.offer()
	shapes, err := a.Shapes(a.ctx, a.name, column(offer.Lanes, func(l api.Lane) int64 { return l.ID }))
	require.NoError(a.t, err)
	lanes := column(offer.Lanes, func(l api.Lane) budget.Lane {
		var shape api.Shape
		require.NoError(a.t, api.Decode(shapes.Lanes[l.ID], &shape))
		return budget.Lane{Lane: l, Shape: roomtest.ShapeOf(shape.Pods[0].Spec)}
	})
	plan := budget.Decide(budget.Cluster{Room: roomtest.Cluster(free).Snapshot(), Window: 1000, Max: 1000}, lanes, offer.Usage)
	return a.sync(api.Sync{Claims: column(plan.Takes, func(t budget.Take) api.ClaimRequest { return api.ClaimRequest{Lane: t.Lane, Count: 1} })}).Claims
}

func cpusByQueue(claims []api.Claim) map[string]int64 {
	sums := map[string]int64{}
	for _, c := range claims {
		sums[c.Spec.Queue] += c.Spec.Pods[0].Spec.Containers[0].Resources.Requests.Cpu().Value()
	}
	return sums
}

func TestRequestedResourcesAreSharedByWeightAndAnIdleShareIsUsed(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	r.setQueue("heavy", api.QueueSettings{Weight: new(int32(3))})
	r.setQueue("idle", api.QueueSettings{Weight: new(int32(100))})
	r.submitMany(100, onQueue("heavy"), cpus(2))
	r.submitMany(100, onQueue("light"), cpus(1), priority(1000))

	// One CPU or two at a time, so that each choice rests on what the offer says is held.
	var held []api.Claim
	for used := 0; used < 32; {
		claims := a.fill(2)
		require.NotEmpty(t, claims)
		held = append(held, claims...)
		used = int(cpusByQueue(held)["heavy"] + cpusByQueue(held)["light"])
	}
	require.InDelta(t, 24, cpusByQueue(held)["heavy"], 2)
	require.InDelta(t, 8, cpusByQueue(held)["light"], 2)

	a.end(success, held...)
	held = a.fill(32)
	require.Equal(t, map[string]int64{"heavy": 24, "light": 8}, cpusByQueue(held))

	a.end(success, held...)
	_, err := r.CancelAll(r.ctx, api.Selection{Queue: "heavy"}, nil, "ada")
	require.NoError(t, err)
	require.Equal(t, map[string]int64{"light": 32}, cpusByQueue(a.fill(32)))
}

func TestOneQueuesBacklogDoesNotDelayAnothersFirst(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	r.submitMany(2000, onQueue("flood"), cpus(1), priority(1000))
	held := a.fill(1)

	first := r.submit(onQueue("other"), cpus(1))
	a.offer()
	a.end(success, held...)
	require.Equal(t, []string{first}, workloadsOf(a.fill(1)), "it gets the next room, even where that is all there is")
}

func TestAPodsSizeIsItsLargestRequest(t *testing.T) {
	t.Parallel()
	amount := func(name corev1.ResourceName, quantity string) corev1.ResourceList {
		return corev1.ResourceList{name: resource.MustParse(quantity)}
	}
	type needs = corev1.ResourceRequirements
	for want, containers := range map[float64][]needs{
		0.01: {{}},
		2:    {{Requests: amount("cpu", "2"), Limits: amount("cpu", "5")}},
		4:    {{Requests: amount("cpu", "1")}, {Requests: amount("memory", "16Gi")}},
		7:    {{Requests: amount("cpu", "1")}, {Limits: amount("cpu", "6")}},
		8:    {{Limits: amount("nvidia.com/gpu", "1")}},
	} {
		pod := api.Pod{Replicas: new(int32(2)), Spec: corev1.PodSpec{
			Containers: column(containers, func(n needs) corev1.Container { return corev1.Container{Resources: n} }),
		}}
		require.InDelta(t, 2*want, sizeOf([]api.Pod{pod}), 1e-9)
	}
}

func TestRunningLimitHoldsAcrossLanesAndConcurrentClusters(t *testing.T) {
	t.Parallel()
	r := setup(t)
	var agents []*agent
	for i := range 4 {
		agents = append(agents, r.join(fmt.Sprint("eu-", i)))
	}
	r.setQueue("default", api.QueueSettings{MaxRunning: new(int32(3))})
	r.submitMany(20, priority(1))
	last := r.submitMany(20)[19]
	requests := column(agents[0].offer().Lanes, func(l api.Lane) api.ClaimRequest { return api.ClaimRequest{Lane: l.ID, Count: 2} })

	for range 5 {
		claims := make([][]api.Claim, len(agents))
		var syncs sync.WaitGroup
		for i, a := range agents {
			syncs.Go(func() { claims[i] = a.sync(api.Sync{Claims: requests}).Claims })
		}
		syncs.Wait()
		require.Len(t, slices.Concat(claims...), 3)
		require.Empty(t, agents[0].offer().Lanes)
		r.requireIs(last, api.Queued, api.ReasonQueueAtLimit)
		for i, a := range agents {
			a.end(success, claims[i]...)
		}
	}
}

func TestPauseReturnsUnstartedWorkAndLetsTheRestRun(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	ids := r.submitMany(3)
	a.run()
	held := a.claim()

	require.NoError(t, r.PauseQueue(r.ctx, "default", true))
	require.Empty(t, a.start(held).Started)
	require.Equal(t, stopped(api.ReasonQueuePaused, held), a.obey())
	r.setQueue("default", api.QueueSettings{})
	require.Empty(t, a.offer().Lanes, "new settings leave a pause alone")
	require.Empty(t, a.sync(api.Sync{Claims: []api.ClaimRequest{{Lane: held.Lane, Count: 1}}}).Claims)
	r.requireIs(ids[0], api.Running, "")
	r.requireIs(r.submit(), api.Queued, api.ReasonQueuePaused)
	q, err := r.Queue(r.ctx, "default")
	require.NoError(t, err)
	require.Equal(t, api.QueueCounts{Queued: 3, Running: 1}, q.Counts)

	require.NoError(t, r.PauseQueue(r.ctx, "default", false))
	require.Equal(t, ids[1], a.claim().Workload)
}

// awaitLockWaits waits until so many of this database's statements wait for a lock.
func (r *rig) awaitLockWaits(n int) {
	require.Eventually(r.t, func() bool {
		return r.count(`pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) == n
	}, time.Minute, 5*time.Millisecond)
}

func TestAClaimThatRacesAQueuesNewSelectorNeverStarts(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("us-1")
	id := r.submit(in("us"))
	request := api.Sync{Claims: []api.ClaimRequest{{Lane: a.offer().Lanes[0].ID, Count: 1}}}

	// This stalls the sync after it has read the queue's rules, and before it has claimed.
	stall, err := r.agents.Begin(r.ctx)
	require.NoError(t, err)
	var racers sync.WaitGroup
	release := sync.OnceFunc(func() {
		assert.NoError(t, stall.Rollback(r.ctx))
		racers.Wait()
	})
	defer release()
	_, err = stall.Exec(r.ctx, `LOCK TABLE waiting`)
	require.NoError(t, err)
	var claims []api.Claim
	racers.Go(func() { claims = a.sync(request).Claims })
	r.awaitLockWaits(1)
	racers.Go(func() { r.setQueue("default", api.QueueSettings{ClusterSelector: region("eu")}) })
	r.awaitLockWaits(2)
	release()

	require.Len(t, claims, 1)
	require.Empty(t, a.start(claims...).Started)
	a.obey()
	require.Empty(t, a.sync(request).Claims)
	r.requireIs(id, api.Queued, api.ReasonNoMatchingCluster)
	require.Equal(t, 409, api.StatusOf(r.DeleteQueue(r.ctx, "default")), "that would free the work")
}

func TestAClusterThatIsLimitedToQueuesGivesBackAndTakesNoOthers(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	r.submit()
	held := a.claim()
	served := r.submit(onQueue("team"))

	require.NoError(t, r.UpdateCluster(r.ctx, a.name, api.ClusterUpdate{Queues: &[]string{"team"}}))
	require.Equal(t, stopped(api.ReasonRecalled, held), a.obey())
	require.Empty(t, a.sync(api.Sync{Claims: []api.ClaimRequest{{Lane: held.Lane, Count: 1}}}).Claims)
	require.Equal(t, []string{served}, workloadsOf(a.take(5, false)))
}

func TestChangeToAQueueGivesUpOnAStuckCluster(t *testing.T) {
	t.Parallel()
	r := setup(t)
	r.join("eu-1")
	stuck, err := r.agents.Begin(r.ctx)
	require.NoError(t, err)
	defer func() { assert.NoError(t, stuck.Rollback(r.ctx)) }()
	_, err = stuck.Exec(r.ctx, `SELECT FROM clusters FOR UPDATE`)
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
	defer cancel()
	require.ErrorContains(t, r.PauseQueue(ctx, "default", true), "lock timeout")
}
