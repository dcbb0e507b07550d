package queue

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

type scaledCluster struct {
	Name      string
	Settings  scaler.Settings
	Report    api.ClusterReport
	ChangedAt time.Time
}

// tally counts workloads of one kind: a row of tallies, or open attempts as "held" or "running".
type tally struct {
	Kind    string
	Lane    int64
	Cluster string
	scaler.Cohort
}

// observe gathers the scaler's input, and empties the tallies.
func (s *Store) observe(ctx context.Context, tx *txn, lookahead time.Duration) (o scaler.Observation, err error) {
	var clusters []scaledCluster
	var backlogs []backlog
	var tallies []tally
	var due []dueRow
	fleet := s.readFleet(tx, fleetQuery{})
	tx.later(`SELECT c.name, c.settings, c.report, s.changed_at FROM clusters c JOIN scales s ON s.cluster = c.name ORDER BY c.name`).
		Query(into(&clusters))
	readBacklogs(tx, scaledDepth, &backlogs)
	readDue(tx, lookahead, &due)
	noteWaits(tx)
	tx.later(`
		WITH taken AS (DELETE FROM tallies RETURNING *)
		SELECT kind, lane, cluster, age, sum(count) FROM taken GROUP BY 1, 2, 3, 4
		UNION ALL
		SELECT CASE WHEN started_at IS NULL THEN 'held' ELSE 'running' END, 0, cluster,
			cohort(now() - coalesce(started_at, entered_at)), count(*)
		FROM claims GROUP BY 1, 3, 4`).Query(into(&tallies))
	if err := tx.flush(ctx); err != nil {
		return o, err
	}
	if err := s.countHeld(ctx, tx, fleet); err != nil {
		return o, err
	}
	clusters = slices.DeleteFunc(clusters, func(c scaledCluster) bool {
		known := fleet.cluster(c.Name)
		return known == nil || !known.takesWork(fleet.lease)
	})
	if err := s.scales.refresh(ctx, tx, clusters); err != nil {
		return o, err
	}

	demand := map[int64]scaler.Lane{}
	var decisions []scaler.Decision
	byName := map[string]*scaler.Cluster{}
	o.Clusters = make([]scaler.Cluster, len(clusters))
	for i, c := range clusters {
		stored := s.scales.byCluster[c.Name]
		o.Clusters[i] = scaler.Cluster{
			Name: c.Name, Settings: c.Settings, State: stored.State, Supply: c.Report.Supply, UnplacedFor: c.Report.UnplacedFor.Std(),
		}
		byName[c.Name] = &o.Clusters[i]
		decisions = append(decisions, stored.Decision)
	}
	for _, b := range backlogs {
		demand[b.Lane] = scaler.Lane{Waiting: b.Depth, OldestWait: b.Waited}
	}
	for id, coming := range dueByLane(due) {
		l := demand[id]
		l.Due = coming
		demand[id] = l
	}
	for _, t := range tallies {
		if t.Kind == "arrived" {
			l := demand[t.Lane]
			l.Arrived += t.Count
			demand[t.Lane] = l
		} else if c := byName[t.Cluster]; c != nil {
			t.addTo(c)
		}
	}
	expected, err := expectedLanes(ctx, tx, decisions)
	if err != nil {
		return o, err
	}
	o.Lanes, err = s.withTakers(ctx, tx, fleet, demand, expected)
	return o, err
}

// expectedLanes returns the lanes that idle consumers are or could be kept for, and whether each still exists.
func expectedLanes(ctx context.Context, tx *txn, decisions []scaler.Decision) (map[int64]bool, error) {
	exists, shapeless := map[int64]bool{}, false
	for _, d := range decisions {
		shapeless = shapeless || d.Consumers > 0 && len(d.Mix) == 0
		for _, share := range d.Mix {
			exists[share.Lane] = false
		}
	}
	var kept, latest []int64
	if len(exists) > 0 {
		// Being expected counts as use, or retention would take the shape from under the placeholders.
		tx.later(`
			WITH used AS (
				UPDATE lanes SET used_at = now() WHERE id = ANY(ARRAY(
					SELECT id FROM lanes WHERE id = ANY($1) AND used_at < now() - interval '1 day' FOR UPDATE SKIP LOCKED))
			)
			SELECT id FROM lanes WHERE id = ANY($1)`, slices.Collect(maps.Keys(exists))).Query(intoValues(&kept))
	}
	if shapeless {
		tx.later(`SELECT max(id) FROM lanes WHERE home IS NULL GROUP BY queue, selector`).Query(intoValues(&latest))
	}
	err := tx.flush(ctx)
	for _, id := range slices.Concat(kept, latest) {
		exists[id] = true
	}
	return exists, err
}

func (t tally) addTo(c *scaler.Cluster) {
	switch t.Kind {
	case "held":
		c.Held = append(c.Held, t.Cohort)
	case "running":
		c.Running = append(c.Running, t.Cohort)
	case "started":
		c.Started = append(c.Started, t.Cohort)
	case "finished":
		c.Finished = append(c.Finished, t.Cohort)
	case "nodeStartup":
		c.NodeStartups = append(c.NodeStartups, slices.Repeat([]time.Duration{t.Age}, t.Count)...)
	}
}

// withTakers names each lane's clusters. It leaves out a lane that has none, unless the scaler expects work in it.
func (s *Store) withTakers(ctx context.Context, tx *txn, f *fleet, demand map[int64]scaler.Lane, expected map[int64]bool) ([]scaler.Lane, error) {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(demand)), maps.Keys(expected))
	slices.Sort(ids)
	ids = slices.Compact(ids)
	lanes, err := s.lanes.read(ctx, tx, ids)
	var served []scaler.Lane
	names, claimable := map[string][]string{}, map[string]int{}
	for _, id := range ids {
		lane := demand[id]
		exists, isExpected := expected[id]
		if l := lanes[id]; l != nil && (exists || !isExpected) {
			if _, known := names[l.routeKey]; !known {
				names[l.routeKey] = column(f.takersOf(l.route), func(p *peer) string { return p.Name })
			}
			if lane.Clusters = names[l.routeKey]; len(lane.Clusters) > 0 {
				lane = f.withinLimits(lane, l.Queue, claimable)
			}
		}
		if lane.ID = id; len(lane.Clusters) > 0 || isExpected {
			served = append(served, lane)
		}
	}
	return served, err
}
