package queue

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

// These keep a reply quick to send, however much a restarted agent has to adopt and however large the specs.
const (
	adoptionsPerSync = 50
	// specBytesPerSync is passed by one spec at most, so a reply always has room for a claim.
	specBytesPerSync = 16 << 20
)

type openAttempt struct {
	Attempt int64
	Started bool
	Stop    api.Reason
}

type claimRow struct {
	Attempt     int64
	Workload    string
	Lane        int64
	Header      api.Spec
	Pods        []api.Pod
	WhenCutOff  api.CutOffMode
	Started     bool
	Age         time.Duration
	ScheduledAt *time.Time
}

// orders compares what the agent holds with what is stored, once the sync's changes are made.
func (s *Store) orders(ctx context.Context, tx *txn, c *lockedCluster, sync api.Sync) (api.Orders, error) {
	orders := api.Orders{Scale: c.scale(), Lease: api.Duration(s.config.Lease), ClusterTimeout: api.Duration(s.config.ClusterTimeout)}
	var open []openAttempt
	var claims []claimRow
	if c.held > 0 || len(sync.Claims) > 0 {
		tx.later(`UPDATE claims SET stop_sent = true WHERE cluster = $1 AND stop IS NOT NULL AND NOT stop_sent`, c.Name)
		tx.later(`SELECT attempt, started_at IS NOT NULL, coalesce(stop, '') FROM claims WHERE cluster = $1 ORDER BY attempt`, c.Name).
			Query(into(&open))
		tx.later(`
			WITH unheld AS (SELECT * FROM claims WHERE cluster = $1 AND attempt NOT IN (SELECT unnest($2::bigint[])))
			SELECT attempt, id::text, lane, header, pods, when_cut_off, started_at IS NOT NULL,
				greatest(now() - coalesce(started_at, claimed_at), '0'), scheduled_at
			FROM (
				SELECT *, sum(w.bytes) OVER (ORDER BY c.workload ROWS UNBOUNDED PRECEDING) - w.bytes AS bytes_before
				FROM unheld c, LATERAL (
					SELECT id, header, pods, scheduled_at, octet_length(header::text) + octet_length(pods::text) AS bytes
					FROM workloads WHERE seq = c.workload LIMIT 1) w
				WHERE c.claimed_at = now() OR c.attempt IN (SELECT attempt FROM unheld ORDER BY attempt LIMIT $3)) due
			WHERE bytes_before < $4 ORDER BY workload`, c.Name, sync.Held, adoptionsPerSync, specBytesPerSync).Query(into(&claims))
	}
	if c.SharesLogs {
		readLogRequests(tx, c.Name, &orders.Logs)
	}
	if err := tx.flush(ctx); err != nil {
		return orders, err
	}
	for _, row := range claims {
		spec := row.Header
		spec.Pods, spec.WhenCutOff = row.Pods, row.WhenCutOff
		orders.Claims = append(orders.Claims, api.Claim{
			Attempt: row.Attempt, Workload: row.Workload, Lane: row.Lane, Spec: spec, Started: row.Started, Age: api.Duration(row.Age),
			ScheduledAt: utc(row.ScheduledAt),
		})
	}
	orders.Started, orders.Stops = reconcile(open, sync)
	orders.Deferred = deferred(open, sync.Held, orders.Claims)
	return orders, nil
}

// deferred returns the open attempts that the agent neither holds nor is being sent.
func deferred(open []openAttempt, held []int64, sent []api.Claim) (attempts []int64) {
	known := sets.New(held...).Insert(column(sent, func(c api.Claim) int64 { return c.Attempt })...)
	for _, a := range open {
		if !known.Has(a.Attempt) {
			attempts = append(attempts, a.Attempt)
		}
	}
	return attempts
}

func reconcile(open []openAttempt, sync api.Sync) (started []int64, stops []api.Stop) {
	byNumber := make(map[int64]openAttempt, len(open))
	for _, a := range open {
		byNumber[a.Attempt] = a
		if a.Stop != "" {
			stops = append(stops, api.Stop{Attempt: a.Attempt, Verdict: stopVerdict(a.Stop)})
		}
	}
	named := slices.Clone(sync.Held)
	for _, start := range sync.Starts {
		named = append(named, start.Attempt)
		if a := byNumber[start.Attempt]; a.Started && a.Stop == "" {
			started = append(started, a.Attempt)
		}
	}
	slices.Sort(named)
	for _, number := range slices.Compact(named) {
		if _, isOpen := byNumber[number]; !isOpen {
			stops = append(stops, api.Stop{Attempt: number, Verdict: stopVerdict(api.ReasonStale)})
		}
	}
	return started, stops
}

// scale is the scaler's decision, within what the cluster's present state allows.
func (c *lockedCluster) scale() api.Scale {
	scale := api.Scale{Max: c.Settings.Max}
	switch {
	case c.closed():
	case c.Suspension != "":
		scale.Consumers = min(c.held+1, scale.Max) // one for a probe
	default:
		scale.Consumers = min(max(c.Decision.Consumers, c.Settings.Min), scale.Max)
		scale.Expected = column(c.Decision.Mix, func(s scaler.LaneShare) api.LaneShare { return api.LaneShare(s) })
	}
	return scale
}

const hasNews = `(c.scale_sent <> (SELECT version FROM scales WHERE cluster = c.name)
	OR EXISTS (SELECT FROM claims WHERE cluster = c.name AND stop IS NOT NULL AND NOT stop_sent))`

// HasNews reports whether a sync would bring the cluster a stop or a scale that it has not been sent.
func (s *Store) HasNews(ctx context.Context, cluster string) (news bool, err error) {
	err = s.agents.QueryRow(ctx, `SELECT EXISTS (SELECT FROM clusters c WHERE c.name = $1 AND `+hasNews+`)`, cluster).Scan(&news)
	return news, err
}
