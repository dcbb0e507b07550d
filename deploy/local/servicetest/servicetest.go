// Package servicetest runs a real control plane, and real agents, inside a test's own process.
package servicetest

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/towline/towline/controlplane"
	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane"
	"github.com/towline/towline/deploy/local/kubelet"
)

// These are given to every service.
const (
	AdminToken = "the-administrators-token"
	Version    = "test"
)

// A Service serves at URL until it is stopped, or its test ends.
type Service struct {
	URL  string
	Stop func()
}

// start waits for run to log the address that it listens on.
func start(t testing.TB, run func(context.Context, *slog.Logger) error) Service {
	addresses, done := make(chan string, 1), make(chan struct{})
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == "address" && len(addresses) == 0 {
			addresses <- a.Value.String()
		}
		return a
	}}))
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(done)
		assert.NoError(t, run(ctx, logger))
	}()
	stop := sync.OnceFunc(func() { cancel(); <-done })
	t.Cleanup(stop)
	select {
	case address := <-addresses:
		return Service{"http://" + address, stop}
	case <-done:
		t.FailNow()
		return Service{}
	}
}

// Defaults returns the settings that these flags give.
func Defaults[Settings any](t testing.TB, flags ...string) (settings Settings) {
	_, err := kong.Must(&settings).Parse(flags)
	require.NoError(t, err)
	return settings
}

// A Server is a control plane, with its administrator's client.
type Server struct {
	Service
	*api.Client
}

// StartServer takes the flags of `towline server`.
func StartServer(t testing.TB, databaseURL string, flags ...string) *Server {
	settings := Defaults[controlplane.Settings](t, append([]string{
		"--database-url", databaseURL, "--admin-token", AdminToken, "--listen", "127.0.0.1:0", "--database-connections", "6",
	}, flags...)...)
	s := &Server{Service: start(t, func(ctx context.Context, logger *slog.Logger) error {
		return controlplane.Run(ctx, controlplane.Config{Settings: settings, Version: Version, Logger: logger})
	})}
	s.Client = s.As(t, AdminToken)
	return s
}

// As returns a client with another token.
func (s *Server) As(t testing.TB, token string) *api.Client {
	client, err := api.NewClient(api.ClientConfig{Server: s.URL, Token: token})
	require.NoError(t, err)
	return client
}

// StartAgent registers a cluster, and waits until its agent has made it ready.
func (s *Server) StartAgent(t testing.TB, cluster string, kubernetes *rest.Config, settings dataplane.Settings) Service {
	created, err := s.CreateCluster(t.Context(), api.NewCluster{Name: cluster})
	require.NoError(t, err)
	settings.Listen = "127.0.0.1:0"
	config := dataplane.Config{Settings: settings, ControlPlane: s.As(t, created.Token), Kubernetes: kubernetes, Version: Version}
	agent := start(t, func(ctx context.Context, logger *slog.Logger) error {
		config.Logger = logger
		return dataplane.Run(ctx, config)
	})
	Eventually(t, func(c *assert.CollectT) {
		got, err := s.GetCluster(t.Context(), cluster)
		require.NoError(c, err)
		require.Equal(c, api.ClusterReady, got.State)
	})
	return agent
}

// Workload returns a spec of one pod, which a simulated kubelet runs by script.
func Workload(script kubelet.Script) api.Spec {
	return api.Spec{Pods: []api.Pod{{Name: "main", Spec: corev1.PodSpec{Containers: []corev1.Container{script.Container("main")}}}}}
}

// Run submits a workload, and waits until it is in a state.
func (s *Server) Run(t testing.TB, spec api.Spec, until api.State) api.Workload {
	t.Helper()
	submitted, err := s.Submit(t.Context(), spec)
	require.NoError(t, err)
	return s.WaitFor(t, submitted.ID, until)
}

// WaitFor waits until a workload is in a state.
func (s *Server) WaitFor(t testing.TB, id string, state api.State) (workload api.Workload) {
	t.Helper()
	Eventually(t, func(c *assert.CollectT) {
		var err error
		workload, err = s.Get(t.Context(), id)
		require.NoError(c, err)
		require.Equal(c, state, workload.State, workload.Message)
	})
	return workload
}

// Eventually waits, generously, for a condition.
func Eventually(t testing.TB, condition func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, condition, 2*time.Minute, 50*time.Millisecond)
}
