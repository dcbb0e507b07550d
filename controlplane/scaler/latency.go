package scaler

import "math"

const (
	// plannedWait is the share of the target that work is planned to wait. The rest
	// covers starting pods, and arrivals whose time is known only to the slot.
	plannedWait = 0.6
	// nodeLateness is the seconds by which a node may be later than usual: Cluster Autoscaler
	// looks for work that often. Under a shorter target, nodes are planned to come early.
	nodeLateness = 10
	// firstHeadroom applies until the budget is experienced.
	firstHeadroom = 0.1
	// band is how many standard deviations the count may lie above what is
	// needed. A consumer given up takes a whole start-up to get back.
	band = 1.25
	// riseError is the standard deviation of a rise in arrivals, as a share of it.
	riseError = 0.85
)

// sizeByLatency is the count under SignalLatency.
func (s *sizing) sizeByLatency(c clock) (int, Reason) {
	var p plan
	step := s.horizon(c) / steps
	forecast := s.forecast(c, step)
	s.planArrivals(c, &p, &forecast, step)
	s.planConsumers(c, &p, &forecast, step)

	// Letting a peak wait saves consumers. Letting steady load wait saves none.
	steady := p.running[steps]
	for _, lasting := range p.lasting[:steps] {
		steady += forecast.steady * lasting
	}
	expected := max(steady, p.fewest(0))
	low := expected + firstHeadroom*max(0, expected-p.running[steps])
	high := low
	if b := &s.recent.Budget; b.experienced() {
		// A spare consumer saves the most late starts where the most work passes it.
		traffic := max(2, s.arrivals/(p.spread[steps]/b.clumping()+1e-3))
		safety := max(-band, b.safety()+math.Log(traffic/4)/2)
		low = max(steady, p.fewest(safety))
		high = max(low, p.fewest(safety+band))
	}
	s.inputs.Forecast, s.inputs.Headroom = expected, low-expected

	consumers := int(math.Round(min(clamp(float64(s.recent.Consumers), low, high), math.MaxInt32)))
	switch depth := s.depth(); {
	case s.learned.Weights[surge]*s.recent.Trend.Features[surge] > s.recent.Windows.Rate.Stable/4:
		return consumers, ReasonPanic
	case depth > 0 && float64(s.running)+depth > float64(s.Supply):
		return consumers, ReasonBacklog
	case expected > 1.25*float64(s.busy)+0.5:
		return consumers, ReasonForecast
	}
	return consumers, ReasonDemand
}

// forecast is the arrivals that nobody has announced, in each step.
type forecast struct {
	arrivals series
	// steady is the least of any step, and rise what the last half hour does not account for.
	steady, rise float64
}

func (s *sizing) forecast(c clock, step float64) forecast {
	trend := s.recent.Trend.rate(s.learned.Weights)
	f := forecast{steady: math.Inf(1), rise: step * max(0, trend-s.recent.Trend.Features[halfHourRate])}
	for j := 1; j <= steps; j++ {
		end := c.now + float64(j)*step
		f.arrivals[j] = max(0, s.learned.usual(c, end-step, end)+trend*step)
		f.steady = min(f.steady, f.arrivals[j])
	}
	return f
}

// planArrivals fills in the work to be started, and by when.
func (s *sizing) planArrivals(c clock, p *plan, f *forecast, step float64) {
	p.joining = f.arrivals
	p.joining[0] = s.depth()
	p.joining[1] += s.overdue(c)
	for _, d := range s.due {
		if j := math.Ceil((d.At - c.now) / step); j >= 1 && j <= steps {
			p.joining[int(j)] += d.Count
		}
	}
	var joined series
	for j := 1; j <= steps; j++ {
		joined[j] = joined[j-1] + p.joining[j]
	}
	s.arrivals = joined[steps]

	wait := clamp(s.slack(c), 0, plannedWait*s.Settings.TargetLatency.Seconds())
	oldest := s.longestWait()
	youngest := min(oldest, c.now-s.recent.ArrivedAt)
	for j := range p.owed {
		cutoff := float64(j)*step - wait
		// The backlog is taken to have come evenly.
		ripe := clamp((cutoff+oldest)/max(oldest-youngest, 1e-3), 0, 1)
		p.owed[j] = ripe*p.joining[0] + joined.at(cutoff/step)
	}
}

// planConsumers fills in the consumers to hand, how long work keeps them, and how sure all this is.
func (s *sizing) planConsumers(c clock, p *plan, f *forecast, step float64) {
	r, durations := &s.recent, &s.learned.Durations
	lead := s.lead(c)
	for j := range steps {
		ahead := float64(j) * step
		p.lasting[j] = durations.meanSurvival(ahead, ahead+step)
		p.supply[j] = float64(max(s.Supply, r.Orders.placedBy(c.now+ahead-lead)))
	}
	p.supply[steps] = math.Inf(1)

	var variance series
	p.running, variance = durations.remaining(s.Running, step)
	clumping, peakError := r.Budget.clumping()*s.learned.Hourly.clumping(), s.learned.Hourly.peakVariation()
	for j := range p.spread {
		// Consumers held at this step by new work: all of it, its peak and its rise.
		var all, peak, rise float64
		for i := 1; i <= j; i++ {
			lasting := p.lasting[j-i]
			all += f.arrivals[i] * lasting
			peak += (f.arrivals[i] - f.steady) * lasting
			rise += f.rise * lasting
		}
		p.spread[j] = math.Sqrt(variance[j] + square(clumping)*all + square(peakError*peak) + square(riseError*rise))
	}
}

func square(x float64) float64 { return x * x }
