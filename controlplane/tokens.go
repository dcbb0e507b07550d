package controlplane

import (
	"context"
	"net/http"

	"github.com/towline/towline/controlplane/api"
)

type tokenParams struct {
	ID string `path:"id"`
}

func (s *server) tokenRoutes() {
	handle(s, route{pattern: "GET /v1/whoami", id: "whoami", summary: "Describe the caller and the server", roles: everyone},
		noBody, func(_ context.Context, c call[nothing, nothing]) (api.Identity, error) {
			return api.Identity{Token: c.caller, Version: s.config.Version, Protocol: api.Protocol}, nil
		})
	handle(s, route{pattern: "POST /v1/tokens", id: "create-token", summary: "Make a token", roles: admins, status: http.StatusCreated},
		validly, func(ctx context.Context, c call[nothing, api.NewToken]) (api.CreatedToken, error) {
			if err := s.auth.refuseAdminSecret(c.body.Secret); err != nil {
				return api.CreatedToken{}, err
			}
			return s.store.CreateToken(ctx, c.body)
		})
	handle(s, route{pattern: "GET /v1/tokens", id: "list-tokens", summary: "List tokens", roles: admins},
		noBody, func(ctx context.Context, _ call[nothing, nothing]) (api.Page[api.Token], error) {
			return whole(s.store.Tokens(ctx))
		})
	handle(s, route{pattern: "DELETE /v1/tokens/{id}", id: "revoke-token", summary: "Revoke a token", roles: admins},
		noBody, func(ctx context.Context, c call[tokenParams, nothing]) (nothing, error) {
			defer s.auth.forget()
			return nothing{}, s.store.RevokeToken(ctx, c.params.ID)
		})
}
