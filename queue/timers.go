package queue

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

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
