package baseline

import (
	"math"

	"github.com/towline/towline/e2e/bench/replay"
)

// oracle knows every arrival and duration. It asks, one start-up early, for a
// share of the consumers that would start each job after a fixed delay.
type oracle struct {
	peaks []int // for each second, the most jobs running within a start-up of it
	share float64
}

func (o oracle) Consumers(p *replay.Pool) int {
	peak := 0
	if second := int(p.Now); second < len(o.peaks) {
		peak = o.peaks[second]
	}
	// Work that was left waiting must not be stranded by the plan.
	return max(int(math.Round(o.share*float64(peak))), min(p.Waiting(), 1), p.Busy)
}

func comingPeaks(s replay.Scenario, delay float64) []int {
	ahead := int(math.Ceil(s.Startup))
	seconds := int(s.Trace.Length+delay) + 2
	changes := make([]int, seconds+ahead)
	for _, job := range s.Trace.Jobs {
		changes[int(job.Submit+delay)]++
		if end := int(job.Submit+delay+job.Duration) + 1; end < len(changes) {
			changes[end]--
		}
	}
	peaks := make([]int, seconds)
	var window recentMax
	running := 0
	for second, change := range changes {
		running += change
		peaks[max(0, second-ahead)] = window.add(float64(second), float64(ahead+1), running)
	}
	return peaks
}
