package queue

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
)

// bulkBatch bounds the workloads that one transaction locks, since a sync may be waiting for one of them.
const bulkBatch = 1000

// Cancel ends workloads that no cluster holds, and asks for the others to be stopped.
// None of them is retried. by names who asked. Those that have ended stay as they are.
func (s *Store) Cancel(ctx context.Context, refs []Ref, by string) error {
	return transact(ctx, s.users, func(tx *txn) error {
		var open []standing
		lockHolders(tx, refs)
		tx.later(`
			UPDATE workloads w SET cancelled_by = coalesce(cancelled_by, $2), cancelled_at = coalesce(cancelled_at, now())
			WHERE seq = ANY($1) AND ended_at IS NULL RETURNING `+standingColumns, refs, by).Query(into(&open))
		if err := tx.flush(ctx); err != nil {
			return err
		}
		return s.withdraw(ctx, tx, open, api.ReasonCancelled)
	})
}

// CancelAll cancels the unfinished workloads that match when it is called, and counts them.
func (s *Store) CancelAll(ctx context.Context, selection api.Selection, scope Scope, by string) (int, error) {
	refs, err := s.matching(ctx, selection.Filter, []api.State{api.Queued, api.Claimed, api.Running}, scope, "true")
	if err != nil || selection.DryRun {
		return len(refs), err
	}
	// Newest first, so that no freed room or mutex key goes to a workload that is about to be cancelled.
	for _, batch := range slices.Backward(slices.Collect(slices.Chunk(refs, bulkBatch))) {
		if err := s.Cancel(ctx, batch, by); err != nil {
			return 0, err
		}
	}
	return len(refs), nil
}

// lockHolders keeps a change to several claims from deadlocking with their clusters' syncs.
func lockHolders(tx *txn, refs []Ref) {
	if len(refs) > 1 {
		tx.later(`
			SELECT FROM clusters WHERE name = ANY(ARRAY(SELECT DISTINCT cluster FROM claims WHERE workload = ANY($1)))
			ORDER BY name FOR NO KEY UPDATE`, refs)
	}
}

// withdraw ends the workloads, which tx has locked and marked as cancelled or expired, or has their
// clusters stop them. Only a cancellation stops an attempt that has started.
func (s *Store) withdraw(ctx context.Context, tx *txn, open []standing, reason api.Reason) error {
	var keys []mutexKey
	for _, w := range open {
		if w.MutexKey != "" {
			keys = append(keys, mutexKey{w.Queue, w.MutexKey})
		}
	}
	// Each statement waits for whatever is moving a workload on, so that the next one sees where it went.
	lockMutexes(tx, keys)
	leaveLanes(tx, open)
	var held []int64
	tx.later(`
		UPDATE claims SET
			stop = CASE WHEN $2 = 'Cancelled' OR started_at IS NULL THEN $2 ELSE stop END,
			stop_sent = stop_sent AND stop = $2
		WHERE workload = ANY($1) RETURNING workload`,
		column(open, func(w standing) int64 { return w.Seq }), reason).Query(intoValues(&held))
	if err := tx.flush(ctx); err != nil {
		return err
	}
	slices.Sort(held)
	var fates []fate
	for _, w := range open {
		if _, isHeld := slices.BinarySearch(held, w.Seq); !isHeld {
			fates = append(fates, w.after(stopVerdict(reason), 0, 0))
		}
	}
	tx.announce(s.offers)
	return s.apply(ctx, tx, fates)
}

// leaveLanes takes workloads out of waiting. Its rows name those that were there.
func leaveLanes(tx *txn, workloads []standing) *pgx.QueuedQuery {
	return tx.later(`
		DELETE FROM waiting WHERE ctid = ANY(ARRAY(
			SELECT (SELECT ctid FROM waiting WHERE lane = w.lane AND workload = w.seq)
			FROM unnest($1::bigint[], $2::bigint[]) AS w (lane, seq)))
		RETURNING workload`,
		column(workloads, func(w standing) int64 { return w.Lane }),
		column(workloads, func(w standing) int64 { return w.Seq }))
}
