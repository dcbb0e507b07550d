package queue

import (
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

// mostForecastFirings bounds how far ahead one frequent schedule is followed.
const mostForecastFirings = 30

// dueRow is work that will enter a lane at a known time. Delayed workloads have no Cron.
type dueRow struct {
	Lane           int64
	At             time.Time
	Count          int
	Cron, TimeZone string
	// DueAt is At without jitter, and Until is the end of the forecast.
	DueAt, Until time.Time
}

func readDue(tx *txn, lookahead time.Duration, rows *[]dueRow) {
	tx.later(`
		SELECT lane, max(retry_at), count(*), '', '', now(), now() FROM (
			SELECT lane, retry_at FROM workloads WHERE retry_at <= now() + $1::interval AND failures = 0 ORDER BY retry_at LIMIT $2) delayed
		GROUP BY lane, date_trunc('second', retry_at)
		UNION ALL
		SELECT lane, next_at, count(*), cron, time_zone, due_at, now() + $1::interval
		FROM schedules WHERE next_at <= now() + $1::interval GROUP BY lane, next_at, cron, time_zone, due_at`, lookahead, scaledDepth).Query(into(rows))
}

// dueByLane follows each schedule to the end of the forecast, and returns each lane's work in order of time.
func dueByLane(rows []dueRow) map[int64][]scaler.Due {
	counts := map[int64]map[int64]int{}
	crons := map[[2]string]api.Cron{}
	for _, row := range rows {
		if counts[row.Lane] == nil {
			counts[row.Lane] = map[int64]int{}
		}
		counts[row.Lane][row.At.UnixMilli()] += row.Count
		key := [2]string{row.Cron, row.TimeZone}
		cron, known := crons[key]
		if !known {
			var err error
			if cron, err = api.ParseCron(row.Cron, row.TimeZone); err != nil {
				continue // it is no schedule
			}
			crons[key] = cron
		}
		delay, at := row.At.Sub(row.DueAt), row.DueAt
		for range mostForecastFirings {
			if at = cron.Next(at); at.IsZero() || at.Add(delay).After(row.Until) {
				break
			}
			counts[row.Lane][at.Add(delay).UnixMilli()] += row.Count
		}
	}
	due := make(map[int64][]scaler.Due, len(counts))
	for lane, byTime := range counts {
		due[lane] = column(slices.Sorted(maps.Keys(byTime)), func(at int64) scaler.Due { return scaler.Due{At: time.UnixMilli(at), Count: byTime[at]} })
	}
	return due
}

// withinLimits cuts a lane's demand to what its queue may have claimed. claimable counts what the
// queue's lanes have used of that so far.
func (f *fleet) withinLimits(l scaler.Lane, queue string, claimable map[string]int) scaler.Lane {
	q := f.queues[queue]
	if !q.Paused && q.MaxRunning == nil {
		return l
	}
	headroom := f.headroom(queue) - claimable[queue]
	l.Waiting, l.Arrived = min(l.Waiting, headroom), min(l.Arrived, headroom)
	if claimable[queue] += l.Waiting; l.Waiting == 0 {
		l.OldestWait = 0
	}
	var due []scaler.Due
	for _, d := range l.Due {
		if d.Count = min(d.Count, headroom-l.Waiting); d.Count > 0 {
			due = append(due, d)
			headroom -= d.Count
		}
	}
	l.Due = due
	return l
}
