package queue

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
)

// knownQueues names those that have settings, or have had work lately.
const knownQueues = `SELECT queue AS name FROM lanes UNION SELECT name FROM queues`

// changeQueue changes a queue while no sync is under way, so that no claim commits later by the
// old rules. Then it recalls the unstarted work that the new ones rule out.
func (s *Store) changeQueue(ctx context.Context, sql string, args ...any) error {
	return transact(ctx, s.users, func(tx *txn) error {
		// While it waits for one cluster's row, it holds up the syncs of those that it has locked.
		tx.later(`SET LOCAL lock_timeout = '3s'`)
		tx.later(`LOCK TABLE queues IN ROW EXCLUSIVE MODE`) // keeps out new clusters
		tx.later(`SELECT FROM clusters ORDER BY name FOR NO KEY UPDATE`)
		tx.later(sql, args...)
		tx.announce(s.offers)
		return s.recallMisplaced(ctx, tx)
	})
}

// SetQueue replaces a queue's settings. A callback without a secret keeps the present one, or gets a new one.
func (s *Store) SetQueue(ctx context.Context, q api.Queue) error {
	callback := orZero(q.Callback)
	return s.changeQueue(ctx, `
		INSERT INTO queues AS q (name, selector, when_cut_off, weight, max_running, callback_url, callback_secret)
		VALUES ($1, $2, $3, $4, $5, nullif($6, ''), CASE WHEN $6 <> '' THEN coalesce(nullif($7, ''), $8) END)
		ON CONFLICT (name) DO UPDATE SET selector = excluded.selector, when_cut_off = excluded.when_cut_off,
			weight = excluded.weight, max_running = excluded.max_running, callback_url = excluded.callback_url,
			callback_secret = CASE WHEN $6 <> '' THEN coalesce(nullif($7, ''), q.callback_secret, $8) END`,
		q.Name, labelsJSON(q.ClusterSelector), cmp.Or(q.WhenCutOff, api.CutOffMove), cmp.Or(orZero(q.Weight), api.DefaultWeight),
		q.MaxRunning, callback.URL, strings.TrimSpace(callback.Secret), newCallbackSecret())
}

// PauseQueue stops claims from a queue, or lets them go on.
func (s *Store) PauseQueue(ctx context.Context, name string, paused bool) error {
	return s.changeQueue(ctx, `INSERT INTO queues (name, paused) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET paused = $2`, name, paused)
}

// Queue reads one, with its callback's secret.
func (s *Store) Queue(ctx context.Context, name string) (api.Queue, error) {
	queues, err := s.Queues(ctx, Scope{name})
	if err != nil || len(queues) == 0 {
		return api.Queue{}, orNotFound(cmp.Or(err, pgx.ErrNoRows), "queue with settings or recent work named", name)
	}
	return queues[0], nil
}

type queueRow struct {
	Name        string
	Open        int
	URL, Secret *string
}

// Queues lists those that have settings or have had work lately, with their callbacks' secrets.
func (s *Store) Queues(ctx context.Context, scope Scope) (queues []api.Queue, err error) {
	err = transact(ctx, s.users, func(tx *txn) error {
		fleet := s.readFleet(tx, fleetQuery{})
		holdings, err := s.readHoldings(ctx, tx, fleet)
		if err != nil {
			return err
		}
		running, held := map[string]int{}, 0
		for _, h := range holdings {
			running[h.lane.Queue] += h.Started
			held += h.Count
		}
		var rows []queueRow
		tx.later(`
			SELECT known.name, (
				SELECT count(*) FROM (
					SELECT FROM lanes l, LATERAL (SELECT FROM workloads WHERE lane = l.id AND state = 'open' OFFSET 0) open
					WHERE l.queue = known.name LIMIT $2) some_rows),
				q.callback_url, q.callback_secret
			FROM (`+knownQueues+`) known LEFT JOIN queues q USING (name)
			WHERE $1::text[] IS NULL OR known.name = ANY($1) ORDER BY known.name`, []string(scope), api.MaxCountedQueued+held).Query(into(&rows))
		err = tx.flush(ctx)
		queues = column(rows, func(row queueRow) api.Queue { return row.queue(fleet, running[row.Name]) })
		return err
	})
	return queues, err
}

func (r queueRow) queue(f *fleet, running int) api.Queue {
	rules, held := f.queues[r.Name], f.held[r.Name]
	q := api.Queue{
		Name: r.Name, Paused: rules.Paused,
		ClusterSelector: rules.ClusterSelector, WhenCutOff: cmp.Or(rules.WhenCutOff, api.CutOffMove),
		Weight: new(int32(f.weight(r.Name))), MaxRunning: rules.MaxRunning,
		Counts: api.QueueCounts{Queued: min(max(0, r.Open-held), api.MaxCountedQueued), Claimed: held - running, Running: running},
	}
	if r.URL != nil {
		q.Callback = &api.Callback{URL: *r.URL, Secret: orZero(r.Secret)}
	}
	return q
}

// DeleteQueue removes a queue's settings, unless that would free waiting or scheduled work from its selector.
func (s *Store) DeleteQueue(ctx context.Context, name string) error {
	return transact(ctx, s.users, func(tx *txn) error {
		var open, schedules int
		tx.later(`DELETE FROM queues WHERE name = $1 RETURNING name`, name).QueryRow(scan(new(string)))
		tx.later(countOpenInQueue, name).QueryRow(scan(&open))
		tx.later(`SELECT count(*) FROM schedules WHERE queue = $1`, name).QueryRow(scan(&schedules))
		switch err := tx.flush(ctx); {
		case err != nil:
			return orNotFound(err, "queue with settings named", name)
		case open > 0:
			return problem(http.StatusConflict, "Queue %q has %d unfinished workloads. Cancel them, or let them end.", name, open)
		case schedules > 0:
			return problem(http.StatusConflict, "Queue %q has %d schedules. Delete them first.", name, schedules)
		}
		return nil
	})
}
