package queue

import (
	"context"
	"slices"

	"github.com/towline/towline/controlplane/api"
)

// Work that a cluster has refused waits in a detour: a lane like its own, which avoids that cluster.
// Offers and room reports then stay right without knowing of refusals.

// avoiding returns the route of work from l that cluster has refused too.
func (l *lane) avoiding(cluster string) route {
	r := l.route
	r.Avoid = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(r.Avoid), cluster))))
	return r
}

// worthWaiting reports whether a cluster is left to try. A silent one counts until the cluster timeout.
func (s *Store) worthWaiting(f *fleet, r route) bool {
	return slices.ContainsFunc(f.clusters, func(p peer) bool { return p.takesWork(s.config.ClusterTimeout) && f.allows(&p.cluster, r) })
}

// detour returns the lane that is like home but avoids some clusters.
func detour(ctx context.Context, tx *txn, home int64, avoid []string) (id int64, err error) {
	tx.later(`
		INSERT INTO lanes (key, queue, priority, selector, shape, size, avoid, home)
		SELECT sha256(key || convert_to($2::text[]::text, 'UTF8')), queue, priority, selector, shape, size, $2, id
		FROM lanes WHERE id = $1
		ON CONFLICT (key) DO UPDATE SET used_at = now()
		RETURNING id`, home, avoid).QueryRow(scan(&id))
	err = tx.flush(ctx)
	return id, err
}

// detours maps each lane with a refused attempt to the lane for the clusters left to try, or to 0.
func (s *Store) detours(ctx context.Context, tx *txn, cluster string, closed []*closing) (map[int64]int64, error) {
	var fleet *fleet
	detours := map[int64]int64{}
	for _, a := range closed {
		if _, known := detours[a.Lane]; known || a.end.Outcome != api.OutcomeRefused {
			continue
		}
		if fleet == nil {
			fleet = s.readFleet(tx, fleetQuery{})
			if err := tx.flush(ctx); err != nil {
				return nil, err
			}
		}
		detours[a.Lane] = 0
		if rest := a.lane.avoiding(cluster); s.worthWaiting(fleet, rest) {
			id, err := detour(ctx, tx, a.lane.Home, rest.Avoid)
			if err != nil {
				return nil, err
			}
			detours[a.Lane] = id
		}
	}
	return detours, nil
}

// failStranded counts the last refusal as a failure, for work whose other clusters have gone since.
func (s *Store) failStranded(ctx context.Context, detours []int64) error {
	if len(detours) == 0 {
		return nil
	}
	return transact(ctx, s.agents, func(tx *txn) error {
		fleet := s.readFleet(tx, fleetQuery{})
		lanes, err := s.lanes.read(ctx, tx, detours)
		if err != nil {
			return err
		}
		if err := tx.flush(ctx); err != nil {
			return err
		}
		dead := slices.DeleteFunc(slices.Clone(detours), func(id int64) bool { return lanes[id] == nil || s.worthWaiting(fleet, lanes[id].route) })
		if len(dead) == 0 {
			return nil
		}
		type refused struct {
			standing
			Cluster string
			api.Verdict
		}
		var stranded []refused
		tx.later(`
			SELECT `+standingColumns+`, a.cluster, a.outcome, a.reason, a.message
			FROM (
				SELECT * FROM workloads WHERE seq = ANY(ARRAY(SELECT workload FROM waiting WHERE lane = ANY($1) LIMIT 1000))
					AND lane = ANY($1) FOR NO KEY UPDATE SKIP LOCKED) w,
			LATERAL (SELECT * FROM attempts WHERE workload = w.seq AND outcome = 'refused' ORDER BY attempt DESC LIMIT 1) a`, dead).
			Query(into(&stranded))
		if err := tx.flush(ctx); err != nil {
			return err
		}
		var left []int64
		leaveLanes(tx, column(stranded, func(r refused) standing { return r.standing })).Query(intoValues(&left))
		if err := tx.flush(ctx); err != nil {
			return err
		}
		var fates []fate
		for _, r := range stranded {
			if slices.Contains(left, r.Seq) {
				f := r.after(r.Verdict, lanes[r.Lane].Home, 0)
				f.cluster = r.Cluster
				fates = append(fates, f)
			}
		}
		return s.apply(ctx, tx, fates)
	})
}
