//go:build bench

package bench

import (
	"fmt"
	"html"
	"os"
	"strings"
)

// draw plots each entry's CPU seconds as a bar. The tasks differ in size, so each has its own scale.
func draw(file string, tables []table) error {
	const width, left, longest, row = 860, 290, 440, 20
	var body strings.Builder
	y := 28
	fmt.Fprintf(&body, `<text x="12" y="%d" font-size="16" font-weight="bold">CPU seconds (less is better; each task has its own scale)</text>`+"\n", y)
	for _, t := range tables {
		if len(t.entries) == 0 { // -only left them all out
			continue
		}
		y += row + 10
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y, html.EscapeString(t.title))
		var most float64
		for _, e := range t.entries {
			most = max(most, e.median().cpu)
		}
		for i, e := range t.entries {
			y += row
			cost, name, colour, ratio := e.median().cpu, e.name, "#a0a8b0", ""
			if strings.HasPrefix(name, "sluice") {
				colour = "#0b6bcb"
			}
			if len(e.startUps) > 0 {
				name += ", without start-up"
			}
			if i > 0 {
				ratio = fmt.Sprintf(" (%.1f×)", cost/t.entries[0].median().cpu)
			}
			length := max(cost, 0) / most * longest
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="15" fill="%s"/><text x="%.1f" y="%d">%.1f%s</text>`+"\n",
				left-8, y, html.EscapeString(name), left, y-12, length, colour, left+length+6, y, cost, ratio)
		}
	}
	return os.WriteFile(file, fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1c2026">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y+row, body.String()), 0o644)
}
