package queue

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
)

// storedSchedule is what a schedule is fired and changed from.
type storedSchedule struct {
	Name string
	Spec api.ScheduleSpec
	Pods []api.Pod
	// DueAt is nil while it is suspended.
	DueAt *time.Time
	Now   time.Time
}

const selectStoredSchedules = `SELECT name, spec, pods, due_at, now() FROM schedules`

func lockSchedule(ctx context.Context, tx *txn, name string, scope Scope) (storedSchedule, error) {
	var found []storedSchedule
	tx.later(selectStoredSchedules+` WHERE name = $1 FOR NO KEY UPDATE`, name).Query(into(&found))
	if err := tx.flush(ctx); err != nil {
		return storedSchedule{}, err
	}
	if len(found) == 0 || !scope.Includes(found[0].Spec.Workload.Queue) {
		return storedSchedule{}, orNotFound(pgx.ErrNoRows, "schedule", name)
	}
	return found[0], nil
}

// SetSchedule creates or replaces a schedule whose spec is complete. Unless its cron or zone changes, its next firing stands.
func (s *Store) SetSchedule(ctx context.Context, name string, spec api.ScheduleSpec, scope Scope) error {
	header := spec
	header.Suspend, header.Workload = nil, withoutPods(spec.Workload)
	encoded, encodeErr := json.Marshal(header)
	w, workloadErr := encode(&spec.Workload)
	if err := errors.Join(encodeErr, workloadErr); err != nil {
		return err
	}
	return transact(ctx, s.users, func(tx *txn) error {
		created := false
		ensureLanes(tx, []newLane{w.lane})
		tx.later(`
			INSERT INTO schedules (name, queue, cron, time_zone, spec, pods, lane) VALUES ($1, '', '', '', $2, $3, 0)
			ON CONFLICT (name) DO NOTHING`, name, encoded, w.pods).Exec(ifAny(func() { created = true }))
		old, err := lockSchedule(ctx, tx, name, scope)
		if api.StatusOf(err) == http.StatusNotFound {
			return problem(http.StatusConflict, "The name %q is taken by a schedule in another queue.", name)
		} else if err != nil {
			return err
		}
		tx.later(`
			UPDATE schedules SET queue = $2, cron = $3, time_zone = $4, spec = $5, pods = $6, lane = (SELECT id FROM lanes WHERE key = $7),
				updated_at = CASE WHEN spec::text = $5::json::text AND pods::text = $6::json::text THEN updated_at ELSE now() END
			WHERE name = $1`, name, spec.Workload.Queue, spec.Cron, spec.TimeZone, encoded, w.pods, w.lane.key[:])

		suspended := old.DueAt == nil && !created
		set(&suspended, spec.Suspend)
		if spec.Cron != old.Spec.Cron || spec.TimeZone != old.Spec.TimeZone {
			old.DueAt = nil
		}
		old.Spec = spec
		return old.arm(tx, suspended)
	})
}

// arm stores when the schedule fires next: at DueAt if it has one, else at its first time from now.
func (sch storedSchedule) arm(tx *txn, suspended bool) error {
	if suspended {
		tx.later(`UPDATE schedules SET due_at = NULL, next_at = NULL, overdue_at = NULL WHERE name = $1`, sch.Name)
		return nil
	}
	cron, err := api.ParseCron(sch.Spec.Cron, sch.Spec.TimeZone)
	if err != nil {
		return err
	}
	if sch.DueAt == nil {
		sch.DueAt = new(cron.Next(sch.Now))
	}
	tx.later(`
		UPDATE schedules SET due_at = $2, next_at = $3, overdue_at = CASE WHEN overdue_at > now() THEN $3 ELSE overdue_at END
		WHERE name = $1`, sch.Name, sch.DueAt, sch.DueAt.Add(sch.delay()))
	return nil
}

// SuspendSchedule keeps a schedule from firing, or lets it go on from its next time.
func (s *Store) SuspendSchedule(ctx context.Context, name string, suspended bool, scope Scope) error {
	return transact(ctx, s.users, func(tx *txn) error {
		sch, err := lockSchedule(ctx, tx, name, scope)
		if err != nil {
			return err
		}
		return sch.arm(tx, suspended)
	})
}

// DeleteSchedule leaves its workloads alone.
func (s *Store) DeleteSchedule(ctx context.Context, name string, scope Scope) error {
	tag, err := s.users.Exec(ctx, `DELETE FROM schedules WHERE name = $1 AND ($2::text[] IS NULL OR queue = ANY($2))`, name, []string(scope))
	if err == nil && tag.RowsAffected() == 0 {
		err = pgx.ErrNoRows
	}
	return orNotFound(err, "schedule", name)
}

type scheduleRow struct {
	Name                                              string
	Spec                                              api.ScheduleSpec
	NextAt, LastFiredAt, LastSuccessAt, LastSkippedAt *time.Time
	LastWorkload                                      string
	LastState                                         api.State
	SkipMessage                                       string
	Overdue                                           bool
	CreatedAt, UpdatedAt                              time.Time
	Pods                                              []api.Pod
}

const scheduleColumns = `s.name, s.spec, s.next_at, s.last_fired_at, s.last_success_at, s.last_skipped_at, coalesce(s.last_workload::text, ''),
	coalesce((SELECT ` + workloadState + ` FROM ` + workloadTables + ` WHERE w.id = s.last_workload), ''),
	s.skip_message, coalesce(s.overdue_at <= now(), false), s.created_at, s.updated_at`

func (r scheduleRow) schedule() api.Schedule {
	r.Spec.Suspend, r.Spec.Workload.Pods = new(r.NextAt == nil), r.Pods
	return api.Schedule{Name: r.Name, ScheduleSpec: r.Spec, Status: api.ScheduleStatus{
		NextAt: utc(r.NextAt), LastFiredAt: utc(r.LastFiredAt), LastWorkload: r.LastWorkload, LastState: r.LastState,
		LastSuccessAt: utc(r.LastSuccessAt), LastSkippedAt: utc(r.LastSkippedAt), SkipMessage: r.SkipMessage,
		Overdue: r.Overdue, CreatedAt: r.CreatedAt.UTC(), UpdatedAt: r.UpdatedAt.UTC(),
	}}
}

// Schedule reads one.
func (s *Store) Schedule(ctx context.Context, name string, scope Scope) (api.Schedule, error) {
	rows, _ := s.users.Query(ctx, `
		SELECT `+scheduleColumns+`, s.pods FROM schedules s WHERE s.name = $1 AND ($2::text[] IS NULL OR s.queue = ANY($2))`, name, []string(scope))
	row, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[scheduleRow])
	return row.schedule(), orNotFound(err, "schedule", name)
}

// Schedules reads a page of those after a name, without pods. queue may be empty, for all.
func (s *Store) Schedules(ctx context.Context, queue, after string, limit int, scope Scope) (page api.Page[api.Schedule], err error) {
	var rows []scheduleRow
	err = transact(ctx, s.users, func(tx *txn) error {
		tx.later(`
			SELECT `+scheduleColumns+`, NULL::json FROM schedules s
			WHERE s.name > $1 AND $2 IN ('', s.queue) AND ($3::text[] IS NULL OR s.queue = ANY($3)) ORDER BY s.name LIMIT $4`,
			after, queue, []string(scope), limit+1).Query(into(&rows))
		return nil
	})
	if len(rows) > limit {
		page.Next = rows[limit-1].Name
	}
	page.Items = column(first(rows, limit), scheduleRow.schedule)
	return page, err
}

// recordSuccesses notes them on the schedules that submitted them, unless a name has passed to another queue.
func recordSuccesses(tx *txn, ended []fate) {
	var names, queues []string
	for _, f := range ended {
		if f.Schedule != "" && f.state == api.Succeeded {
			names, queues = append(names, f.Schedule), append(queues, f.Queue)
		}
	}
	if len(names) > 0 {
		tx.later(`
			UPDATE schedules SET last_success_at = now(), overdue_at = NULL
			WHERE name = ANY(ARRAY(
				SELECT name FROM schedules WHERE name = ANY($1) AND queue = ($2::text[])[array_position($1, name)]
				ORDER BY name FOR NO KEY UPDATE))`, names, queues)
	}
}
