package controlplane

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/queue"
)

// Who may call a route.
var (
	admins     = []api.Role{api.RoleAdmin}
	submitters = []api.Role{api.RoleAdmin, api.RoleSubmitter}
	readers    = []api.Role{api.RoleAdmin, api.RoleSubmitter, api.RoleViewer}
	observers  = []api.Role{api.RoleAdmin, api.RoleViewer}
	agents     = []api.Role{api.RoleAgent}
	everyone   = []api.Role{api.RoleAdmin, api.RoleSubmitter, api.RoleViewer, api.RoleAgent}
)

func roleNames(roles []api.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return strings.Join(names, " or ")
}

// scopeOf gives the queues that a caller may use.
func scopeOf(caller api.Token) queue.Scope {
	if caller.Role != api.RoleSubmitter {
		return nil
	}
	return append(queue.Scope{}, caller.Queues...)
}

// tokenMemory is how long another replica may go on accepting a token that has been revoked.
const tokenMemory = 2 * time.Second

// configuredAdmin is whoever holds a token from --admin-token.
var configuredAdmin = api.Token{ID: "admin", Name: "admin", Role: api.RoleAdmin}

type authenticator struct {
	store  *queue.Store
	admins map[queue.TokenHash]bool
	// agents holds the hashes that were an agent's when last looked up. Only those are looked up
	// on the agents' connections, so that no stranger delays a lease.
	agents sync.Map

	mu sync.Mutex
	// recent holds tokens that were found valid. It is replaced at expiry, so an entry that
	// a slow look-up adds to an earlier map is never seen.
	recent *sync.Map
	expiry time.Time
}

func newAuthenticator(store *queue.Store, adminTokens []string) *authenticator {
	a := &authenticator{store: store, admins: map[queue.TokenHash]bool{}}
	for _, token := range adminTokens {
		a.admins[queue.HashToken(token)] = true
	}
	return a
}

// identify finds the request's token. Only hashes are compared, so timing tells nothing of a secret.
func (a *authenticator) identify(ctx context.Context, r *http.Request, agentRoute bool) (api.Token, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || strings.TrimSpace(secret) == "" {
		return api.Token{}, problem(http.StatusUnauthorized, "Send a token, as in Authorization: Bearer TOKEN.")
	}
	hash := queue.HashToken(secret)
	if a.admins[hash] {
		return configuredAdmin, nil
	}
	recent := a.remembered()
	if token, ok := recent.Load(hash); ok {
		return token.(api.Token), nil
	}
	_, wasAgent := a.agents.Load(hash)
	token, found, err := a.store.Authenticate(ctx, hash, agentRoute && wasAgent)
	if err != nil {
		return token, err
	}
	if token.Role == api.RoleAgent {
		a.agents.Store(hash, nil)
	} else {
		a.agents.Delete(hash)
	}
	if !found {
		return token, problem(http.StatusUnauthorized, "The token is not valid, or has been revoked.")
	}
	recent.Store(hash, token)
	return token, nil
}

func (a *authenticator) remembered() *sync.Map {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now := time.Now(); now.After(a.expiry) {
		a.recent, a.expiry = &sync.Map{}, now.Add(tokenMemory)
	}
	return a.recent
}

// forget makes a revocation take effect at once on this replica.
func (a *authenticator) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expiry = time.Time{}
}

// refuseAdminSecret keeps a stored token from turning out to be an administrator's.
func (a *authenticator) refuseAdminSecret(secret string) error {
	if a.admins[queue.HashToken(secret)] {
		return problem(http.StatusConflict, "That secret is already in use.")
	}
	return nil
}
