package controlplane

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/towline/towline/controlplane/api"
)

// admitted is what the guard leaves in a request's context.
type admitted struct {
	caller api.Token
	body   []byte
}

type admittedKey struct{}

// guard checks the caller before anything else is read, applies the limits, and counts the call.
func (s *server) guard(r route) func(huma.Context, func(huma.Context)) {
	timeout := callTimeout
	if r.waits {
		timeout += api.MaxWait
	}
	if r.streams {
		timeout = maxStream
	}
	return func(hc huma.Context, next func(huma.Context)) {
		began := time.Now()
		request, w := humago.Unwrap(hc)
		ctx, cancel := context.WithTimeout(hc.Context(), timeout)
		defer cancel()
		var status int
		err := s.admit(ctx, r, w, request, func(a admitted) {
			inner := huma.WithContext(hc, context.WithValue(ctx, admittedKey{}, a))
			next(inner)
			status = inner.Status()
		})
		if err != nil {
			problem := s.explain(ctx, r, err)
			writeProblem(w, problem)
			status = problem.Status
		}
		s.metrics.requests.WithLabelValues(r.id, strconv.Itoa(status)).Inc()
		if !r.waits {
			s.metrics.durations.WithLabelValues(r.id).Observe(time.Since(began).Seconds())
		}
	}
}

func (s *server) admit(ctx context.Context, r route, w http.ResponseWriter, request *http.Request, proceed func(admitted)) error {
	caller, err := s.auth.identify(ctx, request, slices.Equal(r.roles, agents))
	if err != nil {
		return err
	}
	if !slices.Contains(r.roles, caller.Role) {
		return problem(http.StatusForbidden, "This needs a token with the role %s; yours has %s.", roleNames(r.roles), caller.Role)
	}
	target, err := url.QueryUnescape(request.URL.RequestURI())
	if err != nil || !utf8.ValidString(target) || strings.ContainsRune(target, 0) {
		return problem(http.StatusBadRequest, "The URL must be percent-encoded UTF-8, without NUL characters.")
	}
	limit := cmp.Or(r.maxBody, defaultMaxBody)
	tooLarge := func() error {
		return problem(http.StatusRequestEntityTooLarge, "The body is larger than the limit of %d MiB.", limit>>20)
	}
	if request.ContentLength > limit {
		return tooLarge()
	}
	if r.submits {
		leave, err := s.intake.enter(ctx, request.ContentLength, limit)
		if err != nil {
			return err
		}
		defer leave()
	}
	body, err := readBody(w, request, limit)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge()
	} else if err != nil {
		return problem(http.StatusRequestTimeout, "The body did not arrive whole within %s.", api.Duration(bodyTimeout))
	}
	proceed(admitted{caller, body})
	return nil
}

func readBody(w http.ResponseWriter, request *http.Request, limit int64) ([]byte, error) {
	if request.ContentLength == 0 {
		return nil, nil
	}
	control := http.NewResponseController(w)
	if err := control.SetReadDeadline(time.Now().Add(bodyTimeout)); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, limit))
	if err != nil {
		return nil, err
	}
	return body, control.SetReadDeadline(time.Time{})
}
