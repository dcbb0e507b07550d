package cli

import (
	"context"
	"fmt"

	"github.com/towline/towline/controlplane/api"
)

// printAll prints a list that has no pages.
func printAll[T any](ctx context.Context, s *session, v view[T], list func(context.Context) ([]T, error)) error {
	items, err := ask(ctx, s, func(ctx context.Context, _ struct{}) ([]T, error) { return list(ctx) }, struct{}{})
	if err != nil {
		return err
	}
	return v.printPage(s.printer, api.Page[T]{Items: items})
}

// remove deletes a thing of a kind that has a list command.
func (s *session) remove(ctx context.Context, kind string, call func(context.Context, string) error, id string) error {
	_, err := ask(ctx, s, func(ctx context.Context, id string) (struct{}, error) { return struct{}{}, call(ctx, id) }, id)
	if err == nil {
		s.say("Removed the %s %s.", kind, id)
	}
	return adviseIfMissing(err, kind+" list")
}

// printSecret prints a new secret alone, so that a shell can capture it, or all that was created.
func (p printer) printSecret(created any, secret, format string, args ...any) error {
	if p.forPrograms() {
		return p.encode(created)
	}
	p.say(format, args...)
	_, err := fmt.Fprintln(p.Out, plain(secret))
	return err
}
