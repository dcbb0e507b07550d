// Package dataplane is the agent. It pulls the work that its cluster can start, starts each group of
// pods all or none, and reports what became of it.
//
// It has no store of its own: each new leader rebuilds what it needs from the cluster and the control plane.
package dataplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/towline/towline/dataplane/kube"
)

// termPause gives a standby the first chance at the Lease after a term has gone wrong.
const termPause = 2 * time.Second

// Run stands for leader, and does the agent's work while it leads, until ctx ends. Pods run on after it.
func Run(ctx context.Context, config Config) error {
	if err := config.validate(); err != nil {
		return err
	}
	client, err := kube.NewClient(config.Kubernetes, "towline-agent/"+config.Version)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	metrics := newMetrics(config.Settings, client)
	var ready atomic.Bool
	server := &http.Server{Handler: probes(metrics, &ready), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go func() { _ = server.Serve(listener) }() // it ends only when closed
	config.Logger.Info("listening", "address", listener.Addr().String(), "namespace", config.Namespace)

	for {
		err := client.Lead(ctx, config.Namespace, func() { ready.Store(true) }, func(ctx context.Context, term *kube.Term) error {
			config.Logger.Info("leading")
			metrics.leader.Set(1)
			defer metrics.standBy()
			return newCycle(config, client, term, metrics).run(ctx)
		})
		if _, hopeless := errors.AsType[setupError](err); hopeless {
			return err
		}
		if ctx.Err() == nil {
			config.Logger.Warn("no longer leading", "cause", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(termPause):
		}
	}
}

// setupError is a fault that only an operator can mend. The agent exits, so that it shows.
type setupError struct{ error }

// probes counts a standby as ready, or a rolling upgrade would never finish. A control plane that
// is down does not count against it either: the agent still has pods to look after.
func probes(m *metrics, ready *atomic.Bool) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "the leader's Lease has not been read yet", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
