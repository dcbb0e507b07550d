package controlplane_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func TestWorkloadGoesFromSubmissionToResult(t *testing.T) {
	t.Parallel()
	r := start(t, "--retry-backoff", "50ms", "--scaler-tick", "100ms")
	a := r.join("eu-1", nil)
	w := r.submit(func(s *api.Spec) { s.Name, s.MaxAttempts = "orders", new(int32(2)) })
	require.Equal(t, api.Queued, w.State)
	require.Equal(t, api.ReasonWaitingForRoom, r.get(w.ID[:8]).Reason)

	lane := a.offerWith(1).Lanes[0]
	shapes, err := a.Shapes(t.Context(), api.ShapesRequest{Lanes: []int64{lane.ID, lane.ID + 1}})
	require.NoError(t, err)
	require.Len(t, shapes.Lanes, 1)
	var shape api.Shape
	require.NoError(t, api.Decode(shapes.Lanes[lane.ID], &shape))
	require.Equal(t, api.ShapeOf(w.Pods), shape)
	require.Eventually(t, func() bool { return a.sync(api.Sync{}).Scale.Consumers > 0 }, patience, glance)
	decisions, err := r.ScalerDecisions(t.Context(), "eu-1", 0)
	require.NoError(t, err)
	require.Equal(t, 1.0, decisions[0].Inputs.Depth)
	require.NotEmpty(t, decisions[0].Message)

	awaited := make(chan api.Workload)
	go func() {
		final, err := r.Await(t.Context(), w.ID, patience)
		assert.NoError(t, err)
		awaited <- final
	}()
	first := a.claim()
	require.Equal(t, w.Pods, first.Spec.Pods)
	require.Equal(t, api.CutOffMove, first.Spec.WhenCutOff)
	a.start(first)
	require.Equal(t, api.Running, r.get(w.ID).State)
	a.sync(ending(first, api.OutcomeFailed, api.ReasonMemberFailed))

	var second []api.Claim
	require.Eventually(t, func() bool {
		second = a.sync(api.Sync{Claims: []api.ClaimRequest{{Lane: lane.ID, Count: 1}}}).Claims
		return len(second) == 1
	}, patience, glance)
	a.start(second[0])
	end := ending(second[0], api.OutcomeSucceeded, api.ReasonCompleted)
	end.Ends[0].Members = []api.Member{{Name: "main", Node: "n1", ExitCode: new(int32(0)), Message: "42 rows"}}
	a.sync(end)

	final := <-awaited
	require.Equal(t, api.Succeeded, final.State)
	require.Equal(t, "eu-1", final.Cluster)
	require.Len(t, final.Attempts, 2)
	require.Equal(t, api.OutcomeFailed, final.Attempts[0].Outcome)
	require.Equal(t, end.Ends[0].Members, final.Attempts[1].Members)
	require.Equal(t, final.Attempts[0].StartedAt, final.StartedAt)

	_, metrics := r.raw(http.MethodGet, "/metrics", "", "")
	for _, line := range []string{
		`towline_database_up 1`,
		`towline_workloads_finished_total{queue="default",state="succeeded"} 1`,
		`towline_attempts_ended_total{cluster="eu-1",outcome="failed"} 1`,
		`towline_http_requests_total{code="201",operation="submit"} 1`,
		`towline_cluster_state{cluster="eu-1",state="ready"} 1`,
		`towline_queue_depth{queue="default"} 0`,
		`towline_loop_failures_total{loop="sweep"} 0`,
		`towline_loop_failures_total{loop="scaler"} 0`,
	} {
		require.Contains(t, metrics, line+"\n")
	}
}

func TestBadRequestsAreRefusedByNameAndStoreNothing(t *testing.T) {
	t.Parallel()
	r := start(t)
	const pods = `"pods":[{"name":"a","spec":{"containers":[{"name":"main","image":"i"}]}}]`
	for _, c := range []struct {
		call, body string
		status     int
		mentions   string
	}{
		{"POST /v1/workloads", `{"name":"a\u0000b",` + pods + `}`, 422, `"location":"name"`},
		{"POST /v1/workloads", `{"name":"` + strings.Repeat("n", api.MaxNameLength+1) + `",` + pods + `}`, 422, "253"},
		{"POST /v1/workloads", `{"title":"a",` + pods + `}`, 422, `"location":"title"`},
		{"POST /v1/workloads", `{"startDeadline":"-1h",` + pods + `}`, 422, `"location":"startDeadline"`},
		{"POST /v1/workloads", `{`, 400, ""},
		{"POST /v1/workloads", ``, 400, ""},
		{"POST /v1/workloads", strings.Repeat(" ", api.MaxSpecBytes+1), 413, "1 MiB"},
		{"POST /v1/workloads/batch", `{"items":[{` + pods + `},{"pods":[]}]}`, 422, `"location":"items[1].pods"`},
		{"POST /v1/workloads/batch", `{"items":[{` + pods + `},{"notBefore":"2300-01-01T00:00:00Z",` + pods + `}]}`, 422, `items[1].notBefore`},
		{"POST /v1/workloads/batch", `{"items":[` + strings.Repeat(`{`+pods+`},`, api.MaxBatchItems) + `{}]}`, 422, "1000"},
		{"GET /v1/workloads?limit=1001", "", 422, "1000"},
		{"GET /v1/workloads?state=queued&state=done", "", 422, "state"},
		{"GET /v1/workloads?status=failed", "", 422, "status"},
		{"GET /v1/workloads?label=team", "", 422, "KEY=VALUE"},
		{"GET /v1/workloads?cursor=x", "", 400, "cursor"},
		{"GET /v1/workloads?name=%00", "", 400, "NUL"},
		{"GET /v1/clusters/%ff", "", 400, "UTF-8"},
		{"GET /v1/workloads/nothing", "", 404, "nothing"},
		{"GET /v1/workloads/abc", "", 400, "4 characters"},
		{"GET /v1/workloads/abcd?wait=soon", "", 422, "wait"},
		{"POST /v1/clusters", `{"name":"EU 1"}`, 422, `"location":"name"`},
		{"POST /v1/clusters", `{"name":"eu","scaler":{"min":5,"max":2}}`, 422, `"location":"scaler.min"`},
		{"POST /v1/clusters", `{"name":"eu","token":"short"}`, 422, `"location":"token"`},
		{"POST /v1/clusters", `{"name":"eu","token":"` + adminToken + `"}`, 409, "in use"},
		{"POST /v1/clusters/eu/drain", ``, 404, "eu"},
		{"POST /v1/tokens", `{"role":"submitter"}`, 422, `"location":"queues"`},
		{"POST /v1/tokens", `{"role":"agent","cluster":"eu"}`, 404, "eu"},
		{"PUT /v1/queues/a", `{"whenCutOff":"wait"}`, 422, `"location":"whenCutOff"`},
	} {
		method, path, _ := strings.Cut(c.call, " ")
		status, reply := r.raw(method, path, adminToken, c.body)
		assert.Equal(t, c.status, status, "%s %.80s: %s", c.call, c.body, reply)
		assert.Contains(t, reply, c.mentions, c.call)
	}
	for _, list := range []string{"workloads", "clusters", "tokens", "queues"} {
		_, reply := r.raw(http.MethodGet, "/v1/"+list, adminToken, "")
		require.JSONEq(t, `{"items":[]}`, reply)
	}

	longest := strings.Repeat("語", api.MaxNameLength-1)
	for _, name := range []string{longest + "a", longest + "b"} {
		w := r.submit(func(s *api.Spec) { s.Name, s.MutexKey, s.IdempotencyKey = name, name, name })
		require.Equal(t, name, r.get(w.ID).Name)
	}
}

func TestQueueDepthAndOpenPollsAreLimited(t *testing.T) {
	t.Parallel()
	r := start(t, "--max-queue-depth", "2", "--max-open-polls", "1")
	keyed := func(s *api.Spec) { s.IdempotencyKey = "once" }
	first := r.submit(keyed)
	requireStatus(t, 429, errOf(r.SubmitBatch(t.Context(), []api.Spec{spec(), spec()})), "limit of 2")
	r.submit()
	requireStatus(t, 429, errOf(r.Submit(t.Context(), spec())), "--max-queue-depth")
	require.Equal(t, first.ID, r.submit(keyed).ID, "a repeat adds nothing")
	r.submit(func(s *api.Spec) { s.Queue = "other" })

	results := make(chan error)
	for range 2 {
		go func() { results <- errOf(r.Await(t.Context(), first.ID, patience)) }()
	}
	requireStatus(t, 429, <-results, "--max-open-polls")
	require.NoError(t, errOf(r.Cancel(t.Context(), first.ID)))
	require.NoError(t, <-results)
	require.Eventually(t, func() bool { return errOf(r.Submit(t.Context(), spec())) == nil }, patience, glance)
}

func TestFinishedWorkloadsAreDeletedAfterRetention(t *testing.T) {
	t.Parallel()
	r := start(t, "--retention", "1s")
	waiting, ended := r.submit(), r.submit()
	require.NoError(t, errOf(r.Cancel(t.Context(), ended.ID)))
	require.Eventually(t, func() bool { return api.StatusOf(errOf(r.Get(t.Context(), ended.ID))) == 404 }, patience, 200*time.Millisecond)
	require.Equal(t, api.Queued, r.get(waiting.ID).State)
}
