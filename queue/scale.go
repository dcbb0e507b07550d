package queue

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

const (
	// scaledDepth is as far as the scaler counts a lane.
	scaledDepth = 20_000
	// A decision that changes only in its inputs joins the history once in this many ticks.
	recordEvery = 15
)

// storedScale is a row of scales.
type storedScale struct {
	Cluster               string
	ChangedAt, RecordedAt time.Time
	Decision              scaler.Decision
	scaler.State
}

// scaleCache spares the scaler from decoding, on every tick, what it has learned of every cluster.
type scaleCache struct {
	// mu is held for a whole tick.
	mu        sync.Mutex
	byCluster map[string]storedScale
}

// Scale sizes every cluster that takes work. Every replica calls it once a tick, and one of them acts.
func (s *Store) Scale(ctx context.Context, timing scaler.Timing) error {
	s.scales.mu.Lock()
	defer s.scales.mu.Unlock()
	return transact(ctx, s.agents, func(tx *txn) error {
		var now time.Time
		var since *time.Time
		err := tx.QueryRow(ctx, `
			UPDATE scaler SET decided_at = now() FROM (SELECT decided_at FROM scaler FOR UPDATE SKIP LOCKED) last
			WHERE last.decided_at IS NULL OR last.decided_at NOT BETWEEN now() - $1::interval AND now() + $1::interval
			RETURNING now(), last.decided_at`, timing.Tick*3/4).Scan(&now, &since)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		observation, err := s.observe(ctx, tx, timing.Lookahead())
		if err != nil {
			return err
		}
		observation.Now, observation.Since = now, orZero(since)
		for _, decision := range scaler.Decide(timing, observation) {
			s.storeDecision(tx, decision, now, timing.Tick)
		}
		return nil
	})
}

// refresh reads the rows that another replica has changed.
func (c *scaleCache) refresh(ctx context.Context, tx *txn, clusters []scaledCluster) error {
	kept := make(map[string]storedScale, len(clusters))
	var stale []string
	for _, cluster := range clusters {
		if cached := c.byCluster[cluster.Name]; cached.ChangedAt.Equal(cluster.ChangedAt) {
			kept[cluster.Name] = cached
		} else {
			stale = append(stale, cluster.Name)
		}
	}
	var rows []storedScale
	if len(stale) > 0 {
		tx.later(`SELECT cluster, changed_at, recorded_at, decision, recent, learned FROM scales WHERE cluster = ANY($1)`, stale).Query(into(&rows))
	}
	err := tx.flush(ctx)
	for _, row := range rows {
		kept[row.Cluster] = row
	}
	c.byCluster = kept
	return err
}

func (s *Store) storeDecision(tx *txn, d scaler.Decision, now time.Time, tick time.Duration) {
	stored := s.scales.byCluster[d.Cluster]
	last := stored.Decision
	resized := d.Consumers != last.Consumers || d.Reason != last.Reason
	news := d.Consumers != last.Consumers || !slices.Equal(d.Mix, last.Mix)
	if !resized && !news && d.Inputs == last.Inputs && !d.RecentChanged && !d.LearnedChanged {
		return
	}
	stored.Decision, stored.State, stored.ChangedAt = d, d.State, now
	if resized || now.Sub(stored.RecordedAt) >= recordEvery*tick {
		stored.RecordedAt = now
		tx.later(`INSERT INTO decisions (cluster, decision) SELECT cluster, $2::jsonb - 'mix' FROM scales WHERE cluster = $1`, d.Cluster, d)
	}
	var learned *scaler.Learned
	if d.LearnedChanged {
		learned = d.State.Learned
	}
	tx.later(`
		UPDATE scales SET version = version + $2::boolean::int, decision = $3, recent = $4, learned = coalesce($5, learned),
			changed_at = now(), recorded_at = $6
		WHERE cluster = $1`, d.Cluster, news, d, d.State.Recent, learned, stored.RecordedAt)
	tx.onCommit(func() { s.scales.byCluster[d.Cluster] = stored })
	if news {
		tx.announce(s.offers)
	}
}

// Decisions reads a cluster's present decision, and then those before it.
func (s *Store) Decisions(ctx context.Context, cluster string, limit int) ([]api.ScalerDecision, error) {
	if _, err := s.Cluster(ctx, cluster); err != nil {
		return nil, err
	}
	type row struct {
		At       time.Time
		Decision scaler.Decision
	}
	rows, _ := s.users.Query(ctx, `
		SELECT changed_at, decision FROM scales WHERE cluster = $1 AND changed_at > recorded_at
		UNION ALL
		(SELECT decided_at, decision FROM decisions WHERE cluster = $1 ORDER BY decided_at DESC LIMIT $2)
		ORDER BY 1 DESC LIMIT $2`, cluster, limit)
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[row])
	return column(all, func(r row) api.ScalerDecision { return wireDecision(r.At, r.Decision) }), err
}

func wireDecision(at time.Time, d scaler.Decision) api.ScalerDecision {
	return api.ScalerDecision{
		At: at.UTC(), Consumers: d.Consumers, Reason: string(d.Reason), Message: d.Reason.Message(), Inputs: api.ScalerInputs(d.Inputs),
	}
}
