// Package replay plays a trace, in virtual time, against a policy that sizes a
// pool of consumers. A consumer is paid for from the moment it is asked for
// and works one start-up later.
package replay

import (
	"math"
	"slices"
	"sort"

	"github.com/towline/towline/e2e/bench/trace"
)

// Policy is asked for a consumer count once each virtual second.
type Policy interface {
	Consumers(p *Pool) int
}

// Scenario is what every policy is measured on. Times are in seconds.
type Scenario struct {
	Trace      trace.Trace
	Startup    float64
	TargetWait float64
}

// Warmup is the unscored start: a day, or a fifth of a shorter trace.
func (s Scenario) Warmup() float64 { return math.Floor(min(trace.Day, s.Trace.Length/5)) }

// Score is the cost and the waits after the warm-up.
type Score struct {
	ConsumerSeconds float64 `json:"consumerSeconds"`
	IdleSeconds     float64 `json:"idleSeconds"`
	P95WaitSeconds  float64 `json:"p95WaitSeconds"`
	P99WaitSeconds  float64 `json:"p99WaitSeconds"`
}

// Result is a Score and the waits behind it.
type Result struct {
	Score
	// Waits has one for each of the trace's jobs, warm-up included.
	Waits []float64
}

// Meets says whether the score keeps the scenario's target.
func (s Scenario) Meets(score Score) bool { return score.P95WaitSeconds <= s.TargetWait }

// Run replays the scenario from an empty pool.
func (s Scenario) Run(policy Policy) Result {
	jobs := s.Trace.Jobs
	p := &Pool{startup: s.Startup, jobs: jobs, waits: make([]float64, 0, len(jobs))}
	runWhile := func(more func() bool) {
		for more() {
			if target := policy.Consumers(p); target != p.target {
				p.resize(target)
			}
			p.advance(p.Now + 1)
		}
	}

	warmup := s.Warmup()
	runWhile(func() bool { return p.Now < warmup })
	paid, busy := p.paidSeconds, p.BusySeconds
	runWhile(func() bool { return p.Now < s.Trace.Length })
	paid, busy = p.paidSeconds-paid, p.BusySeconds-busy

	// Jobs still waiting at the end count too, with the wait that they go on to have.
	runWhile(func() bool { return p.Started < len(jobs) && p.Now < s.Trace.Length+trace.Day })
	for _, job := range jobs[p.Started:] {
		p.waits = append(p.waits, p.Now-job.Submit)
	}

	first := sort.Search(len(jobs), func(i int) bool { return jobs[i].Submit >= warmup })
	scored := slices.Clone(p.waits[first:])
	slices.Sort(scored)
	return Result{Score{math.Round(paid), math.Round(paid - busy), percentile(scored, 0.95), percentile(scored, 0.99)}, p.waits}
}

// percentile is by nearest rank.
func percentile(sorted []float64, q float64) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[int(math.Ceil(q*float64(len(sorted))))-1]
}
