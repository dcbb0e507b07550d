package dashboard_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/dashboard"
)

const token = "towline_0123456789abcdef"

// server is the dashboard before an API that accepts one token for any call.
func server() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.WriteHeader(http.StatusOK)
		_, _ = io.WriteString(w, r.Method+" "+r.URL.RequestURI())
	})
	dashboard.Mount(mux)
	return mux
}

// call goes to a new server each time, as it might to another replica.
func call(line string, header http.Header) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	r.Header = header
	server().ServeHTTP(w, r)
	return w
}

func cookieOf(t *testing.T, w *httptest.ResponseRecorder) *http.Cookie {
	t.Helper()
	cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	require.NoError(t, err)
	return cookie
}

// signIn returns the headers that carry a new session.
func signIn(t *testing.T) http.Header {
	t.Helper()
	w := call("POST /ui/session", http.Header{"Authorization": {"Bearer " + token}})
	cookie := cookieOf(t, w)
	return http.Header{"Cookie": {cookie.Name + "=" + cookie.Value}, "Towline-Session": {w.Header().Get("Towline-Session")}}
}

func TestSessionReadsAndCancels(t *testing.T) {
	session := signIn(t)
	require.Equal(t, "GET /v1/workloads?name=a%2Fb", call("GET /ui/v1/workloads?name=a%2Fb", session).Body.String())
	require.Equal(t, "POST /v1/workloads/abcd/cancel", call("POST /ui/v1/workloads/abcd/cancel", session).Body.String())
	require.Equal(t, "no-store", call("GET /ui/v1/workloads", session).Header().Get("Cache-Control"))
}

func TestSessionChangesNothingElse(t *testing.T) {
	session := signIn(t)
	for _, line := range []string{"POST /ui/v1/tokens", "POST /ui/v1/workloads", "DELETE /ui/v1/clusters/c1", "POST /ui/v1/workloads/cancel"} {
		require.Equal(t, http.StatusMethodNotAllowed, call(line, session).Code, line)
	}
	require.Equal(t, http.StatusUnauthorized, call("POST /v1/tokens", session).Code)
}

func TestHalfASessionIsRefused(t *testing.T) {
	one, other := signIn(t), signIn(t)
	for name, header := range map[string]http.Header{
		"nothing":       {},
		"cookie":        {"Cookie": one["Cookie"]},
		"key":           {"Towline-Session": one["Towline-Session"]},
		"another's key": {"Cookie": one["Cookie"], "Towline-Session": other["Towline-Session"]},
		"cut cookie":    {"Cookie": {one.Get("Cookie")[:21]}, "Towline-Session": one["Towline-Session"]},
		"not base64":    {"Cookie": one["Cookie"], "Towline-Session": {"%%%"}},
	} {
		require.Equal(t, http.StatusUnauthorized, call("GET /ui/v1/workloads", header).Code, name)
	}
}

func TestOtherSitesCannotActThroughTheBrowser(t *testing.T) {
	header := signIn(t)
	header.Set("Authorization", "Bearer "+token)
	header.Set("Sec-Fetch-Site", "same-site")
	for _, line := range []string{"POST /ui/v1/workloads/abcd/cancel", "POST /ui/session", "DELETE /ui/session"} {
		require.Equal(t, http.StatusForbidden, call(line, header).Code, line)
	}
}

func TestWrongTokenBeginsNoSession(t *testing.T) {
	w := call("POST /ui/session", http.Header{"Authorization": {"Bearer wrong"}})
	require.Equal(t, http.StatusUnauthorized, w.Code)
	require.Empty(t, w.Header().Get("Set-Cookie"))
}

func TestCookieIsSecureWhereverTheBrowserUsesHTTPS(t *testing.T) {
	secure := func(target, origin string) bool {
		return cookieOf(t, call("POST "+target, http.Header{"Authorization": {"Bearer " + token}, "Origin": {origin}})).Secure
	}
	require.True(t, secure("https://example.com/ui/session", ""))
	require.True(t, secure("http://example.com/ui/session", "https://example.com"), "behind a proxy")
	require.False(t, secure("http://example.com/ui/session", "http://example.com"))
}

func TestFilesAreConfinedAndRevalidated(t *testing.T) {
	page := call("GET /ui/", http.Header{})
	require.Equal(t, "text/html; charset=utf-8", page.Header().Get("Content-Type"))
	require.Contains(t, page.Header().Get("Content-Security-Policy"), "default-src 'none'")
	require.Equal(t, http.StatusNotModified, call("GET /ui/", http.Header{"If-None-Match": {page.Header().Get("ETag")}}).Code)
	require.Equal(t, http.StatusNotFound, call("GET /ui/lib/", http.Header{}).Code)
	require.Equal(t, "ui/", call("GET /", http.Header{}).Header().Get("Location"))
}
