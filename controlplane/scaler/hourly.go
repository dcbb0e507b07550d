package scaler

import (
	"math"
	"slices"
)

// hourlyMemory is how many hours a slot's mean rests on.
const hourlyMemory = 48

// hourly is the arrivals usual in each slot of the hour.
//
// One burst teaches it almost nothing. A change that shows two hours running
// replaces what it knew, so a new spike is expected at its third showing and
// one that has gone is dropped after two absences.
type hourly struct {
	Mean []float32 `json:"mean"`
	// Hours is how many hours each mean rests on.
	Hours []uint8 `json:"hours"`
	// Last and Previous are each slot's two latest counts.
	Last     []float32 `json:"last"`
	Previous []float32 `json:"previous"`
	// Level is the mean of all slots.
	Level float64 `json:"level"`
	// Fit is the slope of real counts on the pattern's shape.
	Fit ratio `json:"fit"`
	// PeakError is the relative variance of a peak's size or earliness, beyond chance.
	PeakError ratio `json:"peakError"`
	// Dispersion is the variance of counts between peaks over their mean: 1 if
	// workloads come one at a time, and about n if they come n at a time.
	Dispersion ratio `json:"dispersion"`
}

// ratio is of two sums that fade together.
type ratio struct {
	Over  float64 `json:"over"`
	Under float64 `json:"under"`
}

func (r *ratio) add(keep, over, under float64) {
	r.Over, r.Under = keep*r.Over+over, keep*r.Under+under
}

func (h hourly) clone(slots int64) hourly {
	if h.Mean == nil {
		counts := func() []float32 { return make([]float32, slots) }
		return hourly{Mean: counts(), Hours: make([]uint8, slots), Last: counts(), Previous: counts()}
	}
	h.Mean, h.Hours = slices.Clone(h.Mean), slices.Clone(h.Hours)
	h.Last, h.Previous = slices.Clone(h.Last), slices.Clone(h.Previous)
	return h
}

// trust is how much of the pattern's shape has come true. Where the shape is
// only noise it falls to zero, which leaves a flat level.
func (h *hourly) trust() float64 { return clamp((h.Fit.Over+1)/(h.Fit.Under+1), 0, 1) }

// peakVariation is the standard deviation of a peak's size, as a share of it.
func (h *hourly) peakVariation() float64 {
	return math.Sqrt(max(0, h.PeakError.Over) / (h.PeakError.Under + 1))
}

// clumping multiplies the standard deviation of arrivals.
func (h *hourly) clumping() float64 {
	const prior = 50 // arrivals that came one at a time
	return math.Sqrt(max(1, (h.Dispersion.Over+prior)/(h.Dispersion.Under+prior)))
}

// expected is the arrivals forecast for a slot.
func (h *hourly) expected(slot int64, trust float64) float64 {
	if len(h.Mean) == 0 {
		return 0
	}
	i := slot % int64(len(h.Mean))
	if h.Hours[i] == 0 {
		return h.Level
	}
	// What stands clear of chance needs no trust.
	mean, chance := float64(h.Mean[i]), noise(h.Level)
	return mean - (1-trust)*clamp(mean-h.Level, -chance, chance)
}

// noise is how far chance takes a count from its mean.
func noise(mean float64) float64 { return 1 + 3*math.Sqrt(max(0, mean)) }

// stretch is a slot and its neighbours. Timed work comes a little early or
// late, so a slot is judged together with them.
type stretch struct {
	width float64
	// usual, now and before are totals: expected, this hour's and last hour's.
	usual, now, before       float64
	medianNow, highestBefore float64
	// lead is how far this hour was ahead of the pattern by the middle slot.
	lead float64
}

func (h *hourly) around(c clock, slot int64) stretch {
	var s stretch
	counts := make([]float64, 0, 16)
	for near := slot - c.jitter(); near <= slot+c.jitter(); near++ {
		now, before := float64(h.Last[near%c.slots]), float64(h.Previous[near%c.slots])
		s.usual, s.now, s.before = s.usual+h.expected(near, 1), s.now+now, s.before+before
		s.highestBefore = max(s.highestBefore, before)
		counts = append(counts, now)
		if near == slot {
			s.lead = s.now - s.usual
		}
	}
	slices.Sort(counts)
	s.width, s.medianNow = float64(len(counts)), counts[len(counts)/2]
	return s
}

// learn takes one slot's count, and judges the slot whose stretch that completes.
// Drift is how far counts have lately been above the pattern, which tells a
// busy time of day from a change in the pattern.
func (h *hourly) learn(c clock, slot int64, count, drift float64) {
	h.Previous[slot%c.slots], h.Last[slot%c.slots] = h.Last[slot%c.slots], float32(count)
	slot -= c.jitter()
	i, mean, around := slot%c.slots, h.expected(slot, 1), h.around(c, slot)
	count = float64(h.Last[i])
	usual := max(0, around.usual+around.width*drift)

	keep := 1 - 1/float64(24*c.slots)
	shape := around.usual - around.width*h.Level
	came := min(around.now, 2*max(usual, around.usual)+noise(usual)) - around.width*(h.Level+drift)
	h.Fit.add(keep, shape*came, shape*shape)
	h.PeakError.add(keep, 0, 0)
	// A peak that stays away altogether says nothing about its size when it comes.
	if mean > h.Level+noise(h.Level) && around.now > around.usual/4 {
		miss := min(max(math.Abs(around.now-usual), around.lead-around.width/2*drift), around.usual)
		h.PeakError.add(1, mean*(square(miss)-around.usual)/square(around.usual), mean)
	}

	if h.Hours[i] > 0 && max(mean, around.highestBefore) < max(count/2, h.Level+drift+noise(h.Level+drift)) {
		// No headroom is kept for a batch much larger than this.
		const largestClump = 30
		h.Dispersion.add(keep, square(min(math.Abs(count-around.medianNow), largestClump)), count)
	}

	rose := min(around.now, around.before) > usual+noise(usual)
	fell := max(around.now, around.before) < min(usual-noise(usual), usual/2)
	if h.Hours[i] > 0 && (rose || fell) {
		// Only as much as came in both hours is believed.
		repeated := min(around.now, around.before) / max(1, around.now+around.before)
		h.Mean[i], h.Hours[i] = float32(repeated*(count+float64(h.Previous[i]))), 2
		return
	}
	local := min(h.Level+drift, around.medianNow)
	credible := max(mean, h.Level, around.highestBefore, local)
	believed := min(count, credible+noise(credible))
	if h.Hours[i] == 0 {
		believed = min(believed, 4*credible)
	} else {
		// A long burst is the trend's to follow.
		believed = max(0, believed-max(0, local-max(mean, h.Level)-noise(h.Level)))
	}
	h.Hours[i] = min(h.Hours[i]+1, hourlyMemory)
	h.Mean[i] = float32(mean + (believed-mean)/float64(h.Hours[i]))
}

// settle finishes a run of calls to learn.
func (h *hourly) settle() {
	h.Level = 0
	for _, mean := range h.Mean {
		h.Level += float64(mean) / float64(len(h.Mean))
	}
}

// overdue is the part of a usual peak that has not come yet. Without it, a
// spike that is seconds late would find its consumers just given up.
type overdue struct {
	Count float64 `json:"n"`
	// PeakAt is when the pattern was last at a peak.
	PeakAt float64 `json:"at"`
}

// observe takes the pattern's rate over an interval that ended at a time.
func (o *overdue) observe(c clock, at, level, rate, elapsed, arrived float64) {
	const patience = 3 // slots
	if rate*c.slot > level+noise(level) {
		o.Count, o.PeakAt = o.Count+rate*elapsed, at
	}
	if o.Count = max(0, o.Count-arrived); at-o.PeakAt > patience*c.slot {
		*o = overdue{}
	}
}
