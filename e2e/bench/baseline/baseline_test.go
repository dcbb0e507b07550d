package baseline

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/e2e/bench/replay"
	"github.com/towline/towline/e2e/bench/trace"
)

func newHPA(behavior bool, replicas int) *hpa {
	h := &hpa{target: 70, window: 300, behavior: behavior}
	h.history.add(0, 300, replicas)
	return h
}

func TestHPAHoldsWithinTolerance(t *testing.T) {
	require.Equal(t, 10, newHPA(false, 10).sync(15, 10, 0, 76))
	require.Equal(t, 12, newHPA(false, 10).sync(15, 10, 0, 78))
}

func TestHPACountsPendingPodsAsIdleWhenRising(t *testing.T) {
	require.Equal(t, 8, newHPA(false, 8).sync(15, 4, 4, 100))
	require.Equal(t, 12, newHPA(false, 8).sync(15, 6, 2, 140))
}

func TestHPAKeepsRisingAfterASpikeUnlessItHasABehavior(t *testing.T) {
	for behavior, want := range map[bool][2]int{false: {4, 8}, true: {6, 6}} {
		h := newHPA(behavior, 2)
		first := h.sync(15, 2, 0, 280)
		require.Equal(t, want, [2]int{first, h.sync(30, first, 0, 10)})
	}
}

func TestHPAFallsToItsHighestRecentRecommendation(t *testing.T) {
	require.Equal(t, 8, newHPA(false, 8).sync(15, 10, 0, 30))
	require.Equal(t, 5, newHPA(false, 8).sync(315, 10, 0, 30))
}

func newKEDA() *keda { return &keda{target: 5, cooldown: 60, window: 300} }

func TestKEDADoublesFromZero(t *testing.T) {
	k := newKEDA()
	counts := []int{k.activate(0, 0, 100)}
	for i := range 4 {
		counts = append(counts, k.sync(float64(15*i), counts[i], 100))
	}
	require.Equal(t, []int{1, 4, 8, 16, 20}, counts)
}

func TestKEDAHoldsWithinTolerance(t *testing.T) {
	require.Equal(t, 10, newKEDA().sync(0, 10, 54))
	require.Equal(t, 12, newKEDA().sync(0, 10, 56))
}

func TestKEDADropsToZeroAfterItsCooldown(t *testing.T) {
	k := newKEDA()
	k.activate(0, 10, 1)
	require.Equal(t, 10, k.activate(60, 10, 0))
	require.Equal(t, 0, k.activate(90, 10, 0))
}

func TestScaledJobSubtractsUnfinishedJobs(t *testing.T) {
	k := kedaJob{target: 5}
	require.Equal(t, 7, k.newJobs(47, 3, 100))
	require.Equal(t, 5, k.newJobs(47, 3, 8))
}

func newKnative() *knative { return &knative{target: 7, stableWindow: 60} }

func TestKnativeFollowsTheStableWindowAndAtMostHalves(t *testing.T) {
	require.Equal(t, 8, newKnative().scale(0, 10, 50, 60))
	require.Equal(t, 5, newKnative().scale(0, 10, 7, 7))
	require.Equal(t, 5, newKnative().scale(0, 4, 30, 49))
}

func TestKnativePanicsForAStableWindow(t *testing.T) {
	k := newKnative()
	require.Equal(t, 8, k.scale(0, 4, 30, 50))
	require.Equal(t, 8, k.scale(60, 8, 7, 7))
	require.Equal(t, 4, k.scale(62, 8, 7, 7))
}

func TestProphetAddsItsMarginAndDrainsTheBacklog(t *testing.T) {
	p := prophet{margin: 1.1, targetWait: 30}
	require.Equal(t, 11, p.replicas(1, 0.1, 0))
	require.Equal(t, 21, p.replicas(1, 0.1, 40))
}

func scenario(load trace.Spikes, hours float64) replay.Scenario {
	return replay.Scenario{Trace: load.Generate(hours*trace.Hour, 1), Startup: 120, TargetWait: 30}
}

func TestSweepFindsTheCheapestSettingThatMeetsTheTarget(t *testing.T) {
	s := scenario(trace.Spikes{Between: 600, MedianDuration: 180}, 2)
	f := hpaFamily()
	best := f.Best(s)
	require.True(t, s.Meets(best.Score))
	require.Less(t, best.ConsumerSeconds, f.Default.Run(s).ConsumerSeconds)
	for target := 30; target <= 90; target += 10 {
		if o := f.dials[0].at(target).Run(s); s.Meets(o.Score) {
			require.LessOrEqual(t, best.ConsumerSeconds, o.ConsumerSeconds)
		}
	}
}

func TestTowlineMeetsHourlySpikesNearlyAsCheaplyAsTheOracle(t *testing.T) {
	s := scenario(trace.Spikes{OnTheHour: 300, Spread: 30, Between: 100, MedianDuration: 180}, 12)
	towline, oracle := s.Run(replay.NewTowline(s)).Score, oracleFamily(s).Best(s).Score
	require.True(t, s.Meets(towline))
	require.True(t, s.Meets(oracle))
	require.Less(t, towline.ConsumerSeconds, 1.15*oracle.ConsumerSeconds)
	require.False(t, s.Meets(hpaFamily().Default.Run(s).Score))
}
