package queue

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/towline/towline/controlplane/api"
)

const (
	// suspendAfter is how many refusals, or failures, in a row suspend a cluster's claims.
	suspendAfter = 20
	// Refusals of this many queues' work are the cluster's fault, whatever other queues are still to try.
	enoughQueues = 3
	// rememberedLanes bounds streak.Succeeded.
	rememberedLanes = 32
	// A probe that has run for this many leases has got past whatever stopped the others.
	provenAfterLeases = 20
)

// probeBackoff is the wait before a suspended cluster's next probe.
func probeBackoff(probes int, lease time.Duration) time.Duration {
	return doubled(lease/8, probes, lease)
}

// streak is a cluster's run of bad results since its last success.
type streak struct {
	Refusals int       `json:"refusals,omitempty"`
	Failures int       `json:"failures,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	// Refused lists the queues whose work was refused, up to enoughQueues.
	Refused []string `json:"refused,omitempty"`
	// Succeeded lists the lanes of its latest successes, oldest first, for judging other clusters.
	Succeeded   []int64   `json:"succeeded,omitempty"`
	SucceededAt time.Time `json:"succeededAt,omitzero"`
}

// after adds attempts that ended together. Their order means nothing, so any success ends the streak.
func (s streak) after(closed []*closing, now time.Time) (next streak, succeeded bool) {
	for _, a := range closed {
		switch a.end.Outcome {
		case api.OutcomeRefused:
			s.Refusals++
			if len(s.Refused) < enoughQueues && !slices.Contains(s.Refused, a.Queue) {
				s.Refused = append(slices.Clone(s.Refused), a.Queue)
			}
		case api.OutcomeFailed:
			s.Failures++
		case api.OutcomeSucceeded:
			succeeded = true
			others := slices.DeleteFunc(slices.Clone(s.Succeeded), func(id int64) bool { return id == a.lane.Home })
			s.Succeeded = append(others[max(0, len(others)-rememberedLanes+1):], a.lane.Home)
		}
	}
	if succeeded {
		return streak{Succeeded: s.Succeeded, SucceededAt: now}, true
	}
	if s.Since.IsZero() && s.Refusals+s.Failures > 0 {
		s.Since = now
	}
	return s, false
}

// judgeCluster suspends a cluster that fails all that it claims, and lifts that on a success.
func (s *Store) judgeCluster(ctx context.Context, tx *txn, c *lockedCluster, closed []*closing) error {
	if len(closed) == 0 {
		return nil
	}
	was := c.Suspension
	var succeeded bool
	if c.Streak, succeeded = c.Streak.after(closed, c.Now); succeeded {
		c.Suspension = ""
	} else if was == "" {
		var err error
		if c.Suspension, err = s.grounds(ctx, tx, c, closed); err != nil {
			return err
		}
	}
	tx.later(`UPDATE clusters SET streak = $2 WHERE name = $1`, c.Name, c.Streak)
	if now := c.Suspension; now != was {
		c.Probes, c.SinceProbe = 0, 0
		tx.later(`UPDATE clusters SET suspension = $2, probes = 0, probed_at = now() WHERE name = $1`, c.Name, now)
		tx.onCommit(func() {
			s.config.Logger.Warn("a cluster's suspension changed", "cluster", c.Name, "suspended", now != "")
		})
	}
	return nil
}

// grounds says why the cluster should be suspended, if it should.
func (s *Store) grounds(ctx context.Context, tx *txn, c *lockedCluster, closed []*closing) (string, error) {
	spared, err := s.wantedByOthers(ctx, tx, c)
	if err != nil || spared {
		return "", err
	}
	var failed []int64
	var last api.Reason
	for _, a := range closed {
		if a.end.Outcome == api.OutcomeRefused && c.Streak.Refusals >= suspendAfter {
			return fmt.Sprintf("It could not start %d workloads in a row; the last ended as %s: %s", c.Streak.Refusals, a.end.Reason, a.end.Message), nil
		}
		if a.end.Outcome == api.OutcomeFailed {
			failed, last = append(failed, a.lane.Home), a.end.Reason
		}
	}
	if len(failed) == 0 || c.Streak.Failures < suspendAfter {
		return "", nil
	}
	// Failures are the workloads' own fault, unless work of the same kind is succeeding elsewhere.
	var others []struct {
		Name   string
		Streak streak
	}
	tx.later(`SELECT name, streak FROM clusters WHERE name <> $1 AND streak ? 'succeeded'`, c.Name).Query(into(&others))
	if err := tx.flush(ctx); err != nil {
		return "", err
	}
	for _, other := range others {
		sameWork := slices.ContainsFunc(other.Streak.Succeeded, func(lane int64) bool { return slices.Contains(failed, lane) })
		if sameWork && other.Streak.Failures == 0 && other.Streak.SucceededAt.After(c.Streak.Since) {
			return fmt.Sprintf("%d workloads failed in a row, the last as %s, while work like them succeeded in %s.", c.Streak.Failures, last, other.Name), nil
		}
	}
	return "", nil
}

// wantedByOthers reports whether a run of refusals may be the fault of the few queues that met them,
// while another queue has work for the cluster. That work is then let through, and shows who is at fault.
func (s *Store) wantedByOthers(ctx context.Context, tx *txn, c *lockedCluster) (bool, error) {
	if c.Streak.Refusals < suspendAfter || len(c.Streak.Refused) >= enoughQueues {
		return false, nil
	}
	var ids []int64
	var backlogs []backlog
	fleet := s.readFleet(tx, fleetQuery{only: c.Name})
	readBacklogs(tx, 1, &backlogs)
	// What started before the refusals began says nothing of the cluster as it is now.
	tx.later(`SELECT DISTINCT lane FROM claims WHERE cluster = $1 AND (started_at IS NULL OR started_at >= $2)`, c.Name, c.Streak.Since).
		Query(intoValues(&ids))
	if err := tx.flush(ctx); err != nil {
		return false, err
	}
	lanes, err := s.lanes.read(ctx, tx, append(ids, column(backlogs, func(b backlog) int64 { return b.Lane })...))
	for _, l := range lanes {
		if !slices.Contains(c.Streak.Refused, l.Queue) && !fleet.queues[l.Queue].Paused && fleet.allows(&c.cluster, l.route) {
			return true, nil
		}
	}
	return false, err
}

// liftForOthers lifts a suspension that other queues' work should not wait behind.
// The streak stays, so the next refusal is judged anew.
func (s *Store) liftForOthers(ctx context.Context, name string) error {
	return transact(ctx, s.agents, func(tx *txn) error {
		c, err := lockIdleCluster(ctx, tx, name)
		if c == nil || c.Suspension == "" {
			return err
		}
		wanted, err := s.wantedByOthers(ctx, tx, c)
		if wanted {
			tx.later(`UPDATE clusters SET suspension = '', scale_sent = -1 WHERE name = $1`, name)
			tx.announce(s.offers)
		}
		return err
	})
}

// liftProven lifts the suspensions of clusters with a probe that has long been running.
func (s *Store) liftProven(tx *txn) {
	tx.later(`
		UPDATE clusters SET suspension = '', streak = '{}', scale_sent = -1 WHERE name IN (
			SELECT name FROM clusters c WHERE suspension <> '' AND EXISTS (
				SELECT FROM claims WHERE cluster = c.name AND probe AND started_at < now() - $1::interval
					AND claimed_at > (c.streak ->> 'since')::timestamptz)
			FOR NO KEY UPDATE SKIP LOCKED)`, provenAfterLeases*s.config.Lease)
}
