//go:build bench

package control

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

// River's drain is tuned: its default cooldown would hold it to ten fetches a second.
const (
	riverWorkers  = 2000
	riverCooldown = 2 * time.Millisecond
)

type syncJob struct{ api.Spec }

func (syncJob) Kind() string { return "sync" }

// reference is River, in this process and in another database of the plane's Postgres.
type reference struct {
	p      *plane
	pool   *pgxpool.Pool
	client *river.Client[pgx.Tx]
	// left counts down to the end of a drain, when done receives.
	left atomic.Int64
	done chan struct{}
}

func newReference(p *plane) *reference {
	r := &reference{p: p, done: make(chan struct{}, 1)}
	url, _, err := p.postgres.CreateDatabase(p.ctx)
	p.check(err)
	r.pool, err = pgxpool.New(p.ctx, url+"&pool_max_conns=16")
	p.check(err)
	p.b.Cleanup(r.pool.Close)
	driver, quiet := riverpgxv5.New(r.pool), slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	p.check(err)
	p.check(only(migrator.Migrate(p.ctx, rivermigrate.DirectionUp, nil)))

	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[syncJob]) error {
		if r.left.Add(-1) == 0 {
			r.done <- struct{}{}
		}
		return nil
	}))
	r.client, err = river.NewClient(driver, &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: riverWorkers}},
		FetchCooldown: riverCooldown, FetchPollInterval: riverCooldown, Logger: quiet,
	})
	p.check(err)
	return r
}

func (r *reference) insert(spec api.Spec) error {
	return only(r.client.Insert(r.p.ctx, syncJob{spec}, nil))
}

func (r *reference) insertBatch(specs []api.Spec) error {
	jobs := make([]river.InsertManyParams, len(specs))
	for i := range specs {
		jobs[i].Args = syncJob{specs[i]}
	}
	return only(r.client.InsertMany(r.p.ctx, jobs))
}

// drain works the n jobs that wait, and returns how long it took until all were stored as completed.
func (r *reference) drain(n int) time.Duration {
	r.left.Store(int64(n))
	began := time.Now()
	r.p.check(r.client.Start(r.p.ctx))
	receive(r.p, r.done)
	r.p.check(r.client.Stop(r.p.ctx))
	took := time.Since(began)

	var unfinished int
	r.p.check(r.pool.QueryRow(r.p.ctx, `SELECT count(*) FROM river_job WHERE state <> 'completed'`).Scan(&unfinished))
	require.Zero(r.p.b, unfinished)
	return took
}
