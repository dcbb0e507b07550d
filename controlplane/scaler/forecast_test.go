package scaler_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/scaler"
)

// coarse takes fewer ticks, for tests that span days.
func coarse(w *world) *world {
	w.timing.Tick = 20 * second
	for _, c := range w.clusters {
		c.Settings.TargetLatency = minute
	}
	return w
}

func TestHourlySpikeIsMetFromItsThirdShowing(t *testing.T) {
	w := newWorld(t, "a")
	for h := range time.Duration(4) {
		w.add(60, workload{arrives: h*hour + 30*minute, duration: 3 * minute})
	}
	require.InDelta(t, 1, w.lateUntil(2*hour), 0)
	require.Zero(t, slices.Max(w.countsUntil(2*hour+27*minute)))
	w.runUntil(2*hour + 29*minute)
	require.Equal(t, scaler.ReasonForecast, w.clusters[0].decision.Reason)
	require.InDelta(t, 70, w.consumers(), 15)
	require.Zero(t, w.lateUntil(4*hour))

	// Two absences later it is forgotten.
	w.runUntil(6 * hour)
	require.Zero(t, slices.Max(w.countsUntil(8*hour)))
}

func TestSpikeThatComesEarlyOrLateIsStillMet(t *testing.T) {
	w := newWorld(t, "a")
	for h, offset := range []time.Duration{0, 14, 4, 30, 0, 20} {
		w.add(60, workload{arrives: time.Duration(h)*hour + 30*minute + offset*second, duration: 3 * minute})
	}
	w.runUntil(2 * hour)
	require.Less(t, w.lateUntil(6*hour), 0.05)
}

func TestCompressedTime(t *testing.T) {
	w := newWorld(t, "a")
	w.timing = scaler.Timing{Tick: 200 * time.Millisecond, Hour: 12 * second}
	c := w.clusters[0]
	c.startup, c.Settings.TargetLatency, c.Settings.Cooldown = 3*second, second, second
	c.Settings.StableWindow, c.Settings.PanicWindow = second, 200*time.Millisecond
	for h, offset := range []time.Duration{0, 250, 100, 300} {
		w.add(12, workload{arrives: time.Duration(h)*12*second + second + offset*time.Millisecond, duration: second})
	}
	w.runUntil(19 * second)
	require.Zero(t, w.consumers())
	w.runUntil(24 * second)
	require.GreaterOrEqual(t, c.Supply, 12, "a target this short has nodes come early")
	require.Zero(t, w.lateUntil(30*second))
	require.Zero(t, w.consumers())
	require.Zero(t, w.lateUntil(43*second))
	require.InDelta(t, 3, c.decision.Inputs.NodeStartupSeconds, 0)
}

func TestDailySpikeIsMetFromItsSecondShowing(t *testing.T) {
	w := coarse(newWorld(t, "a"))
	w.add(1, workload{duration: minute})
	for day := range time.Duration(3) {
		w.add(60, workload{arrives: day*24*hour + 2*hour, duration: 3 * minute})
	}
	w.runUntil(3 * hour)
	require.Zero(t, slices.Max(w.countsUntil(25*hour+55*minute)))
	require.Zero(t, w.lateUntil(51*hour))
}

func TestScheduledWorkIsMetAtOnceAndCountedOnce(t *testing.T) {
	w := newWorld(t, "a")
	w.clusters[0].startup = 5 * minute
	w.add(1, workload{duration: 3 * minute}) // measures the start-up
	for h := range time.Duration(4) {
		w.add(30, workload{lane: 2, arrives: h*hour + 30*minute, duration: 3 * minute, announced: true})
	}
	w.runUntil(24 * minute)
	require.Zero(t, w.consumers())
	w.runUntil(27 * minute)
	require.EqualValues(t, 2, w.clusters[0].decision.Mix[0].Lane)
	require.Greater(t, w.clusters[0].decision.Mix[0].Share, 0.95)
	require.Zero(t, w.lateUntil(3*hour))
	require.InDelta(t, 31, slices.Max(w.countsUntil(4*hour)), 2)
}

func TestMixFollowsTheTimeOfHour(t *testing.T) {
	w := coarse(newWorld(t, "a"))
	w.stream(0, 3*hour, minute, minute)
	for h := range time.Duration(3) {
		w.add(60, workload{lane: 2, arrives: h*hour + 32*minute, duration: minute})
	}
	w.runUntil(2*hour + 15*minute)
	require.Equal(t, []scaler.LaneShare{{Lane: 1, Share: 1}}, w.clusters[0].decision.Mix)
	w.runUntil(2*hour + 31*minute)
	first := w.clusters[0].decision.Mix[0]
	require.EqualValues(t, 2, first.Lane)
	require.Greater(t, first.Share, 0.8)
}

func TestHeadroomIsLearnedFromLateStarts(t *testing.T) {
	// The same mean load, one at a time or in clumps.
	run := func(clump int, length time.Duration) (headroom, late float64) {
		w, rng := coarse(newWorld(t, "a")), rand.New(rand.NewPCG(1, 1))
		for at := time.Duration(0); at < length; at += time.Duration(rng.ExpFloat64() * float64(clump) * float64(30*second)) {
			w.add(clump, workload{arrives: at, duration: time.Duration(rng.ExpFloat64() * float64(3*minute))})
		}
		w.runUntil(24 * hour)
		late = w.lateUntil(length - hour)
		return w.clusters[0].decision.Inputs.Headroom, late
	}
	smoothHeadroom, smoothLate := run(1, 48*hour)
	clumpedHeadroom, clumpedLate := run(5, 120*hour) // clumps make a share noisier
	require.Greater(t, clumpedHeadroom, 2*smoothHeadroom)
	require.InDelta(t, 0.03, smoothLate, 0.02)
	require.InDelta(t, 0.03, clumpedLate, 0.02)
}

func TestSparseWorkKeepsAConsumerPastTheCooldown(t *testing.T) {
	w := coarse(newWorld(t, "a"))
	w.stream(0, 24*hour, 17*minute, minute)
	w.runUntil(12 * hour)
	require.Zero(t, w.lateUntil(24*hour))
	w.runUntil(37 * hour)
	require.Zero(t, w.consumers())
}

func TestForeseenSpikesKeepNoConsumerBetweenThem(t *testing.T) {
	w := coarse(newWorld(t, "a"))
	for h := range time.Duration(12) {
		w.add(20, workload{arrives: h*hour + 30*minute, duration: minute})
	}
	w.runUntil(11 * hour)
	require.Zero(t, w.consumers())
}
