package queue

import (
	"context"
	"errors"
	"time"

	"github.com/towline/towline/controlplane/api"
)

// TimetablePeriod is how often every replica should call KeepTimetable. That is not left to River,
// which would take a job for each workload and schedule, and look for them only every 5 s.
const TimetablePeriod = 500 * time.Millisecond

// KeepTimetable enforces start deadlines, releases delayed workloads and fires schedules.
// It does them in turn, a batch at a time, until none is due.
func (s *Store) KeepTimetable(ctx context.Context) error {
	for {
		var late []Ref
		var released []int64
		var firing bool
		err := transact(ctx, s.agents, func(tx *txn) error {
			tx.later(`SELECT seq FROM workloads WHERE start_by <= now() AND state = 'open' ORDER BY start_by LIMIT $1`, bulkBatch).Query(intoValues(&late))
			tx.later(`SELECT seq FROM workloads WHERE retry_at <= now() AND failures = 0 ORDER BY retry_at LIMIT $1`, bulkBatch).Query(intoValues(&released))
			tx.later(`SELECT EXISTS (SELECT FROM schedules WHERE next_at <= now())`).QueryRow(scan(&firing))
			return nil
		})
		if err != nil {
			return err
		}
		var lateErr, releaseErr, fireErr error
		if len(late) > 0 {
			lateErr = s.enforceDeadlines(ctx, late)
		}
		if len(released) > 0 {
			_, releaseErr = s.retry(ctx, released)
		}
		if firing {
			firing, fireErr = s.fire(ctx)
		}
		if err := errors.Join(lateErr, releaseErr, fireErr); err != nil || len(late) < bulkBatch && len(released) < bulkBatch && !firing {
			return err
		}
	}
}

// enforceDeadlines fails those of the workloads that have never started.
func (s *Store) enforceDeadlines(ctx context.Context, refs []Ref) error {
	return transact(ctx, s.agents, func(tx *txn) error {
		var expired []standing
		lockHolders(tx, refs)
		tx.later(`
			WITH judged AS (
				UPDATE workloads SET start_by = NULL, expired = started_at IS NULL AND cancelled_by IS NULL
				WHERE seq = ANY($1) AND start_by IS NOT NULL AND ended_at IS NULL RETURNING *)
			SELECT `+standingColumns+` FROM judged w WHERE expired`, refs).Query(into(&expired))
		if err := tx.flush(ctx); err != nil {
			return err
		}
		if err := s.withdraw(ctx, tx, expired, api.ReasonStartDeadline); err != nil {
			return err
		}
		// A start is stored in the claim alone, which only now is sure not to change.
		tx.later(`
			UPDATE workloads SET expired = false
			WHERE seq = ANY(ARRAY(SELECT workload FROM claims WHERE workload = ANY($1) AND started_at IS NOT NULL))`,
			column(expired, func(w standing) int64 { return w.Seq }))
		return nil
	})
}
