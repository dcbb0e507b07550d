// Package dashboard tests the dashboard in Chromium, against the built binary.
package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/deploy/local/child"
	"github.com/towline/towline/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// startBrowser runs Chromium until the test ends.
func startBrowser(t testing.TB) context.Context {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("TOWLINE_TEST_BROWSER"), "chromium"))
	require.NoError(t, err, "these tests need Chromium: install it (apt-get install chromium), or set TOWLINE_TEST_BROWSER to Chromium or Chrome")
	profile, remove, err := child.TempDir("", "towline-browser")
	require.NoError(t, err)
	t.Cleanup(remove)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.UserDataDir(profile),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // root cannot have one
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	require.NoError(t, chromedp.Do(browser))
	return browser
}

// tab is a window on the dashboard. An exception or a breach of the content policy in it fails the test.
type tab struct {
	t   testing.TB
	ctx context.Context
	url string
}

// newTab opens a window with cookies and storage of its own.
func newTab(t testing.TB, browser context.Context, server string) *tab {
	t.Helper()
	return openTab(t, browser, server, chromedp.WithNewBrowserContext())
}

// sibling opens another window of the same user.
func (b *tab) sibling() *tab {
	b.t.Helper()
	return openTab(b.t, b.ctx, b.url, chromedp.WithExistingBrowserContext(chromedp.FromContext(b.ctx).BrowserContextID))
}

func openTab(t testing.TB, parent context.Context, server string, user chromedp.ContextOption) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(parent, user, chromedp.WithNewWindow(true))
	b := &tab{t: t, ctx: ctx, url: server}
	var watching sync.WaitGroup
	t.Cleanup(func() { closeTab(); watching.Wait() })
	b.do(chromedp.EmulateViewport(1280, 800))
	console := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range console {
			if err != nil { // the tab has gone, which the test's next step finds
				return
			}
			if message.Type == chromedp.ConsoleException || message.Type == chromedp.ConsoleError && message.Source != "network" {
				t.Errorf("%s:%d: %s", message.URL, message.Line, message.Text)
			}
		}
	})
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func eval[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	require.NoError(b.t, err)
	return value
}

// load opens a route as a pasted link would. It goes by the redirect, and so always loads afresh.
func (b *tab) load(route string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.url + "/#/" + route))
}

// visit goes to a route as a link within the dashboard would.
func (b *tab) visit(route string) {
	b.t.Helper()
	eval[string](b, "location.hash = %q", "#/"+route)
}

func (b *tab) signIn(route, token string) *tab {
	b.t.Helper()
	b.load(route)
	b.enter("#token", token)
	b.await("header", "Sign out")
	return b
}

// text joins the text of all that a selector matches, a line for each.
func (b *tab) text(selector string) string {
	b.t.Helper()
	return eval[string](b, `[...document.querySelectorAll(%q)].map((e) => e.textContent).join("\n")`, selector)
}

func (b *tab) count(selector string) int {
	b.t.Helper()
	return eval[int](b, "document.querySelectorAll(%q).length", selector)
}

func (b *tab) await(selector, text string) {
	b.t.Helper()
	rig.Await(b.t, fmt.Sprintf("%s shows %q", selector, text), func() (string, bool) {
		return b.text("body"), b.count(selector) > 0 && strings.Contains(b.text(selector), text)
	})
}

func (b *tab) awaitCount(selector string, n int) {
	b.t.Helper()
	rig.Await(b.t, fmt.Sprintf("there are %d of %s", n, selector), func() (string, bool) { return b.text("body"), b.count(selector) == n })
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.await(selector, "")
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// enter types over a field's value, and presses Enter.
func (b *tab) enter(selector, value string) {
	b.t.Helper()
	b.await(selector, "")
	eval[bool](b, "((field) => (field.focus(), field.select(), true))(document.querySelector(%q))", selector)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: value})
	require.NoError(b.t, err)
	b.do(chromedp.KeyEvent("\r"))
}

func (b *tab) until(what string, holds func() bool) {
	b.t.Helper()
	rig.Until(b.t, what, holds)
}

// requireFits checks that the page does not scroll sideways on a phone.
func (b *tab) requireFits() {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(360, 700))
	require.LessOrEqual(b.t, eval[int](b, "document.documentElement.scrollWidth"), 360, eval[string](b, "location.hash"))
}
