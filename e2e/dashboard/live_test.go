package dashboard

import (
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

func saysSoWhileTheServerIsAway(w world) {
	w.Run(w.stranded("before"))
	w.signIn("workloads?queue=outage", w.Token).await("tbody", "before")

	w.Front.Cut()
	defer w.Front.Mend()
	w.await(".banner", "Cannot reach the server. Trying again. This page is as it was at")
	require.Equal(w.t, "Offline", w.text(".status"))
	require.Equal(w.t, "before", w.text("tbody a"))

	w.Front.Mend()
	w.Run(w.stranded("after"))
	w.await("tbody", "after")
	require.Zero(w.t, w.count(".banner"))
}

func updatesWithoutDisturbingTheReader(w world) {
	w.RunMany(48, w.stranded("old"))
	w.signIn("workloads?queue=updates", w.Token).awaitCount("tbody tr", 48)
	const reader = `JSON.stringify([document.activeElement.href, String(getSelection()), Math.round(document.activeElement.getBoundingClientRect().top)])`
	before := eval[string](w.tab, `
		document.querySelector("input[name=name]").value = "half-typ";
		document.querySelector("tbody tr:nth-child(20) a").focus();
		scrollTo(0, 500);
		getSelection().selectAllChildren(document.querySelector("tbody tr:nth-child(21) code"));`+reader)
	require.Positive(w.t, eval[int](w.tab, "Math.round(scrollY)"))

	w.RunMany(5, w.stranded("new"))
	w.await("tbody", "new")
	require.Equal(w.t, before, eval[string](w.tab, reader))
	require.Equal(w.t, "half-typ", eval[string](w.tab, `document.querySelector("input[name=name]").value`))

	// The two rows in use stay, even once they belong on a later page.
	w.RunMany(50, w.stranded("newest"))
	w.awaitCount("tr.gone", 2)
	require.Equal(w.t, 52, w.count("tbody tr"))
	require.Equal(w.t, "old", eval[string](w.tab, "document.activeElement.textContent"))

	w.do(chromedp.KeyEvent("p"))
	w.await(".status", "Paused")
}
