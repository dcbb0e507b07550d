package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/towline/towline/cli"
	"github.com/towline/towline/controlplane"
	"github.com/towline/towline/dataplane"
)

type logFlags struct {
	LogLevel  slog.Level `default:"info" help:"One of debug, info, warn and error."`
	LogFormat string     `default:"text" enum:"text,json" help:"One of text and json."`
}

// logger also becomes the default, so that libraries log in the same form.
func (f logFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if f.LogFormat == "json" {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	logger := slog.New(handler)
	slog.SetDefault(logger)
	klog.SetSlogLogger(logger)
	return logger
}

// stopped drops the error of a service that was told to stop while it was still starting.
func stopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

type serverCommand struct {
	Settings controlplane.Settings `embed:""`
	Log      logFlags              `embed:""`
}

func (c *serverCommand) Run(ctx context.Context) error {
	return stopped(ctx, controlplane.Run(ctx, controlplane.Config{Settings: c.Settings, Version: currentVersion(), Logger: c.Log.logger()}))
}

type agentCommand struct {
	Connection cli.Connection     `embed:""`
	Kubeconfig string             `placeholder:"FILE" predictor:"file" help:"How to reach the cluster. Default: as the pod that the agent runs in."`
	Settings   dataplane.Settings `embed:""`
	Log        logFlags           `embed:""`
}

func (c *agentCommand) Run(ctx context.Context) error {
	logger := c.Log.logger()
	client, err := c.Connection.Client()
	if err != nil {
		return err
	}
	cluster, err := c.cluster()
	if err != nil {
		return fmt.Errorf("give a working --kubeconfig, or run the agent in a pod: %w", err)
	}
	return stopped(ctx, dataplane.Run(ctx, dataplane.Config{
		Settings: c.Settings, ControlPlane: client, Kubernetes: cluster, Version: currentVersion(), Logger: logger,
	}))
}

// cluster never falls back on ~/.kube/config, whose current context may be any cluster.
func (c *agentCommand) cluster() (*rest.Config, error) {
	if c.Kubeconfig == "" {
		return rest.InClusterConfig()
	}
	return clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
}
