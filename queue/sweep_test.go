package queue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func TestSilentClusterLosesItsWorkInStages(t *testing.T) {
	t.Parallel()
	r := setup(t)
	dead, other := r.join("eu-1"), r.join("eu-2")
	timed := func(s *api.Spec) {
		s.Timeout, s.Pods[0].Spec.TerminationGracePeriodSeconds = api.Duration(2*clusterTimeout), new(int64(clusterTimeout.Seconds()))
	}
	moves, held, heldWithTimeout, unstarted := r.submit(), r.submit(holds), r.submit(holds, timed), r.submit(holds)
	claims := dead.take(4, false)
	dead.start(claims[:3]...)

	r.pass(lease*3/4, other)
	r.requireIs(unstarted, api.Claimed, api.ReasonPlacing)
	r.pass(lease/4, other)
	require.Equal(t, unstarted, other.run().Workload)
	require.Len(t, r.get(unstarted).Attempts, 1, "it cost nothing")
	r.requireIs(moves, api.Running, "")

	r.pass(clusterTimeout, other)
	require.Equal(t, moves, other.run().Workload)
	require.Equal(t, api.ReasonClusterLost, r.get(moves).Attempts[0].Reason)
	r.pass(clusterTimeout*3/2, other)
	require.Empty(t, other.offer().Lanes, "its pods may still be within their grace period")
	r.pass(clusterTimeout/2, other)
	require.Equal(t, heldWithTimeout, other.run().Workload)

	r.requireIs(held, api.Running, "")
	require.Equal(t, 409, api.StatusOf(r.DeleteCluster(r.ctx, dead.name)))
	require.NoError(t, r.DeclareLost(r.ctx, dead.name))
	require.Equal(t, stopped(api.ReasonStale, claims...), dead.obey())
	require.Empty(t, dead.sync(api.Sync{Claims: []api.ClaimRequest{{Lane: claims[0].Lane, Count: 1}}}).Claims)
	require.Equal(t, held, other.run().Workload)
	require.NoError(t, r.DeleteCluster(r.ctx, dead.name))
}

func TestSilenceCountsFromTheLastContactAndOnlyWhileTheControlPlaneIsUp(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	ids := r.submitMany(2)
	a.run()
	a.claim()
	for range 3 {
		r.pass(clusterTimeout, a)
		r.pass(lease * 3 / 4)
	}
	// An outage, or the database's clock being set forward; and then that clock being set back.
	for _, jump := range []time.Duration{3 * clusterTimeout, -6 * clusterTimeout} {
		r.age(jump)
		r.sweep()
		r.requireIs(ids[0], api.Running, "")
		r.requireIs(ids[1], api.Claimed, api.ReasonPlacing)
	}
	r.pass(lease / 4)
	r.requireIs(ids[1], api.Queued, api.ReasonNoMatchingCluster)
	require.Contains(t, r.get(ids[1]).Message, "eu-1 is silent")
}

func TestSweepThatPausedAfterLookingTakesNothingBack(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a, other := r.join("eu-1"), r.join("eu-2")
	finished, reclaimed := r.submit(), r.submit()
	running := a.run()
	a.claim()

	// One sweep sees the silence, and pauses before it expires the cluster. Another does not pause.
	r.pass(lease, other)
	require.Equal(t, reclaimed, other.claim().Workload)
	require.NoError(t, r.expire(r.ctx, a.name))
	r.exec(`UPDATE clock SET uptime = uptime + $1::interval`, clusterTimeout)
	a.end(success, running)
	fresh := r.submit()
	a.claim()
	require.NoError(t, r.expire(r.ctx, a.name))

	r.requireIs(finished, api.Succeeded, api.ReasonCompleted)
	r.requireIs(reclaimed, api.Claimed, api.ReasonPlacing)
	r.requireIs(fresh, api.Claimed, api.ReasonPlacing)
}

func TestDrainReturnsHeldWorkAndMovesTheRestAtItsDeadline(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	ids := r.submitMany(4, func(s *api.Spec) { s.MaxInterruptions = new(int32(0)) })
	claims := a.take(3, false)
	a.start(claims[:2]...)

	require.NoError(t, r.Drain(r.ctx, a.name, new(time.Hour)))
	require.Empty(t, a.start(claims[2]).Started)
	require.Equal(t, stopped(api.ReasonDrained, claims[2]), a.obey())
	require.Empty(t, a.offer().Lanes)
	require.Empty(t, a.sync(api.Sync{Claims: []api.ClaimRequest{{Lane: claims[0].Lane, Count: 1}}}).Claims)
	require.Equal(t, api.ClusterDraining, a.status().State)

	r.pass(time.Hour, a)
	a.end(eviction, claims[1])
	require.Equal(t, stopped(api.ReasonDrained, claims[0]), a.obey())
	require.Equal(t, api.ClusterDrained, a.status().State)

	require.NoError(t, r.Resume(r.ctx, a.name))
	require.Equal(t, ids, workloadsOf(a.take(9, false)))
	require.Equal(t, api.ReasonDrained, r.get(ids[0]).Attempts[0].Reason)
}

func TestRetryThatItsTimerMissedIsStillMade(t *testing.T) {
	t.Parallel()
	r := setup(t, func(c *Config) { c.RetryBackoff, c.MaxRetryBackoff = time.Hour, time.Hour })
	a := r.join("eu-1")
	id, cancelled := r.submit(attempts(2)), r.submit(attempts(2))
	a.end(failure, a.run(), a.run())
	r.cancel(cancelled)
	r.pass(time.Hour/2, a)
	require.Empty(t, a.offer().Lanes)
	r.pass(time.Hour, a)
	require.Equal(t, []string{id}, workloadsOf(a.take(9, false)))
}
