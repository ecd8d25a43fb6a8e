//go:build integration

package report

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/heed/heed/internal/report/reporttest"
)

func startChromium(t *testing.T, flags ...chromedp.ExecAllocatorOption) context.Context {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], flags, []chromedp.ExecAllocatorOption{
		chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Getuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), // Chromium's own services stay offline too
	})
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("%v (this test needs Debian's chromium)", err)
	}
	return ctx
}

func evaluate[T any](t *testing.T, ctx context.Context, script string) T {
	t.Helper()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](script))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// open shows a page, and returns its console messages and whatever it asked for besides itself.
func open(t *testing.T, ctx context.Context, page string) (messages, requests []string) {
	path := filepath.Join(t.TempDir(), "report.html")
	reporttest.File(t, path, page)
	listening, stop := context.WithCancel(ctx)
	defer stop()
	console := chromedp.Console(listening)
	var lock sync.Mutex
	var asked []string
	err := chromedp.Listen(listening, func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasSuffix(e.Request.URL, "/report.html") &&
			e.Request.URL != "data:," {
			lock.Lock()
			defer lock.Unlock()
			asked = append(asked, e.Request.URL)
		}
	})
	if err == nil {
		err = chromedp.Do(ctx, chromedp.Navigate("file://"+path))
	}
	if err != nil {
		t.Fatal(err)
	}
	evaluate[bool](t, ctx, `console.log("the end"), true`)
	for message, err := range console {
		if err != nil {
			t.Fatal(err)
		} else if message.Text == "the end" {
			break
		}
		messages = append(messages, message.String())
	}
	lock.Lock()
	defer lock.Unlock()
	return messages, slices.Clone(asked)
}

func TestThePageInChromium(t *testing.T) {
	page, _ := render(t, load(t, hostileRuns(t, "</style></title></svg><script>alert(1)</script>"+hostile)))
	ctx := startChromium(t)
	if messages, requests := open(t, ctx, `<img src="missing.png"><svg><polyline points="NaN"/></svg>`); len(messages) < 2 ||
		len(requests) != 1 {
		t.Fatalf("a faulty page gives only the messages %q and the requests %q", messages, requests)
	}
	if messages, requests := open(t, ctx, page); len(messages)+len(requests) > 0 {
		t.Errorf("messages %q, requests %q", messages, requests)
	}

	const drawn = `[...document.querySelectorAll("g.a1 polyline")].filter(e => e.getBoundingClientRect().width > 100).length`
	for _, width := range []int64{1280, 360} {
		if err := chromedp.Do(ctx, chromedp.EmulateViewport(width, 800)); err != nil {
			t.Fatal(err)
		}
		for _, claim := range []string{
			`document.querySelectorAll("script, img, iframe, a, [onerror]").length == 0`,
			`document.querySelector("h1").innerText.includes("<img src=x onerror=alert(1)>")`,
			`document.querySelector("#cases").innerText.includes("<script>alert(1)</script>")`,
			`document.documentElement.scrollWidth <= innerWidth`,
			drawn + ` > 20`,
			fmt.Sprintf(`(() => { show1.click(); const n = %s; show1.click(); return n == 0 })()`, drawn),
		} {
			if !evaluate[bool](t, ctx, claim) {
				t.Errorf("at width %d, not true: %s", width, claim)
			}
		}
	}

	const brightness = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4))`
	light := evaluate[int](t, ctx, brightness)
	ctx = startChromium(t, chromedp.Flag("blink-settings", "preferredColorScheme=0"))
	open(t, ctx, page)
	if dark := evaluate[int](t, ctx, brightness); light < 200 || dark > 50 {
		t.Errorf("the background's red is %d in light and %d in dark", light, dark)
	}
}
