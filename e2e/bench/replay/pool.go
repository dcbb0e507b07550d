package replay

import (
	"math"

	"github.com/towline/towline/e2e/bench/trace"
)

// Pool is a queue and its consumers, first come, first served. Policies read it.
type Pool struct {
	// Now is in seconds from the trace's start.
	Now float64
	// Ready consumers can work, and Busy of them do. Pending ones are starting up.
	Ready, Busy, Pending int
	// Totals since the start.
	Arrived, Started, Finished int
	BusySeconds, ReadySeconds  float64
	// LoadSeconds counts waiting and running jobs.
	LoadSeconds float64

	paidSeconds float64
	startup     float64
	target      int
	jobs        []trace.Job
	waits       []float64 // of jobs[:Started]
	running     runHeap
	orders      []order // Pending consumers, oldest first
	// ended and startups hold what happened since a policy last emptied them.
	ended    []run
	startups int
}

type order struct {
	readyAt float64
	count   int
}

// Waiting counts jobs that have arrived and not started.
func (p *Pool) Waiting() int { return p.Arrived - p.Started }

// Target is the count that the policy last asked for.
func (p *Pool) Target() int { return p.target }

// advance plays every event up to a time, in order.
func (p *Pool) advance(until float64) {
	p.ended = p.ended[:0]
	for {
		arrival, end, ready := math.Inf(1), math.Inf(1), math.Inf(1)
		if p.Arrived < len(p.jobs) {
			arrival = p.jobs[p.Arrived].Submit
		}
		if len(p.running) > 0 {
			end = p.running[0].end
		}
		if len(p.orders) > 0 {
			ready = p.orders[0].readyAt
		}
		if arrival > until && end > until && ready > until {
			p.pass(until)
			return
		}
		next := min(arrival, end, ready)
		p.pass(next)
		switch next {
		case end:
			p.ended = append(p.ended, p.running.pop())
			p.Busy--
			p.Finished++
			if p.Ready > p.target {
				p.Ready--
			}
		case ready:
			p.Ready += p.orders[0].count
			p.Pending -= p.orders[0].count
			p.orders = p.orders[1:]
			p.startups++
		default:
			p.Arrived++
		}
		for ; p.Busy < p.Ready && p.Started < p.Arrived; p.Started++ {
			job := p.jobs[p.Started]
			p.waits = append(p.waits, p.Now-job.Submit)
			p.running.push(run{p.Now, p.Now + job.Duration})
			p.Busy++
		}
	}
}

func (p *Pool) pass(until float64) {
	dt := until - p.Now
	p.BusySeconds += dt * float64(p.Busy)
	p.ReadySeconds += dt * float64(p.Ready)
	p.LoadSeconds += dt * float64(p.Busy+p.Waiting())
	p.paidSeconds += dt * float64(p.Ready+p.Pending)
	p.Now = until
}

// resize gives up the newest orders first, then idle consumers. Busy ones
// above the target go when their jobs end.
func (p *Pool) resize(target int) {
	p.target = target
	if missing := target - p.Ready - p.Pending; missing > 0 {
		p.orders = append(p.orders, order{p.Now + p.startup, missing})
		p.Pending += missing
	}
	for p.Pending > 0 && p.Ready+p.Pending > target {
		last := &p.orders[len(p.orders)-1]
		n := min(last.count, p.Ready+p.Pending-target)
		p.Pending -= n
		if last.count -= n; last.count == 0 {
			p.orders = p.orders[:len(p.orders)-1]
		}
	}
	p.Ready = max(p.Busy, min(p.Ready, target))
}

type run struct{ start, end float64 }

// runHeap has the earliest end first. container/heap would allocate for each job.
type runHeap []run

func (h *runHeap) push(r run) {
	s := append(*h, r)
	for i := len(s) - 1; i > 0 && s[i].end < s[(i-1)/2].end; i = (i - 1) / 2 {
		s[i], s[(i-1)/2] = s[(i-1)/2], s[i]
	}
	*h = s
}

func (h *runHeap) pop() run {
	s := *h
	first := s[0]
	s[0] = s[len(s)-1]
	s = s[:len(s)-1]
	for i, child := 0, 1; child < len(s); i, child = child, 2*child+1 {
		if child+1 < len(s) && s[child+1].end < s[child].end {
			child++
		}
		if s[i].end <= s[child].end {
			break
		}
		s[i], s[child] = s[child], s[i]
	}
	*h = s
	return first
}
