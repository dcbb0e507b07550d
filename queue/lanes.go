package queue

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/towline/towline/controlplane/api"
)

// route is what decides which clusters may take a workload.
type route struct {
	Queue    string
	Selector map[string]string
	// Avoid names the clusters that have refused it.
	Avoid []string
}

// key is equal for equal routes.
func (r route) key() string { return fmt.Sprintf("%q %q %q", r.Queue, r.Selector, r.Avoid) }

// lane is waiting work that is alike. It never changes.
type lane struct {
	ID int64
	// Home is the lane that the work was in before any cluster refused it; often this one.
	Home     int64
	Priority int32
	Size     float64
	route
	routeKey string
}

// maxCachedLanes bounds the memory that lanes which are long gone can take.
const maxCachedLanes = 200_000

type laneCache struct {
	mu   sync.RWMutex
	byID map[int64]*lane
}

// read returns lanes by id, and leaves out ids that it cannot find.
func (c *laneCache) read(ctx context.Context, tx *txn, ids []int64) (map[int64]*lane, error) {
	found := map[int64]*lane{}
	var missing []int64
	c.mu.RLock()
	for _, id := range ids {
		if l := c.byID[id]; l != nil {
			found[id] = l
		} else {
			missing = append(missing, id)
		}
	}
	c.mu.RUnlock()
	if len(missing) == 0 {
		return found, nil
	}

	var lanes []lane
	tx.later(`SELECT id, coalesce(home, id), priority, size, queue, selector, avoid FROM lanes WHERE id = ANY($1)`, missing).
		Query(into(&lanes))
	if err := tx.flush(ctx); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID == nil || len(c.byID) > maxCachedLanes {
		c.byID = map[int64]*lane{}
	}
	for _, l := range lanes {
		l.routeKey = l.key()
		c.byID[l.ID], found[l.ID] = &l, &l
	}
	return found, nil
}

// newLane is a lane that a submission needs.
type newLane struct {
	key      [sha256.Size]byte
	queue    string
	priority int32
	selector []byte
	shape    []byte
	pods     []api.Pod
}

func laneOf(spec *api.Spec) (newLane, error) {
	shape, err := json.Marshal(api.ShapeOf(spec.Pods))
	l := newLane{queue: spec.Queue, priority: spec.Priority, selector: labelsJSON(spec.ClusterSelector), shape: shape, pods: spec.Pods}
	l.key = sha256.Sum256(fmt.Appendf(nil, "%q %d %s %s", l.queue, l.priority, l.selector, l.shape))
	return l, err
}

// labelsJSON is nil for no labels.
func labelsJSON(labels map[string]string) []byte {
	if len(labels) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(labels) // strings always encode
	return encoded
}

// ensureLanes makes the lanes exist, and keeps retention from removing them for now.
func ensureLanes(tx *txn, lanes []newLane) {
	keys := column(lanes, func(l newLane) []byte { return l.key[:] })
	tx.later(`UPDATE lanes SET used_at = now() WHERE key = ANY($1) AND used_at < now() - interval '10 minutes'`, keys)
	tx.later(`
		INSERT INTO lanes (key, queue, priority, selector, shape, size)
		SELECT key, queue, priority, selector::jsonb, shape::json, size
		FROM unnest($1::bytea[], $2::text[], $3::int[], $4::text[], $5::text[], $6::float8[]) AS new (key, queue, priority, selector, shape, size)
		WHERE (SELECT id FROM lanes WHERE key = new.key) IS NULL
		ORDER BY key
		ON CONFLICT (key) DO NOTHING`,
		keys,
		column(lanes, func(l newLane) string { return l.queue }),
		column(lanes, func(l newLane) int32 { return l.priority }),
		column(lanes, func(l newLane) []byte { return l.selector }),
		column(lanes, func(l newLane) []byte { return l.shape }),
		column(lanes, func(l newLane) float64 { return sizeOf(l.pods) }))
}

// Shapes returns the shapes of those lanes that a cluster may take from.
func (s *Store) Shapes(ctx context.Context, cluster string, ids []int64) (api.Shapes, error) {
	shapes := api.Shapes{Lanes: map[int64]api.EncodedShape{}}
	err := transact(ctx, s.agents, func(tx *txn) error {
		var rows []struct {
			ID int64
			route
			Shape []byte
		}
		fleet := s.readFleet(tx, fleetQuery{only: cluster})
		tx.later(`SELECT id, queue, selector, avoid, shape::text FROM lanes WHERE id = ANY($1)`, ids).Query(into(&rows))
		if err := tx.flush(ctx); err != nil {
			return err
		}
		for _, row := range rows {
			if c := fleet.cluster(cluster); c != nil && fleet.allows(c, row.route) {
				shapes.Lanes[row.ID] = row.Shape
			}
		}
		return nil
	})
	return shapes, err
}
