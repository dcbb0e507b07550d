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
			if err := s.store.SetQueue(ctx, q); err != nil {
				return q, err
			}
			return s.store.Queue(ctx, q.Name)
		})
	handle(s, route{pattern: "GET /v1/queues", id: "list-queues", summary: "List the queues that have settings or recent work", roles: readers},
		noBody, s.listQueues)
	handle(s, route{pattern: "GET /v1/queues/{name}", id: "get-queue", summary: "Read a queue's settings and counts", roles: readers},
		noBody, s.getQueue)
	handle(s, route{pattern: "POST /v1/queues/{name}/pause", id: "pause-queue", summary: "Stop claims from a queue", roles: admins},
		noBody, s.pauseQueue(true))
	handle(s, route{pattern: "POST /v1/queues/{name}/resume", id: "resume-queue", summary: "Let claims from a queue go on", roles: admins},
		noBody, s.pauseQueue(false))
	handle(s, route{pattern: "DELETE /v1/queues/{name}", id: "delete-queue", summary: "Remove an empty queue's settings", roles: admins},
		noBody, func(ctx context.Context, c call[named, nothing]) (nothing, error) {
			return nothing{}, s.store.DeleteQueue(ctx, c.params.Name)
		})
}

func (s *server) listQueues(ctx context.Context, c call[nothing, nothing]) (api.Page[api.Queue], error) {
	queues, err := s.store.Queues(ctx, scopeOf(c.caller))
	for i := range queues {
		if queues[i] = seenBy(c.caller, queues[i]); queues[i].Callback != nil {
			queues[i].Callback.Secret = ""
		}
	}
	return whole(queues, err)
}

func (s *server) getQueue(ctx context.Context, c call[named, nothing]) (api.Queue, error) {
	if !scopeOf(c.caller).Includes(c.params.Name) {
		return api.Queue{}, problem(http.StatusForbidden, "The token may not use queue %q.", c.params.Name)
	}
	q, err := s.store.Queue(ctx, c.params.Name)
	return seenBy(c.caller, q), err
}

// seenBy keeps a callback's URL from other roles too, as it may itself hold a secret.
func seenBy(caller api.Token, q api.Queue) api.Queue {
	if caller.Role != api.RoleAdmin {
		q.Callback = nil
	}
	return q
}

// pauseQueue refuses an unknown queue, so that a mistyped name does not seem to have stopped anything.
func (s *server) pauseQueue(paused bool) func(context.Context, call[named, nothing]) (api.Queue, error) {
	return func(ctx context.Context, c call[named, nothing]) (api.Queue, error) {
		q, err := s.store.Queue(ctx, c.params.Name)
		if err != nil {
			return q, err
		}
		if q.Paused = paused; q.Callback != nil {
			q.Callback.Secret = ""
		}
		return q, s.store.PauseQueue(ctx, q.Name, paused)
	}
}
