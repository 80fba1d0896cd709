//go:build e2e

package report_test

import (
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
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
	const shown = selector => all(selector).filter(e => box(e).width > 0)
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
	err := store.IndexHTML.Write(directory, func(w io.Writer) error {
		return report.NewComparison([]schema.Run{newExampleRun()}, nil).WriteIndex(w, true)
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]func(browser){"index": testIndex, "layout": testLayout, "keyboard": testKeyboard, "highlight": testHighlight} {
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
			'no summary': all('.summary li').length == 0,
			'a row is hidden in an inner box': all('.scroll').some(e => e.scrollHeight > e.clientHeight + 1),
			'an overview cell has no link': all('.overview .cell').some(e => e.textContent && !e.querySelector('a')),
			'a chart label is small': shown('svg text').some(e => box(e).height < 12),
			'missing disclosure': !document.body.innerText.includes("project's own entry"),
			'a section is missing': ['Scaling', 'over time', 'p99.9', 'Behaviour', 'poolbench run'].some(s => !document.body.innerText.includes(s)),
			'a broken link': all('a').some(e => !document.querySelector(e.hash)),
			'a section has no link back': all('h2, h3[id]').some(e => !e.querySelector('a')),
			'a chart is missing or small': shown('svg').length < 5 || shown('svg').some(e => box(e).width < 300),
			'a chart has no accessible name': all('svg').some(e => e.role != 'img' || !e.ariaLabel),
			['cut off: ' + shown('svg text').filter(e => !isInside(box(e), box(e.closest('svg')))).map(e => e.textContent)]: shown('svg text').some(e => !isInside(box(e), box(e.closest('svg')))),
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
	b.assertValue("the overview's last row has the focus", `document.activeElement == all('.overview th a').at(-1)`, "true")
	b.runActions(chromedp.KeyEvent(kb.ArrowRight))
	b.assertValue("the overview has scrolled", `all('.overview')[0].scrollLeft > 0`, "true")
	b.runActions(chromedp.KeyEvent(kb.Tab))
	b.assertValue("the focus is in the overview", `document.activeElement.closest('.overview') != null`, "false")

	b.evaluate(`all('h3[id] a')[0].focus()`)
	b.runActions(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.ArrowRight))
	b.assertValue("the standings have scrolled", `document.activeElement.scrollLeft > 0`, "true")
}

func testHighlight(b browser) {
	const opaqueLabels = `[...new Set(all('svg .series').filter(e => e.textContent.trim() && getComputedStyle(e.querySelector('path, circle')).opacity == 1).map(e => e.textContent.trim()))].sort()`
	const markedRows = `[...new Set(all('th[scope=row]').filter(e => getComputedStyle(e).backgroundColor != 'rgb(255, 255, 255)').map(e => e.textContent))].sort()`
	assertHighlighted := func(pools string) {
		b.t.Helper()
		b.assertValue("pools in the charts", opaqueLabels, pools)
		b.assertValue("pools in the tables", markedRows, pools)
		b.assertValue("dimmed text", `all('svg text, .cell').filter(e => getComputedStyle(e).opacity < 1).length`, "0")
	}
	b.openReport(1280)
	b.assertValue("pools in the tables", markedRows, "")
	b.evaluate(`['twin', 'stealing'].map(name => all('.name label').find(e => e.textContent == name).id = name)`)
	b.runActions(chromedp.Click("#twin"), chromedp.Click("#stealing"))
	assertHighlighted("stealing,twin")
	b.runActions(chromedp.Click("#twin"))
	assertHighlighted("stealing")

	b.openReport(1280)
	b.evaluate(`all('#highlight input').at(-2).focus()`)
	b.runActions(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(" "))
	assertHighlighted("twin")
}

func testIndex(b browser) {
	const headings = `all('#summary h2').map(e => e.textContent).join('; ')`
	reportURL := b.url
	b.url = strings.Replace(reportURL, "report.html", "index.html#pools=stealing,TWIN", 1)
	b.openReport(390)
	b.assertValue("summaries", headings, "A switch from stealing to twin")
	b.assertValue("the first row", `all('main td').slice(0, 2).map(e => e.firstChild.textContent + '|' + e.className)`, "203 ns a task|,better |better")
	b.assertValue("the first link", `all('main th a')[0].href`, reportURL+"#run1-1")

	b.evaluate(`all('[name=other]')[0].focus()`) // markupName sorts first
	b.runActions(chromedp.KeyEvent(" "))
	b.assertValue("summaries", headings, "A switch from stealing to twin; A switch from stealing to "+markupName)
	b.evaluate(`all('[name=reference]:checked')[0].focus()`)
	b.runActions(chromedp.KeyEvent(kb.ArrowRight))
	b.assertValue("the URL", `decodeURIComponent(location.hash)`, "#pools=twin,stealing,"+markupName)
	b.assertValue("scripts, resources and overflow", `[document.scripts.length, performance.getEntriesByType('resource').length, document.documentElement.scrollWidth > innerWidth]`, "1,0,false")
}
