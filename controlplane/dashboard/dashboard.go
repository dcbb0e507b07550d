// Package dashboard serves Towline's web pages.
//
// The pages are static files that read the REST API. They reach it through a gateway that turns
// a browser's session into the token that began it, so the API alone decides what a caller may do.
package dashboard

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"time"
)

//go:embed static
var static embed.FS

// policy lets a page load only this server's files. Trusted Types, with no policy allowed, make
// the browser refuse every way of turning a string into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Mount serves the dashboard under /ui/ of a mux that serves the API under /v1/.
// Its URLs are all relative, so a proxy may put it under any path.
func Mount(mux *http.ServeMux) {
	g := gateway{api: mux}
	ui := http.NewServeMux()
	ui.HandleFunc("GET /", serveFile)
	ui.HandleFunc("POST /session", g.signIn)
	ui.HandleFunc("DELETE /session", g.signOut)
	// A session reads and cancels. Even an administrator's cannot make tokens or run pods.
	ui.HandleFunc("GET /v1/", g.forward)
	ui.HandleFunc("POST /v1/workloads/{id}/cancel", g.forward)

	mux.Handle("/ui/", confine(http.NewCrossOriginProtection().Handler(http.StripPrefix("/ui", ui))))
	for _, pattern := range []string{"GET /{$}", "GET /ui"} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "ui/") // http.Redirect would make it absolute
			w.WriteHeader(http.StatusFound)
		})
	}
}

func confine(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// serveFile has browsers check their copy each time, so that a reload finds an upgrade.
func serveFile(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(r.URL.Path[1:], "index.html")
	content, err := static.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
