package controlplane_test

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

func TestEveryRouteAdmitsOnlyItsRoles(t *testing.T) {
	t.Parallel()
	allowed := map[string]string{
		"GET /v1/whoami":                    "admin submitter viewer agent",
		"POST /v1/workloads":                "admin submitter",
		"POST /v1/workloads/batch":          "admin submitter",
		"POST /v1/workloads/{id}/cancel":    "admin submitter",
		"GET /v1/workloads":                 "admin submitter viewer",
		"GET /v1/workloads/{id}":            "admin submitter viewer",
		"POST /v1/workloads/{id}/rerun":     "admin submitter",
		"POST /v1/workloads/cancel":         "admin submitter",
		"POST /v1/workloads/rerun":          "admin submitter",
		"GET /v1/workloads/{id}/why":        "admin submitter viewer",
		"GET /v1/workloads/{id}/timeline":   "admin submitter viewer",
		"GET /v1/workloads/{id}/logs":       "admin submitter viewer",
		"GET /v1/schedules":                 "admin submitter viewer",
		"GET /v1/schedules/{name}":          "admin submitter viewer",
		"PUT /v1/schedules/{name}":          "admin submitter",
		"DELETE /v1/schedules/{name}":       "admin submitter",
		"POST /v1/schedules/{name}/suspend": "admin submitter",
		"POST /v1/schedules/{name}/resume":  "admin submitter",
		"POST /v1/schedules/{name}/run":     "admin submitter",
		"POST /v1/queues/{name}/pause":      "admin",
		"POST /v1/queues/{name}/resume":     "admin",
		"POST /v1/agent/logs/{id}":          "agent",
		"GET /v1/queues":                    "admin submitter viewer",
		"GET /v1/queues/{name}":             "admin submitter viewer",
		"PUT /v1/queues/{name}":             "admin",
		"DELETE /v1/queues/{name}":          "admin",
		"GET /v1/clusters":                  "admin viewer",
		"GET /v1/clusters/{name}":           "admin viewer",
		"GET /v1/clusters/{name}/decisions": "admin viewer",
		"POST /v1/clusters":                 "admin",
		"PATCH /v1/clusters/{name}":         "admin",
		"DELETE /v1/clusters/{name}":        "admin",
		"POST /v1/clusters/{name}/drain":    "admin",
		"POST /v1/clusters/{name}/resume":   "admin",
		"POST /v1/clusters/{name}/lost":     "admin",
		"POST /v1/tokens":                   "admin",
		"GET /v1/tokens":                    "admin",
		"DELETE /v1/tokens/{id}":            "admin",
		"POST /v1/agent/connect":            "agent",
		"POST /v1/agent/offer":              "agent",
		"POST /v1/agent/shapes":             "agent",
		"POST /v1/agent/sync":               "agent",
	}
	r := start(t)
	var document struct {
		Paths map[string]map[string]struct{ RequestBody json.RawMessage }
	}
	_, text := r.raw(http.MethodGet, "/openapi.json", "", "")
	require.NoError(t, json.Unmarshal([]byte(text), &document))
	var served []string
	for path, methods := range document.Paths {
		for method := range methods {
			served = append(served, strings.ToUpper(method)+" "+path)
		}
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(allowed)), served)
	require.Contains(t, string(document.Paths["/v1/workloads"]["post"].RequestBody), "#/components/schemas/Spec")

	tokens := map[string]string{
		"admin":     r.token(api.NewToken{Role: api.RoleAdmin}).Secret,
		"submitter": r.token(api.NewToken{Role: api.RoleSubmitter, Queues: []string{"none"}}).Secret,
		"viewer":    r.token(api.NewToken{Role: api.RoleViewer}).Secret,
		"agent":     r.join("eu-1", nil).token,
	}
	for route, roles := range allowed {
		method, path, _ := strings.Cut(strings.NewReplacer("{id}", "none", "{name}", "none").Replace(route), " ")
		for _, token := range []string{"", "not-a-token"} {
			status, _ := r.raw(method, path, token, "{}")
			assert.Equal(t, 401, status, route)
		}
		for role, token := range tokens {
			status, reply := r.raw(method, path, token, "{}")
			if slices.Contains(strings.Fields(roles), role) {
				assert.True(t, status != 401 && status != 403 && status < 500, "%s as %s: %s", route, role, reply)
			} else {
				assert.Equal(t, 403, status, "%s as %s", route, role)
			}
		}
	}
}

func TestSubmitterIsConfinedToItsQueues(t *testing.T) {
	t.Parallel()
	r := start(t)
	team := r.as(r.token(api.NewToken{Name: "airflow", Role: api.RoleSubmitter, Queues: []string{"a"}}).Secret)
	inA := func(s *api.Spec) { s.Queue = "a" }
	others := r.submit()
	own, err := team.Submit(t.Context(), spec(inA))
	require.NoError(t, err)
	require.NoError(t, errOf(r.SetQueue(t.Context(), api.Queue{Name: "default"})))

	requireStatus(t, 403, errOf(team.Submit(t.Context(), spec())), "queue")
	requireStatus(t, 403, errOf(team.SubmitBatch(t.Context(), []api.Spec{spec(inA), spec()})), "items[1].queue")
	requireStatus(t, 404, errOf(team.Get(t.Context(), others.ID)))
	requireStatus(t, 404, errOf(team.Cancel(t.Context(), others.ID)))
	requireStatus(t, 403, errOf(team.GetQueue(t.Context(), "default")))
	queues, err := team.ListQueues(t.Context())
	require.NoError(t, err)
	require.Len(t, queues, 1)
	require.Equal(t, "a", queues[0].Name)
	page, err := team.List(t.Context(), api.ListOptions{})
	require.NoError(t, err)
	require.Len(t, page.Items, 1)

	cancelled, err := team.Cancel(t.Context(), own.ID)
	require.NoError(t, err)
	require.Equal(t, "Cancelled by airflow.", cancelled.Message)
}

func TestAgentCannotReadOrChangeAnotherClustersWork(t *testing.T) {
	t.Parallel()
	r := start(t)
	eu, us := r.join("eu-1", map[string]string{"region": "eu"}), r.join("us-1", map[string]string{"region": "us"})
	inEU := func(s *api.Spec) { s.ClusterSelector = map[string]string{"region": "eu"} }
	held, waiting := r.submit(inEU), r.submit(inEU)
	c := eu.claim()

	us.offerWith(0)
	shapes, err := us.Shapes(t.Context(), api.ShapesRequest{Lanes: []int64{c.Lane}})
	require.NoError(t, err)
	require.Empty(t, shapes.Lanes)
	orders := us.sync(api.Sync{
		Claims:   []api.ClaimRequest{{Lane: c.Lane, Count: 1}},
		Progress: []api.Progress{{Attempt: c.Attempt, Unplaced: true, Message: "forged"}},
		Starts:   []api.Start{{Attempt: c.Attempt}, {Attempt: c.Attempt + 1000}},
		Ends:     ending(c, api.OutcomeFailed, "Forged").Ends,
	})
	require.Empty(t, orders.Claims)
	require.Empty(t, orders.Started)
	require.Equal(t, orders.Stops[1].Verdict, orders.Stops[0].Verdict, "it cannot tell another's attempt from none")
	requireStatus(t, 409, errOf(us.Sync(t.Context(), api.Sync{Epoch: eu.epoch, Seq: 99})))

	require.Equal(t, api.Claimed, r.get(held.ID).State)
	require.NotContains(t, r.get(held.ID).Message, "forged")
	require.Equal(t, api.Queued, r.get(waiting.ID).State)
	eu.start(c)
}

func TestTokenIsRotatedWithoutDowntimeAndRevokedOnEveryReplica(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	r, other := launch(t, database)(), launch(t, database, "--admin-token", "the-next-administrator's-token\n")()
	require.NoError(t, errOf(other.as("the-next-administrator's-token").ListTokens(t.Context())))
	a := r.join("eu-1", nil)
	old := a.token
	identity, err := other.as(old).WhoAmI(t.Context())
	require.NoError(t, err)
	require.Equal(t, "eu-1", identity.Token.Cluster)

	const fromFile = "a-secret-that-sits-in-a-file\n"
	r.token(api.NewToken{Role: api.RoleAgent, Cluster: "eu-1", Secret: fromFile})
	requireStatus(t, 409, errOf(r.CreateToken(t.Context(), api.NewToken{Role: api.RoleViewer, Secret: fromFile})))
	a.sync(api.Sync{})
	a.Client = other.as(fromFile)
	a.sync(api.Sync{})

	require.NoError(t, r.RevokeToken(t.Context(), identity.Token.ID))
	requireStatus(t, 401, errOf(r.as(old).WhoAmI(t.Context())))
	stale := other.as(old)
	require.Eventually(t, func() bool { return api.StatusOf(errOf(stale.WhoAmI(t.Context()))) == 401 }, patience, 5*glance)
	a.sync(api.Sync{})

	require.NoError(t, r.DeleteCluster(t.Context(), "eu-1"))
	requireStatus(t, 401, errOf(r.as(fromFile).WhoAmI(t.Context())))
}

func TestUnknownTokensTakeNoneOfTheAgentsConnections(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	r := launch(t, database)()
	blocker := connect(t, database)
	execute(t, blocker, `BEGIN; LOCK tokens`)
	stranger := r.as("not-a-token")
	var calls sync.WaitGroup
	for range connections {
		calls.Go(func() { assert.Equal(t, 401, api.StatusOf(errOf(stranger.Sync(t.Context(), api.Sync{})))) })
	}
	require.Eventually(t, func() bool {
		var blocked int
		err := blocker.QueryRow(t.Context(), `SELECT count(*) FROM pg_locks WHERE relation = 'tokens'::regclass AND NOT granted
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`).Scan(&blocked)
		return assert.NoError(t, err) && blocked >= connections/2
	}, patience, glance)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	assert.NoError(t, r.Ready(ctx), "readiness is checked on the agents' connections")
	execute(t, blocker, `ROLLBACK`)
	calls.Wait()
}
