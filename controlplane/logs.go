package controlplane

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/queue"
)

const (
	// maxOpenLogs bounds the logs that one replica relays at a time, since each polls the database.
	maxOpenLogs = 128
	// A reader looks for chunks ever less often while none come.
	quickestLogPoll, slowestLogPoll = 10 * time.Millisecond, 500 * time.Millisecond
	// logSilence is many times the gap between an agent's chunks, which come even from a quiet log.
	logSilence      = 30 * time.Second
	logWriteTimeout = time.Minute
)

var errClosing = problem(http.StatusServiceUnavailable, "The server is shutting down. Try again.")

type logParams struct {
	ID        string `path:"id" doc:"The id, or a unique prefix of it."`
	Member    string `query:"member" doc:"A pod's name in the spec, or NAME-INDEX for a replica. Default: the one that failed, else the first."`
	Container string `query:"container" doc:"Default: the member's first."`
	Attempt   int64  `query:"attempt" doc:"An attempt's number. Default: the latest that started."`
	Follow    bool   `query:"follow" doc:"Waits for the start, and goes on until the container stops."`
	Tail      int64  `query:"tail" default:"-1" minimum:"-1" doc:"How many of the lines so far to give; -1 for all."`
}

func (s *server) logRoutes() {
	r := route{pattern: "GET /v1/workloads/{id}/logs", id: "logs", summary: "Read a member's log, as plain text", roles: readers, waits: true, streams: true}
	handle(s, r, noBody, func(ctx context.Context, c call[logParams, nothing]) (func(huma.Context), error) {
		ref, err := s.store.Find(ctx, c.params.ID, scopeOf(c.caller))
		return func(hc huma.Context) {
			out := &logWriter{hc: hc}
			if err := s.serveLog(ctx, ref, *c.params, out); err != nil {
				out.fail(s.explain(ctx, r, err))
			}
		}, err
	})
	handle(s, route{pattern: "POST /v1/agent/logs/{id}", id: "agent-logs", summary: "Send part of a log", roles: agents, maxBody: 1 << 20},
		leniently, func(ctx context.Context, c call[logRequestParams, api.LogChunk]) (nothing, error) {
			if len(c.body.Data) > api.MaxLogChunk {
				return nothing{}, problem(http.StatusRequestEntityTooLarge, "A chunk holds %d bytes at most.", api.MaxLogChunk)
			}
			return nothing{}, s.store.AppendLog(ctx, c.caller.Cluster, c.params.ID, c.body)
		})
}

type logRequestParams struct {
	ID string `path:"id"`
}

// serveLog writes the pod's log or, if that cannot be had, the tail that was stored when it failed.
func (s *server) serveLog(ctx context.Context, ref queue.Ref, p logParams, out *logWriter) error {
	defer s.openLogs.Add(-1)
	if s.openLogs.Add(1) > maxOpenLogs {
		return problem(http.StatusTooManyRequests, "The server is at its limit of %d open logs.", maxOpenLogs)
	}
	for {
		w, err := s.store.Get(ctx, ref)
		if err != nil {
			return err
		}
		source, err := chooseLog(w, p)
		if err != nil {
			return err
		}
		if source != nil {
			err = s.relayLog(ctx, source, out)
			switch {
			case err == nil || out.wrote || api.StatusOf(err) == http.StatusUnauthorized:
				return err
			case source.tail != "":
				return out.write([]byte(source.tail))
			case !source.request.Follow || !strings.Contains(err.Error(), "waiting to start"): // the kubelet's words
				return err
			}
		}
		if err := s.rest(ctx, out, slowestLogPoll); err != nil {
			return err
		}
	}
}

func (s *server) relayLog(ctx context.Context, source *logSource, out *logWriter) error {
	id, err := s.store.RequestLog(ctx, source.cluster, source.request)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = s.store.CloseLog(ctx, id) // a request that is left behind is pruned
	}()
	for heardAt := time.Now(); ; {
		chunks, err := s.store.TakeLog(ctx, id)
		if err != nil {
			return err
		}
		for _, chunk := range chunks {
			// An empty chunk of a log that is followed sends the headers, so that its reader knows that it is open.
			if len(chunk.Data) > 0 || chunk.Error == "" && (chunk.Last || source.request.Follow) {
				if err := out.write(chunk.Data); err != nil {
					return err
				}
			}
			if chunk.Error != "" {
				return problem(http.StatusConflict, "Cluster %s could not read the log: %s", source.cluster, chunk.Error)
			}
			if heardAt = time.Now(); chunk.Last {
				return nil
			}
		}
		quiet := time.Since(heardAt)
		if quiet > logSilence {
			return problem(http.StatusConflict, "Cluster %s has sent nothing of the log for %s. Try again.", source.cluster, logSilence)
		}
		if err := s.rest(ctx, out, min(max(quiet/2, quickestLogPoll), slowestLogPoll)); err != nil {
			return err
		}
	}
}

// rest waits, and then checks the reader's token again, since a stream can long outlast it.
func (s *server) rest(ctx context.Context, out *logWriter, d time.Duration) error {
	select {
	case <-time.After(d):
		request, _ := humago.Unwrap(out.hc)
		_, err := s.auth.identify(ctx, request, false)
		return err
	case <-s.closing:
		return errClosing
	case <-ctx.Done():
		return ctx.Err()
	}
}

// logWriter holds the headers back for as long as it can, so that most failures get a status of their own.
type logWriter struct {
	hc           huma.Context
	begun, wrote bool
}

func (l *logWriter) write(data []byte) error {
	_, w := humago.Unwrap(l.hc)
	if !l.begun {
		l.begun = true
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold lines back
		w.Header().Set("Trailer", api.LogErrorTrailer)
		l.hc.SetStatus(http.StatusOK)
	}
	l.wrote = l.wrote || len(data) > 0
	if !send(w, data) {
		return problem(statusAbandoned, "The caller has stopped reading.")
	}
	return nil
}

func send(w http.ResponseWriter, data []byte) bool {
	control := http.NewResponseController(w)
	if control.SetWriteDeadline(time.Now().Add(logWriteTimeout)) != nil {
		return false
	}
	_, err := w.Write(data)
	return err == nil && control.Flush() == nil && control.SetWriteDeadline(time.Time{}) == nil
}

func (l *logWriter) fail(p *api.Problem) {
	_, w := humago.Unwrap(l.hc)
	if l.begun {
		w.Header().Set(api.LogErrorTrailer, strings.Join(strings.FieldsFunc(p.Detail, func(r rune) bool { return r <= ' ' || r == 0x7f }), " "))
		return
	}
	writeProblem(statusThrough{w, l.hc}, p)
}

// statusThrough lets huma, and so the metrics, know the status.
type statusThrough struct {
	http.ResponseWriter
	hc huma.Context
}

func (w statusThrough) WriteHeader(status int) { w.hc.SetStatus(status) }
