package report_test

import (
	"context"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A browser is Chromium with a report open.
type browser struct {
	t   *testing.T
	ctx context.Context
	url string
}

func startBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("skipped the browser test of the report: chromium is not on the PATH")
	}
	// Chromium has no usable sandbox as root, or on GitHub's Ubuntu runners, and the page is our own.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WSURLReadTimeout(3*time.Minute), chromedp.Flag("disable-smooth-scrolling", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-sandbox", true))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute) // fails the test if the browser hangs
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

func (b browser) runActions(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

func (b browser) openReport(width int64) {
	b.t.Helper()
	b.runActions(chromedp.EmulateViewport(width, 800), chromedp.Navigate(b.url))
}

const scriptHelpers = `
	const all = (selector, root = document) => [...root.querySelectorAll(selector)], box = e => e.getBoundingClientRect()
	const isInside = (a, b) => a.left >= b.left - 1 && a.right <= b.right + 1
	const textBox = e => { const range = document.createRange(); range.selectNodeContents(e); return box(range) }
`

// evaluate returns the value of a JavaScript expression, as text.
func (b browser) evaluate(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(() => {"+scriptHelpers+"return String("+expression+")})()"))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// assertValue waits until expression has the expected value, since a key's effect can follow its event.
func (b browser) assertValue(name, expression, expected string) {
	b.t.Helper()
	actual := b.evaluate(expression)
	for deadline := time.Now().Add(20 * time.Second); actual != expected && time.Now().Before(deadline); actual = b.evaluate(expression) {
		time.Sleep(20 * time.Millisecond)
	}
	if actual != expected {
		b.t.Errorf("%s: got %q, expected %q", name, actual, expected)
	}
}

func TestHTMLInBrowser(t *testing.T) {
	ctx := startBrowser(t)
	directory, _, _ := writeReports(t, newExampleRun())
	for name, test := range map[string]func(browser){"layout": testLayout, "keyboard": testKeyboard, "highlight": testHighlight} {
		t.Run(name, func(t *testing.T) { test(browser{t, ctx, "file://" + filepath.Join(directory, "report.html")}) })
	}
}

func testLayout(b browser) {
	for _, width := range []int64{1280, 390} {
		b.openReport(width)
		b.evaluate(`all('details').forEach(e => e.open = true)`)
		b.assertValue("faults", `Object.entries({
			'horizontal overflow': document.documentElement.scrollWidth > innerWidth,
			'external resource or script': performance.getEntriesByType('resource').length > 0 || document.scripts.length > 0,
			'no question, answer or chart at the top': all('header .question, header .answer, header svg').filter(e => e.textContent.trim()).length != 3,
			'missing disclosure': !document.body.innerText.includes("project's own entry"),
			'a section is missing': ['Scaling', 'over time', 'p99.9', 'Behaviour', 'poolbench run'].some(s => !document.body.innerText.includes(s)),
			'a broken link': all('a').some(e => !document.querySelector(e.hash)),
			'a section has no link back': all('h2, h3[id]').some(e => !e.querySelector('a')),
			'a chart is missing or small': all('svg').length < 6 || all('svg').some(e => box(e).width < 300),
			'a chart has no accessible name': all('svg').some(e => e.role != 'img' || !e.ariaLabel),
			'a label is cut off': all('svg text').some(e => !isInside(box(e), box(e.closest('svg')))),
			'a pool changes colour': new Set(all('.name label').filter(e => e.textContent == 'twin').map(e => getComputedStyle(e, '::before').backgroundColor)).size != 1,
			'a header leaves its cell': all('tr:first-child th').some(e => e.textContent && !isInside(textBox(e), box(e))),
		}).filter(([, isFault]) => isFault).map(([name]) => name)`, "")
		for _, position := range []string{"0", "1e6"} {
			b.evaluate(`all('.scroll').forEach(e => e.scrollLeft = ` + position + `)`)
			b.assertValue("row names out of view at scrollLeft "+position,
				`all('th[scope=row]').filter(e => !isInside(box(e), box(e.closest('.scroll'))) || box(e).width > 0.6 * innerWidth).map(e => e.textContent)`, "")
		}
	}
}

func testKeyboard(b browser) {
	b.openReport(390)
	b.evaluate(`all('h2[id$=overview] a')[0].focus()`)
	const overviewRowCount = 3
	for range overviewRowCount {
		b.runActions(chromedp.KeyEvent(kb.Tab))
	}
	b.assertValue("the overview's last row has the focus", `document.activeElement == all('.overview a').at(-1)`, "true")
	b.runActions(chromedp.KeyEvent(kb.ArrowRight))
	b.assertValue("the overview has scrolled", `all('.overview')[0].scrollLeft > 0`, "true")
	b.runActions(chromedp.KeyEvent(kb.Tab))
	b.assertValue("the focus is in the overview", `document.activeElement.closest('.overview') != null`, "false")

	b.evaluate(`all('h3[id] a')[0].focus()`)
	b.runActions(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.ArrowRight))
	b.assertValue("the standings have scrolled", `document.activeElement.scrollLeft > 0`, "true")
}

func testHighlight(b browser) {
	// These list the distinct pools that are not dimmed in the charts, and that are marked in the tables.
	const opaqueLabels = `[...new Set(all('svg .series').filter(e => getComputedStyle(e).opacity == 1).map(e => e.textContent.trim()).filter(Boolean))].sort()`
	const markedRows = `[...new Set(all('th[scope=row]').filter(e => getComputedStyle(e).backgroundColor != 'rgb(255, 255, 255)').map(e => e.textContent))]`
	const opaqueClassCount = `new Set(all('.series').filter(e => getComputedStyle(e).opacity == 1).map(e => e.classList[1])).size`
	assertHighlighted := func(pool string) {
		b.t.Helper()
		b.assertValue("pools in the charts", opaqueLabels, pool)
		b.assertValue("pools in the tables", markedRows, pool)
		b.assertValue("pools with an opaque line or overview cell", opaqueClassCount, "1")
	}
	b.openReport(1280)
	b.assertValue("pools with an opaque line or overview cell", opaqueClassCount, "5")
	b.assertValue("pools in the tables", markedRows, "")

	b.evaluate(`all('.name label').find(e => e.textContent == 'twin').id = 'target'`)
	b.runActions(chromedp.Click("#target"))
	assertHighlighted("twin")

	b.openReport(1280)
	b.runActions(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.ArrowLeft), chromedp.KeyEvent(kb.ArrowLeft))
	assertHighlighted("stealing")
}
