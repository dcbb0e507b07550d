package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

var onlyRunning = []api.State{api.Running}

func contendingQueuesShareByWeight(m team) {
	ctx := m.t.Context()
	m.set(api.QueueSettings{Weight: new(int32(3))})
	heavy, light := m.in("us", rig.Single("1", rig.Forever)), m.in("us", rig.Single("1", rig.Forever))
	light.Queue = "weights-light"
	cancelAll := func(queue string) {
		_, err := m.CancelAll(ctx, api.Selection{Queue: queue})
		require.NoError(m.t, err)
	}
	runningIn := func(queue string) int {
		q, err := m.GetQueue(ctx, queue)
		require.NoError(m.t, err)
		return q.Counts.Running
	}

	// Both backlogs are there before the first claim, and the light one is the older.
	_, err := m.DrainCluster(ctx, m.us.Name, api.Drain{})
	require.NoError(m.t, err)
	m.RunMany(20, light)
	m.RunMany(10, heavy)
	_, err = m.ResumeCluster(ctx, m.us.Name)
	require.NoError(m.t, err)
	m.AwaitCluster(m.us, "is full", func(c api.Cluster) bool { return c.Running == 8 })
	require.Equal(m.t, []int{6, 2}, []int{runningIn(heavy.Queue), runningIn(light.Queue)})

	// An idle team's share goes to the other.
	cancelAll(heavy.Queue)
	holders := m.awaitListed(8, api.Filter{Queue: light.Queue, States: onlyRunning})

	// Its next workload does not wait behind the other's backlog.
	heavy.Priority = -1 // a new lane, so that the cluster's report on it shows that it has been offered
	newcomer := m.Run(heavy)
	rig.Await(m.t, "the cluster has been offered it", func() (api.Why, bool) {
		why, err := m.Why(ctx, newcomer)
		return why, err == nil && strings.Contains(why.Clusters[0].Message, "holds its maximum")
	})
	m.finish(m.us, holders[0].ID)
	m.AwaitState(newcomer, api.Running)
	require.Equal(m.t, 7, runningIn(light.Queue))

	cancelAll(light.Queue)
	cancelAll(heavy.Queue)
	m.AwaitCluster(m.us, "is empty", func(c api.Cluster) bool { return c.Running+c.Claimed == 0 })
}

func aQueueKeepsToItsLimitAndItsPause(m team) {
	m.towline("queue", "set", m.queue, "--max-running", "1")
	ids := m.RunMany(2, m.in("", rig.Single("1", rig.Forever)))
	m.AwaitState(ids[0], api.Running)
	m.awaitReason(ids[1], api.ReasonQueueAtLimit)

	require.Regexp(m.t, `limit +paused +1 +1 +0 +1 +1 `, m.towline("queue", "pause", m.queue))
	m.finish(m.eu, ids[0])
	// The cluster looks for work again, and takes another queue's.
	other := rig.Single("1", 0)
	other.Queue = "limit-other"
	m.AwaitFirstTry(m.Run(other))
	require.Equal(m.t, api.Queued, m.awaitReason(ids[1], api.ReasonQueuePaused).State)

	m.towline("queue", "resume", m.queue)
	m.finish(m.eu, ids[1])
}

func queuesAndClustersConfineEachOther(m team) {
	m.set(api.QueueSettings{ClusterSelector: map[string]string{"region": "us"}})
	escapee := m.Run(m.in("eu", rig.Single("1", 0)))
	unserved := m.in("us", rig.Single("1", 0))
	unserved.Queue = "confined-unserved"
	outsider := m.Run(unserved)

	for _, id := range m.RunMany(2, m.in("", rig.Single("1", 0))) {
		require.Equal(m.t, m.us.Name, m.AwaitState(id, api.Succeeded).Cluster)
	}
	for _, id := range []string{escapee, outsider} {
		require.Empty(m.t, m.awaitReason(id, api.ReasonNoMatchingCluster).Attempts)
	}
}

func aMutexKeyRunsInOrderAcrossClusters(m team) {
	keyed := func(region string, priority int32) string {
		spec := m.in(region, rig.Single("1", rig.Forever))
		spec.MutexKey, spec.Priority = "connection-42", priority
		return m.Run(spec)
	}
	first, second, third := keyed("eu", 0), keyed("us", 0), keyed("eu", 9)
	m.AwaitState(first, api.Running)
	m.AwaitFirstTry(m.Run(m.in("us", rig.Single("1", 0)))) // those that wait block nothing else
	m.awaitReason(second, api.ReasonWaitingForMutex)

	m.finish(m.eu, first)
	m.AwaitState(second, api.Running)
	m.awaitReason(third, api.ReasonWaitingForMutex)
	m.finish(m.us, second)
	m.finish(m.eu, third) // the rig's audit checks that no two overlapped
}

func callbacksAreSignedAndRetried(m team) {
	type delivery struct {
		header http.Header
		body   []byte
	}
	deliveries := make(chan delivery, 100)
	var calls atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(m.t, err)
		deliveries <- delivery{r.Header, body}
		if calls.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer receiver.Close()
	m.set(api.QueueSettings{Callback: &api.Callback{URL: receiver.URL}})
	verifier, err := webhooks.NewWebhook(strings.TrimSpace(m.towline("queue", "secret", m.queue)))
	require.NoError(m.t, err)
	next := func() (messageID string, event api.CallbackEvent) {
		rig.Until(m.t, "a callback arrives", func() bool { return len(deliveries) > 0 })
		d := <-deliveries
		require.NoError(m.t, verifier.Verify(d.body, d.header))
		require.NoError(m.t, json.Unmarshal(d.body, &event))
		return d.header.Get("Webhook-Id"), event
	}

	failed := m.Run(m.in("", api.Spec{Pods: []api.Pod{rig.Member("main", "1", kubelet.Script{ExitCode: 1})}}))
	refusedID, _ := next()
	retriedID, event := next()
	require.Equal(m.t, refusedID, retriedID, "a receiver can tell a repeat")
	require.Equal(m.t, "workload.failed "+failed, event.Type+" "+event.Data.ID)

	succeeded := m.Run(m.in("", rig.Single("1", 0)))
	otherID, event := next()
	require.NotEqual(m.t, retriedID, otherID)
	require.Equal(m.t, "workload.succeeded "+succeeded, event.Type+" "+event.Data.ID)
}
