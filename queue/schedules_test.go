package queue

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

// schedule stores one that by default is yearly, so that it fires only when a test makes it due.
func (r *rig) schedule(name string, s api.ScheduleSpec) {
	if s.Cron == "" {
		s.Cron = "@yearly"
	}
	if s.Workload.Pods == nil {
		s.Workload = spec()
	}
	require.NoError(r.t, s.Complete(name))
	require.NoError(r.t, r.SetSchedule(r.ctx, name, s, nil))
}

func (r *rig) scheduled(name string) api.ScheduleStatus {
	s, err := r.Schedule(r.ctx, name, nil)
	require.NoError(r.t, err)
	return s.Status
}

// miss makes yearly schedules miss so many firings.
func (r *rig) miss(years int) {
	r.exec(fmt.Sprintf(`
		SET LOCAL timezone = 'UTC';
		UPDATE schedules SET due_at = due_at - interval '%[1]d years', next_at = next_at - interval '%[1]d years',
			overdue_at = overdue_at - interval '%[1]d years'`, years))
}

func (r *rig) fireAfter(years int) {
	r.miss(years)
	require.NoError(r.t, r.KeepTimetable(r.ctx))
}

func newYear(offset int) time.Time {
	return time.Date(time.Now().UTC().Year()+offset, 1, 1, 0, 0, 0, 0, time.UTC)
}

func TestEachFiringHappensOnceHoweverManyReplicasRun(t *testing.T) {
	t.Parallel()
	r := setup(t)
	other := setup(t, func(c *Config) { c.DatabaseURL = r.config.DatabaseURL })
	const schedules = 20
	for i := range schedules {
		r.schedule(fmt.Sprint("s", i), api.ScheduleSpec{Overlap: api.OverlapAllow, CatchUp: api.CatchUpAll})
	}
	const missed = mostMadeUp + 5
	r.miss(missed)
	var passes sync.WaitGroup
	for _, replica := range []*rig{r, other, r, other} {
		passes.Go(func() { assert.NoError(t, replica.KeepTimetable(r.ctx)) })
	}
	passes.Wait()
	require.Equal(t, schedules*missed, r.count(`workloads`))
	require.Equal(t, schedules*missed, r.count(`(SELECT DISTINCT schedule, scheduled_at FROM workloads) firings`))
}

func TestScheduleCatchesUpTheLatestSkipsWhileUnfinishedAndIsOverdueUntilASuccess(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	overdue := func() int {
		stats, err := r.Stats(r.ctx)
		require.NoError(t, err)
		require.Equal(t, stats.Queues["default"].OverdueSchedules > 0, r.scheduled("sync").Overdue)
		return stats.Queues["default"].OverdueSchedules
	}
	r.schedule("sync", api.ScheduleSpec{})
	r.fireAfter(0)
	require.Zero(t, r.count(`workloads`))

	r.fireAfter(5)
	require.Equal(t, 1, r.count(`workloads`))
	first := a.run()
	require.Equal(t, newYear(0), first.ScheduledAt)
	require.Equal(t, newYear(1), r.scheduled("sync").NextAt)
	require.Zero(t, overdue())

	r.fireAfter(1)
	require.Equal(t, 1, r.count(`workloads`))
	require.Contains(t, r.scheduled("sync").SkipMessage, first.Workload)
	require.Equal(t, 1, overdue())

	a.end(failure, first)
	require.Equal(t, api.Failed, r.scheduled("sync").LastState)
	require.Zero(t, r.scheduled("sync").LastSuccessAt)
	r.fireAfter(1)
	require.Equal(t, 1, overdue())
	second := a.run()
	a.end(success, second)
	require.Equal(t, r.get(second.Workload).EndedAt, r.scheduled("sync").LastSuccessAt)
	require.Zero(t, overdue())
}

func TestSuspendedScheduleRunsOnlyByHandAndMakesNothingUp(t *testing.T) {
	t.Parallel()
	r := setup(t)
	r.schedule("sync", api.ScheduleSpec{})
	r.miss(1)
	require.NoError(t, r.SuspendSchedule(r.ctx, "sync", true, nil))
	r.schedule("sync", api.ScheduleSpec{})
	require.Zero(t, r.scheduled("sync").NextAt, "applying it again leaves it suspended")
	r.fireAfter(1)

	w, err := r.RunSchedule(r.ctx, "sync", nil)
	require.NoError(t, err)
	require.Equal(t, "sync", w.Schedule)
	_, err = r.RunSchedule(r.ctx, "sync", nil)
	require.Equal(t, 409, api.StatusOf(err))
	r.cancel(w.ID)

	require.NoError(t, r.SuspendSchedule(r.ctx, "sync", false, nil))
	r.fireAfter(0)
	require.Equal(t, 1, r.count(`workloads`))
	require.Equal(t, newYear(1), r.scheduled("sync").NextAt)
}

func TestJitterIsStableAndLeavesTheScheduledTimeAlone(t *testing.T) {
	t.Parallel()
	r := setup(t)
	jittered := api.ScheduleSpec{Jitter: api.Duration(time.Minute), Overlap: api.OverlapAllow}
	r.schedule("a", jittered)
	r.schedule("b", jittered)
	before := r.scheduled("a")
	require.WithinRange(t, before.NextAt, newYear(1), newYear(1).Add(time.Minute))
	require.NotEqual(t, before.NextAt, r.scheduled("b").NextAt)

	r.miss(1)
	r.schedule("a", jittered) // which must not drop the firing that is due
	r.fireAfter(0)
	after := r.scheduled("a")
	require.Equal(t, newYear(0), r.get(after.LastWorkload).ScheduledAt)
	require.Equal(t, before.NextAt, after.NextAt)
	require.Equal(t, before.UpdatedAt, after.UpdatedAt)
}

func TestAFullQueueSkipsOnlyItsOwnFirings(t *testing.T) {
	t.Parallel()
	r := setup(t, func(c *Config) { c.MaxQueueDepth = 1 })
	r.submit()
	r.schedule("refused", api.ScheduleSpec{})
	r.schedule("other", api.ScheduleSpec{Workload: spec(onQueue("other"))})
	r.fireAfter(1)
	require.Contains(t, r.scheduled("refused").SkipMessage, "--max-queue-depth")
	require.Equal(t, api.Queued, r.scheduled("other").LastState)
}

func TestAScheduleIsNoOtherQueuesBusiness(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	r.schedule("sync", api.ScheduleSpec{})
	r.fireAfter(1)
	stranger := Scope{"other"}
	theirs := api.ScheduleSpec{Cron: "@yearly", Workload: spec(onQueue("other"))}
	require.NoError(t, theirs.Complete("sync"))

	_, readErr := r.Schedule(r.ctx, "sync", stranger)
	_, runErr := r.RunSchedule(r.ctx, "sync", stranger)
	for _, err := range []error{readErr, runErr, r.SuspendSchedule(r.ctx, "sync", true, stranger), r.DeleteSchedule(r.ctx, "sync", stranger)} {
		require.Equal(t, 404, api.StatusOf(err))
	}
	require.Equal(t, 409, api.StatusOf(r.SetSchedule(r.ctx, "sync", theirs, stranger)))
	page, err := r.Schedules(r.ctx, "", "", 10, stranger)
	require.NoError(t, err)
	require.Empty(t, page.Items)

	require.NoError(t, r.DeleteSchedule(r.ctx, "sync", nil))
	require.NoError(t, r.SetSchedule(r.ctx, "sync", theirs, stranger))
	a.end(success, a.run())
	require.Zero(t, r.scheduled("sync").LastSuccessAt, "that was the success of the name's last owner")
}

func TestWhichMissedFiringsAreMadeUp(t *testing.T) {
	t.Parallel()
	hourly, err := api.ParseCron("@hourly", "UTC")
	require.NoError(t, err)
	hour := func(n int) time.Time { return time.Date(2030, 1, 1, n, 0, 0, 0, time.UTC) }
	for _, c := range []struct {
		mode api.CatchUpMode
		late time.Duration
		want []time.Time
	}{
		{api.CatchUpLatest, 0, []time.Time{hour(3)}},
		{api.CatchUpLatest, 59 * time.Minute, []time.Time{hour(3)}},
		{api.CatchUpAll, time.Minute, []time.Time{hour(1), hour(2), hour(3)}},
		{api.CatchUpNone, lateness, []time.Time{hour(3)}},
		{api.CatchUpNone, lateness + time.Second, nil},
	} {
		times, next := dueTimes(hourly, c.mode, hour(1), hour(3).Add(c.late))
		require.Equal(t, c.want, times, c)
		require.Equal(t, hour(4), next, c)
	}
}

func TestDaylightSavingNeitherDoublesNorSkipsAFiring(t *testing.T) {
	t.Parallel()
	r := setup(t)
	r.schedule("nightly", api.ScheduleSpec{Cron: "30 2 * * *", TimeZone: "Europe/Berlin", Overlap: api.OverlapAllow, CatchUp: api.CatchUpAll})
	r.exec(`UPDATE schedules SET due_at = '2025-03-01 01:30Z', next_at = '2025-03-01 01:30Z'`)
	for r.count(`workloads WHERE scheduled_at > '2025-11-01'`) == 0 {
		found, err := r.fire(r.ctx)
		require.NoError(t, err)
		require.True(t, found)
	}
	const nights = 245 // from March to October
	require.Equal(t, nights, r.count(`workloads WHERE scheduled_at < '2025-11-01 00:00Z'`))
	require.Equal(t, nights, r.count(`(SELECT DISTINCT (scheduled_at AT TIME ZONE 'UTC')::date FROM workloads WHERE scheduled_at < '2025-11-01 00:00Z') days`))
	require.Equal(t, 2, r.count(`workloads WHERE scheduled_at IN ('2025-03-30 03:00+02', '2025-10-26 02:30+02')`))
}

func TestAnotherQueuesNamesakeHidesNoOverlap(t *testing.T) {
	t.Parallel()
	r := setup(t)
	r.schedule("sync", api.ScheduleSpec{Workload: spec(onQueue("other"))})
	old, err := r.RunSchedule(r.ctx, "sync", nil)
	require.NoError(t, err)
	r.cancel(old.ID)
	require.NoError(t, r.DeleteSchedule(r.ctx, "sync", nil))

	r.schedule("sync", api.ScheduleSpec{})
	unfinished, err := r.RunSchedule(r.ctx, "sync", nil)
	require.NoError(t, err)
	_, err = r.Rerun(r.ctx, r.ref(old.ID))
	require.NoError(t, err)
	_, err = r.RunSchedule(r.ctx, "sync", nil)
	require.ErrorContains(t, err, unfinished.ID)
}
