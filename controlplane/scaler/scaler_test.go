package scaler_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/scaler"
)

const (
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
)

func TestBacklogRaisesTheCountAtTheFirstTick(t *testing.T) {
	w := newWorld(t, "a")
	w.add(40, workload{duration: minute})
	w.tick()
	d := w.clusters[0].decision
	require.Equal(t, 44, d.Consumers, "the backlog and 10% headroom")
	require.Equal(t, scaler.ReasonBacklog, d.Reason)
	require.Equal(t, []scaler.LaneShare{{Lane: 1, Share: 1}}, d.Mix)
	require.InDelta(t, 40, d.Inputs.Depth, 0)
	require.InDelta(t, 40, d.Inputs.Forecast, 0.1)
	require.InDelta(t, 4, d.Inputs.Headroom, 0.1)
	require.InDelta(t, 2, d.Inputs.QueueLatencySeconds, 0)
	require.InDelta(t, 120, d.Inputs.NodeStartupSeconds, 0)
}

func TestPendingConsumersCountAsSupply(t *testing.T) {
	w := newWorld(t, "a")
	w.clusters[0].ceiling = 0
	w.add(1, workload{duration: minute})
	require.Equal(t, 1, slices.Max(w.countsUntil(20*minute)))
	require.Equal(t, scaler.ReasonCannotGrow, w.clusters[0].decision.Reason)
	require.InDelta(t, 1200, w.clusters[0].decision.Inputs.QueueLatencySeconds, 0)
}

func TestOneBatchIsNotTakenForARate(t *testing.T) {
	w := newWorld(t, "a")
	w.add(200, workload{duration: minute})
	require.LessOrEqual(t, slices.Max(w.countsUntil(10*minute)), 220)
	require.Zero(t, slices.Max(w.countsUntil(3*hour)))
}

func TestBusyConsumerOutlastsTheCooldown(t *testing.T) {
	w := newWorld(t, "a")
	w.add(1, workload{duration: hour})
	w.add(2, workload{duration: minute})
	w.runUntil(2 * minute)
	require.Equal(t, 3, w.consumers())
	w.runUntil(20 * minute)
	require.Equal(t, []int{1}, slices.Compact(w.countsUntil(hour)))
	require.Equal(t, 1, w.clusters[0].decision.Inputs.Running)
}

func TestCountHoldsStillUnderSteadyLoad(t *testing.T) {
	for signal, target := range map[scaler.Signal]float64{
		scaler.SignalLatency: 0, scaler.SignalConcurrency: 1, scaler.SignalArrivalRate: 0.05,
	} {
		t.Run(string(signal), func(t *testing.T) {
			w := newWorld(t, "a")
			w.clusters[0].Settings.Signal, w.clusters[0].Settings.Target = signal, target
			w.stream(0, hour, 2*second, 20*second) // ten consumers' worth
			w.runUntil(20 * minute)
			w.waits = nil
			counts := w.countsUntil(50 * minute)
			require.GreaterOrEqual(t, slices.Min(counts), 10)
			require.LessOrEqual(t, slices.Max(counts), 14)
			require.LessOrEqual(t, slices.Max(counts)-slices.Min(counts), 1)
			if signal != scaler.SignalArrivalRate { // which is blind to the backlog of a cold start
				require.Less(t, slices.Max(w.waits), 30*second)
			}
		})
	}
}

func TestFallsToZeroAfterTheCooldown(t *testing.T) {
	w := newWorld(t, "a")
	w.add(1, workload{duration: minute})
	w.runUntil(7 * minute)
	require.Equal(t, 1, w.consumers())
	require.Equal(t, scaler.ReasonCooldown, w.clusters[0].decision.Reason)
	w.runUntil(8*minute + 10*second)
	require.Zero(t, w.consumers())
	require.Equal(t, scaler.ReasonIdle, w.clusters[0].decision.Reason)
}

func TestSleepingClusterHasNothingToStore(t *testing.T) {
	w := newWorld(t, "a")
	w.clusters[0].Settings.Min = 2
	w.stream(0, 5*minute, 5*second, minute)
	w.runUntil(20 * minute)
	asleep := w.clusters[0].decision
	require.False(t, asleep.RecentChanged || asleep.LearnedChanged)
	require.Equal(t, scaler.ReasonMin, asleep.Reason)
	w.runUntil(40 * minute)
	require.Equal(t, asleep, w.clusters[0].decision)
}

func TestMinAndMaxBoundTheCount(t *testing.T) {
	w := newWorld(t, "a")
	w.clusters[0].Settings.Min, w.clusters[0].Settings.Max = 2, 5
	w.add(50, workload{arrives: minute, duration: minute})
	require.Equal(t, []int{2, 5}, slices.Compact(w.countsUntil(5*minute)))
	require.Equal(t, scaler.ReasonMax, w.clusters[0].decision.Reason)
}

func TestBurstCapacityStandsIdleWhileActive(t *testing.T) {
	w := newWorld(t, "a")
	w.clusters[0].Settings.BurstCapacity = 7
	w.add(3, workload{duration: 10 * minute})
	w.runUntil(5 * minute)
	require.Equal(t, 10, w.consumers())
	require.Equal(t, scaler.ReasonBurstCapacity, w.clusters[0].decision.Reason)
	w.runUntil(20 * minute)
	require.Zero(t, w.consumers())
}

func TestActivation(t *testing.T) {
	start := func(waiting int) *world {
		w := newWorld(t, "a")
		w.clusters[0].Settings.Activation = 3
		w.add(waiting, workload{duration: minute})
		return w
	}
	t.Run("needs more than the threshold", func(t *testing.T) {
		require.Equal(t, []int{4}, start(4).countsUntil(2*second))
	})
	t.Run("or work older than the target", func(t *testing.T) {
		w := start(3)
		require.Zero(t, slices.Max(w.countsUntil(30*second)))
		require.Equal(t, scaler.ReasonBelowActivation, w.clusters[0].decision.Reason)
		require.Equal(t, []int{3}, w.countsUntil(32*second))
	})
}

func TestShortWorkNeedsFewerConsumersOnceItsRateIsLearned(t *testing.T) {
	w := newWorld(t, "a")
	w.add(100, workload{duration: 2 * second})
	w.add(300, workload{arrives: 20 * minute, duration: 2 * second})
	require.GreaterOrEqual(t, slices.Max(w.countsUntil(10*minute)), 100)
	require.InDelta(t, 70, slices.Max(w.countsUntil(21*minute)), 30)
	require.InDelta(t, 0.5, w.clusters[0].decision.Inputs.ConsumerRate, 0.1)
}

func TestRunTimesAreNotOverstatedInALargeCluster(t *testing.T) {
	w, rng := newWorld(t, "a"), rand.New(rand.NewPCG(1, 1))
	w.clusters[0].Settings.Max = 10_000
	for at := time.Duration(0); at < 30*minute; at += minute / 1000 { // a thousand consumers' worth
		w.add(1, workload{arrives: at, duration: time.Duration(rng.ExpFloat64() * float64(minute))})
	}
	w.runUntil(29 * minute)
	require.InEpsilon(t, 1000, w.clusters[0].decision.Inputs.Forecast, 0.1)
}

func TestWorkAboutToEndIsCountedOn(t *testing.T) {
	countAt := func(arrives time.Duration) int {
		w := newWorld(t, "a")
		w.add(100, workload{duration: 10 * minute})
		w.add(20, workload{arrives: 30 * minute, duration: 10 * minute}) // they run from 32 to 42
		w.add(20, workload{arrives: arrives, duration: 10 * minute})
		w.runUntil(arrives)
		return w.consumers()
	}
	require.GreaterOrEqual(t, countAt(34*minute), 40)
	require.Less(t, countAt(41*minute+30*second), 30)
}

func TestPanicWindowRisesAtOnceAndHolds(t *testing.T) {
	w := newWorld(t, "a")
	c := w.clusters[0]
	c.Settings.Signal, c.Settings.Target, c.fixed = scaler.SignalArrivalRate, 0.1, 1000
	w.stream(0, 20*minute, 2*second, 2*second)
	w.stream(10*minute, 10*minute+20*second, second/5, 2*second)
	w.runUntil(10*minute - 2*second)
	require.Equal(t, 5, w.consumers())
	w.runUntil(10*minute + 10*second)
	require.Greater(t, w.consumers(), 50)
	require.Equal(t, scaler.ReasonPanic, c.decision.Reason)
	require.Greater(t, slices.Min(w.countsUntil(11*minute)), 50)
	w.runUntil(15 * minute)
	require.Equal(t, 5, w.consumers())
}

func TestValidateNamesTheBadSetting(t *testing.T) {
	require.NoError(t, scaler.DefaultSettings().Validate())
	for message, spoil := range map[string]func(*scaler.Settings){
		"min must not be negative":                           func(s *scaler.Settings) { s.Min = -1 },
		"max must not be negative":                           func(s *scaler.Settings) { s.Max = -1 },
		"min must not be above max (1000)":                   func(s *scaler.Settings) { s.Min = 1001 },
		"targetLatency must be above zero":                   func(s *scaler.Settings) { s.TargetLatency = 0 },
		"signal must be latency, arrivalRate or concurrency": func(s *scaler.Settings) { s.Signal = "cpu" },
		"target must be above zero for signal concurrency":   func(s *scaler.Settings) { s.Signal, s.Target = scaler.SignalConcurrency, math.NaN() },
		"burstCapacity must not be negative":                 func(s *scaler.Settings) { s.BurstCapacity = -1 },
		"activation must not be negative":                    func(s *scaler.Settings) { s.Activation = -1 },
		"cooldown must not be negative":                      func(s *scaler.Settings) { s.Cooldown = -1 },
		"panicWindow must not be longer than stableWindow":   func(s *scaler.Settings) { s.PanicWindow = hour },
	} {
		settings := scaler.DefaultSettings()
		spoil(&settings)
		require.EqualError(t, settings.Validate(), message)
	}
}
