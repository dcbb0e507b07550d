package queue

import (
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// cluster is the part of a cluster that decides what it may take.
type cluster struct {
	Name   string
	Labels map[string]string
	Queues []string
	// Silence is the control plane's uptime since the last sync, or nil before the first.
	Silence  *time.Duration
	Draining bool
	Lost     bool
	// Suspension says why only probes may be claimed. SinceProbe counts from the last, or from the suspension.
	Suspension string
	Probes     int
	SinceProbe time.Duration
}

const clusterColumns = `c.name, c.labels, c.queues, (SELECT uptime()) - c.heard, c.draining, c.lost,
	c.suspension, c.probes, coalesce(now() - c.probed_at, '0')`

func (c *cluster) live(lease time.Duration) bool { return c.Silence != nil && *c.Silence < lease }

// closed reports whether an administrator has stopped the cluster's claims.
func (c *cluster) closed() bool { return c.Draining || c.Lost }

// takesWork reports whether other clusters, and waiting work, can count on this one.
func (c *cluster) takesWork(lease time.Duration) bool {
	return c.live(lease) && !c.closed() && c.Suspension == ""
}

// mayClaim bounds the claims of the cluster's next sync.
func (c *cluster) mayClaim(lease time.Duration) int {
	switch {
	case c.closed():
		return 0
	case c.Suspension == "":
		return maxClaimsPerSync
	case c.SinceProbe >= probeBackoff(c.Probes, lease):
		return 1
	}
	return 0
}

// peer is a cluster with the room that it last reported, by lane.
type peer struct {
	cluster
	Room map[int64]int
}

// fleet is a snapshot of the clusters and of the queues' settings.
type fleet struct {
	lease time.Duration
	// clusters are ordered by name.
	clusters []peer
	queues   map[string]queueRules
	// held counts open attempts by queue, once countHeld has run.
	held   map[string]int
	takers map[string][]*peer
}

type fleetQuery struct {
	// only, if set, names the one cluster to read.
	only string
	// roomIn lists the lanes whose room is wanted.
	roomIn []int64
}

// readFleet returns a fleet that the next flush fills in.
func (s *Store) readFleet(tx *txn, q fleetQuery) *fleet {
	f := &fleet{lease: s.config.Lease, queues: map[string]queueRules{}, takers: map[string][]*peer{}}
	if q.only != "" {
		tx.later(`SELECT `+clusterColumns+`, NULL::jsonb FROM clusters c WHERE name = $1`, q.only).Query(into(&f.clusters))
	} else {
		tx.later(`
			SELECT `+clusterColumns+`, (
				SELECT jsonb_object_agg(lane, c.rooms -> lane::text -> 'room') FROM unnest($1::bigint[]) AS lane
				WHERE c.rooms -> lane::text ? 'room')
			FROM clusters c ORDER BY name COLLATE "C"`, q.roomIn).Query(into(&f.clusters))
	}
	tx.later(`SELECT ` + ruleColumns + ` FROM queues`).Query(func(rows pgx.Rows) error {
		queues, err := pgx.CollectRows(rows, pgx.RowToStructByPos[queueRules])
		for _, queue := range queues {
			f.queues[queue.Name] = queue
		}
		return err
	})
	return f
}

func (f *fleet) cluster(name string) *cluster {
	i, found := slices.BinarySearchFunc(f.clusters, name, func(p peer, name string) int { return strings.Compare(p.Name, name) })
	if !found {
		return nil
	}
	return &f.clusters[i].cluster
}

// allows is the rule of placement: it reports whether work on this route may ever reach the cluster.
func (f *fleet) allows(c *cluster, r route) bool {
	return (len(c.Queues) == 0 || slices.Contains(c.Queues, r.Queue)) &&
		selects(r.Selector, c.Labels) &&
		selects(f.queues[r.Queue].ClusterSelector, c.Labels) &&
		!slices.Contains(r.Avoid, c.Name)
}

func selects(selector, labels map[string]string) bool {
	for key, want := range selector {
		if got, ok := labels[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// takersOf returns the clusters that would take work on this route now. It is not safe for concurrent use.
func (f *fleet) takersOf(r route) []*peer {
	key := r.key()
	takers, known := f.takers[key]
	if !known {
		for i := range f.clusters {
			if p := &f.clusters[i]; p.takesWork(f.lease) && f.allows(&p.cluster, r) {
				takers = append(takers, p)
			}
		}
		f.takers[key] = takers
	}
	return takers
}
