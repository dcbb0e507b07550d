package dashboard

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	keyHeader       = "Towline-Session"
	sessionLifetime = 24 * time.Hour
)

// A session is a token split in two, with each half noise by itself. The key is a random pad,
// which the page keeps and sends in a header. The token under that pad is a cookie that scripts
// cannot read. So a script cannot learn the token, and whatever gets or sends only the cookie
// (another port of this host, a forged request) has nothing. The server stores nothing, and
// so any replica serves any session.
type session struct{ key, masked []byte }

var encoding = base64.RawURLEncoding

func newSession(token string) session {
	s := session{key: make([]byte, len(token)), masked: make([]byte, len(token))}
	_, _ = rand.Read(s.key) // it never fails
	subtle.XORBytes(s.masked, []byte(token), s.key)
	return s
}

// sessionOf reports whether a request has both halves. It returns what there is either way.
func sessionOf(r *http.Request) (s session, whole bool) {
	var err error
	if s.key, err = encoding.DecodeString(r.Header.Get(keyHeader)); err != nil {
		return s, false
	}
	cookie, err := r.Cookie(s.cookieName())
	if err != nil {
		return s, false
	}
	s.masked, err = encoding.DecodeString(cookie.Value)
	return s, err == nil && len(s.masked) == len(s.key)
}

func (s session) token() string {
	token := make([]byte, len(s.key))
	subtle.XORBytes(token, s.masked, s.key)
	return string(token)
}

// cookieName differs between sessions, since servers on two ports of a host share its cookies.
func (s session) cookieName() string {
	hash := sha256.Sum256(s.key)
	return fmt.Sprintf("towline-%x", hash[:2])
}

// cookie names no path, so that browsers scope it to wherever they see the dashboard.
func (s session) cookie(r *http.Request) *http.Cookie {
	return &http.Cookie{
		Name: s.cookieName(), Value: encoding.EncodeToString(s.masked), MaxAge: int(sessionLifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"), // a proxy may have ended TLS
	}
}
