package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
)

// A log's reader and its agent may be on different replicas, so its chunks pass through Postgres.
// Each is deleted as it is read.
const (
	// logWindow bounds the chunks of one log that wait for their reader.
	logWindow = 32
	// logReaderTimeout ends a request whose replica died without closing it.
	logReaderTimeout = 2 * time.Minute
)

// RequestLog has the cluster's agent asked for a log, and returns the request's id. The caller closes it.
func (s *Store) RequestLog(ctx context.Context, cluster string, request api.LogRequest) (id string, err error) {
	request.ID = rand.Text()
	return request.ID, s.change(ctx, cluster, func(tx *txn, c *lockedCluster) error {
		if !c.SharesLogs {
			return problem(http.StatusConflict, "Cluster %s does not share logs: its agent runs without --share-logs. Use kubectl logs %s there.", cluster, request.Pod)
		}
		if !c.live(s.config.Lease) {
			return problem(http.StatusConflict, "Cluster %s is silent, so its logs cannot be read.", cluster)
		}
		tx.later(`INSERT INTO log_requests (id, cluster, request) VALUES ($1, $2, $3)`, request.ID, cluster, request)
		return nil
	})
}

// readLogRequests finds those that the cluster has not begun to answer.
func readLogRequests(tx *txn, cluster string, requests *[]api.LogRequest) {
	tx.later(`SELECT request FROM log_requests WHERE cluster = $1 AND seq = 0`, cluster).Query(intoValues(requests))
}

// AppendLog stores the next chunk of a log that the cluster was asked for. A repeat changes nothing.
func (s *Store) AppendLog(ctx context.Context, cluster, id string, chunk api.LogChunk) error {
	return transact(ctx, s.users, func(tx *txn) error {
		var last int64
		var unread int
		tx.later(`
			SELECT seq, (SELECT count(*) FROM log_chunks WHERE request = $1) FROM log_requests
			WHERE id = $1 AND cluster = $2 AND read_at > now() - $3::interval FOR NO KEY UPDATE`, id, cluster, logReaderTimeout).
			QueryRow(scan(&last, &unread))
		switch err := tx.flush(ctx); {
		case errors.Is(err, pgx.ErrNoRows):
			return problem(http.StatusGone, "Nobody reads this log any more.")
		case err != nil || chunk.Seq <= last:
			return err
		case chunk.Seq > last+1:
			return problem(http.StatusConflict, "Chunk %d must come before chunk %d.", last+1, chunk.Seq)
		case unread >= logWindow:
			return problem(http.StatusTooManyRequests, "The log's reader is %d chunks behind.", logWindow)
		}
		tx.later(`UPDATE log_requests SET seq = $2 WHERE id = $1`, id, chunk.Seq)
		tx.later(`INSERT INTO log_chunks (request, seq, data, last, error) VALUES ($1, $2, $3, $4, $5)`,
			id, chunk.Seq, chunk.Data, chunk.Last, cleanText(chunk.Error, maxMessage))
		return nil
	})
}

// TakeLog returns, in order, the chunks that have come since the last call.
func (s *Store) TakeLog(ctx context.Context, id string) (chunks []api.LogChunk, err error) {
	rows, _ := s.users.Query(ctx, `
		WITH present AS (UPDATE log_requests SET read_at = now() WHERE id = $1 AND read_at < now() - $2::interval)
		DELETE FROM log_chunks WHERE request = $1 RETURNING seq, data, last, error`, id, logReaderTimeout/8)
	err = into(&chunks)(rows)
	slices.SortFunc(chunks, func(a, b api.LogChunk) int { return cmp.Compare(a.Seq, b.Seq) })
	return chunks, err
}

// CloseLog drops a request, which stops its agent from sending more.
func (s *Store) CloseLog(ctx context.Context, id string) error {
	_, err := s.users.Exec(ctx, `DELETE FROM log_requests WHERE id = $1`, id)
	return err
}
