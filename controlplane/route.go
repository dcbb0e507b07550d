package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/towline/towline/controlplane/api"
)

const (
	defaultMaxBody = 1 << 20
	bodyTimeout    = time.Minute
	// callTimeout bounds a call's work, apart from any wait that it asks for.
	callTimeout = time.Minute
	maxStream   = 24 * time.Hour
)

// route describes an operation.
type route struct {
	// pattern is a method and a path.
	pattern string
	id      string
	summary string
	roles   []api.Role
	// status of a success. Default: 200, or 204 where the reply is nothing.
	status  int
	maxBody int64
	// submits marks routes that overload may slow.
	submits bool
	// waits marks routes that may hold their reply.
	waits bool
	// streams marks routes that go on for as long as their caller reads.
	streams bool
}

// nothing stands for no parameters, body or reply.
type nothing struct{}

// call is an authorised request. P holds its path and query parameters, and B its body.
type call[P, B any] struct {
	caller api.Token
	params *P
	body   B
}

type reply[R any] struct{ Body R }

// admitted is what the guard leaves in a request's context.
type admitted struct {
	caller api.Token
	body   []byte
}

type admittedKey struct{}

// handle serves a route and documents it. huma reads the parameters, but decode reads the body:
// it is stricter and faster than validation by reflection.
func handle[P, B, R any](s *server, r route, decode func([]byte) (B, error), handler func(context.Context, call[P, B]) (R, error)) {
	run := func(ctx context.Context, params *P) (result R, err error) {
		a := ctx.Value(admittedKey{}).(admitted)
		c := call[P, B]{caller: a.caller, params: params}
		if c.body, err = decode(a.body); err == nil {
			result, err = handler(ctx, c)
		}
		if err != nil {
			err = humaError(s.explain(ctx, r, err))
		}
		return result, err
	}
	method, path, _ := strings.Cut(r.pattern, " ")
	op := huma.Operation{
		OperationID: r.id, Method: method, Path: path, Summary: r.summary, DefaultStatus: r.status,
		Description: fmt.Sprintf("Roles: %s.", roleNames(r.roles)), Middlewares: huma.Middlewares{s.guard(r)},
	}
	if reflect.TypeFor[R]() == reflect.TypeFor[nothing]() {
		huma.Register(s.api, op, func(ctx context.Context, params *P) (*nothing, error) {
			_, err := run(ctx, params)
			return nil, err
		})
	} else {
		huma.Register(s.api, op, func(ctx context.Context, params *P) (*reply[R], error) {
			result, err := run(ctx, params)
			return &reply[R]{result}, err
		})
	}
	if body := reflect.TypeFor[B](); body != reflect.TypeFor[nothing]() {
		spec := s.api.OpenAPI()
		item := spec.Paths[path]
		documented := map[string]*huma.Operation{http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodPatch: item.Patch}[method]
		documented.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
			"application/json": {Schema: spec.Components.Schemas.Schema(body, true, "")},
		}}
	}
}

func noBody([]byte) (nothing, error) { return nothing{}, nil }

// strictly decodes a body whose fields must all be known. An empty one sets none.
func strictly[B any](data []byte) (body B, err error) {
	if len(data) > 0 {
		err = api.DecodeStrict(data, &body)
	}
	return body, err
}

// validly is strictly for a body that can check itself.
func validly[B interface{ Validate() error }](data []byte) (B, error) {
	body, err := strictly[B](data)
	if err == nil {
		err = body.Validate()
	}
	return body, err
}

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
