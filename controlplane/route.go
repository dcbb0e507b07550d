package controlplane

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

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
