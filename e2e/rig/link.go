package rig

import (
	"context"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
)

// Middleware stands between a caller and what it calls.
type Middleware func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Link is an HTTP proxy that spreads calls over its backends, and that a test can tamper with.
type Link struct {
	URL string

	server *httptest.Server
	proxy  *httputil.ReverseProxy

	mu         sync.Mutex
	cut        bool
	middleware Middleware
}

func newLink(t testing.TB, backends func() []string) *Link {
	l := newProxy(t, &http.Transport{MaxIdleConnsPerHost: 64}, backends)
	l.server.Start()
	l.URL = l.server.URL
	return l
}

func newProxy(t testing.TB, transport http.RoundTripper, backends func() []string) *Link {
	quiet := log.New(io.Discard, "", 0)
	l := &Link{proxy: &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		Rewrite: func(r *httputil.ProxyRequest) {
			if up := backends(); len(up) > 0 {
				target, _ := url.Parse(up[rand.IntN(len(up))]) // the rig's own
				r.SetURL(target)
			}
		},
	}}
	ctx, cancel := context.WithCancel(context.Background())
	l.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, end := context.WithCancel(r.Context())
		defer end()
		defer context.AfterFunc(ctx, end)()
		l.serve(w, r.WithContext(call))
	}))
	l.server.Config.ErrorLog = quiet
	t.Cleanup(func() { cancel(); l.server.Close() })
	return l
}

func (l *Link) serve(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	cut, middleware := l.cut, l.middleware
	l.mu.Unlock()
	switch {
	case cut:
		panic(http.ErrAbortHandler)
	case middleware != nil:
		middleware(w, r, l.proxy)
	default:
		l.proxy.ServeHTTP(w, r)
	}
}

// Cut drops the calls in flight, and every new one until Mend.
func (l *Link) Cut() {
	l.setCut(true)
	l.server.CloseClientConnections()
}

// Mend undoes Cut.
func (l *Link) Mend() { l.setCut(false) }

func (l *Link) setCut(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = cut
}

// Tamper passes new calls through m, or with nil through nothing.
func (l *Link) Tamper(m Middleware) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.middleware = m
}

// DropReply lets a call take effect, and then breaks its connection.
func DropReply(_ http.ResponseWriter, r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}
