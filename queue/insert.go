package queue

import (
	"context"
	"crypto/sha256"
	"maps"
	"net/http"
	"slices"
	"time"
	"uuid"

	"github.com/towline/towline/controlplane/api"
)

type inserted struct {
	ID          uuid.UUID
	Seq         int64
	SubmittedAt time.Time
}

func (s *Store) insert(ctx context.Context, tx *txn, group []*submission) error {
	var all []*newWorkload
	for _, sub := range group {
		all = append(all, sub.workloads...)
	}
	rows, err := insertWorkloads(ctx, tx, all)
	if err != nil {
		return err
	}
	fresh := make(map[uuid.UUID]inserted, len(rows))
	var lastSeq int64
	for _, row := range rows {
		fresh[row.ID], lastSeq = row, max(lastSeq, row.Seq)
	}
	var repeats []*newWorkload
	var keys []mutexKey
	added := map[string]int{}
	for _, w := range all {
		if _, ok := fresh[w.id]; !ok {
			repeats = append(repeats, w)
			continue
		}
		added[w.spec.Queue]++
		if w.spec.MutexKey != "" {
			keys = append(keys, mutexKey{w.spec.Queue, w.spec.MutexKey})
		}
	}
	s.passMutexes(tx, keys)
	originals, err := s.originals(ctx, tx, repeats)
	if err != nil {
		return err
	}
	space, err := s.depths.space(ctx, tx, added, lastSeq, s.config.MaxQueueDepth)
	if err != nil {
		return err
	}

	for _, sub := range group {
		if sub.refusal = sub.resolve(fresh, originals, space, s.config.MaxQueueDepth); sub.refusal != nil {
			err = errRefused
		}
	}
	tx.announce(s.offers)
	tx.onCommit(func() {
		for queue, n := range added {
			s.metrics.submitted.WithLabelValues(queue).Add(float64(n))
		}
	})
	return err
}

// resolve fills in the reply, and takes the submission's share of each queue's space.
func (sub *submission) resolve(fresh map[uuid.UUID]inserted, originals map[uuid.UUID]original, space map[string]int, limit int) error {
	sub.stored = make([]api.Workload, len(sub.workloads))
	needed := map[string]int{}
	for i, w := range sub.workloads {
		if row, ok := fresh[w.id]; ok {
			sub.stored[i] = w.mark(api.Workload{ID: w.id.String(), Spec: withoutPods(*w.spec), State: api.Queued, SubmittedAt: row.SubmittedAt.UTC()})
			needed[w.spec.Queue]++
			continue
		}
		first, ok := originals[w.id]
		if !ok {
			return problem(http.StatusServiceUnavailable, "The workload with this idempotencyKey has just expired. Try again.")
		}
		if !slices.Equal(first.hash, w.hash) {
			return problem(http.StatusConflict, "The idempotencyKey %q was already used in queue %q for a different spec.",
				w.spec.IdempotencyKey, w.spec.Queue)
		}
		sub.stored[i] = first.Workload
	}
	for queue, n := range needed {
		if n > space[queue] {
			return problem(http.StatusTooManyRequests, "Queue %q would pass its limit of %d unfinished workloads (--max-queue-depth).", queue, limit)
		}
	}
	for queue, n := range needed {
		space[queue] -= n
	}
	return nil
}

// insertWorkloads skips those whose idempotency key is taken.
func insertWorkloads(ctx context.Context, tx *txn, all []*newWorkload) (rows []inserted, err error) {
	lanes := map[[sha256.Size]byte]newLane{}
	for _, w := range all {
		lanes[w.lane.key] = w.lane
	}
	ensureLanes(tx, slices.Collect(maps.Values(lanes)))
	tx.later(`
		WITH stored AS (
			INSERT INTO workloads (id, lane, queue, name, labels, idempotency_key, spec_hash, mutex_key,
				max_attempts, max_interruptions, when_cut_off, longest_run, header, pods,
				retry_at, start_by, schedule, scheduled_at, rerun_of)
			SELECT id, (SELECT id FROM lanes WHERE key = new.lane), queue, nullif(name, ''), labels::jsonb,
				nullif(idempotency_key, ''), spec_hash, nullif(mutex_key, ''),
				max_attempts, max_interruptions, nullif(when_cut_off, ''), longest_run, header, pods,
				CASE WHEN not_before > now() THEN not_before END, greatest(now(), not_before) + nullif(start_deadline, '0'),
				nullif(schedule, ''), scheduled_at, nullif(rerun_of, '')::uuid
			FROM unnest($1::uuid[], $2::bytea[], $3::text[], $4::text[], $5::text[], $6::text[], $7::bytea[], $8::text[],
					$9::int[], $10::int[], $11::text[], $12::interval[], $13::json[], $14::json[],
					$15::timestamptz[], $16::interval[], $17::text[], $18::timestamptz[], $19::text[])
				AS new (id, lane, queue, name, labels, idempotency_key, spec_hash, mutex_key,
					max_attempts, max_interruptions, when_cut_off, longest_run, header, pods,
					not_before, start_deadline, schedule, scheduled_at, rerun_of)
			ON CONFLICT (queue, idempotency_key) WHERE idempotency_key IS NOT NULL DO NOTHING
			RETURNING id, seq, submitted_at, lane, mutex_key, retry_at
		), entered AS (
			INSERT INTO waiting (lane, workload) SELECT lane, seq FROM stored WHERE mutex_key IS NULL AND retry_at IS NULL
		)
		SELECT id, seq, submitted_at FROM stored`,
		column(all, func(w *newWorkload) [16]byte { return w.id }),
		column(all, func(w *newWorkload) []byte { return w.lane.key[:] }),
		column(all, func(w *newWorkload) string { return w.spec.Queue }),
		column(all, func(w *newWorkload) string { return w.spec.Name }),
		column(all, func(w *newWorkload) []byte { return labelIndex(w.spec.Queue, w.spec.Labels) }),
		column(all, func(w *newWorkload) string { return w.key }),
		column(all, func(w *newWorkload) []byte { return w.hash }),
		column(all, func(w *newWorkload) string { return w.spec.MutexKey }),
		column(all, func(w *newWorkload) int32 { return *w.spec.MaxAttempts }),
		column(all, func(w *newWorkload) int32 { return *w.spec.MaxInterruptions }),
		column(all, func(w *newWorkload) string { return string(w.spec.WhenCutOff) }),
		column(all, func(w *newWorkload) *time.Duration { return longestRun(w.spec) }),
		column(all, func(w *newWorkload) []byte { return w.header }),
		column(all, func(w *newWorkload) []byte { return w.pods }),
		sparse(all, func(w *newWorkload) time.Time { return w.spec.NotBefore }),
		sparse(all, func(w *newWorkload) time.Duration { return w.spec.StartDeadline.Std() }),
		sparse(all, func(w *newWorkload) string { return w.Schedule }),
		sparse(all, func(w *newWorkload) *time.Time { return w.ScheduledAt }),
		sparse(all, func(w *newWorkload) string { return w.RerunOf }),
	).Query(into(&rows))
	err = tx.flush(ctx)
	return rows, err
}

// original is the workload that first used an idempotency key.
type original struct {
	api.Workload
	hash []byte
}

// originals returns them by the id of the repeat.
func (s *Store) originals(ctx context.Context, tx *txn, repeats []*newWorkload) (map[uuid.UUID]original, error) {
	if len(repeats) == 0 {
		return nil, nil
	}
	var rows []struct {
		Repeat uuid.UUID
		Hash   []byte
		workloadRow
	}
	tx.later(`
		SELECT repeat.id, found.* FROM unnest($1::uuid[], $2::text[], $3::text[]) AS repeat (id, queue, key),
		LATERAL (
			SELECT w.spec_hash, `+workloadColumns+` FROM `+workloadTables+`
			WHERE w.queue = repeat.queue AND w.idempotency_key = repeat.key LIMIT 1) found`,
		column(repeats, func(w *newWorkload) [16]byte { return w.id }),
		column(repeats, func(w *newWorkload) string { return w.spec.Queue }),
		column(repeats, func(w *newWorkload) string { return w.key }),
	).Query(into(&rows))
	if err := tx.flush(ctx); err != nil {
		return nil, err
	}
	originals := make(map[uuid.UUID]original, len(rows))
	for _, row := range rows {
		originals[row.Repeat] = original{row.workload(), row.Hash}
	}
	return originals, nil
}
