package queue

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/controlplane/api"
)

// keptWaits is how many of a lane's latest waits are kept.
const keptWaits = 100

// noteWaits adds the starts that have been tallied to their lanes' latest waits. It runs once a
// scaler's tick, which keeps it off the path of a start.
func noteWaits(tx *txn) {
	tx.later(`
		INSERT INTO lane_waits AS old (lane, waits)
		SELECT lane, (array_agg(age ORDER BY random()))[:$1::int] FROM tallies, generate_series(1, count) WHERE kind = 'started' GROUP BY lane
		ON CONFLICT (lane) DO UPDATE SET waits = (excluded.waits || old.waits)[:$1::int], noted_at = now()`, keptWaits)
}

// laneReport is what a cluster last said of one lane.
type laneReport struct {
	Cluster string
	Report  api.LaneReport
}

// Why explains what a workload waits for.
func (s *Store) Why(ctx context.Context, ref Ref) (why api.Why, err error) {
	err = transact(ctx, s.users, func(tx *txn) error {
		var rows []workloadRow
		tx.later(`SELECT `+workloadColumns+` FROM `+workloadTables+` WHERE w.seq = $1`, ref).Query(into(&rows))
		if err := tx.flush(ctx); err != nil || len(rows) == 0 {
			return cmp.Or(err, error(errPruned))
		}
		row := &rows[0]
		w := row.workload()
		why = api.Why{ID: w.ID, State: w.State, Reason: w.Reason, Message: w.Message}
		if w.State != api.Queued && w.State != api.Claimed {
			return nil
		}
		return s.explainWait(ctx, tx, row, &why)
	})
	return why, err
}

func (s *Store) explainWait(ctx context.Context, tx *txn, row *workloadRow, why *api.Why) error {
	lanes, err := s.lanes.read(ctx, tx, []int64{row.Lane})
	l := lanes[row.Lane]
	if err != nil || l == nil {
		return err
	}
	var reports []laneReport
	var waits []time.Duration
	fleet := s.readFleet(tx, fleetQuery{})
	tx.later(`SELECT name, rooms -> $1::bigint::text FROM clusters WHERE rooms ? $1::bigint::text`, l.ID).Query(into(&reports))
	tx.later(`SELECT unnest(waits) FROM lane_waits WHERE lane = $1 ORDER BY 1`, l.Home).Query(intoValues(&waits))
	tx.later(`
		SELECT coalesce(now() - coalesce(
			(SELECT entered_at FROM waiting WHERE lane = $1 AND workload = $2), (SELECT entered_at FROM claims WHERE workload = $2)), '0')`,
		l.ID, row.Seq).QueryRow(scan((*time.Duration)(&why.Waited)))
	inLane := why.Reason == ""
	if inLane {
		// Two selectors that merge the same both ways do not contradict each other, so their work may want the same room.
		tx.later(`
			SELECT count(*) + 1 FROM (
				SELECT FROM lanes l, LATERAL (
					SELECT FROM waiting WHERE lane = l.id AND workload < CASE WHEN l.priority = $2 THEN $3::bigint ELSE 9223372036854775807 END OFFSET 0) ahead
				WHERE l.queue = $1 AND l.priority >= $2 AND coalesce(l.selector || $4::jsonb = $4::jsonb || l.selector, true) LIMIT $5) some_rows`,
			l.Queue, l.Priority, row.Seq, labelsJSON(l.Selector), api.MaxCountedPlace-1).QueryRow(scan(&why.Place))
	} else if why.Reason == api.ReasonWaitingForMutex {
		tx.later(`
			SELECT count(*) + 1 FROM (
				SELECT FROM workloads WHERE queue = $1 AND mutex_key = $2 AND state = 'open' AND retry_at IS NULL AND seq < $3 AND id <> $4
				ORDER BY queue, mutex_key, seq LIMIT $5) some_rows`,
			l.Queue, row.Header.MutexKey, row.Seq, row.MutexHolder, api.MaxCountedPlace-1).QueryRow(scan(&why.Place))
	}
	if err := tx.flush(ctx); err != nil {
		return err
	}
	if inLane {
		if err := s.countHeld(ctx, tx, fleet); err != nil {
			return err
		}
		why.Reason, why.Message = fleet.whyWaiting(l.route)
	}
	why.Waited = api.Duration(max(0, why.Waited.Std()).Round(time.Millisecond))
	why.Lately = summarise(waits)
	why.Clusters = fleet.words(l.route, reports, row, why.Reason)
	return nil
}

// summarise takes sorted waits.
func summarise(waits []time.Duration) *api.RecentWaits {
	if len(waits) == 0 {
		return nil
	}
	percentile := func(p int) api.Duration { return api.Duration(waits[(len(waits)*p+99)/100-1].Round(time.Millisecond)) }
	return &api.RecentWaits{Count: len(waits), Median: percentile(50), P95: percentile(95)}
}

// words says, for each cluster, why it has not started the workload.
func (f *fleet) words(r route, reports []laneReport, row *workloadRow, reason api.Reason) []api.ClusterWord {
	byCluster := make(map[string]api.LaneReport, len(reports))
	for _, report := range reports {
		byCluster[report.Cluster] = report.Report
	}
	var matching, others []api.ClusterWord
	for i := range f.clusters {
		c := &f.clusters[i].cluster
		word := api.ClusterWord{Cluster: c.Name, Matches: f.allows(c, r)}
		if !word.Matches {
			word.Message = f.mismatch(c, r)
			others = append(others, word)
			continue
		}
		state, _ := c.state(f.lease, true)
		switch report := byCluster[c.Name]; {
		case c.Name == row.Cluster:
			word.Message = "has claimed it: " + cmp.Or(row.Progress, "placing its pods")
		case state != api.ClusterReady:
			word.Message = fmt.Sprintf("takes no work, as it is %s", state)
		case reason != api.ReasonWaitingForRoom && reason != api.ReasonPlacing:
			word.Message = "matches, and is not offered it yet"
		case report.Room > 0:
			word.Message = fmt.Sprintf("has room for %d like it", report.Room)
		default:
			word.Message = cmp.Or(report.Why, "has not reported on work like it yet")
		}
		matching = append(matching, word)
	}
	return append(matching, others...)
}

// mismatch says why allows is false. It gives no label's value, as a submitter may not read clusters.
func (f *fleet) mismatch(c *cluster, r route) string {
	if len(c.Queues) > 0 && !slices.Contains(c.Queues, r.Queue) {
		return fmt.Sprintf("does not serve queue %s", r.Queue)
	}
	if key := firstMismatch(r.Selector, c.Labels); key != "" {
		return key + " does not match"
	}
	if key := firstMismatch(f.queues[r.Queue].ClusterSelector, c.Labels); key != "" {
		return key + " does not match the queue's clusterSelector"
	}
	return "has tried, and could not start it"
}

func firstMismatch(selector, labels map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if !selects(map[string]string{key: selector[key]}, labels) {
			return key
		}
	}
	return ""
}
