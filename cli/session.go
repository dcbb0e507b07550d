package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/cenkalti/backoff/v7"

	"github.com/towline/towline/controlplane/api"
)

// Common holds the flags of every client command.
type Common struct {
	Connection
	RequestTimeout time.Duration `group:"Connection:" default:"1m" help:"Longest wait for one reply."`
	Output         format        `short:"o" enum:"table,json,yaml,id" default:"table" help:"One of table, json, yaml and id."`
}

// Validate refuses an empty argument, as an unset shell variable leaves. An empty filter would
// otherwise list everything, and an empty selector let a workload run anywhere.
func (Common) Validate(command *kong.Context) error {
	for _, arg := range command.Args {
		flag, value, joined := strings.Cut(arg, "=")
		if arg == "" || joined && value == "" && strings.HasPrefix(flag, "--") {
			return errors.New("an argument is empty; is a shell variable not set?")
		}
	}
	return nil
}

// session is a command's connection and output.
type session struct {
	printer
	client  *api.Client
	timeout time.Duration
}

func (c Common) printer(t *Terminal) printer { return printer{Terminal: t, format: c.Output} }

// run calls command with a session.
func (c Common) run(t *Terminal, command func(*session) error) error {
	if c.RequestTimeout <= 0 {
		return exit(ExitUsage, "--request-timeout must be above zero")
	}
	client, err := c.Client()
	if err != nil {
		return err
	}
	return command(&session{printer: c.printer(t), client: client, timeout: c.RequestTimeout})
}

// ask makes one call.
func ask[In, Out any](ctx context.Context, s *session, call func(context.Context, In) (Out, error), in In) (Out, error) {
	callCtx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	out, err := call(callCtx, in)
	if err != nil && ctx.Err() != nil {
		return out, fmt.Errorf("interrupted: %w", ctx.Err())
	}
	return out, advise(err)
}

// keepAsking repeats a read for as long as the control plane is away.
func keepAsking[In, Out any](ctx context.Context, s *session, call func(context.Context, In) (Out, error), in In) (Out, error) {
	away := false
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 200*time.Millisecond, 3*time.Second
	out, err := backoff.Retry(ctx, func() (Out, error) {
		out, err := ask(ctx, s, call, in)
		if err != nil && (!api.Retryable(err) || untrusted(err) || errors.Is(err, http.ErrSchemeMismatch)) {
			err = backoff.Permanent(err)
		}
		return out, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(err error, _ time.Duration) {
		if !away {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			s.say("%s; trying again until it answers", cause)
		}
		away = true
	}))
	if away && err == nil {
		s.say("The control plane answers again.")
	}
	return out, backoff.LastError(err)
}

// pause waits for d, or fails when ctx ends.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
