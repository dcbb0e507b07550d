package queue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

func TestIdleConsumersExpectOnlyLanesThatExistAndThatTheyServe(t *testing.T) {
	t.Parallel()
	r := setup(t)
	timing := scaler.Timing{Tick: time.Minute, Hour: 30 * time.Hour}
	exec := func(sql string) {
		_, err := r.users.Exec(r.ctx, sql)
		require.NoError(t, err)
	}
	r.submitMany(1)
	require.NoError(t, r.Scale(r.ctx, timing)) // counts the arrival, and has no cluster to give it to
	a := r.join("eu-1")
	claim := a.take(1, false)[0]
	a.start(claim)
	a.end(success, claim)
	r.submitMany(1, in("us"))
	exec(`UPDATE clusters SET settings = settings || '{"min": 2}'`)
	expected := func() []api.LaneShare {
		for range 2 {
			exec(`UPDATE scaler SET decided_at = decided_at - interval '1 minute'`)
			require.NoError(t, r.Scale(r.ctx, timing))
		}
		return a.sync(api.Sync{}).Scale.Expected
	}
	require.Equal(t, []api.LaneShare{{Lane: claim.Lane, Share: 1}}, expected())

	exec(`UPDATE lanes SET used_at = now() - interval '3 days'`)
	require.Len(t, expected(), 1)
	require.NoError(t, r.prune(r.ctx))
	require.Len(t, expected(), 1, "retention leaves it")

	exec(`DELETE FROM lanes WHERE selector IS NULL`)
	require.Empty(t, expected())
}
