package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/towline/towline/deploy/local/demo"
)

// Settings are the flags of `towline dev`.
type Settings struct {
	Demo bool `help:"Run a spike of example syncs, check their records, and exit."`
}

const caution = `The nodes are simulated. Images are ignored and nothing is isolated: a container's
command runs as a process of this machine, as you. Submit only what you would run here.
`

// Run starts the stack, and keeps it up until ctx ends or the demo does. It keeps no data.
func Run(ctx context.Context, settings Settings, out, progress io.Writer) error {
	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	s := &stack{died: end}
	defer s.stop()

	began := time.Now()
	fmt.Fprintf(progress, "Starting Postgres, the control plane, and %d Kubernetes clusters with their agents...\n", len(clusters))
	err := s.start(running, progress)
	if err == nil {
		fmt.Fprintf(out, "Towline is ready at %s, after %.0f s.\n\n", s.server, time.Since(began).Seconds())
		for _, c := range clusters {
			fmt.Fprintf(out, "  %s  region=%s  %d nodes, each with %d CPUs and %s\n", c.name, c.region, c.nodes, nodeCPUs, nodeMemory)
		}
		fmt.Fprintf(out, "\n%s\n", caution)
		if settings.Demo {
			err = demo.Run(running, s.client, s.binary, out)
		} else if err = s.invite(out); err == nil {
			<-running.Done()
		}
	}
	switch {
	case ctx.Err() != nil && settings.Demo:
		return fmt.Errorf("the demo was interrupted: %w", ctx.Err())
	case ctx.Err() != nil:
		fmt.Fprintln(progress, "Stopping...")
		return nil
	}
	return errors.Join(context.Cause(running), err)
}

// invite says how to use the stack. The token goes in a private file, and not on the screen.
func (s *stack) invite(out io.Writer) error {
	envFile := filepath.Join(s.dir, "env")
	env := fmt.Sprintf("export TOWLINE_SERVER=%s\nexport TOWLINE_TOKEN=%s\nexport PATH=%s:\"$PATH\"\n",
		s.server, s.token, shellWord(filepath.Dir(s.binary)))
	if err := os.WriteFile(envFile, []byte(env), 0o600); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, `In another terminal:

  source %s
  towline cluster list
  towline submit -f examples/sync.yaml --wait
  kubectl --kubeconfig %s get pods

The logs are in %s. Ctrl-C stops everything and removes all data.
`, shellWord(envFile), shellWord(s.kubeconfig(clusters[0].name)), s.dir)
	return err
}

// shellWord quotes s if a shell would not take it as it is.
func shellWord(s string) string {
	const harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"
	if strings.Trim(s, harmless) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
