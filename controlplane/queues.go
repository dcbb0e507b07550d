package controlplane

import (
	"context"
	"net/http"

	"github.com/towline/towline/controlplane/api"
)

func (s *server) queueRoutes() {
	handle(s, route{pattern: "PUT /v1/queues/{name}", id: "set-queue", summary: "Replace a queue's settings", roles: admins},
		strictly, func(ctx context.Context, c call[named, api.QueueSettings]) (api.Queue, error) {
			q := api.Queue{Name: c.params.Name, QueueSettings: c.body}
			if err := q.Validate(); err != nil {
				return q, err
			}
			return q, s.store.SetQueue(ctx, q)
		})
	handle(s, route{pattern: "GET /v1/queues", id: "list-queues", summary: "List the queues that have settings", roles: readers},
		noBody, func(ctx context.Context, c call[nothing, nothing]) (api.Page[api.Queue], error) {
			return whole(s.store.Queues(ctx, scopeOf(c.caller)))
		})
	handle(s, route{pattern: "GET /v1/queues/{name}", id: "get-queue", summary: "Read a queue's settings", roles: readers},
		noBody, func(ctx context.Context, c call[named, nothing]) (api.Queue, error) {
			if !scopeOf(c.caller).Includes(c.params.Name) {
				return api.Queue{}, problem(http.StatusForbidden, "The token may not use queue %q.", c.params.Name)
			}
			return s.store.Queue(ctx, c.params.Name)
		})
	handle(s, route{pattern: "DELETE /v1/queues/{name}", id: "delete-queue", summary: "Remove an empty queue's settings", roles: admins},
		noBody, func(ctx context.Context, c call[named, nothing]) (nothing, error) {
			return nothing{}, s.store.DeleteQueue(ctx, c.params.Name)
		})
}
