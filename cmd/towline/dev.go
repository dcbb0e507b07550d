package main

import (
	"context"

	"github.com/towline/towline/cli"
	"github.com/towline/towline/deploy/local"
)

type devCommand struct {
	Settings local.Settings `embed:""`
}

func (c *devCommand) Run(ctx context.Context, t *cli.Terminal) error {
	return local.Run(ctx, c.Settings, t.Out, t.Err)
}
