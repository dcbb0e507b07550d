package queue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

func (r *rig) why(id string) api.Why {
	why, err := r.Why(r.ctx, r.ref(id))
	require.NoError(r.t, err)
	return why
}

func (r *rig) timeline(id string) []api.Event {
	events, err := r.Timeline(r.ctx, r.ref(id))
	require.NoError(r.t, err)
	return events
}

func TestWhyGivesEachClustersReasonThePlaceInLineAndRecentWaits(t *testing.T) {
	t.Parallel()
	r := setup(t)
	r.join("ap-1")
	full, small, drained := r.join("eu-1"), r.join("eu-2"), r.join("eu-3")
	require.NoError(t, r.Drain(r.ctx, drained.name, nil))
	r.submit(in("us"))
	r.submit(in("eu"), onQueue("other"))
	ids := r.submitMany(4, in("eu"))
	require.Nil(t, r.why(ids[3]).Lately)
	r.age(10 * time.Hour)
	lane := full.offer().Lanes[1].ID
	claims := full.sync(api.Sync{Claims: []api.ClaimRequest{{Lane: lane, Count: 2}}}).Claims
	full.start(claims[0])
	full.unplaced(claims[1])
	require.NoError(t, r.Scale(r.ctx, scaler.DefaultTiming()))
	r.submit(priority(1))
	r.submit(priority(-1))
	full.rooms, small.rooms = []api.LaneReport{{Lane: lane, Why: "9 pods pending"}}, []api.LaneReport{{Lane: lane, Why: "no node has 16 CPUs"}}
	full.sync(api.Sync{})
	small.sync(api.Sync{})

	why := r.why(ids[3])
	require.Equal(t, []api.ClusterWord{
		{Cluster: "eu-1", Matches: true, Message: "9 pods pending"},
		{Cluster: "eu-2", Matches: true, Message: "no node has 16 CPUs"},
		{Cluster: "eu-3", Matches: true, Message: "takes no work, as it is drained"},
		{Cluster: "ap-1", Message: "region does not match"},
	}, why.Clusters)
	require.Equal(t, api.ReasonWaitingForRoom, why.Reason)
	require.Equal(t, 3, why.Place, "behind an older one and a higher priority")
	require.InEpsilon(t, 10, why.Waited.Std().Hours(), 0.05)
	require.NotNil(t, why.Lately)
	require.Equal(t, 1, why.Lately.Count)
	require.InEpsilon(t, 10, why.Lately.Median.Std().Hours(), 0.05)

	require.Equal(t, "has claimed it: no node has room", r.why(ids[1]).Clusters[0].Message)
	require.Equal(t, api.Why{ID: ids[0], State: api.Running}, r.why(ids[0]))
	keyed := r.submitMany(3, mutex("m"))
	require.Equal(t, 2, r.why(keyed[2]).Place)
	require.Contains(t, r.why(keyed[2]).Message, keyed[0])
}

func TestTimelineHasWarningsReturnsAndWhoCancelled(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a, other := r.join("eu-1"), r.join("eu-2")
	id := r.submit()
	other.end(noRoom, other.claim())
	c := a.claim()
	warning := api.Warning{Attempt: c.Attempt, Member: "main", Reason: "FailedMount", Message: "no such Secret"}
	a.sync(api.Sync{Warnings: []api.Warning{warning, warning}})
	a.sync(api.Sync{Warnings: []api.Warning{warning}})
	other.sync(api.Sync{Warnings: []api.Warning{warning}})
	a.start(c)
	r.cancel(id)
	a.obey()

	events := r.timeline(id)
	require.Equal(t, []api.EventType{
		api.EventSubmitted, api.EventReturned, api.EventClaimed, api.EventWarning, api.EventStarted,
		api.EventCancelRequested, api.EventAttemptEnded, api.EventEnded,
	}, column(events, func(e api.Event) api.EventType { return e.Type }))
	require.Equal(t, "eu-2", events[1].Cluster)
	require.Equal(t, api.Event{
		At: events[3].At, Type: api.EventWarning, Attempt: c.Attempt, Cluster: "eu-1", Member: "main", Reason: "FailedMount", Message: "no such Secret",
	}, events[3])
	require.Equal(t, "ada asked to cancel it.", events[5].Message)
}
