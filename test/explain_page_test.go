package test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"rdmascope/internal/testneed"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// manyConnections is a trace in which every hundredth connection is refused, by a program with markup in its name.
func manyConnections(n int) string {
	var text strings.Builder
	for i := range n {
		task, last := "app", "ESTABLISHED (9/0)"
		if i%100 == 99 {
			task, last = "</script><img/src=x>", "REJECTED (8/8)"
		}
		id := fmt.Sprintf("cm.id=%d src=192.0.2.2:%d dst=192.0.2.1:7471 tos=0", i, 20000+i)
		fmt.Fprintf(&text, "%s-7 [000] %d.000000: cm_send_req: %s\n", task, i+1, id)
		fmt.Fprintf(&text, "kworker-9 [000] %d.00%04d: cm_event_handler: %s %s\n", i+1, 1000+i%9000, id, last)
	}
	return text.String()
}

func TestPageInABrowser(t *testing.T) {
	t.Parallel()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testneed.Program(t, "chromium")), chromedp.WindowSize(1500, 1000),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	path := filepath.Join(t.TempDir(), "page.html")
	if result := inSamples(t, manyConnections(10000), "explain", "--html", path, "-"); result.Status != 0 {
		t.Fatal(result)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()

	var mutex sync.Mutex
	var requests, exceptions []string
	err := chromedp.Listen(ctx, func(e any) {
		mutex.Lock()
		defer mutex.Unlock()
		switch e := e.(type) {
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, "data:") {
				requests = append(requests, e.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			exceptions = append(exceptions, fmt.Sprint(e.ExceptionDetails.Text, " at line ", e.ExceptionDetails.LineNumber))
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	type actions = []chromedp.Action[chromedp.Void]
	step := func(do actions, expression, want string) {
		t.Helper()
		if err := chromedp.Do(ctx, do...); err != nil {
			t.Fatal(err)
		}
		if got, err := chromedp.Run(ctx, chromedp.Evaluate[string]("JSON.stringify("+expression+")")); err != nil || got != want {
			t.Fatalf("%s is %s (%v), want %s", expression, got, err, want)
		}
	}
	const shown = `$("shown").textContent`
	click := func(selector string) actions { return actions{chromedp.Click(chromedp.CSS(selector))} }
	step(actions{chromedp.Navigate("file://" + path)}, shown, `"10,000 of 10,000"`)
	step(nil, `[$("rows").children.length < 100, plots.timeline.marks.length, plots.latency.marks.length]`, "[true,10000,10000]")
	step(nil, `[$("detail").textContent.includes("script><img"), document.images.length]`, "[true,0]")
	step(click("#outcomes button"), shown, `"100 of 10,000"`)
	step(click("#rows .row:nth-child(2)"), `$("detail").querySelector("h2").textContent + $("ladder").textContent.includes("REJ (reason 8)")`, `"Connection 200rejectedtrue"`)
	step(click("#reset"), shown, `"10,000 of 10,000"`)
	step(append(click("#columns :nth-child(1)"), click("#columns :nth-child(1)")...), `$("rows").firstChild.firstChild.textContent`, `"10000"`)
	step(click("#timeline"), `Math.abs(state.selected.id - 4700) < 1000`, "true")
	step(actions{chromedp.SendKeys(chromedp.CSS("#filter"), ":24321")}, shown+` + " " + state.selected.id`, `"1 of 10,000 4322"`)

	mutex.Lock()
	defer mutex.Unlock()
	if len(requests) != 1 || requests[0] != "file://"+path || exceptions != nil {
		t.Errorf("requests %q, exceptions %q", requests, exceptions)
	}
}
