// Package controlplane serves Towline's REST API, and runs its timers.
package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
	"github.com/towline/towline/queue"
)

const (
	// shutdownGrace is how long calls in progress may take to finish. Waiting polls are answered at once.
	shutdownGrace = 15 * time.Second
	// heapFloor spaces out garbage collections, which Go paces by the live heap. A server keeps next to nothing.
	heapFloor = 32 << 20
)

// Run migrates the database and serves until ctx ends.
func Run(ctx context.Context, config Config) error {
	if err := config.validate(); err != nil {
		return err
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	for _, token := range config.AdminToken {
		if len(token) < api.MinSecretLength {
			config.Logger.Warn("an administrator's token is short enough to guess", "least", api.MinSecretLength)
		}
	}
	tlsConfig, err := newTLSConfig(config)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(make([]byte, heapFloor))
	registry := newRegistry()
	store, err := openStore(ctx, config, registry)
	if err != nil {
		return unlessDone(ctx, err)
	}
	defer store.Close()
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}

	ctx, stop := context.WithCancel(ctx)
	s := newServer(config, store, registry, ctx.Done())
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop()
	s.startLoops(ctx, &loops)

	web := &http.Server{
		Handler:           s.mux,
		TLSConfig:         tlsConfig,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(config.Logger.Handler(), slog.LevelWarn),
	}
	config.Logger.Info("listening", "address", listener.Addr().String(), "tls", tlsConfig != nil, "version", config.Version)
	if config.OnListen != nil {
		config.OnListen(listener.Addr())
	}
	return serve(ctx, web, listener)
}

func unlessDone(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // being told to stop is no failure
	}
	return err
}

func openStore(ctx context.Context, c Config, metrics prometheus.Registerer) (*queue.Store, error) {
	return queue.Open(ctx, queue.Config{
		DatabaseURL: c.DatabaseURL, Connections: c.DatabaseConnections, PgBouncer: c.PgBouncer,
		Lease: c.Lease, ClusterTimeout: c.ClusterTimeout, RetryBackoff: c.RetryBackoff, MaxRetryBackoff: c.MaxRetryBackoff,
		Retention: c.Retention, MaxQueueDepth: c.MaxQueueDepth, Logger: c.Logger, Metrics: metrics,
	})
}

func (s *server) startLoops(ctx context.Context, loops *sync.WaitGroup) {
	timing := scaler.Timing{Tick: s.config.ScalerTick, Hour: s.config.ScalerHour}
	for _, l := range []loop{
		{name: "sweep", period: s.store.SweepPeriod(), pass: s.store.Sweep},
		{name: "scaler", period: timing.Tick, pass: func(ctx context.Context) error { return s.store.Scale(ctx, timing) }},
		{name: "timetable", period: queue.TimetablePeriod, pass: s.store.KeepTimetable},
		{name: "offers", period: slowPoll, wake: s.store.OffersChanged(), pass: s.offers.refresh},
		{name: "waits", period: slowPoll, wake: s.store.WorkloadsEnded(), pass: s.waits.release},
	} {
		loops.Go(func() { l.run(ctx, s.config.Logger, s.metrics) })
	}
	loops.Go(func() { s.store.RunTimers(ctx) })
}

func serve(ctx context.Context, web *http.Server, listener net.Listener) error {
	failed := make(chan error, 1)
	go func() {
		if web.TLSConfig != nil {
			failed <- web.ServeTLS(listener, "", "")
		} else {
			failed <- web.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if web.Shutdown(grace) != nil {
		return web.Close()
	}
	return nil
}
