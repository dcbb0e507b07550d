package queue

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
)

const (
	// committers is how many groups of submissions one replica commits at a time.
	committers = 2
	// A group takes no further submission once it has this many workloads.
	groupSize     = 1000
	commitTimeout = time.Minute
)

// newWorkload is a spec, encoded by its caller so that committers only wait for Postgres.
type newWorkload struct {
	id           uuid.UUID
	spec         *api.Spec
	lane         newLane
	header, pods []byte
	// key is its idempotency key, and hash is set where it has one.
	key  string
	hash []byte
	origin
}

// origin says where a workload came from, if not from a submission.
type origin struct {
	Schedule    string
	ScheduledAt *time.Time
	RerunOf     string
}

const originColumns = `coalesce(w.schedule, ''), w.scheduled_at, coalesce(w.rerun_of::text, '')`

func (o origin) mark(w api.Workload) api.Workload {
	w.Schedule, w.ScheduledAt, w.RerunOf = o.Schedule, utc(o.ScheduledAt), o.RerunOf
	return w
}

// submission is one caller's workloads, which are stored all or none.
type submission struct {
	workloads []*newWorkload
	stored    []api.Workload
	// refusal is why this submission, alone in its group, cannot be stored.
	refusal error
	done    chan error
}

// Submit stores specs as api.DecodeSpec returns them, all or none, and returns their workloads
// in order, without pods. Concurrent calls share a commit.
func (s *Store) Submit(ctx context.Context, specs []api.Spec) ([]api.Workload, error) {
	workloads, err := encodeAll(specs)
	if err != nil {
		return nil, err
	}
	return s.commit(ctx, workloads)
}

func encodeAll(specs []api.Spec) (workloads []*newWorkload, err error) {
	workloads = make([]*newWorkload, len(specs))
	for i := range specs {
		if workloads[i], err = encode(&specs[i]); err != nil {
			return nil, err
		}
	}
	return workloads, nil
}

// commit hands workloads to a committer, and waits for its answer.
func (s *Store) commit(ctx context.Context, workloads []*newWorkload) ([]api.Workload, error) {
	sub := &submission{workloads: workloads, done: make(chan error, 1)}
	select {
	case s.submissions <- sub:
	case <-s.stopped:
		return nil, context.Canceled
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := <-sub.done; err != nil {
		return nil, err
	}
	return sub.stored, nil
}

func encode(spec *api.Spec) (*newWorkload, error) {
	header, headerErr := json.Marshal(withoutPods(*spec))
	pods, podsErr := json.Marshal(spec.Pods)
	lane, laneErr := laneOf(spec)
	w := &newWorkload{id: uuid.New(), spec: spec, lane: lane, header: header, pods: pods, key: spec.IdempotencyKey}
	if spec.IdempotencyKey != "" {
		hash := sha256.Sum256(slices.Concat(header, pods))
		w.hash = hash[:]
	}
	return w, errors.Join(headerErr, podsErr, laneErr)
}

func withoutPods(spec api.Spec) api.Spec {
	spec.Pods = nil
	return spec
}

// longestRun is how long after its start an attempt's containers are sure to have stopped, or nil.
func longestRun(spec *api.Spec) *time.Duration {
	if spec.Timeout == 0 {
		return nil
	}
	const century = 100 * 365 * 24 * 60 * 60 // keeps the sum from overflowing
	grace := int64(corev1.DefaultTerminationGracePeriodSeconds)
	for i := range spec.Pods {
		grace = max(grace, min(orZero(spec.Pods[i].Spec.TerminationGracePeriodSeconds), century))
	}
	return new(spec.Timeout.Std() + time.Duration(grace)*time.Second)
}

// commitSubmissions commits, as one group, whatever arrived during the last commit.
func (s *Store) commitSubmissions(ctx context.Context) {
	for {
		var group []*submission
		select {
		case <-ctx.Done():
			return
		case first := <-s.submissions:
			group = append(group, first)
		}
		for size := len(group[0].workloads); size < groupSize; {
			select {
			case next := <-s.submissions:
				group = append(group, next)
				size += len(next.workloads)
			default:
				size = groupSize
			}
		}
		s.commitGroup(ctx, group)
	}
}

var errRefused = errors.New("a submission in the group was refused")

// commitGroup answers every submission. One that is refused does not take the others with it.
func (s *Store) commitGroup(ctx context.Context, group []*submission) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	for len(group) > 0 {
		err := transact(ctx, s.users, func(tx *txn) error { return s.insert(ctx, tx, group) })
		// Postgres does not say whose data it could not store, so each then tries alone.
		split := len(group) > 1 && sqlState(err) != "" && !Unavailable(err)
		group = slices.DeleteFunc(group, func(sub *submission) bool {
			switch {
			case split:
				s.commitGroup(ctx, []*submission{sub})
			case !errors.Is(err, errRefused):
				sub.done <- err
			case sub.refusal != nil:
				sub.done <- sub.refusal
			default:
				return false
			}
			return true
		})
	}
}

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
		column(all, func(w *newWorkload) []byte { return labelsJSON(w.spec.Labels) }),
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
