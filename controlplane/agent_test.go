package controlplane_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

func TestAgentOfAnotherVersionIsUnderstoodOrClearlyRefused(t *testing.T) {
	t.Parallel()
	r := start(t)
	a := r.join("eu-1", nil)
	requireStatus(t, 426, errOf(a.Connect(t.Context(), api.Hello{Protocol: api.Protocol + 1})), "Upgrade the server")
	status, reply := r.raw(http.MethodPost, "/v1/agent/connect", a.token, `{"protocol":1,"installation":"eu-1","novelty":true}`)
	require.Equal(t, 200, status, reply)

	_, err := a.try(api.Sync{})
	var problem *api.Problem
	require.ErrorAs(t, err, &problem)
	require.Equal(t, api.ProblemStaleEpoch, problem.Type)
}

func TestPollAsksForASyncUntilTheAgentHasTheStop(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	r, other := launch(t, database, "--scaler-tick", "50m")(), launch(t, database, "--scaler-tick", "50m")()
	a := r.join("eu-1", nil)
	w := other.submit()
	c := a.claim()
	poll := api.OfferRequest{Seen: a.offerWith(0).Tag, Wait: api.Duration(patience)}

	require.NoError(t, errOf(other.Cancel(t.Context(), w.ID)))
	offer, err := a.Offer(t.Context(), poll)
	require.NoError(t, err)
	require.True(t, offer.SyncNow)
	require.Equal(t, c.Attempt, a.sync(api.Sync{Held: []int64{c.Attempt}}).Stops[0].Attempt)

	poll.Wait = 0
	offer, err = a.Offer(t.Context(), poll)
	require.NoError(t, err)
	require.False(t, offer.SyncNow)
}

func TestWaitingPollsAreLimitedHoldNoTransactionAndEndAtShutdown(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	r := launch(t, database, "--scaler-tick", "50m")()
	a := r.join("eu-1", nil)
	poll := api.OfferRequest{Seen: a.offerWith(0).Tag, Wait: api.Duration(api.MaxWait)}
	const limit = 16
	results := make(chan error, limit+1)
	for range limit + 1 {
		go func() { results <- errOf(a.Offer(t.Context(), poll)) }()
	}
	requireStatus(t, 429, <-results, "16 open polls")

	db := connect(t, database)
	require.Eventually(t, func() bool {
		var open int
		err := db.QueryRow(t.Context(), `SELECT count(xact_start) FROM pg_stat_activity
			WHERE datname = current_database() AND application_name = 'towline'`).Scan(&open)
		return assert.NoError(t, err) && open == 0
	}, patience, glance)

	r.stop()
	for range limit {
		require.NoError(t, <-results)
	}
}

func TestLastingBreakMovesWorkThoughTheServerRestarts(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	timing := []string{"--lease", "1s", "--cluster-timeout", "2s"}
	r := launch(t, database)()
	a := r.join("eu-1", nil)
	w := r.submit()
	a.start(a.claim())
	r.stop()

	// No one server is up for as long as the timeout, unless the machine stalls.
	for deadline := time.Now().Add(patience); ; r.stop() {
		require.True(t, time.Now().Before(deadline), "the work never moved")
		r = launch(t, database, timing...)()
		read, err := r.Await(t.Context(), w.ID, 700*time.Millisecond)
		require.NoError(t, err)
		if read.State == api.Queued {
			require.Equal(t, api.ReasonClusterLost, read.Attempts[0].Reason)
			return
		}
	}
}
