package queue

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func TestRefusedWorkTriesEveryMatchingClusterBeforeItFails(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a, b, _ := r.join("eu-1"), r.join("eu-2"), r.join("us-1")
	id := r.submit(in("eu"), attempts(2))
	for _, order := range [][2]*agent{{a, b}, {b, a}} {
		order[0].end(refusal, order[0].claim())
		r.sweep()
		require.Empty(t, order[0].offer().Lanes)
		r.requireIs(id, api.Queued, api.ReasonWaitingForRoom)
		order[1].end(refusal, order[1].claim())
	}
	r.requireIs(id, api.Failed, api.ReasonCreateDenied)
	require.Len(t, r.get(id).Attempts, 4)

	id = r.submit(in("eu"))
	a.end(refusal, a.claim())
	b.end(noRoom, b.claim())
	r.pass(lease, a)
	late := r.submit(in("eu"))
	a.end(refusal, a.claim())
	require.Equal(t, []api.State{api.Queued, api.Queued}, []api.State{r.get(id).State, r.get(late).State}, "a short silence is waited out")
	r.pass(clusterTimeout, a)
	r.requireIs(id, api.Failed, api.ReasonCreateDenied)
	require.Equal(t, refusal.Message, r.get(id).Message, "the cluster that was left has gone")
}

func TestClusterThatRefusesEverythingIsSuspendedUntilAProbeSucceeds(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	r.submitMany(suspendAfter - 1)
	a.end(refusal, a.take(suspendAfter-1, false)...)
	r.submit()
	a.end(success, a.run())
	require.Equal(t, api.ClusterReady, a.status().State)

	ids := r.submitMany(suspendAfter + 5)
	claims := a.take(suspendAfter+2, false)
	a.end(refusal, claims[:suspendAfter]...)
	require.Equal(t, api.ClusterSuspended, a.status().State)
	require.Contains(t, a.status().Message, refusal.Message)
	a.end(refusal, claims[suspendAfter:]...)
	r.requireIs(ids[suspendAfter], api.Queued, api.ReasonNoMatchingCluster)
	require.Empty(t, r.get(ids[suspendAfter]).Attempts)

	greedy := api.Sync{Claims: []api.ClaimRequest{{Lane: claims[0].Lane, Count: 9}}}
	require.Empty(t, a.offer().Lanes)
	require.Empty(t, a.sync(greedy).Claims)
	r.pass(probeBackoff(0, lease), a)
	probe := a.sync(greedy).Claims
	require.Len(t, probe, 1)
	a.end(refusal, probe...)
	r.requireIs(probe[0].Workload, api.Failed, api.ReasonCreateDenied)
	r.pass(probeBackoff(0, lease), a)
	require.Empty(t, a.sync(greedy).Claims, "the backoff has grown")

	good := r.submit()
	r.pass(lease, a)
	c := a.run()
	require.Equal(t, good, c.Workload, "new work does not wait behind the bad")
	a.end(success, c)
	require.Len(t, a.sync(greedy).Claims, 4)
}

func TestSuspensionIsLiftedByResumeOrByAProbeThatKeepsRunning(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	for _, lift := range []func(){
		func() { require.NoError(t, r.Resume(r.ctx, a.name)) },
		func() {
			r.submit()
			r.pass(lease, a)
			a.run()
			r.pass(lease, a)
			require.Equal(t, api.ClusterSuspended, a.status().State)
			r.pass(provenAfterLeases*lease, a)
		},
	} {
		r.submitMany(suspendAfter)
		a.end(refusal, a.take(suspendAfter, false)...)
		require.Equal(t, api.ClusterSuspended, a.status().State)
		lift()
		require.Equal(t, api.ClusterReady, a.status().State)
	}
}

func TestFailuresSuspendOnlyWhereTheSameWorkSucceedsElsewhere(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a, b := r.join("eu-1"), r.join("eu-2")
	fail := func(n int) {
		r.submitMany(n)
		a.end(failure, a.take(n, false)...)
	}
	succeed := func(options ...option) {
		r.submit(options...)
		b.end(success, b.run())
	}
	succeed()
	fail(2 * suspendAfter)
	require.Equal(t, api.ClusterReady, a.status().State, "that success came before the failures")
	require.NoError(t, r.Resume(r.ctx, b.name))
	succeed(onQueue("other"))
	fail(1)
	require.Equal(t, api.ClusterReady, a.status().State, "that was other work")
	succeed()
	fail(1)
	require.Equal(t, api.ClusterSuspended, a.status().State)
	require.Contains(t, a.status().Message, "succeeded in eu-2")
}

func TestOneQueuesRefusalsStopNoOtherQueue(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	requireState := func(want api.ClusterState, why string) {
		t.Helper()
		require.Equal(t, want, a.status().State, why)
	}
	r.submit(onQueue("old"))
	a.run()
	r.submitMany(suspendAfter + 3)
	bad := a.take(suspendAfter+3, false)
	r.submit(onQueue("elsewhere"), in("us"))
	r.submit(onQueue("paused"))
	require.NoError(t, r.PauseQueue(r.ctx, "paused", true))
	a.end(refusal, bad[3:]...)
	r.sweep()
	requireState(api.ClusterSuspended, "no other queue has anything to start here")

	r.submit(onQueue("second"))
	r.sweep()
	requireState(api.ClusterReady, "another queue's work has come")
	a.end(refusal, bad[0])
	requireState(api.ClusterReady, "it still waits")
	second := a.claim()
	a.end(refusal, bad[1])
	requireState(api.ClusterReady, "it is held")
	a.end(refusal, second)
	requireState(api.ClusterSuspended, "it was refused too")

	r.submit(onQueue("third"))
	r.sweep()
	third := a.claim()
	r.submit(onQueue("fourth"))
	a.end(refusal, third)
	r.sweep()
	requireState(api.ClusterSuspended, "enough queues have tried")
}
