package queue

import (
	"context"

	"github.com/towline/towline/controlplane/api"
)

// maxEvents bounds the kinds of warning and return that one workload keeps.
const maxEvents = 100

// recordEvents stores events of attempts that are open on the cluster. A repeated report changes nothing.
func recordEvents(tx *txn, cluster string, events []api.Event) {
	if len(events) == 0 {
		return
	}
	tx.later(`
		WITH new AS (
			SELECT DISTINCT ON (c.workload, e.member, e.reason) c.workload, e.*
			FROM unnest($3::bigint[], $4::text[], $5::text[], $6::text[]) AS e (attempt, member, reason, message),
			LATERAL (SELECT workload FROM claims WHERE cluster = $1 AND attempt = e.attempt LIMIT 1) c
		)
		INSERT INTO events AS old (workload, type, cluster, member, reason, attempt, message)
		SELECT workload, $2, $1, member, reason, attempt, message
		FROM (SELECT *, row_number() OVER (PARTITION BY workload) AS place FROM new) new
		WHERE place + (SELECT count(*) FROM events WHERE workload = new.workload) <= $7
			OR (SELECT true FROM events WHERE (workload, type, cluster, member, reason) = (new.workload, $2, $1, new.member, new.reason))
		ON CONFLICT (workload, type, cluster, member, reason) DO UPDATE
		SET attempt = excluded.attempt, message = excluded.message, times = old.times + 1, happened_at = now()
		WHERE old.attempt <> excluded.attempt`,
		cluster, events[0].Type,
		column(events, func(e api.Event) int64 { return e.Attempt }),
		column(events, func(e api.Event) string { return e.Member }),
		column(events, func(e api.Event) string { return string(e.Reason) }),
		column(events, func(e api.Event) string { return e.Message }), maxEvents)
}

func recordWarnings(tx *txn, cluster string, warnings []api.Warning) {
	recordEvents(tx, cluster, column(warnings, func(w api.Warning) api.Event {
		return api.Event{Type: api.EventWarning, Attempt: w.Attempt, Member: w.Member, Reason: api.Reason(w.Reason), Message: w.Message}
	}))
}

// recordReturns keeps a trace of the claims that attempts leaves out.
func recordReturns(tx *txn, cluster string, closed []*closing) {
	var events []api.Event
	for _, a := range closed {
		if a.end.Outcome == api.OutcomeReturned && a.StartedAt == nil {
			events = append(events, api.Event{Type: api.EventReturned, Attempt: a.Attempt, Reason: a.end.Reason, Message: a.end.Message})
		}
	}
	recordEvents(tx, cluster, events)
}

// recordCallback only logs its failure, which is no cause to deliver an event again.
func (s *Store) recordCallback(ctx context.Context, workload, reason, message string) {
	_, err := s.users.Exec(ctx, `
		INSERT INTO events AS old (workload, type, reason, message) SELECT seq, $2, $3, $4 FROM workloads WHERE id = $1 FOR KEY SHARE
		ON CONFLICT (workload, type, cluster, member, reason) DO UPDATE SET message = $4, times = old.times + 1, happened_at = now()`,
		workload, api.EventCallback, reason, message)
	if err != nil {
		s.config.Logger.Debug("could not add a callback to its timeline", "error", err)
	}
}
