package queue

import (
	"context"
	"slices"
	"time"

	"github.com/towline/towline/controlplane/api"
)

// patience is how long an unplaced attempt may be overtaken, and how long recalled work is
// kept from the pending claims of the cluster that it left.
func (s *Store) patience() time.Duration { return s.config.Lease / 2 }

// recallOvertaken recalls attempts that have long waited for room elsewhere, one for each younger
// workload that this cluster has just found room for. Under a backlog no cluster reports spare
// room, so nothing else would move them.
func (s *Store) recallOvertaken(tx *txn, cluster string, grants []grant) {
	if len(grants) == 0 {
		return
	}
	tx.later(`
		UPDATE claims SET stop = 'Recalled' WHERE workload = ANY(ARRAY(
			SELECT overtaken.workload
			FROM (
				SELECT lane, count(*), max(workload) AS youngest FROM claims
				WHERE cluster = $1 AND claimed_at = now()
					AND EXISTS (SELECT FROM claims WHERE lane = ANY($2) AND unplaced_since < now() - $3::interval AND cluster <> $1)
				GROUP BY lane) fresh,
			LATERAL (
				SELECT workload FROM claims
				WHERE lane = fresh.lane AND unplaced_since < now() - $3::interval AND cluster <> $1
					AND stop IS NULL AND workload < fresh.youngest
				ORDER BY workload LIMIT fresh.count FOR NO KEY UPDATE SKIP LOCKED) overtaken))`,
		cluster, column(grants, func(g grant) int64 { return g.lane.ID }), s.patience())
}

type unplacedAttempt struct {
	heldAttempt
	Stopping bool
	// Depth is its lane's.
	Depth int
}

// recallToRoom recalls unplaced attempts that another cluster has room for.
func (s *Store) recallToRoom(ctx context.Context, tx *txn) error {
	var unplaced []unplacedAttempt
	tx.later(`
		WITH unplaced AS MATERIALIZED (SELECT * FROM claims WHERE unplaced_since IS NOT NULL)
		SELECT workload, attempt, cluster, lane, stop IS NOT NULL, depth FROM unplaced JOIN (
			SELECT lane, (SELECT count(*) FROM (SELECT FROM waiting WHERE lane = unplaced.lane LIMIT $1) some_rows) AS depth
			FROM unplaced GROUP BY lane) lanes USING (lane)
		ORDER BY workload`, OfferedDepth).Query(into(&unplaced))
	if err := tx.flush(ctx); err != nil || len(unplaced) == 0 {
		return err
	}
	ids := column(unplaced, func(a unplacedAttempt) int64 { return a.Lane })
	slices.Sort(ids)
	ids = slices.Compact(ids)
	fleet := s.readFleet(tx, fleetQuery{roomIn: ids})
	lanes, err := s.lanes.read(ctx, tx, ids)
	if err != nil {
		return err
	}
	if err := tx.flush(ctx); err != nil {
		return err
	}
	if err := s.countHeld(ctx, tx, fleet); err != nil {
		return err
	}
	s.recall(tx, fleet.recalls(unplaced, lanes), api.ReasonRecalled)
	return nil
}

// recalls picks the oldest attempts for which there is room beyond their lane's depth and the recalls under way.
func (f *fleet) recalls(unplaced []unplacedAttempt, lanes map[int64]*lane) (recalls []heldAttempt) {
	spokenFor := map[int64]int{}
	for _, a := range unplaced {
		if a.Stopping {
			spokenFor[a.Lane]++
		}
	}
	for _, a := range unplaced {
		if a.Stopping || lanes[a.Lane] == nil {
			continue
		}
		room := 0
		for _, p := range f.takersOf(lanes[a.Lane].route) {
			if p.Name != a.Cluster {
				room += p.Room[a.Lane]
			}
		}
		if room > min(a.Depth, f.headroom(lanes[a.Lane].Queue))+spokenFor[a.Lane] {
			spokenFor[a.Lane]++
			recalls = append(recalls, a.heldAttempt)
		}
	}
	return recalls
}

// heldAttempt is an open attempt that has not started.
type heldAttempt struct {
	Workload, Attempt int64
	Cluster           string
	Lane              int64
}

// recall asks for attempts to be handed back, unless they have started since they were read.
func (s *Store) recall(tx *txn, attempts []heldAttempt, reason api.Reason) {
	if len(attempts) == 0 {
		return
	}
	tx.later(`
		UPDATE claims SET stop = $3 WHERE workload = ANY(ARRAY(
			SELECT workload FROM claims WHERE workload = ANY($1) AND attempt = ANY($2) AND started_at IS NULL AND stop IS NULL
			FOR NO KEY UPDATE SKIP LOCKED))`,
		column(attempts, func(a heldAttempt) int64 { return a.Workload }),
		column(attempts, func(a heldAttempt) int64 { return a.Attempt }), reason)
	tx.announce(s.offers)
}

// recallMisplaced recalls unstarted attempts that a pause, or a change of labels or selectors, has ruled out.
func (s *Store) recallMisplaced(ctx context.Context, tx *txn) error {
	var held []heldAttempt
	fleet := s.readFleet(tx, fleetQuery{})
	tx.later(`SELECT workload, attempt, cluster, lane FROM claims WHERE started_at IS NULL AND stop IS NULL`).Query(into(&held))
	if err := tx.flush(ctx); err != nil {
		return err
	}
	lanes, err := s.lanes.read(ctx, tx, column(held, func(a heldAttempt) int64 { return a.Lane }))
	var misplaced, paused []heldAttempt
	for _, a := range held {
		switch c, l := fleet.cluster(a.Cluster), lanes[a.Lane]; {
		case c == nil || l == nil:
		case !fleet.allows(c, l.route):
			misplaced = append(misplaced, a)
		case fleet.queues[l.Queue].Paused:
			paused = append(paused, a)
		}
	}
	s.recall(tx, misplaced, api.ReasonRecalled)
	s.recall(tx, paused, api.ReasonQueuePaused)
	return err
}
