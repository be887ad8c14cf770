package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"

	"sluice/bridge/metrics"
)

const (
	clearLine        = "\r\x1b[K"
	progressInterval = 200 * time.Millisecond
)

// steersTerminal reports whether a character moves the cursor, begins a terminal's command or reorders the text around it.
func steersTerminal(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Printable keeps control characters in users' text, such as a file's name, from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if steersTerminal(r) && r != '\n' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Escape is Printable for a record's text, where it matters which character was there. It gives one line, with
// Go's escapes for control characters and for bytes that are not UTF-8: \n, \x1b, \u202e, \xff. A backslash stays as it is.
func Escape(text string) string {
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if steersTerminal(r) || r == utf8.RuneError && size == 1 {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		escaped.WriteString(char)
		text = text[size:]
	}
	return escaped.String()
}

func printableMessage(event map[string]any) error {
	if message, ok := event[zerolog.MessageFieldName].(string); ok {
		event[zerolog.MessageFieldName] = Printable(message)
	}
	return nil
}

// lineClearer wipes the progress line before each log line.
type lineClearer struct{ out io.Writer }

func (l lineClearer) Write(p []byte) (int, error) {
	_, err := io.WriteString(l.out, clearLine+string(p))
	return len(p), err
}

// ShowProgress keeps one line of counts on a terminal, until the function that it returns is called.
func (c Console) ShowProgress(line func() string) (end func()) {
	if !c.Terminal {
		return func() {}
	}
	done, began := make(chan struct{}), time.Now()
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for {
			fmt.Fprintf(c.Stderr, "%s%s  %s", clearLine, time.Since(began).Round(time.Second), line())
			select {
			case <-done:
				fmt.Fprint(c.Stderr, clearLine)
				return
			case <-time.After(progressInterval):
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}

// totals says how many events the sources have sent and the sinks have taken and stored.
func totals(registry *metrics.Registry) string {
	var sent, taken, stored int64
	var hasSource, hasSink bool
	for _, c := range registry.Components() {
		attempted, delivered := c.Totals()
		if c.Kind == metrics.Source {
			hasSource, sent = true, sent+delivered
		} else {
			hasSink, taken, stored = true, taken+attempted, stored+delivered
		}
	}
	var parts []string
	if hasSource {
		parts = append(parts, humanize.Comma(sent)+" sent to Kafka")
	}
	if hasSink {
		parts = append(parts, humanize.Comma(taken)+" taken from Kafka", humanize.Comma(stored)+" stored")
	}
	return strings.Join(parts, ", ")
}

// PrintJSON prints an array, also of no rows.
func PrintJSON[T any](w io.Writer, rows []T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(append([]T{}, rows...))
}

// PrintJSONLine prints one object as one line. It also escapes the control characters that JSON allows in a string.
func PrintJSONLine[T any](w io.Writer, object T) error {
	var encoded, line strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(object); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if steersTerminal(r) && r != '\n' {
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	_, err := io.WriteString(w, line.String())
	return err
}
