// Package baseline models the autoscalers that Towline is compared with, from
// their published formulas, and finds each one's best setting in hindsight.
package baseline

import (
	"fmt"
	"math"

	"github.com/towline/towline/e2e/bench/replay"
)

const unbounded = math.MaxInt32

// Candidate is a policy at one setting, ready to run once.
type Candidate struct {
	Setting string
	Policy  replay.Policy
}

// Family is one autoscaler and the settings worth trying.
type Family struct {
	Name string
	// Default is the autoscaler as shipped. Its Policy is nil if it has no defaults.
	Default Candidate
	dials   []dial
}

// dial fixes every setting but one, a percentage that trades cost for waiting:
// the higher, the fewer consumers.
type dial struct {
	low, high int
	at        func(percent int) Candidate
}

// Families returns the baselines for one replay of a scenario. The last two
// read the trace's future.
func Families(s replay.Scenario) []Family {
	return []Family{
		hpaFamily(), kedaFamily(), kedaJobFamily(), knativeFamily(s),
		seasonalFamily(s), perfectFamily(s), oracleFamily(s),
	}
}

var scaleDownWindows = []float64{0, 60, 120, 300, 600, 1800, 3600}

func fraction(percent int) float64 { return float64(percent) / 100 }

// DefaultHPA is the HPA at a 70% target.
func DefaultHPA() Candidate { return hpaFamily().Default }

func hpaFamily() Family {
	at := func(target int, s stabilizer) Candidate {
		return Candidate{
			fmt.Sprintf("target=%d%% window=%gs behavior=%t", target, s.window, s.behavior),
			&hpa{target: target, stabilizer: s},
		}
	}
	f := Family{Name: "hpa", Default: at(70, stabilizer{window: 300})}
	for _, window := range scaleDownWindows {
		for _, behavior := range []bool{false, true} {
			f.dials = append(f.dials, dial{10, 90, func(target int) Candidate {
				return at(target, stabilizer{window: window, behavior: behavior})
			}})
		}
	}
	return f
}

func kedaFamily() Family {
	at := func(target float64, poll int, window float64, countRunning bool) Candidate {
		return Candidate{
			fmt.Sprintf("target=%g poll=%ds window=%gs countRunning=%t", target, poll, window, countRunning),
			&keda{target: target, poll: poll, cooldown: max(300, window), countRunning: countRunning, window: window},
		}
	}
	f := Family{Name: "keda", Default: at(5, 30, 300, false)}
	for _, window := range scaleDownWindows {
		for _, poll := range []int{1, 30} {
			f.dials = append(f.dials, dial{10, 200, func(p int) Candidate { return at(fraction(p), poll, window, true) }})
		}
		f.dials = append(f.dials, dial{1, 100, func(p int) Candidate { return at(float64(p)/10, 1, window, false) }})
	}
	return f
}

func kedaJobFamily() Family {
	at := func(target float64, poll int, countRunning bool) Candidate {
		return Candidate{
			fmt.Sprintf("target=%g poll=%ds countRunning=%t", target, poll, countRunning),
			&kedaJob{target, poll, countRunning},
		}
	}
	f := Family{Name: "keda-job", Default: at(1, 30, false)}
	for _, poll := range []int{1, 30} {
		f.dials = append(f.dials, dial{10, 200, func(p int) Candidate { return at(fraction(p), poll, true) }})
	}
	return f
}

func knativeFamily(s replay.Scenario) Family {
	// In RPS mode a pod's capacity is set to the truth: one job each mean duration.
	work := 0.0
	for _, job := range s.Trace.Jobs {
		work += job.Duration
	}
	rate := float64(len(s.Trace.Jobs)) / max(work, 1)
	at := func(utilisation, window int, perSecond bool) Candidate {
		k, metric := &knative{target: fraction(utilisation), stableWindow: window, perSecond: perSecond}, "concurrency"
		if perSecond {
			k.target, metric = k.target*rate, "rps"
		}
		return Candidate{fmt.Sprintf("metric=%s utilisation=%d%% window=%ds", metric, utilisation, window), k}
	}
	f := Family{Name: "knative", Default: at(70, 60, false)}
	for _, window := range []int{10, 30, 60, 120, 300, 600, 1800, 3600} {
		for _, perSecond := range []bool{false, true} {
			f.dials = append(f.dials, dial{5, 100, func(p int) Candidate { return at(p, window, perSecond) }})
		}
	}
	return f
}

func prophetAt(s replay.Scenario, forecast forecaster, margin, window float64) Candidate {
	return Candidate{
		fmt.Sprintf("margin=%+.0f%% window=%gs", 100*(margin-1), window),
		&prophet{forecast: forecast, margin: margin, startup: s.Startup, targetWait: s.TargetWait, window: window},
	}
}

func seasonalFamily(s replay.Scenario) Family {
	at := func(margin, window, smoothing float64) Candidate {
		c := prophetAt(s, &seasonal{smoothing: smoothing}, margin, window)
		c.Setting += fmt.Sprintf(" smoothing=%g", smoothing)
		return c
	}
	f := Family{Name: "prophetstor-style", Default: at(1.1, 0, 0.1)}
	for _, window := range []float64{0, 120, 300, 1800} {
		for _, smoothing := range []float64{0.02, 0.1, 0.5} {
			f.dials = append(f.dials, dial{10, 500, func(p int) Candidate { return at(1/fraction(p), window, smoothing) }})
		}
	}
	return f
}

func perfectFamily(s replay.Scenario) Family {
	forecast := perfectForecast(s)
	f := Family{Name: "prophetstor-style-perfect", Default: prophetAt(s, forecast, 1.1, 0)}
	for _, window := range []float64{0, 120, 300, 1800} {
		f.dials = append(f.dials, dial{10, 500, func(p int) Candidate { return prophetAt(s, forecast, 1/fraction(p), window) }})
	}
	return f
}

func oracleFamily(s replay.Scenario) Family {
	f := Family{Name: "oracle"}
	for _, delay := range []float64{0, s.TargetWait / 2, s.TargetWait * 0.9} {
		peaks := comingPeaks(s, delay)
		f.dials = append(f.dials, dial{100, 300, func(p int) Candidate {
			return Candidate{fmt.Sprintf("share=%.0f%% delay=%gs", 100/fraction(p), delay), oracle{peaks, 1 / fraction(p)}}
		}})
	}
	return f
}
