package baseline

import "github.com/towline/towline/e2e/bench/replay"

const (
	knativeTick  = 2
	knativeGrace = 30
)

// knative is the Knative Pod Autoscaler.
type knative struct {
	// target is the load for one pod: concurrency or, with perSecond, arrivals.
	target       float64
	perSecond    bool
	stableWindow int

	totals     []float64 // the load's running total at each second
	panicking  bool
	panickedAt float64
	panicPods  int
	wantedAt   float64
}

func (k *knative) Consumers(p *replay.Pool) int {
	if k.perSecond {
		k.totals = append(k.totals, float64(p.Arrived))
	} else {
		k.totals = append(k.totals, p.LoadSeconds)
	}
	woken := p.Target() == 0 && p.Waiting() > 0
	if !woken && !every(knativeTick, p) {
		return p.Target()
	}
	pods := k.scale(p.Now, min(p.Ready, p.Target()), k.mean(k.stableWindow), k.mean(max(1, k.stableWindow/10)))
	if pods > 0 || p.Waiting() > 0 {
		k.wantedAt = p.Now
	}
	if p.Now-k.wantedAt < knativeGrace {
		return max(1, pods)
	}
	return pods
}

func (k *knative) mean(window int) float64 {
	last := len(k.totals) - 1
	if window = min(window, last); window == 0 {
		return 0
	}
	return (k.totals[last] - k.totals[last-window]) / float64(window)
}

func (k *knative) scale(now float64, ready int, stableMean, panicMean float64) int {
	ready = max(1, ready)
	stablePods, panicPods := ceil(stableMean/k.target), ceil(panicMean/k.target)
	if panicPods >= 2*ready {
		k.panicking, k.panickedAt = true, now
	} else if now-k.panickedAt > float64(k.stableWindow) {
		k.panicking, k.panicPods = false, 0
	}
	limit := func(pods int) int { return min(max(pods, ready/2), 1000*ready) }
	if !k.panicking {
		return limit(stablePods)
	}
	k.panicPods = max(k.panicPods, limit(stablePods), limit(panicPods))
	return k.panicPods
}
