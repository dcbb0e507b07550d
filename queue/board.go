package queue

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash/fnv"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/towline/towline/controlplane/api"
)

// OfferedDepth is as far as an offer counts a lane, so that its cost does not grow with the backlog.
const OfferedDepth = 200

// backlog is a lane's waiting work.
type backlog struct {
	Lane  int64
	Depth int
	// Head is the first in line, and HeadSince is when it last became claimable, in microseconds.
	Head, HeadSince int64
	Waited          time.Duration
}

// readBacklogs finds the lanes that have work by skipping through the index, and counts each up to limit.
func readBacklogs(tx *txn, limit int, backlogs *[]backlog) {
	tx.later(`
		WITH RECURSIVE heads AS (
			(SELECT lane, workload, entered_at, claimable_at FROM waiting ORDER BY lane, workload LIMIT 1)
			UNION ALL
			SELECT next.* FROM heads, LATERAL (
				SELECT lane, workload, entered_at, claimable_at FROM waiting WHERE lane > heads.lane ORDER BY lane, workload LIMIT 1) next
		)
		SELECT lane,
			(SELECT count(*) FROM (SELECT FROM waiting WHERE lane = heads.lane AND workload >= heads.workload LIMIT $1) some_rows),
			workload, (date_part('epoch', claimable_at) * 1e6)::bigint, greatest(now() - entered_at, '0')
		FROM heads`, limit).Query(into(backlogs))
}

type boardLane struct {
	*lane
	backlog
	// unplaced counts attempts by cluster.
	unplaced map[string]int
}

// Board is one read of all that offers are made from. It never changes, so any number of polls share it.
type Board struct {
	readAt time.Time
	fleet  *fleet
	// lanes are in the order of an offer.
	lanes []boardLane
	news  []string
	// shares is nil unless several queues have work waiting.
	shares shares
}

// Board reads the present one.
func (s *Store) Board(ctx context.Context) (*Board, error) {
	var board *Board
	err := transact(ctx, s.agents, func(tx *txn) error {
		board = &Board{readAt: time.Now(), fleet: s.readFleet(tx, fleetQuery{})}
		var backlogs []backlog
		var unplaced []struct {
			Lane    int64
			Cluster string
			Count   int
			Head    int64
		}
		readBacklogs(tx, OfferedDepth, &backlogs)
		tx.later(`SELECT lane, cluster, count(*), min(workload) FROM claims WHERE unplaced_since IS NOT NULL GROUP BY 1, 2`).Query(into(&unplaced))
		tx.later(`SELECT name FROM clusters c WHERE ` + hasNews).Query(intoValues(&board.news))
		if err := tx.flush(ctx); err != nil {
			return err
		}

		byID := make(map[int64]boardLane, len(backlogs))
		for _, b := range backlogs {
			byID[b.Lane] = boardLane{backlog: b}
		}
		for _, u := range unplaced {
			l := byID[u.Lane]
			if l.unplaced == nil {
				l.unplaced = map[string]int{}
			}
			if l.Depth == 0 {
				l.Head = min(cmp.Or(l.Head, u.Head), u.Head)
			}
			l.unplaced[u.Cluster] = u.Count
			byID[u.Lane] = l
		}
		lanes, err := s.lanes.read(ctx, tx, slices.Collect(maps.Keys(byID)))
		if err != nil {
			return err
		}
		if board.shares, err = s.weigh(ctx, tx, board.fleet, lanes); err != nil {
			return err
		}
		for id, lane := range lanes {
			l := byID[id]
			l.lane, l.Depth = lane, min(l.Depth, board.fleet.headroom(lane.Queue))
			board.lanes = append(board.lanes, l)
		}
		slices.SortFunc(board.lanes, func(a, b boardLane) int {
			return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Head, b.Head))
		})
		return nil
	})
	return board, err
}

// Offer lists the lanes that a cluster may take from. Its SyncNow may be out of date: HasNews is not.
func (b *Board) Offer(name string) api.Offer {
	offer := api.Offer{SyncNow: slices.Contains(b.news, name)}
	tag := fnv.New64a()
	if c := b.fleet.cluster(name); c != nil && c.mayClaim(b.fleet.lease) > 0 {
		allowed := map[string]bool{}
		age := time.Since(b.readAt)
		var scratch []byte
		for _, l := range b.lanes {
			ok, known := allowed[l.routeKey]
			if !known {
				ok = b.fleet.allows(c, l.route)
				allowed[l.routeKey] = ok
			}
			if !ok {
				continue
			}
			offered := l.offerTo(c, age)
			if offered.Depth+offered.Unplaced == 0 {
				continue
			}
			held := b.shares[name][l.Queue]
			if b.shares != nil {
				if offer.Usage == nil {
					offer.Usage = map[string]float64{}
				}
				weight := b.fleet.weight(l.Queue)
				offered.Cost, offer.Usage[l.Queue] = l.Size/weight, held.usage(weight, b.readAt)
			}
			offer.Lanes = append(offer.Lanes, offered)
			scratch = scratch[:0]
			for _, n := range [...]int64{l.ID, int64(offered.Depth), int64(offered.Unplaced), l.Head, l.HeadSince, held.milliSize, int64(math.Float64bits(offered.Cost))} {
				scratch = binary.AppendVarint(scratch, n)
			}
			tag.Write(scratch)
		}
	}
	offer.Tag = strconv.FormatUint(tag.Sum64(), 36)
	return offer
}

func (l boardLane) offerTo(c *cluster, boardAge time.Duration) api.Lane {
	offered := api.Lane{ID: l.ID, Queue: l.Queue, Priority: l.Priority, Depth: l.Depth}
	if l.Depth > 0 {
		offered.Waited = api.Duration((l.Waited + boardAge).Round(time.Millisecond))
	}
	if c.Suspension != "" {
		offered.Depth = min(l.Depth, 1)
		return offered
	}
	for holder, count := range l.unplaced {
		if holder != c.Name {
			offered.Unplaced += count
		}
	}
	return offered
}

// Quiet reports whether no poll that found nothing on the earlier board would find anything on this one.
func (b *Board) Quiet(earlier *Board) bool {
	sameLane := func(x, y boardLane) bool {
		x.Waited, y.Waited = 0, 0
		return x.ID == y.ID && x.backlog == y.backlog && maps.Equal(x.unplaced, y.unplaced)
	}
	sameCluster := func(x, y peer) bool {
		return x.Name == y.Name && maps.Equal(x.Labels, y.Labels) && slices.Equal(x.Queues, y.Queues) &&
			x.mayClaim(b.fleet.lease) == y.mayClaim(b.fleet.lease)
	}
	return earlier != nil && len(b.news) == 0 && b.shares.equal(earlier.shares) &&
		slices.EqualFunc(b.lanes, earlier.lanes, sameLane) &&
		slices.EqualFunc(b.fleet.clusters, earlier.fleet.clusters, sameCluster) &&
		reflect.DeepEqual(b.fleet.queues, earlier.fleet.queues)
}
