package queue

import (
	"context"
	"sync"
	"time"
)

// recountGap is the least time between counts of a full queue, in units of the last count's duration.
const recountGap = 10

// depthGuard keeps queues within their depth limit, and seldom counts them: a queue cannot have
// grown by more than the workloads' sequence has since its last count. Submissions that commit at
// the same moment do not see each other, so a queue can pass its limit by that much.
type depthGuard struct {
	mu     sync.Mutex
	counts map[string]depthCount
}

type depthCount struct {
	depth int
	seq   int64
	// fullUntil spares Postgres from counting for every submission that it refuses.
	fullUntil time.Time
}

const countOpenInQueue = `
	SELECT coalesce(sum(open.count), 0)::bigint FROM lanes l,
	LATERAL (SELECT count(*) FROM workloads WHERE lane = l.id AND state = 'open') open
	WHERE l.queue = $1`

// space returns how many of the workloads that tx has added each queue can take. lastSeq is the newest's.
func (g *depthGuard) space(ctx context.Context, tx *txn, added map[string]int, lastSeq int64, limit int) (map[string]int, error) {
	space := make(map[string]int, len(added))
	for queue, n := range added {
		g.mu.Lock()
		last := g.counts[queue]
		g.mu.Unlock()
		if last.depth+max(n, int(lastSeq-last.seq)) <= limit {
			space[queue] = n
			continue
		}
		if time.Now().Before(last.fullUntil) {
			continue
		}

		began := time.Now()
		var depth int
		tx.later(countOpenInQueue, queue).QueryRow(scan(&depth))
		if err := tx.flush(ctx); err != nil {
			return nil, err
		}
		space[queue] = limit - (depth - n)
		count := depthCount{depth: depth, seq: lastSeq}
		if space[queue] <= 0 {
			count.fullUntil = time.Now().Add(recountGap * time.Since(began))
		}
		g.mu.Lock()
		if g.counts == nil {
			g.counts = map[string]depthCount{}
		}
		g.counts[queue] = count
		g.mu.Unlock()
	}
	return space, nil
}
