package controlplane

import (
	"cmp"
	"context"
	"net/http"

	"github.com/towline/towline/controlplane/api"
)

func (s *server) scheduleRoutes() {
	handle(s, route{pattern: "PUT /v1/schedules/{name}", id: "set-schedule", summary: "Create or replace a schedule", roles: submitters, submits: true},
		inTurn(s.intake, strictly[api.ScheduleSpec]), s.setSchedule)
	handle(s, route{pattern: "GET /v1/schedules", id: "list-schedules", summary: "List schedules, by name", roles: readers},
		noBody, func(ctx context.Context, c call[scheduleListParams, nothing]) (api.Page[api.Schedule], error) {
			return s.store.Schedules(ctx, c.params.Queue, c.params.Cursor, cmp.Or(c.params.Limit, api.DefaultPageSize), scopeOf(c.caller))
		})
	handle(s, route{pattern: "GET /v1/schedules/{name}", id: "get-schedule", summary: "Read a schedule", roles: readers},
		noBody, func(ctx context.Context, c call[named, nothing]) (api.Schedule, error) {
			return s.store.Schedule(ctx, c.params.Name, scopeOf(c.caller))
		})
	handle(s, route{pattern: "POST /v1/schedules/{name}/suspend", id: "suspend-schedule", summary: "Keep a schedule from firing", roles: submitters},
		noBody, s.suspendSchedule(true))
	handle(s, route{pattern: "POST /v1/schedules/{name}/resume", id: "resume-schedule", summary: "Let a schedule fire again", roles: submitters},
		noBody, s.suspendSchedule(false))
	handle(s, route{
		pattern: "POST /v1/schedules/{name}/run", id: "run-schedule", summary: "Submit a schedule's workload now",
		roles: submitters, status: http.StatusCreated,
	}, noBody, func(ctx context.Context, c call[named, nothing]) (api.Workload, error) {
		return s.store.RunSchedule(ctx, c.params.Name, scopeOf(c.caller))
	})
	handle(s, route{pattern: "DELETE /v1/schedules/{name}", id: "delete-schedule", summary: "Remove a schedule", roles: submitters},
		noBody, func(ctx context.Context, c call[named, nothing]) (nothing, error) {
			return nothing{}, s.store.DeleteSchedule(ctx, c.params.Name, scopeOf(c.caller))
		})
}

type scheduleListParams struct {
	Queue  string `query:"queue"`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" doc:"Default: 100."`
	Cursor string `query:"cursor" doc:"The next of the page before."`
}

func (s *server) setSchedule(ctx context.Context, c call[named, api.ScheduleSpec]) (api.Schedule, error) {
	name, scope := c.params.Name, scopeOf(c.caller)
	err := c.body.Complete(name)
	if err == nil {
		err = permit(c.caller, &c.body.Workload, "workload.")
	}
	if err == nil {
		err = s.store.SetSchedule(ctx, name, c.body, scope)
	}
	if err != nil {
		return api.Schedule{}, err
	}
	return s.store.Schedule(ctx, name, scope)
}

func (s *server) suspendSchedule(suspended bool) func(context.Context, call[named, nothing]) (api.Schedule, error) {
	return func(ctx context.Context, c call[named, nothing]) (api.Schedule, error) {
		if err := s.store.SuspendSchedule(ctx, c.params.Name, suspended, scopeOf(c.caller)); err != nil {
			return api.Schedule{}, err
		}
		return s.store.Schedule(ctx, c.params.Name, scopeOf(c.caller))
	}
}
