package queue

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
)

// Cancel ends workloads that no cluster holds, and asks for the others to be stopped.
// None of them is retried. by names who asked. Those that have ended stay as they are.
func (s *Store) Cancel(ctx context.Context, refs []Ref, by string) error {
	return transact(ctx, s.users, func(tx *txn) error {
		var open []standing
		tx.later(`
			UPDATE workloads w SET cancelled_by = coalesce(cancelled_by, $2)
			WHERE seq = ANY($1) AND ended_at IS NULL RETURNING `+standingColumns, refs, by).Query(into(&open))
		if err := tx.flush(ctx); err != nil {
			return err
		}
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
			UPDATE claims SET stop = 'Cancelled', stop_sent = stop_sent AND stop = 'Cancelled'
			WHERE workload = ANY($1) RETURNING workload`, refs).Query(intoValues(&held))
		if err := tx.flush(ctx); err != nil {
			return err
		}
		slices.Sort(held)
		var fates []fate
		for _, w := range open {
			if _, isHeld := slices.BinarySearch(held, w.Seq); !isHeld {
				fates = append(fates, w.after(stopVerdict(api.ReasonCancelled), 0, 0))
			}
		}
		tx.announce(s.offers)
		return s.apply(ctx, tx, fates)
	})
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
