package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/towline/towline/controlplane/api"
)

// SweepPeriod is how often every replica must call Sweep. It is not left to River,
// whose leader takes longer to replace than a dead cluster's work may wait.
func (s *Store) SweepPeriod() time.Duration { return min(s.config.Lease/10, 500*time.Millisecond) }

// Sweep advances the clock that leases run on, and makes the changes that time alone calls for.
func (s *Store) Sweep(ctx context.Context) error {
	var silent, suspended []string
	var stranded, late []int64
	err := transact(ctx, s.agents, func(tx *txn) error {
		// The clock's row also keeps replicas from recalling for the same room.
		tick, err := tx.Exec(ctx, `
			UPDATE clock SET uptime = uptime(), ticked_at = clock_timestamp(), slack = $1
			WHERE only_row = (SELECT only_row FROM clock FOR UPDATE SKIP LOCKED)`, min(s.config.Lease/5, 2*time.Second))
		if err != nil || tick.RowsAffected() == 0 {
			return err
		}
		tx.later(`
			SELECT name FROM clusters c WHERE heard <= (SELECT uptime()) - $1::interval
				AND EXISTS (SELECT FROM claims WHERE cluster = c.name AND (started_at IS NULL OR c.heard <= (SELECT uptime()) - $2::interval))`,
			s.config.Lease, s.config.ClusterTimeout).Query(intoValues(&silent))
		tx.later(`SELECT id FROM lanes l WHERE home IS NOT NULL AND (SELECT true FROM waiting WHERE lane = l.id LIMIT 1)`).
			Query(intoValues(&stranded))
		// River is late without a leader, after a worker's crash, or when a replica's clock is wrong.
		tx.later(`SELECT seq FROM workloads WHERE retry_at < now() - $1::interval ORDER BY retry_at LIMIT 1000`, riverSchedulerPeriod).
			Query(intoValues(&late))
		tx.later(`SELECT name FROM clusters WHERE suspension <> ''`).Query(intoValues(&suspended))
		s.stopDrained(tx)
		s.liftProven(tx)
		return s.recallToRoom(ctx, tx)
	})
	if err != nil {
		return err
	}
	errs := column(silent, func(name string) error { return s.expire(ctx, name) })
	for _, name := range suspended {
		errs = append(errs, s.liftForOthers(ctx, name))
	}
	if len(late) > 0 {
		_, err := s.retry(ctx, late)
		errs = append(errs, err)
	}
	return errors.Join(append(errs, s.failStranded(ctx, stranded))...)
}

// stopDrained stops what draining clusters have not started and, past the deadline, the rest.
// It skips an attempt that a sync is changing, which the next sweep finds.
func (s *Store) stopDrained(tx *txn) {
	tx.later(`
		UPDATE claims SET stop = 'Drained' WHERE workload = ANY(ARRAY(
			SELECT held.workload FROM clusters c, LATERAL (
				SELECT workload FROM claims
				WHERE cluster = c.name AND stop IS NULL AND (started_at IS NULL OR c.drain_deadline <= now())
				FOR NO KEY UPDATE SKIP LOCKED) held
			WHERE c.draining))`).Exec(ifAny(func() { tx.announce(s.offers) }))
}

// lockIdleCluster returns nil for a cluster that is locked already: it is syncing, or another replica is sweeping it.
func lockIdleCluster(ctx context.Context, tx *txn, name string) (*lockedCluster, error) {
	if free, err := tx.Exec(ctx, `SELECT FROM clusters WHERE name = $1 FOR NO KEY UPDATE SKIP LOCKED`, name); err != nil || free.RowsAffected() == 0 {
		return nil, err
	}
	c, err := lockCluster(ctx, tx, name)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// expire takes work from a silent cluster. It judges the silence anew under the cluster's lock,
// since a sync may have come after the sweep looked.
func (s *Store) expire(ctx context.Context, name string) error {
	return transact(ctx, s.agents, func(tx *txn) error {
		c, err := lockIdleCluster(ctx, tx, name)
		if c == nil || c.live(s.config.Lease) {
			return err
		}
		message := fmt.Sprintf("Cluster %s was silent for more than %s.", name, api.Duration(s.config.ClusterTimeout))
		return s.abandon(ctx, tx, c, message, func(a abandoned) bool {
			overrun := a.Overrun != nil && *a.Overrun >= s.config.Lease
			return !a.Started || orZero(c.Silence) >= s.config.ClusterTimeout && (a.WhenCutOff == api.CutOffMove || overrun)
		})
	})
}

type abandoned struct {
	Attempt    int64
	Started    bool
	WhenCutOff api.CutOffMode
	// Overrun is the time since its timeout must have stopped it, if it has one.
	Overrun *time.Duration
}

// abandon ends the chosen attempts without word from their cluster.
func (s *Store) abandon(ctx context.Context, tx *txn, c *lockedCluster, message string, chosen func(abandoned) bool) error {
	var open []abandoned
	tx.later(`
		SELECT attempt, started_at IS NOT NULL, when_cut_off, now() - timed_from - (SELECT longest_run FROM workloads WHERE seq = workload)
		FROM claims WHERE cluster = $1`, c.Name).Query(into(&open))
	if err := tx.flush(ctx); err != nil {
		return err
	}
	var ends []api.End
	for _, a := range open {
		verdict := stopVerdict(api.ReasonLeaseExpired)
		if a.Started {
			verdict = api.Verdict{Outcome: api.OutcomeInterrupted, Reason: api.ReasonClusterLost, Message: message}
		}
		if chosen(a) {
			ends = append(ends, api.End{Attempt: a.Attempt, Verdict: verdict})
		}
	}
	if len(ends) > 0 {
		tx.onCommit(func() {
			s.config.Logger.Warn("took work back from a cluster", "cluster", c.Name, "attempts", len(ends))
		})
	}
	_, err := s.closeAttempts(ctx, tx, &c.cluster, ends)
	return err
}
