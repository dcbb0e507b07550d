package controlplane

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/towline/towline/controlplane/api"
)

type named struct {
	Name string `path:"name"`
}

func (s *server) clusterRoutes() {
	handle(s, route{pattern: "POST /v1/clusters", id: "create-cluster", summary: "Register a cluster", roles: admins, status: http.StatusCreated},
		validly[api.NewCluster], s.createCluster)
	handle(s, route{pattern: "GET /v1/clusters", id: "list-clusters", summary: "List clusters", roles: observers},
		noBody, func(ctx context.Context, _ call[nothing, nothing]) (api.Page[api.Cluster], error) {
			return whole(s.store.Clusters(ctx))
		})
	handle(s, route{pattern: "GET /v1/clusters/{name}", id: "get-cluster", summary: "Read a cluster", roles: observers},
		noBody, func(ctx context.Context, c call[named, nothing]) (api.Cluster, error) {
			return s.store.Cluster(ctx, c.params.Name)
		})
	handle(s, route{pattern: "GET /v1/clusters/{name}/decisions", id: "list-decisions", summary: "Read the scaler's decisions, newest first", roles: observers},
		noBody, s.decisions)
	handle(s, route{pattern: "DELETE /v1/clusters/{name}", id: "delete-cluster", summary: "Delete a cluster that holds nothing", roles: admins},
		noBody, func(ctx context.Context, c call[named, nothing]) (nothing, error) {
			defer s.auth.forget()
			return nothing{}, s.store.DeleteCluster(ctx, c.params.Name)
		})

	handleChange(s, route{pattern: "PATCH /v1/clusters/{name}", id: "update-cluster", summary: "Change a cluster's labels, queues or scaler"},
		validly, s.store.UpdateCluster)
	handleChange(s, route{pattern: "POST /v1/clusters/{name}/drain", id: "drain-cluster", summary: "Stop a cluster from claiming"},
		validly, func(ctx context.Context, name string, d api.Drain) error {
			return s.store.Drain(ctx, name, (*time.Duration)(d.Deadline))
		})
	handleChange(s, route{pattern: "POST /v1/clusters/{name}/resume", id: "resume-cluster", summary: "Let a cluster claim again"},
		noBody, func(ctx context.Context, name string, _ nothing) error { return s.store.Resume(ctx, name) })
	handleChange(s, route{pattern: "POST /v1/clusters/{name}/lost", id: "declare-cluster-lost", summary: "Move all of a cluster's work at once"},
		noBody, func(ctx context.Context, name string, _ nothing) error { return s.store.DeclareLost(ctx, name) })
}

// handleChange serves an administrator's change to a cluster, and replies with the cluster.
func handleChange[B any](s *server, r route, decode func([]byte) (B, error), change func(context.Context, string, B) error) {
	r.roles = admins
	handle(s, r, decode, func(ctx context.Context, c call[named, B]) (api.Cluster, error) {
		if err := change(ctx, c.params.Name, c.body); err != nil {
			return api.Cluster{}, err
		}
		s.config.Logger.Info("changed a cluster", "operation", r.id, "cluster", c.params.Name, "by", c.caller.ID)
		return s.store.Cluster(ctx, c.params.Name)
	})
}

// whole is a list that is never long enough to need pages.
func whole[T any](items []T, err error) (api.Page[T], error) { return api.Page[T]{Items: items}, err }

func (s *server) createCluster(ctx context.Context, c call[nothing, api.NewCluster]) (created api.CreatedCluster, err error) {
	if err := s.auth.refuseAdminSecret(c.body.Token); err != nil {
		return created, err
	}
	if created.Token, err = s.store.CreateCluster(ctx, c.body); err != nil {
		return created, err
	}
	created.Cluster, err = s.store.Cluster(ctx, c.body.Name)
	return created, err
}

type decisionParams struct {
	Name  string `path:"name"`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" doc:"Default: 100."`
}

func (s *server) decisions(ctx context.Context, c call[decisionParams, nothing]) (api.Page[api.ScalerDecision], error) {
	return whole(s.store.Decisions(ctx, c.params.Name, cmp.Or(c.params.Limit, api.DefaultPageSize)))
}
