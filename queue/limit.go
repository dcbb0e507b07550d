package queue

import (
	"context"
	"math"

	"github.com/towline/towline/controlplane/api"
)

// queueRules is the part of a queue that decides what is claimed from it. Zero is a queue without settings.
type queueRules struct {
	Name            string
	ClusterSelector map[string]string
	WhenCutOff      api.CutOffMode
	Weight          int32
	MaxRunning      *int32
	Paused          bool
}

const ruleColumns = `name, selector, when_cut_off, weight, max_running, paused`

// headroom is how many more workloads may be claimed from a queue. It needs countHeld to have run.
func (f *fleet) headroom(queue string) int {
	switch q := f.queues[queue]; {
	case q.Paused:
		return 0
	case q.MaxRunning != nil:
		return max(0, int(*q.MaxRunning)-f.held[queue])
	}
	return math.MaxInt32
}

// holding is one cluster's open attempts from one lane.
type holding struct {
	Cluster        string
	Lane           int64
	Count, Started int

	lane *lane
}

// readHoldings reads every claim, as an index by queue would slow them all. It fills in f.held.
func (s *Store) readHoldings(ctx context.Context, tx *txn, f *fleet) ([]holding, error) {
	var holdings []holding
	tx.later(`SELECT cluster, lane, count(*), count(started_at) FROM claims GROUP BY 1, 2`).Query(into(&holdings))
	if err := tx.flush(ctx); err != nil {
		return nil, err
	}
	lanes, err := s.lanes.read(ctx, tx, column(holdings, func(h holding) int64 { return h.Lane }))
	known := holdings[:0]
	f.held = map[string]int{}
	for _, h := range holdings {
		if h.lane = lanes[h.Lane]; h.lane != nil {
			f.held[h.lane.Queue] += h.Count
			known = append(known, h)
		}
	}
	return known, err
}

// countHeld readies a fleet that has been read for headroom. It costs nothing unless a queue has a limit.
func (s *Store) countHeld(ctx context.Context, tx *txn, f *fleet) error {
	for _, q := range f.queues {
		if q.MaxRunning != nil {
			_, err := s.readHoldings(ctx, tx, f)
			return err
		}
	}
	return nil
}

// lockLimits is countHeld for a claim from these lanes. Claims from a limited queue take turns,
// so that each counts those before it.
func (s *Store) lockLimits(ctx context.Context, tx *txn, f *fleet, lanes map[int64]*lane) error {
	var limited []string
	for _, l := range lanes {
		if f.queues[l.Queue].MaxRunning != nil {
			limited = append(limited, l.Queue)
		}
	}
	if len(limited) == 0 {
		return nil
	}
	tx.later(`SELECT FROM queues WHERE name = ANY($1) ORDER BY name FOR NO KEY UPDATE`, limited)
	_, err := s.readHoldings(ctx, tx, f)
	return err
}
