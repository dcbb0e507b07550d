package queue

import (
	"context"
	"time"

	"github.com/riverqueue/river"
)

// riverSchedulerPeriod is how often River looks for scheduled jobs. A shorter wait is snoozed instead.
const riverSchedulerPeriod = 5 * time.Second

// retryJob returns workloads to their lanes once their backoff has passed.
type retryJob struct {
	Workloads []int64 `json:"workloads"`
}

func (retryJob) Kind() string { return "retry" }

func (s *Store) scheduleRetries(ctx context.Context, tx *txn, byDelay map[time.Duration][]int64) error {
	if len(byDelay) == 0 {
		return nil
	}
	var now time.Time
	if err := tx.QueryRow(ctx, `SELECT now()`).Scan(&now); err != nil {
		return err
	}
	var jobs []river.InsertManyParams
	for delay, workloads := range byDelay {
		var opts river.InsertOpts
		if delay > riverSchedulerPeriod {
			opts.ScheduledAt = now.Add(delay)
		}
		jobs = append(jobs, river.InsertManyParams{Args: retryJob{workloads}, InsertOpts: &opts})
	}
	_, err := s.timers.InsertManyTx(ctx, tx.Tx, jobs)
	return err
}

// retry returns workloads that are due to their lanes, and says how long until the next of them is.
// It is safe to repeat.
func (s *Store) retry(ctx context.Context, workloads []int64) (early time.Duration, err error) {
	err = transact(ctx, s.agents, func(tx *txn) error {
		// One that has failed holds its mutex key already. One that was delayed must wait its turn.
		var delayed []struct{ Queue, Key string }
		tx.later(`
			WITH due AS (
				UPDATE workloads SET retry_at = NULL WHERE seq = ANY($1) AND retry_at <= now()
				RETURNING lane, seq, queue, mutex_key, mutex_key IS NULL OR failures > 0 AS free
			), entered AS (
				INSERT INTO waiting (lane, workload) SELECT lane, seq FROM due WHERE free
			)
			SELECT queue, mutex_key FROM due WHERE NOT free`, workloads).Query(into(&delayed))
		if err := tx.flush(ctx); err != nil {
			return err
		}
		s.passMutexes(tx, column(delayed, func(d struct{ Queue, Key string }) mutexKey { return mutexKey{d.Queue, d.Key} }))
		tx.later(`SELECT coalesce(min(retry_at) - now(), '0') FROM workloads WHERE seq = ANY($1) AND retry_at > now()`, workloads).
			QueryRow(scan(&early))
		tx.announce(s.offers)
		return nil
	})
	return early, err
}
