package main

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/towline/towline/controlplane"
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
