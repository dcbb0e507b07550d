package e2e

import (
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/e2e/rig"
)

func waitsAndSchedulesOutlastARestart(m team) {
	// Its firings match no cluster, and so cost no pods.
	_, err := m.SetSchedule(m.t.Context(), api.Schedule{Name: "ticks",
		Cron: "@every 1s", Overlap: api.OverlapAllow, Workload: m.in("moon", rig.Single("1", 0))})
	require.NoError(m.t, err)
	ticks := api.Filter{Schedule: "ticks"}
	submit := m.launch(m.asJSON(m.in("", rig.Single("1", rig.Forever))), rig.Binary(m.t), "submit", "-f", "-", "--wait")
	submit.prints(submit.err, "running on "+m.eu.Name)
	id := strings.TrimSpace(submit.out.String())
	m.awaitListed(1, ticks)

	m.Server.Kill()
	down := time.Now()
	submit.prints(submit.err, "trying again")
	const downtime = 4 * time.Second
	rig.Until(m.t, "several firings are missed", func() bool { return time.Since(down) > downtime })
	m.StartServer()
	m.StartServer()
	m.finish(m.eu, id)
	require.Contains(m.t, submit.exits(0).err.String(), "succeeded")

	m.awaitListed(len(m.awaitListed(1, ticks))+3, ticks) // both replicas have had the chance to fire these
	require.NoError(m.t, m.DeleteSchedule(m.t.Context(), "ticks"))
	var fired []time.Time
	for _, w := range m.awaitListed(1, ticks) {
		require.False(m.t, slices.ContainsFunc(fired, w.ScheduledAt.Equal), "%s fired twice", w.ScheduledAt)
		fired = append(fired, w.ScheduledAt)
		if missedBy := w.ScheduledAt.Sub(down); missedBy > 0 {
			require.Greater(m.t, missedBy, downtime-time.Second, "only the latest missed firing is made up")
		}
	}
}

func aScheduleSkipsWhileItsLastFiringRuns(m team) {
	file := struct {
		Kind string `json:"kind"`
		Name string `json:"name"`
		api.ScheduleSpec
	}{"Schedule", "often", api.ScheduleSpec{Cron: "@every 1s", Workload: m.in("", rig.Single("1", rig.Forever))}}
	require.Regexp(m.t, `schedule/often +created`, m.launch(m.asJSON(file), rig.Binary(m.t), "apply", "-f", "-").exits(0).out.String())
	firings := api.Filter{Schedule: "often"}

	first := m.awaitListed(1, firings)[0]
	env := m.eu.AwaitRunning(first.ID, 1)[0].Env
	require.Equal(m.t, first.ScheduledAt.UTC().Format(time.RFC3339), env[api.EnvScheduledAt])
	rig.Await(m.t, "a firing is skipped, and the schedule is overdue", func() (api.ScheduleStatus, bool) {
		s, err := m.GetSchedule(m.t.Context(), "often")
		return s.Status, err == nil && !s.Status.LastSkippedAt.IsZero() && s.Status.Overdue
	})
	require.Regexp(m.t, `often +suspended +schedule +- +running +never `, m.towline("schedule", "suspend", "often"))
	m.finish(m.eu, first.ID)

	run := m.begin("schedule", "run", "often", "--wait")
	run.prints(run.err, "running")
	m.finish(m.eu, strings.TrimSpace(run.out.String()))
	run.exits(0)
	require.Regexp(m.t, `Last success: .* ago`, m.towline("schedule", "get", "often"))
	require.Len(m.t, m.awaitListed(2, firings), 2)

	_, err := m.ResumeSchedule(m.t.Context(), "often")
	require.NoError(m.t, err)
	m.awaitListed(3, firings)
	require.NoError(m.t, m.DeleteSchedule(m.t.Context(), "often"))
}

func notBeforeDelaysAndStartDeadlineGivesUp(m team) {
	soon, later, stranded := m.in("", rig.Single("1", 0)), m.in("", rig.Single("1", 0)), m.in("moon", rig.Single("1", 0))
	soon.NotBefore, later.NotBefore = time.Now().Add(3*time.Second), time.Now().Add(time.Hour)
	later.StartDeadline, stranded.StartDeadline = api.Duration(time.Second), api.Duration(time.Second)
	soonID, laterID, strandedID := m.Run(soon), m.Run(later), m.Run(stranded)

	require.Contains(m.t, m.begin("wait", strandedID).exits(3).err.String(), string(api.ReasonStartDeadline))
	m.AwaitFirstTry(soonID)
	require.True(m.t, m.eu.Runs(soonID)[0].Admitted.After(soon.NotBefore))
	require.Equal(m.t, api.Queued, m.awaitReason(laterID, api.ReasonDelayed).State, "its deadline counts from notBefore")
}

// The cluster has never had work, so only what is announced can make the scaler expect any.
func delaysAndSchedulesFeedTheForecast(m team) {
	awaitForecast := func(what string, holds func(consumers float64) bool) {
		rig.Await(m.t, what, func() ([]api.ScalerDecision, bool) {
			latest, err := m.ScalerDecisions(m.t.Context(), m.us.Name, 1)
			return latest, err == nil && len(latest) == 1 && holds(latest[0].Inputs.Forecast)
		})
	}
	// Both are due within the two minutes that nodes are first taken to need.
	due := time.Now().Add(110 * time.Second).Truncate(time.Minute).UTC()
	spec := m.in("us", rig.Single("1", 0))
	_, err := m.SetSchedule(m.t.Context(), api.Schedule{Name: "soon", Cron: due.Format("4 15 2 1 *"), Workload: spec})
	require.NoError(m.t, err)
	awaitForecast("the firing is expected", func(consumers float64) bool { return consumers > 0 })

	spec.NotBefore = due
	m.RunMany(5, spec)
	awaitForecast("the delayed workloads are expected too", func(consumers float64) bool { return consumers > 2 })
	require.Contains(m.t, m.towline("cluster", "decisions", m.us.Name), "Forecast")
	require.Equal(m.t, "5 cancelled\n", m.towline("cancel", "--queue", m.queue, "--state", "queued"), "none had come due")
	m.towline("schedule", "delete", "soon")
}
