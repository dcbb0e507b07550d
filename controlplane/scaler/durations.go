package scaler

import "math"

// Run times fall in bins, four to each doubling, from 0 to about 36 hours.
const (
	binsPerDoubling = 4
	durationBins    = 17 * binsPerDoubling
	// durationMemory is how many finished workloads the estimate rests on.
	durationMemory = 2000
)

// durations is how long workloads run. Its inverse is a consumer's rate.
type durations struct {
	Finished [durationBins]float32 `json:"finished"`
	// Ended is the share of workloads that end before each bin's upper edge.
	Ended [durationBins]float32 `json:"ended"`
	// Usual is how many were running, on average, as the remembered ones finished.
	Usual float32 `json:"usual,omitempty"`
}

// durationBin returns a run time's bin and how far through the bin it lies.
// A float's exponent and leading bits are such a scale already, at a fraction
// of the cost of a logarithm.
func durationBin(seconds float64) (bin int, through float64) {
	const restBits = 50
	bits := math.Float64bits(1+max(0, seconds)) - math.Float64bits(1)
	if bin = int(bits >> restBits); bin >= durationBins {
		return durationBins - 1, 1
	}
	return bin, float64(bits&(1<<restBits-1)) / (1 << restBits)
}

func binEdge(bin int) float64 {
	return float64(int(1)<<(bin/binsPerDoubling))*(1+float64(bin%binsPerDoubling)/binsPerDoubling) - 1
}

// learn updates the Kaplan-Meier estimate. Running work counts as having
// lasted at least its age; without it, the first workloads to finish would
// make all work look short. Only the excess over the usual number counts: the
// rest is matched by finished work whose start has been forgotten, and would
// make all work look long.
func (d *durations) learn(finished tally, running []Cohort) {
	for _, e := range finished {
		d.Finished[e.Key] += float32(e.N)
	}
	total := float32(0)
	for _, n := range d.Finished {
		total += n
	}
	keep, now := durationMemory/max(total, durationMemory), float32(count(running))
	d.Usual = now + keep*(d.Usual-now)
	excess := max(0, now-d.Usual)
	var unfinished [durationBins]float32
	for _, c := range running {
		bin, _ := durationBin(c.Age.Seconds())
		unfinished[bin] += float32(c.Count) * excess / max(now, 1)
	}

	// One imagined workload that never ends keeps thin evidence cautious.
	atRisk := total + excess + 1
	surviving := float32(1)
	for bin, ended := range d.Finished {
		surviving *= 1 - ended/max(ended+1, atRisk-unfinished[bin]/2)
		atRisk -= ended + unfinished[bin]
		d.Ended[bin] = 1 - surviving
		d.Finished[bin] *= keep
	}
}

// survival is the share of workloads that run longer than a time.
func (d *durations) survival(seconds float64) float64 {
	bin, through := durationBin(seconds)
	before := 0.0
	if bin > 0 {
		before = float64(d.Ended[bin-1])
	}
	return max(1e-6, 1-before-through*(float64(d.Ended[bin])-before))
}

// meanSurvival averages survival between two run times.
func (d *durations) meanSurvival(from, to float64) float64 {
	area, at, level := 0.0, from, d.survival(from)
	for bin, _ := durationBin(from); at < to; bin++ {
		next := to
		if bin < durationBins {
			next = min(to, binEdge(bin+1))
		}
		nextLevel := d.survival(next)
		area += (next - at) * (level + nextLevel) / 2
		at, level = next, nextLevel
	}
	return area / (to - from)
}

// rate is how many workloads a busy consumer finishes a second, or 0 if none has.
func (d *durations) rate() float64 {
	var n, seconds float64
	for bin, ended := range d.Finished {
		n += float64(ended)
		seconds += float64(ended) * (binEdge(bin) + binEdge(bin+1)) / 2
	}
	if n == 0 {
		return 0
	}
	return n / seconds
}

// remaining is the mean and variance of how many running workloads last each step.
func (d *durations) remaining(running []Cohort, step float64) (mean, variance series) {
	var bins [durationBins]struct{ count, ages float64 }
	for _, c := range running {
		age := c.Age.Seconds()
		bin, _ := durationBin(age)
		bins[bin].count += float64(c.Count)
		bins[bin].ages += float64(c.Count) * age
	}
	for i := range bins {
		count := bins[i].count
		if count == 0 {
			continue
		}
		age := bins[i].ages / count
		survived := d.survival(age)
		for j := range mean {
			lasts := min(1, d.survival(age+float64(j)*step)/survived)
			mean[j] += count * lasts
			variance[j] += count * lasts * (1 - lasts)
		}
	}
	return mean, variance
}
