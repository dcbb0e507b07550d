package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/towline/towline/controlplane/api"
)

// Selection is the arguments and flags of a command that takes either ids or a filter.
type Selection struct {
	IDs    []string `arg:"" optional:"" name:"id" predictor:"workload" help:"A workload's id, or a unique prefix of it."`
	Filter Filter   `embed:"" group:"Filter:"`
	All    bool     `group:"Filter:" help:"Every workload that the token may change."`
	DryRun bool     `help:"Say what would be affected, and change nothing."`
	Common
}

// check wants the choice on the command line. Otherwise TOWLINE_QUEUE, and an id in a shell
// variable that is not set, would together choose a whole queue.
func (c Selection) check(command *kong.Context) error {
	filtered := slices.ContainsFunc(command.Path, func(p *kong.Path) bool {
		return p.Flag != nil && p.Flag.Group != nil && p.Flag.Group.Key == "Filter:" && !p.Flag.Target.IsZero()
	})
	if filtered == (len(c.IDs) > 0) {
		return exit(ExitUsage, "give either ids, or a filter such as --queue NAME, -l KEY=VALUE or --all\nSee `towline %s --help`", command.Selected().Name)
	}
	return nil
}

// changeAll makes one call for all that the filter matches, and says that so many were done.
func (c Selection) changeAll(ctx context.Context, s *session, call func(context.Context, api.Selection) (int, error), done string) error {
	count, err := ask(ctx, s, call, api.Selection{Filter: api.Filter(c.Filter), All: c.All, DryRun: c.DryRun})
	switch {
	case err != nil && !c.DryRun && outcomeUnknown(err):
		return fmt.Errorf("%w\nSome may have been %s. The same command goes on with the rest.", err, done) //nolint:staticcheck // sentences for people
	case err != nil:
		return err
	case s.forPrograms():
		return s.encode(api.Affected{Count: count})
	case c.DryRun:
		done = "would be " + done + " (dry run)"
	}
	if s.format == formatID {
		s.say("%d %s", count, done) // a count is no id
		return nil
	}
	_, err = fmt.Fprintln(s.Out, count, done)
	return err
}

// preview prints the workloads that the ids name.
func (c Selection) preview(ctx context.Context, s *session) error {
	defer s.say("Nothing was changed (dry run).")
	workloads, err := s.forEach(ctx, s.client.Get, c.IDs)
	return cmp.Or(s.printWorkloads(workloads, len(c.IDs)), err)
}

// Cancel is `towline cancel`.
type Cancel struct{ Selection }

func (c *Cancel) Run(ctx context.Context, t *Terminal, command *kong.Context) error {
	if err := c.check(command); err != nil {
		return err
	}
	return c.run(t, func(s *session) error {
		switch {
		case len(c.IDs) == 0:
			return c.changeAll(ctx, s, s.client.CancelAll, "cancelled")
		case c.DryRun:
			return c.preview(ctx, s)
		}
		workloads, err := s.forEach(ctx, s.client.Cancel, c.IDs)
		err = cmp.Or(s.printWorkloads(workloads, len(c.IDs)), err)
		for _, w := range workloads {
			if !w.State.Final() {
				s.say("%s ends once its containers have stopped; `towline wait` waits for that.", w.ID)
			} else if w.State != api.Cancelled {
				s.say("%s had already %s.", w.ID, w.State)
			}
		}
		return err
	})
}

// Rerun is `towline rerun`.
type Rerun struct {
	Waiting
	Selection
}

func (c *Rerun) Run(ctx context.Context, t *Terminal, command *kong.Context) error {
	if err := c.check(command); err != nil {
		return err
	}
	if c.Wait && len(c.IDs) == 0 {
		return exit(ExitUsage, "--wait needs ids; after a re-run by filter, `towline list --watch` shows progress")
	}
	return c.run(t, func(s *session) error {
		switch {
		case len(c.IDs) == 0:
			return c.changeAll(ctx, s, s.client.RerunAll, "re-run")
		case c.DryRun:
			return c.preview(ctx, s)
		}
		stored, err := s.forEach(ctx, s.client.Rerun, c.IDs)
		return c.report(ctx, s, stored, len(c.IDs), err)
	})
}
