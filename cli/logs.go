package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/towline/towline/controlplane/api"
)

// Logs is `towline logs`.
type Logs struct {
	WorkloadID
	Member    string `arg:"" optional:"" help:"A pod's name in the spec, or NAME-INDEX for a replica. Default: the one that failed, else the first."`
	Follow    bool   `short:"f" help:"Wait for it to start, and go on until its container stops."`
	Container string `short:"c" placeholder:"NAME" help:"Default: the member's first."`
	Tail      int64  `default:"-1" placeholder:"N" help:"Begin with the last N lines. Default: all."`
	// In a member pod, TOWLINE_ATTEMPT means something else.
	Attempt uint `env:"-" placeholder:"N" help:"An attempt as 'towline get' counts them, from 1. Default: the latest that started."`
}

func (c *Logs) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		options, err := c.options(ctx, s)
		if err != nil {
			return err
		}
		err = c.copy(ctx, s, options)
		if c.Follow && ctx.Err() != nil {
			return nil //nolint:nilerr // an interrupt is how following ends
		}
		return err
	})
}

// options reads the workload, to tell a wrong id from a log that is missing, and to say what following waits for.
func (c *Logs) options(ctx context.Context, s *session) (api.LogOptions, error) {
	options := api.LogOptions{Member: c.Member, Container: c.Container, Follow: c.Follow}
	if c.Tail >= 0 {
		options.TailLines = &c.Tail
	}
	w, err := ask(ctx, s, s.client.Get, c.ID)
	switch {
	case err != nil:
		return options, adviseIfMissing(err, "list")
	case c.Attempt > uint(len(w.Attempts)):
		return options, fmt.Errorf("there is no attempt %d: `towline get %s` shows %d", c.Attempt, c.ID, len(w.Attempts))
	case c.Attempt > 0:
		options.Attempt = w.Attempts[c.Attempt-1].Number
	case c.Follow && w.StartedAt.IsZero() && !w.State.Final():
		s.say("Waiting for it to start: %s", progress(w))
	}
	return options, nil
}

func (c *Logs) copy(ctx context.Context, s *session, options api.LogOptions) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// --request-timeout bounds the wait for a log to begin, and not its length.
	late := time.AfterFunc(s.timeout, func() { cancel(context.DeadlineExceeded) })
	if c.Follow {
		late.Stop()
	}
	log, err := s.client.Logs(ctx, c.ID, options)
	if late.Stop(); errors.Is(err, context.Canceled) {
		return fmt.Errorf("interrupted: %w", err)
	} else if err != nil {
		return advise(err)
	}
	defer log.Close()

	if file, ok := s.Out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		err = copyPlain(s.Out, log)
	} else {
		_, err = io.Copy(s.Out, log)
	}
	if err != nil {
		return fmt.Errorf("the log was cut short: %w\nRun the command again; --tail N leaves out older lines.", err) //nolint:staticcheck // a sentence for people
	}
	return nil
}
