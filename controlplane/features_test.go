package controlplane_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func TestAScheduleFiresAndItsEndIsCalledBack(t *testing.T) {
	t.Parallel()
	ctx, r := t.Context(), start(t)
	a := r.join("eu-1", nil)
	events := make(chan api.CallbackEvent, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var event api.CallbackEvent
		assert.NoError(t, json.NewDecoder(request.Body).Decode(&event))
		events <- event
	}))
	defer receiver.Close()
	team := r.as(r.token(api.NewToken{Role: api.RoleSubmitter, Queues: []string{"default"}}).Secret)
	q, err := r.SetQueue(ctx, api.Queue{Name: "default", Callback: &api.Callback{URL: receiver.URL}})
	require.NoError(t, err)
	require.Contains(t, q.Callback.Secret, "whsec_")
	q, err = team.GetQueue(ctx, "default")
	require.NoError(t, err)
	require.Nil(t, q.Callback)

	schedule := api.Schedule{Name: "often", Cron: "@every 1s", Workload: spec(func(s *api.Spec) { s.Queue = "other" })}
	requireStatus(t, 403, errOf(team.SetSchedule(ctx, schedule)), "workload.queue")
	schedule.Workload = spec()
	require.NoError(t, errOf(team.SetSchedule(ctx, schedule)))
	c := a.claim()
	require.NoError(t, errOf(team.SuspendSchedule(ctx, "often")))
	a.start(c)
	a.sync(ending(c, api.OutcomeSucceeded, api.ReasonCompleted))

	select {
	case event := <-events:
		require.Equal(t, c.Workload, event.Data.ID)
		require.NotZero(t, c.ScheduledAt)
		require.Equal(t, c.ScheduledAt, event.Data.ScheduledAt)
	case <-time.After(patience):
		require.FailNow(t, "no callback came")
	}
	schedules, err := team.ListSchedules(ctx, "")
	require.NoError(t, err)
	require.Len(t, schedules, 1)
	require.NotZero(t, schedules[0].Status.LastSuccessAt)
}

func TestWorkIsPausedExplainedCancelledAndRerunThroughTheClient(t *testing.T) {
	t.Parallel()
	ctx, r := t.Context(), start(t)
	dry, err := r.DryRun(ctx, []api.Spec{spec()})
	require.NoError(t, err)
	require.Empty(t, dry[0].ID)
	require.Equal(t, api.ReasonNoMatchingCluster, dry[0].Reason)
	w := r.submit()

	requireStatus(t, 404, errOf(r.PauseQueue(ctx, "mistyped")))
	require.NoError(t, errOf(r.PauseQueue(ctx, "default")))
	why, err := r.Why(ctx, w.ID[:8])
	require.NoError(t, err)
	require.Equal(t, api.ReasonQueuePaused, why.Reason)

	requireStatus(t, 422, errOf(r.CancelAll(ctx, api.Selection{})), "all")
	for _, change := range []func(api.Selection) (int, error){
		func(s api.Selection) (int, error) { return r.CancelAll(ctx, s) },
		func(s api.Selection) (int, error) { return r.RerunAll(ctx, s) },
	} {
		count, err := change(api.Selection{All: true})
		require.NoError(t, err)
		require.Equal(t, 1, count)
	}
	again, err := r.Rerun(ctx, w.ID)
	require.NoError(t, err)
	events, err := r.Timeline(ctx, again.ID)
	require.NoError(t, err)
	require.Contains(t, events[0].Message, "re-run of "+w.ID)
}
