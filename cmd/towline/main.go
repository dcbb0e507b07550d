// Command towline is Towline's control plane, agent and client.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/towline/towline/cli"
	"github.com/towline/towline/deploy/helm/hooks"
	"github.com/towline/towline/deploy/local/demo"
	"github.com/towline/towline/doctor"
)

type commands struct {
	cli.Commands
	Server     serverCommand  `cmd:"" group:"Services:" help:"Run the control plane."`
	Agent      agentCommand   `cmd:"" group:"Services:" help:"Run a cluster's agent."`
	Dev        devCommand     `cmd:"" group:"Services:" help:"Run Postgres, a control plane and three small clusters on this machine."`
	DemoMember demo.Member    `cmd:"" hidden:""`
	Hook       hooks.Commands `cmd:"" hidden:""`
	Doctor     doctor.Command `cmd:"" group:"Other:" help:"Check a database, token, connection and cluster, and say how to fix what is wrong."`
	Version    versionCommand `cmd:"" group:"Other:" help:"Print the version."`
	Completion cli.Completion `cmd:"" group:"Other:" help:"Print a shell's completion script, as in: source <(towline completion bash)"`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	terminal := &cli.Terminal{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	grammar := &commands{Doctor: doctor.Command{Version: currentVersion()}}
	os.Exit(cli.Main(ctx, grammar, os.Args[1:], terminal,
		kong.Description("Towline runs groups of pods that only work together, across Kubernetes clusters, from one queue.")))
}
