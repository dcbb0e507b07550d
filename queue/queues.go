package queue

import (
	"context"
	"net/http"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
)

const selectQueues = `SELECT name, selector, when_cut_off FROM queues`

// SetQueue replaces a queue's settings, and recalls unstarted work that they rule out.
func (s *Store) SetQueue(ctx context.Context, q api.Queue) error {
	return transact(ctx, s.users, func(tx *txn) error {
		tx.later(`
			INSERT INTO queues (name, selector, when_cut_off) VALUES ($1, $2, $3)
			ON CONFLICT (name) DO UPDATE SET selector = excluded.selector, when_cut_off = excluded.when_cut_off`,
			q.Name, labelsJSON(q.ClusterSelector), q.WhenCutOff)
		tx.announce(s.offers)
		return s.recallMisplaced(ctx, tx)
	})
}

// Queue reads a queue's settings.
func (s *Store) Queue(ctx context.Context, name string) (api.Queue, error) {
	rows, _ := s.users.Query(ctx, selectQueues+` WHERE name = $1`, name)
	q, err := pgx.CollectOneRow(rows, queueOf)
	return q, orNotFound(err, "queue with settings named", name)
}

// Queues lists those that have settings.
func (s *Store) Queues(ctx context.Context, scope Scope) ([]api.Queue, error) {
	rows, _ := s.users.Query(ctx, selectQueues+` WHERE $1::text[] IS NULL OR name = ANY($1) ORDER BY name`, []string(scope))
	return pgx.CollectRows(rows, queueOf)
}

// DeleteQueue removes a queue's settings, unless that would free waiting work from its selector.
func (s *Store) DeleteQueue(ctx context.Context, name string) error {
	return transact(ctx, s.users, func(tx *txn) error {
		var open int
		tx.later(`DELETE FROM queues WHERE name = $1 RETURNING name`, name).QueryRow(scan(new(string)))
		tx.later(countOpenInQueue, name).QueryRow(scan(&open))
		if err := tx.flush(ctx); err != nil {
			return orNotFound(err, "queue with settings named", name)
		}
		if open > 0 {
			return problem(http.StatusConflict, "Queue %q has %d unfinished workloads. Cancel them, or let them end.", name, open)
		}
		return nil
	})
}

func queueOf(row pgx.CollectableRow) (q api.Queue, err error) {
	err = row.Scan(&q.Name, &q.ClusterSelector, &q.WhenCutOff)
	return q, err
}
