package dashboard

import (
	"net/http"
	"net/url"
	"strings"
)

// gateway stands between browsers and the API.
type gateway struct{ api http.Handler }

// signIn answers as /v1/whoami does, and begins a session if the API accepts the request's token.
func (g gateway) signIn(w http.ResponseWriter, r *http.Request) {
	check := r.Clone(r.Context())
	check.Method, check.URL = http.MethodGet, &url.URL{Path: "/v1/whoami"}
	g.api.ServeHTTP(&onSuccess{w, func() {
		_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		s := newSession(token)
		http.SetCookie(w, s.cookie(r))
		w.Header().Set(keyHeader, encoding.EncodeToString(s.key))
	}}, check)
}

func (gateway) signOut(w http.ResponseWriter, r *http.Request) {
	s, _ := sessionOf(r)
	cookie := s.cookie(r)
	cookie.Value, cookie.MaxAge = "", -1
	http.SetCookie(w, cookie)
	w.WriteHeader(http.StatusNoContent)
}

// forward makes a call with the session's token. The API checks it every time, so revoking a
// token ends its sessions.
func (g gateway) forward(w http.ResponseWriter, r *http.Request) {
	call := r.Clone(r.Context())
	call.Header.Del("Authorization")
	if s, whole := sessionOf(r); whole {
		call.Header.Set("Authorization", "Bearer "+s.token())
	}
	g.api.ServeHTTP(w, call)
}

// onSuccess calls then just before a 200 is sent, while headers can still be added.
type onSuccess struct {
	http.ResponseWriter
	then func()
}

func (w *onSuccess) WriteHeader(status int) {
	if status == http.StatusOK {
		w.then()
	}
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap is for http.ResponseController.
func (w *onSuccess) Unwrap() http.ResponseWriter { return w.ResponseWriter }
