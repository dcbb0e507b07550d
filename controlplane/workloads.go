package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/towline/towline/controlplane/api"
)

func (s *server) workloadRoutes() {
	handle(s, route{
		pattern: "POST /v1/workloads", id: "submit", summary: "Submit a workload",
		roles: submitters, status: http.StatusCreated, maxBody: api.MaxSpecBytes, submits: true,
	}, inTurn(s.intake, api.DecodeSpec), s.submit)
	handle(s, route{
		pattern: "POST /v1/workloads/batch", id: "submit-batch", summary: "Submit several workloads, all or none",
		roles: submitters, status: http.StatusCreated, maxBody: api.MaxBatchBytes, submits: true,
	}, inTurn(s.intake, decodeBatch), s.submitBatch)
	handle(s, route{pattern: "GET /v1/workloads", id: "list-workloads", summary: "List workloads, newest first", roles: readers}, noBody, s.list)
	handle(s, route{pattern: "GET /v1/workloads/{id}", id: "get-workload", summary: "Read a workload", roles: readers, waits: true}, noBody, s.get)
}

func decodeBatch(data []byte) (api.Batch, error) {
	specs, err := api.DecodeBatch(data)
	return api.Batch{Items: specs}, err
}

func (s *server) submit(ctx context.Context, c call[submitParams, api.Spec]) (api.Workload, error) {
	if err := permit(c.caller, &c.body, ""); err != nil {
		return api.Workload{}, err
	}
	stored, err := s.accept(ctx, []api.Spec{c.body}, c.params)
	if err != nil {
		return api.Workload{}, err
	}
	stored[0].Pods = c.body.Pods
	return stored[0], nil
}

func (s *server) submitBatch(ctx context.Context, c call[submitParams, api.Batch]) (page api.Page[api.Workload], err error) {
	for i := range c.body.Items {
		if err := permit(c.caller, &c.body.Items[i], fmt.Sprintf("items[%d].", i)); err != nil {
			return page, err
		}
	}
	page.Items, err = s.accept(ctx, c.body.Items, c.params)
	return page, err
}

type submitParams struct {
	DryRun bool `query:"dryRun" doc:"Checks all that a submission would and says why it would wait, but stores nothing."`
}

func (s *server) accept(ctx context.Context, specs []api.Spec, p *submitParams) ([]api.Workload, error) {
	if p.DryRun {
		return s.store.DryRun(ctx, specs)
	}
	return s.store.Submit(ctx, specs)
}

// permit refuses a valid spec that the caller may not submit.
func permit(caller api.Token, spec *api.Spec, path string) error {
	if scopeOf(caller).Includes(spec.Queue) {
		return nil
	}
	p := problem(http.StatusForbidden, "The workload was refused.")
	p.Errors = []api.FieldError{{Location: path + "queue", Message: "must be one that the token may use: " + strings.Join(caller.Queues, ", ")}}
	return p
}

type listParams struct {
	States   []string `query:"state,explode" enum:"queued,claimed,running,succeeded,failed,cancelled" doc:"Repeat it for any of several."`
	Queue    string   `query:"queue"`
	Cluster  string   `query:"cluster"`
	Name     string   `query:"name"`
	Schedule string   `query:"schedule"`
	Labels   []string `query:"label,explode" doc:"KEY=VALUE. Repeat it for all of several."`
	Limit    int      `query:"limit" minimum:"1" maximum:"1000" doc:"Default: 100."`
	Cursor   string   `query:"cursor" doc:"The next of the page before."`
}

func (s *server) list(ctx context.Context, c call[listParams, nothing]) (api.Page[api.Workload], error) {
	p := c.params
	options := api.ListOptions{
		Queue: p.Queue, Cluster: p.Cluster, Name: p.Name, Schedule: p.Schedule, Labels: map[string]string{},
		Limit: cmp.Or(p.Limit, api.DefaultPageSize), Cursor: p.Cursor,
	}
	for _, state := range p.States {
		options.States = append(options.States, api.State(state))
	}
	for _, label := range p.Labels {
		key, value, ok := strings.Cut(label, "=")
		if other, repeated := options.Labels[key]; !ok || repeated && other != value {
			return api.Page[api.Workload]{}, problem(http.StatusUnprocessableEntity, "A label filter is KEY=VALUE, with each key given once.")
		}
		options.Labels[key] = value
	}
	return s.store.List(ctx, options, scopeOf(c.caller))
}

type getParams struct {
	ID   string `path:"id" doc:"The id, or a unique prefix of it."`
	Wait string `query:"wait" doc:"Holds the reply this long for a final state, as in 60s. At most 5m is waited."`
}

func (s *server) get(ctx context.Context, c call[getParams, nothing]) (api.Workload, error) {
	wait, err := time.ParseDuration(cmp.Or(c.params.Wait, "0s"))
	if err != nil || wait < 0 {
		return api.Workload{}, problem(http.StatusUnprocessableEntity, "wait must be a duration such as 60s.")
	}
	ref, err := s.store.Find(ctx, c.params.ID, scopeOf(c.caller))
	if err != nil {
		return api.Workload{}, err
	}
	if wait == 0 {
		return s.store.Get(ctx, ref)
	}
	// Watching before reading leaves no gap for the end to fall into.
	ended, unwatch, err := s.waits.watch(ref)
	if err != nil {
		return api.Workload{}, err
	}
	defer unwatch()
	if workload, err := s.store.Get(ctx, ref); err != nil || workload.State.Final() {
		return workload, err
	}
	select {
	case <-ended:
	case <-time.After(min(wait, api.MaxWait)):
	case <-s.closing:
	case <-ctx.Done():
	}
	return s.store.Get(ctx, ref)
}
