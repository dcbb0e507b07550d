package dashboard

import (
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

func showsClustersAndCharts(w world) {
	w.Scale(w.Clusters[0], api.ScalerSettings{Min: new(40)})
	w.signIn("", w.Token)
	w.await("[data-key=c1]", "of 32")
	w.await(".notices", "placeholder")
	w.await(".legend [data-series=consumers]", "Consumers 40")
	w.await("path.line[d^=M]", "")
	// Of 5 workloads, 1 runs, 2 are claimed and 2 are queued. The claimed are both busy and in the depth.
	require.Equal(w.t, 5, eval[int](w.tab, `import("./lib/history.js").then(({ pointsOf }) => pointsOf([{
		cluster: { state: "ready", scaler: { targetLatency: "30s" } },
		decisions: [{ at: "2020-01-01T00:00:00Z", inputs: { running: 1, busy: 3, depth: 4 } }],
	}], Date.now(), 900).at(-1).demand)`))

	eval[any](w.tab, `document.querySelector(".chart svg").focus()`)
	w.do(chromedp.KeyEvent(kb.ArrowLeft))
	w.await(".legend time", ":")

	w.click("[data-key=c1] a")
	w.await("[data-key=Bounds]", "40 to 1,000 consumers")
	w.click(".segments a:last-child")
	w.await(".segments [aria-current]", "24h")
	require.Equal(w.t, "#/clusters/c1?window=24h", eval[string](w.tab, "location.hash"))
	w.requireFits()
	w.visit("")
	w.await("h1", "Overview")
	w.requireFits()
}

func keepsFiltersAndPagesInTheURL(w world) {
	labelled := w.stranded("a & b")
	labelled.Labels = map[string]string{"team": "data", "tier": "gold"}
	id := w.Run(labelled)
	w.RunMany(60, w.stranded("plain"))
	_, err := w.Cancel(w.t.Context(), id)
	require.NoError(w.t, err)

	w.signIn("workloads", w.Token)
	w.enter("input[name=queue]", w.queue)
	w.await(`.pager a[href*="queue=filters"]`, "Older")
	w.awaitCount("tbody tr", 50)
	w.click(".pager a:last-child")
	w.awaitCount("tbody tr", 11)
	w.load(strings.TrimPrefix(eval[string](w.tab, "location.hash"), "#/"))
	w.awaitCount("tbody tr", 11)
	require.Equal(w.t, w.queue, eval[string](w.tab, `document.querySelector("input[name=queue]").value`))

	for _, filter := range []func(){
		func() { w.click("button[value=cancelled]") },
		func() { w.enter("input[name=name]", "a & b") },
		func() { w.enter("input[name=name]", id[:8]) },
		func() { w.enter("input[name=label]", "team=data, tier=gold") },
	} {
		w.visit("workloads?queue=filters")
		w.awaitCount("tbody tr", 50)
		filter()
		w.awaitCount("tbody tr", 1)
		require.Equal(w.t, "a & b", w.text("tbody a"))
	}
	w.enter("input[name=label]", "team")
	w.await(".banner", "KEY=VALUE")
	eval[any](w.tab, "history.back()")
	w.awaitCount(".banner", 0)
}

func cancelsFromTheKeyboard(w world) {
	id := w.Run(w.job("endless", kubelet.Script{Duration: rig.Forever}))
	w.signIn("workloads/"+id[:8], w.token(api.RoleSubmitter, w.queue).Secret)
	w.await(".title", "running")
	w.await(".attempt", w.Clusters[0].AwaitRunning(id, 1)[0].Pod)

	eval[any](w.tab, `document.querySelector("button.danger").focus()`)
	w.do(chromedp.KeyEvent("\r"))
	w.await("dialog :focus", "Keep it")
	w.do(chromedp.KeyEvent("\t\r"))
	w.await(".title", "cancelled")
	w.await(".timeline", "on-call")
	require.Zero(w.t, w.count("button.danger"))
}

const markup = `<img src=x onerror="window.ran=1"></pre><script>window.ran=1</script>&amp;"'`

func keepsUsersTextAsText(w world) {
	name := markup + strings.Repeat("W", 150)
	spec := w.job(name, kubelet.Script{ExitCode: 3, Message: markup, Log: "\x1b[31m" + markup + "\x1b[0m" + strings.Repeat("W", 2000) + "\n"})
	spec.MutexKey, spec.IdempotencyKey = markup, "javascript:window.ran=1"
	id := w.Run(spec)
	w.AwaitState(id, api.Failed)
	requireHarmless := func() {
		w.t.Helper()
		require.Zero(w.t, w.count(`main :is(img, script, a[href]:not([href^="#/"]))`))
		require.False(w.t, eval[bool](w.tab, `"ran" in window`))
		w.requireFits()
	}

	w.signIn("workloads?queue=hostile", w.Token).await("tbody a", name)
	requireHarmless()
	w.click("tbody a")
	w.await("h1", name)
	w.await(".attempt td.prose", markup)
	w.await(".log pre", markup+"WWW")
	w.await(".timeline", "Ended")
	w.await(`[data-key="Mutex key"]`, markup)
	requireHarmless()

	token, err := w.CreateToken(w.t.Context(), api.NewToken{Name: markup, Role: api.RoleAdmin})
	require.NoError(w.t, err)
	canceller, err := api.NewClient(api.ClientConfig{Server: w.Front.URL, Token: token.Secret})
	require.NoError(w.t, err)
	cancelled, err := canceller.Cancel(w.t.Context(), w.Run(w.stranded("cancelled")))
	require.NoError(w.t, err)
	w.visit("workloads/" + cancelled.ID)
	w.await(".timeline", `<img src=x onerror=`)
	requireHarmless()

	w.visit("workloads/%3Cimg%20src=x%3E%2F..%2F..%2Ftokens%E0%A4")
	w.await(".banner", "<img src=x>/../../tokens")
	requireHarmless()
}
