package queue

import (
	"context"
	"encoding/json"
	"time"

	"github.com/towline/towline/controlplane/api"
)

// closing is an open attempt that is about to end.
type closing struct {
	standing
	Attempt   int64
	Probe     bool
	Stop      api.Reason
	EnteredAt time.Time
	StartedAt *time.Time

	end  api.End
	lane *lane
}

// closeAttempts ends those of the attempts that are open on the cluster, whose row tx has locked.
// It ignores all others, which makes a stale or repeated report harmless.
func (s *Store) closeAttempts(ctx context.Context, tx *txn, c *cluster, ends []api.End) ([]*closing, error) {
	if len(ends) == 0 {
		return nil, nil
	}
	byAttempt := make(map[int64]api.End, len(ends))
	for _, end := range ends {
		byAttempt[end.Attempt] = end
	}
	var rows []closing
	tx.later(`
		SELECT `+standingColumns+`, c.attempt, c.probe, coalesce(c.stop, ''), c.entered_at, c.started_at
		FROM (SELECT * FROM claims WHERE cluster = $1 AND attempt = ANY($2) ORDER BY workload OFFSET 0) c,
		LATERAL (SELECT * FROM workloads WHERE seq = c.workload FOR NO KEY UPDATE) w`,
		c.Name, column(ends, func(e api.End) int64 { return e.Attempt })).Query(into(&rows))
	if err := tx.flush(ctx); err != nil || len(rows) == 0 {
		return nil, err
	}
	lanes, err := s.lanes.read(ctx, tx, column(rows, func(r closing) int64 { return r.Lane }))
	if err != nil {
		return nil, err
	}
	closed := make([]*closing, len(rows))
	for i := range rows {
		a := &rows[i]
		a.end, a.lane = byAttempt[a.Attempt], lanes[a.Lane]
		a.end.Outcome = a.charged(c)
		closed[i] = a
	}
	detours, err := s.detours(ctx, tx, c.Name, closed)
	if err != nil {
		return nil, err
	}

	recordReturns(tx, c.Name, closed)
	recordAttempts(tx, c.Name, closed)
	tx.onCommit(func() {
		for _, a := range closed {
			s.metrics.attempts.WithLabelValues(c.Name, string(a.end.Outcome)).Inc()
		}
	})
	return closed, s.apply(ctx, tx, column(closed, func(a *closing) fate {
		f := a.after(a.end.Verdict, a.lane.Home, detours[a.Lane])
		f.cluster, f.startedAt = c.Name, a.StartedAt
		if a.StartedAt == nil && f.Failures == a.Failures {
			f.enteredAt = &a.EnteredAt
		}
		return f
	}))
}

// charged is the outcome that the workload pays for, which may be kinder than the one reported.
func (a *closing) charged(c *cluster) api.Outcome {
	switch outcome := a.end.Outcome; outcome {
	case api.OutcomeSucceeded, api.OutcomeFailed, api.OutcomeReturned:
		return outcome
	case api.OutcomeRefused:
		if c.Suspension != "" && !a.Probe {
			return api.OutcomeReturned
		}
		return outcome
	case api.OutcomeCancelled:
		if a.CancelledBy != nil {
			return outcome
		}
	}
	if a.Stop == api.ReasonDrained {
		return api.OutcomeReturned
	}
	return api.OutcomeInterrupted
}

// recordAttempts moves attempts from claims to the history.
func recordAttempts(tx *txn, cluster string, closed []*closing) {
	tx.laterHashed(`
		WITH closed AS (
			DELETE FROM claims WHERE cluster = $1 AND attempt = ANY($2::bigint[]) RETURNING *
		), tallied AS (
			INSERT INTO tallies (kind, cluster, age, count)
			SELECT 'finished', $1, cohort(now() - started_at), count(*) FROM closed WHERE started_at IS NOT NULL GROUP BY 3
		)
		INSERT INTO attempts (workload, attempt, cluster, outcome, reason, message, members, claimed_at, started_at)
		SELECT workload, attempt, cluster, e.outcome, e.reason, e.message, coalesce(e.members, closed.members), claimed_at, started_at
		FROM closed JOIN unnest($2, $3::text[], $4::text[], $5::text[], $6::json[]) AS e (attempt, outcome, reason, message, members) USING (attempt)
		WHERE e.outcome <> 'returned' OR started_at IS NOT NULL`,
		cluster,
		column(closed, func(a *closing) int64 { return a.Attempt }),
		column(closed, func(a *closing) string { return string(a.end.Outcome) }),
		column(closed, func(a *closing) string { return string(a.end.Reason) }),
		column(closed, func(a *closing) string { return a.end.Message }),
		column(closed, func(a *closing) []byte { return membersJSON(a.end.Members) }))
}

// membersJSON is nil for no members.
func membersJSON(members []api.Member) []byte {
	if len(members) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(members) // only a time past the year 9999 fails, and then none are kept
	return encoded
}

// apply stores fates. tx has locked their workloads, which are now in neither waiting nor claims.
func (s *Store) apply(ctx context.Context, tx *txn, fates []fate) error {
	if len(fates) == 0 {
		return nil
	}
	var entering, ended []fate
	var keys []mutexKey
	retries := map[time.Duration][]int64{}
	for _, f := range fates {
		switch delay := s.backoff(f); {
		case f.state.Final():
			ended = append(ended, f)
			if f.MutexKey != "" {
				keys = append(keys, mutexKey{f.Queue, f.MutexKey})
			}
		case delay > 0:
			retries[delay] = append(retries[delay], f.Seq)
		default:
			entering = append(entering, f)
		}
	}

	tx.laterHashed(`
		UPDATE workloads w SET
			state = CASE f.state WHEN 'queued' THEN 'open' ELSE f.state END,
			ended_at = CASE WHEN f.state <> 'queued' THEN now() END,
			cluster = CASE WHEN f.state <> 'queued' THEN nullif(f.cluster, '') END,
			retry_at = now() + nullif(f.backoff, '0'),
			started_at = coalesce(w.started_at, f.started_at),
			lane = f.lane, failures = f.failures, interruptions = f.interruptions, reason = f.reason, message = f.message
		FROM unnest($1::bigint[], $2::text[], $3::text[], $4::interval[], $5::timestamptz[], $6::bigint[], $7::int[], $8::int[], $9::text[], $10::text[])
			AS f (seq, state, cluster, backoff, started_at, lane, failures, interruptions, reason, message)
		WHERE w.seq = f.seq AND w.seq = ANY($1)`,
		column(fates, func(f fate) int64 { return f.Seq }),
		column(fates, func(f fate) string { return string(f.state) }),
		column(fates, func(f fate) string { return f.cluster }),
		column(fates, s.backoff),
		column(fates, func(f fate) *time.Time { return f.startedAt }),
		column(fates, func(f fate) int64 { return f.Lane }),
		column(fates, func(f fate) int32 { return f.Failures }),
		column(fates, func(f fate) int32 { return f.Interruptions }),
		column(fates, func(f fate) string { return string(f.reason) }),
		column(fates, func(f fate) string { return f.message }))
	recordSuccesses(tx, ended)
	s.passMutexes(tx, keys)
	if len(entering) > 0 {
		tx.later(`
			INSERT INTO waiting (lane, workload, entered_at, recalled_from)
			SELECT lane, workload, coalesce(entered_at, now()), CASE WHEN reason = 'Recalled' THEN cluster END
			FROM unnest($1::bigint[], $2::bigint[], $3::timestamptz[], $4::text[], $5::text[]) AS f (lane, workload, entered_at, reason, cluster)`,
			column(entering, func(f fate) int64 { return f.Lane }),
			column(entering, func(f fate) int64 { return f.Seq }),
			column(entering, func(f fate) *time.Time { return f.enteredAt }),
			column(entering, func(f fate) string { return string(f.reason) }),
			column(entering, func(f fate) string { return f.cluster }))
	}
	tx.announce(s.offers)
	if len(ended) > 0 {
		tx.announce(s.ends)
		tx.onCommit(func() {
			for _, f := range ended {
				s.metrics.finished.WithLabelValues(f.Queue, string(f.state)).Inc()
			}
		})
	}
	if err := s.queueCallbacks(ctx, tx, ended); err != nil {
		return err
	}
	return s.scheduleRetries(ctx, tx, retries)
}

func (s *Store) backoff(f fate) time.Duration {
	if !f.backsOff {
		return 0
	}
	return doubled(s.config.RetryBackoff, int(f.Failures)-1, s.config.MaxRetryBackoff)
}
