package baseline

import (
	"math"

	"github.com/towline/towline/e2e/bench/replay"
)

const hpaSync = 15

// stabilizer turns an HPA's recommendations into replica counts.
type stabilizer struct {
	window float64
	// behavior is whether the HPA has a behavior field, which changes how it rises.
	behavior bool
	history  recentMax
}

func (s *stabilizer) apply(now float64, current, recommended int) int {
	highest := s.history.add(now, s.window, recommended)
	if !s.behavior {
		return max(1, min(highest, max(2*current, 4)))
	}
	if recommended > current {
		return min(recommended, max(2*current, current+4))
	}
	return max(1, min(current, highest))
}

func tolerable(ratio float64) bool { return ratio >= 0.9 && ratio <= 1.1 }

// hpa is the Horizontal Pod Autoscaler on CPU, where a busy consumer uses all
// that it requests and an idle one nothing.
type hpa struct {
	target int // percent
	stabilizer
	busySeconds, readySeconds float64
}

func (h *hpa) Consumers(p *replay.Pool) int {
	current := max(1, p.Target())
	if !every(hpaSync, p) {
		return current
	}
	busy, ready := p.BusySeconds-h.busySeconds, p.ReadySeconds-h.readySeconds
	h.busySeconds, h.readySeconds = p.BusySeconds, p.ReadySeconds
	if ready == 0 {
		return current
	}
	// Consumers above the count are terminating, and never counted.
	return h.sync(p.Now, min(p.Ready, current), p.Pending, int(100*busy/ready+epsilon))
}

func (h *hpa) sync(now float64, ready, pending, utilisation int) int {
	return h.apply(now, ready+pending, h.recommend(ready, pending, utilisation))
}

func (h *hpa) recommend(ready, pending, utilisation int) int {
	current, counted := ready+pending, ready
	ratio := float64(utilisation) / float64(h.target)
	if ratio > 1 && pending > 0 {
		counted = current
		if ratio = float64(utilisation*ready/current) / float64(h.target); ratio < 1 {
			return current
		}
	}
	if tolerable(ratio) {
		return current
	}
	return ceil(ratio * float64(counted))
}

// epsilon keeps rounding error from moving a whole number.
const epsilon = 1e-9

func ceil(x float64) int { return int(math.Ceil(x - epsilon)) }

func every(seconds int, p *replay.Pool) bool { return int(p.Now)%seconds == 0 }

// recentMax is the highest value within a sliding window.
type recentMax []timedValue

type timedValue struct {
	at    float64
	value int
}

func (m *recentMax) add(now, window float64, value int) int {
	s := *m
	for len(s) > 0 && s[len(s)-1].value <= value {
		s = s[:len(s)-1]
	}
	for len(s) > 0 && s[0].at <= now-window {
		s = s[1:]
	}
	*m = append(s, timedValue{now, value})
	return (*m)[0].value
}
