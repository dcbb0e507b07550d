package controlplane

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/dashboard"
	"github.com/towline/towline/queue"
)

// server holds what the handlers share.
type server struct {
	config Config
	store  *queue.Store
	mux    *http.ServeMux
	api    huma.API
	// closing ends the polls that are waiting.
	closing <-chan struct{}

	auth     *authenticator
	intake   *intake
	offers   *offerHub
	waits    *waitHub
	metrics  metrics
	openLogs atomic.Int64
}

func newServer(config Config, store *queue.Store, registry *prometheus.Registry, closing <-chan struct{}) *server {
	s := &server{
		config: config, store: store, mux: http.NewServeMux(), closing: closing,
		auth:    newAuthenticator(store, config.AdminToken),
		intake:  newIntake(),
		offers:  newOfferHub(store),
		waits:   newWaitHub(store, config.MaxOpenPolls),
		metrics: newMetrics(registry),
	}
	registry.MustRegister(&gauges{store: store})
	s.api = humago.New(s.mux, openAPIConfig(config.Version))
	s.workloadRoutes()
	s.operateRoutes()
	s.logRoutes()
	s.scheduleRoutes()
	s.clusterRoutes()
	s.queueRoutes()
	s.tokenRoutes()
	s.agentRoutes()
	dashboard.Mount(s.mux)
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	s.mux.HandleFunc("GET /readyz", s.ready)
	s.mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return s
}

func (s *server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
	defer cancel()
	if s.store.Ping(ctx) != nil {
		writeProblem(w, errUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func openAPIConfig(version string) huma.Config {
	config := huma.DefaultConfig("Towline", version)
	config.CreateHooks = nil // they add a $schema field to every reply
	config.DocsPath = ""     // its page loads scripts from elsewhere
	config.SchemasPath = ""
	config.RejectUnknownQueryParameters = true
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	// Kubernetes documents a PodSpec, and reflection would get its quantities wrong.
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[corev1.PodSpec](), reflect.TypeFor[map[string]any]())
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[api.Duration](), reflect.TypeFor[string]())
	return config
}
