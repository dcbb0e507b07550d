package queue

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

// signature is what a receiver computes, without the library that the sender uses.
func signature(secret, id, timestamp, body string) string {
	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "." + body))
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

type delivery struct {
	id, timestamp, signature, body string
}

// receive starts a receiver that always gives this status.
func receive(t *testing.T, status int, location string) (url string, deliveries chan delivery) {
	deliveries = make(chan delivery, 1000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		deliveries <- delivery{r.Header.Get("webhook-id"), r.Header.Get("webhook-timestamp"), r.Header.Get("webhook-signature"), string(body)}
		w.Header().Set("Location", location)
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL, deliveries
}

func next(t *testing.T, deliveries chan delivery) delivery {
	select {
	case d := <-deliveries:
		return d
	case <-time.After(time.Minute):
		require.FailNow(t, "no callback came")
		return delivery{}
	}
}

func (r *rig) runTimers(t *testing.T) {
	ctx, cancel := context.WithCancel(r.ctx)
	var timers sync.WaitGroup
	timers.Go(func() { r.RunTimers(ctx) })
	t.Cleanup(func() {
		cancel()
		timers.Wait()
	})
}

func TestEachFinalStateIsCalledBackSignedThoughItsReplicaAndWorkloadAreGone(t *testing.T) {
	t.Parallel()
	const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	require.Equal(t, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
		signature(secret, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", `{"test": 2432232314}`), "the Standard Webhooks test vector")

	r := setup(t)
	a := r.join("eu-1")
	url, deliveries := receive(t, http.StatusNoContent, "")
	r.setQueue("default", api.QueueSettings{Callback: &api.Callback{URL: url, Secret: secret}})
	ids := r.submitMany(4, deadline(time.Hour))
	a.end(eviction, a.run())
	a.end(success, a.run())
	a.end(failure, a.run())
	r.cancel(ids[2], r.submit(onQueue("without")))
	r.later(time.Hour)
	require.Equal(t, 4, r.count(`river_job WHERE kind = 'callback'`))
	r.age(2 * r.config.Retention)
	require.NoError(t, r.prune(r.ctx))
	require.Zero(t, r.count(`workloads`))
	r.Close()

	setup(t, func(c *Config) { c.DatabaseURL = r.config.DatabaseURL }).runTimers(t)
	types := map[string]string{}
	for range ids {
		d := next(t, deliveries)
		require.Equal(t, signature(secret, d.id, d.timestamp, d.body), d.signature)
		var event api.CallbackEvent
		require.NoError(t, json.Unmarshal([]byte(d.body), &event))
		require.Empty(t, event.Data.Pods)
		types[event.Data.ID] = event.Type
	}
	require.Equal(t, map[string]string{
		ids[0]: "workload.succeeded", ids[1]: "workload.failed", ids[2]: "workload.cancelled", ids[3]: "workload.failed",
	}, types)
}

func TestCallbackIsRetriedUntilItsURLIsMendedAndFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	r := setup(t)
	good, accepted := receive(t, http.StatusOK, "")
	bad, refused := receive(t, http.StatusTemporaryRedirect, good)
	r.setQueue("default", api.QueueSettings{Callback: &api.Callback{URL: bad}})
	q, err := r.Queue(r.ctx, "default")
	require.NoError(t, err)
	id := r.submit()
	r.cancel(id)
	r.runTimers(t)

	first := next(t, refused)
	require.Equal(t, first.id, next(t, refused).id)
	require.Empty(t, accepted)
	r.setQueue("default", api.QueueSettings{Callback: &api.Callback{URL: good}})
	last := next(t, accepted)
	require.Equal(t, signature(q.Callback.Secret, first.id, last.timestamp, first.body), last.signature, "the secret, id and body are kept")
	require.Eventually(t, func() bool { return r.count(`river_job WHERE kind = 'callback' AND state = 'completed'`) == 1 }, time.Minute, 20*time.Millisecond)
	events := r.timeline(id)
	require.Contains(t, events[len(events)-2].Message, "answered 307")
	require.Equal(t, api.Reason("Delivered"), events[len(events)-1].Reason)
}

func TestSlowReceiverDelaysNoOtherQueuesCallbacks(t *testing.T) {
	t.Parallel()
	r := setup(t)
	var asked atomic.Int32
	answer := make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		asked.Add(1)
		<-answer
	}))
	t.Cleanup(slow.Close)
	defer close(answer)
	quick, deliveries := receive(t, http.StatusOK, "")
	r.setQueue("default", api.QueueSettings{Callback: &api.Callback{URL: slow.URL}})
	r.setQueue("other", api.QueueSettings{Callback: &api.Callback{URL: quick}})
	r.cancel(r.submitMany(callbackWorkers)...)
	r.cancel(r.submit(onQueue("other")))
	r.runTimers(t)

	next(t, deliveries)
	require.LessOrEqual(t, int(asked.Load()), callbacksPerQueue)
}
