// Package scaler decides how many consumers each cluster should have.
//
// A consumer carries one workload from claim to end. Decide reads no clock,
// does no I/O and changes none of its arguments, so a simulation runs the same
// code as the server.
package scaler

import (
	"math"
	"slices"
	"time"
)

// Decide returns a Decision for each of o.Clusters, in the same order.
func Decide(_ Timing, o Observation) []Decision {
	decisions := make([]Decision, len(o.Clusters))
	waiting := make([]int, len(o.Clusters))
	waits := make([]time.Duration, len(o.Clusters))
	for _, lane := range o.Lanes {
		var serving []int
		for i, c := range o.Clusters {
			if slices.Contains(lane.Clusters, c.Name) {
				serving = append(serving, i)
			}
		}
		left := lane.Waiting
		for n, i := range serving {
			share := int(math.Ceil(float64(left) / float64(len(serving)-n)))
			if share > 0 {
				left -= share
				waiting[i] += share
				waits[i] = max(waits[i], lane.OldestWait)
				decisions[i].Mix = append(decisions[i].Mix, LaneShare{lane.ID, float64(share)})
			}
		}
	}
	for i, c := range o.Clusters {
		d := &decisions[i]
		for j := range d.Mix {
			d.Mix[j].Share /= float64(waiting[i])
		}
		d.Cluster, d.State = c.Name, c.State
		d.Inputs.Busy = count(c.Held) + count(c.Running)
		d.Inputs.Depth = float64(waiting[i] + count(c.Held))
		d.Inputs.QueueLatencySeconds = max(waits[i], oldest(c.Held)).Seconds()
		d.Consumers, d.Reason = d.Inputs.Busy+waiting[i], ReasonBacklog
		switch {
		case d.Consumers > 0:
			d.State.Recent.ActiveAt, d.RecentChanged = o.Now, true
		case o.Now.Sub(c.State.Recent.ActiveAt) < c.Settings.Cooldown:
			d.Consumers, d.Reason = 1, ReasonCooldown
		default:
			d.Reason = ReasonIdle
		}
		if d.Consumers < c.Settings.Min {
			d.Consumers, d.Reason = c.Settings.Min, ReasonMin
		}
		if d.Consumers > c.Settings.Max {
			d.Consumers, d.Reason = c.Settings.Max, ReasonMax
		}
	}
	return decisions
}
