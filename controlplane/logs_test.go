package controlplane_test

import (
	"bufio"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

func (a *agent) shareLogs(name string) {
	session, err := a.Connect(a.t.Context(), api.Hello{Protocol: api.Protocol, Installation: name, SharesLogs: true})
	require.NoError(a.t, err)
	a.epoch, a.seq = session.Epoch, 0
}

// askedForLog syncs only when its poll says so, until it is asked for a log.
func (a *agent) askedForLog() api.LogRequest {
	for seen := ""; ; {
		offer, err := a.Offer(a.t.Context(), api.OfferRequest{Seen: seen, Wait: api.Duration(patience)})
		require.NoError(a.t, err)
		require.True(a.t, offer.SyncNow || offer.Tag != seen, "the poll was not woken")
		if seen = offer.Tag; offer.SyncNow {
			if logs := a.sync(api.Sync{}).Logs; len(logs) > 0 {
				return logs[0]
			}
		}
	}
}

// openLog returns a function that waits for the reply, which needs the agent's first chunk.
func (r *replica) openLog(id string, o api.LogOptions) func() (io.ReadCloser, error) {
	var log io.ReadCloser
	failure := make(chan error, 1)
	go func() {
		var err error
		log, err = r.Logs(r.t.Context(), id, o)
		failure <- err
	}()
	return func() (io.ReadCloser, error) {
		err := <-failure
		return log, err
	}
}

func textOf(log io.ReadCloser, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer log.Close()
	text, err := io.ReadAll(log)
	return string(text), err
}

func twoWorkers(s *api.Spec) { s.Pods[0].Replicas = new(int32(2)) }

func TestALogIsFollowedOnOneReplicaWhileItsAgentTalksToAnother(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	r, other := launch(t, database)(), launch(t, database)()
	a, stranger := other.join("eu-1", nil), other.join("eu-2", nil)
	w := r.submit(twoWorkers)
	requireStatus(t, 409, errOf(r.Logs(t.Context(), w.ID, api.LogOptions{})), "has not started")
	requireStatus(t, 404, errOf(r.Logs(t.Context(), w.ID, api.LogOptions{Member: "none"})), "main-0 to main-1")
	a.shareLogs("eu-1")
	opened := r.openLog(w.ID, api.LogOptions{Member: "main-1", Follow: true})
	c := a.claim()
	a.sync(api.Sync{Starts: []api.Start{{Attempt: c.Attempt, Members: []api.Member{{Name: "main", Pod: "p0"}, {Name: "main", Index: 1, Pod: "p1"}}}}})
	// A sync may already have brought the request, and a real agent would then have answered it.
	requests := a.sync(api.Sync{}).Logs
	if len(requests) == 0 {
		requests = append(requests, a.askedForLog())
	}
	request := requests[0]
	require.Equal(t, api.LogRequest{ID: request.ID, Attempt: c.Attempt, Pod: "p1", Container: "main", Follow: true}, request)

	send := func(chunk api.LogChunk) error { return a.SendLog(t.Context(), request.ID, chunk) }
	requireStatus(t, 410, stranger.SendLog(t.Context(), request.ID, api.LogChunk{Seq: 1}))
	requireStatus(t, 413, send(api.LogChunk{Seq: 1, Data: make([]byte, api.MaxLogChunk+1)}))
	for range 2 {
		require.NoError(t, send(api.LogChunk{Seq: 1, Data: []byte("one\n")}))
	}
	log, err := opened()
	require.NoError(t, err)
	lines := bufio.NewReader(log)
	line, err := lines.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "one\n", line)
	require.NoError(t, send(api.LogChunk{Seq: 2, Data: []byte("\xff<b>\n"), Last: true, Error: "the node went away"}))
	rest, err := io.ReadAll(lines)
	require.Equal(t, "\xff<b>\n", string(rest))
	require.ErrorContains(t, err, "the node went away")
	require.NoError(t, log.Close())

	opened = r.openLog(w.ID, api.LogOptions{Follow: true})
	request = a.askedForLog()
	require.NoError(t, send(api.LogChunk{Seq: 1}))
	log, err = opened()
	require.NoError(t, err)
	require.NoError(t, log.Close())
	require.Eventually(t, func() bool { return api.StatusOf(send(api.LogChunk{Seq: 1})) == 410 }, patience, glance, "the agent learns that its reader has left")
}

func TestAFailedMembersTailOutlivesItsPodAndItsCluster(t *testing.T) {
	t.Parallel()
	r := start(t)
	a := r.join("eu-1", nil)
	w := r.submit(twoWorkers)
	c := a.claim()
	a.start(c)
	requireStatus(t, 409, errOf(r.Logs(t.Context(), w.ID, api.LogOptions{})), "--share-logs")
	a.shareLogs("eu-1")
	end := ending(c, api.OutcomeFailed, api.ReasonMemberFailed)
	end.Ends[0].Members = []api.Member{
		{Name: "main", Pod: "p0", ExitCode: new(int32(143))}, // stopped in the same second
		{Name: "main", Index: 1, Pod: "p1", ExitCode: new(int32(1)), LogTail: "reading\npanic\n"},
	}
	a.sync(end)

	opened := r.openLog(w.ID, api.LogOptions{})
	require.NoError(t, a.SendLog(t.Context(), a.askedForLog().ID, api.LogChunk{Seq: 1, Last: true, Error: "the pod has been removed"}))
	text, err := textOf(opened())
	require.NoError(t, err)
	require.Equal(t, "reading\npanic\n", text)

	require.NoError(t, r.DeleteCluster(t.Context(), "eu-1"))
	text, err = textOf(r.Logs(t.Context(), w.ID, api.LogOptions{TailLines: new(int64(1))}))
	require.NoError(t, err)
	require.Equal(t, "panic\n", text)
}

func TestRevokingATokenEndsTheLogThatItFollows(t *testing.T) {
	t.Parallel()
	r := start(t)
	a := r.join("eu-1", nil)
	a.shareLogs("eu-1")
	w := r.submit()
	c := a.claim()
	a.sync(api.Sync{Starts: []api.Start{{Attempt: c.Attempt, Members: []api.Member{{Name: "main", Pod: "p0"}}}}})
	token := r.token(api.NewToken{Name: "reader", Role: api.RoleViewer})
	reader := &replica{Client: r.as(token.Secret), t: t}
	opened := reader.openLog(w.ID, api.LogOptions{Follow: true})
	require.NoError(t, a.SendLog(t.Context(), a.askedForLog().ID, api.LogChunk{Seq: 1}))
	log, err := opened()
	require.NoError(t, err)

	require.NoError(t, r.RevokeToken(t.Context(), token.ID))
	require.ErrorContains(t, errOf(textOf(log, nil)), "revoked")
}
