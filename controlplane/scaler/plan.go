package scaler

import "math"

// steps is how many parts the time until new nodes arrive is planned in.
const steps = 12

// series has a value for now and for the end of each step.
type series [steps + 1]float64

// at interpolates between steps.
func (s *series) at(step float64) float64 {
	step = clamp(step, 0, steps)
	j := min(int(step), steps-1)
	return s[j] + (step-float64(j))*(s[j+1]-s[j])
}

// plan is the work expected until consumers asked for now would be ready.
type plan struct {
	// joining is the work that joins the queue in each step; at 0, the backlog.
	joining series
	// owed is how much of all that must have started, to keep the target.
	owed series
	// running is how much of what runs now still will, given its age.
	running series
	// lasting is the share of one step's starts that still run so many steps later.
	lasting series
	// spread is the standard deviation of the consumers needed.
	spread series
	// supply is the consumers that are here or on their way. At the last step
	// there can be any number.
	supply series
}

// play runs the queue forward with so many consumers. For each step it returns
// the consumers in use, plus the work that is late, less the work that started early.
func (p *plan) play(consumers float64) (load series) {
	var starts series
	queue, started := p.joining[0], 0.0
	for j := 1; j <= steps; j++ {
		queue += p.joining[j]
		busy := p.running[j]
		for i := 1; i < j; i++ {
			busy += starts[i] * p.lasting[j-i]
		}
		starts[j] = clamp((min(consumers, p.supply[j])-busy)/p.lasting[0], 0, queue)
		queue, started = queue-starts[j], started+starts[j]
		late := p.owed[j] - started
		load[j] = busy + (starts[j]+late)*p.lasting[0]
	}
	return load
}

// needed is the most consumers that the work could use at any step, had it so
// many, with headroom of so many standard deviations.
func (p *plan) needed(consumers, safety float64) float64 {
	load, peak := p.play(consumers), 0.0
	for j := 1; j <= steps; j++ {
		peak = max(peak, min(load[j]+safety*p.spread[j], p.supply[j]))
	}
	return peak
}

// fewest is the least count that needs no more than itself. More consumers
// start work sooner and leave less for later, so bisection finds it.
func (p *plan) fewest(safety float64) float64 {
	low := p.needed(math.Inf(1), safety)
	high := p.needed(low, safety)
	for high-low > 0.2+low/500 {
		middle := (low + high) / 2
		if needed := p.needed(middle, safety); needed > middle {
			low, high = middle, min(high, needed)
		} else {
			low, high = max(low, needed), middle
		}
	}
	return high
}
