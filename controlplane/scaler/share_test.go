package scaler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/scaler"
)

func TestClustersDoNotEachGrowForOneBacklog(t *testing.T) {
	for _, backlog := range []int{1, 2, 90} {
		w := newWorld(t, "a", "b", "c")
		w.add(backlog, workload{duration: minute})
		require.Equal(t, backlog*11/10, slices.Max(w.countsUntil(50*second)))
	}
}

func TestDemandReachesOnlyLiveClustersThatServeItsLane(t *testing.T) {
	cluster := func(name string, most int) scaler.Cluster {
		c := scaler.Cluster{Name: name, Settings: scaler.DefaultSettings()}
		c.Settings.Max = most
		return c
	}
	decisions := scaler.Decide(scaler.DefaultTiming(), scaler.Observation{
		Now:      midnight,
		Clusters: []scaler.Cluster{cluster("us", 1000), cluster("eu-small", 2), cluster("eu-off", 0)},
		Lanes:    []scaler.Lane{{ID: 7, Waiting: 50, Clusters: []string{"eu-small", "eu-off", "eu-dead"}}},
	})
	for i, want := range []int{0, 2, 0} {
		require.Equal(t, want, decisions[i].Consumers, decisions[i].Cluster)
	}
}

func TestClusterThatCannotGrowPassesItsShareOn(t *testing.T) {
	w := newWorld(t, "a", "b")
	a, b := w.clusters[0], w.clusters[1]
	a.ceiling = 5
	for h := range time.Duration(4) {
		w.add(100, workload{arrives: h*hour + 10*minute, duration: 20 * minute})
	}
	w.runUntil(15 * minute)
	require.Equal(t, 6, a.decision.Consumers, "its ceiling, and one that keeps asking")
	require.Equal(t, scaler.ReasonCannotGrow, a.decision.Reason)
	require.Equal(t, scaler.ReasonOverflow, b.decision.Reason)
	w.runUntil(19 * minute)
	require.Empty(t, w.queue)

	// The forecast is passed on as well.
	w.runUntil(2 * hour)
	require.Less(t, w.lateUntil(3*hour), 0.05)

	a.ceiling = 1000
	w.runUntil(3*hour + 11*minute)
	require.NotEqual(t, scaler.ReasonCannotGrow, a.decision.Reason)
}

func TestFreeRoomElsewhereComesBeforeNewNodes(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.clusters[1].fixed = 200
	w.add(80, workload{arrives: 10 * minute, duration: minute, announced: true})
	for w.now < 12*minute {
		w.tick()
		require.Zero(t, w.clusters[0].decision.Consumers, "at %s", w.now)
	}
	require.Len(t, w.waits, 80)
}

func TestWorkThatOneClusterCannotHoldWakesAnother(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.clusters[0].fixed, w.clusters[0].refuses = 50, 1
	w.add(1, workload{duration: minute})
	w.runUntil(4 * minute)
	require.Empty(t, w.queue)
}

func TestManySmallLanesAreSharedEvenly(t *testing.T) {
	names := []string{"a", "b", "c"}
	o := scaler.Observation{Now: midnight}
	for _, name := range names {
		o.Clusters = append(o.Clusters, scaler.Cluster{Name: name, Settings: scaler.DefaultSettings()})
	}
	for id := range int64(90) {
		o.Lanes = append(o.Lanes, scaler.Lane{ID: id, Clusters: names, Waiting: 1})
	}
	for _, d := range scaler.Decide(scaler.DefaultTiming(), o) {
		require.Equal(t, 33, d.Consumers, d.Cluster)
	}
}

func TestClusterThatWasGivenNoWorkStillHasAMix(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.clusters[1].Settings.Min = 2
	w.tick()
	require.Equal(t, []scaler.LaneShare{{Lane: 1, Share: 0.5}, {Lane: 2, Share: 0.5}}, w.clusters[1].decision.Mix)
}

func TestLaneThatAClusterNoLongerServesIsForgotten(t *testing.T) {
	w := newWorld(t, "a")
	w.clusters[0].Settings.Min = 2
	w.add(1, workload{lane: 1, duration: minute})
	w.add(1, workload{lane: 2, duration: minute})
	w.runUntil(20 * minute)
	require.Len(t, w.clusters[0].decision.Mix, 2)

	o := scaler.Observation{Now: midnight.Add(21 * minute), Clusters: []scaler.Cluster{w.clusters[0].Cluster}}
	// The second time, the lane is in no mix and so is not mentioned.
	for _, o.Lanes = range [][]scaler.Lane{{{ID: 2}}, nil} {
		d := scaler.Decide(w.timing, o)[0]
		require.Equal(t, []scaler.LaneShare{{Lane: 1, Share: 1}}, d.Mix)
		o.Clusters[0].State = d.State
	}
}
