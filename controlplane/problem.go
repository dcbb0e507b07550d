package controlplane

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/queue"
)

// statusAbandoned is nginx's status for a caller that has gone. It keeps those out of the 5xx counts.
const statusAbandoned = 499

var errUnavailable = problem(http.StatusServiceUnavailable, "The control plane cannot use its database. Try again.")

func problem(status int, format string, args ...any) *api.Problem {
	return &api.Problem{Status: status, Title: http.StatusText(status), Detail: fmt.Sprintf(format, args...)}
}

// explain turns any error into what the caller may be told, and logs the rest.
func (s *server) explain(ctx context.Context, r route, err error) *api.Problem {
	if p, ok := errors.AsType[*api.Problem](err); ok {
		return p
	}
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return problem(statusAbandoned, "The caller has gone.")
	case queue.Unavailable(err):
		s.config.Logger.Warn("the database is unavailable", "operation", r.id, "error", err)
		return errUnavailable
	}
	s.config.Logger.Error("a call failed", "operation", r.id, "error", err)
	return problem(http.StatusInternalServerError, "The control plane failed; its log says why.")
}

func headersOf(p *api.Problem) http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {"1"}}
	}
	return nil
}

func humaError(p *api.Problem) error {
	model := &huma.ErrorModel{Type: p.Type, Title: p.Title, Status: p.Status, Detail: p.Detail}
	for _, e := range p.Errors {
		model.Errors = append(model.Errors, &huma.ErrorDetail{Location: e.Location, Message: e.Message})
	}
	return huma.ErrorWithHeaders(model, headersOf(p))
}

func writeProblem(w http.ResponseWriter, p *api.Problem) {
	maps.Copy(w.Header(), headersOf(p))
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // it fails only if the caller has gone
}
