// Bench measures Towline. Each benchmark is one subcommand.
package main

import (
	"io"
	"os"

	"github.com/alecthomas/kong"
)

type cli struct {
	Dispatch dispatchCmd `cmd:"" help:"Replay load on three clusters through Towline and through other dispatchers, in virtual time."`
	Scaler   scalerCmd   `cmd:"" help:"Replay a trace through the scaler and through other autoscalers, in virtual time."`
	Spikes   spikesCmd   `cmd:"" help:"Print a trace of load that peaks on the hour."`
}

func main() {
	ctx := kong.Parse(&cli{},
		kong.Name("bench"),
		kong.Description("Towline's benchmarks."),
		kong.BindTo(os.Stdout, (*io.Writer)(nil)),
	)
	ctx.FatalIfErrorf(ctx.Run())
}
