package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/posener/complete"

	"github.com/towline/towline/controlplane/api"
)

// Completion is `towline completion`.
type Completion struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of bash, zsh and fish."`
}

// The shell asks towline itself, which answers when it finds COMP_LINE set.
var completionScripts = map[string]string{
	"bash": "complete -o default -C towline towline",
	"zsh":  "autoload -U +X compinit bashcompinit\n(( $+functions[compdef] )) || compinit\nbashcompinit\ncomplete -o default -C towline towline",
	"fish": "complete -f -c towline -a '(env COMP_LINE=(commandline -cp) towline)'",
}

func (c *Completion) Run(t *Terminal) error {
	_, err := fmt.Fprintln(t.Out, completionScripts[c.Shell])
	return err
}

// predictors complete the arguments whose predictor tag names them.
func predictors(ctx context.Context) map[string]complete.Predictor {
	newest := func(c *api.Client, ctx context.Context) ([]api.Workload, error) {
		page, err := c.List(ctx, api.ListOptions{})
		return page.Items, err
	}
	schedules := func(c *api.Client, ctx context.Context) ([]api.Schedule, error) { return c.ListSchedules(ctx, "") }
	return map[string]complete.Predictor{
		"file":     complete.PredictFiles("*"),
		"cluster":  predictNames(ctx, clusterView, (*api.Client).ListClusters),
		"queue":    predictNames(ctx, queueView, (*api.Client).ListQueues),
		"schedule": predictNames(ctx, scheduleView, schedules),
		"workload": predictNames(ctx, workloadView, newest),
	}
}

// predictNames asks the control plane that the variables name. A shell has nowhere to show an error.
func predictNames[T any](ctx context.Context, v view[T], list func(*api.Client, context.Context) ([]T, error)) complete.PredictFunc {
	return func(complete.Args) (names []string) {
		client, err := Connection{Server: os.Getenv("TOWLINE_SERVER"), Token: os.Getenv("TOWLINE_TOKEN"), CAFile: os.Getenv("TOWLINE_CA_FILE")}.Client()
		if err != nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		things, _ := list(client, ctx)
		for _, thing := range things {
			names = append(names, plain(v.row(thing)[0]))
		}
		return names
	}
}
