package baseline

import (
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/e2e/bench/replay"
)

// Outcome is a setting and its score.
type Outcome struct {
	Setting string `json:"setting"`
	replay.Score
}

// Run scores the candidate.
func (c Candidate) Run(s replay.Scenario) Outcome { return Outcome{c.Setting, s.Run(c.Policy).Score} }

// Best returns the cheapest setting that meets the target or, if none does,
// the one that comes closest.
func (f Family) Best(s replay.Scenario) Outcome {
	outcomes := make([]Outcome, len(f.dials))
	var sweeps errgroup.Group
	sweeps.SetLimit(runtime.GOMAXPROCS(0))
	for i, d := range f.dials {
		sweeps.Go(func() error {
			outcomes[i] = d.best(s)
			return nil
		})
	}
	_ = sweeps.Wait() // no sweep fails
	best := outcomes[0]
	for _, o := range outcomes[1:] {
		best = better(s, best, o)
	}
	return best
}

// best bisects for the highest percentage that meets the target.
func (d dial) best(s replay.Scenario) Outcome {
	var best Outcome
	for low, high := d.low, d.high; low <= high; {
		middle := (low + high) / 2
		o := d.at(middle).Run(s)
		if s.Meets(o.Score) {
			low = middle + 1
		} else {
			high = middle - 1
		}
		if best.Setting == "" {
			best = o
		}
		best = better(s, best, o)
	}
	return best
}

func better(s replay.Scenario, a, b Outcome) Outcome {
	if s.Meets(a.Score) && s.Meets(b.Score) {
		if b.ConsumerSeconds < a.ConsumerSeconds {
			return b
		}
	} else if b.P95WaitSeconds < a.P95WaitSeconds {
		return b
	}
	return a
}
