package queue

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func TestOfferOrdersLanesAndItsTagFollowsThem(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	empty := a.offer().Tag
	older, _, urgent := r.submitMany(2, in("eu")), r.submit(), r.submit(priority(5))
	offer := a.offer()
	require.Equal(t, []int{1, 2, 1}, column(offer.Lanes, func(l api.Lane) int { return l.Depth }))
	require.Equal(t, int32(5), offer.Lanes[0].Priority)
	r.submit(in("us"))
	require.Equal(t, offer.Tag, a.offer().Tag, "neither age nor others' work changes it")

	claims := a.sync(api.Sync{Claims: []api.ClaimRequest{{Lane: offer.Lanes[0].ID, Count: 1}, {Lane: offer.Lanes[1].ID, Count: 1}}}).Claims
	require.Equal(t, []string{older[0], urgent}, workloadsOf(claims))
	a.end(noRoom, claims...)
	require.NotContains(t, []string{empty, offer.Tag}, a.offer().Tag, "work that came back is news")
}

func TestWorkOnlyReachesClustersThatMatch(t *testing.T) {
	t.Parallel()
	r := setup(t)
	eu := r.join("eu-1")
	require.NoError(t, r.SetQueue(r.ctx, api.Queue{Name: "us-only", ClusterSelector: region("us"), WhenCutOff: api.CutOffHold}))
	ownSelector, queueSelector, neither := r.submit(in("us")), r.submit(onQueue("us-only")), r.submit(onQueue("us-only"), in("eu"))
	behind := r.submit()
	r.requireIs(ownSelector, api.Queued, api.ReasonNoMatchingCluster)
	r.requireIs(behind, api.Queued, api.ReasonWaitingForRoom)

	everyLane := []int64{1, 2, 3, 4, 99, -1}
	require.Len(t, eu.offer().Lanes, 1)
	shapes, err := r.Shapes(r.ctx, eu.name, everyLane)
	require.NoError(t, err)
	require.Len(t, shapes.Lanes, 1)
	greedy := api.Sync{Claims: column(everyLane, func(id int64) api.ClaimRequest { return api.ClaimRequest{Lane: id, Count: 9} })}
	require.Equal(t, []string{behind}, workloadsOf(eu.sync(greedy).Claims))

	us := r.join("us-1")
	require.NoError(t, r.UpdateCluster(r.ctx, us.name, api.ClusterUpdate{Queues: &[]string{"us-only"}}))
	claims := us.sync(greedy).Claims
	require.Equal(t, []string{queueSelector}, workloadsOf(claims))
	require.Equal(t, api.CutOffHold, claims[0].Spec.WhenCutOff)
	require.NoError(t, r.UpdateCluster(r.ctx, us.name, api.ClusterUpdate{Queues: &[]string{}}))
	require.Equal(t, ownSelector, us.run().Workload)
	r.requireIs(neither, api.Queued, api.ReasonNoMatchingCluster)
	require.Equal(t, 409, api.StatusOf(r.DeleteQueue(r.ctx, "us-only")))

	require.NoError(t, r.UpdateCluster(r.ctx, us.name, api.ClusterUpdate{Labels: map[string]*string{"region": nil}}))
	require.Equal(t, stopped(api.ReasonRecalled, claims...), us.obey(), "only what has not started is taken back")
}

func TestClusterNeverHoldsMoreThanMax(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	require.NoError(t, r.UpdateCluster(r.ctx, a.name, api.ClusterUpdate{Scaler: api.ScalerSettings{Max: new(3)}}))
	r.submitMany(9)
	lane := a.offer().Lanes[0].ID
	twice := []api.ClaimRequest{{Lane: lane, Count: 1}, {Lane: lane, Count: 1}, {Lane: lane, Count: -5}, {Lane: lane, Count: 5, Pending: true}}
	claims := a.sync(api.Sync{Claims: twice}).Claims
	require.Len(t, claims, 3)
	require.Empty(t, a.take(1, false))
	orders := a.sync(api.Sync{Claims: twice, Ends: []api.End{{Attempt: claims[0].Attempt, Verdict: success}}})
	require.Len(t, orders.Claims, 1, "an end makes room in the same call")
	require.Equal(t, 3, orders.Scale.Max)
}

func TestSyncIsSafeToRepeatAndOlderOnesAreRefused(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	r.submitMany(3)
	request := api.Sync{Epoch: a.epoch, Seq: 2, Claims: []api.ClaimRequest{{Lane: a.offer().Lanes[0].ID, Count: 1}}}
	lost, err := r.Sync(r.ctx, a.name, request)
	require.NoError(t, err)
	again, err := r.Sync(r.ctx, a.name, request)
	require.NoError(t, err)
	require.Equal(t, workloadsOf(lost.Claims), workloadsOf(again.Claims))
	require.Len(t, again.Claims, 1)

	a.seq = 2
	c := again.Claims[0]
	a.start(c)
	startedAt := r.get(c.Workload).StartedAt
	require.Equal(t, []int64{c.Attempt}, a.start(c).Started)
	require.Equal(t, startedAt, r.get(c.Workload).StartedAt)
	require.Equal(t, 1, r.count("tallies WHERE kind = 'started'"))
	_, err = r.Sync(r.ctx, a.name, request)
	require.Equal(t, 409, api.StatusOf(err))
	require.Empty(t, problemType(err))

	a.connect()
	request.Seq = 99
	_, err = r.Sync(r.ctx, a.name, request)
	require.Equal(t, api.ProblemStaleEpoch, problemType(err))
	adopted := a.sync(api.Sync{}).Claims
	require.Len(t, adopted, 1)
	require.Equal(t, c.Attempt, adopted[0].Attempt)
	require.True(t, adopted[0].Started)
}

func TestAdoptionComesInPartsAndNewClaimsWhole(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	ids := r.submitMany(adoptionsPerSync + 2)
	claims := a.take(len(ids), false)
	require.Equal(t, ids, workloadsOf(claims))

	a.connect()
	orders := a.sync(api.Sync{})
	require.Equal(t, ids[:adoptionsPerSync], workloadsOf(orders.Claims))
	require.Equal(t, []int64{claims[adoptionsPerSync].Attempt, claims[adoptionsPerSync+1].Attempt}, orders.Deferred)
	orders = a.sync(api.Sync{})
	require.Equal(t, ids[adoptionsPerSync:], workloadsOf(orders.Claims))
	require.Empty(t, orders.Deferred)
}

func TestSecondInstallationMustWaitForTheFirstToFallSilent(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	_, err := r.Connect(r.ctx, a.name, api.Hello{Installation: "another"})
	require.Equal(t, 409, api.StatusOf(err))
	a.sync(api.Sync{})
	r.pass(lease)
	_, err = r.Connect(r.ctx, a.name, api.Hello{Installation: "another"})
	require.NoError(t, err)
	require.Equal(t, api.ClusterSilent, a.status().State, "a Hello renews no lease")
}

func TestSecondInstallationMustWaitForTheFirstsRunningWork(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	connect := func() error {
		_, err := r.Connect(r.ctx, a.name, api.Hello{Installation: "another"})
		return err
	}
	id := r.submit(holds)
	a.run()
	r.pass(clusterTimeout)
	require.ErrorContains(t, connect(), "1 workloads running")
	r.requireIs(id, api.Running, "")
	a.connect()

	require.NoError(t, r.DeclareLost(r.ctx, a.name))
	require.NoError(t, connect())
}

func TestStaleReportChangesNothing(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a, other := r.join("eu-1"), r.join("eu-2")
	ids := r.submitMany(2)
	old := a.claim()
	a.end(noRoom, old)
	current := a.run()
	require.Equal(t, ids[0], current.Workload, "it kept its place in line")
	require.Greater(t, current.Attempt, old.Attempt)

	a.end(failure, old)
	require.Equal(t, []api.Stop{{Attempt: old.Attempt, Verdict: stopVerdict(api.ReasonStale)}}, a.start(old).Stops)
	other.end(failure, current)
	foreign := other.start(current)
	require.Empty(t, foreign.Started)
	require.Empty(t, foreign.Claims)
	require.Equal(t, []api.Stop{{Attempt: current.Attempt, Verdict: stopVerdict(api.ReasonStale)}}, foreign.Stops)
	r.requireIs(ids[0], api.Running, "")

	a.end(success, current, current)
	a.end(failure, current)
	r.cancel(ids[0])
	r.requireIs(ids[0], api.Succeeded, api.ReasonCompleted)
	require.Len(t, r.get(ids[0]).Attempts, 1)
}

func TestFailuresAndInterruptionsEachUseTheirOwnLimit(t *testing.T) {
	t.Parallel()
	r := setup(t, func(c *Config) { c.RetryBackoff, c.MaxRetryBackoff = time.Hour, 90*time.Minute })
	a := r.join("eu-1")
	id := r.submit(attempts(3), func(s *api.Spec) { s.MaxInterruptions = new(int32(1)) })
	seq := []int64{int64(r.ref(id))}
	a.end(eviction, a.run())
	for _, backoff := range []time.Duration{time.Hour, 90 * time.Minute} {
		a.end(noRoom, a.claim())
		a.end(failure, a.run())
		r.requireIs(id, api.Queued, api.ReasonBackoff)
		early, err := r.retry(r.ctx, seq)
		require.NoError(t, err)
		require.InDelta(t, backoff, early, float64(5*time.Minute))
		require.Empty(t, a.offer().Lanes)
		r.age(backoff)
		for range 2 {
			_, err = r.retry(r.ctx, seq)
			require.NoError(t, err)
		}
	}
	require.Equal(t, 2, r.count("river_job WHERE kind = 'retry' AND state = 'scheduled'"))
	a.end(failure, a.run())
	r.requireIs(id, api.Failed, api.ReasonMemberFailed)
	require.Len(t, r.get(id).Attempts, 4)

	id = r.submit(attempts(3), func(s *api.Spec) { s.MaxInterruptions = new(int32(1)) })
	a.end(eviction, a.run())
	a.end(api.Verdict{Outcome: "from a newer agent", Reason: api.ReasonNodeLost}, a.run())
	r.requireIs(id, api.Failed, api.ReasonNodeLost)
	require.Contains(t, r.get(id).Message, "maxInterruptions (1)")
}

func TestCancelIsStoredUntilTheAgentHearsOfIt(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	ids := r.submitMany(6, attempts(5))
	claims := a.take(5, false)
	a.start(claims[1:4]...)
	r.cancel(ids...)
	r.requireIs(ids[5], api.Cancelled, api.ReasonCancelled)
	r.requireIs(ids[1], api.Running, api.ReasonCancelled)
	require.True(t, a.offer().SyncNow)

	a.connect()
	orders := a.start(claims[0])
	require.Empty(t, orders.Started)
	require.Len(t, orders.Stops, 5)
	require.False(t, a.offer().SyncNow)
	require.Equal(t, orders.Stops, a.sync(api.Sync{}).Stops)

	a.end(orders.Stops[0].Verdict, claims[0])
	a.end(failure, claims[1])
	a.end(success, claims[2])
	r.pass(clusterTimeout)
	states := column(ids, func(id string) api.State { return r.get(id).State })
	require.Equal(t, []api.State{api.Cancelled, api.Cancelled, api.Succeeded, api.Cancelled, api.Cancelled, api.Cancelled}, states)
	require.Equal(t, "Cancelled by ada.", r.get(ids[0]).Message)
	require.Empty(t, a.offer().Lanes)
}

func TestReportIsStoredWhateverItsText(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	id := r.submit()
	c := a.claim()
	const dirty = "a\x00b"
	member := api.Member{Name: dirty, Pod: dirty, Node: dirty, Message: dirty, LogTail: strings.Repeat("語", 1<<16) + "the end"}
	a.rooms = []api.LaneReport{{Lane: 404, Room: -1, Why: dirty}}
	a.sync(api.Sync{
		Progress: []api.Progress{{Attempt: c.Attempt, Message: dirty}},
		Starts:   []api.Start{{Attempt: c.Attempt, Members: []api.Member{member}}},
		Report:   api.ClusterReport{Notices: []string{dirty}, NodeStartups: []api.Duration{-1, 1 << 62}},
	})
	a.sync(api.Sync{Ends: []api.End{{Attempt: c.Attempt, Outcome: api.OutcomeFailed, Reason: dirty, Message: strings.Repeat("語", 1<<16)}}})

	w := r.get(id)
	require.Equal(t, api.Failed, w.State)
	require.Less(t, len(w.Message), 2*maxMessage)
	stored := w.Attempts[0].Members[0]
	require.Equal(t, "a\uFFFDb", stored.Message)
	require.True(t, strings.HasSuffix(stored.LogTail, "語the end"))
	require.Less(t, len(stored.LogTail), 2*maxLogTail)
}

func problemType(err error) string {
	p, _ := errors.AsType[*api.Problem](err)
	return p.Type
}

func TestLargeSpecsAreSentOverSeveralSyncs(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	const fit = 16
	ids := r.submitMany(fit+2, func(s *api.Spec) {
		s.Pods[0].Spec.Containers[0].Args = []string{strings.Repeat("x", specBytesPerSync/fit)}
	})
	orders := a.sync(api.Sync{Claims: []api.ClaimRequest{{Lane: a.offer().Lanes[0].ID, Count: len(ids)}}})
	require.Equal(t, ids[:fit], workloadsOf(orders.Claims))
	require.Len(t, orders.Deferred, 2)
	require.Equal(t, ids[fit:], workloadsOf(a.sync(api.Sync{}).Claims))
}
