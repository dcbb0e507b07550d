//go:build bench

// Package control times the control plane over HTTP, with stand-in agents and beside River.
// The server is the built binary, Postgres is durable, and settings are the defaults unless a benchmark says otherwise.
package control

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/postgres"
	"github.com/towline/towline/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// plane is a server on a Postgres of its own.
type plane struct {
	*rig.Rig
	b        *testing.B
	postgres *postgres.Server
	db       *pgxpool.Pool
	// ctx ends early if a stand-in fails.
	ctx  context.Context
	fail context.CancelCauseFunc
	// made counts the specs drawn so far.
	made atomic.Int64
}

func newPlane(b *testing.B, options rig.Options) *plane {
	p := &plane{b: b}
	p.ctx, p.fail = context.WithCancelCause(b.Context())
	var err error
	p.postgres, err = postgres.Start(p.ctx, postgres.Config{})
	require.NoError(b, err)
	b.Cleanup(p.postgres.Stop)
	p.db, err = pgxpool.New(p.ctx, p.postgres.URL())
	require.NoError(b, err)
	b.Cleanup(p.db.Close)

	options.DatabaseURL, options.Direct = p.postgres.URL(), true
	if options.Clusters == 0 {
		options.Loans = []*kubetest.Loan{}
	}
	p.Rig = rig.New(b, options)
	return p
}

func (p *plane) check(err error) {
	p.b.Helper()
	require.NoError(p.b, context.Cause(p.ctx))
	require.NoError(p.b, err)
}

func (p *plane) exec(sql string, args ...any) {
	p.b.Helper()
	_, err := p.db.Exec(p.ctx, sql, args...)
	p.check(err)
}

func (p *plane) number(sql string, args ...any) (n float64) {
	p.b.Helper()
	p.check(p.db.QueryRow(p.ctx, sql, args...).Scan(&n))
	return n
}

// receive waits for a value, or for a stand-in's failure.
func receive[T any](p *plane, from <-chan T) (value T) {
	p.b.Helper()
	select {
	case value = <-from:
	case <-p.ctx.Done():
		p.check(nil)
	case <-time.After(5 * time.Minute):
		p.b.Fatal("gave up waiting")
	}
	return value
}

// background runs tasks until the function that it returns is called, or the benchmark ends.
func (p *plane) background(tasks ...func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(p.ctx)
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() {
			if err := task(ctx); err != nil && ctx.Err() == nil {
				p.fail(err)
			}
		})
	}
	stop = func() { cancel(); running.Wait() }
	p.b.Cleanup(stop)
	return stop
}

// inParallel shares jobs among so many clients, and returns how long they took.
func inParallel[T any](p *plane, clients int, jobs []T, do func(T) error) time.Duration {
	p.b.Helper()
	var next atomic.Int64
	var group errgroup.Group
	began := time.Now()
	for range clients {
		group.Go(func() (err error) {
			for i := next.Add(1); int(i) <= len(jobs) && err == nil; i = next.Add(1) {
				err = do(jobs[i-1])
			}
			return err
		})
	}
	p.check(group.Wait())
	return time.Since(began)
}

// timed returns how many milliseconds a call takes.
func (p *plane) timed(call func() error) float64 {
	p.b.Helper()
	began := time.Now()
	p.check(call())
	return milliseconds(time.Since(began))
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func perSecond(n int, d time.Duration) float64 { return float64(n) / d.Seconds() }

// count writes a size with thousands separators.
func count(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

// only drops a call's result.
func only[T any](_ T, err error) error { return err }

func (p *plane) submitBatch(specs []api.Spec) error { return only(p.SubmitBatch(p.ctx, specs)) }

func (p *plane) cancelAll(filter api.Filter) int {
	n, err := p.CancelAll(p.ctx, api.Selection{Filter: filter})
	p.check(err)
	return n
}
