package replay

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/e2e/bench/trace"
)

// script asks for a new count at each of its seconds.
type script map[float64]int

func (s script) Consumers(p *Pool) int {
	if n, ok := s[p.Now]; ok {
		return n
	}
	return p.Target()
}

// scenario is 1000 s long, so its first 200 are not scored. Jobs are pairs of submit and duration.
func scenario(jobs ...[2]float64) Scenario {
	s := Scenario{Trace: trace.Trace{Length: 1000}, Startup: 120, TargetWait: 30}
	for _, job := range jobs {
		s.Trace.Jobs = append(s.Trace.Jobs, trace.Job{Submit: job[0], Duration: job[1]})
	}
	return s
}

func TestConsumersArePaidFromTheRequestAndWorkAfterStartup(t *testing.T) {
	r := scenario([2]float64{300, 50}, [2]float64{310, 10}).Run(script{300: 1, 500: 0})
	require.Equal(t, []float64{120, 160}, r.Waits)
	require.Equal(t, Score{ConsumerSeconds: 200, IdleSeconds: 140, P95WaitSeconds: 160, P99WaitSeconds: 160}, r.Score)
}

func TestBusyConsumerIsPaidUntilItsJobEnds(t *testing.T) {
	r := scenario([2]float64{400, 300}).Run(script{200: 1, 410: 0})
	require.Equal(t, Score{ConsumerSeconds: 500, IdleSeconds: 200}, r.Score)
}

func TestNewestOrdersAreGivenUpFirst(t *testing.T) {
	r := scenario([2]float64{200, 1}).Run(script{200: 1, 250: 2, 260: 1, 400: 0})
	require.Equal(t, []float64{120}, r.Waits)
	require.InDelta(t, 210, r.ConsumerSeconds, 0)
}

func TestWarmupIsNotScored(t *testing.T) {
	r := scenario([2]float64{0, 10}, [2]float64{500, 10}).Run(script{0: 1})
	require.Equal(t, Score{ConsumerSeconds: 800, IdleSeconds: 790}, r.Score)
}

func TestJobsThatNeverStartCountAsLate(t *testing.T) {
	require.Greater(t, scenario([2]float64{990, 1}).Run(script{}).P95WaitSeconds, trace.Day)
}

func TestTowlineSeesNothingOfTheFuture(t *testing.T) {
	load := trace.Spikes{OnTheHour: 50, Spread: 30, Between: 100, MedianDuration: 180}
	waits := func(hours float64) []float64 {
		s := Scenario{Trace: load.Generate(hours*trace.Hour, 1), Startup: 120, TargetWait: 30}
		return s.Run(NewTowline(s)).Waits
	}
	require.Equal(t, waits(2)[:250], waits(3)[:250])
}
