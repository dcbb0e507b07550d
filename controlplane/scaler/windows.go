package scaler

import "math"

// panicThreshold is the multiple of the present count at which load is a panic.
const panicThreshold = 2

// windows averages load over the stable and panic windows.
type windows struct {
	Rate        average `json:"rate"`
	Concurrency average `json:"concurrency"`
	PanickedAt  float64 `json:"panickedAt,omitempty"`
}

type average struct {
	Stable float64 `json:"stable"`
	Panic  float64 `json:"panic"`
}

// observe fades with half of each window, which gives the averages the same
// lag and noise as plain means over the whole windows.
func (w *windows) observe(s Settings, elapsed, rate, concurrency float64) {
	stable, panicked := fade(elapsed, s.StableWindow.Seconds()/2), fade(elapsed, s.PanicWindow.Seconds()/2)
	add := func(a *average, x float64) {
		a.Stable, a.Panic = x+stable*(a.Stable-x), x+panicked*(a.Panic-x)
	}
	add(&w.Rate, rate)
	add(&w.Concurrency, concurrency)
}

// size is the count under the arrival rate and concurrency signals. It follows
// the stable window. In a panic, and for a stable window after, it follows the
// panic window and does not fall.
func (w *windows) size(c clock, s Settings, current int) (int, Reason) {
	load := w.Concurrency
	if s.Signal == SignalArrivalRate {
		load = w.Rate
	}
	// An average only nears a steady load, from either side.
	const tolerance = 0.01
	consumers := func(load float64) int { return int(min(math.Ceil(load/s.Target-tolerance), math.MaxInt32)) }
	stable, panicked := consumers(load.Stable), consumers(load.Panic)
	if panicked >= panicThreshold*max(1, current) {
		w.PanickedAt = c.now
	}
	if c.now-w.PanickedAt <= s.StableWindow.Seconds() {
		return max(current, stable, panicked), ReasonPanic
	}
	return stable, ReasonDemand
}
