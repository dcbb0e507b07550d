package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/towline/towline/controlplane/api"
)

// Get is `towline get`.
type Get struct {
	IDs []string `arg:"" name:"id" predictor:"workload" help:"A workload's id, or a unique prefix of it."`
	Common
}

// listCommands answers kubectl's `get KIND`.
var listCommands = map[string]string{
	"workload": "list", "job": "list", "pod": "list",
	"queue": "queue list", "schedule": "schedule list", "cluster": "cluster list", "token": "token list",
}

func (c *Get) Run(ctx context.Context, t *Terminal) error {
	if list, isKind := listCommands[strings.TrimSuffix(c.IDs[0], "s")]; isKind {
		return exit(ExitUsage, "get takes workloads' ids; try `towline %s`", list)
	}
	return c.run(t, func(s *session) error {
		workloads, err := s.forEach(ctx, s.client.Get, c.IDs)
		if s.format != formatTable {
			return cmp.Or(s.printWorkloads(workloads, len(c.IDs)), err)
		}
		for i, w := range workloads {
			if i > 0 {
				fmt.Fprintln(s.Out)
			}
			err = cmp.Or(s.describeWorkload(w), err)
		}
		return err
	})
}

// forEach makes a call for each id, and goes on past those that the control plane refuses.
func (s *session) forEach(ctx context.Context, call func(context.Context, string) (api.Workload, error), ids []string) ([]api.Workload, error) {
	var workloads []api.Workload
	var failures []error
	for _, id := range ids {
		w, err := ask(ctx, s, call, id)
		if err == nil {
			workloads = append(workloads, w)
			continue
		}
		failures = append(failures, fmt.Errorf("%s: %w", id, adviseIfMissing(err, "list")))
		if api.Retryable(err) {
			break
		}
	}
	return workloads, errors.Join(failures...)
}

// printWorkloads prints those that came of a request for so many. The request decides between
// an object and a list, so that a partial failure does not change the output's form.
func (p printer) printWorkloads(workloads []api.Workload, requested int) error {
	switch {
	case len(workloads) == 0:
		return nil
	case requested == 1:
		return workloadView.print(p, workloads...)
	}
	return workloadView.printPage(p, api.Page[api.Workload]{Items: workloads})
}
