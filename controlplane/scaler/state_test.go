package scaler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/towline/towline/controlplane/scaler"
)

func spiky(t *testing.T) *world {
	w := coarse(newWorld(t, "a"))
	w.stream(0, 5*hour, 47*second, 2*minute)
	for h := range time.Duration(5) {
		w.add(60, workload{lane: 2, arrives: h*hour + 30*minute, duration: 3 * minute})
	}
	return w
}

func TestRestartsChangeNothing(t *testing.T) {
	steady, restarted := spiky(t), spiky(t)
	restarted.restart = true
	require.Equal(t, steady.countsUntil(3*hour), restarted.countsUntil(3*hour))
}

func TestPatternSurvivesAnOutage(t *testing.T) {
	w := spiky(t)
	w.runUntil(2*hour + 10*minute)
	w.now = 4*hour + 5*minute // two spikes come unseen, and are then counted in one tick
	w.runUntil(4*hour + 25*minute)
	require.Less(t, w.consumers(), 15)
	require.Zero(t, w.lateUntil(4*hour+35*minute))
}

func TestStateStaysSmall(t *testing.T) {
	w := newWorld(t, "a")
	w.stream(0, 3*hour, 7*second, minute)
	learned := 0
	for w.now < 150*minute {
		if w.tick(); w.clusters[0].decision.LearnedChanged {
			learned++
		}
	}
	require.LessOrEqual(t, learned, 150)
	require.Less(t, len(toJSON(t, w.clusters[0].State.Recent)), 3_000)
	require.Less(t, len(toJSON(t, w.clusters[0].State.Learned)), 20_000)
}

func TestAnyObservationsGiveBoundedStorableDecisions(t *testing.T) {
	counts := rapid.SampledFrom([]int{0, 0, 1, 3, 50, 1_000_000})
	spans := rapid.SampledFrom([]time.Duration{0, time.Millisecond, 2 * second, 2 * second, 70 * second, hour, 1000 * hour})
	cohorts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) scaler.Cohort {
		return scaler.Cohort{Age: spans.Draw(t, "age"), Count: counts.Draw(t, "count")}
	}), 0, 2)

	rapid.Check(t, func(t *rapid.T) {
		timing := rapid.SampledFrom([]scaler.Timing{{Tick: 5 * minute, Hour: hour}, {Tick: second, Hour: 10 * second}, {Tick: second, Hour: second}}).Draw(t, "timing")
		o := scaler.Observation{Now: midnight, Clusters: []scaler.Cluster{{Name: "a"}, {Name: "b"}}}
		for range 6 {
			// The clock may stand still or step back.
			o.Since, o.Now = o.Now, o.Now.Add(spans.Draw(t, "gap")-time.Millisecond)
			o.Lanes = []scaler.Lane{{
				ID: 1, Clusters: []string{"a", "b"}, Waiting: counts.Draw(t, "waiting"), Arrived: counts.Draw(t, "arrived"),
				OldestWait: spans.Draw(t, "oldest"), Due: []scaler.Due{{At: o.Now.Add(spans.Draw(t, "due")), Count: counts.Draw(t, "n")}},
			}}
			for i := range o.Clusters {
				c := &o.Clusters[i]
				c.Settings = scaler.DefaultSettings()
				c.Settings.Max, c.Settings.Target = counts.Draw(t, "max"), 0.5
				c.Settings.Min = min(c.Settings.Max, counts.Draw(t, "min"))
				c.Settings.Signal = rapid.SampledFrom([]scaler.Signal{scaler.SignalLatency, scaler.SignalArrivalRate}).Draw(t, "signal")
				c.Held, c.Running = cohorts.Draw(t, "held"), cohorts.Draw(t, "running")
				c.Started, c.Finished = cohorts.Draw(t, "started"), cohorts.Draw(t, "finished")
				c.Supply, c.UnplacedFor = counts.Draw(t, "supply"), spans.Draw(t, "unplaced")
				c.NodeStartups = rapid.SliceOfN(spans, 0, 2).Draw(t, "startups")
			}

			before := toJSON(t, o)
			decisions := scaler.Decide(timing, o)
			require.Equal(t, string(before), string(toJSON(t, o)), "Decide changed its input")
			for i, d := range decisions {
				c := &o.Clusters[i]
				require.True(t, c.Settings.Min <= d.Consumers && d.Consumers <= c.Settings.Max, "%d consumers", d.Consumers)
				require.NotEmpty(t, d.Reason.Message())
				toJSON(t, d) // fails on NaN
				c.State = d.State
			}
		}
	})
}

func BenchmarkDecide500Clusters(b *testing.B) {
	for _, size := range []struct{ lanes, routes, waiting int }{{0, 0, 0}, {100, 1, 1000}, {10_000, 1, 10}, {10_000, 1000, 10}} {
		b.Run(fmt.Sprintf("lanes=%d/routes=%d", size.lanes, size.routes), func(b *testing.B) {
			o := scaler.Observation{Now: midnight}
			var names []string
			for i := range 500 {
				names = append(names, fmt.Sprint("cluster-", i))
				o.Clusters = append(o.Clusters, scaler.Cluster{Name: names[i], Settings: scaler.DefaultSettings()})
			}
			routes := make([][]string, size.routes)
			for i := range routes {
				routes[i] = slices.Clone(names)
			}
			for id := range size.lanes {
				o.Lanes = append(o.Lanes, scaler.Lane{ID: int64(id), Clusters: routes[id%size.routes], Waiting: size.waiting})
			}
			b.ReportAllocs()
			for b.Loop() {
				o.Since, o.Now = o.Now, o.Now.Add(2*second)
				for i, d := range scaler.Decide(scaler.DefaultTiming(), o) {
					o.Clusters[i].State = d.State
				}
			}
		})
	}
}
