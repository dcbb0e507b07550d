package queue

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func labelled(s *api.Spec) { s.Labels = map[string]string{"run": "7"} }

var byLabel = api.Filter{Labels: map[string]string{"run": "7"}}

func TestCancelAndRerunByFilterTakeOnlyMatchesInBoundedTransactions(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	const matches = bulkBatch + 10
	ids := r.submitMany(matches+1, labelled)
	a.end(success, a.run())
	running := a.run()
	spared := []string{r.submit(), r.submit(labelled, onQueue("other"))}
	scope := Scope{"default"}
	count := func(n int, err error) int {
		require.NoError(t, err)
		return n
	}
	// The rows of one transaction share its time.
	largest := func(at string) (n int) {
		require.NoError(t, r.users.QueryRow(r.ctx, `SELECT count(*) FROM workloads WHERE `+at+` IS NOT NULL GROUP BY `+at+` ORDER BY 1 DESC LIMIT 1`).Scan(&n))
		return n
	}

	require.Equal(t, matches, count(r.CancelAll(r.ctx, api.Selection{Filter: byLabel, DryRun: true}, scope, "ada")))
	require.Equal(t, matches, count(r.CancelAll(r.ctx, api.Selection{Filter: byLabel}, scope, "ada")))
	require.LessOrEqual(t, largest("cancelled_at"), 1000)
	require.Equal(t, stopped(api.ReasonCancelled, running), a.obey())
	require.Equal(t, matches, r.count(`workloads WHERE state = 'cancelled'`))
	for _, id := range spared {
		r.requireIs(id, api.Queued, api.ReasonWaitingForRoom)
	}

	require.Equal(t, matches, count(r.RerunAll(r.ctx, api.Selection{Filter: byLabel, DryRun: true}, scope)))
	require.Equal(t, matches, count(r.RerunAll(r.ctx, api.Selection{Filter: byLabel}, scope)))
	require.Zero(t, count(r.RerunAll(r.ctx, api.Selection{Filter: byLabel}, scope)), "a repeat runs nothing twice")
	require.LessOrEqual(t, largest("CASE WHEN rerun_of IS NOT NULL THEN submitted_at END"), 1000)
	r.cancel(spared...)
	require.Equal(t, ids[1:4], column(a.take(3, false), func(c api.Claim) string { return r.get(c.Workload).RerunOf }))
}

func TestRerunIsANewWorkloadEachTime(t *testing.T) {
	t.Parallel()
	r := setup(t)
	id := r.submit(func(s *api.Spec) { s.IdempotencyKey = "once" })
	_, err := r.Rerun(r.ctx, r.ref(id))
	require.Equal(t, 409, api.StatusOf(err))
	r.cancel(id)
	for range 2 {
		again, err := r.Rerun(r.ctx, r.ref(id))
		require.NoError(t, err)
		require.Equal(t, id, again.RerunOf)
		require.Equal(t, r.get(id).Pods, r.get(again.ID).Pods)
	}
	require.Equal(t, 2, r.count(`waiting`))
}
