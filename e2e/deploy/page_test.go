package deploy

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/rs/zerolog"

	"sluice/bridge/admin"
	"sluice/bridge/metrics"
	"sluice/e2e/harness"
)

// leastContrast is the lowest WCAG contrast between a kind of text and a background.
const leastContrast = `(() => {
	const style = (selector) => getComputedStyle(document.querySelector(selector));
	const light = (colour) => colour.match(/\d+/g).slice(0, 3).map((c) => c / 255)
		.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4))
		.reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
	return Math.min(...["h3", "dt", "a", ".topic", ".alarming dd", "#health"].flatMap((text) => ["body", ".card"].map((ground) => {
		const ratio = light(style(text).color) / light(style(ground).backgroundColor);
		return Math.max(ratio, 1 / ratio);
	})));
})()`

func TestThePageFollowsAnAgentThroughTrouble(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x><b id="parsed">&amp;`
	registry := metrics.NewRegistry(zerolog.Nop())
	server, err := admin.Listen(admin.Options{Addr: "127.0.0.1:0", AgentID: "web" + markup, Version: "1.2.3", Registry: registry})
	harness.Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(ctx); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(serving.Wait)
	b := openBrowser(t, "http://"+server.Addr())
	b.awaitText("body", "Starting", "This agent runs no source.", "web"+markup+" · 1.2.3")

	source := registry.Add(metrics.Source, "app"+markup, "tail", []string{"logs", "audit" + markup})
	sink := registry.Add(metrics.Sink, "lake"+markup, "hdfs", []string{"logs"})
	source.Gauge("backlog_bytes", "Backlog.").Set(2_500_000)
	lag := sink.GaugeVec("lag_records", "Lag.", "partition")
	lag.WithLabelValues("0").Set(400)
	lag.WithLabelValues("1").Set(300)
	// A rate shows for ten seconds, which a slow browser can miss, so events keep coming until it has seen one.
	delivered := 0.0
	harness.Eventually(t, func() error {
		source.Successes.Inc()
		delivered++
		return b.shows(`document.querySelectorAll("#links .moving").length + " of " + document.querySelectorAll("#links path").length`, "2 of 3")
	})
	source.Successes.Add(12300 - delivered)
	b.awaitText("#health", "Ready")
	b.awaitText("#sources", "app"+markup, "delivered 12.3K", "backlog 2.5 MB")
	b.awaitText("#topics", "logs audit"+markup)
	behind := sink.GaugeVec("table_behind_seconds", "Behind.", "table")
	behind.WithLabelValues("logs.app").Set(0)
	behind.WithLabelValues("logs.web" + markup).Set(600)
	b.awaitText("#sinks", "table logs.app up to date", "table logs.web"+markup+" 10", "behind")
	b.awaitText("#lag .legend", "lake"+markup+" 700")
	b.await(`document.querySelector("#lag polyline").getBBox().height > 100`, "true")

	sink.Fail("upload", errors.New("cannot create /"+markup+strings.Repeat("x", 3000)))
	b.awaitText("#health", "1 of 2 not ready")
	b.awaitText("#sinks", "Not ready cannot create /"+markup)
	sink.Recover("upload")
	b.awaitText("#sinks", "errors 1", "Latest error", markup)
	b.await(`document.querySelectorAll("#parsed, img[src=x]").length === 0`, "true")

	for scheme, background := range map[string]string{"light": "rgb(243, 246, 248)", "dark": "rgb(14, 21, 27)"} {
		b.setColorScheme(scheme)
		b.await("getComputedStyle(document.body).backgroundColor", background)
		b.await(leastContrast+" >= 4.5", "true")
	}
	for _, width := range []int64{1200, 360} {
		harness.Must(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 700)))
		b.await("document.documentElement.scrollWidth <= innerWidth", "true")
	}
	b.await(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin + "/"))`, "true")
	b.requireQuietConsole()

	stop()
	b.awaitText("#health", "No answer since")
}
