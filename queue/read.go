package queue

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"uuid"

	"github.com/towline/towline/controlplane/api"
)

// Scope names the queues whose workloads a caller may see. Nil means all.
type Scope []string

// Includes reports whether the queue is in the scope.
func (s Scope) Includes(queue string) bool { return s == nil || slices.Contains(s, queue) }

// Ref identifies a stored workload.
type Ref int64

const minPrefix = 4

var errPruned = problem(http.StatusNotFound, "The workload has passed its retention.")

var idPrefix = regexp.MustCompile(`^[0-9a-f-]{1,36}$`)

// Find resolves an id, or a unique prefix of one.
func (s *Store) Find(ctx context.Context, id string, scope Scope) (Ref, error) {
	notFound := problem(http.StatusNotFound, "There is no workload %q.", cleanText(id, 64))
	prefix := strings.ToLower(id)
	if !idPrefix.MatchString(prefix) {
		return 0, notFound
	}
	low, lowErr := uuid.Parse(prefix + uuid.Nil().String()[len(prefix):])
	high, highErr := uuid.Parse(prefix + uuid.Max().String()[len(prefix):])
	if lowErr != nil || highErr != nil {
		return 0, notFound
	}
	if len(prefix) < minPrefix {
		return 0, problem(http.StatusBadRequest, "Give at least %d characters of the workload's id.", minPrefix)
	}
	var refs []Ref
	rows, _ := s.users.Query(ctx, `
		SELECT seq FROM workloads WHERE id BETWEEN $1 AND $2 AND ($3::text[] IS NULL OR queue = ANY($3)) ORDER BY id LIMIT 2`,
		low, high, []string(scope))
	switch err := intoValues(&refs)(rows); {
	case err != nil:
		return 0, err
	case len(refs) == 0:
		return 0, notFound
	case len(refs) > 1:
		return 0, problem(http.StatusConflict, "Several workloads' ids begin with %q. Give more of it.", id)
	}
	return refs[0], nil
}

// workloadRow is a workload without its pods and attempts.
type workloadRow struct {
	Seq         int64
	ID          string
	Header      api.Spec
	State       api.State
	Cluster     string
	Lane        int64
	Reason      api.Reason
	Message     string
	Progress    string
	Stop        api.Reason
	RetryAt     *time.Time
	MutexHolder *string
	SubmittedAt time.Time
	StartedAt   *time.Time
	EndedAt     *time.Time
	Failures    int
	origin
}

const (
	workloadTables = `workloads w LEFT JOIN claims c ON c.workload = w.seq`
	workloadState  = `CASE WHEN w.state <> 'open' THEN w.state WHEN c.workload IS NULL THEN 'queued'
		WHEN c.started_at IS NULL THEN 'claimed' ELSE 'running' END`
	workloadColumns = `w.seq, w.id::text, w.header, ` + workloadState + `, coalesce(c.cluster, w.cluster, ''), w.lane,
		w.reason, w.message, coalesce(c.message, ''), coalesce(c.stop, ''), w.retry_at,
		(SELECT holder.id::text FROM mutexes m JOIN workloads holder ON holder.seq = m.holder
			WHERE w.state = 'open' AND m.queue = w.queue AND m.key = w.mutex_key AND m.holder <> w.seq),
		w.submitted_at, coalesce(w.started_at, c.started_at), w.ended_at, w.failures, ` + originColumns
)

// workload leaves the reason empty for one that is in its lane, since that depends on the fleet.
func (r *workloadRow) workload() api.Workload {
	w := r.mark(api.Workload{
		ID: r.ID, Spec: r.Header, State: r.State, Cluster: r.Cluster,
		SubmittedAt: r.SubmittedAt.UTC(), StartedAt: utc(r.StartedAt), EndedAt: utc(r.EndedAt),
	})
	switch {
	case r.State.Final():
		w.Reason, w.Message = r.Reason, r.Message
	case r.Stop != "":
		w.Reason, w.Message = r.Stop, "Waiting for its pods to stop. "+stopVerdict(r.Stop).Message
	case r.State == api.Claimed:
		w.Reason, w.Message = api.ReasonPlacing, r.Progress
		if w.Message == "" {
			w.Message = fmt.Sprintf("Cluster %s is placing its pods.", r.Cluster)
		}
	case r.RetryAt != nil && r.Failures == 0:
		w.Reason, w.Message = api.ReasonDelayed, fmt.Sprintf("It may not start before %s.", utc(r.RetryAt).Format(time.RFC3339))
	case r.RetryAt != nil:
		w.Reason = api.ReasonBackoff
		w.Message = fmt.Sprintf("It will be retried at %s. The last attempt ended as %s: %s", utc(r.RetryAt).Format(time.RFC3339), r.Reason, r.Message)
	case r.MutexHolder != nil:
		w.Reason, w.Message = api.ReasonWaitingForMutex, fmt.Sprintf("Workload %s holds its mutexKey.", *r.MutexHolder)
	}
	return w
}

// describe turns rows into workloads, and says why each that is in its lane still waits.
func (s *Store) describe(ctx context.Context, tx *txn, rows []workloadRow) ([]api.Workload, error) {
	workloads := make([]api.Workload, len(rows))
	var inLane []int
	for i := range rows {
		if workloads[i] = rows[i].workload(); workloads[i].State == api.Queued && workloads[i].Reason == "" {
			inLane = append(inLane, i)
		}
	}
	if len(inLane) == 0 {
		return workloads, nil
	}
	fleet := s.readFleet(tx, fleetQuery{})
	lanes, err := s.lanes.read(ctx, tx, column(inLane, func(i int) int64 { return rows[i].Lane }))
	if err != nil {
		return nil, err
	}
	if err := tx.flush(ctx); err != nil {
		return nil, err
	}
	if err := s.countHeld(ctx, tx, fleet); err != nil {
		return nil, err
	}
	for _, i := range inLane {
		if l := lanes[rows[i].Lane]; l != nil {
			workloads[i].Reason, workloads[i].Message = fleet.whyWaiting(l.route)
		}
	}
	return workloads, nil
}

func (f *fleet) whyWaiting(r route) (api.Reason, string) {
	if q := f.queues[r.Queue]; q.Paused {
		return api.ReasonQueuePaused, fmt.Sprintf("Queue %s is paused.", q.Name)
	} else if f.headroom(r.Queue) == 0 {
		return api.ReasonQueueAtLimit, fmt.Sprintf("Queue %s is at its limit of %d running workloads.", q.Name, *q.MaxRunning)
	}
	if len(f.takersOf(r)) > 0 {
		if len(r.Avoid) > 0 {
			return api.ReasonWaitingForRoom, fmt.Sprintf("Waiting for room in another cluster, as %s could not start it.", strings.Join(r.Avoid, ", "))
		}
		return api.ReasonWaitingForRoom, "Waiting for a matching cluster to have room."
	}
	const named = 5
	var states []string
	for i := range f.clusters {
		if c := &f.clusters[i].cluster; len(states) < named && f.allows(c, r) {
			state, _ := c.state(f.lease, true)
			states = append(states, fmt.Sprintf("%s is %s", c.Name, state))
		}
	}
	if len(states) == 0 {
		return api.ReasonNoMatchingCluster, "No cluster serves its queue and matches both its clusterSelector and the queue's."
	}
	return api.ReasonNoMatchingCluster, "No matching cluster is taking work: " + strings.Join(states, ", ") + "."
}

type attemptRow struct {
	Number    int64        `json:"attempt"`
	Cluster   string       `json:"cluster"`
	Outcome   api.Outcome  `json:"outcome"`
	Reason    api.Reason   `json:"reason"`
	Message   string       `json:"message"`
	Members   []api.Member `json:"members"`
	ClaimedAt time.Time    `json:"claimed_at"`
	StartedAt *time.Time   `json:"started_at"`
	EndedAt   *time.Time   `json:"ended_at"`
}

// Get reads a whole workload.
func (s *Store) Get(ctx context.Context, ref Ref) (workload api.Workload, err error) {
	err = transact(ctx, s.users, func(tx *txn) error {
		var rows []struct {
			workloadRow
			Pods     []api.Pod
			Attempts []attemptRow
		}
		// One statement, so that the state and the attempts agree.
		tx.later(`
			SELECT `+workloadColumns+`, w.pods, (
				SELECT json_agg(a ORDER BY attempt) FROM (
					SELECT attempt, cluster, outcome, reason, message, members, claimed_at, started_at, ended_at
					FROM attempts WHERE workload = w.seq
					UNION ALL
					SELECT c.attempt, c.cluster, '', '', '', c.members, c.claimed_at, c.started_at, NULL
					WHERE c.workload IS NOT NULL) a)
			FROM `+workloadTables+` WHERE w.seq = $1`, ref).Query(into(&rows))
		if err := tx.flush(ctx); err != nil {
			return err
		}
		if len(rows) == 0 {
			return errPruned
		}
		described, err := s.describe(ctx, tx, []workloadRow{rows[0].workloadRow})
		if err != nil {
			return err
		}
		workload = described[0]
		workload.Pods = rows[0].Pods
		for _, a := range rows[0].Attempts {
			workload.Attempts = append(workload.Attempts, api.Attempt{
				Number: a.Number, Cluster: a.Cluster, Outcome: a.Outcome, Reason: a.Reason, Message: a.Message,
				Members: a.Members, ClaimedAt: a.ClaimedAt.UTC(), StartedAt: utc(a.StartedAt), EndedAt: utc(a.EndedAt),
			})
		}
		return nil
	})
	return workload, err
}

// Ended returns those of the workloads that are no longer open.
func (s *Store) Ended(ctx context.Context, refs []Ref) (ended []Ref, err error) {
	rows, _ := s.users.Query(ctx, `
		SELECT ref FROM unnest($1::bigint[]) AS ref
		WHERE (SELECT state FROM workloads WHERE seq = ref) IS DISTINCT FROM 'open'`, refs)
	err = intoValues(&ended)(rows)
	return ended, err
}
