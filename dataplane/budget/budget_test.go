package budget

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/room"
	"github.com/towline/towline/dataplane/room/roomtest"
)

func cluster(nodes *room.Cluster) Cluster {
	c := Cluster{Window: 1000, Consumers: 100, Max: 100, MaxPending: 9, ReserveAfter: time.Minute}
	if nodes != nil {
		c.Room = nodes.Snapshot()
	}
	return c
}

func lane(id int64, depth int, cpus ...int) Lane {
	return Lane{ID: id, Queue: "default", Depth: depth, Shape: roomtest.Shape(cpus...)}
}

// taken lists the lanes of a plan's takes: those for free room, and those beyond it.
func taken(p Plan) (free, pending []int64) {
	for _, take := range p.Takes {
		if take.Pending {
			pending = append(pending, take.Lane)
		} else {
			free = append(free, take.Lane)
		}
	}
	return free, pending
}

func TestFreeRoomIsUsedWhateverTheConsumerCount(t *testing.T) {
	c := cluster(roomtest.Cluster(4, 4))
	c.Consumers = 0

	free, pending := taken(Decide(c, []Lane{lane(1, 10, 1, 1, 1)}, nil))

	require.Len(t, free, 2)
	require.Empty(t, pending)
}

func TestAFullClusterTakesUpToItsPendingLimitAndIdleConsumers(t *testing.T) {
	c := cluster(roomtest.Cluster())
	lanes := []Lane{lane(1, 10, 1, 1, 1)}

	plan := Decide(c, lanes, nil)
	require.Len(t, plan.Takes, 3)
	require.Equal(t, []api.LaneReport{{Lane: 1, Why: "no node is ready, and 9 pods pending"}}, plan.Reports)

	c.Held, c.Consumers = 4, 5
	require.Len(t, Decide(c, lanes, nil).Takes, 1)
}

func TestWorkThatDoesNotFitBlocksNothing(t *testing.T) {
	free, _ := taken(Decide(cluster(roomtest.Cluster(4)), []Lane{lane(1, 5, 16), lane(2, 2, 1)}, nil))

	require.Equal(t, []int64{2, 2}, free)
}

func TestOnlyAGroupThatFitsMakesOthersWaitForTheWindow(t *testing.T) {
	c := cluster(roomtest.Cluster(8))
	c.Window, c.Releasing = 4, 1
	small := lane(2, 2, 1)

	require.Empty(t, Decide(c, []Lane{lane(1, 1, 1, 1, 1, 1), small}, nil).Takes)

	free, _ := taken(Decide(c, []Lane{lane(1, 1, 4, 4, 4, 4), small}, nil))
	require.Equal(t, []int64{2, 2}, free)
}

func TestAMisjudgedLaneIsLeftToTheSchedulerWithinThePendingLimit(t *testing.T) {
	c := cluster(roomtest.Cluster(100))
	lanes := []Lane{lane(1, 30, 1, 1, 1)}
	lanes[0].Misjudged = true

	require.Equal(t, []Take{{Lane: 1}, {Lane: 1}, {Lane: 1}}, Decide(c, lanes, nil).Takes)

	lanes[0].Doubted, c.Consumers = true, 0
	require.Equal(t, Plan{Reports: []api.LaneReport{{Lane: 1, Why: "the scheduler has lately found no room for it"}}}, Decide(c, lanes, nil))
}

func TestRoomIsKeptForWorkThatHasLongBeenOvertaken(t *testing.T) {
	nodes := roomtest.Cluster(8)
	nodes.Occupy(roomtest.Booking("n0", 4), true)
	lanes := []Lane{lane(1, 1, 6), lane(2, 50, 1)}
	c := cluster(nodes)
	c.Consumers = 0

	free, _ := taken(Decide(c, lanes, nil))
	require.Len(t, free, 4)

	lanes[0].Waited = api.Duration(time.Minute)
	require.Empty(t, Decide(c, lanes, nil).Takes)
}

func TestFreedRoomStaysKeptUntilAnOldGroupHasTakenIt(t *testing.T) {
	nodes := roomtest.Cluster(8)
	nodes.Occupy(roomtest.Booking("n0", 2), true)
	c := cluster(nodes)
	c.Waiting = []Waiting{{Lane: 1, Age: time.Minute, Refused: time.Minute, Pending: roomtest.Shape(6).Members}}

	require.Empty(t, Decide(c, []Lane{lane(2, 50, 1)}, nil).Takes)
}

func TestALongHeldGroupIsNotOvertakenByItsOwnLane(t *testing.T) {
	nodes := roomtest.Cluster(8)
	nodes.Occupy(roomtest.Booking("n0", 8), true)
	c := cluster(nodes)
	c.Waiting = []Waiting{{Lane: 1, Age: time.Second, Refused: time.Second, Pending: roomtest.Shape(1).Members}}
	own, needsLargerNodes := lane(1, 50, 1), lane(2, 1, 16)

	require.Len(t, Decide(c, []Lane{own}, nil).Takes, 8)

	c.Waiting[0].Age = time.Minute
	_, pending := taken(Decide(c, []Lane{own, needsLargerNodes}, nil))
	require.Equal(t, []int64{needsLargerNodes.ID}, pending)
}

func TestQueuesShareRoomByTheirUsage(t *testing.T) {
	heavy, light := lane(1, 100, 1), lane(2, 100, 1)
	heavy.Queue, heavy.Cost = "weight 3", 1.0/3
	light.Queue, light.Cost = "weight 1", 1

	free, _ := taken(Decide(cluster(roomtest.Cluster(10)), []Lane{light, heavy}, map[string]float64{"weight 1": 2}))

	require.Len(t, slices.DeleteFunc(free, func(id int64) bool { return id == light.ID }), 9)
}

func TestRoomIsReportedForWorkThatWaitsElsewhere(t *testing.T) {
	elsewhere := lane(1, 0, 1, 1, 1)
	elsewhere.Unplaced = 3

	plan := Decide(cluster(roomtest.Cluster(4, 4)), []Lane{elsewhere}, nil)

	require.Equal(t, Plan{Reports: []api.LaneReport{{Lane: 1, Room: 2}}}, plan)
}

func TestAStalledSchedulerStopsClaims(t *testing.T) {
	c := cluster(roomtest.Cluster(4))
	c.Stalled = true

	plan := Decide(c, []Lane{lane(1, 1, 1)}, nil)

	require.Equal(t, Plan{Reports: []api.LaneReport{{Lane: 1, Why: "its pods are not being scheduled"}}}, plan)
}

func TestNoPlanPassesALimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cpus := rapid.SliceOfN(rapid.IntRange(1, 8), 0, 5).Draw(t, "nodes")
		c := cluster(roomtest.Cluster(cpus...))
		if rapid.Bool().Draw(t, "blind") {
			c.Room = nil
		}
		c.Held, c.Consumers, c.Max = rapid.IntRange(0, 5).Draw(t, "held"), rapid.IntRange(0, 12).Draw(t, "consumers"), rapid.IntRange(0, 12).Draw(t, "max")
		c.MaxPending, c.Window = rapid.IntRange(1, 9).Draw(t, "limit"), rapid.IntRange(0, 20).Draw(t, "window")
		var lanes []Lane
		for id := range rapid.IntRange(1, 4).Draw(t, "lanes") {
			l := lane(int64(id), rapid.IntRange(0, 6).Draw(t, "depth"), rapid.SliceOfN(rapid.IntRange(1, 5), 1, 6).Draw(t, "members")...)
			l.Shape.Constrained = rapid.Bool().Draw(t, "constrained")
			lanes = append(lanes, l)
		}

		plan := Decide(c, lanes, nil)

		require.Equal(t, plan, Decide(c, lanes, nil), "it changes nothing")
		require.LessOrEqual(t, len(plan.Takes), max(c.Max-c.Held, 0))
		unpinned, unpinnedGroups, perLane := 0, 0, map[int64]int{}
		for i, take := range plan.Takes {
			l := lanes[take.Lane]
			perLane[take.Lane]++
			require.LessOrEqual(t, perLane[take.Lane], l.Depth)
			require.False(t, take.Pending && c.Held+i >= c.Consumers, "no consumer is idle")
			if take.Nodes == nil {
				unpinned, unpinnedGroups = unpinned+len(l.Shape.Members), unpinnedGroups+1
			}
			for member, node := range take.Nodes {
				booking := room.Booking{Node: node, Requests: l.Shape.Members[member].Requests}
				require.False(t, l.Shape.Constrained, "only the scheduler can place it")
				require.True(t, c.Room.Has(booking))
				c.Room.Book(booking)
			}
		}
		require.True(t, unpinned <= c.MaxPending || unpinnedGroups == 1)
	})
}

// partial returns a blocked triplet that holds so many CPUs of n0.
func partial(nodes *room.Cluster, attempt int64, placed int) Waiting {
	w := Waiting{Attempt: attempt, Refused: time.Minute, Pending: roomtest.Shape(1, 1, 1).Members[placed:]}
	for range placed {
		w.Placed = append(w.Placed, roomtest.Booking("n0", 1))
		nodes.Occupy(w.Placed[0], true)
	}
	return w
}

func TestADeadlockUndoesTheYoungestAndNoMore(t *testing.T) {
	nodes := roomtest.Cluster(5)
	waiting := []Waiting{partial(nodes, 1, 2), partial(nodes, 2, 2), partial(nodes, 3, 1)}
	for _, c := range []Cluster{cluster(nodes), cluster(nil)} {
		c.Waiting = waiting
		require.Equal(t, []Undo{{3, Deadlock}}, Unblock(c, nil))
	}
}

func TestNothingIsUndoneInVain(t *testing.T) {
	nodes := roomtest.Cluster(4)
	nodes.Occupy(roomtest.Booking("n0", 2), true)
	waiting := []Waiting{partial(nodes, 1, 1), partial(nodes, 2, 1)}
	c := cluster(nodes)
	c.Waiting = waiting

	require.Empty(t, Unblock(c, nil))
}

func TestGroupsBeyondThePendingLimitGoBack(t *testing.T) {
	nodes := roomtest.Cluster()
	c := cluster(nodes)
	for attempt := range int64(5) {
		c.Waiting = append(c.Waiting, partial(nodes, attempt, 0))
	}

	require.Equal(t, []Undo{{4, OverLimit}, {3, OverLimit}}, Unblock(c, nil))
	c.MaxPending = 1
	require.Len(t, Unblock(c, nil), 4, "one may wait alone")
}

func TestAGroupThatTheNodesCannotHoldGivesWayToWorkThatFits(t *testing.T) {
	nodes := roomtest.Cluster(2)
	waiting := []Waiting{partial(nodes, 1, 2)}
	c := cluster(nodes)
	c.Waiting = waiting

	require.Empty(t, Unblock(c, nil), "with nothing else to do it waits for nodes")
	require.Equal(t, []Undo{{1, Oversized}}, Unblock(c, []Lane{lane(2, 1, 1)}))
}
