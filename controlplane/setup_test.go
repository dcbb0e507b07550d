package controlplane_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane"
	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	adminToken  = "the-administrator's-token"
	patience    = time.Minute
	connections = 4
	glance      = 20 * time.Millisecond
)

// replica is a running control plane, with its administrator's client.
type replica struct {
	*api.Client
	t    *testing.T
	url  string
	stop func()
}

func configFor(t *testing.T, databaseURL string, flags ...string) controlplane.Config {
	config := controlplane.Config{Version: "test", Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))}
	_, err := kong.Must(&config.Settings).Parse(append([]string{
		"--database-url", databaseURL, "--listen", "127.0.0.1:0", "--admin-token", adminToken, "--database-connections", strconv.Itoa(connections),
	}, flags...))
	require.NoError(t, err)
	return config
}

// launch starts a control plane, and returns a function that waits until it serves.
func launch(t *testing.T, databaseURL string, flags ...string) func() *replica {
	config := configFor(t, databaseURL, flags...)
	listening, ended := make(chan net.Addr, 1), make(chan error, 1)
	config.OnListen = func(address net.Addr) { listening <- address }
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		ended <- controlplane.Run(ctx, config)
		close(listening)
	}()
	r := &replica{t: t, stop: sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-ended)
	})}
	t.Cleanup(r.stop)
	return func() *replica {
		address, ok := <-listening
		require.True(t, ok, "the server did not start")
		r.url = "http://" + address.String()
		r.Client = r.as(adminToken)
		return r
	}
}

func start(t *testing.T, flags ...string) *replica { return launch(t, pgtest.URL(t), flags...)() }

func (r *replica) as(token string) *api.Client {
	client, err := api.NewClient(api.ClientConfig{Server: r.url, Token: token})
	require.NoError(r.t, err)
	return client
}

// raw makes a call that the client would not.
func (r *replica) raw(method, path, token, body string) (status int, reply string) {
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.url+path, strings.NewReader(body))
	require.NoError(r.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return response.StatusCode, string(text)
}

func spec(changes ...func(*api.Spec)) api.Spec {
	s := api.Spec{Pods: []api.Pod{{Name: "main", Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.com/main:1"}}}}}}
	for _, change := range changes {
		change(&s)
	}
	return s
}

func (r *replica) submit(changes ...func(*api.Spec)) api.Workload {
	w, err := r.Submit(r.t.Context(), spec(changes...))
	require.NoError(r.t, err)
	return w
}

func (r *replica) get(id string) api.Workload {
	w, err := r.Get(r.t.Context(), id)
	require.NoError(r.t, err)
	return w
}

func (r *replica) token(t api.NewToken) api.CreatedToken {
	created, err := r.CreateToken(r.t.Context(), t)
	require.NoError(r.t, err)
	return created
}

// agent speaks the protocol for one cluster.
type agent struct {
	*api.Client
	t          *testing.T
	token      string
	epoch, seq int64
}

// join registers a cluster and brings it to life.
func (r *replica) join(name string, labels map[string]string) *agent {
	created, err := r.CreateCluster(r.t.Context(), api.NewCluster{Name: name, Labels: labels})
	require.NoError(r.t, err)
	a := &agent{Client: r.as(created.Token), t: r.t, token: created.Token}
	session, err := a.Connect(r.t.Context(), api.Hello{Protocol: api.Protocol, Installation: name})
	require.NoError(r.t, err)
	a.epoch = session.Epoch
	a.sync(api.Sync{})
	return a
}

func (a *agent) try(s api.Sync) (api.Orders, error) {
	s.Epoch, s.Seq = a.epoch, a.seq+1
	orders, err := a.Sync(a.t.Context(), s)
	if err == nil {
		a.seq++
	}
	return orders, err
}

func (a *agent) sync(s api.Sync) api.Orders {
	orders, err := a.try(s)
	require.NoError(a.t, err)
	return orders
}

// offerWith polls, and syncs when told to, until the offer has this many lanes.
func (a *agent) offerWith(lanes int) api.Offer {
	ctx, cancel := context.WithTimeout(a.t.Context(), patience)
	defer cancel()
	for seen := ""; ; {
		offer, err := a.Offer(ctx, api.OfferRequest{Seen: seen, Wait: api.Duration(patience)})
		require.NoError(a.t, err)
		if offer.SyncNow {
			a.sync(api.Sync{})
		}
		if seen = offer.Tag; len(offer.Lanes) == lanes {
			return offer
		}
	}
}

// claim takes one workload from the only lane.
func (a *agent) claim() api.Claim {
	claims := a.sync(api.Sync{Claims: []api.ClaimRequest{{Lane: a.offerWith(1).Lanes[0].ID, Count: 1}}}).Claims
	require.Len(a.t, claims, 1)
	return claims[0]
}

func (a *agent) start(c api.Claim) {
	require.Equal(a.t, []int64{c.Attempt}, a.sync(api.Sync{Held: []int64{c.Attempt}, Starts: []api.Start{{Attempt: c.Attempt}}}).Started)
}

func ending(c api.Claim, outcome api.Outcome, reason api.Reason) api.Sync {
	return api.Sync{Ends: []api.End{{Attempt: c.Attempt, Outcome: outcome, Reason: reason}}}
}

// run takes one workload through to success.
func (a *agent) run() api.Claim {
	c := a.claim()
	a.start(c)
	a.sync(ending(c, api.OutcomeSucceeded, api.ReasonCompleted))
	return c
}

func requireStatus(t *testing.T, status int, err error, mentions ...string) {
	t.Helper()
	require.Equal(t, status, api.StatusOf(err), "%v", err)
	for _, text := range mentions {
		require.ErrorContains(t, err, text)
	}
}

// errOf drops a call's result.
func errOf[T any](_ T, err error) error { return err }
