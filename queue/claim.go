package queue

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/towline/towline/controlplane/api"
)

const (
	maxClaimsPerSync = 1000
	// headStart is how long clusters with free room have to themselves for new work.
	headStart = time.Second
)

// grant is leave to claim from a lane.
type grant struct {
	lane    *lane
	count   int
	pending bool
	// minAge is how long a workload must have been claimable.
	minAge time.Duration
}

// claim opens attempts for the cluster, as far as the requests are allowed.
func (s *Store) claim(ctx context.Context, tx *txn, c *lockedCluster, requests []api.ClaimRequest) error {
	limit := min(c.mayClaim(s.config.Lease), c.Settings.Max-c.held)
	if limit <= 0 || len(requests) == 0 {
		return nil
	}
	requests = first(requests, maxClaimsPerSync)
	query := fleetQuery{only: c.Name}
	for _, r := range requests {
		if r.Pending {
			query = fleetQuery{roomIn: append(query.roomIn, r.Lane)}
		}
	}
	fleet := s.readFleet(tx, query)
	lanes, err := s.lanes.read(ctx, tx, column(requests, func(r api.ClaimRequest) int64 { return r.Lane }))
	if err != nil {
		return err
	}
	if err := tx.flush(ctx); err != nil {
		return err
	}

	if err := s.lockLimits(ctx, tx, fleet, lanes); err != nil {
		return err
	}

	if c.Suspension != "" {
		// Probes take turns among the lanes, so that one lane of bad work cannot use them all.
		turn := c.Probes % len(requests)
		requests = slices.Concat(requests[turn:], requests[:turn])
	}
	var free, pending []grant
	for _, g := range fleet.grants(&c.cluster, lanes, requests, limit) {
		if g.pending {
			pending = append(pending, g)
		} else {
			free = append(free, g)
		}
	}
	// Two statements, since one would not skip the rows that it had itself locked in the same lane.
	s.take(tx, c, fleet, free)
	s.recallOvertaken(tx, c.Name, free)
	s.take(tx, c, fleet, pending)
	return nil
}

// grants shares limit among the requests, in order. It has one grant at most for each lane and kind.
func (f *fleet) grants(c *cluster, lanes map[int64]*lane, requests []api.ClaimRequest, limit int) []grant {
	var grants []grant
	index, granted := map[api.ClaimRequest]int{}, map[string]int{}
	for _, r := range requests {
		g := grant{lane: lanes[r.Lane], count: min(r.Count, limit), pending: r.Pending}
		if g.lane == nil || !f.allows(c, g.lane.route) {
			continue
		}
		if g.count = min(g.count, f.headroom(g.lane.Queue)-granted[g.lane.Queue]); g.count <= 0 {
			continue
		}
		if r.Pending {
			rivals, roomy := f.rivals(c.Name, g.lane)
			if roomy {
				continue
			}
			if rivals {
				g.minAge = headStart
			}
		}
		limit -= g.count
		granted[g.lane.Queue] += g.count
		r.Count = 0
		if i, repeated := index[r]; repeated {
			grants[i].count += g.count
		} else {
			index[r] = len(grants)
			grants = append(grants, g)
		}
	}
	return grants
}

// rivals reports whether other clusters take from the lane, and whether one has room for it.
func (f *fleet) rivals(cluster string, l *lane) (exist, roomy bool) {
	for _, p := range f.takersOf(l.route) {
		if p.Name != cluster {
			exist, roomy = true, roomy || p.Room[l.ID] > 0
		}
	}
	return exist, roomy
}

func takeStatement(order string) string {
	return `
		WITH taken AS (
			DELETE FROM waiting WHERE ctid = ANY(ARRAY(
				SELECT picked.ctid
				FROM unnest($2::bigint[], $3::int[], $4::interval[]) AS g (lane, count, min_age),
				LATERAL (
					SELECT ctid FROM waiting
					WHERE lane = g.lane AND (g.min_age = '0' OR claimable_at <= now() - g.min_age
						AND (recalled_from IS DISTINCT FROM $1 OR claimable_at <= now() - $5::interval))
					ORDER BY workload ` + order + ` LIMIT g.count FOR UPDATE SKIP LOCKED) picked))
			RETURNING lane, workload, entered_at
		)
		INSERT INTO claims (cluster, workload, lane, entered_at, probe, when_cut_off)
		SELECT $1, workload, lane, entered_at, $6,
			coalesce((SELECT when_cut_off FROM workloads WHERE seq = workload), ($7::text[])[array_position($2, lane)])
		FROM taken ORDER BY workload`
}

var (
	takeOldest = takeStatement("ASC")
	// A probe is the newest workload, as the oldest is likely to be more of what was refused.
	takeProbe = takeStatement("DESC")
)

func (s *Store) take(tx *txn, c *lockedCluster, f *fleet, grants []grant) {
	if len(grants) == 0 {
		return
	}
	statement, probe := takeOldest, c.Suspension != ""
	if probe {
		statement = takeProbe
	}
	tx.later(statement, c.Name,
		column(grants, func(g grant) int64 { return g.lane.ID }),
		column(grants, func(g grant) int { return g.count }),
		column(grants, func(g grant) time.Duration { return g.minAge }),
		s.patience(), probe,
		column(grants, func(g grant) string { return string(cmp.Or(f.queues[g.lane.Queue].WhenCutOff, api.CutOffMove)) }),
	).Exec(ifAny(func() { tx.announce(s.offers) }))
	if probe {
		tx.later(`
			UPDATE clusters SET probes = probes + 1, probed_at = now()
			WHERE name = $1 AND EXISTS (SELECT FROM claims WHERE cluster = $1 AND claimed_at = now())`, c.Name)
	}
}
