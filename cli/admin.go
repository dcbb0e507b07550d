package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/towline/towline/controlplane/api"
)

// printAll prints a list that has no pages.
func printAll[T any](ctx context.Context, s *session, v view[T], list func(context.Context) ([]T, error)) error {
	items, err := ask(ctx, s, func(ctx context.Context, _ struct{}) ([]T, error) { return list(ctx) }, struct{}{})
	if err != nil {
		return adviseIfMissing(err, v.list)
	}
	return v.printPage(s.printer, api.Page[T]{Items: items})
}

// printOne makes one call about a thing of a kind that has a list command, and prints the thing as it then is.
func printOne[T any](ctx context.Context, s *session, v view[T], call func(context.Context, string) (T, error), name string) error {
	thing, err := ask(ctx, s, call, name)
	if err != nil {
		return adviseIfMissing(err, v.list)
	}
	return v.print(s.printer, thing)
}

// describeOne is printOne, with describe in place of a table.
func describeOne[T any](ctx context.Context, s *session, v view[T], call func(context.Context, string) (T, error), name string, describe func(T) error) error {
	if s.format != formatTable {
		return printOne(ctx, s, v, call, name)
	}
	thing, err := ask(ctx, s, call, name)
	if err != nil {
		return adviseIfMissing(err, v.list)
	}
	return describe(thing)
}

// find reads a thing that may not exist yet.
func find[T any](ctx context.Context, s *session, get func(context.Context, string) (T, error), name string) (thing T, found bool, err error) {
	if thing, err = ask(ctx, s, get, name); api.StatusOf(err) == http.StatusNotFound {
		return thing, false, nil
	}
	return thing, err == nil, err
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
