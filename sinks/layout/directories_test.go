package layout

import "testing"

func TestFilePatternTellsTheLayoutsDirectoriesFromOthers(t *testing.T) {
	for _, c := range []struct{ path, prefix, own, other string }{
		{"/logs", "", "f.log", "2026/f.log"},
		{"/logs/%Y/%m", "%{host}-", "2026/03/f.log", "2026/web/f.log"},
		{"/logs/dt=%Y-%m-%d/text", "a", "dt=2026-03-05/text/f.log", "dt=2026-03-05/parquet/f.log"},
		{"/logs/%{app}/%D", "%H.", "shop/03/05/26/f.log", "shop/f.log"},
		{"/logs/%B.x", "", "March.x/f.log", "January/f.log"},
	} {
		l, err := New(Options{Path: c.path, Prefix: c.prefix})
		if err != nil {
			t.Fatal(err)
		}
		if p := l.FilePattern(); !p.MatchString(c.own) || p.MatchString(c.other) {
			t.Errorf("%s gives %s, which must match %s and not %s", c.path, p, c.own, c.other)
		}
	}
}
