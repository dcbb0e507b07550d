package controlplane

import (
	"cmp"
	"context"
	"net/http"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/queue"
)

// operateRoutes look into, cancel and re-run workloads that are stored.
func (s *server) operateRoutes() {
	handle(s, route{pattern: "GET /v1/workloads/{id}/why", id: "why", summary: "Explain what a workload waits for", roles: readers},
		noBody, onWorkload(s, func(ctx context.Context, ref queue.Ref, _ api.Token) (api.Why, error) { return s.store.Why(ctx, ref) }))
	handle(s, route{pattern: "GET /v1/workloads/{id}/timeline", id: "timeline", summary: "Read what has happened to a workload", roles: readers},
		noBody, onWorkload(s, func(ctx context.Context, ref queue.Ref, _ api.Token) (api.Page[api.Event], error) {
			return whole(s.store.Timeline(ctx, ref))
		}))
	handle(s, route{pattern: "POST /v1/workloads/{id}/cancel", id: "cancel", summary: "Cancel a workload", roles: submitters},
		noBody, onWorkload(s, s.cancel))
	handle(s, route{
		pattern: "POST /v1/workloads/{id}/rerun", id: "rerun", summary: "Submit a finished workload again",
		roles: submitters, status: http.StatusCreated,
	}, noBody, onWorkload(s, func(ctx context.Context, ref queue.Ref, _ api.Token) (api.Workload, error) {
		return s.store.Rerun(ctx, ref)
	}))
	handle(s, route{pattern: "POST /v1/workloads/cancel", id: "cancel-all", summary: "Cancel the workloads that match", roles: submitters, waits: true},
		validly, func(ctx context.Context, c call[nothing, api.Selection]) (affected api.Affected, err error) {
			affected.Count, err = s.store.CancelAll(ctx, c.body, scopeOf(c.caller), nameOf(c.caller))
			return affected, err
		})
	handle(s, route{pattern: "POST /v1/workloads/rerun", id: "rerun-all", summary: "Re-run the workloads that match", roles: submitters, waits: true},
		validly, func(ctx context.Context, c call[nothing, api.Selection]) (affected api.Affected, err error) {
			affected.Count, err = s.store.RerunAll(ctx, c.body, scopeOf(c.caller))
			return affected, err
		})
}

type workloadParams struct {
	ID string `path:"id" doc:"The id, or a unique prefix of it."`
}

// onWorkload finds the workload that the path names, among those that the caller may see.
func onWorkload[R any](s *server, handler func(context.Context, queue.Ref, api.Token) (R, error)) func(context.Context, call[workloadParams, nothing]) (R, error) {
	return func(ctx context.Context, c call[workloadParams, nothing]) (result R, err error) {
		ref, err := s.store.Find(ctx, c.params.ID, scopeOf(c.caller))
		if err != nil {
			return result, err
		}
		return handler(ctx, ref, c.caller)
	}
}

func (s *server) cancel(ctx context.Context, ref queue.Ref, caller api.Token) (api.Workload, error) {
	if err := s.store.Cancel(ctx, []queue.Ref{ref}, nameOf(caller)); err != nil {
		return api.Workload{}, err
	}
	return s.store.Get(ctx, ref)
}

func nameOf(caller api.Token) string { return cmp.Or(caller.Name, "token "+caller.ID) }
