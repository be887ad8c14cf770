package mask

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/logline"
	"sluice/internal/value"
)

var everything = New(Card, Email, IP, Bearer)

func masked(text string) string {
	body, _ := everything.Mask([]byte(text))
	return string(body)
}

const jwt = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln-bmF0_dXJl"

// In these cases, «» marks what is masked.
var cases = map[Kind][]string{
	Card: {
		"«4111111111111111»", "paid with «4111 1111 1111 1111».", "«5555-5555-5555-4444»", "«4111-1111 1111-1111»",
		"«378282246310005» «3782 822463 10005» «3782 8224 6310 005»", "«3056 930902 5904»", "«4222222222222», «4222 2222 2222 2»",
		"«2223003122003222» «6011111111111117» «3530111333300000» «6200000000000005»", "«6205 5000 0000 0000 004»",
		"order 12 «4111 1111 1111 1111» 12 25", "1234 «4111 1111 1111 1111» 2025", "200 «4111111111111111» 123", "7-«4111-1111-1111-1111»-7",
		"«4111111111111111» «5555555555554444»", "2026-01-02 «4111-1111-1111-1111»", "«4008 4111 1111 1111 1111»",
		"card«4111111111111111»x", "pan_«4111111111111111»", "1,«4111111111111111»,2", "[INFO] cards: «4111111111111111», more",
		`{"m":"a\n«4111111111111111»\u0022«4111111111111111»"}`, `{"m":"cards: «4111111111111111», more"}`, `\x22«4111111111111111»\x22`,
		"?n=«4111+1111+1111+1111»&m=%22«4111%201111%201111%201111»%22", "LIKE '%«4012888888881881»%'", "%B«4111111111111111»^DOE",
		"4111111111111112", "4111 1111 1111 1112", "41111111111111110", "04111111111111111", "0.4111111111111111", "0000000000000000",
		"1767323045003 1767323045000006 1767323045000000001 20260102030402", "41111111-1111-1111-8111-111111111111",
		"trace=ab4111111111111111cdef0123456789", "4111  1111  1111  1111", "41 11 11 11 11 11 11 11",
	},
	Email: {
		"«bob@example.com»", "to <«Bob.Lee+x_1@mail.example.co.uk»>.", "...«bob@example.com»", "'«a@b.io»',«c@d.io»;", "mailto:«a@b.io»?x",
		"«bob@example.com». Next", "user=«bob@example.com»-1", "«josé@bücher.example»", "«иван@пример.рф»", "«a@b.xn--p1ai»", "请联系«bob@example.com»获取",
		`"a\n«bob@example.com»\t\u003c«jos\u00e9@example.com»\u003e"`, `"a\\n«bob@example.com»"`, "/u/«bob%40example.com»?next=%2Fu%3D«bob%2Bx%2540example.com»%26",
		"\x1b[1;32m«bob@example.com»\x1b[0m",
		"root@localhost", "@bob.com", "java.lang.Object@1b6d3586", "react@18.2.0", "mod@v1.2.3/x.go", "getty@tty1.service", "logo@2x.png", "a@b.c", "a@.com",
	},
	IP: {
		"«10.0.0.1»", "from «192.168.1.254».", "«10.0.0.1»:8080", "«10.0.0.0»/8", "«1.1.1.1»,«2.2.2.2»-«3.3.3.3»", "http://«10.0.0.1»/x", "«010.000.000.001»",
		"Broker/«10.0.0.1»:9092 db/«10.0.0.1» HIER_DIRECT/«10.0.0.1» /Users/«10.0.0.1»", `"a\n«10.0.0.1»"`, `\u001b[32m«2001:db8::1»`, "LIKE '%«10.0.0.1»%'",
		"«::1»", "[«2001:db8::1»]:443", "«2001:0DB8:0000:0000:0000:ff00:0042:8329»", "/«0:0:0:0:0:0:0:1»:8080", "«::1»:54321", "«fe80::1»%eth0", "«2001:db8::»/32",
		"«::ffff:10.0.0.1»:80", "«0:0:0:0:0:ffff:10.0.0.1»", "«64:ff9b::10.0.0.1»", "addr:«2001:db8::1»: refused", "ip:«::1»", "«2001:db8::1»:error", "ip=«2001%3Adb8%3A%3A1»",
		"1.2.3", "1.2.3.4.5", "1.3.6.1.4.1.311", "256.1.1.1", "1.1.1.1000", "1000.1.1.1", "v1.2.3.4", "1.2.3.4b", "Gecko) Chrome/120.0.0.0 Safari/537.36",
		"12:34:56", "12:34:56.789", "[05/Mar/2026:07:08:09 +0100]", "00:1a:2b:3c:4d:5e", "20:00:00:25:b5:00:00:0f", "MD5:16:27:ac:a5:76:28:2d:36:63:1b:56:4d:eb:df:a6:48",
		"std::vector<std::byte>", "Face::add(a::b)", "::", ":::80", "a[1::2] a[::2]", "1234::date", "arn:aws:iam::123456789012:role", "Foo::1",
	},
	Bearer: {
		"Authorization: Bearer «mF_9.B5f-4»", "Authorization: Bearer «abc.DEF-123_~+/==» next", "authorization: bearer «secret»", `{"Authorization":["BEARER  «secret»"]}`, "Bearer «12|aB3»,",
		`"Bearer «ab\/cd1»\nHost"`, "?h=Bearer%20«abc123»&g=Bearer+«abc123»", "bearer=«abc123»", "Bearer «abcdefghijklmnopqrstuvwxyz»",
		"/x?access_token=«abc»&y=1", `{"access_token": "«abc»","token_type":"Bearer","n":1}`, `"{\"access_token\":\"«abc»\"}"`, "ACCESS_TOKEN = '«abc»'",
		"cookie=«" + jwt + "»; x", "Bearer «" + jwt + "»", "got «" + jwt + "».", "«eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.»",
		"Bearer token is missing", "no bearer token.", `Bearer realm="api"`, "Bearer", "Bearer <token>", "OAUTHBEARER abc123", "GET /?a=bearer HTTP/1.1",
		"GET /?access_token= HTTP/1.1", `{"access_token":null}`, "access_token expired", "eyJhbGciOiJIUzI1NiJ9", "keyJar.a.b",
	},
}

func unmarked(text string) string { return strings.NewReplacer("«", "", "»", "").Replace(text) }

func TestWhatIsMasked(t *testing.T) {
	for kind, texts := range cases {
		for _, text := range texts {
			var want strings.Builder
			for part := range strings.SplitSeq(text, "»") {
				kept, _, marked := strings.Cut(part, "«")
				if want.WriteString(kept); marked {
					want.WriteString(placeholders[kind])
				}
			}
			var wantCounts Counts
			wantCounts[kind] = strings.Count(text, "«")
			for _, m := range []*Masker{everything, New(kind)} {
				if got, counts := m.Mask([]byte(unmarked(text))); string(got) != want.String() || counts != wantCounts {
					t.Errorf("%q became %q, counted as %v", text, got, counts)
				}
			}
			if got, _ := New((kind + 1) % kindCount).Mask([]byte(unmarked(text))); string(got) != unmarked(text) {
				t.Errorf("%q became %q without its kind", text, got)
			}
		}
	}
}

func TestNumbersOfJSONStayNumbersAndOverlapsAreJoined(t *testing.T) {
	for text, want := range map[string]string{
		`{"card":4111111111111111,"s":"4111111111111111"}`:             `{"card":0,"s":"MASKED_CARD"}`,
		"\ufeff[\"\\\\\", 4111111111111111 ,-4111111111111111.0]\r":    "\ufeff[\"\\\\\", 0 ,-0.0]\r",
		`INFO {"card": 4111111111111111}`:                              `INFO {"card": 0}`,
		`{"m":"{\"card\":4111111111111111}","access_token":-1.5e3}`:    `{"m":"{\"card\":0}","access_token":0}`,
		"4111111111111111@example.com bob@10.0.0.1.example.com":        "MASKED_EMAIL MASKED_EMAIL",
		"Bearer 4111 1111 1111 1111 4111-1111-1111-1111.x@example.com": "Bearer MASKED_TOKEN MASKED_EMAIL",
	} {
		if got := masked(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestNothingIsAllocatedWithoutAMatch(t *testing.T) {
	for _, texts := range cases {
		for _, text := range texts {
			body := []byte(text)
			if !strings.Contains(text, "«") && testing.AllocsPerRun(10, func() { everything.Mask(body) }) > 0 {
				t.Errorf("%q allocates", text)
			}
		}
	}
}

// drawCard finds the check digit by its own sum, and not with passesLuhn.
func drawCard(t *rapid.T) string {
	number := rapid.StringMatching(`(4\d\d|5[1-5]\d|23\d|65\d)\d{12}|3[47]\d{12}|36\d{11}|62\d{16}`).Draw(t, "card")
	sum := 0
	for i := range number {
		digit := int(number[len(number)-1-i] - '0')
		sum += [2][10]int{{0, 2, 4, 6, 8, 1, 3, 5, 7, 9}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}}[i%2][digit]
	}
	number += fmt.Sprint((10 - sum%10) % 10)
	separator := rapid.SampledFrom([]string{"", " ", "-"}).Draw(t, "separator")
	var groups []string
	for ; len(number) > 4; number = number[4:] {
		groups = append(groups, number[:4])
	}
	return strings.Join(append(groups, number), separator)
}

// drawValue returns a value in its context, and what must become of it.
func drawValue(t *rapid.T) (text, want string) {
	switch rapid.IntRange(0, 5).Draw(t, "form") {
	case 0:
		return drawCard(t), "MASKED_CARD"
	case 1:
		return rapid.StringMatching(`[a-zé0-9]{1,8}([._+-][a-z0-9]{1,5})?@([a-z0-9]{1,8}\.){1,2}(com|de|museum)`).Draw(t, "email"), "MASKED_EMAIL"
	case 2:
		return netip.AddrFrom4([4]byte(rapid.SliceOfN(rapid.Byte(), 4, 4).Draw(t, "ip"))).String(), "MASKED_IP"
	case 3:
		address := [16]byte{0x20, 0x01}
		copy(address[2:], rapid.SliceOfN(rapid.OneOf(rapid.Just(byte(0)), rapid.Byte()), 14, 14).Draw(t, "ip"))
		return "[" + netip.AddrFrom16(address).String() + "]:443", "[MASKED_IP]:443"
	case 4:
		return "Bearer " + rapid.StringMatching(`[0-9][A-Za-z0-9._~+/-]{5,40}={0,2}`).Draw(t, "token"), "Bearer MASKED_TOKEN"
	}
	harmless := rapid.StringMatching(`1[5-9]\d{11}|\d\d:\d\d:\d\d|std::vector|\d\.\d\.\d\.\d\.\d|([0-9a-f]{2}:){5}[0-9a-f]{2}|[g-z]{1,8}`).Draw(t, "harmless")
	return harmless, harmless
}

func TestValuesGoAndTheRestStaysInEveryEncoding(t *testing.T) {
	quote := func(text string) string {
		quoted, _ := json.Marshal(map[string]string{"message": text})
		return string(quoted)
	}
	encodings := map[string]func(string) string{
		"plain":        func(text string) string { return text },
		"JSON":         quote,
		"JSON in JSON": func(text string) string { return quote(quote(text)) },
		"ASCII":        func(text string) string { return fmt.Sprintf("%+q", text) },
		"access log": func(text string) string {
			return `- - - [05/Mar/2026:07:08:09 +0100] "GET /?q=` + strings.ReplaceAll(url.QueryEscape(text), "+", "%20") + ` HTTP/1.1" 200 7`
		},
	}
	rapid.Check(t, func(t *rapid.T) {
		var text, want string
		for range rapid.IntRange(1, 6).Draw(t, "values") {
			one, replaced := drawValue(t)
			gap := rapid.SampledFrom([]string{", ", "\n", "\r\n\t", `"`, "<", " & ", "; n=", "→"}).Draw(t, "gap")
			text, want = text+one+gap, want+replaced+gap
		}
		for name, encode := range encodings {
			if got := masked(encode(text)); got != encode(want) {
				t.Fatalf("%s:\n%s became\n%s, want\n%s", name, encode(text), got, encode(want))
			}
		}
	})
}

func TestNoGroupOfACardIsLeftAmongOtherNumbers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := rapid.StringMatching(`([2-6]\d{3}[ -]|\d{1,6} ){0,4}`).Draw(t, "before")
		after := rapid.StringMatching(`([ -][2-6]\d{3}| \d{1,6}){0,4}`).Draw(t, "after")
		got := masked(before + drawCard(t) + after)
		first, last := strings.Index(got, "MASKED_CARD"), strings.LastIndex(got, "MASKED_CARD")
		if first < 0 || !strings.HasPrefix(before, got[:first]) || !strings.HasSuffix(after, got[last+len("MASKED_CARD"):]) {
			t.Fatalf("got %q", got)
		}
	})
}

func requireSigns(t interface{ Fatalf(string, ...any) }, text []byte) {
	for _, s := range scanners {
		if value := s.next(text, 0); value.found() && !signPatterns[s.sign].Match(text) {
			t.Fatalf("%q has the value %q, and does not match %s", text, text[value.start:value.end], s.sign)
		}
	}
}

var signPatterns = func() map[string]*regexp.Regexp {
	patterns := map[string]*regexp.Regexp{}
	for _, s := range scanners {
		patterns[s.sign] = regexp.MustCompile(s.sign)
	}
	return patterns
}()

func TestEveryValueHasItsScannersSign(t *testing.T) {
	nearly := rapid.StringMatching(`([0-9aF]{1,4}::?){1,8}(\d{1,3}\.){0,3}\d{1,3}|[2-9]\d{3}([-+ ]?\d{4,6}){2,3}[-+ ]?\d{0,4}|(?i:bearer)[ =+]\w+`)
	rapid.Check(t, func(t *rapid.T) {
		value, _ := drawValue(t)
		requireSigns(t, []byte(value))
		for range 20 {
			requireSigns(t, []byte(nearly.Draw(t, "text")))
		}
	})
}

func TestTheFirstEscapeIsFoundAmongAnyBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		body := rapid.SliceOfN(rapid.SampledFrom([]byte("\\%\x1b]$\x1a\xdc\xa5\x9b\x00\x01\x80\xffabcdefg")), 0, 40).Draw(t, "body")
		for from := range body {
			want := from
			for want < len(body) && !escapeStarts[body[want]] {
				want++
			}
			if got := escapeStart(body, from); got != want {
				t.Fatalf("from %d: got %d, want %d", from, got, want)
			}
		}
	})
}

const accessLine = `203.0.113.7 - bob@example.com [05/Mar/2026:07:08:09 +0100] "GET /pay?card=4111111111111111&access_token=abc HTTP/1.1" 200 4096 ` +
	`"http://[2001:db8::1]/" "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Safari/537.36"`

func TestAnAccessLogStillParses(t *testing.T) {
	want := strings.NewReplacer("203.0.113.7", "MASKED_IP", "bob@example.com", "MASKED_EMAIL", "4111111111111111", "MASKED_CARD",
		"=abc", "=MASKED_TOKEN", "2001:db8::1", "MASKED_IP").Replace(accessLine)
	got := masked(accessLine)
	if err := logline.Combined(new(value.Tree), []byte(got)); err != nil || got != want {
		t.Errorf("got %s: %v", got, err)
	}
}

func FuzzMask(f *testing.F) {
	f.Add([]byte(accessLine))
	f.Add([]byte(`{"a":[4111111111111111,"\\u00e9a@b.io"],"bearer":1}`))
	for _, texts := range cases {
		for _, text := range texts {
			f.Add([]byte(unmarked(text)))
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		requireSigns(t, text)
		quoted, _ := json.Marshal([]string{string(text)})
		for _, body := range [][]byte{text, quoted, fmt.Appendf(nil, `["%s"]`, text), fmt.Appendf(nil, `{"a":%s}`, text)} {
			before := bytes.Clone(body)
			got, counts := everything.Mask(body)
			switch {
			case !bytes.Equal(body, before):
				t.Errorf("%q was written to", before)
			case counts == Counts{} && !bytes.Equal(got, body):
				t.Errorf("%q became %q, and nothing was counted", body, got)
			case bytes.ContainsAny(body, `{["`) && json.Valid(body) && !json.Valid(got):
				t.Errorf("%s became %s, which is not JSON", body, got)
			}
		}
	})
}

func benchmark(b *testing.B, name, text string) {
	b.Run(name, func(b *testing.B) {
		body := []byte(text)
		b.SetBytes(int64(len(body)))
		b.ReportAllocs()
		for b.Loop() {
			everything.Mask(body)
		}
	})
}

func BenchmarkMask(b *testing.B) {
	benchmark(b, "text without a match", "2026-03-05 07:08:09.123 INFO [worker-7] com.example.orders.OrderService - order 8812734 was accepted for delivery in 35 ms, queue depth 12")
	benchmark(b, "JSON without a match", `{"time":1772694489123,"level":"info","trace_id":"4bf92f3577b34da6a3ce929d0e0e4736","message":"order \"8812734\" was accepted\n","took":0.035}`)
	benchmark(b, "access log with five", accessLine)
}

// BenchmarkRepeats shows that time is linear: each text's speed is the same at both lengths.
func BenchmarkRepeats(b *testing.B) {
	for _, unit := range []string{"1", "4111 ", "4242 ", "1.", "1:", "::1 ", "a@", "a.", `\`, "%25", "eyJ", "bearer:a=", "bearer ", "access_token", `":4111111111111111,`} {
		for _, size := range []int{16 << 10, 1 << 20} {
			benchmark(b, fmt.Sprintf("%s/%d", unit, size), strings.Repeat(unit, size/len(unit)))
		}
	}
}
