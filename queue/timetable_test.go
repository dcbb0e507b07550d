package queue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

func delayed(d time.Duration) option  { return func(s *api.Spec) { s.NotBefore = time.Now().Add(d) } }
func deadline(d time.Duration) option { return func(s *api.Spec) { s.StartDeadline = api.Duration(d) } }

// later brings delays and deadlines nearer by d, and acts on those that are then due.
func (r *rig) later(d time.Duration) {
	r.exec(`UPDATE workloads SET retry_at = retry_at - $1::interval, start_by = start_by - $1`, d)
	require.NoError(r.t, r.KeepTimetable(r.ctx))
}

func TestDelayedWorkWaitsAndHoldsNoMutexKeyMeanwhile(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	plain, keyed := r.submit(delayed(time.Hour)), r.submit(delayed(time.Hour), mutex("m"))
	r.cancel(r.submit(delayed(time.Hour)))
	holder, next := r.submit(delayed(-time.Hour), mutex("m")), r.submit(mutex("m"))

	r.later(59 * time.Minute)
	r.requireIs(plain, api.Queued, api.ReasonDelayed)
	held := a.take(9, false)
	require.Equal(t, []string{holder}, workloadsOf(held))

	r.later(time.Minute)
	require.Equal(t, []string{plain}, workloadsOf(a.take(9, false)))
	r.requireIs(keyed, api.Queued, api.ReasonWaitingForMutex)
	for _, id := range []string{keyed, next} {
		a.end(success, held...)
		held = a.take(9, false)
		require.Equal(t, []string{id}, workloadsOf(held))
	}
}

func TestStartDeadlineFailsOnlyWorkThatHasNeverStarted(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	ids := r.submitMany(3, deadline(time.Hour), attempts(3))
	running, interrupted, held := a.run(), a.run(), a.claim()
	a.end(eviction, interrupted)
	holder, heir := r.submit(deadline(time.Hour), mutex("m")), r.submit(mutex("m"))
	blocked := r.submit(deadline(time.Hour), mutex("m"))
	afterDelay := r.submit(deadline(time.Hour), delayed(30*time.Minute))

	r.later(59 * time.Minute)
	r.requireIs(holder, api.Queued, api.ReasonWaitingForRoom)
	r.later(time.Minute)
	r.requireIs(holder, api.Failed, api.ReasonStartDeadline)
	r.requireIs(blocked, api.Failed, api.ReasonStartDeadline)
	r.requireIs(ids[2], api.Claimed, api.ReasonStartDeadline)
	require.Empty(t, a.start(held).Started)
	require.Equal(t, stopped(api.ReasonStartDeadline, held), a.obey())
	r.requireIs(ids[2], api.Failed, api.ReasonStartDeadline)

	a.end(eviction, running)
	require.Equal(t, []string{ids[0], ids[1], heir, afterDelay}, workloadsOf(a.take(9, false)))
}

func dueCounts(l scaler.Lane) []int { return column(l.Due, func(d scaler.Due) int { return d.Count }) }

func TestScalerForeseesSchedulesAndDelays(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	notBefore := time.Now().Add(time.Minute).Truncate(time.Second)
	r.submitMany(40, func(s *api.Spec) { s.NotBefore = notBefore })
	r.submit(delayed(time.Hour))
	r.schedule("often", api.ScheduleSpec{Cron: "*/5 * * * *", Jitter: api.Duration(time.Minute), Workload: spec(priority(1))})
	r.schedule("suspended", api.ScheduleSpec{Cron: "* * * * *", Suspend: new(true), Workload: spec(priority(2))})

	lanes := r.observed().Lanes
	require.Len(t, lanes, 2)
	require.Equal(t, []int{40}, dueCounts(lanes[0]))
	require.WithinDuration(t, notBefore, lanes[0].Due[0].At, 0)
	require.GreaterOrEqual(t, len(lanes[1].Due), 3)
	for i, due := range lanes[1].Due {
		require.WithinDuration(t, r.scheduled("often").NextAt.Add(time.Duration(i)*5*time.Minute), due.At, 0)
	}

	r.exec(`UPDATE workloads SET retry_at = now() + interval '10 seconds'`)
	require.NoError(t, r.Scale(r.ctx, scaler.DefaultTiming()))
	require.Positive(t, a.sync(api.Sync{}).Scale.Consumers, "room is asked for before any work waits")
}

func TestScalerSeesNoDemandThatAPauseOrALimitHoldsBack(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	r.setQueue("default", api.QueueSettings{MaxRunning: new(int32(5))})
	r.submitMany(20)
	a.take(2, false)
	r.submitMany(20, priority(1))
	r.submitMany(20, delayed(time.Minute))
	demand := func() (sum int) {
		for _, l := range r.observed().Lanes {
			sum += l.Waiting
			for _, n := range dueCounts(l) {
				sum += n
			}
		}
		return sum
	}
	require.Equal(t, 3, demand())
	require.NoError(t, r.PauseQueue(r.ctx, "default", true))
	require.Zero(t, demand())
}
