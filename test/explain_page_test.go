package test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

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
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(peerProgram(t, "chromium")), chromedp.WindowSize(1500, 1000),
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
	var complaints []string
	chromedp.ListenTarget(ctx, func(e any) {
		mutex.Lock()
		defer mutex.Unlock()
		switch e := e.(type) {
		case *network.EventRequestWillBeSent:
			if e.Request.URL != "file://"+path && !strings.HasPrefix(e.Request.URL, "data:") {
				complaints = append(complaints, "request for "+e.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			complaints = append(complaints, e.ExceptionDetails.Error())
		}
	})
	step := func(action chromedp.Action, expression, want string) {
		t.Helper()
		var got json.RawMessage
		if err := chromedp.Run(ctx, action, chromedp.Evaluate(expression, &got)); err != nil || string(got) != want {
			t.Fatalf("%s is %s (%v), want %s", expression, got, err, want)
		}
	}
	const shown = `$("shown").textContent`
	click := func(selector string) chromedp.Action { return chromedp.Click(selector, chromedp.ByQuery) }
	step(chromedp.Navigate("file://"+path), shown, `"10,000 of 10,000"`)
	step(chromedp.Tasks{}, `[$("rows").children.length < 100, plots.timeline.marks.length, plots.latency.marks.length]`, "[true,10000,10000]")
	step(chromedp.Tasks{}, `[$("detail").textContent.includes("script><img"), document.images.length]`, "[true,0]")
	step(click("#outcomes button"), shown, `"100 of 10,000"`)
	step(click("#rows .row:nth-child(2)"), `$("detail").querySelector("h2").textContent + $("ladder").textContent.includes("REJ (reason 8)")`, `"Connection 200rejectedtrue"`)
	step(click("#reset"), shown, `"10,000 of 10,000"`)
	step(chromedp.Tasks{click("#columns :nth-child(1)"), click("#columns :nth-child(1)")}, `$("rows").firstChild.firstChild.textContent`, `"10000"`)
	step(click("#timeline"), `Math.abs(state.selected.id - 4700) < 1000`, "true")
	step(chromedp.SendKeys("#filter", ":24321", chromedp.ByQuery), shown+` + " " + state.selected.id`, `"1 of 10,000 4322"`)

	mutex.Lock()
	defer mutex.Unlock()
	if complaints != nil {
		t.Error(complaints)
	}
}
