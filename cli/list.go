package cli

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/towline/towline/controlplane/api"
)

// Filter has the fields of api.Filter, and converts to it.
type Filter struct {
	States   []api.State       `name:"state" enum:"queued,claimed,running,succeeded,failed,cancelled" placeholder:"STATE" help:"Only these states: queued, claimed, running, succeeded, failed or cancelled."`
	Queue    string            `placeholder:"NAME" predictor:"queue" help:"Only this queue."`
	Cluster  string            `placeholder:"NAME" predictor:"cluster" help:"Only this cluster."`
	Name     string            `placeholder:"NAME" help:"Only this name."`
	Schedule string            `placeholder:"NAME" predictor:"schedule" help:"Only those that this schedule submitted."`
	Labels   map[string]string `name:"selector" short:"l" mapsep:"," placeholder:"KEY=VALUE" help:"Only workloads with these labels."`
}

// List is `towline list`.
type List struct {
	Filter Filter `embed:"" group:"Filter:"`
	Limit  uint   `default:"100" help:"Most workloads to show; 0 for all."`
	Cursor string `placeholder:"NEXT" help:"Go on from the 'next' of an earlier JSON or YAML list."`
	Watch  bool   `short:"w" help:"Keep printing the newest --limit workloads as they change."`
	Common
}

const pageSize = 500

type workloadPage = api.Page[api.Workload]

func (c *List) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		if c.Watch {
			if err := c.watch(ctx, s); ctx.Err() == nil {
				return err
			}
			return nil // an interrupt is how a watch ends
		}
		list, err := c.read(func(o api.ListOptions) (workloadPage, error) { return ask(ctx, s, s.client.List, o) })
		if err != nil {
			return err
		}
		if list.Next != "" {
			defer s.say("Only the newest %d are shown: filter, or raise --limit (0 for all).", len(list.Items))
		}
		return workloadView.printPage(s.printer, list)
	})
}

// read joins pages up to the limit.
func (c *List) read(fetch func(api.ListOptions) (workloadPage, error)) (workloadPage, error) {
	list := workloadPage{Next: c.Cursor}
	for {
		size := uint(pageSize)
		if c.Limit > 0 {
			size = min(size, c.Limit-uint(len(list.Items)))
		}
		page, err := fetch(api.ListOptions{Filter: api.Filter(c.Filter), Limit: int(size), Cursor: list.Next})
		list = workloadPage{Items: append(list.Items, page.Items...), Next: page.Next}
		if err != nil || list.Next == "" || c.Limit > 0 && uint(len(list.Items)) >= c.Limit {
			return list, err
		}
	}
}

func (c *List) watch(ctx context.Context, s *session) error {
	rows := &table{header: workloadView.header, widths: []int{0, len(api.Succeeded), len(api.ReasonNoMatchingCluster)}}
	var last map[string]api.Workload
	for {
		list, err := c.read(func(o api.ListOptions) (workloadPage, error) { return keepAsking(ctx, s, s.client.List, o) })
		if err != nil {
			return err
		}
		current := make(map[string]api.Workload, len(list.Items))
		for _, w := range list.Items {
			current[w.ID] = w
		}
		latest, err := s.readDeparted(ctx, last, current)
		if err != nil {
			return err
		}
		slices.Reverse(list.Items)
		changed := slices.DeleteFunc(append(latest, list.Items...), func(w api.Workload) bool {
			before, seen := last[w.ID]
			return seen && before.State == w.State && before.Reason == w.Reason && before.Cluster == w.Cluster
		})
		if err := s.printChanges(rows, changed); err != nil {
			return err
		}
		last = current
		if err := pause(ctx, progressInterval); err != nil {
			return err
		}
	}
}

// readDeparted reads the unfinished workloads that have left the list, to show what became of them.
func (s *session) readDeparted(ctx context.Context, last, current map[string]api.Workload) ([]api.Workload, error) {
	var departed []api.Workload
	for _, id := range slices.Sorted(maps.Keys(last)) {
		if _, listed := current[id]; listed || last[id].State.Final() {
			continue
		}
		if w, err := keepAsking(ctx, s, s.client.Get, id); err == nil {
			w.Pods, w.Attempts = nil, nil // as in a list
			departed = append(departed, w)
		} else if api.StatusOf(err) != http.StatusNotFound {
			return nil, err
		}
	}
	return departed, nil
}

// printChanges prints rows of one long table, or a stream of documents.
func (p printer) printChanges(rows *table, changed []api.Workload) error {
	if len(changed) == 0 {
		return nil
	}
	if !p.forPrograms() {
		return workloadView.printRows(p, rows, changed)
	}
	for _, w := range changed {
		if p.format == formatYAML {
			fmt.Fprintln(p.Out, "---")
		}
		if err := p.encode(w); err != nil {
			return err
		}
	}
	return nil
}
