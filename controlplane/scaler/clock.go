package scaler

import (
	"math"
	"time"
)

// clock is one tick's time and the fleet's Timing, in seconds.
type clock struct {
	now, since float64
	tick, hour float64
	// slots is how many slots the hour is learned in, and slot their length.
	slots int64
	slot  float64
}

func newClock(t Timing, o Observation) clock {
	const finestSlots = 360
	c := clock{now: unix(o.Now), tick: t.Tick.Seconds(), hour: t.Hour.Seconds()}
	c.since = c.now - c.tick
	if !o.Since.IsZero() && o.Since.Before(o.Now) {
		c.since = unix(o.Since)
	}
	c.slots = max(1, min(finestSlots, int64(t.Hour/t.Tick)))
	c.slot = c.hour / float64(c.slots)
	return c
}

func (c clock) day() float64 { return 24 * c.hour }

// jitter is how many slots early or late timed work may come: about a minute.
func (c clock) jitter() int64 { return min(max(2, c.slots/60), (c.slots-1)/2) }

// learningInterval is how often Learned is replaced.
func (c clock) learningInterval() float64 { return c.hour / 60 }

// learningLag is the longest that an arrival takes to reach Learned.
func (c clock) learningLag() float64 {
	return float64(c.jitter()+2)*c.slot + c.learningInterval() + c.tick
}

// overlap is how much of a slot lies between two times.
func (c clock) overlap(slot int64, from, to float64) float64 {
	return max(0, min(to, float64(slot+1)*c.slot)-max(from, float64(slot)*c.slot))
}

// slotAt numbers slots from 1970.
func (c clock) slotAt(t float64) int64 { return int64(math.Floor(t / c.slot)) }

func unix(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// fade is what is left, after a time, of a memory with the given time constant.
func fade(elapsed, memory float64) float64 { return math.Exp(-elapsed / memory) }

func clamp(x, low, high float64) float64 { return max(low, min(x, high)) }
