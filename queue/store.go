// Package queue makes every change to a workload's state, in Postgres.
//
// A workload can run more than once: an attempt whose cluster or node is lost is retried though its
// pods may be alive. What holds is that a workload has one open attempt at most, that only the
// cluster which holds that attempt can start or end it, and that a final state never changes.
//
// Rows are locked in this order: clusters, workloads (by seq), schedules, mutexes, waiting and claims, then queues.
// Errors that are the caller's fault are *api.Problem.
package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/riverqueue/river"

	"github.com/towline/towline/controlplane/api"
)

// Config sets a Store's limits and timing. Every replica should have the same.
type Config struct {
	DatabaseURL string
	Connections int
	// PgBouncer avoids all that depends on a session.
	PgBouncer bool

	Lease           time.Duration
	ClusterTimeout  time.Duration
	RetryBackoff    time.Duration
	MaxRetryBackoff time.Duration
	Retention       time.Duration
	MaxQueueDepth   int

	Logger *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Store is one replica's access to the queue. It is safe for concurrent use.
type Store struct {
	config Config
	// Agents and timers have a pool of their own, so that no load from users delays a lease.
	users, agents *pgxpool.Pool
	timers        *river.Client[pgx.Tx]
	metrics       metrics

	lanes       laneCache
	depths      depthGuard
	submissions chan *submission
	scales      scaleCache
	lastShares  atomic.Pointer[shares]
	offers      *topic
	ends        *topic

	stop       context.CancelFunc
	stopped    <-chan struct{}
	background sync.WaitGroup
}

// Open connects and migrates. It waits a while for a database that is still starting.
func Open(ctx context.Context, config Config) (*Store, error) {
	s := &Store{
		config:      config,
		metrics:     newMetrics(config.Metrics),
		submissions: make(chan *submission),
		offers:      newTopic("towline_offers"),
		ends:        newTopic("towline_ends"),
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop, s.stopped = stop, life.Done()
	if err := s.connect(ctx); err != nil {
		s.Close()
		return nil, err
	}
	s.background.Go(func() { s.commitSubmissions(life) })
	if !config.PgBouncer {
		s.relay(life, s.offers, s.ends)
	}
	return s, nil
}

// Close ends the background work, and closes the connections.
func (s *Store) Close() {
	s.stop()
	s.background.Wait()
	for _, pool := range []*pgxpool.Pool{s.users, s.agents} {
		if pool != nil {
			pool.Close()
		}
	}
}

// Ping reports whether the database takes writes.
func (s *Store) Ping(ctx context.Context) error {
	// A standby refuses this, and so loses the connection.
	_, err := s.agents.Exec(ctx, `UPDATE clock SET slack = slack WHERE false`)
	return err
}

func problem(status int, format string, args ...any) *api.Problem {
	return &api.Problem{Status: status, Title: http.StatusText(status), Detail: fmt.Sprintf(format, args...)}
}

// orNotFound turns a missing row into a 404.
func orNotFound(err error, kind, name string) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return problem(http.StatusNotFound, "There is no %s %q.", kind, name)
	}
	return err
}
