package cli

import (
	"context"
	"fmt"

	"github.com/towline/towline/controlplane/api"
)

// WorkloadID is the argument and flags of a command about one workload.
type WorkloadID struct {
	ID string `arg:"" predictor:"workload" help:"A workload's id, or a unique prefix of it."`
	Common
}

// Why is `towline why`.
type Why struct{ WorkloadID }

var whyView = view[api.Why]{list: "list", row: func(w api.Why) []string { return []string{w.ID} }}

func (c *Why) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return describeOne(ctx, s, whyView, s.client.Why, c.ID, s.describeWhy) })
}

func (p printer) describeWhy(w api.Why) error {
	fields := [][]string{{"State", string(w.State)}, {"Reason", because(w.Reason, w.Message)}}
	if w.Waited > 0 {
		fields = append(fields, []string{"Waited", span(w.Waited.Std())})
	}
	if w.Place > 0 {
		fields = append(fields, []string{"Place in line", capped(w.Place, api.MaxCountedPlace)})
	}
	if l := w.Lately; l != nil {
		fields = append(fields, []string{"Lately", fmt.Sprintf("of the last %d like it, half started within %s and 95%% within %s", l.Count, span(l.Median.Std()), span(l.P95.Std()))})
	}
	if err := p.describe(fields); err != nil || len(w.Clusters) == 0 {
		return err
	}
	fmt.Fprintln(p.Out)
	return view[api.ClusterWord]{
		header: []string{"CLUSTER", "WHY NOT THERE"},
		row:    func(c api.ClusterWord) []string { return []string{c.Cluster, c.Message} },
	}.print(p, w.Clusters...)
}

// Timeline is `towline timeline`.
type Timeline struct{ WorkloadID }

var eventView = view[api.Event]{
	list:   "list",
	header: []string{"TIME", "EVENT", "REASON", "CLUSTER", "MEMBER", "MESSAGE"},
	row: func(e api.Event) []string {
		return []string{stamp(e.At), string(e.Type), string(e.Reason), e.Cluster, e.Member, e.Message}
	},
}

func (c *Timeline) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		return printAll(ctx, s, eventView, func(ctx context.Context) ([]api.Event, error) { return s.client.Timeline(ctx, c.ID) })
	})
}
