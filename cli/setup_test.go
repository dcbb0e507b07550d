package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/cli"
	"github.com/towline/towline/controlplane"
	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/child"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	adminToken = "an-administrator-token-for-these-tests"
	patience   = 2 * time.Minute
)

// bundle is a real control plane with no agents, so that its workloads stay queued.
type bundle struct {
	t        *testing.T
	settings controlplane.Settings
	url      string
	client   *api.Client
	stop     func()
}

func setup(t *testing.T, flags ...string) *bundle {
	t.Helper()
	t.Parallel()
	port, err := child.FreePort()
	require.NoError(t, err)
	address := fmt.Sprintf("127.0.0.1:%d", port)
	b := &bundle{t: t, url: "http://" + address}
	_, err = kong.Must(&b.settings).Parse(append(flags, "--database-url", pgtest.URL(t), "--listen", address, "--admin-token", adminToken))
	require.NoError(t, err)
	b.client = b.clientWith(adminToken)
	b.start()
	t.Cleanup(func() { b.stop() })
	return b
}

func (b *bundle) clientWith(token string) *api.Client {
	client, err := api.NewClient(api.ClientConfig{Server: b.url, Token: token})
	require.NoError(b.t, err)
	return client
}

func (b *bundle) start() {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() {
		done <- controlplane.Run(ctx, controlplane.Config{Settings: b.settings, Logger: slog.New(slog.DiscardHandler)})
	}()
	b.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(b.t, <-done)
	})
	require.Eventually(b.t, func() bool { return len(done) > 0 || b.client.Ready(ctx) == nil }, patience, 20*time.Millisecond)
	if len(done) > 0 {
		b.stop()
	}
}

// text is output that can be read while it is written.
type text struct {
	mu      sync.Mutex
	written strings.Builder
}

func (s *text) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written.Write(p)
}

func (s *text) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written.String()
}

// command is one run of the CLI.
type command struct {
	t         *testing.T
	out, err  text
	code      chan int
	interrupt func()
}

func begin(t *testing.T, stdin string, args ...string) *command {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	c := &command{t: t, code: make(chan int, 1), interrupt: cancel}
	go func() {
		defer cancel()
		c.code <- cli.Main(ctx, &cli.Commands{}, args, &cli.Terminal{In: strings.NewReader(stdin), Out: &c.out, Err: &c.err})
	}()
	return c
}

// begin puts the connection's flags first, as kubectl's users do.
func (b *bundle) begin(stdin string, args ...string) *command {
	return begin(b.t, stdin, slices.Concat([]string{"--server", b.url, "--token=" + adminToken}, args)...)
}

func (c *command) exits(code int) *command {
	c.t.Helper()
	require.Equal(c.t, code, <-c.code, "stdout:\n%s\nstderr:\n%s", &c.out, &c.err)
	return c
}

func (c *command) prints(stream *text, want string) {
	c.t.Helper()
	require.Eventually(c.t, func() bool { return strings.Contains(stream.String(), want) }, patience, 10*time.Millisecond, "want %q in %s", want, stream)
}

// ok returns the output of a command that must succeed.
func (b *bundle) ok(args ...string) string {
	b.t.Helper()
	return b.begin("", args...).exits(0).out.String()
}

// fails returns the complaint of a command that must exit with code.
func (b *bundle) fails(code int, args ...string) string {
	b.t.Helper()
	return b.begin("", args...).exits(code).err.String()
}

// workload returns a document with extra top-level lines.
func workload(lines ...string) string {
	return "---\npods: [{name: a, spec: {containers: [{name: main, image: i}]}}]\n" + strings.Join(lines, "\n") + "\n"
}

func (b *bundle) submit(documents string) []string {
	b.t.Helper()
	return strings.Fields(b.begin(documents, "submit", "-f", "-").exits(0).out.String())
}

func decode[T any](t *testing.T, output string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(output), &value), output)
	return value
}

// agent speaks the agent's protocol, to take a workload to the state that a test needs.
type agent struct {
	*bundle
	client     *api.Client
	epoch, seq int64
	attempt    int64
}

// startOne registers eu-1, and has it start the one queued workload.
func (b *bundle) startOne() *agent {
	b.t.Helper()
	a := &agent{bundle: b, client: b.clientWith(b.ok("cluster", "create", "eu-1"))}
	session, err := a.client.Connect(b.t.Context(), api.Hello{Protocol: api.Protocol, Version: "test", Installation: "test"})
	require.NoError(b.t, err)
	a.epoch = session.Epoch
	var offer api.Offer
	for len(offer.Lanes) == 0 {
		offer, err = a.client.Offer(b.t.Context(), api.OfferRequest{Seen: offer.Tag, Wait: api.Duration(time.Second)})
		require.NoError(b.t, err)
	}
	claims := a.sync(api.Sync{Claims: []api.ClaimRequest{{Lane: offer.Lanes[0].ID, Count: 1}}}).Claims
	require.Len(b.t, claims, 1)
	a.attempt = claims[0].Attempt
	require.Len(b.t, a.sync(api.Sync{Held: []int64{a.attempt}, Starts: []api.Start{{Attempt: a.attempt}}}).Started, 1)
	return a
}

func (a *agent) end(verdict api.Verdict, members ...api.Member) {
	a.sync(api.Sync{Ends: []api.End{{Attempt: a.attempt, Verdict: verdict, Members: members}}})
}

func (a *agent) sync(call api.Sync) api.Orders {
	a.seq++
	call.Epoch, call.Seq = a.epoch, a.seq
	orders, err := a.client.Sync(a.t.Context(), call)
	require.NoError(a.t, err)
	return orders
}

var succeeded = api.Verdict{Outcome: api.OutcomeSucceeded, Reason: api.ReasonCompleted}
