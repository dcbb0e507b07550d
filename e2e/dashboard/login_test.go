package dashboard

import (
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func (b *tab) cookies() []*network.Cookie {
	b.t.Helper()
	result, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	require.NoError(b.t, err)
	return result.Cookies
}

func signsInAndOutOfEveryWindow(w world) {
	w.load("queues")
	for token, refusal := range map[string]string{"wrong": "not valid", "tökén": "plain ASCII", w.Clusters[0].Token: "agent's token"} {
		w.enter("#token", token)
		w.await(".problem", refusal)
	}
	w.enter("#token", " "+w.Token+" ")
	w.await("h1", "Queues")

	cookies := w.cookies()
	require.Len(w.t, cookies, 1)
	require.True(w.t, cookies[0].HTTPOnly)
	require.Equal(w.t, "/ui", cookies[0].Path)
	kept := cookies[0].Value + eval[string](w.tab, "JSON.stringify([localStorage, sessionStorage, location.href])")
	require.NotContains(w.t, kept, w.Token)

	other := w.sibling()
	other.load("workloads")
	other.click(".sign-out")
	w.await("form", "Sign in")
	require.Zero(w.t, eval[int](w.tab, "localStorage.length"))
	w.until("the cookie is gone", func() bool { return len(w.cookies()) == 0 })
}

func endsWithItsToken(w world) {
	token := w.token(api.RoleViewer)
	w.signIn("workloads", token.Secret)
	require.NoError(w.t, w.RevokeToken(w.t.Context(), token.ID))
	w.await(".problem", "revoked")
	require.Zero(w.t, w.count("table"))
}

func offersOnlyWhatTheRoleAllows(w world) {
	own, other := w.stranded("own"), w.stranded("other")
	other.Queue = "roles-other"
	ownID, otherID := w.Run(own), w.Run(other)

	w.signIn("", w.token(api.RoleSubmitter, w.queue).Secret)
	w.await("tbody", "own")
	require.Equal(w.t, "own", w.text("tbody a"))
	require.NotContains(w.t, w.text("header nav"), "Overview")
	w.visit("workloads/" + otherID)
	w.await(".banner", "There is no workload")

	w.click(".sign-out")
	w.enter("#token", w.token(api.RoleViewer).Secret)
	w.await("h1", "other")
	require.Zero(w.t, w.count("button.danger"))
	status := eval[int](w.tab, `import("./lib/api.js").then((api) => api.post("workloads/%s/cancel")).catch((problem) => problem.status)`, ownID)
	require.Equal(w.t, 403, status)
}
