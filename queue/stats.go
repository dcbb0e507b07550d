package queue

import (
	"context"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

// countedDepth is as far as Stats counts a lane.
const countedDepth = 100_000

// Stats is the state of the whole system, for gauges.
type Stats struct {
	Queues   map[string]QueueStats
	Clusters []ClusterStats
}

// QueueStats describes the work in a queue that may be claimed now.
type QueueStats struct {
	Depth int
	// Unmatched is the part of Depth that no cluster would take.
	Unmatched        int
	OldestWait       time.Duration
	OverdueSchedules int
}

// ClusterStats is a cluster, with the scaler's view of it while it takes work.
type ClusterStats struct {
	api.Cluster
	Inputs scaler.Inputs
}

// Stats reads the present ones. A queue that has had work lately is there even when empty.
func (s *Store) Stats(ctx context.Context) (stats Stats, err error) {
	err = transact(ctx, s.users, func(tx *txn) error {
		var backlogs []backlog
		var clusters []clusterRow
		var queues []string
		var overdue []struct {
			Queue string
			Count int
		}
		fleet := s.readFleet(tx, fleetQuery{})
		readBacklogs(tx, countedDepth, &backlogs)
		tx.later(selectClusters).Query(into(&clusters))
		tx.later(`SELECT queue, count(*) FROM schedules WHERE overdue_at <= now() GROUP BY queue`).Query(into(&overdue))
		tx.later(knownQueues).Query(intoValues(&queues))
		if err := tx.flush(ctx); err != nil {
			return err
		}
		if err := s.countHeld(ctx, tx, fleet); err != nil {
			return err
		}
		lanes, err := s.lanes.read(ctx, tx, column(backlogs, func(b backlog) int64 { return b.Lane }))

		stats = Stats{Queues: map[string]QueueStats{}}
		for _, name := range queues {
			stats.Queues[name] = QueueStats{}
		}
		for _, o := range overdue {
			stats.Queues[o.Queue] = QueueStats{OverdueSchedules: o.Count}
		}
		for _, b := range backlogs {
			if l := lanes[b.Lane]; l != nil && fleet.headroom(l.Queue) > 0 {
				q := stats.Queues[l.Queue]
				q.Depth, q.OldestWait = min(q.Depth+b.Depth, fleet.headroom(l.Queue)), max(q.OldestWait, b.Waited)
				if len(fleet.takersOf(l.route)) == 0 {
					q.Unmatched = min(q.Unmatched+b.Depth, q.Depth)
				}
				stats.Queues[l.Queue] = q
			}
		}
		for _, row := range clusters {
			c := ClusterStats{Cluster: s.describeCluster(row)}
			if c.State == api.ClusterReady {
				c.Inputs = row.Decision.Inputs
			}
			stats.Clusters = append(stats.Clusters, c)
		}
		return err
	})
	return stats, err
}
