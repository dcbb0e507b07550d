package queue

import (
	"context"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

// lockedCluster is a cluster whose row the transaction has locked.
type lockedCluster struct {
	cluster
	Epoch, Seq   int64
	Settings     scaler.Settings
	Streak       streak
	ScaleVersion int64
	Decision     scaler.Decision
	SharesLogs   bool
	Now          time.Time

	// held counts its open attempts.
	held int
}

func lockCluster(ctx context.Context, tx *txn, name string) (*lockedCluster, error) {
	var c lockedCluster
	tx.later(`
		SELECT `+clusterColumns+`, c.epoch, c.seq, c.settings, c.streak, s.version, s.decision, c.shares_logs, now()
		FROM clusters c JOIN scales s ON s.cluster = c.name WHERE c.name = $1 FOR NO KEY UPDATE OF c`, name).
		Query(func(rows pgx.Rows) (err error) {
			c, err = pgx.CollectOneRow(rows, pgx.RowToStructByPos[lockedCluster])
			return err
		})
	tx.later(`SELECT count(*) FROM claims WHERE cluster = $1`, name).QueryRow(scan(&c.held))
	return &c, orNotFound(tx.flush(ctx), "cluster", name)
}

// Sync makes all of an agent's changes in one transaction, and renews its cluster's lease.
func (s *Store) Sync(ctx context.Context, name string, sync api.Sync) (orders api.Orders, err error) {
	sync = cleanSync(sync)
	err = transact(ctx, s.agents, func(tx *txn) error {
		c, err := lockCluster(ctx, tx, name)
		if err != nil {
			return err
		}
		if err := c.admit(sync); err != nil {
			return err
		}
		recordWarnings(tx, name, sync.Warnings)
		// Ends come first: they lock workloads, and they make room under max.
		closed, err := s.closeAttempts(ctx, tx, &c.cluster, sync.Ends)
		if err != nil {
			return err
		}
		c.held -= len(closed)
		if err := s.judgeCluster(ctx, tx, c, closed); err != nil {
			return err
		}
		s.recordProgress(tx, name, sync.Progress)
		s.recordStarts(tx, name, sync.Starts)
		if repeat := sync.Seq == c.Seq; !repeat {
			recordStartups(tx, name, sync.Report.NodeStartups)
			if err := s.claim(ctx, tx, c, sync.Claims); err != nil {
				return err
			}
		}
		renew(tx, c, sync)
		orders, err = s.orders(ctx, tx, c, sync)
		return err
	})
	return orders, err
}

// admit refuses a sync that a newer one has overtaken.
func (c *lockedCluster) admit(sync api.Sync) error {
	if sync.Epoch != c.Epoch || c.Epoch == 0 {
		stale := problem(http.StatusConflict, "Epoch %d is stale: another leader has connected.", sync.Epoch)
		stale.Type = api.ProblemStaleEpoch
		return stale
	}
	if sync.Seq < c.Seq {
		return problem(http.StatusConflict, "Sync %d is older than sync %d.", sync.Seq, c.Seq)
	}
	return nil
}

func (s *Store) recordProgress(tx *txn, cluster string, progress []api.Progress) {
	if len(progress) == 0 {
		return
	}
	tx.laterHashed(`
		UPDATE claims c SET message = p.message,
			unplaced_since = CASE WHEN p.unplaced THEN coalesce(c.unplaced_since, now()) END
		FROM unnest($2::bigint[], $3::boolean[], $4::text[]) AS p (attempt, unplaced, message)
		WHERE c.cluster = $1 AND c.attempt = p.attempt AND c.attempt = ANY($2) AND c.started_at IS NULL`,
		cluster,
		column(progress, func(p api.Progress) int64 { return p.Attempt }),
		column(progress, func(p api.Progress) bool { return p.Unplaced }),
		column(progress, func(p api.Progress) string { return p.Message }))
	tx.announce(s.offers)
}

func (s *Store) recordStarts(tx *txn, cluster string, starts []api.Start) {
	if len(starts) == 0 {
		return
	}
	var waits []time.Duration
	tx.laterHashed(`
		WITH accepted AS (
			UPDATE claims c SET started_at = coalesce(c.started_at, now()), timed_from = now(),
				unplaced_since = NULL, message = '', members = coalesce(c.members, s.members)
			FROM unnest($2::bigint[], $3::json[]) AS s (attempt, members)
			WHERE c.cluster = $1 AND c.attempt = s.attempt AND c.attempt = ANY($2) AND c.stop IS NULL
			RETURNING c.lane, c.started_at, c.entered_at
		), started AS (
			SELECT lane, now() - entered_at AS wait FROM accepted WHERE started_at = now()
		), tallied AS (
			INSERT INTO tallies (kind, cluster, lane, age, count) SELECT 'started', $1, lane, cohort(wait), count(*) FROM started GROUP BY 3, 4
		)
		SELECT wait FROM started`,
		cluster,
		column(starts, func(s api.Start) int64 { return s.Attempt }),
		column(starts, func(s api.Start) []byte { return membersJSON(s.Members) })).Query(intoValues(&waits))
	tx.announce(s.offers)
	tx.onCommit(func() {
		histogram := s.metrics.waits.WithLabelValues(cluster)
		for _, wait := range waits {
			histogram.Observe(wait.Seconds())
		}
	})
}

func recordStartups(tx *txn, cluster string, startups []api.Duration) {
	if len(startups) > 0 {
		tx.later(`INSERT INTO tallies (kind, cluster, age) SELECT 'nodeStartup', $1, age FROM unnest($2::interval[]) AS age WHERE age > '0'`,
			cluster, column(startups, api.Duration.Std))
	}
}

// renew stores the lease, with what the cluster says of itself.
func renew(tx *txn, c *lockedCluster, sync api.Sync) {
	rooms := make(map[int64]api.LaneReport, len(sync.Lanes))
	for _, l := range sync.Lanes {
		l.Room = max(0, min(l.Room, c.Settings.Max-c.held))
		rooms[l.Lane] = l
	}
	sync.Report.NodeStartups = nil
	tx.later(`
		UPDATE clusters SET seq = $2, heard = uptime(), heard_at = now(), report = $3, rooms = $4, scale_sent = $5
		WHERE name = $1`, c.Name, sync.Seq, sync.Report, rooms, c.ScaleVersion)
}
