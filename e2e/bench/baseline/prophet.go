package baseline

import "github.com/towline/towline/e2e/bench/replay"

const prophetTick = 15

// prophet follows ProphetStor's white paper: the highest arrival rate forecast
// for the near future, over one consumer's capacity, plus a margin. The paper
// gives no forecaster, horizon, capacity estimator or damping, so those are ours.
type prophet struct {
	forecast forecaster
	// margin multiplies the count: 1.1 is the paper's 10%.
	margin     float64
	startup    float64
	targetWait float64
	window     float64
	history    recentMax
}

// forecaster predicts the arrivals in a minute of the trace.
type forecaster interface {
	observe(p *replay.Pool)
	arrivals(minute int) float64
}

func (s *prophet) Consumers(p *replay.Pool) int {
	if !every(prophetTick, p) {
		return p.Target()
	}
	s.forecast.observe(p)
	if p.Finished == 0 || p.BusySeconds == 0 {
		return max(1, p.Busy+p.Waiting())
	}
	peak := 0.0
	for minute := int(p.Now / 60); minute <= int((p.Now+s.startup+prophetTick)/60); minute++ {
		peak = max(peak, s.forecast.arrivals(minute)/60)
	}
	capacity := float64(p.Finished) / p.BusySeconds
	return s.history.add(p.Now, s.window, s.replicas(peak, capacity, p.Waiting()))
}

func (s *prophet) replicas(rate, capacity float64, waiting int) int {
	drain := float64(waiting) / (1 + capacity*s.targetWait)
	return max(1, ceil(s.margin*rate/capacity+drain))
}

// seasonal is additive Holt-Winters with no trend and a season of an hour.
type seasonal struct {
	// smoothing is the weight of the newest minute in the level.
	smoothing float64
	level     float64
	season    [60]float64
	arrived   int
}

func (f *seasonal) observe(p *replay.Pool) {
	const seasonSmoothing = 0.1
	if !every(60, p) || p.Now == 0 {
		return
	}
	count := float64(p.Arrived - f.arrived)
	f.arrived = p.Arrived
	season := &f.season[(int(p.Now/60)-1)%60]
	f.level += f.smoothing * (count - *season - f.level)
	*season += seasonSmoothing * (count - f.level - *season)
}

func (f *seasonal) arrivals(minute int) float64 { return f.level + f.season[minute%60] }

// perfect holds the true count of each minute.
type perfect []float64

func perfectForecast(s replay.Scenario) perfect {
	counts := make(perfect, int(s.Trace.Length/60)+1)
	for _, job := range s.Trace.Jobs {
		counts[int(job.Submit/60)]++
	}
	return counts
}

func (perfect) observe(*replay.Pool) {}

func (f perfect) arrivals(minute int) float64 {
	if minute >= len(f) {
		return 0
	}
	return f[minute]
}
