package deploy

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"sluice/e2e/harness"
)

// browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context

	mu      sync.Mutex
	console []string
}

func openBrowser(t *testing.T, url string) *browser {
	t.Helper()
	harness.Need(t, "chromium")
	path, err := exec.LookPath("chromium")
	harness.Must(t, err)
	ctx, stopChromium := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t: t, ctx: ctx}
	var listening sync.WaitGroup
	t.Cleanup(func() { closeTab(); stopChromium(); listening.Wait() })
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.console = append(b.console, message.String())
			b.mu.Unlock()
		}
	})
	harness.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1200, 700), chromedp.Navigate(url)))
	return b
}

// await waits until a JavaScript expression, as text, holds every wanted part.
func (b *browser) await(expression string, want ...string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error { return b.shows(expression, want...) })
}

func (b *browser) shows(expression string, want ...string) error {
	got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	for _, part := range want {
		if err == nil && !strings.Contains(got, part) {
			return fmt.Errorf("%s is %q, which lacks %q", expression, got, part)
		}
	}
	return err
}

// awaitText waits for the visible text of an element, with one space between its words.
func (b *browser) awaitText(selector string, want ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.querySelector(%q).innerText.replace(/\s+/g, " ")`, selector), want...)
}

func (b *browser) setColorScheme(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	harness.Must(b.t, err)
}

// requireQuietConsole fails on an exception, a failed request, or one that the content policy stopped.
func (b *browser) requireQuietConsole() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.console) > 0 {
		b.t.Errorf("the browser's console has:\n%s", strings.Join(b.console, "\n"))
	}
}
