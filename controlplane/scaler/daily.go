package scaler

import (
	"cmp"
	"slices"
	"sort"
)

// maxBursts bounds the state. The smallest bursts are forgotten first.
const maxBursts = 192

// daily is the last day's bursts that the hourly pattern did not explain, such
// as a run at midnight. The slow swing between day and night needs no memory:
// over one node start-up, the trend follows it.
type daily struct {
	// Bursts is in order of Slot.
	Bursts []burst `json:"bursts,omitempty"`
	// Of the Tried arrivals in bursts seen once, Repeated came again next day.
	Tried    float64 `json:"tried,omitempty"`
	Repeated float64 `json:"repeated,omitempty"`
}

type burst struct {
	// Slot is when it would come again.
	Slot  int64   `json:"s"`
	Count float32 `json:"n"`
	// Proven is the part of Count that came the day before as well.
	Proven float32 `json:"p,omitempty"`
}

// from returns the bursts at or after a slot.
func (d *daily) from(slot int64) []burst {
	return d.Bursts[sort.Search(len(d.Bursts), func(i int) bool { return d.Bursts[i].Slot >= slot }):]
}

// expected trusts a burst's unproven part as far as earlier ones have earned,
// and more if it dwarfs those that failed.
func (d *daily) expected(b burst) float64 {
	trust := (d.Repeated + float64(b.Count)) / (d.Tried + float64(b.Count))
	return float64(b.Proven) + trust*float64(b.Count-b.Proven)
}

// learn takes one slot's count, and what was usual for it. It needs its own copy of Bursts.
func (d *daily) learn(c clock, slot int64, count, usual float64) {
	const dailyFade = 0.8
	slotsADay := 24 * c.slots
	if slot%slotsADay == 0 {
		d.Tried, d.Repeated = dailyFade*d.Tried, dailyFade*d.Repeated
	}
	isBurst := count > 2*(usual+noise(usual))
	d.Bursts = d.from(slot - 1)
	var yesterday float32
	for _, b := range d.Bursts {
		if b.Slot > slot+1 {
			break
		}
		yesterday = max(yesterday, b.Count)
		if unproven := float64(b.Count - b.Proven); b.Slot == slot && b.Proven == 0 {
			d.Tried += unproven
			d.Repeated += clamp(count-usual, 0, unproven)
		}
	}
	if !isBurst {
		return
	}
	d.Bursts = append(d.Bursts, burst{slot + slotsADay, float32(count), min(float32(count), yesterday)})
	if len(d.Bursts) > maxBursts {
		smallest := slices.MinFunc(d.Bursts, func(a, b burst) int { return cmp.Compare(d.expected(a), d.expected(b)) })
		d.Bursts = slices.DeleteFunc(d.Bursts, func(b burst) bool { return b == smallest })
	}
}
