package queue

import (
	"context"
	"time"
)

const (
	pruneBatch        = 2000
	decisionRetention = 24 * time.Hour
)

// prune deletes what has passed its retention, in small transactions. What it does not reach
// before ctx ends is left for the next run.
func (s *Store) prune(ctx context.Context) error {
	err := transact(ctx, s.users, func(tx *txn) error {
		tx.later(`
			DELETE FROM decisions WHERE ctid = ANY(ARRAY(
				SELECT old.ctid FROM clusters c,
				LATERAL (SELECT ctid FROM decisions WHERE cluster = c.name AND decided_at < now() - $1::interval LIMIT $2) old))`,
			min(decisionRetention, s.config.Retention), pruneBatch)
		// Lanes outlive a day's pattern, as the scaler keeps room warm for work that it expects in them.
		tx.later(`
			DELETE FROM lanes l WHERE used_at < now() - interval '2 days'
				AND (SELECT true FROM workloads WHERE lane = l.id AND state = 'open' LIMIT 1) IS NULL
				AND (SELECT true FROM lanes WHERE home = l.id LIMIT 1) IS NULL
				AND id NOT IN (SELECT lane FROM schedules)`)
		tx.later(`DELETE FROM lane_waits WHERE noted_at < now() - interval '2 days'`)
		tx.later(`DELETE FROM log_requests WHERE read_at < now() - $1::interval`, logReaderTimeout)
		return nil
	})
	for deleted := pruneBatch; err == nil && deleted == pruneBatch; {
		err = transact(ctx, s.users, func(tx *txn) error {
			tx.later(`
				WITH old AS (
					DELETE FROM workloads WHERE seq = ANY(ARRAY(
						SELECT seq FROM workloads WHERE ended_at < now() - $1::interval ORDER BY ended_at LIMIT $2 FOR UPDATE SKIP LOCKED))
					RETURNING seq
				), history AS (
					DELETE FROM attempts WHERE workload = ANY(ARRAY(SELECT seq FROM old))
				), timeline AS (
					DELETE FROM events WHERE workload = ANY(ARRAY(SELECT seq FROM old))
				)
				SELECT count(*) FROM old`, s.config.Retention, pruneBatch).QueryRow(scan(&deleted))
			return nil
		})
	}
	return err
}
