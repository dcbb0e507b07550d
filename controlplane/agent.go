package controlplane

import (
	"context"
	"net/http"

	"github.com/towline/towline/controlplane/api"
)

// maxSyncBytes is many times the largest sync that an agent sends.
const maxSyncBytes = 64 << 20

// An agent's cluster comes from its token, never from what it sends.
func (s *server) agentRoutes() {
	handle(s, route{pattern: "POST /v1/agent/connect", id: "agent-connect", summary: "Open a session", roles: agents},
		leniently[api.Hello], s.connect)
	handle(s, route{pattern: "POST /v1/agent/offer", id: "agent-offer", summary: "Wait for work", roles: agents, waits: true},
		leniently, func(ctx context.Context, c call[nothing, api.OfferRequest]) (api.Offer, error) {
			return s.offers.poll(ctx, c.caller.Cluster, c.body, s.closing)
		})
	handle(s, route{pattern: "POST /v1/agent/shapes", id: "agent-shapes", summary: "Read lanes' shapes", roles: agents},
		leniently[api.ShapesRequest], s.shapes)
	handle(s, route{pattern: "POST /v1/agent/sync", id: "agent-sync", summary: "Claim, report and renew", roles: agents, maxBody: maxSyncBytes},
		leniently, func(ctx context.Context, c call[nothing, api.Sync]) (api.Orders, error) {
			return s.store.Sync(ctx, c.caller.Cluster, c.body)
		})
}

// leniently ignores unknown fields, which a newer agent may send.
func leniently[B any](data []byte) (body B, err error) {
	if err := api.Decode(data, &body); err != nil {
		return body, problem(http.StatusBadRequest, "The body is not the JSON that this route takes.")
	}
	return body, nil
}

func (s *server) connect(ctx context.Context, c call[nothing, api.Hello]) (api.Session, error) {
	if theirs := c.body.Protocol; theirs != api.Protocol {
		older := "the agent"
		if theirs > api.Protocol {
			older = "the server"
		}
		return api.Session{}, problem(http.StatusUpgradeRequired, "The agent speaks protocol %d, and the server (version %s) speaks %d. Upgrade %s.",
			theirs, s.config.Version, api.Protocol, older)
	}
	epoch, err := s.store.Connect(ctx, c.caller.Cluster, c.body)
	return api.Session{Protocol: api.Protocol, Version: s.config.Version, Cluster: c.caller.Cluster, Epoch: epoch}, err
}

func (s *server) shapes(ctx context.Context, c call[nothing, api.ShapesRequest]) (api.Shapes, error) {
	if len(c.body.Lanes) > api.MaxShapesPerRequest {
		return api.Shapes{}, problem(http.StatusUnprocessableEntity, "Ask for %d shapes at most.", api.MaxShapesPerRequest)
	}
	return s.store.Shapes(ctx, c.caller.Cluster, c.body.Lanes)
}
