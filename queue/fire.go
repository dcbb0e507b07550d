package queue

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"time"
	"uuid"

	"github.com/towline/towline/controlplane/api"
)

// A firing is stored in the transaction that moves its schedule on, under the schedule's lock.
// So it happens once, however many replicas run.
const (
	fireBatch = 250
	// mostMadeUp bounds the missed firings of one schedule that one transaction makes up.
	mostMadeUp = 20
	// lateness is how late a firing may be before it counts as missed.
	lateness = time.Minute
)

// delay is the schedule's jitter: the same for every firing, in whole seconds.
func (sch storedSchedule) delay() time.Duration {
	seconds := uint64(sch.Spec.Jitter.Std() / time.Second)
	if seconds == 0 {
		return 0
	}
	hash := sha256.Sum256([]byte(sch.Name))
	return time.Duration(binary.BigEndian.Uint64(hash[:])%seconds) * time.Second
}

// dueTimes returns the times from due to now that are to be fired, and the time to go on from.
func dueTimes(cron api.Cron, mode api.CatchUpMode, due, now time.Time) (times []time.Time, next time.Time) {
	next = due
	if mode != api.CatchUpAll {
		// Looking back from now takes few steps, however long the downtime.
		for back := time.Second; now.Add(-back).After(due); back *= 2 {
			if recent := cron.Next(now.Add(-back)); !recent.After(now) {
				next = recent
				break
			}
		}
	}
	for ; !next.IsZero() && !next.After(now) && len(times) < mostMadeUp; next = cron.Next(next) {
		if mode != api.CatchUpAll {
			times = times[:0]
		}
		times = append(times, next)
	}
	if mode == api.CatchUpNone && len(times) > 0 && now.Sub(times[0]) > lateness {
		times = nil
	}
	return times, next
}

// firing is what becomes of a schedule that is due.
type firing struct {
	storedSchedule
	submission
	// next is nil if cron gives no further time.
	next *time.Time
	// skipped says why it submits nothing.
	skipped string
}

// plan decides a due schedule's firing. blocked, if set, says why it may not submit.
func (sch storedSchedule) plan(blocked string) (f *firing, err error) {
	cron, err := api.ParseCron(sch.Spec.Cron, sch.Spec.TimeZone)
	if err != nil {
		return nil, fmt.Errorf("schedule %s: %w", sch.Name, err)
	}
	times, next := dueTimes(cron, sch.Spec.CatchUp, *sch.DueAt, sch.Now.Add(-sch.delay()))
	f = &firing{storedSchedule: sch, skipped: blocked}
	if !next.IsZero() {
		f.next = &next
	}
	if len(times) == 0 {
		f.skipped = "It was missed, and catchUp is none."
	}
	if f.skipped == "" {
		f.workloads, err = sch.workloadsAt(times...)
	}
	return f, err
}

func (sch storedSchedule) workloadsAt(times ...time.Time) ([]*newWorkload, error) {
	spec := sch.Spec.Workload
	spec.Pods = sch.Pods
	template, err := encode(&spec)
	return column(times, func(at time.Time) *newWorkload {
		w := *template
		w.id, w.origin = uuid.NewV4(), origin{Schedule: sch.Name, ScheduledAt: &at}
		return &w
	}), err
}

// overlaps says, by name, which of the locked schedules must wait for an unfinished workload.
func overlaps(ctx context.Context, tx *txn, schedules ...storedSchedule) (map[string]string, error) {
	var names, queues []string
	for _, sch := range schedules {
		if sch.Spec.Overlap == api.OverlapSkip {
			names, queues = append(names, sch.Name), append(queues, sch.Spec.Workload.Queue)
		}
	}
	var open []struct{ Schedule, ID string }
	// The queue is compared outside the index scan, or the planner might search the whole queue for the schedule.
	tx.later(`
		SELECT s.name, w.id::text FROM unnest($1::text[], $2::text[]) AS s (name, queue),
		LATERAL (
			SELECT id FROM (SELECT id, queue FROM workloads WHERE schedule = s.name AND state = 'open' ORDER BY schedule, state, seq DESC OFFSET 0) open
			WHERE open.queue = s.queue LIMIT 1) w`, names, queues).Query(into(&open))
	err := tx.flush(ctx)
	messages := make(map[string]string, len(open))
	for _, w := range open {
		messages[w.Schedule] = fmt.Sprintf("Workload %s had not finished.", w.ID)
	}
	return messages, err
}

// fire fires a batch of the schedules that are due, and reports whether it found any.
func (s *Store) fire(ctx context.Context) (found bool, err error) {
	// A full queue rolls the batch back. It is then tried again, with those that were refused skipped.
	refused := map[string]string{}
	for again := true; again; again = errors.Is(err, errRefused) {
		err = transact(ctx, s.users, func(tx *txn) error {
			var due []storedSchedule
			tx.later(selectStoredSchedules+` WHERE next_at <= now() ORDER BY next_at LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED`, fireBatch).Query(into(&due))
			if err := tx.flush(ctx); err != nil {
				return err
			}
			if found = len(due) > 0; !found {
				return nil
			}
			return s.fireLocked(ctx, tx, due, refused)
		})
	}
	return found, err
}

func (s *Store) fireLocked(ctx context.Context, tx *txn, due []storedSchedule, refused map[string]string) error {
	blocked, err := overlaps(ctx, tx, due...)
	if err != nil {
		return err
	}
	firings := make([]*firing, len(due))
	for i, sch := range due {
		if why, isRefused := refused[sch.Name]; isRefused {
			blocked[sch.Name] = why
		}
		if firings[i], err = sch.plan(blocked[sch.Name]); err != nil {
			return err
		}
	}
	err = s.insert(ctx, tx, column(firings, func(f *firing) *submission { return &f.submission }))
	for _, f := range firings {
		if f.refusal != nil {
			refused[f.Name] = f.refusal.Error()
		}
	}
	tx.laterHashed(`
		UPDATE schedules s SET due_at = f.due_at, next_at = f.due_at + f.delay, overdue_at = coalesce(s.overdue_at, f.due_at + f.delay),
			last_workload = coalesce(nullif(f.workload, '')::uuid, s.last_workload),
			last_fired_at = CASE WHEN f.skipped = '' THEN now() ELSE s.last_fired_at END,
			last_skipped_at = CASE WHEN f.skipped = '' THEN s.last_skipped_at ELSE now() END,
			skip_message = coalesce(nullif(f.skipped, ''), s.skip_message)
		FROM unnest($1::text[], $2::timestamptz[], $3::interval[], $4::text[], $5::text[]) AS f (name, due_at, delay, workload, skipped)
		WHERE s.name = f.name AND s.name = ANY($1)`,
		column(firings, func(f *firing) string { return f.Name }),
		column(firings, func(f *firing) *time.Time { return f.next }),
		column(firings, (*firing).delay),
		column(firings, func(f *firing) (last string) {
			if n := len(f.workloads); n > 0 {
				last = f.workloads[n-1].id.String()
			}
			return last
		}),
		column(firings, func(f *firing) string { return f.skipped }))
	return err
}

// RunSchedule submits a schedule's workload now, and leaves its next firing as it is.
func (s *Store) RunSchedule(ctx context.Context, name string, scope Scope) (api.Workload, error) {
	var sub submission
	err := transact(ctx, s.users, func(tx *txn) error {
		sch, err := lockSchedule(ctx, tx, name, scope)
		if err != nil {
			return err
		}
		if blocked, err := overlaps(ctx, tx, sch); err != nil {
			return err
		} else if why := blocked[name]; why != "" {
			return problem(http.StatusConflict, "The schedule allows no overlap. %s Wait for it, or cancel it.", why)
		}
		if sub.workloads, err = sch.workloadsAt(sch.Now.Truncate(time.Second)); err != nil {
			return err
		}
		tx.later(`UPDATE schedules SET last_workload = $2, last_fired_at = now() WHERE name = $1`, name, sub.workloads[0].id)
		return s.insertAlone(ctx, tx, &sub)
	})
	if err != nil {
		return api.Workload{}, err
	}
	return sub.stored[0], nil
}
