package queue

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func (a *agent) reportRoom(lane int64, room int) {
	a.rooms = []api.LaneReport{{Lane: lane, Room: room}}
	a.sync(api.Sync{})
}

func TestFreeRoomAnywhereComesBeforePendingAnywhere(t *testing.T) {
	t.Parallel()
	r := setup(t)
	full, elsewhere := r.join("eu-1"), r.join("us-1")
	r.submitMany(3, in("eu"))
	lane := full.offer().Lanes[0].ID
	elsewhere.reportRoom(lane, 5)
	require.Len(t, full.take(1, true), 1, "a cluster that does not match is no rival")

	rival := r.join("eu-2")
	r.exec(`UPDATE waiting SET claimable_at = now() + interval '1 hour'`)
	require.Empty(t, full.take(1, true), "new work is left to free room at first")
	r.exec(`UPDATE waiting SET claimable_at = now() - $1::interval`, headStart)
	require.Len(t, full.take(1, true), 1)

	rival.reportRoom(lane, 1)
	require.Empty(t, full.take(1, true))
	r.pass(lease, full)
	require.Len(t, full.take(1, true), 1, "a silent cluster's room does not count")
}

func TestUnplacedWorkIsRecalledToSpareRoom(t *testing.T) {
	t.Parallel()
	r := setup(t)
	full := r.join("eu-1")
	r.submitMany(5)
	claims := full.take(4, true)
	full.unplaced(claims[:3]...)
	require.Equal(t, "no node has room", r.get(claims[0].Workload).Message)
	roomy := r.join("eu-2")
	lane := roomy.offer().Lanes[0]
	require.Equal(t, []int{1, 3, 0}, []int{lane.Depth, lane.Unplaced, full.offer().Lanes[0].Unplaced})

	roomy.reportRoom(lane.ID, 1)
	r.sweep()
	require.Empty(t, full.obey(), "waiting work will fill that room")
	roomy.reportRoom(lane.ID, 3)
	r.sweep()
	r.sweep()
	require.True(t, full.offer().SyncNow)
	require.Empty(t, full.start(claims[0]).Started)
	require.Equal(t, stopped(api.ReasonRecalled, claims[:2]...), full.obey())

	roomy.reportRoom(lane.ID, 0)
	r.pass(headStart)
	require.NotContains(t, workloadsOf(claims), full.take(3, true)[0].Workload, "it skips what was recalled from it")
	require.Equal(t, workloadsOf(claims[:2]), workloadsOf(roomy.take(3, false)))
}

func TestUnplacedWorkIsNotStarvedByABacklog(t *testing.T) {
	t.Parallel()
	r := setup(t)
	full := r.join("eu-1")
	r.submitMany(9)
	claims := full.take(2, true)
	full.unplaced(claims...)
	busy := r.join("eu-2")
	busy.claim()
	require.Empty(t, full.obey())

	r.pass(r.patience(), full, busy)
	require.Len(t, busy.take(1, true), 1)
	require.Empty(t, full.obey(), "a pending claim shows no room")
	busy.claim()
	require.Equal(t, stopped(api.ReasonRecalled, claims[0]), full.obey())
	require.Equal(t, claims[0].Workload, busy.claim().Workload)
	require.Empty(t, full.obey(), "older work overtakes nothing")
}
