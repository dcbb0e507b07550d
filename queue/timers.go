package queue

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

// riverSchedulerPeriod is how often River looks for scheduled jobs. A shorter wait is snoozed instead.
const riverSchedulerPeriod = 5 * time.Second

// retryJob returns workloads to their lanes once their backoff has passed.
type retryJob struct {
	Workloads []int64 `json:"workloads"`
}

func (retryJob) Kind() string { return "retry" }

type pruneJob struct{}

func (pruneJob) Kind() string { return "prune" }

func (s *Store) newTimers() (*river.Client[pgx.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[retryJob]) error {
		early, err := s.retry(ctx, job.Args.Workloads)
		if err == nil && early > 0 {
			return river.JobSnooze(early)
		}
		return err
	}))
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[pruneJob]) error { return s.prune(ctx) }))
	river.AddWorker(workers, river.WorkFunc(newCourier(s).deliver))
	prune := river.NewPeriodicJob(
		river.PeriodicInterval(min(max(s.config.Retention, time.Second), time.Minute)),
		func() (river.JobArgs, *river.InsertOpts) { return pruneJob{}, &river.InsertOpts{MaxAttempts: 1} },
		&river.PeriodicJobOpts{RunOnStart: true})

	return river.NewClient(riverpgxv5.New(s.agents), &river.Config{
		Workers:      workers,
		Queues:       map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 4}, callbackQueue: {MaxWorkers: callbackWorkers}},
		PeriodicJobs: []*river.PeriodicJob{prune},
		Logger:       slog.New(warnings{s.config.Logger.Handler()}),
		// Timers need no LISTEN, and so behave the same behind a pooler.
		PollOnly:                    true,
		FetchCooldown:               10 * time.Millisecond,
		JobTimeout:                  30 * time.Second,
		RescueStuckJobsAfter:        30 * time.Second,
		CompletedJobRetentionPeriod: time.Hour,
	})
}

// warnings leaves out River's routine messages.
type warnings struct{ slog.Handler }

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}

// RunTimers works River's jobs until ctx ends.
func (s *Store) RunTimers(ctx context.Context) {
	for again := true; again; again = pause(ctx, time.Second) {
		err := s.timers.Start(ctx)
		if err == nil {
			<-s.timers.Stopped()
			return
		}
		if ctx.Err() == nil {
			s.config.Logger.Warn("could not start the timers", "error", err)
		}
	}
}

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
